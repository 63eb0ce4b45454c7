"""Which files of a source are read. Every entry that the walk meets is listed, named or counted."""

import os
import re
import stat
import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec import Struct, field

from whyrank.errors import InputError
from whyrank.saving import DRAFT, remove_abandoned_drafts
from whyrank.sources import patterns
from whyrank.sources.files import SourceFile, check_encoding, parents_of, read_head, stamp_of_entry, suffix
from whyrank.sources.kinds import MAYBE_TREC, PICTURES, is_read
from whyrank.sources.options import ReadOptions
from whyrank.sources.patterns import Gitignores, compile_patterns
from whyrank.sources.records import trec
from whyrank.sources.settings_file import FILE
from whyrank.sources.withheld import head_of, holds_secret, is_output, is_secret

_INDEX_MARKERS = ("whyrank-index.json", "whyrank-index.lock")  # An index that is being built has only the second.
_BEIR_CORPUS = ("corpus.jsonl", "corpus.jsonl.gz")
_BEIR_LABELS = ("queries.jsonl", "queries.jsonl.gz", "qrels")
_BEIR_FILES = re.compile(r"qrels.*|(queries|conversations|unanswerable)\.jsonl(\.gz)?", re.IGNORECASE)
_TREC_LABELS = re.compile(r"(^|/)(topics|queries|qrels)([./]|$)", re.IGNORECASE)
_TEXT_NAMES = re.compile(r"(readme|licen[cs]e|copying|changelog|news|makefile|dockerfile)\.", re.IGNORECASE)
_JSON_SETTINGS = re.compile(r"(package(-lock)?|composer|bower|deno|[jt]sconfig.*|.*[.-]config|.*\.schema)\.json")
# A built site's own, which holds the text of all its pages, excluded ones too.
_SEARCH_INDEX = re.compile(r"searchindex\.js(on)?|search_index\.json|(.+-)?search-index[\d.]*\.js(on)?")
_LIKE_SETTINGS = re.compile(r"\.?whyrank\.(toml(\.txt|\.toml)?|tml)", re.IGNORECASE)
_BAD_NAME = "its name is not valid Unicode. Rename it."
# Why a file is left out that its owner may be looking for.
SECRET = "Private keys and credentials, not read: {}."
OUTSIDE = "Links that lead out of the source, not followed: {}. To read what they lead to, name it as a source."
LABELS = "Not read, since they hold labels, runs or reports: {}. To read one, name it, with --text-field."
BESIDE_BEIR = "Not read, since they lie beside a BEIR corpus: {}. To read one, name it as a source."


class Listing(Struct):
    files: list[SourceFile] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # Files of kinds that are not read.
    ignored: int = 0  # Entries left out by a rule. A folder counts once.
    unreadable: list[tuple[str, str]] = field(default_factory=list)  # Name and reason.
    mounts: list[str] = field(default_factory=list)  # Folders that are mount points, as shares are.
    named: dict[str, list[str]] = field(default_factory=dict)  # Those of the ignored that are worth a warning, by it.
    seen: dict[str, str] = field(default_factory=dict)  # The stamps of what it depends on, by path from the source.
    rules: list[str] = field(default_factory=list)  # The restrictions that were applied to it, as `restrict` says them.

    def note(self, root: Path, file: Path) -> None:
        """That it depends on a file of rules, which need not exist. `root` is the source's real folder."""
        with suppress(ValueError):  # On Windows, no path leads to another drive.
            if printable(name := os.path.relpath(file, root)) == name:
                self.seen[name] = stamp_of_entry(str(file))

    def denied(self, source: Path) -> int:
        """The mode bits of the group, and of others, if those cannot read every one of the files."""
        folders = {folder for file in self.files for folder in parents_of(file.name)}
        entered = [source / folder for folder in (*folders, "")] if self.files and source.is_dir() else []
        denied = 0
        for path, bit in (*((file.path, stat.S_IROTH) for file in self.files), *((f, stat.S_IXOTH) for f in entered)):
            with suppress(OSError):
                status = path.stat()
                if not status.st_mode & bit and os.name == "posix":
                    by_our_group = status.st_mode & bit << 3 and status.st_gid == os.getegid()
                    denied |= stat.S_IRWXO if by_our_group else stat.S_IRWXO | stat.S_IRWXG
        return denied


