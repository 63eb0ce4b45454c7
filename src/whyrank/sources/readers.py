"""A file to its documents, by the reader for its kind. Readers are imported when first needed."""

from collections.abc import Callable, Iterator
from importlib import import_module

from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources.files import read_head, suffix
from whyrank.sources.formats.suffixes import FORMATS
from whyrank.sources.kinds import MAYBE_TREC, PARTIAL_READERS, PICTURES, RECORD_FORMATS, has_reader
from whyrank.sources.listing import SourceFile
from whyrank.sources.options import ReadOptions
from whyrank.sources.records import trec


def read_file(
    file: SourceFile, options: ReadOptions, omit: Callable[[str], None] = lambda part: None
) -> Iterator[Document]:
    """Raises InputError, at the call or after some documents have been given. `omit` hears of each part left out."""
    kind = suffix(file.path)
    if kind in RECORD_FORMATS:
        reader = import_module(f"whyrank.sources.{RECORD_FORMATS[kind]}")
        listener = (omit,) if RECORD_FORMATS[kind] in PARTIAL_READERS else ()
        documents: Iterator[Document] = reader.read(file.path, file.name, options, *listener)
        return documents
    if kind in PICTURES:
        return iter([import_module("whyrank.sources.formats.pictures").read(file.path, file.name, options)])
    if kind in MAYBE_TREC or not has_reader(kind):
        head = read_head(file.path, encoding=options.encoding)
        if trec.starts_documents(head):
            return trec.read(file.path, file.name, options)
        if "\0" in head and not has_reader(kind):
            raise InputError(
                "is a binary file of a kind that cannot be read. Convert it to text, PDF or .docx; "
                "if it is UTF-16 text, add --encoding utf-16.",
                file=file.path,
            )
    reader = import_module(f"whyrank.sources.formats.{FORMATS.get(kind, 'plain')}")
    listener = (omit,) if kind == ".pdf" else ()
    document = reader.read(file.path, file.name, options.encoding, *listener)
    if FORMATS.get(kind) in ("html", "word") and not document.text.strip():
        omit("any pictures and scripts, and it has no text besides.")
    return iter([document])
