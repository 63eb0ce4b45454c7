import json
import tomllib

import numpy as np
import pytest

from whyrank.errors import InputError
from whyrank.examples.scenes import generate, write_collection
from whyrank.sources.pictures.describe import misperceived, parse_describer
from whyrank.sources.pictures.pixels import load


def test_the_seed_alone_decides_the_scenes():
    first, again, other = ([scene.pixels for scene in generate(3, seed=seed, hard=True)] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_collection_misleads_only_the_fixed_threshold(tmp_path, language):
    write_collection(tmp_path, language=language)
    adaptive = parse_describer(tomllib.loads((tmp_path / "whyrank.toml").read_text())["images"])
    misled = 0
    for case in map(json.loads, (tmp_path / "cases.jsonl").read_bytes().splitlines()):
        (name,) = case["relevant"]
        pixels = load(tmp_path / name)
        assert adaptive.describe(pixels).phrase == case["query"]
        misled += bool(misperceived(vars(parse_describer("en:fixed").describe(pixels)), case["attributes"][name]))
    assert 1 <= misled <= 12  # Only the hard third can mislead it.


def test_a_collection_overwrites_nothing(tmp_path):
    (tmp_path / "cases.jsonl").write_text("mine")
    with pytest.raises(InputError, match="overwritten"):
        write_collection(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
