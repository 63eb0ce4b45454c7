"""When the compiled path repays its cost. Loading kernels takes about half a second, and nothing waits to compile."""

import os
import sys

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


def _chosen(group: str, repays: bool) -> bool:
    """With `always`, a kernel that is not on disk is compiled on the spot."""
    forced = {"always": True, "never": False}.get(os.environ.get("WHYRANK_KERNELS", ""))
    if forced is not None or not repays:
        return bool(forced)
    from whyrank.scoring.kernel_cache import ready

    return ready(group)
