"""Files within files: the members of an archive, attachments, and objects embedded in a document."""

from pathlib import Path

from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources.files import SourceFile, suffix
from whyrank.sources.kinds import PICTURES, is_read
from whyrank.sources.options import Nest, Omit, ReaderOptions
from whyrank.sources.readers import read_content
from whyrank.sources.records.fields import EVERY_COLUMN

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
