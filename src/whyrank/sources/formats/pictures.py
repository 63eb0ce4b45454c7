"""A picture as a document. Its text is what OCR reads in it, or the phrase that describes its pixels."""

from collections.abc import Iterator
from functools import partial
from io import BytesIO
from typing import Any

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile, read_bytes
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.pictures.describe import parse_describer
from whyrank.sources.pictures.ocr import Grey, Recogniser
from whyrank.sources.pictures.pixels import load, opened, upright_grey

_SCAN_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    if options.ocr and (scan := _scan(file, options)).text:
        yield scan
    elif options.images:
        yield _described(file, options.images)
    elif options.ocr:
        omit("the picture, in which OCR found no text.")
    else:
        raise InputError(
            "is a picture. To read its text, add --ocr; to describe a simple object, --images en or zh.", file=file.path
        )


def _described(file: SourceFile, spec: str) -> Document:
    describer, pixels = parse_describer(spec), load(file.path)
    try:
        seen = describer.describe(pixels)
    except InputError as error:
        raise InputError(error.problem, file=file.path) from error
    metadata = {"kind": "picture", "colour": seen.colour, "size": seen.size, "shape": seen.shape}
    return Document(id=file.name, text=seen.phrase, metadata=metadata, origin=Origin(file=file.name))


def _scan(file: SourceFile, options: ReaderOptions) -> Document:
    """A TIFF file may have many pages."""
    from msgspec.structs import replace

    from whyrank.sources.formats.pdf.lines import Line, PdfPage
    from whyrank.sources.formats.pdf.paragraphs import compose

    recogniser, pages = Recogniser(file, options), []
    with opened(file.path, _SCAN_FORMATS, BytesIO(read_bytes(file.path))) as image:
        for number in range(1, (image.n_frames if image.format == "TIFF" else 1) + 1):
            seen = recogniser.lines(f"page{number}", partial(_page, image, number))
            lines = [
                Line(s.text, s.left, s.right, -s.bottom, s.height, opens_paragraph=s.opens_paragraph) for s in seen
            ]
            pages.append(PdfPage(number, "", 0, 0, lines))
    text, layout = compose(pages, [])
    return Document(
        file.name, text, origin=Origin(file.name, layout=layout if pages[1:] else replace(layout, pages=()))
    )


def _page(image: Any, number: int) -> Grey:
    image.seek(number - 1)
    return upright_grey(image)
