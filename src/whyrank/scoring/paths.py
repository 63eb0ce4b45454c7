"""When the compiled path repays its cost. Loading kernels takes about half a second, and nothing waits to compile."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# The plain path inverts about 10 MB of text a second.
_BUILD_BYTES = 10_000_000
_BUILD_BYTES_ONCE_LOADED = 200_000
# A plain query takes about 3 ns for each chunk, and 0.2 ms besides, which is most of its time in a small corpus.
_SMALL_CORPUS = 30_000
_SEARCH_WORK = 40_000_000
_QUERIES_IF_SMALL = 2_500
_QUERIES_ONCE_LOADED = 8
_POSTINGS_A_FEEDBACK = 40_000  # So many are listed in the time that plain feedback takes for one query.
_TERMS_A_POSTING = 10  # Bounds the memory of that list, where titles have a great weight.

_loader: list[int] = []  # The thread that is loading the kernels, while one is.
_failures: list[str] = []  # Why this process cannot use them.


def compiled_build(text_bytes: int) -> bool:
    loaded = "whyrank.scoring.kernels.invert" in sys.modules
    return _chosen("build", text_bytes >= (_BUILD_BYTES_ONCE_LOADED if loaded else _BUILD_BYTES))


def compiled_search(queries: int, chunks: int) -> bool:
    """`queries` counts all that one snapshot has been asked so far."""
    if "whyrank.scoring.kernels.search" in sys.modules:
        return _chosen("search", queries >= _QUERIES_ONCE_LOADED)
    return _chosen("search", queries >= (_QUERIES_IF_SMALL if chunks < _SMALL_CORPUS else _SEARCH_WORK / chunks))


def compiled_feedback(queries: int, terms: int, postings: int) -> bool:
    """Once searches are compiled: whether to list every chunk's terms, of which there are so many in all."""
    return terms <= _TERMS_A_POSTING * postings and _chosen("search", queries * _POSTINGS_A_FEEDBACK >= postings)


def forced() -> bool | None:
    """With `always`, a kernel that is not on disk is compiled on the spot."""
    return {"always": True, "never": False}.get(os.environ.get("WHYRANK_KERNELS", ""))


def _chosen(group: str, repays: bool) -> bool:
    if (choice := forced()) is not None:
        return choice
    if group == "search" and (loader := _loader[:]):
        return threading.get_ident() in loader  # The others go on plainly, rather than wait.
    return repays and on_disk(group)


def on_disk(group: str) -> bool:
    """Whether these kernels can be loaded. If not, another process starts to compile them."""
    from whyrank.scoring import kernel_cache

    with keeping_failure():
        return not _failures and kernel_cache.ready(group)
    return False


def failed() -> bool:
    from whyrank.scoring import kernel_cache

    return bool(_failures or (kernel_cache.failure() and not kernel_cache.marker("search").exists()))


@contextmanager
def keeping_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Whatever a broken Numba raises, the plain path can serve.
        _failures.append(f"{type(error).__name__}: {error}")


@contextmanager
def loading() -> Iterator[None]:
    """Meanwhile this thread takes the compiled path to search, and no other one starts to."""
    _loader.append(threading.get_ident())
    try:
        yield
    finally:
        _loader.remove(threading.get_ident())


def path_in_use() -> dict[str, str]:
    """`path` is "compiled" or "plain": the one that serves this installation's many searches. `why` is a sentence."""
    from whyrank.scoring import kernel_cache

    if (choice := forced()) is not None:
        return {"path": "compiled" if choice else "plain", "why": f"WHYRANK_KERNELS={os.environ['WHYRANK_KERNELS']}."}
    with keeping_failure():
        if not _failures and kernel_cache.marker("search").exists():
            return {"path": "compiled", "why": "A one-off search is plain, since that starts sooner."}
        if not _failures:
            return {"path": "plain", "why": kernel_cache.why_not_ready()}
    return {"path": "plain", "why": f"The kernels cannot be loaded. {_failures[0].splitlines()[0]}"}
