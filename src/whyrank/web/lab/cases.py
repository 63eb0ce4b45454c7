"""One case as the page shows it: its labels, its hits, its misses, and what waits for a person's review."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from whyrank.errors import InputError
from whyrank.evaluation import model_labels
from whyrank.evaluation.cases import Case, own_policy
from whyrank.evaluation.spans import SpanLabel, locate
from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Query
from whyrank.web.lab.casebook import Casebook, new_case
from whyrank.web.lab.passages import chunk_named, chunks_over, shown_chunk, shown_ranking, title_of
from whyrank.web.lab.setups import Setup, Setups
from whyrank.web.lab.summary import measure, row_of
from whyrank.web.lab.why import explain
from whyrank.workbench.experiments.case_result import CaseResult, Miss
from whyrank.workbench.labelling.edits import grades_of, revision


def detail(
    casebook: Casebook, setups: Setups, case_id: str, asked: Query, setup: Setup, baseline: Setup | None = None
) -> dict[str, Any]:
    """The case of this id or else of this question. A new question has no id until it has a label."""
    saved = casebook.find(case_id, asked.text, asked.history)
    if saved is None and (case_id or not asked.text.strip()):
        raise InputError(f'No case has the id "{case_id}". Choose one from the list, or ask a new question.')
    case = saved or new_case(asked.text, asked.history)
    (run,) = measure(setups, setup, [case]).runs
    rules = [] if case.id in run.retriever.unusable else own_policy(case).rules()
    setup = replace(setup, where=(*setup.where, *rules))
    method, result = setups.method(setup), run.cases[0]
    view = method.view
    before = baseline and measure(setups, baseline, [case]).runs[0].cases[0]
    return row_of(result) | {
        "id": saved and saved.id,
        "answerable": case.answerable,
        "own_rules": rules,
        "history": case.history,
        "revision": revision(case),
        "revisions": {
            doc_id: revision(case, doc_id) for doc_id in (*grades_of(case), *(at.doc_id for at in case.labels))
        },
        "grades": list(_grades(case, view)),
        "spans": list(_spans(case, view)),
        "measures": result.measures,
        "misses": [_miss(miss, result, view) for miss in result.misses],
        "moves": list(_moves(before, result, view)) if before else [],
        "review": _review(case, setups, setup, method),
        "ranking": shown_ranking(setups.search(Query.of(case.query, case.history), setup), method),
    }


def _text_of(view: View, doc_id: str) -> str | None:
    document = view.document(doc_id)
    return document.text if document else None


def _quote(label: SpanLabel, text: str | None) -> str:
    return label.quote or (text or "")[label.start : label.end]


def _grades(case: Case, view: View) -> Iterator[dict[str, Any]]:
    unreviewed, by_model = model_labels.unreviewed(case), model_labels.model_labels(case).grades
    for doc_id, grade in grades_of(case).items():
        marks = {"unreviewed": doc_id in unreviewed, "model_grade": by_model.get(doc_id)}
        yield {"doc_id": doc_id, "title": title_of(view, doc_id), "grade": grade} | marks


def _spans(case: Case, view: View) -> Iterator[dict[str, Any]]:
    for requirement in case.spans:
        for label in requirement.labels:
            found = locate(label, text := _text_of(view, label.doc_id))
            shown = {
                "label": asdict(label),
                "text": _quote(label, text),
                "status": found.status,
                "places": found.places,
            }
            yield shown | {"alternative": label not in requirement.alternatives[0]}


def _chunks_of_label(view: View, label: SpanLabel) -> list[Chunk]:
    places = locate(label, _text_of(view, label.doc_id)).places
    return list(chunks_over(view, label.doc_id, places[0])) if places else []


def _miss(miss: Miss, result: CaseResult, view: View) -> dict[str, Any]:
    """`wanted` is the document or, for a span, the first of its chunks that was not returned."""
    text, returned = _text_of(view, miss.doc_id), {hit.id for hit in result.retrieved.passages(result.listed)}
    labels = [at for at in result.case.labels if at.doc_id == miss.doc_id and _quote(at, text) == miss.quote]
    left_out = [chunk.id for label in labels for chunk in _chunks_of_label(view, label) if chunk.id not in returned]
    wanted = next(iter(left_out), None) if miss.quote else text and miss.doc_id
    shown = {name: getattr(miss, name) for name in ("doc_id", "cause", "evidence", "quote")}
    return shown | {"title": title_of(view, miss.doc_id), "wanted": wanted if miss.cause != "ineligible" else None}


def _moves(before: CaseResult, now: CaseResult, view: View) -> Iterator[dict[str, Any]]:
    for doc_id in {**now.standings, **before.standings}:
        old, new = (score.standings.get(doc_id) for score in (before, now))
        if old != new:
            standings = {"before": old and old._asdict(), "after": new and new._asdict()}
            yield {"doc_id": doc_id, "title": title_of(view, doc_id)} | standings


def _review(case: Case, setups: Setups, setup: Setup, method: Method) -> dict[str, Any] | None:
    """A model's draft with the passages that it quotes, or else the next of its grades with the best passage."""
    view, draft = method.view, model_labels.is_pending_draft(case)
    waiting = [doc_id for doc_id in model_labels.unreviewed(case) if view.document(doc_id)]
    if not draft and not waiting:
        return None
    if draft:
        chunks = list({chunk.id: chunk for label in case.labels for chunk in _chunks_of_label(view, label)}.values())
    else:
        best = explain(setups, setup, Query.of(case.query, case.history), waiting[0]).id
        chunks = [chunk_named(view, waiting[0], best)] if best else []
    return {
        "draft": draft,
        "model": model_labels.model_labels(case).model,
        "waiting": len(waiting),
        "doc_id": None if draft else waiting[0],
        "grade": None if draft else grades_of(case)[waiting[0]],
        "passages": [shown_chunk(chunk, method, case.query) for chunk in chunks],
    }
