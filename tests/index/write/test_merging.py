import random

from whyrank import Document, Index


def size(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def test_many_small_updates_leave_few_segments():
    documents, index = [Document(str(number), f"kiln {number}") for number in range(70)], Index.build([])
    for document in documents:
        index.update(add=[document])
    assert index.info()["segments"] < 16
    assert index.search("kiln 7", k=70) == Index.build(documents).search("kiln 7", k=70)


def test_removed_documents_give_their_space_back(tmp_path):
    rng = random.Random(0)
    Index.build([rng.randbytes(400).hex(" ", 4) for _ in range(100)]).save(tmp_path)
    full, index = size(tmp_path), Index.open(tmp_path)
    for first in range(0, 90, 5):
        index.update(remove=map(str, range(first, first + 5)))
    assert size(tmp_path) < full / 5
