"""One policy for each user, on the speed corpus: `python -m benchmarks.policies`.

Every document gets metadata of its own. Each query then runs under a policy that the index has never seen, with `bm25`
and with `auto`. The exit status is 1 if a median passes its target.
"""

import argparse
import json
import random
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from benchmarks.speed.inputs import query_log, titled_corpus
from whyrank import Index

TARGET_MS, TARGET_RATIO = 20, 2.5  # Of `bm25`; and of `auto`, in times that.
METHODS = ("bm25", "auto")
USERS, GROUPS, START = 50_000, 200, datetime(2015, 1, 1)


def documents(corpus: Path) -> Iterator[dict[str, Any]]:
    rng = random.Random(0)
    with corpus.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines):
            yield json.loads(line) | {
                "owner": f"user{rng.randrange(USERS)}",
                "groups": [f"group{group}" for group in rng.sample(range(GROUPS), 2)],
                "serial": number,
                "created": (START + timedelta(minutes=11 * number)).isoformat(),
            }


def policies(size: int) -> dict[str, Callable[[random.Random], Any]]:
    def groups(rng: random.Random) -> list[str]:
        return [f"group{group}" for group in rng.sample(range(GROUPS), 20)]

    return {
        "owner": lambda rng: {"owner": f"user{rng.randrange(USERS)}"},
        "20 groups or owner": lambda rng: {"$or": [{"groups": groups(rng)}, {"owner": f"user{rng.randrange(USERS)}"}]},
        "number range": lambda rng: f"serial>={rng.randrange(size)}",
        "date range": lambda rng: f"created<{(START + timedelta(minutes=11 * rng.randrange(size))).isoformat()}",
        "300 ids": lambda rng: {"doc_id": [f"p{number:08}" for number in rng.sample(range(size), 300)]},
    }


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--policies", type=int, default=200, help="of each kind")
    parser.add_argument("--cpu", action="store_true", help="measure processor time, for a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    index, rng = Index.build(documents(arguments.corpus or titled_corpus())), random.Random(1)
    queries, size = query_log("msmarco-dev", arguments.policies + 1), index.info()["documents"]

    def milliseconds(query: str, method: str, where: Any) -> float:
        start = clock()
        _ = index.search(query, method=method, where=where).doc_ids
        return 1000 * (clock() - start)

    plain = {method: statistics.median([milliseconds(query, method, None) for query in queries]) for method in METHODS}
    print(f"{size:,} documents. With no policy, bm25 takes {plain['bm25']:.2f} ms, and auto {plain['auto']:.2f} ms.\n")
    print("| Policy | First, which reads the field | Median, bm25 | Median, auto | Ratio | Peak memory |")
    print("|---|---|---|---|---|---|")
    missed = False
    for name, make in policies(size).items():
        first = milliseconds(queries[0], "bm25", make(rng))
        times = [[milliseconds(query, method, make(rng)) for method in METHODS] for query in queries[1:]]
        (bm25, auto), peak = map(statistics.median, zip(*times, strict=True)), peak_megabytes()
        print(f"| {name} | {first:.0f} ms | {bm25:.1f} ms | {auto:.1f} ms | {auto / bm25:.1f} | {peak:.0f} MB |")
        missed |= bm25 > TARGET_MS or auto > TARGET_RATIO * bm25
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
