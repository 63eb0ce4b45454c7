"""A server on a thread of its own, for as long as a block of code runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from whyrank.web.app import create_app
from whyrank.web.server import address_of, create_server, listen
from whyrank.workbench.lab.session import Lab


@contextmanager
def serving(lab: Lab, *, token: str | None = None) -> Iterator[str]:
    """Yields the address, on a free port of this machine. A request that comes early waits in the socket's queue."""
    listener, access = listen("127.0.0.1", 0, token)
    with listener, lab:
        server = create_server(create_app(lab, access))
        thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
        address = address_of(listener)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
