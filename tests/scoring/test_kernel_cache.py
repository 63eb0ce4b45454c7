"""No search or build waits for a kernel to compile."""

import subprocess
import sys
import threading

import pytest
from numba.core.dispatcher import Dispatcher

from whyrank import Index
from whyrank.index import warming
from whyrank.scoring import kernel_cache, paths
from whyrank.search.index import view_of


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


def test_the_compilers_failure_is_kept_and_shown_and_not_met_again(started):
    with pytest.raises(AttributeError), kernel_cache.compiling():
        raise AttributeError("no InTreeCacheLocator")
    assert not paths.compiled_search(10**4, 10**6)
    assert started == []
    assert paths.path_in_use()["path"] == "plain"
    assert "AttributeError: no InTreeCacheLocator" in paths.path_in_use()["why"]
    with kernel_cache.compiling():
        kernel_cache.marker("search").touch()
    assert (paths.path_in_use()["path"], kernel_cache.failure()) == ("compiled", "")


def test_a_numba_that_cannot_be_imported_leaves_the_plain_path(started, monkeypatch):
    monkeypatch.setattr(paths, "_failures", [])
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    assert not paths.compiled_search(10**4, 10**6)
    assert "llvmlite" in paths.path_in_use()["why"]


def test_no_search_waits_while_a_thread_loads_the_kernels(started, monkeypatch):
    kernel_cache.marker("search").touch()
    index, loading, searched = Index.build(["kiln hot", "clay"]), threading.Event(), threading.Event()
    monkeypatch.setattr(warming, "_load_kernels", lambda: (loading.set(), searched.wait(30)))
    others = set(threading.enumerate())
    warming.prepare(lambda: view_of(index))
    (thread,) = set(threading.enumerate()) - others
    assert loading.wait(30)
    assert index.search_many(["kiln"] * 3000, method="bm25")[0].doc_ids == ["0"]
    assert view_of(index).snapshot.table is None
    searched.set()
    thread.join()
    assert view_of(index).snapshot.table is not None
