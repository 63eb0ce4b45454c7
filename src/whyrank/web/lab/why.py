"""Why a passage was missed, for the page: its cause, the terms that it lacks, and the hit that beat it."""

from typing import Any

from msgspec.structs import replace

from whyrank.model import Explanation
from whyrank.search.diagnosis.explain import explain as explain_by
from whyrank.search.index import store_of
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked
from whyrank.search.selection import DEFAULT_K
from whyrank.web.lab.documents import Documents
from whyrank.web.lab.passages import chunk_named, shown_chunk
from whyrank.web.lab.setups import Setup, Setups


def explain(setups: Setups, setup: Setup, query: Asked, wanted: str, against: str | None = None) -> Explanation:
    k = setups.k(setup) or max(DEFAULT_K, len(setups.search(query, setup)))
    return explain_by(setups.method(setup), query, wanted, k, against, setup.options, store_of(setups.index(setup)))


def why(setups: Setups, documents: Documents, setup: Setup, query: Asked, wanted: str, against: str) -> dict[str, Any]:
    """`wanted` may be a title or a file name. It is set beside `against`, or else the last hit that was returned."""
    explanation = explain(setups, setup, query, wanted)
    if explanation.cause == "missing_source":
        if "skipped" in explanation.facts or (meant := documents.meant(wanted)) is None:
            return {"explanation": explanation, "candidates": documents.named(wanted)}
        wanted, explanation = meant, explain(setups, setup, query, meant)
    method, ranking = setups.method(setup), setups.search(query, setup)
    hits = [hit for hit in ranking if hit.id != explanation.id]
    ahead = [hit for hit in hits if hit.rank < (explanation.rank or len(ranking) + 1)]
    rival = against or next((hit.id for hit in (*ahead[-1:], *hits)), None)
    if explanation.id and rival:
        explanation = replace(explain(setups, setup, query, wanted, rival), remedies=explanation.remedies)
    return _side(replace(explanation, against=None), method) | {
        "wanted": wanted,
        "rival": explanation.against and _side(explanation.against, method),
        "hits": [{"id": hit.id, "rank": hit.rank, "title": hit.title or hit.doc_id} for hit in hits],
        "k": setups.k(setup) or len(ranking),
    }


def _side(explanation: Explanation, method: Method) -> dict[str, Any]:
    if explanation.id is None or explanation.doc_id is None:
        return {"explanation": explanation}
    chunk, settings = chunk_named(method.view, explanation.doc_id, explanation.id), method.view.settings
    held = set(settings.chunk_terms(chunk))
    words = dict.fromkeys(settings.analyzer.tokens(method.rewritten(explanation.query).text))
    lacks = [word for word in words if (terms := settings.analyzer.token_terms(word)) and held.isdisjoint(terms)]
    return {"explanation": explanation, "passage": shown_chunk(chunk, method, explanation.query), "lacks": lacks}
