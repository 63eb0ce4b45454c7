"""whyrank.toml: what a folder of documents, or a saved index, states about itself."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from whyrank import limits
from whyrank.errors import InputError

FILE = "whyrank.toml"

_Texts = tuple[str, ...]
_Positive = Annotated[int, Meta(ge=1)]
# No key writes a file, opens a port or runs code: a folder from elsewhere must not be able to.
READING: dict[str, Any] = {
    "id_field": str,
    "text_field": _Texts,
    "title_field": str,
    "encoding": str,
    "include": _Texts,
    "exclude": _Texts,
    "images": str,
    "ocr": bool,
    "metadata": str,
    "strict": bool,
}
INDEXING: dict[str, Any] = {"analyzer": str, "stop_words": str, "protect": str, "chunk": str, "title_weight": int}
SEARCHING: dict[str, Any] = {
    "method": str,
    "where": tuple[str | dict[str, Any], ...],
    "k": Annotated[int, Meta(ge=1, le=limits.K)],
    "budget": _Positive,
    "collapse": bool,
    "context": Annotated[int, Meta(ge=0)],
    "support": float,
    "measure": _Texts,
    "rel": _Positive,
}
KEYS = READING | INDEXING | SEARCHING
RESTRICTIONS = ("where", "exclude")
OF_A_FOLDER = (*RESTRICTIONS, "metadata")  # These hold for what lies below their file, and for nothing else.
_WORD_LISTS = ("stop_words", "protect")


class Restrictions(Struct, frozen=True):
    """How one change of an index treats the `where` and `exclude` that its sources state."""

    served: frozenset[str] = frozenset()  # The rules of the index's own policy, which every search applies.
    lifted: frozenset[str] = frozenset()  # The keys that whoever holds the files has set aside.
    further: frozenset[str] = frozenset()  # The rules in a saved index's own file, which hold only while that is there.


NONE_LIFTED = Restrictions()


def spelt(key: str) -> str:
    """As the file and the flags spell it."""
    return key.replace("_", "-")


def read_settings(folder: Path) -> dict[str, Any]:
    """The folder's settings, checked and under their names in Python. Empty if it has none.

    A file that cannot be read is an error, since going on without it could serve what it restricts.
    """
    file = folder / FILE
    if not _is_there(file):
        return {}
    import tomllib

    from whyrank.sources.files import read_text

    if not file.is_file():
        raise InputError("is a folder, a device or a broken link. Make it a file, or remove it.", file=file)
    try:
        written = tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f'is not valid TOML: {error}. Write lines such as chunk = "sentence".', file=file) from error
    settings: dict[str, Any] = {}
    for name, value in written.items():
        key = name.lower().replace("-", "_")
        if key not in KEYS:
            raise InputError(f'"{name}" is not a setting. Use: {", ".join(map(spelt, KEYS))}.', file=file)
        if key in settings:
            raise InputError(f"sets {spelt(key)} twice. Join the two lines.", file=file)
        settings[key] = _checked(key, value, file)
    settings |= {key: beside(folder, settings[key]) for key in _WORD_LISTS if key in settings}
    # Another table of that name, in the working folder, could give other permissions.
    return settings | ({"metadata": str(folder / settings["metadata"])} if settings.get("metadata") else {})


def require_settings(folder: Path, rule: str, sources: Iterable[Path]) -> None:
    """Of a folder that stated `rule`, if it is still there and the sources hold some of it."""
    is_read = any(folder.is_relative_to(source) or source.is_relative_to(folder) for source in sources)
    if is_read and folder.is_dir() and not os.path.lexists(file := folder / FILE):
        raise InputError(f"is gone, and stated {rule}. Put it back. An empty file lifts its rules.", file=file)


def _is_there(file: Path) -> bool:
    try:
        file.lstat()
    except PermissionError as error:
        raise InputError(f"cannot be read: {error.strerror}.", file=file) from error
    except (OSError, ValueError):
        return False
    return True


def _checked(key: str, value: Any, file: Path) -> Any:
    """One value stands for a list of one, and the other way round."""
    values = value if isinstance(value, list) else [value]
    many = getattr(KEYS[key], "__origin__", None) is tuple
    if not many and len(values) != 1:
        raise InputError(f"{spelt(key)} is wrong: give one value.", file=file)
    try:
        if many:
            return msgspec.convert([each for each in values if each != ""], KEYS[key])
        return msgspec.convert(values[0], KEYS[key], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{spelt(key)} is wrong, as {value!r:.80}. {error}.".replace("`", ""), file=file) from error


def beside(folder: Path, path: str) -> str:
    """A file that a setting names is looked for beside whyrank.toml first."""
    return str(folder / path) if path and os.path.exists(folder / path) else path  # noqa: PTH110
