"""`whyrank serve` under load: `python -m benchmarks.serving`.

First, many clients ask while the index changes. Every reply must equal that of a fresh build of the version that it
names, and that version must be no older than the last commit that had finished when the request was sent. The exit
status is 1 if any is wrong.

Then Chromium grades hits in the lab, among many cases. Each label is timed from the click until it has been drawn.
"""

import argparse
import http.client
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlencode, urlsplit

import msgspec
import numpy as np

from whyrank import Index

POLICY = "seen=all"
WORDS = 5000
METHODS = ("bm25", "bm25", "bm25(k1=0.9,b=0.4)", "tfidf", "keyword")
CLICK_AND_WAIT = """async (button) => {
  const [started, key] = [performance.now(), CSS.escape(button.dataset.key)];
  button.click();
  while (!document.querySelector(`[data-key="${key}"][aria-pressed=true]`)) {
    if (performance.now() - started > 60_000) throw new Error("The label never showed.");
    await new Promise(requestAnimationFrame);
  }
  await new Promise((resolve) => setTimeout(resolve));  // After the frame is drawn.
  return performance.now() - started;
}"""
Documents = dict[str, dict[str, Any]]


class Exchange(NamedTuple):
    route: str
    asked: dict[str, Any]
    commits_before: int
    status: int  # 0 if the connection failed.
    body: bytes
    seconds: float


def words(random: np.random.Generator, count: int) -> str:
    """Their frequencies fall off as in Zipf's law."""
    return " ".join(f"w{rank}" for rank in (WORDS ** random.random(count)).astype(int))


def document(random: np.random.Generator, number: int) -> dict[str, Any]:
    fields = {"seen": "all" if random.random() < 0.8 else "staff", "year": int(random.integers(2020, 2026))}
    return {"id": f"d{number}", "text": words(random, int(random.integers(20, 100))), **fields}


def request(random: np.random.Generator, documents: int) -> tuple[str, dict[str, Any]]:
    where = ["year>=2023"] if random.random() < 0.25 else []
    asked = {"q": words(random, 3), "method": METHODS[random.integers(len(METHODS))], "where": where}
    return (
        ("explain", asked | {"doc": f"d{random.integers(documents)}"}) if random.random() < 0.2 else ("search", asked)
    )


@contextmanager
def server(folder: Path, *flags: str) -> Iterator[SplitResult]:
    command = [sys.executable, "-m", "whyrank", "serve", str(folder), "--port", "0", "--json", *flags]
    environment = os.environ | {"WHYRANK_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield urlsplit(json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")["lab"])
        finally:
            process.terminate()


def client(address: str, seed: int, history: list[Documents], done: threading.Event) -> list[Exchange]:
    random, exchanges = np.random.default_rng([1, seed]), []
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        while not done.is_set():
            route, asked = request(random, len(history[0]))
            commits, started = len(history) - 1, time.perf_counter()
            try:
                connection.request("GET", f"/api/{route}?{urlencode(asked, doseq=True)}")
                reply = connection.getresponse()
                status, body = reply.status, reply.read()
            except (OSError, http.client.HTTPException) as error:
                return [*exchanges, Exchange(route, asked, commits, 0, repr(error).encode(), 0)]
            exchanges.append(Exchange(route, asked, commits, status, body, time.perf_counter() - started))
    return exchanges


def commit(index: Index, documents: Documents, random: np.random.Generator, ids: int) -> Documents:
    """Removes five documents, and adds or replaces twenty, some of which change sides of the policy."""
    removed = random.choice(sorted(documents), 5, replace=False).tolist()
    added = [document(random, number) for number in random.choice(ids, 20, replace=False).tolist()]
    index.update(add=added, remove=removed)
    return {key: kept for key, kept in documents.items() if key not in removed} | {new["id"]: new for new in added}


def expected(fresh: Index, exchange: Exchange) -> Any:
    asked = exchange.asked
    options = {"method": asked["method"], "where": [POLICY, *asked["where"]]}
    if exchange.route == "search":
        return json.loads(msgspec.json.encode(fresh.search(asked["q"], **options).to_dict()))
    return json.loads(msgspec.json.encode(fresh.explain(asked["q"], asked["doc"], **options)))


