import json
import signal
import socket
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner

from whyrank.cli.main import cli


@pytest.fixture
def target(tmp_path, notes, monkeypatch):
    monkeypatch.delenv("WHYRANK_TOKEN", raising=False)
    (tmp_path / "notes.jsonl").write_text("\n".join(map(json.dumps, notes)))
    return str(tmp_path / "notes.jsonl")


def refusal(*arguments, token=None):
    result = CliRunner().invoke(cli, ["serve", *arguments], env={"WHYRANK_TOKEN": token})
    assert result.exit_code == 2
    return result.stderr


def test_port_0_prints_the_address_and_an_interrupt_ends_it_quietly(target):
    command = [sys.executable, "-m", "whyrank", "serve", target, "--port", "0", "--where", "room=front"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address, _, token = server.stdout.readline().split()[-1].partition("/#token=")
            assert address.startswith("http://127.0.0.1:") and len(token) >= 16
            hits = httpx.get(f"{address}/api/search?q=kiln", trust_env=False, timeout=30).json()["hits"]
            server.send_signal(signal.SIGINT)
            assert (server.wait(30), [hit["id"] for hit in hits]) == (0, ["glaze"])
            assert "Traceback" not in server.stderr.read()
        finally:
            server.kill()


def test_a_taken_port_is_named(target):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in refusal(target, "--port", str(port))


def test_binding_elsewhere_needs_a_long_token(target, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it must refuse before it binds"))
    assert "needs a token" in refusal(target, "--host", "0.0.0.0")
    assert "at least 16" in refusal(target, "--host", "0.0.0.0", token="short")


def test_a_fault_in_the_policy_or_a_method_shows_at_start(target):
    assert 'No document has the field "rom"' in refusal(target, "--port", "0", "--where", "rom=front")
    assert "absent.txt" in refusal(target, "--port", "0", "--method", "bm25(synonyms=absent.txt)")