def list_files(source: Path, options: ReadOptions, *, only: Callable[[str], bool] | None = None) -> Listing:
    """Each list is sorted by name. `only` chooses the entries to look at, of which a folder's name ends in a slash."""
    _check_options(options)
    try:
        if source.is_dir():
            return _Walk(source, options, only).run()
        source.stat()
    except FileNotFoundError as error:
        raise InputError("no such file or folder. Check the path.", file=source) from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", file=source) from error
    if not source.is_file():
        raise InputError("is a pipe or a device, not a file. Save its content to a file first.", file=source)
    if printable(source.name) != source.name:
        raise InputError(_BAD_NAME, file=printable(str(source)))
    head = head_of(source)  # A shell's pattern names files too, so a name is not yet a wish to index a secret.
    if holds_secret(source.name, head):
        return Listing(ignored=1, named={SECRET: [source.name]})
    if is_output("", head) and not options.text_field:
        return Listing(ignored=1, named={LABELS: [source.name]})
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
    def __init__(self, root: Path, options: ReadOptions, only: Callable[[str], bool] | None) -> None:
        self.root, self.real_root, self.options, self.only = root, root.resolve(), options, only
        self.prefix = patterns.posix_folder(self.real_root)
        self.include = compile_patterns(options.include, "--include") if options.include else None
        self.exclude = compile_patterns(options.exclude, "--exclude") if options.exclude else None
        self.listing = Listing()
        self.found: list[SourceFile] = []
        self.gitignored = 0

    def run(self) -> Listing:
        self._check_patterns()
        above = tuple(chain.from_iterable(map(self._gitignores, patterns.folders_above(self.real_root))))
        self.folders: list[tuple[str, Gitignores]] = [("", patterns.sparing(self.real_root, above) if above else ())]
        while self.folders:
            self._list_folder(*self.folders.pop())
        self._sort_by_kind()
        self.listing.unreadable.sort()
        for names in (self.listing.mounts, *self.listing.named.values()):
            names.sort()
        if not (self.found or self.only) and self.gitignored:
            remedy = "To read its files anyway, give it a .gitignore with the line !*"
            warnings.warn(f"Git ignores what {self.root} holds, so none of it is read. {remedy}", stacklevel=1)
        elif not (self.found or self.only) and self.include is not None:
            warnings.warn(f"--include matches no file in {self.root}.", stacklevel=1)
        return self.listing

    def _gitignores(self, folder: Path) -> Gitignores:
        files = patterns.ignore_files(folder)
        for file in files:
            self.listing.note(self.real_root, file)
        return tuple((patterns.posix_folder(folder), patterns.read_gitignore(f)) for f in files if os.path.isfile(f))  # noqa: PTH113

    def _note(self, name: str) -> None:
        if printable(name) == name:
            self.listing.seen[name] = stamp_of_entry(self.prefix + name)

    def _check_patterns(self) -> None:
        """A shell completes paths from the working folder. As a pattern, one would silently match nothing."""
        patterns.refuse_lists(self.root, self.options.exclude)
        for pattern in (*self.options.include, *self.options.exclude):
            path = Path(pattern)
            for root in (self.root, self.real_root):
                if root in path.parents and not (self.root / root.as_posix().lstrip("/")).exists():
                    below = path.relative_to(root).as_posix()
                    raise InputError(f'The pattern "{pattern}" must start below {self.root}. Write "{below}".')

    def _list_folder(self, folder: str, gitignores: Gitignores) -> None:
        try:
            self._note(folder or "./")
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
            del self.listing.seen[folder]
            return
        if FILE in entries:
            self._note(folder + FILE)
        elif misnamed := next(filter(_LIKE_SETTINGS.fullmatch, entries), None):
            problem = f"is not read, so its rules would keep nothing out. Name it {FILE}, or move it away."
            raise InputError(problem, file=self.root / folder / misnamed)
        if any(name.startswith(".draft-") and DRAFT.fullmatch(name) for name in entries):
            remove_abandoned_drafts(self.root / folder)
        if ".gitignore" in entries or ".git" in entries:
            try:
                gitignores += self._gitignores(self.real_root / folder)
            except InputError as error:  # Going on without its rules could index what they keep private.
                self.listing.unreadable.append((folder or "./", f"its .gitignore {error.problem}"))
                return
        corpus = _beir_corpus(list(entries))
        is_benchmark = corpus and any(name.lower().startswith("qrels") for name in entries)
        for base, entry in entries.items():
            name = folder + base + "/" * entry.is_dir(follow_symlinks=False)
            if self.only and not self.only(name):
                continue
            if self._is_left_out(base, name, gitignores) or (corpus and _BEIR_FILES.fullmatch(base)):
                self.listing.ignored += 1
            elif is_benchmark and base != corpus:
                self._leave_out(name, None if is_output(base) else BESIDE_BEIR)
            else:
                self._visit(entry, name, gitignores, required=base == corpus and not folder)

    def _visit(self, entry: os.DirEntry[str], name: str, gitignores: Gitignores, *, required: bool) -> None:
        if printable(name) != name:
            self.listing.unreadable.append((printable(name).rstrip("/"), _BAD_NAME))
        elif problem := _problem(entry):
            self.listing.unreadable.append((name.rstrip("/"), problem))
        elif entry.is_symlink():  # What it leads to is read under its own name and its own rules, or not at all.
            self._leave_out(name, None if Path(entry).resolve().is_relative_to(self.real_root) else OUTSIDE)
        elif name.endswith("/"):
            self.folders.append((name, gitignores))
            if os.path.ismount(entry):
                self.listing.mounts.append(name)
        elif not stat.S_ISREG(entry.stat().st_mode):  # Opening a pipe would wait for ever.
            self.listing.others.append(name)
        elif is_secret(entry.name):
            self._leave_out(name, SECRET)
        else:
            self.found.append(SourceFile(Path(entry.path), name, required=required))

    def _is_left_out(self, base: str, name: str, gitignores: Gitignores) -> bool:
        # "~$" starts the lock file of a document that is open in Word or Excel.
        if base.startswith((".", "~$", "__MACOSX")) or (base.lower().startswith("whyrank") and is_output(base)):
            return True
        if gitignores and patterns.is_ignored(self.prefix + name, gitignores):
            self.gitignored += 1
            return True
        if self.exclude is not None and self.exclude.match_file(name):
            return True
        return self.include is not None and not name.endswith("/") and not self.include.match_file(name)

    def _leave_out(self, name: str, warning: str | None = None) -> None:
        self.listing.ignored += 1
        if warning:
            self.listing.named.setdefault(warning, []).append(printable(name))

    def _sort_by_kind(self) -> None:
        outputs: list[str] = []
        kinds = {file.name: suffix(file.path) for file in self.found}
        collections = {file.name for file in self.found if kinds[file.name] in MAYBE_TREC and self._is_trec(file)}
        for file in sorted(self.found, key=lambda file: file.name):
            kind, base, head = kinds[file.name], file.path.name, head_of(file.path)
            if file.name in collections:
                self.listing.files.append(file)
            elif is_secret(base, head):
                self._leave_out(file.name, SECRET)
            elif is_output(base, head) or ((collections or kind == ".trec") and self._is_trec_labels(file)):
                outputs.append(file.name)
            elif (_JSON_SETTINGS.fullmatch(base) or _SEARCH_INDEX.fullmatch(base)) and not self.options.text_field:
                self.listing.others.append(file.name)
            elif is_read(kind, self.options) or (kind not in PICTURES and self._is_unmarked_text(file, kind)):
                self.listing.files.append(file)
            else:
                self.listing.others.append(file.name)
        for name in outputs:
            self._leave_out(name, None if self.listing.files else LABELS)
        self.listing.others.sort()

    def _is_unmarked_text(self, file: SourceFile, kind: str) -> bool:
        """README, Makefile, LICENSE.MIT and a suffix that --include asks for, but no compiled program."""
        asked_for = any(suffix(Path("_" + pattern.rpartition("/")[2])) == kind for pattern in self.options.include)
        return (not kind or asked_for or bool(_TEXT_NAMES.match(file.path.name))) and "\0" not in self._head(file)

    def _is_trec(self, file: SourceFile) -> bool:
        return trec.starts_documents(self._head(file))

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