def check(exchanges: list[Exchange], history: list[Documents]) -> dict[str, int]:
    by_version = defaultdict(list)
    for exchange in exchanges:
        if exchange.status == 200:
            by_version[json.loads(exchange.body)["index_version"]].append(exchange)
    counts = {"errors": sum(each.status != 200 for each in exchanges), "wrong": 0, "stale": 0}
    versions = len(by_version)
    for commits, documents in reversed(list(enumerate(history))):
        fresh = Index.build([each for each in documents.values() if each["seen"] == "all"])
        for exchange in by_version.pop(fresh.info()["index_version"], []):
            counts["wrong"] += json.loads(exchange.body) != expected(fresh, exchange)
            counts["stale"] += commits < exchange.commits_before
    counts["wrong"] += sum(map(len, by_version.values()))  # They name a version that never was.
    return counts | {"versions": versions}


def measure(*, documents: int, clients: int, commits: int, pause: float) -> dict[str, float]:
    random, done = np.random.default_rng(0), threading.Event()
    history = [{f"d{number}": document(random, number) for number in range(documents)}]
    with TemporaryDirectory() as temporary:
        folder = Path(temporary) / "index"
        Index.build(history[0].values()).save(folder)
        writer = Index.open(folder)
        with server(folder, "--where", POLICY) as address, ThreadPoolExecutor(clients) as pool:
            started = time.perf_counter()
            running = [pool.submit(client, address.netloc, seed, history, done) for seed in range(clients)]
            try:
                for _ in range(commits):
                    time.sleep(pause)
                    history.append(commit(writer, history[-1], random, documents + documents // 10))
                time.sleep(pause)
            finally:
                done.set()
            exchanges = [exchange for future in running for exchange in future.result()]
            seconds = time.perf_counter() - started
    median, slow = np.percentile([1000 * exchange.seconds for exchange in exchanges], [50, 99]).round().tolist()
    timing = {"replies a second": round(len(exchanges) / seconds), "median ms": median, "99th percentile ms": slow}
    return {"replies": len(exchanges), **check(exchanges, history), **timing}


def labelled_case(random: np.random.Generator, number: int, documents: list[dict[str, Any]]) -> dict[str, Any]:
    answer = documents[random.integers(len(documents))]
    quoted = answer["text"].split()[:8]
    query = " ".join([*random.choice(quoted, 2), words(random, 2)])
    return {"id": f"q{number}", "query": query, "spans": [{"doc_id": answer["id"], "quote": " ".join(quoted)}]}


def measure_labels(*, documents: int, cases: int, labels: int = 30) -> dict[str, float]:
    """With a baseline to compare, and a person's pace of two labels a second."""
    from playwright.sync_api import expect, sync_playwright

    random, times = np.random.default_rng(0), []
    corpus = [document(random, number) for number in range(documents)]
    with TemporaryDirectory() as temporary, sync_playwright() as driver:
        folder, file = Path(temporary) / "index", Path(temporary) / "cases.jsonl"
        Index.build(corpus).save(folder)
        file.write_text("".join(json.dumps(labelled_case(random, number, corpus)) + "\n" for number in range(cases)))
        with server(folder, "--cases", str(file)) as address:
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(f"http://{address.netloc}/?tab=cases&method=bm25(b=0.5)#{address.fragment}")
            page.locator("#case .hit").first.wait_for(timeout=900_000)  # It opens once all the cases are measured.
            for _ in range(labels):
                unpressed = page.locator("#case [title='Grade 2'][aria-pressed=false]").first
                times.append(unpressed.evaluate(CLICK_AND_WAIT))
                if len(times) % 3 == 0:
                    question = page.locator(".question").inner_text()
                    page.keyboard.press("j")
                    expect(page.locator(".question")).not_to_have_text(question, timeout=60_000)
                page.wait_for_timeout(500)
        saved = sum(grade == 2 for line in file.open() for grade in json.loads(line).get("relevant", {}).values())
    return {"labels lost": labels - saved, "median label ms": np.median(times), "slowest label ms": max(times)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--commits", type=int, default=20)
    parser.add_argument("--pause", type=float, default=1.0, help="seconds between commits")
    parser.add_argument("--cases", type=int, default=2000, help="for the labels; 0 needs no browser")
    given = vars(parser.parse_args())
    cases = given.pop("cases")
    figures = measure(**given) | (measure_labels(documents=given["documents"], cases=cases) if cases else {})
    for name, value in figures.items():
        print(f"{name:<20}{value:>8,.0f}")
    sys.exit(
        int(any(figures.get(name) for name in ("errors", "wrong", "stale", "labels lost")) or figures["versions"] < 2)
    )


if __name__ == "__main__":
    main()
