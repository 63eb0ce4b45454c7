"""One policy for each user, on the speed corpus: `python -m benchmarks.policies`.

Every document gets metadata of its own. Each query then runs under a policy that the index has never seen, and is set
beside the same query with no policy. The exit status is 1 if a median passes the target.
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

from benchmarks.speed.inputs import query_log, speed_corpus
from whyrank import Index

TARGET_MS = 20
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
    index, rng = Index.build(documents(arguments.corpus or speed_corpus())), random.Random(1)
    queries = query_log("msmarco-dev", arguments.policies + 1)

    def milliseconds(query: str, where: Any) -> float:
        start = clock()
        _ = index.search(query, where=where).doc_ids
        return 1000 * (clock() - start)

    plain = statistics.median([milliseconds(query, None) for query in queries])
    print(f"{index.info()['documents']:,} documents. With no policy, a query takes {plain:.2f} ms.\n")
    print("| Policy | First, which reads the field | Median | 95th percentile | Peak memory, after the first and all |")
    print("|---|---|---|---|---|")
    missed = False
    for name, make in policies(index.info()["documents"]).items():
        first, before = milliseconds(queries[0], make(rng)), peak_megabytes()
        times = sorted(milliseconds(query, make(rng)) for query in queries[1:])
        median, late = statistics.median(times), times[len(times) * 95 // 100]
        print(
            f"| {name} | {first:.0f} ms | {median:.1f} ms | {late:.1f} ms | {before:.0f}, {peak_megabytes():.0f} MB |"
        )
        missed |= median > TARGET_MS
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
