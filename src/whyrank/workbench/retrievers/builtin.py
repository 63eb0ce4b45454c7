"""One of whyrank's own methods in an experiment, and its rankings as a run that can be saved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from whyrank import limits, progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.evaluation.runs import SavedHit, SavedRanking
from whyrank.index.policy import Policy, Where
from whyrank.scoring.arrays import depths
from whyrank.search.diagnosis.explain import label_of
from whyrank.search.index import Index, bind
from whyrank.search.passages import Retrieved, Run
from whyrank.search.pipeline.method import Method
from whyrank.search.selection import NO_OPTIONS, rank_documents, retrieved, select
from whyrank.text.words import some
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs, Narrow, Retriever, Scope, without_document

_BATCH = 1000
_FIRST_DEPTH_OF_A_BUDGET = 32
_TRAINED = "trained_queries"


class Builtin(Retriever):
    unbounded_depth = True
    method: Method

    def __init__(self, method: Method, narrow: Narrow | None = None) -> None:
        super().__init__(method.spec, Scope(method.view, method), narrow)

    @classmethod
    def of(cls, index: Index, spec: str | None = None, where: Where = None) -> Self:
        """Unlike a bare method, this one can follow each case's own policy."""
        method = bind(index, spec, where)

        def narrow(policy: Policy) -> Scope:
            narrower = bind(index, spec, (method.view.policy & policy).rules())
            return Scope(narrower.view, narrower)

        return cls(method, narrow)

    def method_of(self, case: Case) -> Method:
        return self.scope(case).method or self.method

    def by_method(self, cases: Sequence[Case]) -> dict[Method, list[Case]]:
        """Cases under one policy are searched together."""
        groups: dict[Method, list[Case]] = {}
        for case in cases:
            groups.setdefault(self.method_of(case), []).append(case)
        return groups

    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        found: dict[str, Retrieved] = {}
        with progress.task(f"Searching with {label_of(self.name)}", len(cases)) as advance:
            for method, group in self.by_method(cases).items():
                for first in range(0, len(group), _BATCH):
                    batch = group[first : first + _BATCH]
                    found |= _deep_enough(method, batch, cutoffs, measures)
                    advance(len(batch))
        return found

    def provenance(self) -> dict[str, Any]:
        return {name: value for name, value in self.method.provenance().items() if name != _TRAINED}

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        seen = _trained_on(cases, set(self.method.provenance().get(_TRAINED, ())))
        name = label_of(self.name)
        leak = f"{name} was trained on {len(seen):,} of these cases ({some(seen)}), so its figures flatter it."
        tied = [case.id for case in cases if case.counted and self.method_of(case).lacks_evidence(case.asked)]
        luck = (
            f"{name} knows no word of {len(tied):,} of these cases ({some(tied)}). "
            "Their hits come in the order of the ids, so a right one is luck."
        )
        return [*self.method.warnings(), *([leak] if seen else []), *([luck] if tied else [])]


def _deep_enough(
    method: Method, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]
) -> dict[str, Retrieved]:
    found: dict[str, Retrieved] = {}
    (chunks, docs), every = cutoffs.depth(measures), any(measure.reads_unjudged for measure in measures)
    first = max(cutoffs.k or 1, _FIRST_DEPTH_OF_A_BUDGET) if cutoffs.budget else max(chunks, docs)
    first += bool(cutoffs.ignore_identical_ids)
    unbudgeted = replace(cutoffs.options, budget=None)
    for depth in depths(first):
        queries, short = [case.asked for case in cases], []
        for case, query, chosen in zip(cases, queries, select(method, queries, depth, unbudgeted), strict=True):
            hits = retrieved(method, query, chosen)
            hits = found[case.id] = without_document(hits, case.id) if cutoffs.ignore_identical_ids else hits
            unspent = len(chosen.numbers) == depth < limits.K and hits.fitting(cutoffs.budget) == len(hits.doc_ids)
            # Once every judged document has come, the rest changes nothing. Long documents would be ranked whole.
            lacking = len(seen := set(hits.doc_ids)) < docs and (every or not seen.issuperset(case.relevant or ()))
            if unspent and (len(hits.doc_ids) < chunks or lacking):
                short.append(case)
        if not (cases := short):
            break
    return found


def _trained_on(cases: Sequence[Case], hashes: set[str]) -> list[str]:
    if not hashes:
        return []
    from whyrank.vectors.learned.model import query_hash

    return [case.id for case in cases if case.counted and query_hash(case.query) in hashes]


# A method's rankings for a set of queries, as a run that can be saved.


def document_run(retriever: Builtin, cases: Sequence[Case], cutoffs: Cutoffs, threads: int) -> Run:
    """k documents for each query; with a budget or collapsing, those of the hits that a search gives."""
    rankings: dict[str, Retrieved] = {}
    k = (cutoffs.k or DEFAULT_K) + bool(cutoffs.ignore_identical_ids)
    with progress.task("Searching", len(cases)) as advance:
        for method, group in _by_method(retriever, cases).items():
            for first in range(0, len(group), _BATCH):
                batch = group[first : first + _BATCH]
                texts = [case.asked for case in batch]
                if cutoffs.options == NO_OPTIONS:
                    best = rank_documents(method, texts, k, threads)
                else:
                    best = select(method, texts, k, cutoffs.options, threads)
                for case, scored in zip(batch, best, strict=True):
                    ranking = Retrieved(method.view.doc_ids(scored.numbers), scored.scores.tolist())
                    rankings[case.id] = without_document(ranking, case.id) if cutoffs.ignore_identical_ids else ranking
                advance(len(batch))
    return {case.id: rankings[case.id] for case in cases}


def passage_run(retriever: Builtin, cases: Sequence[Case], cutoffs: Cutoffs) -> list[SavedRanking]:
    """All that any measure reads up to a cutoff of k."""
    _by_method(retriever, cases)
    found, k = retriever.retrieve(cases, cutoffs, [cutoffs.measure("Judged@k", 1)]), cutoffs.k or DEFAULT_K
    rankings = []
    for case in cases:
        hits = found[case.id]
        places = list(_saved_places(hits, k, cutoffs.budget))
        passages = zip(map(hits.fetch, places), (hits.scores[place] for place in places), strict=True)
        saved = [SavedHit(hit.id, hit.doc_id, hit.start, hit.end, score, hit.text) for hit, score in passages]
        rankings.append(SavedRanking(case.id, saved, k if len(saved) >= k else None))
    return rankings


def _saved_places(hits: Retrieved, k: int, budget: int | None) -> Iterator[int]:
    """The first k passages, and then the best one of each further document, up to k documents."""
    seen: set[str] = set()
    for place, doc_id in enumerate(hits.doc_ids[: hits.fitting(budget)]):
        if place < k or (doc_id not in seen and len(seen) < k):
            seen.add(doc_id)
            yield place


def _by_method(retriever: Builtin, cases: Sequence[Case]) -> dict[Method, list[Case]]:
    """A run cannot say that a case's policy was not applied, so that is an error."""
    groups = retriever.by_method(cases)
    for case_id, reason in retriever.unusable.items():
        raise InputError(f'The "where" of case "{case_id}" cannot be applied. {reason}')
    return groups
