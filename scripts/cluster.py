"""Start and stop OpenSearch nodes on 127.0.0.1, for trying and testing `whyrank publish`. They have no security.

    python scripts/cluster.py start [--nodes 2] [--port 9200]
    python scripts/cluster.py stop [--node 2]

OpenSearch comes from the conda prefix $WHYRANK_OPENSEARCH_PREFIX, by default .cluster/opensearch. If it is not there,
micromamba installs it; the action `install` does only that.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from http.client import HTTPConnection, HTTPException
from pathlib import Path

PACKAGE = "opensearch=3.5.0"
HOST = "127.0.0.1"
FOLDER = Path(__file__).resolve().parents[1] / ".cluster"
NOBODY = 65534  # OpenSearch refuses to run as root.
START_SECONDS = 300
STOP_SECONDS = 30


def installed_prefix() -> Path:
    prefix = Path(os.environ.get("WHYRANK_OPENSEARCH_PREFIX") or FOLDER / "opensearch").resolve()
    if not (prefix / "libexec/opensearch/bin/opensearch").exists():
        if prefix.exists() and any(prefix.iterdir()):
            sys.exit(f"{prefix} holds no OpenSearch, and is not empty. Set WHYRANK_OPENSEARCH_PREFIX to a new folder.")
        if not shutil.which("micromamba"):
            sys.exit(f"Install micromamba, or set WHYRANK_OPENSEARCH_PREFIX to a conda prefix that holds {PACKAGE}.")
        print(f"Installing {PACKAGE} in {prefix}", file=sys.stderr)
        create = ["micromamba", "create", "-qy", "-p", str(prefix), "--override-channels", "-c", "conda-forge", PACKAGE]
        if subprocess.run(create, check=False, stdout=sys.stderr).returncode:
            sys.exit(f"micromamba could not install {PACKAGE}. Mend what it reports, remove {prefix}, and start again.")
    (prefix / "libexec/opensearch/plugins").mkdir(exist_ok=True)  # The package lacks it, and a node needs it.
    return prefix


def unprivileged(command: list[str]) -> list[str]:
    if os.geteuid():
        return command
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *command]


def free_port(wanted: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, wanted))
        except OSError as error:
            sys.exit(f"Port {wanted} cannot be used: {error.strerror}. Give another with --port.")
        return probe.getsockname()[1]


def planned(folder: Path, nodes: int | None, port: int | None) -> dict:
    """A cluster keeps its name and ports, so that `start` brings back a node that was stopped."""
    file = folder / "cluster.json"
    if file.exists():
        plan = json.loads(file.read_text())
        if nodes not in (None, len(plan["http"])):
            sys.exit(f"{folder} has {len(plan['http'])} nodes. Stop them, and remove cluster.json and node-* there.")
        if port and port != plan["http"][0]:
            if any(map(process_of, folder.glob("node-*"))):
                sys.exit(f"The nodes are running from port {plan['http'][0]}. Stop them first.")
            plan["http"] = [free_port(port + n) for n in range(len(plan["http"]))]
    else:
        first, count = 9200 if port is None else port, range(nodes or 2)
        plan = {
            "name": f"whyrank-{uuid.uuid4().hex[:8]}",
            "http": [free_port(first and first + n) for n in count],
            "transport": [free_port() for _ in count],
        }
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(plan))
    return plan


def configure(node: Path, place: int, plan: dict, home: Path) -> None:
    for part in ("config", "data", "logs", "tmp"):
        (node / part).mkdir(parents=True, exist_ok=True)
    shutil.copyfile(home / "config/log4j2.properties", node / "config/log4j2.properties")
    # The options left out write below OpenSearch's home.
    options = (home / "config/jvm.options").read_text().splitlines()
    kept = [line for line in options if not any(word in line for word in ("logs/", "HeapDump", "-Xms", "-Xmx"))]
    (node / "config/jvm.options").write_text("\n".join(kept) + "\n")
    settings = {
        "cluster.name": plan["name"],
        "node.name": node.name,
        "network.host": HOST,
        "http.port": plan["http"][place],
        "transport.port": plan["transport"][place],
        "discovery.seed_hosts": [f"{HOST}:{port}" for port in plan["transport"]],
        "cluster.initial_cluster_manager_nodes": ["node-1"],
        "cluster.routing.allocation.disk.threshold_enabled": False,
        "path.data": str(node / "data"),
        "path.logs": str(node / "logs"),
    }
    (node / "config/opensearch.yml").write_text("".join(f"{k}: {json.dumps(v)}\n" for k, v in settings.items()))
    if not os.geteuid():
        for path in (node, *node.glob("*"), *node.glob("config/*")):
            os.chown(path, NOBODY, NOBODY, follow_symlinks=False)


def launch(node: Path, prefix: Path, heap: str) -> subprocess.Popen:
    program = prefix / "libexec/opensearch/bin/opensearch"
    for path in (program, node):
        if subprocess.run(unprivileged(["test", "-r", str(path)]), check=False).returncode:
            sys.exit(
                f"OpenSearch refuses to run as root, and user {NOBODY} cannot read {path}. "
                "Run this as an ordinary user, or move it with --dir and WHYRANK_OPENSEARCH_PREFIX."
            )
    environment = {
        "PATH": os.environ["PATH"],
        "LC_ALL": "C.UTF-8",
        "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
        "OPENSEARCH_PATH_CONF": str(node / "config"),
        "OPENSEARCH_TMPDIR": str(node / "tmp"),
        "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap} {os.environ.get('OPENSEARCH_JAVA_OPTS', '')}",
    }
    with (node / "output.log").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(
            unprivileged([str(program)]), env=environment, cwd=node, start_new_session=True, **streams
        )
    (node / "pid").write_text(str(process.pid))
    return process


def process_of(node: Path) -> int | None:
    """The node's process, unless it has ended, or its id now belongs to another program."""
    if not (node / "pid").exists():
        return None
    pid = int((node / "pid").read_text())
    listed = Path(f"/proc/{pid}/cmdline")
    if Path("/proc/self").exists():
        try:
            command = listed.read_text(errors="replace")
        except OSError:
            return None
    else:
        command = subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(pid)], capture_output=True, text=True).stdout
    return pid if str(node / "config") in command else None


