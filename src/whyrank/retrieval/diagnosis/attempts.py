"""Tries cheap changes of method on one miss, to see which would have found the passage."""

from collections.abc import Iterator
from contextlib import suppress

from whyrank.errors import InputError
from whyrank.model import Attempt
from whyrank.retrieval.diagnosis.inquiry import Inquiry
from whyrank.retrieval.method import Method
from whyrank.retrieval.pipeline.specs import Spec, StageSpec, parse_spec
from whyrank.retrieval.selection import SearchOptions, select

_LOOKED_DOWN = 10  # Times k.
_DEEPEST_RERANK = 200
_OF_BM25 = ({"title": "3"}, {"headings": "2"}, {"b": "0.3"})


def attempts(inquiry: Inquiry, method: Method) -> tuple[Attempt, ...]:
    """Those that find it come first. A rank is None if it is still not within ten times k."""
    query, k, wanted, tried = inquiry.outcome.query, inquiry.outcome.k, set(inquiry.numbers), []

    def attempt(change: str, numbers: list[int]) -> Attempt:
        rank = next((rank for rank, number in enumerate(numbers, 1) if number in wanted), None)
        return Attempt(change, rank, rank is not None and rank <= k)

    for spec in _variants(inquiry, method):
        with suppress(InputError):  # An old index or a cluster may not serve it.
            (scored,) = method.varied(spec).rank([query], _LOOKED_DOWN * k)
            tried.append(attempt(f'--method "{spec}"', scored.numbers.tolist()))
    if inquiry.placings[-1]:
        (chosen,) = select(method, [query], k, SearchOptions(collapse=True))
        tried += [attempt("--collapse", chosen.scored.numbers.tolist())] if chosen.copies else []
    return tuple(sorted(tried, key=lambda each: each.rank or 1 + _LOOKED_DOWN * k))


def _variants(inquiry: Inquiry, method: Method) -> Iterator[Spec]:
    stages, pipeline, placed = parse_spec(method.spec).stages, method.pipeline, inquiry.placings
    running, first_reranker = {part.name for part in pipeline.inner}, len(stages) - len(pipeline.rerankers)
    if "spell" not in running and method.unknown_terms(inquiry.outcome.query):
        yield Spec((StageSpec("spell"), *stages))
    for place, reranker in enumerate(pipeline.rerankers, first_reranker):
        yield Spec((*stages[:place], *stages[place + 1 :]))
        reached = placed[place - first_reranker]
        if reached and reranker.depth and reranker.depth < reached.rank <= _DEEPEST_RERANK:
            yield Spec((*stages[:place], stages[place].given({"depth": str(reached.rank)}), *stages[place + 1 :]))
    costly = any(hasattr(reranker, "scores_of") for reranker in pipeline.rerankers)  # New hits would need a model.
    if method.lexical and not costly:
        if "feedback" not in running:
            yield Spec((*stages[: first_reranker - 1], StageSpec("feedback"), *stages[first_reranker - 1 :]))
        for arguments in _OF_BM25 if stages[first_reranker - 1].name in ("bm25", "rm3") else ():
            yield Spec(
                (*stages[: first_reranker - 1], stages[first_reranker - 1].given(arguments), *stages[first_reranker:])
            )
    if placed[-1]:
        yield from (Spec((*stages, StageSpec(name))) for name in ("proximity", "diverse") if name not in running)
