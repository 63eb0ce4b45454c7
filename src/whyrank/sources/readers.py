"""A file to its documents, by the reader for its kind, and the files within files. Readers are imported when needed."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import asdict, replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources.files import SourceFile, read_head, suffix
from whyrank.sources.kinds import MAYBE_TREC, PICTURES, READERS, is_read
from whyrank.sources.options import Nest, Omit, ReaderOptions, ReadOptions
from whyrank.sources.records import trec
from whyrank.sources.records.fields import EVERY_COLUMN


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


# Files within files: the members of an archive, attachments, and objects embedded in a document.

DEPTH = 4  # Of files within files.


class Inner:
    """Reads the files within one file. One that cannot be read is named and left out."""

    def __init__(self, file: SourceFile, options: ReaderOptions, omit: Omit, *, as_shown: bool = True) -> None:
        """`as_shown` reads tables by all their columns: the fields that the user named are those of other files."""
        self._file, self._omit = file, omit
        self._nest = options.nest or Nest(file.path)
        self._options = replace(options, nest=self._nest)
        if as_shown:
            self._options = replace(self._options, id_field=None, title_field=None, text_field=(EVERY_COLUMN,))
        self._names: set[str] = set()
        self._others: list[str] = []
        self._unread_pictures = 0
        self._textless: list[str] = []

    def reserve(self, size: int) -> None:
        """Count bytes that are about to be unpacked."""
        if self._nest.unpacked + size > limits.UNPACKED_BYTES:
            limit = f"{limits.UNPACKED_BYTES // limits.MEGABYTE} MB"
            raise InputError(f"unpacks to more than the limit of {limit}. Unpack it first.", file=self._file.path)
        self._nest.unpacked += size

    def accepts(self, name: str) -> bool:
        """Whether files of that kind are read. `finish` names the rest."""
        if not (accepted := is_read(suffix(Path(name)), self._options)):
            self._others.append(name)
        return accepted

    def documents(self, content: bytes, name: str) -> list[Document]:
        """Their ids start with the path through the outer file, so that copies in two archives do not clash."""
        name = self._distinct(name)
        path = f"{self._file.name}/{name}"
        if self._nest.depth >= DEPTH:
            self._omit(f"{name}, which lies within more than {DEPTH} archives or messages. Unpack it first.")
            return []
        self._nest.depth += 1
        try:
            documents = list(read_content(content, path, self._options, lambda part: self._omit(f"in {name}, {part}")))
        except InputError as error:
            self._omit(f"{name}{f', line {error.line}' if error.line else ''}: {error.problem}")
            return []
        finally:
            self._nest.depth -= 1
        documents = [d if d.id.startswith(path) else replace(d, id=f"{path}#{d.id}") for d in documents]
        if len({document.id for document in documents}) < len(documents):
            self._omit(f"{name}: two of its records have the same id.")
            return []
        return documents

    def text(self, content: bytes, name: str) -> str:
        """Of an object that is embedded in a document. Pictures have text only under --ocr."""
        if suffix(Path(name)) in PICTURES:
            if not self._options.ocr:
                self._unread_pictures += 1
                return ""
            quiet = Inner(self._file, replace(self._options, images=None), lambda part: None)
            return "\n\n".join(document.text for document in quiet.documents(content, name))
        return "\n\n".join(document.text for document in self.documents(content, name)) if self.accepts(name) else ""

    def end_part(self, name: str, *, has_text: bool) -> None:
        """After a slide or a document's body. `finish` names those that have only pictures."""
        if self._unread_pictures and not has_text:
            self._textless.append(name)
        self._unread_pictures = 0

    def finish(self) -> None:
        if self._textless:
            self._omit(f"{_some(self._textless)}, with pictures and no text. To read them, add --ocr.")
        if others := self._others:
            hint = " To read the text in pictures, add --ocr." * any(name.lower().endswith(PICTURES) for name in others)
            self._omit(f"files of other kinds within it: {len(others):,} ({_some(others)}).{hint}")

    def _distinct(self, name: str) -> str:
        distinct, count = name, 1
        while distinct in self._names:
            count += 1
            distinct = f"{count}/{name}"
        self._names.add(distinct)
        return distinct


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (", …" if names[3:] else "")