def has_joined(port: int, name: str, nodes: int) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", "/_cluster/health?cluster_manager_timeout=1s")
        health = json.load(connection.getresponse())
    except (OSError, HTTPException, ValueError):
        return False
    finally:
        connection.close()
    whole = health.get("cluster_name") == name and health["number_of_nodes"] >= nodes
    return whole and health["status"] != "red"


def start(folder: Path, nodes: int | None, port: int | None, heap: str, only: int | None) -> None:
    prefix, plan = installed_prefix(), planned(folder, nodes, port)
    wanted = {place: http for place, http in enumerate(plan["http"]) if only in (None, place + 1)}
    launched = {}
    try:
        for place, http in wanted.items():
            node = folder / f"node-{place + 1}"
            if process_of(node) is None:
                free_port(http)
                configure(node, place, plan, prefix / "libexec/opensearch")
                launched[node] = launch(node, prefix, heap)
        await_nodes(launched, plan["name"], list(wanted.values()))
    except BaseException:
        for process in launched.values():
            process.kill()
        raise
    print("\n".join(f"http://{HOST}:{http}" for http in wanted.values()))


def await_nodes(launched: dict[Path, subprocess.Popen], name: str, ports: list[int]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not all(has_joined(port, name, len(ports)) for port in ports):
        for node, process in launched.items():
            if process.poll() is not None:
                sys.exit(f"{node.name} ended while starting:\n{(node / 'output.log').read_text()[-2000:]}")
        if time.monotonic() > deadline:
            sys.exit(f"The nodes formed no cluster in {START_SECONDS} s. See output.log in their folders.")
        time.sleep(0.5)


def stop(folder: Path, only: int | None) -> None:
    nodes = sorted(folder.glob(f"node-{only or '*'}"))
    for ending in (signal.SIGTERM, signal.SIGKILL):
        for pid in filter(None, map(process_of, nodes)):
            os.kill(pid, ending)
        deadline = time.monotonic() + STOP_SECONDS
        while any(map(process_of, nodes)) and time.monotonic() < deadline:
            time.sleep(0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["install", "start", "stop"])
    parser.add_argument("--dir", type=Path, default=FOLDER, help="where the nodes keep their files (.cluster)")
    parser.add_argument("--nodes", type=int, choices=range(1, 10), metavar="N", help="how many to start (2)")
    parser.add_argument("--port", type=int, help="the first node's port (9200); 0 for any free ones")
    parser.add_argument("--heap", default="512m", help="each node's heap (512m)")
    parser.add_argument("--node", type=int, help="start or stop this one only")
    arguments = parser.parse_args()
    if arguments.action == "install":
        installed_prefix()
    elif arguments.action == "start":
        start(arguments.dir.resolve(), arguments.nodes, arguments.port, arguments.heap, arguments.node)
    else:
        stop(arguments.dir.resolve(), arguments.node)


if __name__ == "__main__":
    main()
