import json
import re
from base64 import b64decode

import pytest
import zstandard
from click.testing import CliRunner
from xxhash import xxh3_64_hexdigest

from whyrank import Index
from whyrank.cli.main import cli
from whyrank.index.store import LocalStore
from whyrank.vectors.store.cache import key_of

FRAME = re.compile(re.escape(zstandard.FRAME_HEADER))


def every_byte(folder):
    """All files, and all that unpacks from them."""
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    frames = [content[found.start() :] for content in contents for found in FRAME.finditer(content)]
    return b"".join([*contents, *(zstandard.ZstdDecompressor().decompressobj().decompress(each) for each in frames)])


def run(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def by_deleting(share, out):
    (share / "qzxname.md").unlink()
    run("index", share, "--out", out)


def by_excluding(share, out):
    (share / "whyrank.toml").write_text('exclude = ["q*"]')
    run("index", share, "--out", out)


def by_command(share, out):
    run("remove", out, "qzxname.md")


def by_call(share, out):
    Index.open(out).update(remove=["qzxname.md"])


def by_saving_over(share, out):
    index = Index.build(share)
    index.update(remove=["qzxname.md"])
    index.save(out)


@pytest.mark.parametrize("removed", [by_deleting, by_excluding, by_command, by_call, by_saving_over])
def test_no_byte_of_a_removed_document_stays(tmp_path, removed):
    share, out = tmp_path / "share", tmp_path / "index"
    share.mkdir()
    (share / "kept.md").write_text("Kiln and glaze. " * 200)
    (share / "qzxname.md").write_text("---\nqzxfield: qzxvalue\n---\n# qzxtitle\n\nKiln qzxtext.")
    tags = {"*": {"group": "all"}, "qzxname.md": {"group": "qzxtag"}}
    LocalStore.synchronised([share], out, settings={}, reading={"metadata": tags})
    kept, gone = (xxh3_64_hexdigest((share / name).read_bytes()) for name in ("kept.md", "qzxname.md"))
    for name in (f"ocr/{kept}-1", f"ocr/{gone}-1", "adapted/a"):
        (out / "cache" / name).parent.mkdir(parents=True, exist_ok=True)
        (out / "cache" / name).write_text("kiln" if kept in name else "qzxcached")
    (out / "whyrank-questions.json").write_text(asking("qzxname.md", "Kiln qzxtext"))
    traces = {b"qzx" + part for part in b"name field value title text tag cached".split()}
    assert all(trace in every_byte(out) for trace in traces)

    removed(share, out)
    assert b"qzx" not in every_byte(out)
    assert gone.encode() not in every_byte(out)
    assert [path.name for path in (out / "cache" / "ocr").iterdir()] == [f"{kept}-1"]
    assert LocalStore.open(out, thorough=True).snapshot.documents == 1


def asking(doc_id, quote):
    return json.dumps({"format": 1, "questions": [{"query": "oven", "answers": [{"doc_id": doc_id, "quote": quote}]}]})


def test_a_quote_goes_from_the_questions_in_a_source_and_those_that_the_index_carries(tmp_path):
    (share := tmp_path / "share").mkdir()
    (share / "a.md").write_text("Kiln qzxtext.")
    (share / "whyrank-questions.json").write_text(asking("a.md", "qzxtext"))
    (share / "whyrank.toml").write_text('method = "questions(file=whyrank-questions.json)"')
    run("index", share, "--out", tmp_path / "index")
    (share / "a.md").write_text("Kiln.")
    run("index", share, "--out", tmp_path / "index")
    [carried] = json.loads((tmp_path / "index/whyrank-index.json").read_text())["index"]["setup"]["files"].values()
    assert b"qzx" not in every_byte(tmp_path) + b64decode(carried)


def test_what_a_call_replaces_stays_out_of_copies_and_goes_at_the_next_command(tmp_path):
    out = tmp_path / "index"
    Index.build([{"id": "a", "text": "qzxtext"}, {"id": "b", "text": "kiln " * 100}]).save(out)
    index = Index.open(out)
    index.update(add=[{"id": "c", "text": "glaze " * 100}])
    segments = set(out.glob("*.segment"))
    (out / "cache").mkdir()
    (out / "cache" / "model").write_text("qzxtext")
    index.update(add=[{"id": "a", "text": "clay"}])
    assert segments < set(out.glob("*.segment"))
    index.save(tmp_path / "copy")
    assert b"qzx" not in every_byte(tmp_path / "copy")
    before = index.search("kiln clay").to_dict()
    assert json.loads(run("compact", out, "--json").stdout)["purged"] == 1
    assert b"qzx" not in every_byte(out)
    assert len(segments & set(out.glob("*.segment"))) == 1  # The other one held nothing to erase.
    assert index.search("kiln clay").to_dict() == before


def test_only_the_removed_documents_vectors_go(tmp_path):
    encoded = []

    def encoder(texts):
        encoded.extend(texts)
        return [[0.6, 0.8] if "secret" in text else [1.0, 0.0] for text in texts]

    encoder.cache_key = "two"
    Index.build(["kiln " * 100, "clay " * 100, "secret"]).save(tmp_path / "index")
    index = Index.open(tmp_path / "index", encoder=encoder)
    index.search("q", method="dense")
    assert key_of("secret") in every_byte(tmp_path / "index")
    run("remove", tmp_path / "index", "2")
    assert key_of("secret") not in every_byte(tmp_path / "index")
    encoded.clear()
    assert Index.open(tmp_path / "index", encoder=encoder).search("q", method="dense").doc_ids == ["0", "1"]
    assert encoded == ["q"]


def test_an_index_in_memory_and_an_emptied_one_compact(tmp_path):
    index = Index.build([{"id": "a", "text": "qzxtext"}, {"id": "b", "text": "kiln " * 100}])
    index.update(remove=["a"])
    assert index.compact() == 1
    index.save(tmp_path / "index")
    assert b"qzx" not in every_byte(tmp_path / "index")
    index.update(remove=["b"])
    assert (index.compact(), index.info()["documents"]) == (0, 0)
