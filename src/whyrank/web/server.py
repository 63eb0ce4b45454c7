"""Taking a port, and serving on it."""

import errno
import ipaddress
import re
import secrets
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

import uvicorn
from starlette.types import ASGIApp

from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.web.app import create_app
from whyrank.web.guards import Access

if TYPE_CHECKING:
    from whyrank.web.lab.session import Lab

TOKEN_VARIABLE = "WHYRANK_TOKEN"
SHORTEST_TOKEN = 16
_MAKE_TOKEN = f'export {TOKEN_VARIABLE}=$(python -c "import secrets; print(secrets.token_urlsafe())")'


def listen(host: str, port: int, token: str | None, origins: Sequence[str] = ()) -> tuple[socket.socket, Access]:
    """A listening socket, and who may use it. Nothing is bound beyond this machine without a token."""
    token = (token or "").strip() or None
    if token and (len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable())):
        raise InputError(f"{TOKEN_VARIABLE} needs at least {SHORTEST_TOKEN} ASCII characters. Run: {_MAKE_TOKEN}")
    allowed = tuple(map(_origin, origins))
    try:
        # Sorted, so that a name with addresses of both kinds gives its IPv4 one.
        family, *_, address = min(socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError) as error:
        raise InputError(f'--host "{host}" is not an address. Give one of this machine, such as 127.0.0.1.') from error
    loopback = ipaddress.ip_address(address[0]).is_loopback
    if not loopback and not token:
        raise InputError(f"--host {host} lets other machines in, so it needs a token. Run: {_MAKE_TOKEN}")
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is taken. Choose another with --port, or any free one with --port 0."
            ) from error
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port.") from error
    # Connections inherit this. Without it, a reply's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, Access(token, loopback, None if token else secrets.token_urlsafe(SHORTEST_TOKEN), allowed)


def _origin(written: str) -> str:
    """As a browser sends it."""
    origin = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", written.strip().lower().removesuffix("/"))
    if not re.fullmatch(r"\*|https?://[\w.:\[\]-]+", origin):
        raise InputError(
            f'--allow-origin "{written}" is no origin. Give a scheme and a host, as in https://example.com.'
        )
    return origin


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(app: ASGIApp) -> uvicorn.Server:
    # h11 bounds the size of a request's head, which uvicorn's other parser does not.
    config = uvicorn.Config(
        app, http="h11", ws="none", lifespan="off", log_level="error", server_header=False, timeout_graceful_shutdown=3
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket) -> None:
    with suppress(KeyboardInterrupt):
        create_server(app).run([listener])


# A server on a thread of its own, for as long as a block of code runs.


@contextmanager
def serving(
    confined: Confined, lab: "Lab | None" = None, *, token: str | None = None, origins: Sequence[str] = ()
) -> Iterator[tuple[str, Access]]:
    """Yields the address, on a free port of this machine. A request that comes early waits in the socket's queue."""
    listener, access = listen("127.0.0.1", 0, token, origins)
    with listener, lab or nullcontext():
        server = create_server(create_app(confined, access, lab))
        thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
        address = address_of(listener)
        thread.start()
        try:
            yield address, access
        finally:
            server.should_exit = True
            thread.join()
