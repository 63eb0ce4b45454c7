import shutil
from pathlib import Path

import msgspec
import pytest
from xxhash import xxh3_128_hexdigest

from whyrank import Index
from whyrank.errors import InputError, StorageError
from whyrank.retrieval.index import bind
from whyrank.retrieval.vectors.cache import VectorCache, key_of

FIXTURE = Path(__file__).parents[2] / "fixtures" / "vectors-1"


class Counting:
    """An encoder that lists the chunks it is given, and is interrupted once it has seen `most`."""

    def __init__(self, cache_key="lengths", most=10_000):
        self.cache_key, self.most, self.seen = cache_key, most, []

    def __call__(self, texts):
        if len(self.seen) >= self.most:
            raise KeyboardInterrupt
        self.seen += [text for text in texts if text != "query"]
        return [[1, len(text), sum(text.encode()) % 17] for text in texts]


def notes(count, word="note"):
    return [{"id": str(number), "text": f"{word} {number}", "open": number == 0} for number in range(count)]


@pytest.fixture
def folder(tmp_path):
    Index.build(notes(150)).save(tmp_path / "index")
    return tmp_path / "index"


def search(folder, encoder, **options):
    return Index.open(folder, encoder=encoder).search("query", method="dense", **options)


def packs(folder):
    return sorted(folder.glob("cache/vectors/*/*"))


@pytest.mark.parametrize(("first", "second", "encoded"), [("a", "a", 0), ("a", "b", 150), (None, None, 150)])
def test_saved_vectors_serve_only_the_same_cache_key(folder, first, second, encoded):
    assert search(folder, Counting(first)) == search(folder, again := Counting(second))
    assert len(again.seen) == encoded


def test_an_update_of_a_saved_index_encodes_only_what_changed(folder):
    search(folder, Counting())
    Index.open(folder).update(add=[{"id": "3", "title": "Kiln", "text": "new"}, {"id": "copy", "text": "note 4"}])
    search(folder, encoder := Counting())
    assert encoder.seen == ["Kiln\nnew"]


def test_an_update_in_memory_encodes_only_what_changed():
    index = Index.build(notes(2), encoder=(encoder := Counting(None)))
    index.search("query", method="dense")
    index.update(add=[{"id": "1", "text": "new"}])
    index.search("query", method="hybrid")
    assert encoder.seen == ["note 0", "note 1", "new"]


def test_an_interrupted_run_resumes(folder):
    with pytest.raises(KeyboardInterrupt):
        search(folder, first := Counting(most=100))
    search(folder, second := Counting())
    assert first.seen and second.seen
    assert sorted(first.seen + second.seen) == sorted(note["text"] for note in notes(150))


def test_a_policy_neither_encodes_nor_drops_the_other_chunks(folder):
    search(folder, encoder := Counting(), where="open=true")
    assert encoder.seen == ["note 0"]
    search(folder, Counting())
    search(folder, Counting(), where="open=true")
    search(folder, encoder := Counting())
    assert encoder.seen == []


@pytest.mark.parametrize("damage", [lambda old: old[: len(old) // 2], lambda old: old[:-1] + bytes([old[-1] ^ 1])])
def test_damage_is_reported_and_mended(folder, damage):
    expected, pack = search(folder, Counting()), packs(folder)[0]
    pack.write_bytes(damage(pack.read_bytes()))
    index = Index.open(folder, encoder=Counting())
    assert index.search("query", method="dense") == expected
    assert f"{pack} was damaged" in bind(index, "dense").warnings()[0]
    assert bind(Index.open(folder, encoder=Counting(most=0)), "dense").warnings() == []


def test_a_cache_that_cannot_be_written_only_warns(folder):
    (folder / "cache").write_text("Not a folder, which stops even the superuser.")
    index = Index.open(folder, encoder=Counting())
    assert len(index.search("query", method="dense")) == 10
    assert "could not be saved" in bind(index, "dense").warnings()[0]


def test_space_is_given_back(folder):
    search(folder, Counting())
    size = sum(path.stat().st_size for path in packs(folder))
    for word in "abcdefgh":
        Index.open(folder).update(add=notes(150, word))
        search(folder, Counting())
    assert sum(path.stat().st_size for path in packs(folder)) <= 3 * size
    search(folder, encoder := Counting())
    assert encoder.seen == []


def test_many_small_packs_are_joined(tmp_path):
    Index.build(notes(2500)).save(tmp_path / "index")
    assert search(tmp_path / "index", Counting()) == search(tmp_path / "index", again := Counting())
    assert (len(packs(tmp_path / "index")), again.seen) == (1, [])


def test_format_1_is_read(tmp_path):
    cache = VectorCache(shutil.copytree(FIXTURE, tmp_path / "vectors"))
    (entry,) = cache.encoded({key_of("kiln"): "kiln"}, encoder=None).values()
    assert (entry.vector.tolist(), entry.cut) == ([0.5, 0.5, -0.5, 0.5], True)


def test_a_newer_format_is_refused_by_name(tmp_path):
    content = msgspec.msgpack.encode({"format": 2})
    (tmp_path / f"{xxh3_128_hexdigest(content)}.vectors").write_bytes(content)
    with pytest.raises(StorageError, match="format 2"):
        VectorCache(tmp_path).encoded({key_of("kiln"): "kiln"}, encoder=None)


@pytest.mark.parametrize(
    ("encoder", "cause"),
    [
        (lambda texts: [[1.0]], "shape"),
        (lambda texts: [[float("nan")] for _ in texts], "NaN"),
        (lambda texts: texts, "no table"),
        (lambda texts: None, "no table"),
        (lambda texts: [[1.0] * len(texts) for _ in texts], "one length"),
        ("a/model", "must be a function"),
    ],
)
def test_a_bad_encoder_is_refused(encoder, cause):
    with pytest.raises(InputError, match=cause):
        Index.build(notes(2), encoder=encoder).search("query", method="dense")
