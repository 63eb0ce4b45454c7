"""The benchmark's corpora and queries. Each is made or downloaded on first use, or taken from `../shared/data`."""

import json
import random
import re
import shutil
import urllib.request
from itertools import islice
from pathlib import Path

from benchmarks.speed import corpus
from whyrank import Index
from whyrank.evaluation.queries import read_queries
from whyrank.search.index import view_of

SHARED = Path(__file__).resolve().parents[3] / "shared"
WORK = Path(__file__).resolve().parents[1] / "work"

_TOPICS = "https://raw.githubusercontent.com/castorini/anserini-tools/5b819c1/topics-and-qrels/topics."
_LOGS = {"nq-open": ("nq.dev.txt", "nq.test.txt"), "msmarco-dev": ("msmarco-passage.dev-subset.txt",)}
_XQUAD = "https://raw.githubusercontent.com/google-deepmind/xquad/7d30520/xquad.zh.json"


class UnavailableError(Exception):
    """An input that could not be downloaded."""


def read_jsonl(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".tmp").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return path.with_suffix(".tmp").replace(path)


def made(path, rows):
    """`rows` is read only if the file is missing."""
    return path if path.exists() else write_jsonl(path, rows)


def downloaded(url):
    path = WORK / "downloads" / url.rpartition("/")[2]
    if not path.exists():
        try:
            with urllib.request.urlopen(url, timeout=60) as reply:
                content = reply.read()
        except OSError as error:
            raise UnavailableError(f"{url} could not be downloaded: {error}") from error
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


def titled_corpus():
    return made(WORK / "titled.jsonl", corpus.debian_records())


def speed_corpus():
    """The same passages without their titles."""

    def untitled():
        for row in read_jsonl(titled_corpus()):
            yield {name: value for name, value in row.items() if name != "title"}

    return made(WORK / "corpus.jsonl", untitled())


def own_corpus(source, work):
    """Any file or folder that whyrank reads, as passages in the one form that every engine gets."""

    def passages():
        view = view_of(Index.build(source))
        for number in range(view.size):
            yield {"_id": f"p{number:08d}", "text": view.chunk(number).text}

    shutil.rmtree(work, ignore_errors=True)  # With the indexes of any earlier corpus.
    return write_jsonl(work / "corpus.jsonl", passages())


def own_queries(path):
    queries = list(read_queries(path).values())
    return random.Random(0).sample(queries, len(queries))


def html_manual():
    folder = WORK / "postgresql-doc-15"
    if not (pages := folder / "usr/share/doc/postgresql-doc-15/html").exists():
        folder.mkdir(parents=True, exist_ok=True)
        corpus.unpack("postgresql-doc-15", folder)
    return pages


def small_corpus(whole, passages=20_000):
    with whole.open(encoding="utf-8") as file:
        lines = list(file)
    return made(whole.with_name("small.jsonl"), map(json.loads, lines[:: max(1, len(lines) // passages)][:passages]))


def warm_up_corpus(whole):
    """Large enough for every engine to load or compile its kernels."""
    with whole.open(encoding="utf-8") as lines:
        return write_jsonl(whole.with_name("warm-up.jsonl"), map(json.loads, islice(lines, 40_000)))


def chinese_corpus(passages=100_000):
    """Clauses of XQuAD's Chinese paragraphs, drawn at random. Its vocabulary is smaller than a real corpus's."""
    path = SHARED / "data" / "xquad" / "xquad.zh.json"
    articles = json.loads((path if path.exists() else downloaded(_XQUAD)).read_text(encoding="utf-8"))["data"]
    clauses = [c for a in articles for p in a["paragraphs"] for c in p["context"].replace("。", "，").split("，")]
    rng = random.Random(0)
    rows = ({"_id": f"z{number}", "text": "，".join(rng.choices(clauses, k=6)) + "。"} for number in range(passages))
    return made(WORK / "chinese.jsonl", rows)


def query_log(name, count):
    if (path := SHARED / "data" / "query_log" / f"{name}.jsonl").exists():
        queries = [row["text"] for row in read_jsonl(path)]
    else:  # Natural Questions has the query before its answers, and MS MARCO after its id.
        lines = [line for file in _LOGS[name] for line in downloaded(_TOPICS + file).read_text("utf-8").splitlines()]
        queries = [line.split("\t")[name != "nq-open"].strip() for line in lines if line]
    return random.Random(0).sample(queries, min(count, len(queries)))


def sampled_passages(whole, count, seed):
    with whole.open(encoding="utf-8") as file:
        lines = list(file)
    return [json.loads(line) for line in random.Random(seed).sample(lines, min(count, len(lines)))]


def sampled_phrases(whole, count):
    """Runs of two to four plain words, which every engine cuts alike, from random passages."""
    rng, phrases = random.Random(0), []
    for passage in sampled_passages(whole, 2 * count, seed=2):
        words, size = passage["text"].lower().split(), rng.randint(2, 4)
        runs = [" ".join(words[start : start + size]) for start in range(len(words) - size + 1)]
        if plain := [run for run in runs if re.fullmatch("[a-z ]+", run)]:
            phrases.append(f'"{rng.choice(plain)}"')
    return phrases[:count]


def with_a_typo(queries):
    """Two neighbouring letters of each query's longest word are swapped."""

    def mistyped(query):
        word = max(query.split(), key=len, default="")
        return query.replace(word, word[:2] + word[3:4] + word[2:3] + word[4:], 1)

    return list(map(mistyped, queries))
