"""Opening saved indexes: old, newer, damaged and crafted ones."""

import json
import pickle
import random

import numpy as np
import pytest
from xxhash import xxh3_64_hexdigest

from whyrank import Index, InputError, StorageError
from whyrank.index.format import container, manifest
from whyrank.index.format import folder as folders
from whyrank.index.store import LocalStore

REMEDY = "is damaged.*--rebuild"


@pytest.fixture
def saved(tmp_path):
    Index.build(["kiln hot", "clay wet kiln"]).save(tmp_path)
    return tmp_path


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 2]) + content[place + 1 :]


def reseal(folder, change):
    """Change the manifest, and give it the checksum that it then needs."""
    body = json.loads((folder / manifest.NAME).read_bytes())["index"]
    change(body)
    text = json.dumps(body)
    checksum = xxh3_64_hexdigest(text.encode())
    (folder / manifest.NAME).write_text(f'{{"format": {manifest.FORMAT}, "checksum": "{checksum}", "index": {text}}}')


def craft(folder, name, change):
    arrays = dict(container.Arrays(next(folder.glob("*.segment")).read_bytes()))
    packed = b"".join(container.pack(arrays | {name: change(arrays[name])}, raw=arrays))
    (folder / f"{xxh3_64_hexdigest(packed)}.segment").write_bytes(packed)
    reseal(folder, lambda body: body["segments"][0].update(checksum=xxh3_64_hexdigest(packed), size=len(packed)))


@pytest.mark.parametrize("pattern", ["*.json", "*.segment", "*.sources"])
def test_damage_to_any_file_is_named_with_the_remedy(saved, pattern):
    (file,) = saved.glob(pattern)
    whole = file.read_bytes()
    flips = [flipped(whole, place) for place in random.Random(0).sample(range(15, len(whole)), 30)]
    for content in [whole[: len(whole) // 2], b"", whole + b"\1", *flips]:
        file.write_bytes(content)
        with pytest.raises(StorageError, match=f"{file.name} {REMEDY}"):
            Index.open(saved)
    file.unlink()
    with pytest.raises(StorageError, match=f"{file.name} {REMEDY}"):
        Index.open(saved)


def test_damaged_text_of_a_large_segment_is_noticed_when_read_or_checked(saved, monkeypatch):
    monkeypatch.setattr(folders, "_CHECK_TEXT_BELOW", 0)
    (file,) = saved.glob("*.segment")
    text_offset = LocalStore.open(saved).snapshot.parts[0].segment.arrays.offset("text")
    file.write_bytes(flipped(file.read_bytes(), text_offset + 20))
    with pytest.raises(StorageError, match=f"{file.name} {REMEDY}"):
        Index.open(saved).search("kiln").to_dict()
    with pytest.raises(StorageError, match=f"{file.name} {REMEDY}"):
        LocalStore.open(saved, thorough=True)


@pytest.mark.parametrize(
    "change",
    [lambda array: array[:-1], lambda array: np.full_like(array, 250), lambda array: np.append(array, array)],
    ids=["shorter", "out of range", "longer"],
)
def test_a_crafted_array_with_a_right_checksum_is_refused(tmp_path, change):
    Index.build([{"text": "kiln hot", "n": 1}, {"text": "clay wet kiln", "n": 1}]).save(tmp_path / "whole")
    arrays = container.Arrays(next((tmp_path / "whole").glob("*.segment")).read_bytes())
    for name in [
        name
        for name in arrays
        if name.startswith(("posting", "id", "terms", "chunk", "block", "metadata_"))
        and name not in ("chunk_ends", "posting_highs")  # The second is empty.
    ]:
        Index.open(tmp_path / "whole").save(tmp_path / name)
        craft(tmp_path / name, name, change)
        with pytest.raises(StorageError, match=REMEDY):
            Index.open(tmp_path / name).search("kiln", where="n=1").to_dict()


@pytest.mark.parametrize(
    "change",
    [
        lambda body: body["segments"][0].update(deleted=[2]),
        lambda body: body["segments"][0].update(checksum="../../elsewhere"),
        lambda body: body["settings"].update(title_weight=10**12),
        lambda body: body["settings"].update(title_weight=-1),
        lambda body: body["settings"].update(chunk="atom"),
    ],
)
def test_a_crafted_manifest_is_refused(saved, change):
    reseal(saved, change)
    with pytest.raises(StorageError, match=f"{manifest.NAME} {REMEDY}"):
        Index.open(saved)


def test_a_newer_format_is_refused_by_name_and_never_overwritten(saved):
    (saved / manifest.NAME).write_text(newer := '{"format": 99, "anything": []}')
    for attempt in (Index.open, Index.build([]).save):
        with pytest.raises(StorageError, match=r"format 99.*Upgrade"):
            attempt(saved)
    assert (saved / manifest.NAME).read_text() == newer


def test_a_pickle_is_refused_unopened(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    (tmp_path / manifest.NAME).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="not a whyrank index"):
        Index.open(tmp_path / manifest.NAME)
    with pytest.raises(StorageError, match=REMEDY):
        Index.open(tmp_path)
    assert not (tmp_path / "sprung").exists()
