"""A picture as a document, whose text is the phrase that describes its pixels."""

from pathlib import Path

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.options import ReadOptions
from whyrank.vision.describe import parse_describer
from whyrank.vision.pixels import load


def read(path: Path, name: str, options: ReadOptions) -> Document:
    if not options.images:
        raise InputError("is a picture. To describe and index it, add --images en or zh.", file=path)
    describer = parse_describer(options.images)
    pixels = load(path)
    try:
        seen = describer.describe(pixels)
    except InputError as error:
        raise InputError(error.problem, file=path) from error
    metadata = {"kind": "picture", "colour": seen.colour, "size": seen.size, "shape": seen.shape}
    return Document(id=name, text=seen.phrase, metadata=metadata, origin=Origin(file=name))
