import json
import re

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


def test_no_byte_of_a_removed_or_replaced_document_stays(tmp_path):
    share, out = tmp_path / "share", tmp_path / "index"
    share.mkdir()
    (share / "kept.md").write_text("Kiln and glaze. " * 200)
    (share / "qzxname.md").write_text("---\nqzxfield: qzxvalue\n---\n# qzxtitle\n\nKiln qzxtext.")
    (share / "edited.md").write_text("Kiln qzxearlier.")
    tags = {"*": {"group": "all"}, "qzxname.md": {"group": "qzxtag"}}
    LocalStore.synchronised([share], out, settings={}, reading={"metadata": tags})
    index = Index.open(out)
    kept, gone = (xxh3_64_hexdigest((share / name).read_bytes()) for name in ("kept.md", "qzxname.md"))
    for name in (f"ocr/{kept}-1", f"ocr/{gone}-1", "models/a"):
        (out / "cache" / name).parent.mkdir(parents=True, exist_ok=True)
        (out / "cache" / name).write_text("kiln" if kept in name else "qzxcached")
    (share / "edited.md").write_text("Kiln.")
    index.update(add=[share / "edited.md"], remove=["qzxname.md"])
    before = index.search("kiln", where="group=all").to_dict()
    traces = {b"qzx" + part for part in b"name field value title text earlier tag cached".split()}
    assert all(trace in every_byte(out) for trace in traces)

    result = CliRunner().invoke(cli, ["compact", str(out), "--json"])
    assert json.loads(result.stdout)["purged"] == 2
    assert b"qzx" not in every_byte(out)
    assert gone.encode() not in every_byte(out)
    assert [path.name for path in (out / "cache" / "ocr").iterdir()] == [f"{kept}-1"]
    assert Index.open(out).search("kiln", where="group=all").to_dict() == before
    assert index.search("kiln", where="group=all").to_dict() == before
    assert LocalStore.open(out, thorough=True).snapshot.documents == 2
    assert index.compact() == 0


def test_only_the_removed_documents_vectors_go(tmp_path):
    encoded = []

    def encoder(texts):
        encoded.extend(texts)
        return [[0.6, 0.8] if "secret" in text else [1.0, 0.0] for text in texts]

    encoder.cache_key = "two"
    Index.build(["kiln " * 100, "clay " * 100, "secret"]).save(tmp_path / "index")
    index = Index.open(tmp_path / "index", encoder=encoder)
    index.search("q", method="dense")
    index.update(remove=["2"])
    assert key_of("secret") in every_byte(tmp_path / "index")
    Index.open(tmp_path / "index").compact()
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
