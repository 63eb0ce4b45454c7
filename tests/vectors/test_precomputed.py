import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from whyrank import Index, InputError
from whyrank.search.index import bind

VECTORS = {"c": [0.0, 2.0], "a": [3.0, 4.0], "b": [4.0, 3.0], "gone": [1.0, 0.0]}


class Encoder:
    cache_key = "east"

    def __init__(self):
        self.seen = []

    def __call__(self, texts):
        self.seen += [text for text in texts if text != "query"]
        return [[1.0, 0.0]] * len(texts)


def written(folder, kind, vectors=VECTORS):
    path = folder / f"mine.{kind}"
    if kind == "npy":
        np.save(path, np.array(list(vectors.values()), np.float16))
        path.with_suffix(".ids").write_bytes(("\ufeff" + "\r\n".join(vectors) + "\r\n").encode())
    else:
        pq.write_table(pa.table({"id": list(vectors), "embedding": list(vectors.values())}), path)
    return f'dense(vectors="{path}")'


@pytest.fixture
def folder(tmp_path):
    Index.build([{"id": doc_id, "text": "the same text"} for doc_id in "abc"]).save(tmp_path / "index")
    return tmp_path / "index"


def found(index, method):
    return {hit.id: round(hit.score, 6) for hit in index.search("query", method=method)}


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_vectors_are_taken_by_id_and_no_chunk_is_encoded(folder, kind):
    index = Index.open(folder, encoder=(encoder := Encoder()))
    assert found(index, written(folder.parent, kind)) == {"b": 0.8, "a": 0.6, "c": 0.0}
    assert found(index, written(folder.parent, kind, VECTORS | {"c": [5.0, 0.0]})) == {"c": 1.0, "b": 0.8, "a": 0.6}
    assert encoder.seen == []
    assert len(list(folder.glob("cache/vectors/*/*.table"))) == 1


def test_a_vector_of_zeros_is_warned_of(folder):
    index = Index.open(folder, encoder=Encoder())
    assert bind(index, written(folder.parent, "npy")).warnings() == []
    method = written(folder.parent, "npy", VECTORS | {"a": [0.0, 0.0]})
    (warning,) = bind(index, method).warnings()
    assert warning.startswith("1 of 3 chunks have no text, or a vector of zeros in mine.npy")
    assert found(index, method) == {"b": 0.8, "c": 0.0}


def test_a_new_or_changed_text_is_encoded(folder):
    method = written(folder.parent, "npy")
    found(Index.open(folder, encoder=Encoder()), method)
    index = Index.open(folder, encoder=(encoder := Encoder()))
    index.update(add=[{"id": "c", "text": "changed"}, {"id": "d", "text": "new"}, {"id": "gone", "text": "back"}])
    assert found(index, method) == {"c": 1.0, "d": 1.0, "gone": 1.0, "b": 0.8, "a": 0.6}
    assert sorted(encoder.seen) == ["changed", "new"]


@pytest.mark.parametrize(
    ("kind", "vectors", "message"),
    [
        ("npy", VECTORS | {"b": [np.nan, 1]}, 'NaN or infinity in the vector of "b"'),
        ("parquet", VECTORS | {"b": [None, 1.0]}, 'NaN or infinity in the vector of "b"'),
        ("parquet", VECTORS | {"b": [1.0]}, 'row 3: the vector of "b" has 1 numbers'),
        ("npy", {name: [1, 2, 3] for name in "abc"}, "vectors of 3 numbers, and the encoder gives the query 2"),
        ("npy", {"x": [1, 2]}, 'Its first is "x", and a chunk\'s is "a"'),
        ("npy", {"a": 1}, "one row of numbers for each chunk"),
        ("npy", {"a\nb": [1, 2]}, "has 1 vectors, and mine.ids has 2 ids"),
        ("parquet", {"a": "text"}, "just one of lists of floats"),
    ],
)
def test_a_bad_file_is_refused_and_a_good_one_then_serves(folder, kind, vectors, message):
    index = Index.open(folder, encoder=Encoder())
    with pytest.raises(InputError, match=message):
        found(index, written(folder.parent, kind, vectors))
    assert found(index, written(folder.parent, kind)) == {"b": 0.8, "a": 0.6, "c": 0.0}


@pytest.mark.parametrize("kind", ["npy", "parquet"])
def test_a_damaged_file_is_refused(folder, kind):
    method, path = written(folder.parent, kind), folder.parent / f"mine.{kind}"
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match="Save it again"):
        found(Index.open(folder, encoder=Encoder()), method)


def test_a_pickle_is_refused_unopened(folder):
    method = written(folder.parent, "npy")
    np.save(folder.parent / "mine.npy", np.array([{"a": 1}], object))
    with pytest.raises(InputError, match="cannot be read as an array of numbers"):
        found(Index.open(folder, encoder=Encoder()), method)
