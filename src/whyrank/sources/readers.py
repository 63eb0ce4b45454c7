"""A file to its documents, by the reader for its kind. Readers are imported when first needed."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import asdict, replace

from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources.files import SourceFile, read_head, suffix
from whyrank.sources.kinds import MAYBE_TREC, READERS
from whyrank.sources.options import Omit, ReaderOptions, ReadOptions
from whyrank.sources.records import trec


def read_file(
    file: SourceFile,
    options: ReadOptions,
    omit: Omit = lambda part: None,
    *,
    analyzer: str = "english",
    cache: Path | None = None,
) -> Iterator[Document]:
    """Raises InputError, at the call or after some documents have been given.

    `omit` hears of each part left out. `analyzer` gives OCR its language, and `cache` is where it keeps its results.
    """
    if not isinstance(options, ReaderOptions):  # A file within a file has them already.
        options = ReaderOptions(**asdict(options), analyzer=analyzer, cache=cache)
    documents: Iterator[Document] = import_module(f"{__package__}.{_module(file, options)}").read(file, options, omit)
    return documents


def read_content(
    content: bytes | str,
    name: str,
    options: ReadOptions,
    omit: Omit = lambda part: None,
    *,
    kind: str | None = None,
    analyzer: str = "english",
    cache: Path | None = None,
) -> Iterator[Document]:
    """Read what is held in memory as if it were a file called `name`. `kind` is a suffix, if not that of the name."""
    if isinstance(content, str):
        # The mark overrides any character set that the text still declares.
        content = content.removeprefix("\ufeff").encode("utf-8-sig", "surrogatepass")
        options = replace(options, encoding="utf-8")
    ending = kind or "".join(Path(name).suffixes[-2:])
    with TemporaryDirectory(prefix="whyrank-") as folder:
        path = Path(folder, "file" + "".join(sign for sign in ending[-40:] if sign.isalnum() or sign == "."))
        path.write_bytes(content)
        try:
            yield from read_file(SourceFile(path, name, True), options, omit, analyzer=analyzer, cache=cache)
        except InputError as error:
            raise InputError(error.problem, file=name, line=error.line) from error


def _module(file: SourceFile, options: ReadOptions) -> str:
    kind = suffix(file.path)
    if any(reader.suffix == kind for reader in options.readers):
        return "formats.user"
    if kind in MAYBE_TREC or kind not in READERS:
        head = read_head(file.path, encoding=options.encoding)
        if trec.starts_documents(head):
            return READERS[".trec"].module
        if "\0" in head and kind not in READERS:
            raise InputError(
                "is a binary file of a kind that cannot be read. Convert it to text, PDF or .docx; "
                "if it is UTF-16 text, add --encoding utf-16.",
                file=file.path,
            )
    return READERS.get(kind, READERS[".txt"]).module
