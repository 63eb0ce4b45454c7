"""Writes one of each stored file, and the JSON of some searches, for later releases to be held to.

Run it with the release installed: `python -m tests.releases.pin tests/fixtures/release-N WORK_FOLDER [CLUSTER_URL]`.
An index records where its sources lay, so choose a WORK_FOLDER whose path says nothing of your machine.
"""

import json
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from unittest import mock

import httpx
from click.testing import CliRunner

import whyrank
from whyrank.cli.main import cli
from whyrank.cluster.client import Client

QUERIES = ["When may I open the kiln?", "glaze cracks", "are kids allowed", "max_connections 3.11.7", "zebra", "图书馆"]
METHODS = [
    "bm25",
    "bm25(k1=1.5,b=0.4)",
    "bm25(synonyms=synonyms.txt)",
    "tfidf",
    "keyword",
    "rm3",
    "rm3(feedback=2,terms=5,share=0.3,k1=0.9,synonyms=synonyms.txt)",
    "dense",
    "hybrid",
    "hybrid(fusion=rrf,weight=0.5,feedback=0)",
    "hybrid(fusion=zscore,synonyms=synonyms.txt)",
    "adapted",
    "learned(model=studio.model)",
]
OPTIONS = [{}, {"where": "shelf=public"}, {"budget": 40, "collapse": True}]
SETTINGS = [
    {},
    {"analyzer": "german", "chunk": "sentence"},
    {"analyzer": "plain", "chunk": "words:5+2", "title_weight": 3},
    {"analyzer": "han-bigram", "chunk": "chars:30", "title_weight": 0},
]
# By the folder of their lock. `dense` and `hybrid` take the default model.
FROZEN = {
    "bm25": "--method bm25",
    "tfidf": "--method tfidf --where shelf=public --budget 50 --collapse",
    "keyword": "--method keyword",
    "rm3": "--method 'rm3(terms=5,synonyms=synonyms.txt)'",
    "adapted": "--method adapted",
    "learned": "--method 'learned(model=studio.model)'",
    "dense": "--method dense",
    "hybrid": "--method 'hybrid(weight=0.5)'",
}
RECORDS = [
    {"id": "db", "title": "Booking server", "text": "Raise max_connections after 3.11.7.", "shelf": "staff"},
    {"id": "hot", "title": "Kiln", "text": "Never open the kiln while it is hot.", "shelf": "public", "path": "a/b"},
    {"id": "hot-copy", "title": "Kiln", "text": "Never open the kiln while it is hot!", "shelf": "public"},
    {"id": "crazing", "title": "Glaze", "text": "A glaze cracks if it shrinks more than the clay.", "shelf": "public"},
    {"id": "zh", "title": "", "text": "图书馆周末开放。", "shelf": "public"},
]


def letters(texts):
    return [[text.lower().count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"] for text in texts]


letters.cache_key = "letters"


def printed(command):
    result = CliRunner().invoke(cli, [*shlex.split(command), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def searches(index, method):
    """Without the passages' text, which the hits' ids and offsets already fix."""
    found = [index.search(query, 3, method=method, **options).to_dict() for query in QUERIES for options in OPTIONS]
    for hit in (hit for ranking in found for hit in ranking["hits"]):
        del hit["text"], hit["metadata"], hit["title"]
    return found


def _write_lines(name, values):
    Path(name).write_text("".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values), "utf-8")


def _write_sources():
    printed("demo pottery --copy studio")
    printed("demo answers --copy sheets")
    cases = [json.loads(line) | {"split": "test"} for line in Path("studio/cases.jsonl").read_text().splitlines()]
    for labels in Path("studio").glob("*cases.jsonl"):
        labels.unlink()
    _write_lines("cases.jsonl", cases)
    _write_lines("studio/notes.jsonl", RECORDS)
    Path("synonyms.txt").write_text("kids, children\ncracks => cracks, crazing|0.5\n")


def _write_published(url):
    """The mappings, then the bulk requests. A published index keeps no source, so they are noted as they are sent."""
    with mock.patch.object(Client, "each", autospec=True, side_effect=Client.each) as each:
        printed(f"publish studio.index {url}")
    (described,) = httpx.get(f"{url}/_mapping").json().values()
    sent = [part for call in each.call_args_list if "_bulk" in call.args[1] for part in call.args[2]]
    Path("published.jsonl").write_bytes(b"".join([json.dumps(described["mappings"]).encode(), b"\n", *sent]))


def pin(url=None):
    _write_sources()
    printed("index studio --out studio.index")
    printed("train studio.index --out studio.model --dim 4 --updates 20")
    printed("label studio.index --cases cases.jsonl --out cases.csv")
    printed("eval studio.index --cases cases.jsonl --report report.json")
    index = whyrank.Index.open("studio.index", encoder=letters)
    _write_lines("searches.jsonl", [searches(index, method) for method in METHODS])
    _write_lines("versions.jsonl", [whyrank.Index.build("studio", **settings).info() for settings in SETTINGS])
    _write_lines("answer.jsonl", [printed("answer sheets 'What is the price of the Cedar kiln?'")])
    for name, flags in FROZEN.items():
        Path("locks", name).mkdir(parents=True)
        shutil.copy("cases.jsonl", f"locks/{name}")
        printed(f"freeze studio.index --cases locks/{name}/cases.jsonl {flags}")
        Path("locks", name, "cases.jsonl").unlink()
    if url:
        _write_published(url)


if __name__ == "__main__":
    out, work = Path(sys.argv[1]), Path(sys.argv[2])
    work.mkdir()
    with chdir(work):
        pin(*sys.argv[3:])
    shutil.move(work, out)
