"""The public API."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response

from whyrank.search.selection import OPTIONS
from whyrank.web import schemas
from whyrank.web.lab.session import Lab
from whyrank.web.schemas import reply


def router(lab: Lab) -> APIRouter:
    routes, confined = APIRouter(prefix="/api"), lab.confined

    @routes.get("/search", response_model=schemas.Ranking, operation_id="search")
    def search(asked: Annotated[schemas.Search, Query()]) -> Response:
        """Rank chunks for a query, with the terms that made each score."""
        options = {name: getattr(asked, name) for name in OPTIONS}
        ranking = confined.search(asked.q, asked.k or lab.k, method=asked.method, where=asked.rules, **options)
        facets = {field: ranking.facets(field) for field in dict.fromkeys(asked.facet) if field.strip()}
        return reply(ranking.to_dict() | ({"facets": facets} if facets else {}))

    @routes.get("/explain", response_model=schemas.Explanation, operation_id="explain")
    def explain(asked: Annotated[schemas.Explain, Query()]) -> Response:
        """A score's arithmetic, and why a document was not returned."""
        k, doc_id, against = asked.k or lab.k, asked.doc or None, asked.against or None
        return reply(confined.explain(asked.q, doc_id, k=k, method=asked.method, where=asked.rules, against=against))

    @routes.get("/info", response_model=schemas.Info, operation_id="info")
    def info() -> Response:
        """The index's size, settings and version, and the server's policy and methods."""
        return reply(confined.info())

    return routes
