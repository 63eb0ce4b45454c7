"""When the compiled path repays its cost. Loading kernels takes about half a second, and compiling them several."""

import os
import sys

# The plain path inverts about 10 MB of text a second.
_BUILD_BYTES = 10_000_000
_BUILD_BYTES_ONCE_LOADED = 200_000
# The plain path takes about 3 ns for each chunk and query. Below _SMALL_CORPUS it is never worth a compile.
_SMALL_CORPUS = 30_000
_SEARCH_WORK = 40_000_000
_QUERIES_ONCE_LOADED = 8


def compiled_build(text_bytes: int) -> bool:
    loaded = "whyrank.scoring.kernels.invert" in sys.modules
    return _chosen(text_bytes >= (_BUILD_BYTES_ONCE_LOADED if loaded else _BUILD_BYTES))


def compiled_search(queries: int, chunks: int) -> bool:
    """`queries` counts all that one snapshot, policy and method have been asked so far."""
    if "whyrank.scoring.kernels.search" in sys.modules:
        return _chosen(queries >= _QUERIES_ONCE_LOADED)
    return _chosen(chunks >= _SMALL_CORPUS and queries * chunks >= _SEARCH_WORK)


def _chosen(repays: bool) -> bool:
    return {"always": True, "never": False}.get(os.environ.get("WHYRANK_KERNELS", ""), repays)
