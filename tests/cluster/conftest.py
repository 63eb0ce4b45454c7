"""Publishing to the shared node, and a proxy that can stand in front of it."""

import json
import shutil
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import whyrank
from whyrank.cluster import client, publishing, view
from whyrank.cluster.address import parse_address
from whyrank.cluster.publishing import Publisher
from whyrank.search import models
from whyrank.search.index import bind, carried_setup, resources_of


@pytest.fixture(scope="session", autouse=True)
def no_credentials_and_no_waiting():
    with pytest.MonkeyPatch.context() as patch:
        for variable in (client.USER, client.PASSWORD, client.CA):
            patch.delenv(variable, raising=False)
        patch.setattr(view, "FOLLOW_SECONDS", 0)
        patch.setattr(publishing, "_READERS_SECONDS", 0)
        yield


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def api(node):
    return client.Client(parse_address(f"{node}/any")).request


@pytest.fixture(scope="session")
def publish():
    def publish(index, url, method="bm25", full=False, **options):
        """The published index. What the command would report is then in `publish.facts`."""
        publish.facts = models.publish(
            Publisher(parse_address(url), **options), bind(index, method), carried_setup(index), full=full
        )
        return whyrank.Index.open(url, encoder=resources_of(index).encoder)

    return publish


@pytest.fixture(scope="session")
def installed():
    """Run the installed command."""

    def run(*arguments, status=0):
        command = [shutil.which("whyrank", path=Path(sys.executable).parent), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, reply = self.server.handle(self)
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def forward(self, body=None):
        connection = HTTPConnection(self.server.node)
        connection.request(self.command, self.path, body or self.body, {"content-type": self.headers["content-type"]})
        response = connection.getresponse()
        status, reply = response.status, json.load(response)
        connection.close()
        return status, reply

    def log_message(self, *arguments):
        pass


@pytest.fixture
def proxy(node, monkeypatch):
    """`proxy(handle)` gives a URL. `handle(request)` returns a status and a reply, such as `request.forward()`."""
    monkeypatch.setattr(client, "_PAUSES", (0.01,) * 5)
    with ExitStack() as stack:

        def start(handle, tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Relay))
            server.handle, server.node = handle, urlsplit(node).netloc
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            stack.callback(server.shutdown)
            return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"

        yield start
