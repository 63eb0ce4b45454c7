"""A picture as a document, whose text is the phrase that describes its pixels."""

from collections.abc import Iterator

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.listing import SourceFile
from whyrank.sources.options import Omit, ReadOptions
from whyrank.vision.describe import parse_describer
from whyrank.vision.pixels import load


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    if not options.images:
        raise InputError("is a picture. To describe and index it, add --images en or zh.", file=file.path)
    describer = parse_describer(options.images)
    pixels = load(file.path)
    try:
        seen = describer.describe(pixels)
    except InputError as error:
        raise InputError(error.problem, file=file.path) from error
    metadata = {"kind": "picture", "colour": seen.colour, "size": seen.size, "shape": seen.shape}
    yield Document(id=file.name, text=seen.phrase, metadata=metadata, origin=Origin(file=file.name))
