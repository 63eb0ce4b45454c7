"""The public API. What reads takes its parameters from a URL, or from a JSON body."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from starlette.responses import Response

from whyrank import limits
from whyrank.access.confined import Confined
from whyrank.errors import InputError, WhyrankError
from whyrank.search.results import Ranking
from whyrank.search.selection import DEFAULT_K, NO_BUDGET, OPTIONS
from whyrank.web import schemas
from whyrank.web.guards import refusal
from whyrank.web.schemas import reply


def router(confined: Confined, *, shipped: bool) -> APIRouter:
    """In a `shipped` service, a request's `where` may be a user's permission, and so hides what it excludes."""
    routes = APIRouter()

    def reads(request: Any, response: Any) -> Callable[[Callable[[Any], object]], None]:
        def add(answer: Callable[[Any], object]) -> None:
            def get(asked: Annotated[request, Query()]) -> Response:
                return reply(answer(asked))

            def post(asked: Annotated[request, Body()]) -> Response:
                return reply(answer(asked))

            name = answer.__name__
            described: dict[str, Any] = {"response_model": response, "summary": name, "description": answer.__doc__}
            routes.get(f"/api/{name}", operation_id=name, **described)(get)
            routes.post(f"/api/{name}", operation_id=f"{name}_by_post", **described)(post)

        return add

    def k_of(asked: schemas.Asked) -> int:
        return min(int(confined.setup.get("k", asked.k, DEFAULT_K)), limits.SERVED_K)

    def ranked(asked: schemas.Searched, k: int, **instead: Any) -> Ranking:
        options = {name: getattr(asked, name) for name in OPTIONS} | instead
        return confined.search(asked.q, k, method=asked.method, where=asked.rules, history=asked.turns, **options)

    @reads(schemas.Search, schemas.Ranking)
    def search(asked: schemas.Search) -> dict[str, Any]:
        """Rank chunks for a query, with the terms that made each score."""
        if (asked.offset or 0) >= limits.SERVED_K:
            raise InputError(f"The pages end after {limits.SERVED_K:,} hits. Narrow the search instead.")
        end = min((asked.offset or 0) + k_of(asked), limits.SERVED_K)
        ranking = ranked(asked, end)
        found = ranking.to_dict(offset=asked.offset or 0)
        if asked.offset is not None:
            found["next_offset"] = end if len(ranking) == end < limits.SERVED_K else None
        facets = {field: ranking.facets(field) for field in dict.fromkeys(asked.facet) if field.strip()}
        return found | ({"facets": facets} if facets else {})

    @reads(schemas.Prompt, schemas.Context)
    def context(asked: schemas.Prompt) -> dict[str, Any]:
        """The text for a prompt: the hits and their neighbours, merged and cited, within a budget of words."""
        ranking, setup = ranked(asked, k_of(asked), budget=NO_BUDGET), confined.setup
        built = ranking.context(
            budget=setup.get("budget", asked.budget), neighbours=setup.get("context", asked.neighbours, 0)
        )
        return ({"id": ranking.id} if ranking.id else {}) | ranking.described() | built.to_dict()

    @reads(schemas.Explain, schemas.Explanation)
    def explain(asked: schemas.Explain) -> object:
        """A score's arithmetic, and why a document was not returned."""
        asking = {"k": k_of(asked), "where": asked.rules, "history": asked.turns, "against": asked.against or None}
        return confined.explain(asked.q, asked.doc or None, method=asked.method, hiding=shipped, **asking)

    @routes.post("/api/feedback", response_model=schemas.Done, operation_id="feedback")
    def feedback(given: schemas.Feedback) -> Response:
        """Record a thumb or a click against a logged search. The server must have been started with --log."""
        confined.current().feedback(given.id, thumb=given.thumb, click=given.click)
        return reply({"ok": True})

    @routes.get("/api/info", response_model=schemas.Info, operation_id="info")
    def info() -> Response:
        """The index's size, settings and version, and the server's policy and methods."""
        return reply(confined.info())

    @routes.get("/healthz", response_model=schemas.Done, operation_id="health")
    @routes.head("/healthz", include_in_schema=False)
    def health() -> Response:
        """200 while the index can be searched, and 503 otherwise. It needs no token, so it says no more than that."""
        try:
            confined.current()
        except (WhyrankError, OSError):
            return refusal(503, "The index cannot be searched. A search says why.")
        return reply({"ok": True})

    return routes
