"""The patterns that leave files out: .gitignore files, --include and --exclude."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from whyrank.errors import InputError
from whyrank.sources.files import BOM, read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# The .gitignore files above a path, outermost first, each with its folder's name ("" or "docs/").
Gitignores = tuple[tuple[str, "GitIgnoreSpec"], ...]


def compile_patterns(patterns: Iterable[str], flag: str) -> "GitIgnoreSpec":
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
            compile_patterns([line], path.name)
            if not line.startswith("./"):
                patterns.append(line)
    return compile_patterns(patterns, path.name)


def is_ignored(name: str, gitignores: Gitignores) -> bool:
    """The innermost file that has a say decides. A folder's name ends in a slash."""
    for folder, patterns in reversed(gitignores):
        verdict = patterns.check_file(name.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False
