"""`bm25`, `tfidf` and `keyword`: sums over the terms that a query and a chunk share."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self

import numpy as np

from whyrank.errors import InputError
from whyrank.index.views.bm25f import MOST_FIELDS, MOST_WEIGHT, ByField, FieldWeights, WeightedView
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import AllScores, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.weightings import IN_TEXT, Bm25, Keyword, TfIdf, Weighting, summing_order
from whyrank.search.pipeline.config import StageConfig, argument, internal
from whyrank.search.pipeline.query import FEEDBACK, Query
from whyrank.search.pipeline.registry import AUTO, STAGES, stages_of
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.pipeline.stage import Retriever, local_view
from whyrank.text.matches import unknown_words
from whyrank.text.values import parse_number
from whyrank.vectors.top_k import TopK, term_top_k

FIELD_WEIGHTS_TRIED = (0, 0.5, 1, 2, 3, 5, 8)
_BONUSES = "a term in the lead adds count in query × idf × {:g}; in the name that the chunk defines, {:g} more"
_CONDITION = attrgetter("condition")


class Lexical(Retriever):
    obeys_conditions = True

    def __init__(self, view: View, weighting: Weighting, fields: FieldWeights = ()) -> None:
        super().__init__(view)
        self.weighting = weighting
        self._weighted = view.weighted(fields) if fields else None
        self.scoring = self._weighted or view  # What gives the counts, lengths and scores.

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        texts = [query.text for query in queries if query.terms is None and query.condition is None]
        if len(texts) == len(queries) and not self._weighted:
            return self.view.top_texts(texts, self.weighting, k, threads)
        conditional = (_clauses,) if any(map(_CONDITION, queries)) else ()
        return self.scoring.top(queries, self.terms, self.weighting, k, threads, *conditional)

    def all_scores(self, queries: Sequence[Query]) -> Iterator[AllScores]:
        view = local_view(self.view, "a fused method")
        for query in queries:
            scores = self.scoring.score(self.terms(query), self.weighting, view.numbers)
            yield AllScores(scores, scores > 0)

    def top_k(self, queries: Sequence[Query]) -> Iterator[TopK]:
        return term_top_k(self.scoring, list(map(self.terms, queries)), self.weighting)

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        view, weighting, counts, sources = self.scoring, self.weighting, self.terms(query), query.sources or {}
        asked = dict(zip(counts, view.dfs(list(counts)), strict=True))
        dfs = {term: asked[term] for term in summing_order(asked)}
        known_counts = [counts[term] for term in dfs]
        idfs = [weighting.idf(df, view.size) for df in dfs.values()]
        in_query = weighting.in_query(known_counts, idfs)
        lengths, average = view.lengths(np.array([number]), weighting), view.average_length
        marks = self.view.marks(number, list(dfs)) if weighting.bonuses else [IN_TEXT] * len(dfs)
        score, terms, absent = 0.0, [], []
        for term, tf, idf, weight, mark in zip(dfs, view.tfs(number, list(dfs)), idfs, in_query, marks, strict=True):
            if not tf and sources.get(term, "").startswith(FEEDBACK):
                absent.append(term)  # They are many, and a row for each would bury the others.
                continue
            part, working = 0.0, "not in this chunk"
            if tf:
                part = weight * float(weighting.in_chunks(np.array([float(tf)]), idf, lengths, average, [mark])[0])
                working = weighting.working(weight, tf, idf, lengths[0], average)
                if weighting.bonuses and (bonus := weighting.bonuses[mark]):
                    working += f" + {weight:.7g} × {idf:.6f} × {bonus:g} for the lead"
            terms.append(TermScore(term, part, tf, dfs[term], idf, working, sources.get(term, "query")))
            score += part
        statistics: dict[str, Any] = {
            "N": view.size,
            **weighting.inputs(known_counts, idfs, float(lengths[0]), average),
        }
        shown = ", ".join(f"{name.replace('_', ' ')} = {value:.8g}" for name, value in statistics.items())
        listed = [f"added by feedback, but not in this chunk: {', '.join(absent)}"] if absent else []
        steps = (*listed, *weighting.formula, shown)
        if isinstance(weighting, Bm25) and weighting.bonuses:
            steps += (_BONUSES.format(weighting.lead_bonus, weighting.name_bonus),)
            statistics |= {"lead_bonus": weighting.lead_bonus, "name_bonus": weighting.name_bonus}
        if self._weighted:
            by_field, statistics["fields"] = _by_field(self._weighted, number, [part.term for part in terms if part.tf])
            steps += by_field
        return Arithmetic(score, tuple(terms), steps, statistics)

    def details(self, query: Query, number: int) -> Arithmetic | None:
        """What each term would lose if the lead did not hold it, all else being as it is."""
        view, weighting, settings = self.scoring, self.weighting, self.view.settings
        if self._weighted or not (settings.leads and isinstance(weighting, Bm25)):
            return None
        counts, in_lead = self.terms(query), Counter(settings.chunk_terms(self.view.chunk(number), ""))
        lengths, parts, steps = view.lengths(np.array([number]), weighting), {}, []
        for term in (term for term in self.arithmetic(query, number).terms if in_lead[term.term]):
            tf = np.array([term.tf - in_lead[term.term]], float)
            rest = weighting.in_chunks(tf, term.idf, lengths, view.average_length, [IN_TEXT])[0] if tf[0] else 0.0
            parts[term.term] = {"tf": in_lead[term.term], "score": term.score - counts[term.term] * float(rest)}
            steps.append(f"{term.term} {parts[term.term]['score']:.6f} (tf {in_lead[term.term]} of {term.tf:g})")
        total = math.fsum(part["score"] for part in parts.values())
        step = f"the lead gives {total:.6f} of the terms' scores: {', '.join(steps)}"
        return Arithmetic(0.0, (), (step,), {"lead": {"score": total, "terms": parts}}) if parts else None

    def shares_a_term(self, query: Query, number: int) -> bool:
        return any(self.scoring.tfs(number, list(self.terms(query))))

    def unknown_terms(self, query: Query) -> list[str]:
        return unknown_words(self.view.settings.analyzer, query.text, self.scoring.dfs)


def _by_field(view: WeightedView, number: int, terms: list[str]) -> tuple[tuple[str, ...], dict[str, Any]]:
    """How the fields' weights make a chunk's length and its terms' tfs: as steps, and for programs."""
    length, tfs = view.by_field(number, terms)

    def written(counts: ByField) -> str:
        parts = zip(view.weights, counts.fields, strict=True)
        return " + ".join(
            [*(f"{weight:g} × {count} in {name}" for (name, weight), count in parts), f"{counts.rest} elsewhere"]
        )

    steps = (
        "BM25F: each field's terms count as often as its weight says, in tf, in df and in every length",
        f"length = {written(length)}",
        *(f"tf of {term} = {written(tf)}" for term, tf in zip(terms, tfs, strict=True)),
    )
    return steps, {
        name: {
            "weight": weight,
            "length": length.fields[at],
            "tf": {t: tf.fields[at] for t, tf in zip(terms, tfs, strict=True)},
        }
        for at, (name, weight) in enumerate(view.weights)
    }


