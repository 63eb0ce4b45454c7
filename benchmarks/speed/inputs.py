"""The benchmark's corpora and queries, made from the public data on first use."""

import json
import random
import subprocess
import sys
from itertools import islice
from pathlib import Path

SHARED = Path(__file__).resolve().parents[3] / "shared"
WORK = Path(__file__).resolve().parents[1] / "work"


def read_jsonl(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def speed_corpus(times=1):
    path = WORK / ("corpus.jsonl" if times == 1 else f"corpus-{times}.jsonl")
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        command = [sys.executable, SHARED / "bench" / "make_corpus.py", path.with_suffix(".tmp"), "--times", str(times)]
        subprocess.run(command, check=True)
        path.with_suffix(".tmp").rename(path)
    return path


def warm_up_corpus():
    """Large enough for every engine to load or compile its kernels."""
    with speed_corpus().open(encoding="utf-8") as lines:
        return write_jsonl(WORK / "warm-up.jsonl", map(json.loads, islice(lines, 40_000)))


def chinese_corpus(passages=100_000):
    """Clauses of XQuAD's Chinese paragraphs, drawn at random. Its vocabulary is smaller than a real corpus's."""
    articles = json.loads((SHARED / "data" / "xquad" / "xquad.zh.json").read_text(encoding="utf-8"))["data"]
    clauses = [c for a in articles for p in a["paragraphs"] for c in p["context"].replace("。", "，").split("，")]
    rng = random.Random(0)
    rows = ({"_id": f"z{number}", "text": "，".join(rng.choices(clauses, k=6)) + "。"} for number in range(passages))
    return write_jsonl(WORK / "chinese.jsonl", rows)


def query_log(name, count):
    queries = [row["text"] for row in read_jsonl(SHARED / "data" / "query_log" / f"{name}.jsonl")]
    return random.Random(0).sample(queries, count)


def sampled_passages(count, seed):
    with speed_corpus().open(encoding="utf-8") as lines:
        return [json.loads(line) for line in random.Random(seed).sample(list(lines), count)]
