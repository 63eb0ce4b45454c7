"""Which files of a source are read. Every entry that the walk meets is listed, named or counted."""

import os
import re
import warnings
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from whyrank.errors import InputError
from whyrank.sources.files import SourceFile, check_encoding, read_head, suffix
from whyrank.sources.kinds import MAYBE_TREC, PICTURES, is_read
from whyrank.sources.options import ReadOptions
from whyrank.sources.patterns import Gitignores, compile_patterns, is_ignored, read_gitignore
from whyrank.sources.records import trec

_INDEX_MARKERS = ("whyrank-index.json", "whyrank-index.lock")  # An index that is being built has only the second.
_OWN_FILES = re.compile(
    r"whyrank\.(toml|lock)|whyrank-(answers\.toml|(questions|ranker)\.json)|(.*\.)?cases\.jsonl(\.gz)?",
    re.IGNORECASE | re.DOTALL,
)
_BEIR_CORPUS = ("corpus.jsonl", "corpus.jsonl.gz")
_BEIR_LABELS = ("queries.jsonl", "queries.jsonl.gz", "qrels")
_TREC_LABELS = re.compile(r"(^|/)(topics|queries|qrels)([./]|$)", re.IGNORECASE)
_TEXT_NAMES = re.compile(r"(readme|licen[cs]e|copying|changelog|news|makefile|dockerfile)\.", re.IGNORECASE)
_BAD_NAME = "its name is not valid Unicode. Rename it."


class Listing(Struct):
    files: list[SourceFile] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # Files of kinds that are not read.
    ignored: int = 0  # Entries left out by a rule. A folder counts once.
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # Name and reason.
    mounts: list[str] = field(default_factory=list)  # Folders that are links or mount points, as shares are.


def list_files(source: Path, options: ReadOptions) -> Listing:
    """Each list is sorted by name."""
    _check_options(options)
    try:
        if source.is_dir():
            return _Walk(source, options).run()
        source.stat()
    except FileNotFoundError as error:
        raise InputError("no such file or folder. Check the path.", file=source) from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", file=source) from error
    if not source.is_file():
        raise InputError("is a pipe or a device, not a file. Save its content to a file first.", file=source)
    if printable(source.name) != source.name:
        raise InputError(_BAD_NAME, file=printable(str(source)))
    return Listing([SourceFile(source, source.name, required=True)])


def _check_options(options: ReadOptions) -> None:
    """A mistyped flag is an error. Left to the readers, it would skip every file, and so empty an index."""
    for text in (options.id_field, options.title_field, *options.text_field, *options.include, *options.exclude):
        if text and printable(text) != text:
            raise InputError(f'"{printable(text)}" is not valid Unicode. Set the terminal to UTF-8.')
    check_encoding(options.encoding)
    if options.images is not None:
        from whyrank.sources.pictures.describe import parse_describer

        parse_describer(options.images)


