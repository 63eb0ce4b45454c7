"""What every request passes before a route sees it, and the headers that every reply carries."""

import asyncio
import hmac
import ipaddress
import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whyrank import limits

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?")
_OPEN = re.compile(
    r"/|/static/[\w-]+\.\w+|/healthz"
)  # These hold no data, and the page must load to ask for the token.
_LAB = "/api/lab/"
_OF_THE_LOG = (f"{_LAB}audit", f"{_LAB}asked")  # They repeat what other people asked.
_WORKING = 4  # Requests of the public API at once. More would only share the interpreter.
_WAITING = 64
_LONGEST_WAIT = 2.0  # Seconds.


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)
    loopback: bool = True  # Elsewhere the machine's names are unknown, and the token does the work of the Host check.
    lab_token: str | None = field(default=None, repr=False)  # Where there is no token, the lab needs this one to write.
    origins: tuple[str, ...] = ()  # Whose pages may call the public API.


def refusal(status: int, message: str) -> JSONResponse:
    """The one shape of every error."""
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access
        self._turns, self._waiting = asyncio.Semaphore(_WORKING), 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if refused := self._objection(scope):
            return await refused(scope, receive, send_with_headers)
        body = await _bounded_body(receive)
        if body is None:
            return await _too_large()(scope, receive, send_with_headers)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        if _OPEN.fullmatch(scope["path"]) or scope["path"].startswith(_LAB):
            return await self.app(scope, replay, send_with_headers)
        if not await self._gets_a_turn():
            return await refusal(429, "The server is busy. Try again in a second.")(scope, receive, send_with_headers)
        held: list[Message] = []

        async def hold(message: Message) -> None:
            held.append(message)

        try:
            await self.app(scope, replay, hold)
        finally:
            self._turns.release()  # Before the reply is sent, so that a slow client keeps no turn.
            for message in held:
                await send_with_headers(message)

    async def _gets_a_turn(self) -> bool:
        if self._waiting >= _WAITING:
            return False
        self._waiting += 1
        try:
            async with asyncio.timeout(_LONGEST_WAIT):
                return await self._turns.acquire()
        except TimeoutError:
            return False
        finally:
            self._waiting -= 1

    def _objection(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if self.access.loopback and not _names_loopback(host):
            return refusal(403, "The Host header does not name this machine. Use 127.0.0.1 or localhost.")
        of_the_lab = scope["path"].startswith(_LAB)
        allowed = not of_the_lab and "origin" in headers and {"*", headers["origin"].lower()} & {*self.access.origins}
        if _is_foreign(headers, host) and not allowed:
            return refusal(403, "Pages of another origin may call only the public API, and only by --allow-origin.")
        if len(scope["raw_path"]) + len(scope["query_string"]) > limits.URL_BYTES:
            return refusal(414, f"The URL is longer than the limit of {limits.URL_BYTES:,} bytes. Shorten the query.")
        is_private = scope["method"] not in ("GET", "HEAD") or scope["path"] in _OF_THE_LOG
        if of_the_lab and is_private and not _bears(headers, self.access.lab_token):
            return refusal(401, "This needs the lab's token. Open the address that `whyrank serve` printed.")
        if not _OPEN.fullmatch(scope["path"]) and not _bears(headers, self.access.token):
            return refusal(401, "This server needs its token. Send the header: Authorization: Bearer TOKEN")
        return _too_large() if int(headers.get("content-length", 0)) > limits.BODY_BYTES else None


def _bears(headers: Headers, token: str | None) -> bool:
    if token is None:
        return True
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return hmac.compare_digest(given.strip().encode(), token.encode()) and scheme.lower() == "bearer"


def _names_loopback(host: str) -> bool:
    """Any other name may be one that a hostile site has pointed here. Any port will do, for the sake of tunnels."""
    parts = _HOST.fullmatch(host)
    name = (parts[1] or parts[2]) if parts else ""
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _is_foreign(headers: Headers, host: str) -> bool:
    if origin := headers.get("origin"):
        return origin.lower() not in (f"http://{host}", f"https://{host}")
    # A browser sends no Origin when a page loads an image or a script. Following a link is harmless.
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"


def _too_large() -> JSONResponse:
    return refusal(413, f"The body is larger than the limit of {limits.BODY_BYTES:,} bytes. Send less.")


async def _bounded_body(receive: Receive) -> bytes | None:
    """None once it passes the limit. A chunked body states no length, so it is counted as it comes."""
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if len(body) > limits.BODY_BYTES:
            return None
        if not message.get("more_body"):
            return bytes(body)
