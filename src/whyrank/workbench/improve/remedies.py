"""The remedies: for each, the causes that it answers, what it proposes, and how it usually does.

A new one is a function and a line in `STEPS`. The priors are from `python -m benchmarks.improve DATA priors`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from whyrank.search.index import resources_of
from whyrank.search.models import models_method
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.registry import AUTO, AUTO_RETRIEVER, STAGES
from whyrank.search.pipeline.specs import Spec, StageSpec, parse_spec
from whyrank.search.stages.lexical import Bm25Config
from whyrank.text.words import count_words
from whyrank.workbench.improve.candidates import OF_BM25, Candidate, shares_of
from whyrank.workbench.improve.evidence import Situation
from whyrank.workbench.improve.selection import Prior

MISMATCH, OUTRANKED = ("lexical_mismatch", "misspelt_query"), ("outranked", "beyond_depth", "demoted", "just_past_k")
CUT, EITHER = ("split_span", "budget_loss"), (*MISMATCH, *OUTRANKED)
RERANKED = 10  # Hits.

EVIDENT = Prior(0.5, 0.15)  # For a fault that shows without any label.
USUALLY = Prior(0.15, 0.07)
OFTEN = Prior(0.04, 0.07)
SOMETIMES = Prior(0.0, 0.07)
SELDOM = Prior(-0.06, 0.09)
VARIOUSLY = Prior(-0.03, 0.13)  # For a number, whose best value differs much between collections.

_TINY_WORDS, _HUGE_WORDS = 30, 300  # Of a chunk.
_FIELD_WORDS = 2
_MANY = 0.5  # Of the questions. Among well-typed ones, about a tenth have a word that only looks misspelt.
_MOSTLY_RIGHT = 0.78  # A mean value.
_CHUNKERS = ("auto:300", "auto:200", "auto:100", "auto:50", "passage:100", "sentence", "document")


class Proposal(NamedTuple):
    why: str
    candidates: Sequence[Candidate]
    prior: Prior


class Remedy(NamedTuple):
    """`needs`: a new `index`, `models` to download, `labels` to learn from, or to be `named` in --vary."""

    name: str
    causes: tuple[str, ...]
    propose: Callable[[Situation], Proposal | None]
    needs: str = ""


def analyzer(seen: Situation) -> Proposal | None:
    current, language = seen.view.settings.recipe, seen.evidence.language
    if not seen.chunks or (current.name == "auto" and current.language == language):
        return None
    better = [seen.now.indexed(analyzer="auto" if current.name != "auto" else f"auto:{language}")]
    if current.language != language:
        return Proposal(f"the documents read as {language}, and the analyzer as {current.language}", better, EVIDENT)
    return Proposal("the analyzer auto also reads names, codes and flags", better, OFTEN)


def spelling(seen: Situation) -> Proposal | None:
    misspelt = seen.evidence.misspelt & seen.ids
    if seen.now.stage("spell") or not misspelt:
        return None
    prior = EVIDENT if len(misspelt) >= _MANY * len(seen.ids) else USUALLY
    return Proposal(f"{seen.share(misspelt)} seem to have a misspelt word", [seen.now.adding("spell")], prior)


def collapsing(seen: Situation) -> Proposal | None:
    copied = seen.evidence.with_copies & seen.ids
    if seen.now.options.collapse or not copied:
        return None
    collapsed = replace(seen.now, options=replace(seen.now.options, collapse=True))
    prior = OFTEN if len(copied) >= _MANY * len(seen.ids) else SELDOM
    return Proposal(f"{seen.share(copied)} get copies among their hits", [collapsed], prior)


def chunking(seen: Situation) -> Proposal | None:
    """Each chunking costs an index, so only those are tried that the sizes and the misses call for."""
    view, causes, prior = seen.view, seen.causes, SOMETIMES
    words = round(sum(count_words(chunk.text) for chunk in seen.chunks) / max(1, len(seen.chunks)))
    cut = seen.is_cut
    if cut and words < _TINY_WORDS and not view.settings.leads:
        why, chunkers, prior = f"chunks are tiny, at {words} words", ["auto:100"], EVIDENT
    elif words > _HUGE_WORDS or (causes["budget_loss"] and not cut):
        why, chunkers = f"chunks are long, at {words} words", ["passage:200" if view.settings.leads else "auto:100"]
    elif not view.settings.leads and any(chunk.document.layout for chunk in seen.chunks):
        why, chunkers, prior = "a chunk can be found by the headings above it", ["auto:100"], USUALLY
    elif causes["split_span"] > causes["budget_loss"]:
        why, chunkers = f"{causes['split_span']:,} answers were cut in two", ["auto:200"]
    elif cut and seen.now.options.budget:
        why, chunkers = f"chunks have about {words} words", [f"auto:{max(25, view.settings.chunk_size // 2)}"]
    else:
        return None
    return Proposal(why, [seen.now.indexed(chunk=chunker) for chunker in chunkers], prior)


def title_weight(seen: Situation) -> Proposal | None:
    if seen.view.settings.title_weight or not any(chunk.document.title for chunk in seen.chunks):
        return None
    return Proposal("titles are not scored", [seen.now.indexed(title_weight=1)], EVIDENT)


def default(seen: Situation) -> Proposal | None:
    """What a user has set stays as it is."""
    stages, now = parse_spec(AUTO).stages, seen.now
    if now.stage("exact") or now.retriever.name not in ("bm25", "tfidf", "keyword"):
        return None
    whole = replace(now, spec=Spec(tuple(_with_own(stage, now) for stage in stages)))
    for own in (own for own in now.spec.stages if own != now.retriever and not whole.stage(own.name)):
        if own.name not in STAGES:
            return None
        whole = whole.adding(own.name, **dict(own.arguments))
    return Proposal("the default method weighs headings and nearness, and forgives typing", [whole], USUALLY)


def _with_own(stage: StageSpec, now: Candidate) -> StageSpec:
    own = now.stage(stage.name)
    return stage.given(dict(own.arguments)) if own else stage


def _field(name: str, weights: Sequence[int], seen: Situation) -> Proposal | None:
    """A lead holds the headings and the path already."""
    documents, stage = [chunk.document for chunk in seen.chunks], seen.now.stage(*OF_BM25)
    held = any(each.title if name == "title" else each.layout and not seen.view.settings.leads for each in documents)
    if not (stage and held):
        return None
    candidates = [seen.now.given(stage, **{name: str(weight)}) for weight in weights]
    return Proposal(f"a word may count for more in the {name}", candidates, SOMETIMES if name == "title" else OFTEN)


def record_fields(seen: Situation) -> Proposal | None:
    counts = Counter(name for chunk in seen.chunks for name in _text_fields(chunk.document.metadata))
    names = [name for name, _ in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:4]]
    if not (names and (stage := seen.now.stage(*OF_BM25))):
        return None
    candidates = [seen.now.given(stage, **{name: "1"}) for name in names]
    return Proposal(f"text in {', '.join(names)} is not searched", candidates, SOMETIMES)


def _text_fields(metadata: dict[str, object]) -> Iterator[str]:
    for name, value in metadata.items():
        texts = value if isinstance(value, list) else [value]
        if (
            re.fullmatch(r"\w+", name)
            and name.lower() not in Bm25Config.declared()
            and sum(count_words(t) for t in texts if isinstance(t, str)) >= _FIELD_WORDS
        ):
            yield name.lower()


def keywords(seen: Situation) -> Proposal | None:
    """For a retriever that knows only vectors, or whose insides are not known."""
    now = seen.now
    if now.stage(*OF_BM25, "tfidf", "keyword", "auto"):
        return None
    sides = (Spec((now.retriever,)), parse_spec(AUTO_RETRIEVER if now.stage("spell") else f"spell | {AUTO_RETRIEVER}"))
    fused = [StageSpec("fuse", (("fusion", how), ("weights", weights)), sides) for how, weights in _WITH_KEYWORDS]
    candidates = [now.swapped(now.retriever, each) for each in fused]
    exact = [each if each.stage("exact") else each.adding("exact") for each in candidates]
    return Proposal("keyword search finds the names and codes that vectors blur", exact, USUALLY)


_WITH_KEYWORDS = (("minmax", "1:1"), ("minmax", "1:3"), ("rrf", "1:1"))


def feedback(seen: Situation) -> Proposal | None:
    """It drifts where the first hits are mostly right already, and where they are neighbours in one long page."""
    if seen.now.stage("feedback", "rm3", "adapted", "hybrid") or not seen.now.stage("bm25"):
        return None
    prior = USUALLY if seen.value < _MOSTLY_RIGHT and not seen.is_cut and not seen.now.stage("dense") else SELDOM
    candidates = [seen.now.adding("feedback", chunks=chunks, share="0.3") for chunks in ("3", "10")]
    return Proposal("the best hits can lend the query their words", candidates, prior)


def adapted(seen: Situation) -> Proposal | None:
    """It is trained anew after every change, so it is tried only if it is named."""
    if not (old := seen.now.stage("bm25")) or seen.now.stage("adapted"):
        return None
    own = [StageSpec("adapted", old.arguments).given(more) for more in ({}, {"feedback": "0", "weight": "0.4"})]
    return Proposal(
        "the documents can teach which words go together", [seen.now.swapped(old, new) for new in own], OFTEN
    )


def hybrid(seen: Situation) -> Proposal | None:
    if seen.now.stage("dense", "hybrid") or not all(stage.name in STAGES for stage in seen.now.spec.walk()):
        return None
    own = resources_of(seen.evidence.trials.index(seen.now)).encoder is not None
    whole = replace(seen.now, spec=parse_spec(models_method(seen.view.settings, own_encoder=own)))
    if (old := seen.now.stage(*OF_BM25)) and (new := whole.stage(*OF_BM25)):
        whole = whole.given(new, **{name: value for name, value in old.arguments if old.name == "bm25"})
    if synonyms := seen.now.stage("synonyms"):
        whole = whole.adding("synonyms", **dict(synonyms.arguments))
    return Proposal("a pretrained model knows other words for the same thing", [whole], USUALLY)


def fusion_weights(seen: Situation) -> Proposal | None:
    fuse = seen.now.retriever
    if len(fuse.sides) != 2 or seen.evidence.trials.outside:
        return None
    first, second = shares_of(fuse)
    candidates = [seen.now.given(fuse, weights=f"{10 * first * times:.2g}:{10 * second:.2g}") for times in (0.5, 2)]
    return Proposal("one side of the fusion may suit these questions better", candidates, SOMETIMES)


def proximity(seen: Situation) -> Proposal | None:
    if seen.now.stage("proximity", "rerank"):
        return None
    return Proposal("words that stand together may belong together", [seen.now.adding("proximity")], OFTEN)


def rerank(seen: Situation) -> Proposal | None:
    if seen.now.stage("rerank"):
        return None
    candidates = [seen.now.adding("rerank", depth=str(RERANKED), weight=weight) for weight in ("0.3", "0.6", "1")]
    return Proposal("a cross-encoder reads question and passage together", candidates, SOMETIMES)


def questions(seen: Situation) -> Proposal | None:
    """It helps as far as the answers recur."""
    counts = Counter(doc_id for answers in seen.answers for doc_id in answers)
    if not (recurring := sum(count for count in counts.values() if count > 1) / counts.total()):
        return None
    prior = USUALLY if recurring > 2 / 3 else OFTEN if recurring > 1 / 4 else SELDOM
    why = f"{recurring:.0%} of the answers are those of another question too"
    return Proposal(why, [replace(seen.now, questions=share) for share in (0.15, 0.3)], prior)


def linear(seen: Situation) -> Proposal | None:
    return Proposal("the labels can teach what a good hit looks like", [replace(seen.now, linear=True)], OFTEN)


def _other_values(stage_name: str, argument: str, tried: Sequence[float], seen: Situation) -> Proposal | None:
    if not (stage := seen.now.stage(stage_name)):
        return None
    candidates = [seen.now.given(stage, **{argument: f"{value:.15g}"}) for value in tried]
    return Proposal("another value may suit better", candidates, VARIOUSLY)


def _other_settings(key: str, tried: Sequence[object], seen: Situation) -> Proposal:
    return Proposal("another value may suit better", [seen.now.indexed(**{key: value}) for value in tried], SELDOM)


def numbers_of(method: Method, start: Candidate, named: Sequence[str] = ()) -> list[Remedy]:
    """One for each of the start's numbers. The retriever's go by their names, and others as in `proximity.weight`.

    The extreme values are tried only for those that are `named`.
    """
    remedies = [
        Remedy("chunk", (*CUT, *OUTRANKED), partial(_other_settings, "chunk", _CHUNKERS), "named"),
        Remedy("title-weight", OUTRANKED, partial(_other_settings, "title_weight", (0, 1, 2, 4)), "named"),
    ]
    for written in start.spec.walk():
        own = written == (start.stage(*OF_BM25) or start.retriever)
        config = next((stage for stage in method.stages if stage.name == written.name), None)
        config = config or STAGES.get(written.name, STAGES["keyword"]).load()()
        tried = {name: field.metadata.get("tried") for name, field in config.declared().items()}
        usual = tried.keys() & ({"k1", "b", "weight"} if own else ())
        tried |= {name: values for name, (_, values) in config.tried_if_named(method.view).items()}
        for name, values in ((name, values) for name, values in tried.items() if values):
            label = name if own else f"{written.name}.{name}"
            propose = partial(_other_values, written.name, name, values if label in named else values[1:-1])
            remedies.append(Remedy(label, OUTRANKED, propose, "" if name in usual else "named"))
    return remedies


NUMBERS: list[Remedy] = []  # Stands for those of `numbers_of`, each as a step.
# In the order in which they are tried. Each inner list holds rivals, of which one at most is taken.
STEPS = [
    [Remedy("analyzer", EITHER, analyzer, "index")],
    [Remedy("collapse", (*OUTRANKED, "budget_loss", "crowded_out"), collapsing)],
    [Remedy("title-weight", EITHER, title_weight, "index")],
    [Remedy("spell", EITHER, spelling)],
    [Remedy("chunk", (*CUT, *EITHER), chunking, "index")],
    [Remedy("auto", EITHER, default)],
    [Remedy("keywords", (*EITHER, "exact_term", "beyond_encoder"), keywords)],
    [Remedy("hybrid", EITHER, hybrid, "models")],
    [Remedy("weights", OUTRANKED, fusion_weights)],
    [Remedy("title", OUTRANKED, partial(_field, "title", (2, 4)))],
    [Remedy("headings", EITHER, partial(_field, "headings", (1, 3)))],
    [Remedy("path", EITHER, partial(_field, "path", (1,)))],
    [Remedy("fields", EITHER, record_fields)],
    NUMBERS,
    [Remedy("feedback", EITHER, feedback), Remedy("adapted", EITHER, adapted, "named")],
    [Remedy("proximity", OUTRANKED, proximity)],
    [Remedy("rerank", OUTRANKED, rerank, "models")],
    [Remedy("questions", EITHER, questions, "labels")],
    [Remedy("linear", OUTRANKED, linear, "labels")],
]
