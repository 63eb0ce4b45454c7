"""The routes that the page uses beside the public ones. They may change with the page."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response

from whyrank import limits
from whyrank.web.lab import cases, why
from whyrank.web.lab import schemas as asks
from whyrank.web.lab.editing import Saved
from whyrank.web.lab.passages import picture_png, shown_ranking
from whyrank.web.lab.session import Lab
from whyrank.web.lab.setups import Setup
from whyrank.web.lab.summary import heading_of, summary
from whyrank.web.lab.vectors import compare_similarities, hand_checks
from whyrank.web.schemas import K, reply
from whyrank.workbench.labelling.pooling import by_need

Coordinate = Annotated[float, Query(ge=-100, le=100)]
Question = Annotated[asks.Question, Query()]
Measured = Annotated[asks.Measured, Query()]


def router(lab: Lab) -> APIRouter:
    routes = APIRouter(prefix="/api/lab")
    for add in (_add_documents, _add_searching, _add_cases, _add_changes, _add_improving, _add_audit, _add_learning):
        add(routes, lab)
    return routes


def _add_documents(routes: APIRouter, lab: Lab) -> None:
    @routes.get("/overview")
    def overview() -> Response:
        return reply(lab.overview())

    @routes.get("/versions")
    def versions() -> Response:
        return reply(lab.versions())

    @routes.get("/documents")
    def documents(q: str = "") -> Response:
        return reply(lab.documents.named(q))

    @routes.get("/passage")
    def passage(doc: str, start: asks.Offset | None = None, end: asks.Offset | None = None) -> Response:
        return reply(lab.documents.read(doc, start, end))

    @routes.get("/picture")
    def picture(doc: str, mask: bool = False) -> Response:
        return Response(picture_png(lab.confined, doc, mask=mask), media_type="image/png")


def _add_searching(routes: APIRouter, lab: Lab) -> None:
    @routes.get("/search")
    def search(asked: Question) -> Response:
        return reply(shown_ranking(lab.setups.search(asked.asked, asked.setup), lab.setups.method(asked.setup)))

    @routes.get("/explain")
    def explain(asked: Question) -> Response:
        return reply(why.explain(lab.setups, asked.setup, asked.asked, asked.doc))

    @routes.get("/why")
    def why_not(asked: Question) -> Response:
        return reply(why.why(lab.setups, lab.documents, asked.setup, asked.asked, asked.doc, asked.against))


def _add_cases(routes: APIRouter, lab: Lab) -> None:
    @routes.get("/cases")
    def listed(asked: Measured) -> Response:
        held = lab.casebook.cases()
        found = summary(lab.scores, held, asked.setup, asked.baseline_setup, asked.split)
        waiting = by_need(lab.confined.current(), [case for case in held[: limits.LAB_CASES] if not case.labelled])
        needs = {case.id: place for place, case in enumerate(waiting)}
        return reply(found | {"cases": [row | {"need": needs.get(row["id"])} for row in found["cases"]]})

    @routes.get("/asked")
    def logged() -> Response:
        return reply([heading_of(case) | {"history": case.history} for case in lab.to_label()])

    @routes.get("/case")
    def case(asked: Measured) -> Response:
        shown = cases.detail(lab.casebook, lab.setups, asked.case, asked.question, asked.setup, asked.baseline_setup)
        return reply(shown | {"found": lab.documents.find(asked.find) if asked.find.strip() else None})


def _saved(saved: Saved) -> Response:
    return reply({"case": saved.case and saved.case.id, "undo": saved.undo})


def _add_changes(routes: APIRouter, lab: Lab) -> None:
    editor = lab.editor

    @routes.post("/grade")
    def grade(change: asks.Grade) -> Response:
        return _saved(editor.grade(change.shown, change.doc_id, change.grade))

    @routes.post("/add-span")
    def add_span(change: asks.Span) -> Response:
        return _saved(editor.add_span(change.shown, change.label, alternative=change.alternative))

    @routes.post("/remove-span")
    def remove_span(change: asks.Span) -> Response:
        return _saved(editor.remove_span(change.shown, change.label))

    @routes.post("/unanswerable")
    def unanswerable(change: asks.Unanswerable) -> Response:
        return _saved(editor.set_unanswerable(change.shown, change.unanswerable))

    @routes.post("/split")
    def split(change: asks.Split) -> Response:
        return _saved(editor.set_split(change.shown, change.split))

    @routes.post("/rename")
    def rename(change: asks.Renaming) -> Response:
        return _saved(editor.rename(change.shown, change.query))

    @routes.post("/accept")
    def accept(change: asks.Change) -> Response:
        return _saved(editor.accept(change.shown))

    @routes.post("/delete")
    def delete(change: asks.Change) -> Response:
        return _saved(editor.delete(change.shown))

    @routes.post("/undo")
    def undo(change: asks.Undo) -> Response:
        return _saved(editor.undo(change.token))


def _add_improving(routes: APIRouter, lab: Lab) -> None:
    @routes.get("/improve")
    def status() -> Response:
        return reply(lab.improving.status())

    @routes.post("/improve/start")
    def start(settings: asks.Improve) -> None:
        lab.improving.start(settings.setup, models=settings.models)

    @routes.post("/improve/stop")
    def stop() -> None:
        lab.improving.job.stop()

    @routes.post("/improve/apply")
    def apply() -> None:
        lab.improving.apply()


def _add_audit(routes: APIRouter, lab: Lab) -> None:
    @routes.get("/audit")
    def status() -> Response:
        return reply(lab.auditing.status())

    @routes.post("/audit/start")
    def start() -> None:
        lab.auditing.start()

    @routes.post("/audit/stop")
    def stop() -> None:
        lab.auditing.job.abandon()


def _add_learning(routes: APIRouter, lab: Lab) -> None:
    learning = lab.learning
    actions = {"train": learning.train, "step": learning.step, "pause": learning.pause, "reset": learning.reset}

    @routes.get("/learning")
    def status(q: str = "", k: K | None = None, chunk: str = "") -> Response:
        return reply(learning.status(q, k, lab.setups.index(Setup(chunk=chunk))))

    @routes.post("/learning")
    def order(given: asks.Order) -> None:
        learning.rate = given.rate or learning.rate
        if given.action:
            actions[given.action]()

    @routes.get("/model")
    def model() -> Response:
        return Response(learning.model_file().read_bytes(), media_type="application/octet-stream")

    @routes.get("/parameters")
    def parameters() -> Response:
        return reply(learning.export())

    @routes.get("/bm25")
    def bm25(asked: Annotated[asks.HandCheck, Query()]) -> Response:
        return reply(hand_checks(**vars(asked)))

    @routes.get("/similarities")
    def similarities(x: Coordinate, y: Coordinate) -> Response:
        return reply(compare_similarities((x, y)))
