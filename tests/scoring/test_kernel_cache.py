"""No search or build waits for a kernel to compile."""

import subprocess
import sys

import pytest
from numba.core.dispatcher import Dispatcher

from whyrank import Index
from whyrank.index import warming
from whyrank.scoring import kernel_cache, paths


@pytest.fixture
def started(monkeypatch, tmp_path):
    """An empty cache, and the commands that were started."""
    commands = []
    monkeypatch.delenv("WHYRANK_KERNELS", raising=False)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(subprocess, "Popen", lambda command, **options: commands.append((command, options["env"])))
    for name in ("folder", "_start_compiler"):
        monkeypatch.setattr(kernel_cache, name, kernel_cache.cache(getattr(kernel_cache, name).__wrapped__))
    return commands


def test_the_plain_path_serves_until_one_other_process_has_compiled(started):
    assert not paths.compiled_build(1000)
    assert started == []
    assert not paths.compiled_build(10**9)
    assert not paths.compiled_search(10**4, 10**6)
    assert [command for command, _ in started] == [[sys.executable, "-P", "-m", "whyrank.index.warming"]]
    kernel_cache.marker("build").touch()
    assert paths.compiled_build(10**9)
    assert not paths.compiled_search(10**4, 10**6)


@pytest.mark.parametrize(
    ("queries", "chunks", "compiled"),
    [(500, 200, False), (500, 20_000, False), (5000, 200, True), (5000, 20_000, True), (500, 400_000, True)],
)
def test_a_corpus_of_any_size_gets_kernels_once_enough_queries_repay_them(
    started, monkeypatch, queries, chunks, compiled
):
    monkeypatch.delitem(sys.modules, "whyrank.scoring.kernels.search", raising=False)
    kernel_cache.marker("search").touch()
    assert paths.compiled_search(queries, chunks) == compiled


def test_without_a_cache_that_can_be_written_a_temporary_one_serves(started, tmp_path):
    (tmp_path / "cache").write_text("A file is in the way.")
    assert not kernel_cache.ready("search")
    ((_, environment),) = started
    assert environment["NUMBA_CACHE_DIR"] == str(kernel_cache.folder().parent) != str(tmp_path / "cache")


def test_warming_compiles_every_kernel_for_the_one_set_of_types_that_it_is_ever_given(monkeypatch, tmp_path):
    monkeypatch.setenv("WHYRANK_KERNELS", "always")
    warming.warm_searching(warming.warm_building())
    modules = [module for name, module in sys.modules.items() if name.startswith("whyrank.scoring.kernels.")]
    kernels = {each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)}
    before = {kernel: len(kernel.signatures) for kernel in kernels}
    documents = [{"title": f"kiln {n}", "text": f"the hot kiln w{n % 7} 周末", "shelf": n % 2} for n in range(300)]
    built = Index.build(documents, title_weight=2)
    built.save(tmp_path)
    for index in (built, Index.open(tmp_path), Index.build(["the"]), Index.build(["kiln"])):
        for method in ("bm25", "tfidf", "keyword", "rm3", "bm25 | proximity", "syntax | bm25"):
            for where in [None, "shelf=1"][: 1 + (index.info()["documents"] > 1)]:
                index.search_many(["hot kiln", '"the hot" -w3', "+kiln -w1", '"the"', ""], method=method, where=where)
    assert len(before) > 20
    assert {kernel: len(kernel.signatures) for kernel in kernels} == before
