"""A method's rankings for a set of queries, as a run that can be saved."""

from collections.abc import Iterator, Sequence

from whyrank import progress
from whyrank.checks import checked_query
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.ranking import Ranking, Run
from whyrank.evaluation.runs import SavedHit, SavedRanking
from whyrank.search.passages import Retrieved
from whyrank.search.pipeline.method import Method
from whyrank.search.selection import NO_OPTIONS, rank_documents, select
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs

_BATCH = 1000


def document_run(retriever: Builtin, cases: Sequence[Case], cutoffs: Cutoffs, threads: int) -> Run:
    """k documents for each query; with a budget or collapsing, those of the hits that a search gives."""
    rankings: dict[str, Ranking] = {}
    k = (cutoffs.k or DEFAULT_K) + cutoffs.ignore_identical_ids
    with progress.task("Searching", len(cases)) as advance:
        for method, group in _by_method(retriever, cases).items():
            for first in range(0, len(group), _BATCH):
                batch = group[first : first + _BATCH]
                texts = [checked_query(case.query) for case in batch]
                if cutoffs.options == NO_OPTIONS:
                    best = rank_documents(method, texts, k, threads)
                else:
                    best = select(method, texts, k, cutoffs.options, threads)
                for case, scored in zip(batch, best, strict=True):
                    ranking = Ranking(method.view.doc_ids(scored.numbers), scored.scores.tolist())
                    rankings[case.id] = _without(ranking, case.id) if cutoffs.ignore_identical_ids else ranking
                advance(len(batch))
    return {case.id: rankings[case.id] for case in cases}


def _without(ranking: Ranking, doc_id: str) -> Ranking:
    kept = [place for place, other in enumerate(ranking.doc_ids) if other != doc_id]
    return Ranking([ranking.doc_ids[place] for place in kept], [ranking.scores[place] for place in kept])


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
