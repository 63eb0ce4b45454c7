"""The shapes of the page's own requests."""

from typing import Annotated, Any, Literal

from pydantic import Field, Json

from whyrank.evaluation.spans import SpanLabel
from whyrank.search.pipeline.query import Asked, Query, as_query, asked_after
from whyrank.search.selection import SearchOptions
from whyrank.web.lab.editing import Shown
from whyrank.web.lab.setups import Setup
from whyrank.web.schemas import Options, Ranked, Strict

Offset = Annotated[int, Field(ge=0)]


class Settings(Ranked, Options):
    chunk: str = ""
    analyzer: str = ""
    title_weight: int | None = None

    @property
    def setup(self) -> Setup:
        indexing: dict[str, Any] = {"chunk": self.chunk, "analyzer": self.analyzer, "title_weight": self.title_weight}
        options = SearchOptions.among(vars(self))
        return Setup(method=self.method, where=tuple(self.rules), k=self.k, options=options, **indexing)


class Question(Settings):
    q: str = ""
    doc: str = ""
    against: str = ""
    earlier: list[str] = Field([])  # The questions before it.
    history: Json[Any] | None = None  # Or the turns of a case.

    @property
    def asked(self) -> Asked:
        return asked_after(self.q, self.history or [("user", question) for question in self.earlier])


class Improve(Settings):
    models: bool = False


class Measured(Settings):
    baseline: Json[Settings] | None = None
    case: str = ""
    q: str = ""
    history: Json[Any] | None = None
    find: str = ""
    split: str = ""

    @property
    def question(self) -> Query:
        return as_query(asked_after(self.q, self.history))

    @property
    def baseline_setup(self) -> Setup | None:
        return self.baseline.setup if self.baseline else None


class Change(Strict):
    case: str = ""
    q: str = ""
    seen: str = ""
    history: list[Any] = Field([])

    @property
    def shown(self) -> Shown:
        return Shown(self.case, self.q, self.seen, as_query(asked_after("", self.history)).history)


class Grade(Change):
    doc_id: str
    grade: int | None


class Span(Change):
    doc_id: str
    start: Offset | None
    end: Offset | None
    quote: str | None
    alternative: bool = False

    @property
    def label(self) -> SpanLabel:
        return SpanLabel(self.doc_id, self.quote, self.start, self.end)


class Unanswerable(Change):
    unanswerable: bool


class Split(Change):
    split: str


class Renaming(Change):
    query: str


class Undo(Strict):
    token: str


class Order(Strict):
    action: Literal["train", "step", "pause", "reset"] | None = None
    rate: float | None = Field(None, gt=0, le=1e6)


class HandCheck(Strict):
    df: int
    tf: int = Field(ge=1, le=1000)
    length: int = Field(ge=1, le=1000)
    k1: float
    b: float
