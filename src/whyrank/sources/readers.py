"""A file to its documents, by the reader for its kind, and the files within files. Readers are imported when needed."""

from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import asdict, replace

from whyrank import limits
from whyrank.errors import InputError, WhyrankError
from whyrank.model import Document
from whyrank.sources import withheld
from whyrank.sources.files import SourceFile, read_head, suffix
from whyrank.sources.kinds import MAYBE_TREC, PICTURES, READERS, is_read
from whyrank.sources.options import UNHIDE, Nest, Omit, ReaderOptions, ReadOptions, WholeFileError
from whyrank.sources.records import trec

SECRET_PART = "which holds a private key or credentials."


def read_file(
    file: SourceFile,
    options: ReadOptions,
    omit: Omit = lambda part: None,
    *,
    analyzer: str = "english",
    cache: Path | None = None,
) -> Iterator[Document]:
    """Raises InputError, perhaps after some documents have been given.

    `omit` hears of each part left out. `analyzer` gives OCR its language, and `cache` is where it keeps its results.
    """
    if not isinstance(options, ReaderOptions):  # A file within a file has them already.
        options = ReaderOptions(**asdict(options), analyzer=analyzer, cache=cache)
    module = _module(file, options)
    documents = _documents(import_module(f"{__package__}.{module}").read, file, options, omit)
    if module == READERS[".jsonl"].module:
        return documents
    return _without_secrets(_within_lines(documents, options.nest.outermost if options.nest else file.path), file, omit)


def _within_lines(documents: Iterator[Document], outermost: Path) -> Iterator[Document]:
    """A line may be a section or a chunk, which takes a hundred times its bytes. Records have limits of their own."""
    lines = 0
    for document in documents:
        if document.layout:
            lines += max(map(document.text.count, "\r\n"))
        if lines > limits.SMALL_LINES and lines > (limit := max(limits.SMALL_LINES, outermost.stat().st_size)):
            problem = (
                f"unpacks to more than the limit of {limit:,} lines for a file of its size. Unpack or split it first."
            )
            raise WholeFileError(problem, file=outermost)
        yield document


def _without_secrets(documents: Iterator[Document], file: SourceFile, omit: Omit) -> Iterator[Document]:
    """JSONL is not brought here: it is also read in parts, and its reader cuts the keys out itself."""
    for document in documents:
        if withheld.is_secret_document(document):
            omit(f"{'its text' if document.id == file.name else document.id}, {SECRET_PART}")
        else:
            yield document


def _documents(
    read: Callable[..., Iterator[Document]], file: SourceFile, options: ReadOptions, omit: Omit
) -> Iterator[Document]:
    try:
        yield from read(file, options, omit)
    except MemoryError as error:  # Not an InputError, which would skip a sound file and so drop its documents.
        raise WhyrankError(f"{file.name}: memory ran out while it was read. Free some, or --exclude it.") from error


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
            raise type(error)(error.problem, file=name, line=error.line) from error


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

DOCUMENT_BYTES = 400  # What a document takes beside its text, while those of its file are held.


class Inner:
    """Reads the files within one file. One that cannot be read is named and left out."""

    def __init__(self, file: SourceFile, options: ReaderOptions, omit: Omit, *, as_shown: bool = True) -> None:
        """`as_shown` reads tables as with no flag: the fields that the user named are those of other files."""
        self._file, self._omit = file, omit
        self.nest = options.nest or Nest(file.path)
        self._options = replace(options, nest=self.nest)
        if as_shown:
            self._options = replace(self._options, id_field=None, title_field=None, text_field=())
        self._names: set[str] = set()
        self._others: list[str] = []
        self._unread_pictures = 0
        self._textless: list[str] = []
        self.hidden: Counter[str] = Counter()  # What is left out because nobody sees it, by kind.

    def accepts(self, name: str) -> bool:
        """Whether files of that kind are read. `finish` names the rest."""
        if not (accepted := is_read(suffix(Path(name)), self._options)):
            self._others.append(name)
        return accepted

    def documents(self, content: bytes, name: str) -> list[Document]:
        """Their ids start with the path through the outer file, so that copies in two archives do not clash."""
        name = self._distinct(name)
        path = f"{self._file.name}/{name}"
        base, head = name.rpartition("/")[2], withheld.decoded(content)
        if withheld.is_output(base, head):
            return []
        if withheld.is_secret(base, head):
            self._omit(f"{name}, {SECRET_PART}")
            return []
        if self.nest.depth >= limits.DEPTH:
            self._omit(f"{name}, which lies within more than {limits.DEPTH} archives or messages. Unpack it first.")
            return []
        self.nest.depth += 1
        documents = []
        is_packed = name.lower().endswith(".gz")
        try:
            for document in read_content(content, path, self._options, lambda part: self._omit(f"in {name}, {part}")):
                self.nest.reserve(DOCUMENT_BYTES + len(document.text) * is_packed)
                documents.append(document)
        except WholeFileError as error:
            raise WholeFileError(error.problem, file=self._file.path) from error
        except InputError as error:
            self._omit(f"{name}{f', line {error.line}' if error.line else ''}: {error.problem}")
            return []
        finally:
            self.nest.depth -= 1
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
        documents = self.documents(content, name) if self.accepts(name) else []
        paragraphs = []
        for title, rows in groupby(documents, lambda each: each.title if each.origin and each.origin.sheet else ""):
            paragraphs += [title.removeprefix(Path(name).stem).lstrip(" –"), *(row.text for row in rows)]
        return "\n\n".join(filter(None, paragraphs))

    def end_part(self, name: str, *, has_text: bool) -> None:
        """After a slide or a document's body. `finish` names those that have only pictures."""
        if self._unread_pictures and not has_text:
            self._textless.append(name)
        self._unread_pictures = 0

    def finish(self) -> None:
        for kind, count in (+self.hidden).items():
            self._omit(f"hidden {kind}: {count:,}. {UNHIDE}")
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
