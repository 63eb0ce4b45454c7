"""Retrieval that explains every score. The names in `__all__` are the public interface; every module is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whyrank.errors import InputError, MissingExtraError, StorageError, WhyrankError
    from whyrank.model import Chunk, Document, Explanation
    from whyrank.retrieval.index import Index
    from whyrank.retrieval.ranking import Hit, Ranking

__all__ = [
    "Chunk",
    "Document",
    "Explanation",
    "Hit",
    "Index",
    "InputError",
    "MissingExtraError",
    "Ranking",
    "StorageError",
    "WhyrankError",
]

# Imported on first use, so that a search does not pay for the workbench.
_HOMES = {
    "errors": ("InputError", "MissingExtraError", "StorageError", "WhyrankError"),
    "model": ("Chunk", "Document", "Explanation"),
    "retrieval.index": ("Index",),
    "retrieval.ranking": ("Hit", "Ranking"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"whyrank.{module}"), name)
    raise AttributeError(f"module 'whyrank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