def _clauses(query: Query) -> Condition | None:
    return query.condition.clauses if query.condition else None


@dataclass(frozen=True, kw_only=True)
class Bm25Config(StageConfig):
    k1: float = argument(Bm25.k1, tried=(0.3, 0.6, 0.9, 1.2, 1.6, 2, 3))
    b: float = argument(Bm25.b, tried=(0, 0.25, 0.4, 0.6, 0.75, 0.9, 1))
    lead_bonus: float = argument(0.0, tried=(0, 0.1, 0.2, 0.4, 0.8), later=True)
    name_bonus: float = argument(0.0, tried=(0, 0.3, 0.6, 1.2), later=True)
    synonyms: str | None = argument(None, path=True)
    fields: tuple[tuple[str, float], ...] = internal(())  # Any other argument is the weight of a field.

    @classmethod
    def written(cls, name: str, arguments: Mapping[str, str]) -> Self:
        declared = cls.declared()
        stage = super().written(name, {key: value for key, value in arguments.items() if key in declared})
        others = {key: value for key, value in arguments.items() if key not in declared}
        return replace(stage, fields=_field_weights(name, others, declared)) if others else stage

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | dict(self.fields)

    def tried_if_named(self, view: View) -> dict[str, tuple[float, Sequence[float]]]:
        """For tuning: each field's weight now, and the weights to try."""
        weights = {"title": view.settings.title_weight, "headings": 0, "path": 0, **dict(self.fields)}
        return {name: (weight, FIELD_WEIGHTS_TRIED) for name, weight in weights.items()}

    def expanded(self) -> Sequence[StageConfig]:
        return (*self.rewriters(), self.alone())

    def rewriters(self) -> list[StageConfig]:
        if self.synonyms is None:
            return []
        return [STAGES["synonyms"].load().written("synonyms", {"file": self.synonyms})]

    def alone(self) -> StageConfig:
        """Plain `bm25`, also for the short names that inherit these arguments."""
        return replace(Bm25Config(name="bm25", **self.shared_with(Bm25Config)), synonyms=None)

    def create(self, view: View, resources: Resources) -> Retriever:
        return Lexical(
            view, Bm25(k1=self.k1, b=self.b, lead_bonus=self.lead_bonus, name_bonus=self.name_bonus), self.fields
        )


def _field_weights(method: str, written: Mapping[str, str], declared: Collection[str]) -> FieldWeights:
    if len(written) > MOST_FIELDS:
        raise InputError(f"A method may give weights to at most {MOST_FIELDS} fields. Leave some out.")
    weights = []
    for name, value in sorted(written.items()):
        weight = parse_number(value)
        if weight is None or not (weight == 0 or 1 / MOST_WEIGHT <= weight <= MOST_WEIGHT):
            raise InputError(
                f'In {method}, "{name}" is the weight of a field, which must be 0 or from {1 / MOST_WEIGHT} to '
                f'{MOST_WEIGHT:,}, not "{value[:200]}". Its other arguments are: {", ".join(declared)}.'
            )
        weights.append((name, float(weight)))
    return tuple(weights)


class TfIdfConfig(StageConfig):
    def create(self, view: View, resources: Resources) -> Retriever:
        return Lexical(view, TfIdf())


class KeywordConfig(StageConfig):
    def create(self, view: View, resources: Resources) -> Retriever:
        return Lexical(view, Keyword())


class AutoConfig(StageConfig):
    """The short name of the pipeline that new indexes get."""

    def expanded(self) -> Sequence[StageConfig]:
        return stages_of(parse_spec(AUTO), Resources())
