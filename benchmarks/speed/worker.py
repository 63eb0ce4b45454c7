"""One engine in a process of its own, held to as many cores as it is given threads."""

import gc
import multiprocessing
import os
import re
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.speed.engines import ENGINES

CORES = sorted(os.sched_getaffinity(0))
STARTED = time.monotonic()
engine = None


class Worker:
    def __init__(self, name, log):
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (name, log))

    def __call__(self, function, *arguments, **options):
        return self._pool.submit(function, *arguments, **options).result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._pool.shutdown()


def _start(name, log):
    global engine
    with log.open("a") as file:  # Some engines write their progress from C++.
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    use_cores(1)
    engine = ENGINES[name]()


def use_cores(count):
    os.sched_setaffinity(0, CORES[-count:])


def timed(function, *arguments, **options):
    gc.collect()  # Or a full collection, which earlier samples made due, falls on the same row in every round.
    start = time.perf_counter()
    result = function(*arguments, **options)
    seconds = time.perf_counter() - start
    del result  # Freeing it is the caller's work, for every engine.
    return seconds


def build(corpus, folder, threads=1):
    use_cores(threads)
    shutil.rmtree(folder, ignore_errors=True)
    return timed(engine.build, corpus, folder, threads)


def parse_pages(folder):
    from selectolax.lexbor import LexborHTMLParser

    return timed(lambda: [LexborHTMLParser(page.read_bytes()).body.text() for page in sorted(folder.glob("*.html"))])


def peak_megabytes():
    """Not `ru_maxrss`, which starts at the peak of the parent. Processes that read files are not counted."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def load(folder):
    return timed(engine.open, folder)


def search(queries, k, variant=None, *, singly=False, **options):
    use_cores(options.get("threads", 1))
    if singly:
        return timed(lambda: [engine.search_one(query, k, variant) for query in queries])
    return timed(engine.search, queries, k, variant, **options)


def search_under_new_policies(queries, k):
    """Each policy keeps over half of the titled corpus, and has not been seen before."""
    policies = (f"source!=dict-gcide|none-{time.time_ns()}-{number}" for number in range(len(queries)))
    return timed(
        lambda: [engine.search_one(query, k, where=where) for query, where in zip(queries, policies, strict=True)]
    )


def search_when_young(folder, queries, k, age):
    """The process opens the index, idles until it is so many seconds old, and answers its first queries."""
    engine.open(folder)
    time.sleep(max(0.0, age - (time.monotonic() - STARTED)))
    return timed(lambda: [engine.search_one(query, k) for query in queries])


def search_phrases(phrases, k):
    return timed(engine.search_phrases, phrases, k)


def ranked_ids(queries, k):
    results = engine.search(queries, k, engine.variants[0])
    if hasattr(engine, "ranked_ids"):
        return engine.ranked_ids(results, len(queries))
    return [[str(i) for i, score in zip(*result, strict=True) if score > 0] for result in results]


def replace_and_search(doc_id, text, query):
    def work():
        engine.index.update(add=[{"id": doc_id, "text": text}])
        return engine.search_one(query, 10)

    return timed(work)


def replace_each(documents):
    for document in documents:
        engine.index.update(add=[document])
