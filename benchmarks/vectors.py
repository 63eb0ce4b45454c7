"""Exact and approximate vector search at size: `python -m benchmarks.vectors FOLDER [--size 400000]`.

The vectors are synthetic: subjects of very different sizes, each with narrower topics, under noise whose spectrum falls
as that of real embeddings does. Each chunk's words are drawn from those of its topic, so that both sides of `hybrid`
have something to find. The index is made in FOLDER by the first run, and kept. Every figure is for one thread.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import whyrank

WIDTH, SUBJECTS, TOPIC_CHUNKS, WORDS = 384, 300, 40, 100_000
QUERIES, TIMED, BATCH, K = 160, 24, 64, 10
EXACT, APPROXIMATE = "dense", "dense(search=approximate)"


class World:
    """Makes texts, and is their encoder. A text's first word is its serial number, from which all else follows."""

    cache_key = "clustered"

    def __init__(self, size: int) -> None:
        random, topics = np.random.default_rng(0), max(1, size // TOPIC_CHUNKS)
        spectrum = (np.arange(WIDTH) + 8.0) ** -0.5
        rotation = np.linalg.qr(random.standard_normal((WIDTH, WIDTH)))[0]
        self._shape = (rotation * (spectrum / np.linalg.norm(spectrum))[:, None]).astype(np.float32)
        popularity = 1 / np.arange(3, SUBJECTS + 3)
        self._subjects = random.choice(SUBJECTS, topics, p=popularity / popularity.sum())
        shared, subjects, own = (random.standard_normal((count, WIDTH), np.float32) for count in (1, SUBJECTS, topics))
        self._centres = 0.3 * shared + 0.45 * subjects[self._subjects] + 0.55 * own
        self._words = self._common(random, (topics, 30), rarest=300)
        self._subject_words = self._common(random, (SUBJECTS, 60), rarest=50)
        self._size = size

    @staticmethod
    def _common(random: np.random.Generator, shape: int | tuple[int, int], rarest: int) -> np.ndarray:
        """Words by Zipf's law, without the first so many."""
        return (rarest * (WORDS / rarest) ** random.random(shape)).astype(int)

    def _drawn(self, serial: int) -> tuple[np.random.Generator, int]:
        random = np.random.default_rng([1, serial])
        return random, int(len(self._centres) * random.random() ** 1.5)

    def text(self, serial: int, words: int = 24) -> str:
        random, topic = self._drawn(serial)
        own, wider = self._words[topic], self._subject_words[self._subjects[topic]]
        drawn = [own[random.integers(30, size=words // 3)], wider[random.integers(60, size=words // 3)]]
        drawn.append(self._common(random, words // 3, rarest=30))
        return f"n{serial} " + " ".join(f"w{word}" for word in np.concatenate(drawn).tolist())

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        rows = []
        for serial in (int(text.split(None, 1)[0][1:]) for text in texts):
            random, topic = self._drawn(serial)
            noise = 0.7 if serial < self._size else 0.85  # A query lies further from its topic than a chunk.
            rows.append(self._centres[topic] + noise * random.standard_normal(WIDTH, np.float32))
        return np.array(rows) @ self._shape


def prepared(folder: Path, world: World, size: int) -> whyrank.Index:
    folder = folder / f"index-{size}"
    if not folder.exists():
        records = ({"id": str(n), "text": world.text(n), "user": n % 100} for n in range(size))
        whyrank.Index.build(records, analyzer="english").save(folder)  # `auto` would cut each word at its digits.
    return whyrank.Index.open(folder, encoder=world)


def each(run: Callable[[str], object], queries: Sequence[str], clock: Callable[[], float]) -> float:
    """The median, in milliseconds."""
    times = []
    for query in queries:
        start = clock()
        run(query)
        times.append(1000 * (clock() - start))
    return statistics.median(times)


def recall(index: whyrank.Index, queries: Sequence[str], method: str, where: str | None = None) -> float:
    ways = (f"{method}(search={way})" for way in ("exact", "approximate"))
    exact, rough = (index.search_many(queries, K, method=way, where=where) for way in ways)
    return statistics.mean(len({*a.doc_ids} & {*b.doc_ids}) / len(a) for a, b in zip(exact, rough, strict=True))


def measure(folder: Path, size: int, clock: Callable[[], float]) -> dict[str, float]:
    world = World(size)
    index, serials = prepared(folder, world, size), iter(range(size, 2 * size + 10_000))

    def fresh(count: int) -> list[str]:
        """No query is asked twice of one method, so none is remembered."""
        return [world.text(next(serials), 6) for _ in range(count)]

    def alone(method: str, where: str | None = None) -> float:
        index.search_many(fresh(2), K, method=method, where=where)
        return each(lambda query: index.search(query, K, method=method, where=where).doc_ids, fresh(TIMED), clock)

    def batched(method: str) -> float:
        return each(lambda _: index.search_many(fresh(BATCH), K, method=method), "123", clock) / BATCH

    def after_addition(method: str) -> float:
        times, added = [], []
        for text in fresh(7):
            index.update(add=[{"id": (doc_id := text.split()[0]), "text": text}])
            times.append(each(lambda query: index.search(query, K, method=method).doc_ids, fresh(1), clock))
            added.append(doc_id)
        index.update(remove=added)
        return statistics.median(times)

    queries = fresh(QUERIES)
    found = {f"recall of {method}": recall(index, queries, method) for method in ("dense", "hybrid")}
    for where in ("user<50", "user=7"):
        found[f"recall of dense where {where}"] = recall(index, queries[:BATCH], "dense", where)
    for method in (EXACT, APPROXIMATE, "hybrid", "hybrid(search=approximate)"):
        found |= {f"ms {method}": alone(method), f"ms {method} in batches": batched(method)}
    matrix, vectors = np.ones((size, WIDTH), np.float32), world(queries[:BATCH]).astype(np.float32)
    found["ms bare product"] = each(lambda _: matrix @ vectors[0], queries[:TIMED], clock)
    found["ms bare product in batches"] = each(lambda _: vectors @ matrix.T, "123", clock) / BATCH
    for way in ("", " in batches"):
        found[f"exact over approximate{way}"] = found[f"ms {EXACT}{way}"] / found[f"ms {APPROXIMATE}{way}"]
        # With feedback, hybrid searches twice.
        found[f"hybrid over its two products{way}"] = found[f"ms hybrid{way}"] / (2 * found[f"ms bare product{way}"])
    for method in (EXACT, APPROXIMATE):
        found[f"after one addition over warm, {method}"] = after_addition(method) / found[f"ms {method}"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the index is kept: 0.7 GB at the full size")
    parser.add_argument("--size", type=int, default=400_000, help="how many vectors (400,000)")
    parser.add_argument("--cpu-time", action="store_true", help="count processor time, for a busy machine")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    arguments = parser.parse_args()
    import faiss  # noqa: F401 (so that the limit reaches its threads)

    with threadpool_limits(1):
        found = measure(
            arguments.folder, arguments.size, time.process_time if arguments.cpu_time else time.perf_counter
        )
    print("\n".join(f"{name:60} {value:10.3f}" for name, value in found.items()))
    if arguments.json:
        arguments.json.write_text(json.dumps(found, indent=2))


if __name__ == "__main__":
    main()
