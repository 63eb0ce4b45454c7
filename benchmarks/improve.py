"""Whether `improve` mends what is wrong, and leaves alone what is not: `python -m benchmarks.improve DATA [PART...]`.

DATA holds the eight collections below. Of each, at most 300 cases are used. Figures are nDCG@10, and CPU seconds.
"""

import math
import random
import statistics
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import click

import whyrank
from benchmarks.quality import labelled_cases
from whyrank.evaluation.cases import Case
from whyrank.search.index import setup_of
from whyrank.search.selection import NO_OPTIONS
from whyrank.workbench.improve import remedies
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.evidence import Evidence, Situation
from whyrank.workbench.improve.selection import choose_objective
from whyrank.workbench.improve.trials import Trials
from whyrank.workbench.retrievers.retriever import Cutoffs

EVERYDAY = ("aws-docs", "cosqa-dev", "mtrag-un-pooled", "hint3-curekart", "hint3-sofmattress")
COLLECTIONS = {name: name for name in EVERYDAY}
COLLECTIONS |= {"Cranfield": "cranfield", "Vaswani": "vaswani/doc-text.trec", "SciFact": "scifact"}
MOST_CASES, FEW_CASES, SEEDS, RANDOM_RUNS = 300, 30, 5, 40
# By the remedy that answers it: the collection, and the settings of the faulty index.
PLANTED = {
    "analyzer": ("Vaswani", {"analyzer": "german"}),
    "spell": ("SciFact", {}),
    "chunk": ("Cranfield", {"chunk": "words:8"}),
    "collapse": ("Cranfield", {}),
    "title-weight": ("SciFact", {"title_weight": 0}),
}


@cache
def cases_of(source):
    cases = [replace(case, split="dev") for case in labelled_cases(source) if case.answerable]
    return random.Random(0).sample(cases, min(len(cases), MOST_CASES))


@cache
def index_of(source):
    return whyrank.Index.build(source)


def halves(source):
    return cases_of(source)[:60], cases_of(source)[60:200]


def documents_of(source):
    return [whyrank.Document(each.id, each.text, each.title) for each in index_of(source).documents()]


def ndcg(index, cases, method=None, collapse=False):
    report = whyrank.evaluate(index, cases, methods=method, measures="nDCG@10", collapse=collapse)
    return report.runs[0].measures["nDCG@10"]


def kept_by(found):
    return [each["remedy"] for each in found["remedies"] if each["kept"]]


def improved(index, cases, unseen, **options):
    """The measure afterwards on the unseen cases, and the remedies that were kept."""
    found = whyrank.improve(index, cases, **options)
    return ndcg(found.index, unseen, found.method, found.collapse), kept_by(found)


def first_week(data, only=(), method=None):
    """On 30 cases drawn by each seed, measured on the rest. The gain with all the cases is the cross-validated one."""
    rows, losses, runs = [], 0, 0
    yield "| | Chunks | Start | All cases | 30 cases | Worst | Longest, s | Kept with all; with 30 |"
    for name in only or COLLECTIONS:
        index, cases, gains, longest, kept = (
            index_of(data / COLLECTIONS[name]),
            cases_of(data / COLLECTIONS[name]),
            [],
            0,
            [],
        )
        for seed in range(SEEDS):
            drawn, started = random.Random(seed).sample(cases, len(cases)), time.process_time()
            found, rest = whyrank.improve(index, drawn[:FEW_CASES], method=method), drawn[FEW_CASES:]
            longest = max(longest, time.process_time() - started)
            kept.append("+".join(kept_by(found)) or "-")
            after = kept_by(found) and ndcg(found.index, rest, found.method, found.collapse)
            gains.append(after - ndcg(index, rest, method) if after else 0.0)
        whole = whyrank.improve(index, cases, method=method)
        rows.append((max(0, whole["cross_validated"]["gain"]) * bool(whole["certainty"]), statistics.fmean(gains)))
        losses, runs = losses + sum(gain < -0.01 for gain in gains), runs + len(gains)
        yield (
            f"| {name} | {index.info()['chunks']:,} | {whole['before']:.4f} | {rows[-1][0]:+.4f} | {rows[-1][1]:+.4f} "
            f"| {min(gains):+.4f} | {longest:.0f} | {'+'.join(kept_by(whole)) or '-'}; {', '.join(kept)} |"
        )
    whole, few = map(statistics.fmean, zip(*rows, strict=True))
    yield f"Mean gain {few:+.4f} of {whole:+.4f}. A loss over 0.01 in {losses} of {runs} runs."


