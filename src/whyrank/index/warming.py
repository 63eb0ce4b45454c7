"""Gets the compiled path ready, in the background: a process compiles the kernels, and a thread loads them.

Run `python -m whyrank.index.warming` to compile them at once, as when making a container image.
"""

import atexit
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from whyrank.errors import WhyrankError
from whyrank.index.policy import NO_POLICY, parse_policy
from whyrank.index.settings import default_settings
from whyrank.index.store import LocalStore
from whyrank.index.views.view import View
from whyrank.scoring import paths
from whyrank.scoring.conditions import Condition, Phrase
from whyrank.scoring.weightings import Bm25, TfIdf

_POLL_SECONDS, _COMPILING_SECONDS = 1.0, 900.0
_SMALL_INDEX = 2_000_000  # Terms. There, reading a new term takes most of a `bm25` query's time, so all are read.
_ENDING = threading.Event()
_BUSY = threading.Lock()  # No process may fork or end in the middle of loading.


def prepare(view: Callable[[], View], *, delay: float = 0.0) -> None:
    """Returns at once. A thread loads the kernels, and readies the view for them.

    Until then searches take the plain path. A program that ends within `delay` seconds has paid for nothing.
    """

    def work() -> None:
        if _ENDING.wait(delay):
            return
        deadline = time.monotonic() + _COMPILING_SECONDS
        while not paths.on_disk("search"):
            if _ENDING.wait(_POLL_SECONDS) or paths.failed() or time.monotonic() > deadline:
                return
        with _BUSY, paths.loading():
            if _ENDING.is_set():
                return
            with paths.keeping_failure():
                _load_kernels()
            with suppress(WhyrankError):  # A search will meet the same fault, and report it.
                _ready(view())

    if paths.forced() is None:
        _guard_process()
        threading.Thread(target=work, name="whyrank-kernels", daemon=True).start()


@cache
def _guard_process() -> None:
    atexit.register(_BUSY.acquire)
    atexit.register(_ENDING.set)  # The last one registered runs first.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_BUSY.acquire, after_in_parent=_BUSY.release, after_in_child=_BUSY.release)


def _ready(view: View) -> None:
    from whyrank.index.views.proximity import unpack_words

    if view.local and view.local.snapshot.table is None and not paths.failed():  # Or searches are under way already.
        view.local.corpus.count_queries(0)
        if view.total_length <= _SMALL_INDEX:
            terms = [term for part in view.local.snapshot.parts for term in part.segment.terms.all()]
            view.local.scorer(Bm25()).prepare(terms, view.local.spelt_words().decode().split("\0"))
        unpack_words(view)


@cache
def _load_kernels() -> None:
    store = LocalStore.empty(default_settings())
    store.update([{"id": "one", "text": "kiln hot"}, "clay"])
    _run_search_kernels(store)


def _run_search_kernels(store: LocalStore) -> None:
    from whyrank.index.views.feedback import FeedbackTerms
    from whyrank.index.views.proximity import Sought, counts_in, measure

    view, query = store.view(NO_POLICY), {"kiln": 1.0}
    for weighting in (Bm25(), Bm25(lead_bonus=1), TfIdf()):
        view.top([query], dict, weighting, 1)
    view.top([query], dict, Bm25(), 1, condition_of=lambda _: Condition((Phrase(("kiln", "hot")),)))
    view.score(query, Bm25(), np.arange(1))
    view.top_texts(["kiln"], Bm25(), 1)
    view.dfs(["kiln"])
    store.view(parse_policy("doc_id=one")).top([query], dict, TfIdf(), 1)
    FeedbackTerms(view).strongest([[0]], 1)
    measure(view, [Sought(["kiln"], [1.0], ())], np.arange(1), [1])
    counts_in(view, np.arange(1), ["kiln"])


def warm_building() -> LocalStore:
    store = LocalStore.empty(default_settings())
    many_words = " ".join(f"w{number}" for number in range(40_000))  # Enough for the tables to grow.
    store.update([{"id": "one", "text": "kiln hot"}, many_words])
    return store


def warm_searching(built: LocalStore) -> None:
    import tempfile

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        built.save(Path(folder))
        _run_search_kernels(LocalStore.open(Path(folder)))


def main() -> None:
    """Compiles every kernel, by running each once."""
    from whyrank.scoring import kernel_cache

    os.environ["WHYRANK_KERNELS"] = "always"
    with kernel_cache.compiling():
        if not kernel_cache.marker("search").exists():
            store = warm_building()
            kernel_cache.marker("build").touch()
            warm_searching(store)
            kernel_cache.marker("search").touch()


if __name__ == "__main__":
    main()
