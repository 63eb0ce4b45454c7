"""What methods derive from an index's documents, and how a removed document is erased from it."""

from pathlib import Path

from whyrank.index.store import Erasers, TextOf
from whyrank.index.views.view import LocalView


def _keep_live_vectors(view: LocalView) -> None:
    from whyrank.vectors.store.cache import keep_only

    keep_only(view)


def _in_folder(folder: Path, text_of: TextOf) -> None:
    from whyrank.search.stages.questions import FILE, erase_quotes

    erase_quotes(folder / FILE, text_of)


def _in_carried(content: bytes, text_of: TextOf) -> bytes:
    from whyrank.search.stages.questions import without_lost_quotes

    return without_lost_quotes(content, text_of)


ERASERS = Erasers({"vectors": _keep_live_vectors}, _in_folder, _in_carried)