def changes_of(index, cases, method=None):
    """For each candidate that a remedy proposes from the start: its prior, and the change in each case's value."""
    trials = Trials(index, choose_objective(cases, ["nDCG@10"], Cutoffs(10), 1), None)
    start, ids = Candidate.of(method or setup_of(index).method, NO_OPTIONS), frozenset(case.id for case in cases)
    seen, before = Situation(start, ids, Evidence(trials, start)), trials.values(start, ids)
    for remedy in (
        *(each for step in remedies.STEPS for each in step),
        *remedies.numbers_of(trials.method(start), start),
    ):
        proposal = remedy.needs in ("", "labels") and remedy.propose(seen)
        for place, candidate in enumerate(proposal.candidates if proposal else ()):
            after = trials.values(candidate, ids)
            yield f"{remedy.name} {place + 1}", proposal.prior, [after[case.id] - before[case.id] for case in cases]


def priors(data):
    """The effects that `remedies.py` has its priors from, from the default method and from bare `bm25`."""
    for method in (None, "bm25"):
        effects = {}
        for source in (data / path for path in COLLECTIONS.values()):
            for name, prior, changes in changes_of(index_of(source), cases_of(source), method):
                if size := math.sqrt(statistics.fmean(change**2 for change in changes)):
                    effects.setdefault((name, prior), []).append(statistics.fmean(changes) / size)
        for (name, prior), each in effects.items():
            measured = f"{statistics.fmean(each):+.2f} ± {statistics.pstdev(each):.2f}"
            yield f"| {method or 'auto'} | {name} | {len(each)} | {measured} | {prior.mean:+.2f} ± {prior.spread:.2f} |"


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
        clean = ndcg(whyrank.Index.build(documents), both[1], "bm25")
        if remedy == "collapse":
            documents += [
                whyrank.Document(f"{each.id}~{n}", each.text, each.title) for each in documents for n in range(4)
            ]
        cases, unseen = ([with_typo(case) if remedy == "spell" else case for case in half] for half in both)
        index = whyrank.Index.build(documents, **settings)
        faulty, (after, kept) = ndcg(index, unseen, "bm25"), improved(index, cases, unseen, method="bm25")
        alone = improved(index, cases, unseen, method="bm25", vary=remedy)[0]
        shares = " | ".join(f"{(each - faulty) / (clean - faulty):.0%}" for each in (alone, after))
        yield f"| {remedy} | {name} | {clean:.4f} | {faulty:.4f} | {after:.4f} | {', '.join(kept)} | {shares} |"


def noise(data):
    """The corpus is small, so that random labels often are hits, and there is noise to be misled by."""
    documents = documents_of(data / COLLECTIONS["Cranfield"])[:150]
    index, cases, changed = whyrank.Index.build(documents), cases_of(data / COLLECTIONS["Cranfield"])[:FEW_CASES], 0
    for seed in range(RANDOM_RUNS):
        rng = random.Random(seed)
        labelled = [Case(case.id, case.query, {each.id: 1 for each in rng.sample(documents, 3)}) for case in cases]
        changed += bool(whyrank.improve(index, labelled)["changed"])
    yield f"With random documents as labels, it changed something in {changed} of {RANDOM_RUNS} runs."


def manuals(folder):
    """For time alone. DATA is here a folder of documents, and each question is a few words picked from a passage."""
    index, rng, cases = whyrank.Index.build(folder), random.Random(0), []
    chunks = [(document.id, chunk) for document in index.documents() for chunk in document.chunks]
    for doc_id, chunk in rng.sample([pair for pair in chunks if len(pair[1].text.split()) > 30], FEW_CASES):
        span = {"doc_id": doc_id, "start": chunk.start, "end": chunk.start + 100}
        cases.append({"query": " ".join(rng.sample(chunk.text.split(), 5)), "spans": [span]})
    started = time.process_time()
    found = whyrank.improve(index, cases)
    seconds = time.process_time() - started
    yield f"{len(chunks):,} chunks, {len(cases)} cases, {found['tried']} settings: {seconds:.0f} s"


PARTS = {"week": first_week, "from-bm25": partial(first_week, method="bm25"), "priors": priors}
PARTS |= {name: partial(first_week, only=[name]) for name in COLLECTIONS}
PARTS |= {"faults": faults, "noise": noise, "manuals": manuals}
PARTS |= {remedy: partial(faults, only=[remedy]) for remedy in PLANTED}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(data, parts):
    for part in parts or ("week", "noise"):
        for line in PARTS[part](data):
            click.echo(line)


if __name__ == "__main__":
    main()
