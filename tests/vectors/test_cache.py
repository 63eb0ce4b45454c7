import shutil
from pathlib import Path

import pytest
from xxhash import xxh3_128_hexdigest

from whyrank import Index
from whyrank.errors import InputError, StorageError
from whyrank.search.index import bind
from whyrank.vectors.store import cache
from whyrank.vectors.store.cache import VectorCache, keep_only, key_of

FIXTURES = Path(__file__).parents[1] / "fixtures"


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


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_is_read(tmp_path, version):
    view = bind(Index.build(["kiln"]), "bm25").view
    [block] = VectorCache(shutil.copytree(FIXTURES / f"vectors-{version}", tmp_path / "a/b/c/d")).blocks(view, None)
    assert (block.table.vectors.tolist(), block.table.cut.tolist()) == ([[0.5, 0.5, -0.5, 0.5]], [True])


def test_a_newer_format_is_refused_by_name(folder):
    search(folder, Counting())
    [table] = packs(folder)
    content = table.read_bytes().replace(b'"format":2', b'"format":3')
    table.with_name(f"{table.name.partition('-')[0]}-{xxh3_128_hexdigest(content)}.table").write_bytes(content)
    with pytest.raises(StorageError, match="format 3"):
        search(folder, Counting())


def test_a_search_after_an_addition_reads_only_the_new_text(folder, monkeypatch):
    search(folder, Counting())
    Index.open(folder).update(add=[{"id": "new", "text": "kiln"}])
    read = []
    monkeypatch.setattr(cache, "model_text", lambda chunk, settings: read.append(chunk.id) or chunk.text)
    search(folder, Counting())
    assert read == ["new"]


def test_many_policies_leave_a_segment_with_few_tables(tmp_path):
    Index.build([note | {"user": note["id"]} for note in notes(40)]).save(tmp_path)
    index = Index.open(tmp_path, encoder=(encoder := Counting()))
    for user in map(str, range(40)):
        assert index.search("query", method="dense", where={"user": user}).doc_ids == [user]
    assert len(encoder.seen) == 40
    assert len(packs(tmp_path)) <= 4
    assert index.search("query", 40, method="dense") == Index.build(notes(40), encoder=Counting()).search(
        "query", 40, method="dense"
    )


def test_merging_under_a_policy_keeps_the_hidden_chunks_vectors(folder):
    search(folder, Counting())
    Index.open(folder).update(remove=map(str, range(10, 150)))
    search(folder, Counting(), where="open=true")
    search(folder, encoder := Counting())
    assert encoder.seen == []


def test_keep_only_leaves_no_trace_of_a_removed_text(folder):
    search(folder, Counting())
    Index.open(folder).update(remove=map(str, range(10, 150)))
    keep_only(bind(Index.open(folder), "bm25").view)
    [table] = packs(folder)
    assert [key_of(f"note {number}") in table.read_bytes() for number in (9, 10)] == [True, False]
    search(folder, encoder := Counting())
    assert encoder.seen == []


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
