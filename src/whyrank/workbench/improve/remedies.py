"""The remedies: for each, the causes that it answers, and the candidates that it proposes where it sees a reason to."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.specs import StageSpec
from whyrank.search.stages.lexical import Bm25Config
from whyrank.text.values import parse_number
from whyrank.text.words import count_words
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.evidence import Situation

MISMATCH, OUTRANKED = ("lexical_mismatch",), ("outranked", "beyond_depth", "demoted")
CUT = ("split_span", "budget_loss")
_OF_BM25 = ("bm25", "rm3", "adapted", "hybrid")
_TINY_WORDS, _HUGE_WORDS = 30, 300  # Of a chunk.
_FIELD_WORDS = 2
_MANY = 0.5  # Of the questions. Among well-typed ones, about a tenth have a word that only looks misspelt.


class Proposal(NamedTuple):
    why: str
    setups: Sequence[Candidate]
    evident: bool = False  # The fault shows without any label.


class Remedy(NamedTuple):
    name: str
    causes: tuple[str, ...]
    propose: Callable[[Situation], Proposal | None]


def analyzer(seen: Situation) -> Proposal | None:
    sample, current = seen.evidence.sample, seen.view.settings.recipe
    fitting = sample.analyzer or ("english" if not current.stemmer_version else current.name)
    if fitting != current.name and (fitting, current.name) != ("english", "technical"):
        why = f"the documents read as {fitting}, and the analyzer is {current.name}"
        return Proposal(why, [seen.setup.indexed(analyzer=fitting)], evident=fitting == sample.analyzer)
    dropping = seen.evidence.with_dropped_words
    if current.name == "english" and (sample.is_technical or len(dropping & seen.ids) > len(seen.ids) / 20):
        why = (
            "the documents are full of identifiers"
            if sample.is_technical
            else f"{seen.share(dropping)} lose a word or sign"
        )
        return Proposal(why, [seen.setup.indexed(analyzer="technical")])
    return None


def spelling(seen: Situation) -> Proposal | None:
    if seen.setup.has("spell") or not seen.evidence.misspelt & seen.ids:
        return None
    why = f"{seen.share(seen.evidence.misspelt)} seem to have a misspelt word"
    setups = [seen.setup.adding("spell"), seen.setup.adding("spell", weight="1")]
    return Proposal(why, setups, len(seen.evidence.misspelt & seen.ids) >= _MANY * len(seen.ids))


def collapsing(seen: Situation) -> Proposal | None:
    if seen.setup.options.collapse or not seen.evidence.with_copies & seen.ids:
        return None
    collapsed = replace(seen.setup, options=replace(seen.setup.options, collapse=True))
    return Proposal(f"{seen.share(seen.evidence.with_copies)} get copies among their hits", [collapsed])


def chunking(seen: Situation) -> Proposal | None:
    """Each chunking costs an index, so only those are tried that the sizes and the misses call for."""
    view, causes = seen.view, seen.causes
    words = round(sum(count_words(chunk.text) for chunk in seen.chunks) / max(1, len(seen.chunks)))
    cut = any(len(view.chunks_of(chunk.document.id)) > 1 for chunk in seen.chunks[:50])
    by_span = view.settings.chunk != "document" and seen.setup.options.budget is not None
    if cut and words < _TINY_WORDS:
        why, chunkers = f"chunks are tiny, at {words} words", ["auto", "passage:200" if by_span else "document"]
    elif words > _HUGE_WORDS or (causes["budget_loss"] and not cut):
        why, chunkers = f"chunks are long, at {words} words", ["passage:100", "passage:200"]
    elif causes["split_span"] > causes["budget_loss"]:
        why, chunkers = f"{causes['split_span']:,} answers were cut in two", ["words:120+40", "passage:200"]
    elif cut:
        why, chunkers = (
            f"chunks have about {words} words",
            [f"passage:{max(25, words // 20 * 10)}" if by_span else "document"],
        )
    else:
        return None
    return Proposal(why, [seen.setup.indexed(chunk=chunker) for chunker in chunkers if chunker != view.settings.chunk])


def title_weight(seen: Situation) -> Proposal | None:
    if seen.view.settings.title_weight or not any(chunk.document.title for chunk in seen.chunks):
        return None
    return Proposal("titles are not scored", [seen.setup.indexed(title_weight=1)], evident=True)


def _field(
    name: str, weights: Sequence[int], held: Callable[[Situation], bool]
) -> Callable[[Situation], Proposal | None]:
    def propose(seen: Situation) -> Proposal | None:
        if seen.setup.retriever.name not in _OF_BM25 or not held(seen):
            return None
        return Proposal(
            f"a word may count for more in the {name}", [seen.setup.given(**{name: str(w)}) for w in weights]
        )

    return propose


title = _field("title", (2, 4), lambda seen: any(chunk.document.title for chunk in seen.chunks))
headings = _field(
    "headings", (1, 3), lambda seen: any((it := each.document.layout) and it.sections for each in seen.chunks)
)
path = _field("path", (1,), lambda seen: any(chunk.document.layout for chunk in seen.chunks))


def record_fields(seen: Situation) -> Proposal | None:
    counts = Counter(name for chunk in seen.chunks for name in _text_fields(chunk.document.metadata))
    names = [name for name, _ in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:4]]
    if seen.setup.retriever.name not in _OF_BM25 or not names:
        return None
    return Proposal(f"text in {', '.join(names)} is not searched", [seen.setup.given(**{name: "1"}) for name in names])


def _text_fields(metadata: dict[str, object]) -> Iterator[str]:
    for name, value in metadata.items():
        texts = value if isinstance(value, list) else [value]
        if (
            re.fullmatch(r"\w+", name)
            and name.lower() not in Bm25Config.declared()
            and sum(count_words(t) for t in texts if isinstance(t, str)) >= _FIELD_WORDS
        ):
            yield name.lower()


def _retriever(name: str, replaces: Sequence[str], why: str) -> Callable[[Situation], Proposal | None]:
    def propose(seen: Situation) -> Proposal | None:
        old = seen.setup.retriever
        if old.name not in replaces or seen.setup.has("feedback"):
            return None
        own = ("feedback", "terms", "share", "weight", "seed")
        kept = tuple(argument for argument in old.arguments if argument[0] not in own)
        return Proposal(why, [seen.setup.swapped(old, StageSpec(name, kept))])

    return propose


bm25 = _retriever("bm25", ("tfidf", "keyword"), "BM25 allows for a word's rarity and a chunk's length")
feedback = _retriever("rm3", ("bm25",), "the best hits can lend the query their words")
adapted = _retriever("adapted", ("bm25", "rm3"), "the documents can teach which words go together")
hybrid = _retriever("hybrid", ("bm25", "rm3", "adapted"), "a pretrained model knows other words for the same thing")


def proximity(seen: Situation) -> Proposal | None:
    if seen.setup.has("proximity", "rerank"):
        return None
    return Proposal("words that stand together may belong together", [seen.setup.adding("proximity")])


def rerank(seen: Situation) -> Proposal | None:
    setups = [seen.setup.adding("rerank", depth="20", weight=weight) for weight in ("0.3", "0.6", "1")]
    return None if seen.setup.has("rerank") else Proposal("a cross-encoder reads question and passage together", setups)


def questions(seen: Situation) -> Proposal | None:
    cases = [case for case in seen.evidence.cases if case.id in seen.ids]
    answers = Counter(doc_id for case in cases for doc_id, grade in (case.relevant or {}).items() if grade > 0)
    sharing = frozenset(case.id for case in cases if any(answers[doc_id] > 1 for doc_id in case.relevant or {}))
    setups = [replace(seen.setup, questions=share) for share in (0.15, 0.3, 0.5)]
    return Proposal(f"{seen.share(sharing)} share an answer with another", setups) if sharing else None


def linear(seen: Situation) -> Proposal | None:
    return Proposal("the labels can teach what a good hit looks like", [replace(seen.setup, linear=True)])


# Repairs of a fault that shows in the evidence. They need less proof than a change that merely might help.
REPAIRS = [
    Remedy("analyzer", (*MISMATCH, *OUTRANKED), analyzer),
    Remedy("collapse", (*OUTRANKED, "budget_loss"), collapsing),
    Remedy("title-weight", (*MISMATCH, *OUTRANKED), title_weight),
    Remedy("spell", (*MISMATCH, *OUTRANKED), spelling),
    Remedy("chunk", (*CUT, *MISMATCH, *OUTRANKED), chunking),
]
# Each inner list holds rivals, of which one at most is taken.
WEIGHTS = [
    [Remedy("bm25", OUTRANKED, bm25)],
    [Remedy("title", OUTRANKED, title)],
    [Remedy("headings", (*MISMATCH, *OUTRANKED), headings)],
    [Remedy("path", (*MISMATCH, *OUTRANKED), path)],
    [Remedy("fields", (*MISMATCH, *OUTRANKED), record_fields)],
]
STAGES = [
    [
        Remedy(name, (*MISMATCH, *OUTRANKED), propose)
        for name, propose in (("feedback", feedback), ("adapted", adapted), ("hybrid", hybrid))
    ],
    [Remedy("proximity", OUTRANKED, proximity)],
    [Remedy("rerank", OUTRANKED, rerank)],
]
LEARNED = [Remedy("questions", (*MISMATCH, *OUTRANKED), questions), Remedy("linear", OUTRANKED, linear)]
NEED_MODELS = ("hybrid", "rerank")


# The numbers and index settings that can be turned, each as a remedy that proposes its other values.

OF_THE_INDEX: dict[str, Sequence[Any]] = {
    "chunk": ("document", "passage:300", "passage:200", "passage:100", "passage:50", "sentence"),
    "title-weight": (0, 1, 2, 4),
}


class Parameter(NamedTuple):
    remedy: Remedy
    value: Callable[[Candidate], str]
    usual: bool = True  # Whether it is turned unasked.


def parameters_of(method: Method, start: Candidate) -> dict[str, Parameter]:
    """A retriever's arguments go by their own names, and another stage's as in `proximity.weight`."""
    settings = method.view.settings
    found = {name: _of_the_index(name, getattr(settings, name.replace("-", "_"))) for name in OF_THE_INDEX}
    for written, stage in zip(start.spec.stages, method.stages, strict=True):
        prefix = "" if written is start.retriever else f"{stage.name}."
        for name, field in sorted(stage.declared().items(), key=lambda pair: pair[0] != "weight"):
            if tried := field.metadata.get("tried"):
                found[prefix + name] = _of_a_stage(prefix + name, stage.name, name, getattr(stage, name), tried)
        for name, (weight, tried) in stage.tried_if_named(method.view).items():
            found[name] = _of_a_stage(name, stage.name, name, weight, tried)._replace(usual=name in stage.arguments())
    return found


def _of_the_index(name: str, own: Any) -> Parameter:
    key = name.replace("-", "_")

    def at(setup: Candidate, value: Any) -> Candidate:
        changed = setup.indexed(**{key: value})
        return changed if value != own else replace(changed, settings=tuple(p for p in changed.settings if p[0] != key))

    def propose(seen: Situation) -> Proposal:
        return Proposal(
            "another value may suit better", [at(seen.setup, value) for value in (own, *OF_THE_INDEX[name])]
        )

    return Parameter(Remedy(name, (*CUT, *OUTRANKED), propose), lambda setup: str(dict(setup.settings).get(key, own)))


def _of_a_stage(label: str, stage: str, argument: str, own: float, tried: Sequence[float]) -> Parameter:
    def written(setup: Candidate) -> Any:
        return next((each for each in setup.spec.stages if each.name == stage), None)

    def value(setup: Candidate) -> str:
        return f"{parse_number(dict(written(setup).arguments).get(argument, repr(own))):.15g}"

    def propose(seen: Situation) -> Proposal | None:
        if (old := written(seen.setup)) is None:
            return None
        others = [text for text in (f"{each:.15g}" for each in (own, *tried)) if text != value(seen.setup)]
        return Proposal(
            "another value may suit better", [seen.setup.swapped(old, old.given({argument: text})) for text in others]
        )

    return Parameter(Remedy(label, OUTRANKED, propose), value)
