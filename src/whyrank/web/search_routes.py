"""The public API."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response

from whyrank.web import schemas
from whyrank.web.schemas import reply
from whyrank.workbench.lab.session import Lab


def router(lab: Lab) -> APIRouter:
    routes, confined = APIRouter(prefix="/api"), lab.confined

    @routes.get("/search", response_model=schemas.Ranking, operation_id="search")
    def search(asked: Annotated[schemas.Search, Query()]) -> Response:
        """Rank chunks for a query, with the terms that made each score."""
        k, budget = asked.k or lab.k, asked.budget
        ranking = confined.search(
            asked.q, k, method=asked.method, where=asked.rules, budget=budget, collapse=asked.collapse
        )
        return reply(ranking.to_dict())

    @routes.get("/explain", response_model=schemas.Explanation, operation_id="explain")
    def explain(asked: Annotated[schemas.Explain, Query()]) -> Response:
        """A score's arithmetic, and why a document was not returned."""
        k = asked.k or lab.k
        return reply(confined.explain(asked.q, asked.doc or None, k=k, method=asked.method, where=asked.rules))

    @routes.get("/info", response_model=schemas.Info, operation_id="info")
    def info() -> Response:
        """The index's size, settings and version, and the server's policy and methods."""
        return reply(confined.info())

    return routes
