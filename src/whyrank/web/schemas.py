"""The shapes of requests and replies, for checking the first and for the OpenAPI description of both."""

from typing import Annotated, Any, Literal

import msgspec
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from starlette.responses import Response

from whyrank import limits
from whyrank.errors import InputError
from whyrank.index.policy import parse_policy

K = Annotated[int, Field(ge=1, le=limits.SERVED_K)]


def reply(value: object) -> Response:
    """Encoded as the command line's --json is, so that the two never differ."""
    return Response(msgspec.json.encode(value), media_type="application/json")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt `where` must not pass for no policy.


class Ranked(Strict):
    k: K | None = Field(None, description="How many hits: 10, unless the server's setup has another k.")
    method: str = Field("", description="One of the `methods` of /api/info, perhaps with numbers: bm25(k1=1.5).")
    where: list[str] = Field(
        [],
        max_length=limits.SERVED_RULES,
        description="Rules such as year>=2020, added to the server's policy. A JSON body may give an object instead.",
    )

    @field_validator("where", mode="before")
    @classmethod
    def _as_rules(cls, where: Any) -> Any:
        where = [where] if isinstance(where, str | dict) else where or []
        if not isinstance(where, list):
            return where
        return [rule for each in where for rule in (parse_policy(each).rules() if isinstance(each, dict) else [each])]

    @field_validator("k", "budget", "offset", "neighbours", mode="before", check_fields=False)
    @classmethod
    def _blank_is_absent(cls, value: object) -> object:
        return None if value == "" else value

    @property
    def rules(self) -> list[str]:
        return [rule for rule in self.where if rule.strip()]


class Asked(Ranked):
    q: str = Field(max_length=limits.URL_BYTES, description="The query. A JSON body may call it `query`.")
    history: Any = Field(None, description='Earlier turns, oldest first, as JSON: [{"role": "user", "content": "…"}].')

    @model_validator(mode="before")
    @classmethod
    def _query_is_q(cls, given: Any) -> Any:
        if isinstance(given, dict) and "query" in given and "q" not in given:
            return {"q" if name == "query" else name: value for name, value in given.items()}
        return given

    @property
    def turns(self) -> Any:
        try:
            return msgspec.json.decode(self.history or "null") if isinstance(self.history, str) else self.history
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            raise InputError(f"history is not JSON: {error}.") from error


class Options(Strict):
    """One field for each of `SearchOptions`."""

    budget: int | None = Field(None, ge=1, description="Stop before the hit that would pass so many words.")
    collapse: bool | None = Field(None, description="One hit for near-duplicates.")


class Searched(Asked, Options):
    pass


class Prompt(Searched):
    neighbours: int | None = Field(None, ge=0, le=limits.TOOL_HITS, description="Chunks on each side of a hit.")


class Search(Searched):
    offset: int | None = Field(None, ge=0, description="Leave out so many hits. The reply then has `next_offset`.")
    facet: list[str] = Field([], max_length=limits.SERVED_RULES, description="Count the matching documents by a field.")


class Explain(Asked):
    doc: str = Field("", description="The id of a document or chunk, returned or not. By default, the best hit.")
    against: str = Field("", description="The id of a second document or chunk, to set beside it.")


class Feedback(Strict):
    id: str = Field(description="As a reply of /api/search or /api/context gave it.")
    thumb: Literal["up", "down"] | None = None
    click: str | None = Field(None, description="The id of the hit that was opened.")


class Done(BaseModel):
    ok: bool


class Refusal(BaseModel):
    error: str


class Term(BaseModel):
    term: str
    score: float


class Hit(BaseModel):
    rank: int
    id: str
    doc_id: str
    start: int
    end: int
    score: float = Field(description="It orders the hits of one search, and is no probability.")
    title: str
    lead: str = Field(description="What the text needs in order to be read alone: title, headings, table header.")
    text: str
    metadata: dict[str, Any]
    citation: str
    matches: list[tuple[int, int]] = Field(description="Offsets into the document's text, in code points.")
    terms: list[Term] = Field(description="The largest contributions to the score.")


class Support(BaseModel):
    weak: bool = Field(description="Whether the documents seem to hold no answer.")
    value: float = Field(description="Higher is better supported. It is no probability.")
    why: str


class Answered(BaseModel):
    id: str | None = Field(None, description="For /api/feedback, if the server keeps a log.")
    query: str
    method: str
    index_version: str
    policy: list[str]
    support: Support


class Context(Answered):
    text: str = Field(description="The passages, each under a numbered citation.")
    passages: list[dict[str, Any]]
    size: int = Field(description="In words.")


class Ranking(Answered):
    unknown_terms: list[str]
    suggestions: dict[str, str] = Field(description="Unknown words, each with the word that was probably meant.")
    corrections: dict[str, str] = Field(description="Typed words, each with what was searched instead.")
    approximate: bool = Field(description="Whether the search may have passed over a better hit.")
    reason: str | None = Field(description="Why there are no hits, or why their order means nothing.")
    hits: list[Hit]
    next_offset: int | None = Field(None, description="Where the next page starts; null if there can be none.")
    facets: dict[str, dict[str, int]] = Field({}, description="For each `facet`, the documents that have each value.")


class ExplainedTerm(Term):
    tf: float
    df: int
    idf: float
    working: str
    source: str


class Explanation(BaseModel):
    query: str
    method: str
    index_version: str
    id: str | None
    doc_id: str | None
    rank: int | None
    cause: str | None = Field(description="Why it is not among the first k; null if it is.")
    why: str
    score: float
    terms: list[ExplainedTerm]
    steps: list[str]
    statistics: dict[str, Any]
    unknown_terms: list[str]
    citation: str
    text: str
    stages: list[dict[str, Any]] = Field(description="For each stage: `stage`, and the `rank` and `score` there.")
    facts: dict[str, Any] = Field(description="The evidence for the cause, as data.")
    remedies: list[dict[str, Any]] = Field(description="Cheap changes tried on a miss: `change`, `rank` and `found`.")
    against: "Explanation | None"
    gap: dict[str, Any] | None = Field(description="Its score less that of `against`: `score`, `terms` and `why`.")


class Info(BaseModel):
    documents: int | None = Field(None, description="Absent for a cluster under a policy, as `terms` is.")
    chunks: int
    terms: int | None = None
    index_version: str
    policy: list[str]
    methods: list[str]
