"""The application: routes, the page's files, and errors as JSON."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse, Response
from starlette.types import ASGIApp

from whyrank.access.confined import Confined
from whyrank.errors import InputError, WhyrankError
from whyrank.web import api
from whyrank.web.guards import Access, Guard, refusal
from whyrank.web.schemas import Refusal

if TYPE_CHECKING:
    from whyrank.web.lab.session import Lab

STATIC = Path(__file__).with_name("static")
# Stated here, since the system's table may call a module text/plain, which a browser refuses to run.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def create_app(confined: Confined, access: Access, lab: "Lab | None" = None) -> ASGIApp:
    """Without a lab, nothing can be written but the query log."""
    app = FastAPI(
        title="whyrank",
        version=version("whyrank"),
        description="Search an index, and explain its scores. With a token, send `Authorization: Bearer TOKEN`.",
        docs_url=None,  # FastAPI's pages load their scripts from elsewhere.
        redoc_url=None,
        responses={"4XX": {"model": Refusal, "description": "What is wrong with the request, and what to do."}},
    )
    app.include_router(api.router(confined, shipped=not lab))
    if lab:
        _add_lab(app, lab)
    for kind in (WhyrankError, OSError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    guarded = Guard(app, access)
    if not access.origins:
        return guarded
    return CORSMiddleware(guarded, access.origins, ("GET", "POST"), ("Authorization",), expose_headers=["Retry-After"])


def _add_lab(app: FastAPI, lab: "Lab") -> None:
    from whyrank.web.lab import routes
    from whyrank.web.lab.editing import StaleError

    app.include_router(routes.router(lab), include_in_schema=False)
    app.add_exception_handler(StaleError, lambda _, error: refusal(409, str(error)))
    files = {path.name: path for path in STATIC.iterdir() if path.suffix in MEDIA_TYPES}

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], media_type=MEDIA_TYPES[files[name].suffix])


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return refusal(400, " ".join(map(_said, error.errors()[:5])))
    if isinstance(error, HTTPException):
        return refusal(error.status_code, f"{error.detail}. The routes are listed at /openapi.json.")
    return refusal(400 if isinstance(error, InputError) else 503, str(error))


def _said(fault: Mapping[str, Any]) -> str:
    place = next(part for part in reversed(fault["loc"]) if isinstance(part, str))[:100]
    return f"{place}: {fault['msg'].removeprefix('Value error, ').removesuffix('.')}."
