"""Compiles every kernel, by running each once. `scoring/kernel_cache.py` starts this in the background.

Run `python -m whyrank.index.warming` to have that done at once, as when making a container image.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from filelock import FileLock

from whyrank.index.policy import NO_POLICY, parse_policy
from whyrank.index.settings import default_settings
from whyrank.index.store import LocalStore
from whyrank.index.views.feedback import Relevance
from whyrank.index.views.proximity import Sought, counts_in, measure
from whyrank.scoring import kernel_cache
from whyrank.scoring.conditions import Condition, Phrase
from whyrank.scoring.weightings import Bm25, TfIdf


def warm_building() -> LocalStore:
    store = LocalStore.empty(default_settings())
    many_words = " ".join(f"w{number}" for number in range(40_000))  # Enough for the tables to grow.
    store.update([{"id": "one", "text": "kiln hot"}, many_words])
    return store


def warm_searching(built: LocalStore) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        built.save(Path(folder))
        store = LocalStore.open(Path(folder))
        view, query = store.view(NO_POLICY), {"kiln": 1.0}
        for weighting in (Bm25(), Bm25(lead_bonus=1), TfIdf()):
            view.top([query], dict, weighting, 1)
        view.top([query], dict, Bm25(), 1, condition_of=lambda _: Condition((Phrase(("kiln", "hot")),)))
        view.score(query, Bm25(), np.arange(1))
        view.top_texts(["kiln"], Bm25(), 1)
        view.dfs(["kiln"])
        store.view(parse_policy("doc_id=one")).top([query], dict, TfIdf(), 1)
        Relevance(view).strongest([[0]], 1)
        measure(view, [Sought(["kiln"], [1.0], ())], [np.arange(1)])
        counts_in(view, np.arange(1), ["kiln"])


def main() -> None:
    os.environ["WHYRANK_KERNELS"] = "always"
    with FileLock(kernel_cache.folder() / "compiling.lock"):
        if not kernel_cache.marker("search").exists():
            store = warm_building()
            kernel_cache.marker("build").touch()
            warm_searching(store)
            kernel_cache.marker("search").touch()


if __name__ == "__main__":
    main()
