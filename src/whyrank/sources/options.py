"""How sources are to be read."""

from msgspec import Struct


class ReadOptions(Struct, frozen=True):
    id_field: str | None = None
    text_field: tuple[str, ...] = ()  # Several are joined by a blank line.
    title_field: str | None = None
    encoding: str = "utf-8"
    include: tuple[str, ...] = ()  # Patterns in the syntax of .gitignore.
    exclude: tuple[str, ...] = ()
    images: str | None = None  # How pictures are described; None skips them.
