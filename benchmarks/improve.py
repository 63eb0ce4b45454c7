"""Whether `improve` mends what is wrong, and leaves alone what is not: `python -m benchmarks.improve DATA [PART...]`.

It improves on every other case of a collection, and measures nDCG@10 on the rest.
"""

import random
import statistics
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

import whyrank
from benchmarks.quality import COLLECTIONS, labelled_cases
from whyrank.evaluation.cases import Case

RANDOM_RUNS = 60
# By the remedy that answers it: the collection, and the settings of the faulty index.
PLANTED = {
    "analyzer": ("Vaswani", {"analyzer": "german"}),
    "spell": ("SciFact", {}),
    "chunk": ("Cranfield", {"chunk": "words:8"}),
    "collapse": ("Cranfield", {}),
    "title-weight": ("SciFact", {"title_weight": 0}),
}


def halves(source):
    cases = [replace(case, split="dev") for case in labelled_cases(source) if case.answerable]
    return cases[::2], cases[1::2]


def documents_of(source):
    return [whyrank.Document(each.id, each.text, each.title) for each in whyrank.Index.build(source).documents()]


def ndcg(index, cases, method="bm25", collapse=False):
    report = whyrank.evaluate(index, cases, methods=method, measures="nDCG@10", collapse=collapse)
    return report.runs[0].measures["nDCG@10"]


def improved(index, cases, unseen, **options):
    """The measure afterwards on the unseen cases, the remedies that were kept, and the CPU seconds."""
    started = time.process_time()
    found = whyrank.improve(index, cases, **options)
    seconds, kept = time.process_time() - started, [each["remedy"] for each in found["remedies"] if each["kept"]]
    return ndcg(found.index, unseen, found.method, found.collapse), kept, seconds


def defaults(data):
    gains = []
    for name, path in COLLECTIONS.items():
        index, (cases, unseen) = whyrank.Index.build(data / path), halves(data / path)
        before, (after, kept, seconds) = ndcg(index, unseen), improved(index, cases, unseen)
        gains.append(after - before)
        yield f"| {name} | {len(cases)} | {before:.4f} | {after:.4f} | {', '.join(kept)} | {seconds:.0f} |"
    yield f"Mean gain: {statistics.fmean(gains):+.4f}"


def with_typo(case):
    """Two neighbouring letters of its longest word change places."""
    word = max(case.query.split(), key=lambda word: len(word) * word.isalpha())
    at = random.Random(case.id).randrange(1, max(2, len(word) - 1))
    return replace(case, query=case.query.replace(word, word[:at] + word[at : at + 2][::-1] + word[at + 2 :], 1))


def faults(data, only=()):
    """The share of the loss that is won back is given for the fault's own remedy alone, and for all that are kept."""
    for remedy in only or PLANTED:
        name, settings = PLANTED[remedy]
        documents, both = documents_of(data / COLLECTIONS[name]), halves(data / COLLECTIONS[name])
        clean = ndcg(whyrank.Index.build(documents), both[1])
        if remedy == "collapse":
            documents += [
                whyrank.Document(f"{each.id}~{n}", each.text, each.title) for each in documents for n in range(4)
            ]
        cases, unseen = ([with_typo(case) if remedy == "spell" else case for case in half] for half in both)
        index = whyrank.Index.build(documents, **settings)
        faulty, (after, kept, _) = ndcg(index, unseen), improved(index, cases, unseen)
        alone = improved(index, cases, unseen, vary=remedy)[0]
        shares = " | ".join(f"{(each - faulty) / (clean - faulty):.0%}" for each in (alone, after))
        yield f"| {remedy} | {name} | {clean:.4f} | {faulty:.4f} | {after:.4f} | {', '.join(kept)} | {shares} |"


def noise(data):
    """The corpus is small, so that random labels often are hits, and there is noise to be misled by."""
    documents = documents_of(data / COLLECTIONS["Cranfield"])[:150]
    index, cases, changed = whyrank.Index.build(documents), halves(data / COLLECTIONS["Cranfield"])[0][:60], 0
    for seed in range(RANDOM_RUNS):
        rng = random.Random(seed)
        labelled = [Case(case.id, case.query, {each.id: 1 for each in rng.sample(documents, 3)}) for case in cases]
        changed += bool(whyrank.improve(index, labelled)["changed"])
    yield f"With random documents as labels, it changed something in {changed} of {RANDOM_RUNS} runs."


def manuals(folder):
    """For time alone. DATA is here a folder of documents, and each question is a few words picked from a passage."""
    index, rng, cases = whyrank.Index.build(folder), random.Random(0), []
    chunks = [(document.id, chunk) for document in index.documents() for chunk in document.chunks]
    for doc_id, chunk in rng.sample([pair for pair in chunks if len(pair[1].text.split()) > 30], 100):
        span = {"doc_id": doc_id, "start": chunk.start, "end": chunk.start + 100}
        cases.append({"query": " ".join(rng.sample(chunk.text.split(), 5)), "spans": [span]})
    started = time.perf_counter()
    found = whyrank.improve(index, cases)
    seconds = time.perf_counter() - started
    yield f"{len(chunks):,} chunks, {len(cases)} cases, {found['tried']} settings: {seconds:.0f} s"


PARTS = {"defaults": defaults, "faults": faults, "noise": noise, "manuals": manuals}
PARTS |= {remedy: partial(faults, only=[remedy]) for remedy in PLANTED}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(data, parts):
    for part in parts or ("defaults", "faults", "noise"):
        for line in PARTS[part](data):
            click.echo(line)


if __name__ == "__main__":
    main()
