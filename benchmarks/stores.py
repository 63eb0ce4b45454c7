"""Diagnosis of other people's stores: Qdrant's local mode and LanceDB, with one fault planted at a time.

Run it with `python -m benchmarks.stores MANUAL`, where MANUAL is a folder of .txt or .md pages, such as Debian's
git-doc. `python -m benchmarks.stores --size` times 1,000 cases against 100,000 stored chunks. Either exits with 1 if a
target is missed.

The questions are made by script, of most of the words of the sentence that answers them. That flatters keyword search,
so read no remedy's gain as typical. What is tested is whether the gain that a report states comes true.
"""

import argparse
import dbm
import os
import random
import re
import sys
import time
from collections import Counter
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import numpy as np

import whyrank

MODEL, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
K, CASES, CHARACTERS, TOKENS = 5, 120, 300_000, 256
LEAST_NAMED, MOST_SECONDS = 0.9, 60
SENTENCE = re.compile(r"(?<=[.:]\s)\s*([A-Z][a-z]*\s(?:[^.\n]|\n(?!\s*\n)){60,200}\.)\s")
IDENTIFIER = re.compile(r"--[a-z]+(?:-[a-z]+)+|\b[A-Z]+(?:_[A-Z]+)+\b|\b[a-z]+\.[a-z]+[A-Z]\w+")


class Encoder:
    """MiniLM as most stacks run it: it reads the first 256 tokens, and says nothing of the rest."""

    def __init__(self, cache):
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        download = partial(hf_hub_download, MODEL, revision=REVISION)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._model = onnxruntime.InferenceSession(download("onnx/model_quantized.onnx"), options)
        tokenizer, self._cache = Tokenizer.from_file(download("tokenizer.json")), cache
        self._encode = partial(tokenizer.compile().encode, padding=None, truncation=None)

    def __call__(self, text):
        if text not in self._cache:
            *ids, end = self._encode(text).ids
            ids = np.array([[*ids[: TOKENS - 1], end]])
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            mean = self._model.run(None, inputs)[0][0].mean(axis=0)
            self._cache[text] = (mean / np.linalg.norm(mean)).tobytes()
        return np.frombuffer(self._cache[text], np.float32).tolist()


def qdrant(chunks, embed, folder):
    from qdrant_client import QdrantClient, models

    client = QdrantClient(":memory:")
    client.create_collection("docs", models.VectorParams(size=384, distance=models.Distance.COSINE))
    points = [models.PointStruct(id=n, vector=embed(each["text"]), payload=each) for n, each in enumerate(chunks)]
    client.upsert("docs", points)

    def search(query, k=K):
        return client.query_points("docs", embed(query), limit=k).points

    return search, client.scroll("docs", limit=len(chunks))[0], lambda point: point.payload["text"]


def lance(chunks, embed, folder):
    import lancedb

    rows = [each | {"vector": embed(each["text"])} for each in chunks]
    table = lancedb.connect(folder).create_table("docs", rows)

    def search(query, k=K):
        return table.search(embed(query)).limit(k).to_list()

    return search, table.to_arrow(), lambda row: row["text"]


def pages_of(manual):
    files = sorted(file for file in manual.glob("*") if file.suffix in (".txt", ".md") and file.is_file())
    files = [file for file in files if 3000 < file.stat().st_size < 20_000]
    random.Random(0).shuffle(files)
    sizes = accumulate(file.stat().st_size for file in files)
    return {file.name: file.read_text() for file, size in zip(files, sizes, strict=True) if size <= CHARACTERS}


def split(pages, size=700, overlap=100):
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    splitter = RecursiveCharacterTextSplitter(chunk_size=size, chunk_overlap=overlap)
    return [{"text": text, "source": f"/srv/{name}"} for name in pages for text in splitter.split_text(pages[name])]


