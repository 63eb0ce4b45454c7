import pickle
from pathlib import Path

import pytest

from whyrank import InputError
from whyrank.vectors.learned.model import model_bytes, read_model

FIXTURE = Path(__file__).parents[2] / "fixtures" / "token-means-1.model"


def test_a_model_of_format_1_opens_and_is_written_back_alike():
    model = read_model(FIXTURE)
    assert model.to_dict() == {"ball": [0, 2, 0, 0], "red": [1, 0, 2, 0]}
    assert model.recipe.name == "plain"
    assert model_bytes(model) == FIXTURE.read_bytes()


def test_any_cut_or_flipped_bit_is_noticed(tmp_path):
    sound, file = FIXTURE.read_bytes(), tmp_path / "m"
    for place in range(len(sound)):
        for content in (sound[:place], sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :]):
            file.write_bytes(content)
            with pytest.raises(InputError, match="m: is damaged"):
                read_model(file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FIXTURE.read_bytes().replace(b'"format":1', b'"format":2'), "format 2.*Upgrade"),
        (pickle.dumps({"red": [1.0]}), "not a whyrank model"),
        (b'{"red": [1.0]}', "not a whyrank model"),
    ],
    ids=["newer", "pickle", "export"],
)
def test_other_files_are_refused_by_name(tmp_path, content, message):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_model(tmp_path / "m")


def test_a_missing_model_or_a_folder_says_how_to_make_one(tmp_path):
    for path in (tmp_path / "m", tmp_path):
        with pytest.raises(InputError, match="whyrank train"):
            read_model(path)
