"""Fuzz our own parsers with atheris. Any outcome but a result or a WhyrankError is a fault.

    pip install atheris
    python scripts/fuzz.py trec|labels|spec|where|segment|manifest [-max_total_time=60] [libFuzzer's other flags]

The input behind a fault is saved in the current folder as crash-HASH; give that file as a flag to repeat the fault.
An index's files are sealed again after each change, so that the fuzzer gets past their checksums.
"""

import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np
from xxhash import xxh3_64_hexdigest

os.environ["WHYRANK_KERNELS"] = "never"

with atheris.instrument_imports(include=["whyrank"], exclude=["whyrank.scoring.kernels"]):
    from whyrank import Index, WhyrankError
    from whyrank.evaluation.qrels import read_qrels
    from whyrank.evaluation.queries import read_queries
    from whyrank.evaluation.runs import read_run
    from whyrank.index.format import container, manifest
    from whyrank.index.policy import parse_policy
    from whyrank.index.store import LocalStore
    from whyrank.search.pipeline.specs import parse_spec
    from whyrank.sources.files import SourceFile
    from whyrank.sources.options import ReadOptions
    from whyrank.sources.records import trec

DOCUMENTS = [
    {"id": "a", "title": "Kiln", "text": "The kiln is hot. Wait.", "n": 1, "on": "2021-03-03", "tags": ["x", 2.5]},
    {"id": "é", "text": "Wet clay, cold kiln.", "n": "1,234.75", "on": "3 March 2021 10:00", "tags": None},
    *({"id": f"d{number}", "text": "Blue glaze.", "n": True} for number in range(8)),
]


class Targets:
    """Each public method takes the fuzzer's bytes."""

    def __init__(self, scratch):
        self.file, self.folder = scratch / "input.trec", scratch / "index"
        self.index = Index.build(DOCUMENTS, chunk="sentence")
        self.index.update(remove=["d0"])
        self.index.save(self.folder)
        self.body = json.loads((self.folder / manifest.NAME).read_bytes())["index"]
        self.original = next(self.folder.glob("*.segment")).read_bytes()

    def seeds(self, name):
        return {
            "trec": [b"<DOC>\n<DOCNO>1</DOCNO><HEAD>a &amp; &#66;</HEAD><!-- c --><TEXT>b</TEXT><X>c</X></DOC>"],
            "labels": [
                b"q1 0 a 1\nq1 0 b -2\n",
                b"query-id\tcorpus-id\tscore\nq1\ta\t1\n",
                b"q1 Q0 a 1 2.5 tag\nq1 Q0 b 2 1e-3 tag\n",
                b"<top>\n<num> Number: 1 </num>\n<title> Topic: kiln &amp;\n<desc> hot\n</top>",
            ],
            "spec": [b"bm25(k1=1.5, b='0.6')", b'tfidf(a="b")', b"keyword()"],
            "where": [b"n>=1,234.5", b"on<3 March 2021 10:00 pm +01:00", b"tags!=x|2.5\\|", b"on=2021-03-03T10:00Z"],
            "segment": [bytes([place, 0, 1, 2]) for place in range(30)],
            "manifest": [json.dumps(self.body | {"settings": self._short_settings()}).encode()],
        }[name]

    def trec(self, content):
        self.file.write_bytes(content)
        list(trec.read(SourceFile(self.file, self.file.name, True), ReadOptions(), print))

    def labels(self, content):
        self.file.write_bytes(content)
        for read in (read_qrels, read_run, read_queries):
            with suppress(WhyrankError):
                read(self.file)

    def spec(self, content):
        spec = parse_spec(os.fsdecode(content))
        assert parse_spec(str(spec)) == spec
        # Other methods and arguments would open the files and models that the fuzzer names.
        if spec.name in ("bm25", "tfidf", "keyword") and {name for name, _ in spec.arguments} <= {"k1", "b"}:
            assert all(0 < score < np.inf for score in self.index.search("kiln", method=str(spec)).scores)

    def where(self, content):
        policy = parse_policy(os.fsdecode(content))
        json.dumps(self.index.search("kiln", where=policy.rules()).to_dict(), ensure_ascii=False).encode()

    def segment(self, content):
        """Every four bytes are an edit: an array, a kind of change, a place and a value."""
        arrays = {name: array.copy() for name, array in container.unpack(self.original).items()}
        for which, kind, place, value in zip(*[iter(content)] * 4, strict=False):
            name = list(arrays)[which % len(arrays)]
            array = arrays[name]
            if kind % 8 == 7:
                arrays[name] = np.resize(array, place)
            elif kind % 8 == 6:
                arrays[name] = array.astype(f"<u{1 << value % 4}")
            elif len(array):
                array[place % len(array)] = np.iinfo(array.dtype).max - value if kind % 8 == 5 else value
        packed = b"".join(container.pack(arrays))
        checksum = xxh3_64_hexdigest(packed)
        (file := self.folder / f"{checksum}.segment").write_bytes(packed)
        entry = self.body["segments"][0] | {"checksum": checksum, "size": len(packed)}
        try:
            self.manifest(json.dumps(self.body | {"segments": [entry]}).encode())
        finally:
            file.unlink()

    def manifest(self, content):
        body = content.strip()
        sealed = b'{"format":%d,"checksum":"%b","index":%b}' % (manifest.FORMAT, xxh3_64_hexdigest(body).encode(), body)
        (self.folder / manifest.NAME).write_bytes(sealed)
        store = LocalStore.open(self.folder)
        store.folder = None  # The update below stays in memory.
        index = Index(store)
        index.info()
        for method, where in (("bm25", None), ("tfidf", "n>0")):
            index.search("kiln glaze hot", method=method, where=where, collapse=True).to_dict(context=1)
        index.explain("kiln", "é")
        index.update(add=DOCUMENTS[:4])

    def _short_settings(self):
        settings = self.body["settings"]
        return settings | {"recipe": settings["recipe"] | {"stop_words": ["the"]}}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in ("trec", "labels", "spec", "where", "segment", "manifest"):
        sys.exit(__doc__)
    name, flags = sys.argv[1], sys.argv[2:]
    scratch = Path(tempfile.mkdtemp(prefix="whyrank-fuzz-"))  # libFuzzer exits abruptly, so this stays behind.
    targets = Targets(scratch)
    (corpus := scratch / "corpus").mkdir()
    for number, seed in enumerate(targets.seeds(name)):
        (corpus / str(number)).write_bytes(seed)

    def run(content):
        with suppress(WhyrankError):
            getattr(targets, name)(content)

    inputs = [] if any(not flag.startswith("-") for flag in flags) else [str(corpus)]
    atheris.Setup([sys.argv[0], "-max_total_time=60", "-timeout=10", *flags, *inputs], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
