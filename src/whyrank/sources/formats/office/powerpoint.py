"""PowerPoint: each slide's title, shapes and tables, and then its notes and comments."""

from collections.abc import Iterator

from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.office.open_xml import Part, outermost
from whyrank.sources.formats.outline import Composer
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.packages import Element, attribute, opened
from whyrank.sources.readers import Inner


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    composer, inner = Composer("slide"), Inner(file, options, omit)
    with opened(file.path, "a PowerPoint file") as package:
        deck = Part(package, package.linked("", "officeDocument")[0], inner)
        designs: set[str] = set()
        for number, entry in enumerate(deck.root.iterfind("{*}sldIdLst/{*}sldId"), 1):
            if link := deck.links.get(attribute(entry, "id")):
                _add_slide(composer, Part(package, link.part, inner), number, designs)
            else:
                omit(f"slide {number}, which is missing from the file.")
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
        if shape is not title and role != "sldNum":
            composer.add(_lines(slide, shape), block=shape.find(".//{*}tbl") is not None)
    slide.inner.end_part(f"slide {number}", has_text=composer.offset > start)
    for layout in package.linked(slide.name, "slideLayout"):
        for name in (layout, *package.linked(layout, "slideMaster")):
            if name not in designs:
                designs.add(name)
                design = Part(package, name, slide.inner)
                composer.add("\n".join(_lines(design, shape) for role, shape in _shapes(design) if not role).strip())
    for name in package.linked(slide.name, "notesSlide"):
        notes = Part(package, name, slide.inner)
        if text := "\n".join(_lines(notes, shape) for role, shape in _shapes(notes) if role in ("", "body")).strip():
            composer.add(f"Notes: {text}")
    slide.inner.end_part("", has_text=True)  # A design's pictures are only decoration.
    for name in package.linked(slide.name, "comments"):
        for comment in package.xml(name).iter("{*}text", "{*}p"):
            composer.add(f"Comment: {text}" if (text := "".join(comment.itertext()).strip()) else "")


def _shapes(part: Part) -> list[tuple[str, Element]]:
    """Each with its role, if it fills a placeholder."""
    shapes = outermost(part.root, ("sp", "graphicFrame", "pic", "cxnSp"))
    return [
        ("" if (holder := shape.find(".//{*}ph")) is None else holder.get("type", "body"), shape) for shape in shapes
    ]


def _lines(part: Part, shape: Element) -> str:
    text = "\n".join([part.text(shape), *part.take_asides()])
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))
