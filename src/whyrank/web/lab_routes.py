"""The routes that the page uses beside the public ones. They may change with the page."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field
from starlette.responses import Response

from whyrank.evaluation.spans import SpanLabel
from whyrank.web.schemas import K, Ranked, Strict, reply
from whyrank.workbench.lab.cases import Setup
from whyrank.workbench.lab.pictures import picture_png
from whyrank.workbench.lab.session import Lab
from whyrank.workbench.lab.vectors import compare_similarities

Offset = Annotated[int, Field(ge=0)]
Coordinate = Annotated[float, Query(ge=-100, le=100)]


class Measured(Ranked):
    chunk: str = ""
    budget: int | None = Field(None, ge=1)
    case: str = ""
    q: str = ""
    doc: str = ""

    @property
    def setup(self) -> Setup:
        return Setup(method=self.method, where=self.rules, chunk=self.chunk, k=self.k, budget=self.budget)


class Label(Strict):
    case: str = ""
    q: str = ""
    doc_id: str


class Grade(Label):
    grade: int | None


class NewSpan(Label):
    start: Offset
    end: Offset
    quote: str


class SavedSpan(Label):
    start: Offset | None
    end: Offset | None
    quote: str | None


class Order(Strict):
    action: Literal["train", "step", "pause", "reset"] | None = None
    rate: float | None = Field(None, gt=0, le=1e6)


def router(lab: Lab) -> APIRouter:
    routes = APIRouter(prefix="/api/lab")
    for add in (_add_documents, _add_cases, _add_learning):
        add(routes, lab)
    return routes


def _add_documents(routes: APIRouter, lab: Lab) -> None:
    @routes.get("/overview")
    def overview() -> Response:
        return reply(lab.overview())

    @routes.get("/version")
    def version() -> Response:
        return reply(lab.confined.view().version)

    @routes.get("/ids")
    def ids(q: str = "") -> Response:
        return reply(lab.document_ids(q))

    @routes.get("/passage")
    def passage(doc: str) -> Response:
        return reply(lab.passage(doc))

    @routes.get("/picture")
    def picture(doc: str, mask: bool = False) -> Response:
        return Response(picture_png(lab.confined, doc, mask=mask), media_type="image/png")


def _add_cases(routes: APIRouter, lab: Lab) -> None:
    book = lab.casebook

    @routes.get("/cases")
    def cases(asked: Annotated[Measured, Query()]) -> Response:
        return reply(lab.cases.summary(asked.setup))

    @routes.get("/case")
    def case(asked: Annotated[Measured, Query()]) -> Response:
        return reply(lab.cases.detail(book.find(asked.case, asked.q), asked.setup))

    @routes.get("/explain")
    def explain(asked: Annotated[Measured, Query()]) -> Response:
        return reply(lab.cases.explain(asked.q, asked.doc, asked.setup))

    @routes.post("/grade")
    def grade(label: Grade) -> None:
        book.grade(book.find(label.case, label.q), label.doc_id, label.grade)

    @routes.post("/add-span")
    def add_span(span: NewSpan) -> None:
        book.add_span(book.find(span.case, span.q), span.doc_id, span.start, span.end, span.quote)

    @routes.post("/remove-span")
    def remove_span(span: SavedSpan) -> None:
        label = SpanLabel(span.doc_id, span.quote, span.start, span.end)
        book.remove_span(book.find(span.case, span.q), label)


def _add_learning(routes: APIRouter, lab: Lab) -> None:
    learning = lab.learning
    actions = {"train": learning.train, "step": learning.step, "pause": learning.pause, "reset": learning.reset}

    @routes.get("/learning")
    def status(q: str = "", k: K | None = None) -> Response:
        return reply(learning.status(q, k))

    @routes.post("/learning")
    def order(given: Order) -> None:
        learning.rate = given.rate or learning.rate
        if given.action:
            actions[given.action]()

    @routes.get("/parameters")
    def parameters() -> Response:
        return reply(learning.export())

    @routes.get("/similarities")
    def similarities(x: Coordinate, y: Coordinate) -> Response:
        return reply(compare_similarities((x, y)))
