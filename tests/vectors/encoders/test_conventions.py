import json

import pytest

from whyrank.errors import InputError
from whyrank.vectors.encoders.conventions import Conventions, read_conventions
from whyrank.vectors.encoders.hub import ModelFiles


@pytest.fixture
def read(tmp_path):
    def conventions(files, name="owner/model", **given):
        (tmp_path / "1_Pooling").mkdir(exist_ok=True)
        for file, content in files.items():
            (tmp_path / f"{file}.json").write_text(json.dumps(content))
        return read_conventions(ModelFiles(name, tmp_path, "model.onnx"), given)

    return conventions


def test_a_models_own_files_are_followed_and_arguments_come_first(read):
    files = {
        "1_Pooling/config": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        "sentence_bert_config": {"max_seq_length": 128},
        "config_sentence_transformers": {"prompts": {"query": "q: ", "document": "d: "}},
    }
    assert read(files) == Conventions(pooling="cls", max_tokens=128, query_prefix="q: ", chunk_prefix="d: ")
    assert read(files, pooling="max", query_prefix="") == Conventions(pooling="max", max_tokens=128, chunk_prefix="d: ")


def test_an_export_is_known_by_its_name_or_its_origin(read):
    assert read({}, "Xenova/e5-small-v2").chunk_prefix == "passage: "
    config = {"_name_or_path": "sentence-transformers/all-MiniLM-L6-v2", "max_position_embeddings": 512}
    assert read({"config": config}, "copy") == Conventions(pooling="mean", max_tokens=256)


def test_the_tokenizers_limit_counts_unless_it_stands_for_none(read):
    config = {"max_position_embeddings": 514}
    assert read({"config": config, "tokenizer_config": {"model_max_length": 512}}).max_tokens == 512
    assert read({"config": config, "tokenizer_config": {"model_max_length": 10**30}}).max_tokens == 514


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"1_Pooling/config": {"pooling_mode": "median"}}, "not supported"),
        ({"config": {"max_position_embeddings": 64}, "sentence_bert_config": {"max_seq_length": 65}}, "4 to 64"),
        ({"config": []}, "config.json: is damaged"),
    ],
)
def test_what_cannot_be_followed_is_refused(read, files, cause):
    with pytest.raises(InputError, match=cause):
        read(files)


@pytest.mark.parametrize(
    ("prompts", "default", "expected"),
    [
        ({"query": "q: ", "document": ""}, "query", ("q: ", "")),
        ({"query": "q: "}, "query", ("q: ", "")),
        ({"query": "", "document": "", "topic": "t: "}, "topic", ("", "")),
        ({"query": "q: ", "topic": "t: "}, "topic", ("q: ", "t: ")),
        ({"passage": "p: "}, None, ("", "p: ")),
    ],
)
def test_a_sides_own_prompt_comes_before_the_default_one(read, prompts, default, expected):
    found = read({"config_sentence_transformers": {"prompts": prompts, "default_prompt_name": default}})
    assert (found.query_prefix, found.chunk_prefix) == expected


def test_roberta_has_two_positions_fewer_than_it_states(read):
    assert read({"config": {"model_type": "xlm-roberta", "max_position_embeddings": 514}}).max_tokens == 512
