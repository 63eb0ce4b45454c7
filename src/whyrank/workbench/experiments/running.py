"""A method's rankings for a set of queries, as a run that can be saved."""

from collections.abc import Mapping

from whyrank import progress
from whyrank.evaluation.ranking import Ranking, Run
from whyrank.retrieval.checks import checked_query
from whyrank.retrieval.method import Method
from whyrank.retrieval.selection import NO_OPTIONS, SearchOptions, rank_documents, select

_BATCH = 1000


def make_run(method: Method, queries: Mapping[str, str], *, k: int, options: SearchOptions, threads: int) -> Run:
    """k documents for each query; with a budget or collapsing, those of the hits that a search gives."""
    texts = [checked_query(text) for text in queries.values()]
    rankings: list[Ranking] = []
    with progress.task("Searching", len(texts)) as advance:
        for first in range(0, len(texts), _BATCH):
            batch = texts[first : first + _BATCH]
            if options == NO_OPTIONS:
                best = rank_documents(method, batch, k, threads)
            else:
                best = [chosen.scored for chosen in select(method, batch, k, options, threads)]
            rankings += [Ranking(method.view.doc_ids(each.numbers), each.scores.tolist()) for each in best]
            advance(len(batch))
    return dict(zip(queries, rankings, strict=True))
