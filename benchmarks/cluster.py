"""A published index against OpenSearch's own BM25, on one local node that this script starts and stops.

Both sides get the same passages, stop words, shard count, HTTP client and queries, and return ten ids with scores.
Both are merged to one segment. The stock side sends a batch whole and in overlapping slices; the lower ratio counts.
No side sees a query twice, so no cache of results can help. whyrank's time includes fetching its statistics.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgspec

import whyrank
from whyrank.cli.main import cli
from whyrank.cluster.address import parse_address
from whyrank.cluster.candidates import SLICE_QUERIES, UNDER_WAY
from whyrank.cluster.client import Client
from whyrank.cluster.publishing import merge
from whyrank.index.settings import default_settings

ROOT = Path(__file__).resolve().parents[1]
K, BATCH, ROUNDS, CHECKED = 10, 100, 10, 300
WARM_UP, TIMED = 9000, 1000  # Queries. Each way of asking has its own. The node is still compiling after 3,000.
TARGET_RATIO = 0.5
BILLION = 10**9


@contextmanager
def node() -> Iterator[tuple[str, Path]]:
    with tempfile.TemporaryDirectory(prefix="whyrank-benchmark-") as scratch:
        Path(scratch).chmod(0o755)  # Under root, the node runs as another user.
        script = [sys.executable, str(ROOT / "scripts/cluster.py"), "--dir", scratch]
        try:
            start = [*script, "start", "--nodes", "1", "--port", "0", "--heap", "1g"]
            yield subprocess.check_output(start, text=True).strip(), Path(scratch)
        finally:
            subprocess.run([*script, "stop"], check=True)


def records(path: Path) -> Iterator[dict]:
    with path.open("rb") as lines:
        yield from map(msgspec.json.decode, lines)


class Stock:
    """A `match` query, as fast as it gets: no total count, and ids from doc values."""

    def __init__(self, url: str) -> None:
        self.client = Client(parse_address(f"{url}/stock"))

    def load(self, corpus: Path) -> None:
        analyzer = {"type": "english", "stopwords": list(default_settings().recipe.stop_words)}
        settings = {"number_of_replicas": 0, "refresh_interval": -1, "analysis": {"analyzer": {"default": analyzer}}}
        fields = {"text": {"type": "text", "index_options": "freqs"}, "id": {"type": "keyword", "index": False}}
        self.client.request("PUT", "/stock", {"settings": settings, "mappings": {"properties": fields}})
        passages = ({"id": row["_id"], "text": f"{row.get('title', '')} {row['text']}"} for row in records(corpus))
        while batch := [b'{"index":{}}\n%b\n' % msgspec.json.encode(passage) for passage in islice(passages, 5000)]:
            replies = self.client.each("/stock/_bulk?filter_path=items.*.status", batch, "items")
            if any(reply["status"] != 201 for reply in replies):
                sys.exit("OpenSearch refused a passage.")
        merge(self.client, "stock")
        self.client.request("POST", "/stock/_refresh")
        self.client.request("POST", "/stock/_flush")

    def search(self, queries: list[str]) -> list[list[str]]:
        shared = {"size": K, "track_total_hits": False, "stored_fields": "_none_", "docvalue_fields": ["id"]}
        parts = [b"{}\n%b\n" % msgspec.json.encode({"query": {"match": {"text": q}}, **shared}) for q in queries]
        path = "/stock/_msearch?filter_path=responses.status,responses.hits.hits._score,responses.hits.hits.fields"
        replies = self.client.each(path, parts, "responses")
        if any(reply["status"] != 200 for reply in replies):
            sys.exit("OpenSearch refused a query.")
        return [[hit["fields"]["id"][0] for hit in reply.get("hits", {}).get("hits", [])] for reply in replies]

    def search_in_slices(self, queries: list[str]) -> list[list[str]]:
        """As whyrank sends a batch."""
        slices = [queries[start : start + SLICE_QUERIES] for start in range(0, len(queries), SLICE_QUERIES)]
        with ThreadPoolExecutor(UNDER_WAY) as pool:
            return [ids for part in pool.map(self.search, slices) for ids in part]


def seconds(work, *arguments) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def command(*arguments: object) -> None:
    if cli.main([str(argument) for argument in arguments], standalone_mode=False):
        sys.exit(f"whyrank {arguments[0]} failed.")


def settled_bytes(client: Client, name: str) -> int:
    """Wait for merges, which would take the processor from the queries."""
    while True:
        stats = client.request("GET", f"/{name}/_stats/merge,store")["_all"]["primaries"]
        if not stats["merges"]["current"]:
            client.request("POST", f"/{name}/_refresh")
            client.request("POST", f"/{name}/_flush")
            return client.request("GET", f"/{name}/_stats/store")["_all"]["primaries"]["store"]["size_in_bytes"]
        time.sleep(0.5)


def ours(url: str, method: str | None = "bm25"):
    index = whyrank.Index.open(url)
    return lambda queries: [ranking.doc_ids for ranking in index.search_many(queries, K, method=method)]


def ask(search, queries: list[str], size: int) -> None:
    for start in range(0, len(queries), size):
        search(queries[start : start + size])


def rates(sides: dict, queries: list[str], size: int) -> dict[str, float]:
    """The sides take turns, and turns at going first, so that a busy moment slows both."""
    spent = dict.fromkeys(sides, 0.0)
    for turn in range(ROUNDS):
        for name in sorted(sides, reverse=turn % 2 == 1):
            spent[name] += seconds(ask, sides[name], queries[turn::ROUNDS], size)
    return {name: len(queries) / total for name, total in spent.items()}


def measure(url: str, scratch: Path, corpus: Path, queries: list[str]) -> dict:
    stock, target, saved = Stock(url), f"{url}/published", scratch / "index"
    figures = {"load_seconds": {"stock": seconds(stock.load, corpus)}}
    figures["bytes"] = {"stock": settled_bytes(stock.client, "stock")}
    indexing = seconds(command, "index", corpus, "--out", saved)
    figures["load_seconds"]["whyrank"] = indexing + seconds(command, "publish", saved, target)
    figures["bytes"]["whyrank"] = settled_bytes(stock.client, "published")
    for search in (ours(target), stock.search):
        ask(search, queries[: WARM_UP * 2 // 3], BATCH)
        ask(search, queries[WARM_UP * 2 // 3 : WARM_UP], 1)
    single, whole, sliced = (queries[WARM_UP + place * TIMED :][:TIMED] for place in range(3))
    figures["single"] = rates({"whyrank": ours(target), "stock": stock.search}, single, 1)
    figures["whole"] = rates({"whyrank": ours(target), "stock": stock.search}, whole, BATCH)
    figures["sliced"] = rates({"whyrank": ours(target), "stock": stock.search_in_slices}, sliced, BATCH)
    default = queries[WARM_UP + 3 * TIMED :][: TIMED // 4]
    figures["auto"] = rates({"whyrank": ours(target, None), "stock": stock.search}, default, 1)
    figures["batched"] = min(figures["whole"], figures["sliced"], key=lambda rate: rate["whyrank"] / rate["stock"])
    indexes = [whyrank.Index.open(saved), whyrank.Index.open(target)]
    pairs = zip(*(index.search_many(queries[:CHECKED], K) for index in indexes), strict=True)
    figures["equal"] = sum((a.doc_ids, a.scores) == (b.doc_ids, b.scores) for a, b in pairs)
    return figures | {"passages": indexes[0].info()["chunks"], "cores": os.cpu_count()}


def report(figures: dict) -> bool:
    passages, cores = figures["passages"], figures["cores"]
    rows = {
        "Queries a second, one at a time": figures["single"],
        f"Queries a second, {BATCH} at a time": figures["batched"],
        "Queries a second with `auto`, one at a time": figures["auto"],
        "Passages loaded a second": {side: passages / spent for side, spent in figures["load_seconds"].items()},
        "Bytes a passage, with its text": {side: size / passages for side, size in figures["bytes"].items()},
    }
    print(f"\n{passages:,} passages, one shard, {cores} cores for the node and the client together\n")
    print("| | whyrank | OpenSearch's BM25 | Ratio |\n|---|--:|--:|--:|")
    for name, row in rows.items():
        print(f"| {name} | {row['whyrank']:,.0f} | {row['stock']:,.0f} | {row['whyrank'] / row['stock']:.2f} |")
    print(f"\nTop tens equal to the local index's, scores included: {figures['equal']} of {CHECKED}")
    scale = BILLION / passages
    print("\nEstimate for a billion such passages, by linear extrapolation:")
    print(f"  disk: {figures['bytes']['whyrank'] * scale / 1e12:.2f} TB for each copy")
    print(f"  publishing: {figures['load_seconds']['whyrank'] * scale / 3600:,.0f} hours at this machine's rate")
    print(f"  one query: at most about {scale * cores / figures['batched']['whyrank']:.1f} core-seconds")
    fast = all(figures[way]["whyrank"] >= TARGET_RATIO * figures[way]["stock"] for way in ("single", "batched"))
    fast &= TARGET_RATIO * figures["load_seconds"]["whyrank"] <= figures["load_seconds"]["stock"]
    return fast and figures["equal"] == CHECKED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=ROOT / "benchmarks/work/corpus.jsonl")
    parser.add_argument("--queries", type=Path, default=ROOT.parent / "shared/data/query_log/nq-open.jsonl")
    parser.add_argument("--out", type=Path, help="also write the figures here, as JSON")
    arguments = parser.parse_args()
    for path in (arguments.corpus, arguments.queries):
        if not path.is_file():
            parser.error(f"{path} does not exist.")
    queries = list(dict.fromkeys(row["text"] for row in records(arguments.queries)))
    if len(queries) < (needed := WARM_UP + 3 * TIMED + TIMED // 4):
        parser.error(f"{arguments.queries} needs {needed:,} different queries.")
    with node() as (url, scratch):
        figures = measure(url, scratch, arguments.corpus, queries)
    if arguments.out:
        arguments.out.write_text(json.dumps(figures, indent=2) + "\n")
    if not report(figures):
        sys.exit(f"Missed: every top ten equal, at {TARGET_RATIO} of the stock rates of queries and of loading.")


if __name__ == "__main__":
    main()
