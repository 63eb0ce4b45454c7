"""Through the installed command."""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import pytest

import whyrank

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def scifact(public_data, node, installed, tmp_path_factory):
    """SciFact has no metadata, so each abstract is given a year from its id."""
    folder = tmp_path_factory.mktemp("scifact")
    with (public_data / "scifact/corpus.jsonl").open() as lines:
        rows = [row | {"year": 2000 + int(row["_id"]) % 25} for row in map(json.loads, lines)]
    (folder / "corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    judged = {line.split()[0] for line in (public_data / "scifact/qrels/test.tsv").read_text().splitlines()}
    with (public_data / "scifact/queries.jsonl").open() as lines:
        (folder / "queries.jsonl").write_text("".join(line for line in lines if json.loads(line)["_id"] in judged))
    installed("index", folder / "corpus.jsonl", "--out", folder / "index")
    installed("publish", folder / "corpus.jsonl", f"{node}/scifact", "--shards", 3)
    return folder / "index", f"{node}/scifact"


@pytest.mark.parametrize("flags", [["--method", "bm25"], ["--where", "year>=2015"]])
def test_all_300_scifact_top_tens_over_three_shards_equal_the_local_ones(scifact, public_data, installed, flags):
    labels = ["--queries", scifact[0].parent / "queries.jsonl", "--qrels", public_data / "scifact/qrels/test.tsv"]
    local, published = (json.loads(installed("eval", target, *labels, *flags, "--json").stdout) for target in scifact)
    assert published["index_version"] == local["index_version"]
    assert published["runs"][0]["cases"] == local["runs"][0]["cases"]
    assert sum(bool(case["hits"]) for case in published["runs"][0]["cases"]) == 300


def test_files_keep_their_chunk_ids_and_citations(node, name, installed, tmp_path):
    notes, url = tmp_path / "notes", f"{node}/{name}"
    notes.mkdir()
    (notes / "kiln.md").write_text("# Kiln\n\nFire it slowly.\n\n## Cooling\n\nLet the kiln cool. Fire it slowly.\n")
    installed("index", notes, "--out", tmp_path / "index", "--chunk", "sentence")
    facts = json.loads(installed("publish", tmp_path / "index", url, "--json").stdout)
    assert (facts["url"], facts["documents"], facts["replicas"]) == (url, 1, 0)
    for command in (["search", "--context", 1], ["explain", "--doc", "kiln.md"]):
        local, published = (
            installed(*command, target, "fire", "--json").stdout for target in (tmp_path / "index", url)
        )
        assert published == local
        assert "kiln.md#" in published
    assert "publish it again" in installed("search", url, "fire", "--chunk", "document", status=2).stderr
    (tmp_path / "empty").mkdir()
    installed("publish", tmp_path / "empty", url, status=2)
    assert "Fire" in installed("search", url, "fire").stdout


@pytest.fixture(scope="module")
def labelled(node, publish, tmp_path_factory):
    """A folder with a saved index and its labels, and the index's URL."""
    folder = tmp_path_factory.mktemp("labelled")
    local = whyrank.Index.build({"id": f"d{n}", "text": f"kiln w{n % 7} " + "hot " * (n % 11)} for n in range(60))
    local.save(folder / "index")
    publish(local, f"{node}/labelled", shards=2)
    (folder / "queries.tsv").write_text("q1\tkiln w3\nq2\thot w1\nq3\tzebra\n")
    (folder / "qrels.txt").write_text("q1 0 d3 1\nq2 0 d8 2\nq2 0 d2 1\nq3 0 d0 1\n")
    return folder, f"{node}/labelled"


def test_a_run_file_is_the_local_one(labelled, installed):
    folder, url = labelled
    for target, out in ((folder / "index", "local.run"), (url, "published.run")):
        installed("run", target, "--queries", folder / "queries.tsv", "--out", folder / out)
    assert (folder / "published.run").read_text() == (folder / "local.run").read_text()
    assert (folder / "published.run").read_text().startswith("q1 Q0 d")


@pytest.mark.parametrize("command", [["eval"], ["compare", "--method=bm25", "--method=tfidf", "--method=rm3"]])
def test_a_report_is_the_local_one(labelled, installed, command):
    folder, url = labelled
    flags = ["--queries", folder / "queries.tsv", "--qrels", folder / "qrels.txt", "--report", folder / "report.html"]
    local, published = (
        json.loads(installed(*command, target, *flags, "--json").stdout)["runs"] for target in (folder / "index", url)
    )
    assert [run["cases"] for run in published] == [run["cases"] for run in local]
    assert [[bool(case["hits"]) for case in run["cases"]] for run in published] == [[True, True, False]] * len(local)


def test_a_server_follows_each_publish_without_a_restart(node, name, publish):
    url = f"{node}/{name}"
    rows = [{"id": "open", "text": "kiln", "shown": "yes"}, {"id": "secret", "text": "kiln", "shown": "no"}]
    publish(whyrank.Index.build(rows), url)
    command = [shutil.which("whyrank", path=Path(sys.executable).parent), "serve", url, "--port=0", "--where=shown=yes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127.0.0.1:\d+", server.stdout.readline().split()[-1])[0]

            def found():
                with urlopen(f"{address}/api/search?q=kiln", timeout=60) as reply:
                    return [(hit["doc_id"], hit["text"]) for hit in json.load(reply)["hits"]]

            assert found() == [("open", "kiln")]
            for text in ("kiln two", "kiln three"):
                publish(whyrank.Index.build([row | {"text": text} for row in rows]), url)
            time.sleep(0.6)  # As a publish waits before it deletes a version.
            assert found() == [("open", "kiln three")]
        finally:
            server.terminate()


def test_a_stopped_node_changes_nothing_with_a_replica_and_is_an_error_without(nodes, installed, tmp_path):
    source = tmp_path / "rows.jsonl"
    rows = ({"id": str(n), "text": f"kiln w{n % 7} " + "hot " * (n % 11), "odd": n % 2} for n in range(200))
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    searches = [["kiln w3", "-k", 50, "--json"], ["hot w1", "--where", "odd=1", "--json"]]
    expected = [installed("search", source, *search).stdout for search in searches]
    urls = nodes.script("start")
    both = "http://" + ",".join(url.removeprefix("http://") for url in urls)
    installed("publish", source, f"{both}/copied", "--shards", 3, "--replicas", 1)
    installed("publish", source, f"{both}/bare", "--shards", 3, "--replicas", 0)
    source.write_text(source.read_text().replace("kiln w3 hot", "kiln w3 w3 hot", 1))  # Replicas of a clone, too.
    assert "Sent 1 document." in installed("publish", source, f"{both}/copied", "--replicas", 1).stdout
    assert installed("search", f"{both}/bare", *searches[0]).stdout == expected[0]
    expected = [installed("search", source, *search).stdout for search in searches]
    nodes.script("stop", "--node", "1")  # The worse one to lose: it is listed first, and manages the cluster.
    assert [installed("search", f"{both}/copied", *search).stdout for search in searches] == expected
    for search in searches:
        done = installed("search", f"{both}/bare", *search, status=2)
        assert "is unavailable, so no result would be exact" in done.stderr
        assert not done.stdout
    assert "cannot be reached" in installed("search", f"{urls[0]}/copied", "kiln", status=2).stderr


def test_a_publish_warns_when_a_missing_node_costs_the_replica(node, name, api, installed, tmp_path):
    (tmp_path / "a.md").write_text("kiln hot")
    assert "Replicas fall" not in installed("publish", tmp_path, f"{node}/{name}").stderr
    api("PUT", f"/{name}/_settings", {"number_of_replicas": 1})
    assert "Replicas fall from 1 to 0" in installed("publish", tmp_path, f"{node}/{name}").stderr


def test_what_a_cluster_cannot_do_is_refused_and_not_scored_as_zero(node, name, installed, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": "a", "text": "kiln hot", "open": true}')
    installed("publish", tmp_path, f"{node}/{name}")
    index, cases = whyrank.Index.open(f"{node}/{name}"), [{"query": "kiln", "relevant": ["a"]}]
    with pytest.raises(whyrank.InputError, match="cannot trace a text"):
        whyrank.evaluate(index, cases, methods={"texts": lambda query: ["kiln hot"]})
    serving = ["serve", f"{node}/{name}", "--port", 0, "--method", "tfidf", "--where", "open=true"]
    assert "cannot serve tfidf under a policy" in installed(*serving, status=2).stderr