def cases_of(pages, draw):
    cases, everything = [], "\n".join(pages.values())
    sentences = [(name, found[1]) for name in pages for found in SENTENCE.finditer(pages[name])]
    for name, quote in draw.sample([pair for pair in sentences if everything.count(pair[1]) == 1], CASES):
        words = re.findall(r"(?<![\w.-])[a-z]{3,}(?![\w-])", quote)
        kept = sorted(draw.sample(range(len(words)), min(len(words), max(6, len(words) * 3 // 4))))
        query = " ".join(words[at] for at in kept) or quote
        cases.append({"id": str(len(cases)), "query": query, "spans": [{"doc_id": name, "quote": quote}]})
    return cases


def identifier_cases(pages):
    """Each option or variable that the pages name only once, as a question."""
    counts = Counter(IDENTIFIER.findall("\n".join(pages.values())))
    found = [(name, each) for name in pages for each in IDENTIFIER.findall(pages[name]) if counts[each] == 1]
    return [{"id": each, "query": each, "spans": [{"doc_id": name, "quote": each}]} for name, each in found[:CASES]]


def outdated(text, draw):
    """An older page, in which some sentences had another word, said something else, or were not there yet."""

    def older(found):
        words = found[1].split(" ")
        words[len(words) // 2] = "formerly"
        edits = [" ".join(words), "This used to be handled in quite another way.", ""]
        return found[0].replace(found[1], draw.choice(edits)) if draw.random() < 0.35 else found[0]

    return SENTENCE.sub(older, text)


def mistyped(query, draw):
    """One slip in each of its three longest words."""
    words = query.split()
    for place in sorted(range(len(words)), key=lambda at: -len(words[at]))[:3]:
        word, at = words[place], draw.randrange(1, len(words[place]) - 1)
        slips = [word[:at] + word[at + 1 :], word[:at] + word[at + 1] + word[at] + word[at + 2 :]]
        words[place] = draw.choice([*slips, word[:at] + word[at] + word[at:]])
    return " ".join(words)


def plants(pages, cases, draw):
    """By name: the cause to be named, the stored chunks and the cases."""
    sound, kept = split(pages), {name: pages[name] for at, name in enumerate(pages) if at % 3}
    typed = [case | {"query": mistyped(case["query"], draw)} for case in cases]
    return {
        "none": (None, sound, cases),
        "files left out": ("not_ingested", split(kept), cases),
        "a stale store": ("outdated_copy", split({name: outdated(pages[name], draw) for name in pages}), cases),
        "tiny chunks": ("split_span", split(pages, 80, 0), cases),
        "long chunks": ("beyond_encoder", split(pages, 5000), cases),
        "stored three times": ("crowded_out", sound * 3, cases),
        "typos": ("misspelt_query", sound, typed),
        "exact identifiers": ("exact_term", sound, [*cases, *identifier_cases(pages)]),
    }


def applied(change, search, text_of, chunks, index):
    """The function and the k that a user gets by following the manual; None for a remedy that it leaves to them."""
    texts = list(dict.fromkeys(each["text"] for each in chunks))
    keywords = whyrank.Index.build([{"id": f"{n:09}", "text": text} for n, text in enumerate(texts)], chunk="document")

    def with_keywords(query):
        scores = Counter()
        for ranking in (map(text_of, search(query)), (hit.text for hit in keywords.search(query, K, method="bm25"))):
            scores.update({text: 1 / (60 + rank) for rank, text in enumerate(dict.fromkeys(ranking), 1)})
        return [text for text, _ in scores.most_common(K)]

    def corrected(query):
        meant = index.search(query, method="spell | bm25").corrections
        return search(" ".join(meant.get(word, word) for word in query.split()))

    return {
        "add keyword search": (with_keywords, K),
        "drop copies": (lambda query: list(dict.fromkeys(map(text_of, search(query, 50))))[:K], K),
        "correct the spelling": (corrected, K),
        f"ask for {2 * K} hits": (lambda query: search(query, 2 * K), 2 * K),
    }.get(change)


def missed(run):
    return {case.id: case.misses[0].cause for case in run.cases if case.misses}


def faults(manual, cache):
    pages, draw, embed, passed = pages_of(manual), random.Random(0), Encoder(cache), True
    index = whyrank.Index.build([Path(manual, name) for name in pages])
    cases = cases_of(pages, draw)
    planted = plants(pages, cases, draw)
    print(f"{len(pages)} pages, {len(planted['none'][1])} chunks, {len(cases)} questions, k={K}\n")
    print(
        "| Store | Planted | Misses | Caused | Named | Leads | Calls | First remedy | Said | Done |\n"
        + "|---" * 10
        + "|"
    )
    for store in (qdrant, lance):
        for name, (cause, chunks, asked) in planted.items():
            with TemporaryDirectory() as folder:
                search, stored, text_of = store(chunks, embed, folder)
                (run,) = whyrank.evaluate(index, asked, methods=search, stored=stored, k=K).runs
                first, now = run.remedies[0], missed(run)
                function, k = applied(first.change, search, text_of, chunks, index) or (None, K)
                after = missed(whyrank.evaluate(index, asked, methods=function, k=k).runs[0]) if function else now
            if cause is None:
                sound = now
            caused = [now[case_id] for case_id in now if case_id not in sound]
            found, lost = len(now.keys() - after.keys()), len(after.keys() - now.keys())
            cells = [
                store.__name__,
                name,
                len(now),
                len(caused),
                caused.count(cause),
                run.fault,
                run.calls,
                first.change,
            ]
            print(
                "|",
                " | ".join(map(str, [*cells, f"+{first.found} -{first.lost}", f"+{found} -{lost}"])),
                "|",
                flush=True,
            )
            passed &= run.fault == cause and caused.count(cause) >= LEAST_NAMED * len(caused) and found >= first.found
    return passed


def size():
    """Made-up pages. Each chunk has a title put before it and its spaces changed, and in one round no source."""
    draw, passed = random.Random(0), True
    words = ["".join(draw.choices("bcdfglmnprstaeiou", k=draw.randint(3, 9))) for _ in range(50_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    every = iter(draw.choices(words, cum_weights=weights, k=100_000 * 84))
    sentences = [" ".join(each).capitalize() + "." for each in zip(*[every] * 14, strict=True)]
    texts = [" ".join(sentences[at : at + 6]) for at in range(0, len(sentences), 6)]
    index = whyrank.Index.build(
        {"id": f"p{at // 20}.md", "text": "\n\n".join(texts[at : at + 20])} for at in range(0, len(texts), 20)
    )
    answers = {" ".join(sentences[at].split()[3:9]): at for at in draw.sample(range(len(sentences)), 1000)}
    cases = [
        {"query": query, "spans": [{"doc_id": f"p{at // 120}.md", "quote": sentences[at]}]}
        for query, at in answers.items()
    ]
    for named in (True, False):
        chunks = [
            {"text": f"Page {at // 20}\n" + text.replace(". ", ".\n")}
            | ({"source": f"/srv/p{at // 20}.md"} if named else {})
            for at, text in enumerate(texts)
        ]

        def search(query, k=10, chunks=chunks):
            """It finds six answers in ten, and takes no time worth counting."""
            own = random.Random(query)
            rank, hits = own.randrange(17), [own.choice(chunks) for _ in range(k)]
            return [*hits[:rank], chunks[answers[query] // 6], *hits[rank:]][:k] if query in answers else hits

        start = time.process_time()
        run = whyrank.evaluate(index, cases, methods=search, stored=chunks).to_dict()["runs"][0]
        seconds, misses = time.process_time() - start, sum(run["causes"].values())
        print(f"{len(chunks):,} chunks {'with' if named else 'without'} sources, {misses} misses: {seconds:.1f} s")
        passed &= seconds < MOST_SECONDS
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manual", nargs="?", type=Path, default=Path("/usr/share/doc/git-doc"))
    parser.add_argument("--size", action="store_true")
    parser.add_argument("--cache", default=str(Path(gettempdir(), "whyrank-stores")), help="Where vectors are kept.")
    given = parser.parse_args()
    if given.size:
        sys.exit(not size())
    with dbm.open(given.cache, "c") as vectors:
        sys.exit(not faults(given.manual, vectors))
