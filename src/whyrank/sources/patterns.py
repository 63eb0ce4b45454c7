"""Patterns for paths: those that leave files out, and the globs of rules and tables of metadata."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from whyrank.errors import InputError
from whyrank.sources.files import BOM, read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


# The ignore files above a path, outermost first, each with its folder's path, which ends in a slash.
Gitignores = tuple[tuple[str, "GitIgnoreSpec"], ...]

_SEPARATOR = re.compile(r"\\(?=[\w*]|$)")


def compile_patterns(patterns: Iterable[str], flag: str) -> "GitIgnoreSpec":
    """A backslash may escape what follows it, or be a path's separator on Windows. Both readings count."""
    slashed = ((each, _SEPARATOR.sub("/", each)) for each in patterns)
    return _compiled((each for own, other in slashed for each in dict.fromkeys([other, own.rstrip("\\")])), flag)


def refuse_lists(folder: Path, patterns: Iterable[str]) -> None:
    """Several patterns that are written as one would exclude nothing."""
    for pattern in patterns:
        parts = [part.strip() for part in re.split("[,;]", pattern)]
        is_meant = (part.endswith("/") or part.startswith("*") or os.path.lexists(folder / part) for part in parts)
        if parts[1:] and all(parts) and all(is_meant) and not os.path.lexists(folder / pattern):
            raise InputError(f'"{pattern}" is one pattern, and excludes nothing. Give each of them by itself.')


def _compiled(patterns: Iterable[str], flag: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except ValueError as error:
        raise InputError(f"{flag}: {error}. Write patterns as in .gitignore, such as '*.md' or 'drafts/'.") from error


def read_gitignore(path: Path) -> "GitIgnoreSpec":
    """As git does, this passes over a line that is no pattern, and reads the file whatever its encoding."""
    patterns = []
    for line in read_bytes(path).decode("utf-8", "surrogateescape").removeprefix(BOM).splitlines():
        with suppress(InputError):
            _compiled([line], path.name)
            if not line.startswith("./"):
                patterns.append(line)
    return _compiled(patterns, path.name)


def is_ignored(path: str, gitignores: Gitignores) -> bool:
    """The innermost file that has a say decides. A folder's path ends in a slash."""
    for folder, patterns in reversed(gitignores):
        verdict = patterns.check_file(path.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False


def ignore_files(folder: Path) -> list[Path]:
    """Those that git reads for what a folder holds, the weaker first. They need not exist."""
    git = folder / ".git"
    if os.path.isfile(git):  # noqa: PTH113 (a worktree or a submodule, whose file says where the repository is)
        git = folder / os.fsdecode(read_bytes(git)).removeprefix("gitdir:").strip()
        if os.path.isfile(git / "commondir"):  # noqa: PTH113
            git /= os.fsdecode(read_bytes(git / "commondir")).strip()
    return [
        *(_global_excludes(folder) if os.path.lexists(git) else ()),
        git / "info" / "exclude",
        folder / ".gitignore",
    ]


def _global_excludes(repository: Path) -> list[Path]:
    """Only git knows all the places in which `core.excludesFile` may be set."""
    import subprocess

    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-C", str(repository), "config", "--null", "--path", "core.excludesFile"]
        named = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=10).stdout
        return [repository / os.fsdecode(named.rstrip(b"\0"))]
    return [Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")]  # noqa: PTH111


def folders_above(folder: Path) -> list[Path]:
    """From the top of its repository down to its parent. Outside a repository there are none."""
    for steps, each in enumerate((folder, *folder.parents)):
        if os.path.lexists(each / ".git"):
            return list(folder.parents[:steps])[::-1]
    return []


def sparing(folder: Path, gitignores: Gitignores) -> Gitignores:
    """Without the patterns that ignore this folder as a whole, since whoever names it means to read it."""
    from pathspec import GitIgnoreSpec

    path = posix_folder(folder)
    if not any(is_ignored(posix_folder(each), _over(each, gitignores)) for each in (folder, *folder.parents)):
        return gitignores
    return tuple(
        (top, GitIgnoreSpec([p for p in spec.patterns if not (p.include and p.match_file(path.removeprefix(top)))]))
        for top, spec in gitignores
    )


def _over(folder: Path, gitignores: Gitignores) -> Gitignores:
    return tuple(each for each in gitignores if len(each[0]) < len(posix_folder(folder)))


def posix_folder(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


# Patterns for paths, as rules and tables of metadata write them.

MAX_WILDCARDS = 1000  # In one rule, or one row of a table.
MAX_ANY_FOLDERS = 3  # Of `**/` in one pattern.


class Globs:
    """`*` stands for any text, slashes included, `?` for one character, and `**/` for any folders or none.

    >>> globs = Globs(["hr/*", "**/plan [v?].md"])
    >>> [globs.match(path) for path in ("hr/pay/a.md", "plan [v2].md", "it/hr/a.md", "HR/a.md")]
    [True, True, False, False]
    """

    def __init__(
        self,
        patterns: Iterable[str] = (),
        *,
        literal: Iterable[str] = (),
        any_case: bool = False,
        wildcards: str = "*?",
    ) -> None:
        spelled = {_normal(pattern) for pattern in patterns}
        if sum(pattern.count(wildcard) for pattern in spelled for wildcard in wildcards) > MAX_WILDCARDS:
            raise InputError(f"Patterns may have {MAX_WILDCARDS:,} wildcards in all. Use fewer, or name a folder.")
        plain = {pattern for pattern in spelled if not (any_case or set(wildcards) & set(pattern))}
        self.exact = frozenset(plain).union(literal)
        self.variants = sorted(variant for pattern in spelled - plain for variant in _variants(pattern))
        # Brackets are text: far more file names hold them than patterns mean them.
        self._as_text = str.maketrans(
            {character: f"[{character}]" for character in "[*?" if character not in wildcards}
        )
        self._flags = re.IGNORECASE if any_case else re.NOFLAG

    @cached_property
    def wild(self) -> re.Pattern[str] | None:
        source = "|".join(fnmatch.translate(each.translate(self._as_text)) for each in self.variants)
        return re.compile(source, self._flags) if source else None

    def match(self, path: str) -> bool:
        return path in self.exact or bool(self.wild and self.wild.match(path))


def _normal(pattern: str) -> str:
    pattern = unicodedata.normalize("NFC", pattern).removeprefix("./") or "*"
    return pattern + "*" if pattern.endswith("/") else pattern


def _variants(pattern: str) -> list[str]:
    first, *rest = pattern.split("**/")
    if len(rest) > MAX_ANY_FOLDERS:
        raise InputError(f'The pattern "{pattern:.80}" has **/ more than {MAX_ANY_FOLDERS} times. Write * instead.')
    return [first + "".join(pieces) for pieces in product(*((piece, f"*/{piece}") for piece in rest))]
