"""Word: paragraphs with their numbers, tables, and each note after its paragraph. Tracked changes read as accepted."""

from collections import Counter
from collections.abc import Iterator

from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.office.numbering import Number
from whyrank.sources.formats.office.open_xml import Part, outermost
from whyrank.sources.formats.office.word_styles import BODY_LEVEL, TITLE_LEVEL, Styles, value
from whyrank.sources.formats.outline import Composer
from whyrank.sources.nested import Inner
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.packages import Element, Package, attribute, opened, tag
from whyrank.sources.superscripts import marked


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    composer, inner = Composer(), Inner(file, options, omit)
    with opened(file.path, "a Word file") as package:
        main = package.linked("", "officeDocument")[0]
        styles = Styles(package, main)
        body = _Story(package, main, inner, styles)
        for name in package.linked(main, "footnotes", "endnotes", "comments"):
            story = _Story(package, name, inner, styles)
            body.notes |= {(tag(note), attribute(note, "id")): story.whole_text(note) for note in story.root}
        title = _compose(body, composer) or package.title() or composer.outline.first_heading
        inner.end_part("its body", has_text=composer.offset > 0)
        composer.add_part("Notes", body.notes.values())
        for kind in ("header", "footer"):
            stories = [_Story(package, name, inner, styles) for name in package.linked(main, kind)]
            composer.add_part(kind.capitalize(), [story.whole_text(story.root) for story in stories])
    inner.finish()
    yield composer.document(file.name, title, omit)


class _Story(Part):
    """A part that holds paragraphs: the body, a header, or the notes."""

    def __init__(self, package: Package, name: str, inner: Inner, styles: Styles) -> None:
        super().__init__(package, name, inner)
        self.styles = styles
        self.notes: dict[tuple[str, str], str] = {}  # Those not yet referred to, by kind and id.
        self._marks: Counter[str] = Counter()

    def whole_text(self, element: Element) -> str:
        return "\n".join([self.text(element).strip(), *self.take_asides()]).strip()

    def paragraph(self, paragraph: Element) -> tuple[Number, str]:
        deleted = paragraph.find("{*}pPr/{*}rPr/{*}del") is not None
        number = Number() if deleted else self.styles.number(paragraph)
        text = self.text(paragraph).strip()
        return number, f"{number.shown} {text}".strip() if text else ""

    def is_raised(self, run: Element) -> bool:
        return run.find("{*}rPr") is not None and self.styles.is_raised(run)

    def spell(self, element: Element, name: str) -> str:
        if name == "p":
            return f"\n{self.paragraph(element)[1]}\n"
        if name == "r" and (hidden := element.find("{*}rPr/{*}vanish")) is not None:
            return super().spell(element, name) if attribute(hidden, "val") in ("0", "false") else " "
        if name == "ddList":  # A field of an older form, which stores the place of its choice.
            choices = [attribute(entry, "val") for entry in element.iter("{*}listEntry")]
            return "".join(choices[int(value(element, "result", "0")) :][:1])
        if name in ("footnoteReference", "endnoteReference", "commentReference"):
            kind = name.removesuffix("Reference")
            self._marks[kind] += 1
            mark = "" if kind == "comment" else str(self._marks[kind])
            if note := self.notes.pop((kind, attribute(element, "id")), ""):
                self.set_aside(f"{mark or 'Comment:'} {note}")
            return marked(mark)
        return super().spell(element, name)


def _compose(body: _Story, composer: Composer) -> str:
    """Returns the text of the first paragraph in the Title style."""
    title = ""
    for element in outermost(body.root, ("p", "tbl", "altChunk")):
        if tag(element) != "p":
            composer.add(body.spell(element, tag(element)).strip(), block=True)
        elif not body.styles.is_contents(element):
            number, text = body.paragraph(element)
            if (level := body.styles.level(element)) < BODY_LEVEL:
                composer.add_heading(text, level)
                title = title or (text if level == TITLE_LEVEL else "")
            else:
                composer.add(text, number=number.cited)
        for aside in body.take_asides():
            composer.add(aside)
    return title