class _Walk:
    def __init__(self, root: Path, options: ReadOptions) -> None:
        self.root, self.real_root, self.options = root, root.resolve(), options
        self.include = compile_patterns(options.include, "--include") if options.include else None
        self.exclude = compile_patterns(options.exclude, "--exclude") if options.exclude else None
        self.listing = Listing()
        self.found: list[SourceFile] = []
        self.folders: list[tuple[str, Gitignores]] = [("", ())]
        self.visited = {self.real_root}

    def run(self) -> Listing:
        self._check_patterns()
        while self.folders:
            self._list_folder(*self.folders.pop())
        self._sort_by_kind()
        self.listing.unreadable.sort()
        self.listing.mounts.sort()
        if self.include is not None and not self.found:
            warnings.warn(f"--include matches no file in {self.root}.", stacklevel=1)
        return self.listing

    def _check_patterns(self) -> None:
        """A shell completes paths from the working folder. As a pattern, one would silently match nothing."""
        for pattern in (*self.options.include, *self.options.exclude):
            path = Path(pattern)
            for root in (self.root, self.real_root):
                if root in path.parents and not (self.root / root.as_posix().lstrip("/")).exists():
                    below = path.relative_to(root).as_posix()
                    raise InputError(f'The pattern "{pattern}" must start below {self.root}. Write "{below}".')

    def _list_folder(self, folder: str, gitignores: Gitignores) -> None:
        try:
            with os.scandir(self.root / folder) as scan:
                entries = {entry.name: entry for entry in sorted(scan, key=lambda entry: entry.name)}
            is_index = any(marker in entries for marker in _INDEX_MARKERS)
            if is_index and not folder:
                raise InputError("is a saved index, not a source. Name the folder of documents.", file=self.root)
        except OSError as error:
            if not folder:
                raise
            self.listing.unreadable.append((folder, f"cannot be listed: {error.strerror}."))
            return
        if is_index:
            self.listing.ignored += 1
            return
        if corpus := _beir_corpus(list(entries)):
            self.listing.ignored += len(entries) - 1
            if folder:
                self._visit(entries[corpus], folder + corpus, gitignores)
            else:
                self.found.append(SourceFile(self.root / corpus, corpus, required=True))
            return
        if ".gitignore" in entries and (path := Path(entries[".gitignore"])).is_file():
            try:
                gitignores += ((folder, read_gitignore(path)),)
            except InputError as error:  # Going on without its rules could index what they keep private.
                self.listing.unreadable.append((folder or "./", f"its .gitignore {error.problem}"))
                return
        for entry in entries.values():
            self._visit(entry, folder + entry.name, gitignores)

    def _visit(self, entry: os.DirEntry[str], name: str, gitignores: Gitignores) -> None:
        path = Path(entry)
        is_folder = os.path.isdir(entry)  # noqa: PTH112 (Path.is_dir raises where permission is lacking)
        if self._is_left_out(entry.name, name + "/" if is_folder else name, gitignores):
            self.listing.ignored += 1
        elif printable(name) != name:
            self.listing.unreadable.append((printable(name), _BAD_NAME))
        elif is_folder:
            self._enter(path, name, gitignores)
        elif problem := _problem(entry):
            self.listing.unreadable.append((name, problem))
        elif entry.is_file():
            self.found.append(SourceFile(path, name, required=False))
        else:  # Opening a pipe would wait for ever.
            self.listing.others.append(name)

    def _is_left_out(self, base: str, name: str, gitignores: Gitignores) -> bool:
        # "~$" starts the lock file of a document that is open in Word or Excel.
        if base.startswith((".", "~$", "__MACOSX")) or _OWN_FILES.fullmatch(base) or is_ignored(name, gitignores):
            return True
        if self.exclude is not None and self.exclude.match_file(name):
            return True
        return self.include is not None and not name.endswith("/") and not self.include.match_file(name)

    def _enter(self, path: Path, name: str, gitignores: Gitignores) -> None:
        """Each folder is read once, and one inside the source under its own name, not a link's."""
        real = path.resolve()
        leads_back = path.is_symlink() and (real.is_relative_to(self.real_root) or self.real_root.is_relative_to(real))
        if leads_back or real in self.visited:
            self.listing.ignored += 1
        else:
            self.visited.add(real)
            self.folders.append((name + "/", gitignores))
            if path.is_symlink() or os.path.ismount(path):
                self.listing.mounts.append(name + "/")

    def _sort_by_kind(self) -> None:
        collections = {file.name for file in self.found if self._is_trec(file)}
        for file in sorted(self.found, key=lambda file: file.name):
            kind = suffix(file.path)
            if file.name in collections:
                self.listing.files.append(file)
            elif (collections or kind == ".trec") and self._is_trec_labels(file):
                self.listing.ignored += 1
            elif is_read(kind, self.options) or (kind not in PICTURES and self._is_unmarked_text(file, kind)):
                self.listing.files.append(file)
            else:
                self.listing.others.append(file.name)
        self.listing.others.sort()

    def _is_unmarked_text(self, file: SourceFile, kind: str) -> bool:
        """README, Makefile, LICENSE.MIT and a suffix that --include asks for, but no compiled program."""
        asked_for = any(suffix(Path("_" + pattern.rpartition("/")[2])) == kind for pattern in self.options.include)
        return (not kind or asked_for or bool(_TEXT_NAMES.match(file.path.name))) and "\0" not in self._head(file)

    def _is_trec(self, file: SourceFile) -> bool:
        return suffix(file.path) in MAYBE_TREC and trec.starts_documents(self._head(file))

    def _is_trec_labels(self, file: SourceFile) -> bool:
        return bool(_TREC_LABELS.search(file.name)) or trec.starts_labels(self._head(file))

    def _head(self, file: SourceFile) -> str:
        with suppress(InputError):  # Its reader will say what is wrong with it.
            return read_head(file.path, encoding=self.options.encoding)
        return ""


def _beir_corpus(names: list[str]) -> str | None:
    if not any(name.lower() in _BEIR_LABELS for name in names):
        return None
    return next((name for name in names if name.lower() in _BEIR_CORPUS), None)


def _problem(entry: os.DirEntry[str]) -> str | None:
    try:
        entry.stat()
    except OSError as error:
        return f"{'is a broken link' if entry.is_symlink() else 'cannot be read'}: {error.strerror}."
    return None


def printable(name: str | Path) -> str:
    """Bytes of a name that are not UTF-8 become escapes, so that it can be stored and shown."""
    return str(name).encode("utf-8", "backslashreplace").decode()
