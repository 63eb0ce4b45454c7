"""The one cluster that all tests share, started through scripts/cluster.py when the first needs it.

While you work, keep a node running and name its URL in WHYRANK_TEST_NODE.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Nodes:
    def __init__(self, folder, prefix):
        self.folder, self.prefix = folder, prefix

    def script(self, *arguments):
        command = [sys.executable, ROOT / "scripts/cluster.py", "--dir", self.folder, *arguments]
        environment = os.environ | {"WHYRANK_OPENSEARCH_PREFIX": str(self.prefix)}
        environment["OPENSEARCH_JAVA_OPTS"] = "-XX:TieredStopAtLevel=1"  # Too short a life to repay a better compiler.
        return subprocess.check_output(command, env=environment, text=True).split()


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def nodes():
    """A cluster of two nodes, of which only the first is running."""
    if not importlib.util.find_spec("opensearchpy"):
        unavailable("the opensearch extra is not installed")
    # Not tmp_path: under root the nodes run as another user, who cannot enter it.
    with tempfile.TemporaryDirectory(prefix="whyrank-nodes-") as scratch:
        Path(scratch).chmod(0o755)
        kept = ROOT / ".cluster/opensearch"
        prefix = Path(os.environ.get("WHYRANK_OPENSEARCH_PREFIX") or (kept if kept.exists() else f"{scratch}/prefix"))
        if not (prefix / "libexec/opensearch").exists() and not shutil.which("micromamba"):
            unavailable("needs micromamba, or OpenSearch in $WHYRANK_OPENSEARCH_PREFIX")
        nodes = Nodes(Path(scratch) / "nodes", prefix)
        try:
            [nodes.first] = nodes.script("start", "--nodes", "2", "--node", "1", "--port", "0")
            yield nodes
        finally:
            nodes.script("stop")


@pytest.fixture(scope="session")
def node(request):
    """The URL of a cluster of one node."""
    return os.environ.get("WHYRANK_TEST_NODE") or request.getfixturevalue("nodes").first


def pytest_collection_modifyitems(items):
    """A test that asks for `nodes` may stop them, so it runs last."""
    items.sort(key=lambda item: "nodes" in item.fixturenames)
