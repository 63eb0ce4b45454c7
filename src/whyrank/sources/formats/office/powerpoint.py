"""PowerPoint: each slide's title, shapes and tables, and then its notes and comments."""

from collections.abc import Iterator

from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.office.open_xml import Part, outermost
from whyrank.sources.formats.outline import Composer
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.packages import Element, attribute, opened, tag
from whyrank.sources.readers import Inner
from whyrank.sources.tables.drawings import is_hidden


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    composer, inner = Composer("slide"), Inner(file, options, omit)
    with opened(file.path, "a PowerPoint file", inner.nest) as package:
        deck = Part(package, package.linked("", "officeDocument")[0], inner)
        designs: set[str] = set()
        for number, entry in enumerate(deck.root.iterfind("{*}sldIdLst/{*}sldId"), 1):
            if not (link := deck.links.get(attribute(entry, "id"))):
                omit(f"slide {number}, which is missing from the file.")
            elif (slide := Part(package, link.part, inner, kept=False)).root.get("show") in ("0", "false"):
                inner.hidden["slides"] += 1
            else:
                _add_slide(composer, slide, number, designs)
        title = composer.outline.first_heading or package.title()  # The field is often the template's.
    inner.finish()
    yield composer.document(file.name, title, omit)


def _add_slide(composer: Composer, slide: Part, number: int, designs: set[str]) -> None:
    """The fixed text of a layout or master is added to the first slide that shows it. `designs` has those done."""
    package, shapes = slide.package, _shapes(slide)
    title = next((shape for role, shape in shapes if role in ("title", "ctrTitle")), None)
    start = composer.offset
    composer.start_slide(number, "" if title is None else slide.text(title))
    for role, shape in shapes:
        if (table := shape.find(".//{*}tbl")) is not None:
            composer.add_table(slide.rows(table))
        elif shape is not title and role != "sldNum":
            composer.add(_lines(slide, shape))
    slide.inner.end_part(f"slide {number}", has_text=composer.offset > start)
    for layout in package.linked(slide.name, "slideLayout"):
        for name in (layout, *package.linked(layout, "slideMaster")):
            if name not in designs:
                designs.add(name)
                design = Part(package, name, slide.inner, kept=False)
                composer.add("\n".join(_lines(design, shape) for role, shape in _shapes(design) if not role).strip())
    for name in package.linked(slide.name, "notesSlide"):
        notes = Part(package, name, slide.inner, kept=False)
        if text := "\n".join(_lines(notes, shape) for role, shape in _shapes(notes) if role in ("", "body")).strip():
            composer.add(f"Notes: {text}")
    slide.inner.end_part("", has_text=True)  # A design's pictures are only decoration.
    for name in package.linked(slide.name, "comments"):
        for comment in package.xml(name).iter("{*}text", "{*}p"):
            composer.add(f"Comment: {text}" if (text := "".join(comment.itertext()).strip()) else "")


def _shapes(part: Part) -> list[tuple[str, Element]]:
    """Each with its role, if it fills a placeholder."""
    shapes = _shown(part, part.root)
    return [
        ("" if (holder := shape.find(".//{*}ph")) is None else holder.get("type", "body"), shape) for shape in shapes
    ]


def _shown(part: Part, group: Element) -> Iterator[Element]:
    for shape in outermost(group, ("sp", "graphicFrame", "pic", "cxnSp", "grpSp")):
        if is_hidden(shape):
            part.inner.hidden["shapes"] += 1
        else:
            yield from _shown(part, shape) if tag(shape) == "grpSp" else [shape]


def _lines(part: Part, shape: Element) -> str:
    text = "\n".join([part.text(shape), *part.take_asides()])
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))
