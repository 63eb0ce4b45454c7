"""Models that run from their safetensors, beside the same network in plain NumPy."""

import os
import sys

import numpy as np
import pytest

from tests.vectors.encoders import tiny
from tests.vectors.encoders.tiny import cosine, token_vectors
from whyrank import Index, InputError, MissingExtraError
from whyrank.search.index import bind
from whyrank.vectors.encoders.bert import Graph
from whyrank.vectors.encoders.loading import load_encoder

pytestmark = pytest.mark.model
TEXTS = ["the kiln is hot .", "wet clay", "a dog barks . the glaze runs . fire the kiln ."]
OWN = "sentence_transformers.models."


def scores(arguments, query="hot kiln", texts=TEXTS, **settings):
    hits = Index.build(texts, **settings).search(query, method=f"dense({arguments})")
    return [hit.score for hit in sorted(hits, key=lambda hit: hit.doc_id)]


def mean(text):
    return token_vectors(text).mean(axis=0)


@pytest.mark.parametrize(("bits", "within"), [(32, 1e-5), (8, 0.02)])
def test_scores_are_those_of_the_plain_network(tmp_path, bits, within):
    expected = [cosine(mean("hot kiln"), mean(text)) for text in TEXTS]
    assert scores(f"{tiny.save(tmp_path)},bits={bits}") == pytest.approx(expected, abs=within)


def test_8_bits_are_the_default_and_have_a_cache_of_their_own(tmp_path):
    tiny.save(tmp_path)
    usual, small, full = (load_encoder(str(tmp_path), None, {}, bits).identity for bits in (0, 8, 32))
    assert usual == small != full


def test_rounded_weights_never_overflow(tmp_path):
    """The worst case for a processor that adds neighbouring products in 16 bits: all inputs at their largest."""
    weights = np.random.default_rng(0).choice([-1.0, 1.0, 0.9], (40, 67))
    graph = Graph({"layer.weight": weights, "layer.bias": np.zeros(40)}, 8, 0)
    session = graph.session(graph.linear(graph.INPUT, "layer"), tmp_path)
    (sums,) = session.run(None, {graph.INPUT: np.ones((1, 5, 67), np.float32)})
    assert sums[0, 0] == pytest.approx(weights.sum(axis=1), abs=67 / 127)


def test_a_long_text_has_the_mean_vector_of_its_parts(tmp_path):
    halves = ["wet clay runs . " * 5, "the kiln is hot . " * 4]  # 20 tokens each, where 30 fit.
    expected = cosine(mean("hot kiln"), sum(mean(half) / np.linalg.norm(mean(half)) for half in halves))
    assert scores(f"{tiny.save(tmp_path)},bits=32", texts=["".join(halves)]) == pytest.approx([expected], abs=1e-5)


def test_the_settings_of_earlier_releases_cut_at_the_models_limit_and_not_the_tokenizer_files(tmp_path):
    found = scores(f"{tiny.save(tmp_path)},bits=32", texts=["wet clay " * 40], chunk="classic", analyzer="english")
    assert found == pytest.approx([cosine(mean("hot kiln"), mean("wet clay " * 15))], abs=1e-5)


def test_a_query_and_a_chunk_each_keep_to_their_own_length(tmp_path):
    tiny.save(tmp_path, files={"sentence_roberta_config": {"query_length": 4, "document_length": 5}})
    encoder = load_encoder(str(tmp_path), None, {}, 32)
    assert cosine(encoder.query("the kiln is hot").vector, mean("the kiln")) == pytest.approx(1)
    assert cosine(encoder.chunks(["the kiln is hot"])[0].vector, mean("the kiln is")) == pytest.approx(1)


def test_weights_by_position_count_the_prompt_that_is_not_pooled(tmp_path):
    files = {
        "1_Pooling/config": {"pooling_mode": "weightedmean", "include_prompt": False},
        "config_sentence_transformers": {"prompts": {"query": "query : "}},
    }
    tiny.save(tmp_path, files=files)
    expected = np.array([4, 5, 6]) @ token_vectors("query : hot kiln")[3:]
    assert cosine(load_encoder(str(tmp_path), None, {}, 32).query("hot kiln").vector, expected) == pytest.approx(1)


def test_a_prompt_that_is_not_included_is_read_but_not_pooled(tmp_path):
    files = {
        "1_Pooling/config": {"pooling_mode_mean_tokens": True, "include_prompt": False},
        "config_sentence_transformers": {"prompts": {"query": "query : ", "document": ""}},
    }
    expected = [cosine(token_vectors("query : hot kiln")[3:].mean(axis=0), mean(text)) for text in TEXTS]
    assert scores(f"{tiny.save(tmp_path, files=files)},bits=32") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "similarity"),
    [
        ("dot", np.dot),
        ("euclidean", lambda a, b: -np.linalg.norm(a - b)),
        ("manhattan", lambda a, b: -abs(a - b).sum()),
    ],
)
def test_the_models_own_similarity_ranks(tmp_path, name, similarity):
    model = tiny.save(tmp_path, files={"config_sentence_transformers": {"similarity_fn_name": name}})
    assert scores(f"{model},bits=32") == pytest.approx([similarity(mean("hot kiln"), mean(t)) for t in TEXTS], abs=1e-4)
    for method in ("dense", "hybrid"):
        index, spec = Index.build(TEXTS), f"{method}({model})"
        best = index.search("wet clay", method=spec)[0]
        assert index.explain("wet clay", best.doc_id, method=spec).score == best.score


def test_a_dense_layer_follows_the_pooling(tmp_path):
    from safetensors.numpy import save_file

    modules = [{"type": f"{OWN}Pooling", "path": "1_Pooling"}, {"type": f"{OWN}Dense", "path": "2_Dense"}]
    model = tiny.save(tmp_path, files={"modules": modules, "2_Dense/config": {}})
    with pytest.raises(InputError, match="pickle"):
        scores(model)
    layer = {"linear.weight": np.eye(3, tiny.WIDTH), "linear.bias": np.ones(3)}
    save_file(layer, tmp_path / "2_Dense" / "model.safetensors")
    expected = [cosine(np.tanh(mean("hot kiln")[:3] + 1), np.tanh(mean(text)[:3] + 1)) for text in TEXTS]
    assert scores(f"{model},bits=32") == pytest.approx(expected, abs=1e-5)


def test_explain_leaves_out_each_sentence_and_each_word(tmp_path):
    text, method = "fire the kiln .\n\nwet clay .", f"dense({tiny.save(tmp_path)},bits=32)"
    found = Index.build([text]).explain("hot kiln", "0", method=method).statistics["dense left out"]
    whole = cosine(mean("hot kiln"), mean(text))
    sentences = {"fire the kiln .": "wet clay .", "wet clay .": "fire the kiln ."}
    expected = {gone: whole - cosine(mean("hot kiln"), mean(rest)) for gone, rest in sentences.items()}
    expected |= {gone: whole - cosine(mean(rest), mean(text)) for gone, rest in {"hot": "kiln", "kiln": "hot"}.items()}
    losses = {part["text"]: part["loss"] for part in found["sentences"] + found["query_words"]}
    assert losses == pytest.approx(expected, abs=1e-5)
    assert found["sentences"][0]["text"] == max(sentences, key=expected.get)


def test_a_cross_encoder_is_refused_as_an_encoder(tmp_path):
    with pytest.raises(InputError, match=r"rerank\(model="):
        scores(tiny.save(tmp_path, labels=1))


def test_another_architecture_names_the_library_that_runs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(MissingExtraError, match=r"mpnet.*pip install sentence-transformers"):
        scores(tiny.save(tmp_path, model_type="mpnet"))


def test_a_models_own_code_and_pickles_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"code of its own \(custom_st.Transformer\)"):
        scores(tiny.save(tmp_path, files={"modules": [{"type": "custom_st.Transformer"}]}))
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    for arguments in ("", ",file=pytorch_model.bin"):
        with pytest.raises(InputError, match="a pickle"):
            scores(f'model="{tmp_path}"{arguments}')


def test_damaged_weights_are_named(tmp_path):
    model = tiny.save(tmp_path)
    os.truncate(tmp_path / "model.safetensors", 5000)
    with pytest.raises(InputError, match=r"model\.safetensors: is damaged"):
        scores(model)
    with pytest.raises(InputError, match=r"lacks the tensor 'encoder\.layer\.2"):
        scores(tiny.save(tmp_path, num_hidden_layers=3))


@pytest.mark.parametrize("bits", [8, 32])
@pytest.mark.parametrize("tensor", ["encoder.layer.0.intermediate.dense.weight", "embeddings.LayerNorm.bias"])
def test_a_weight_that_is_no_number_is_an_error(tmp_path, bits, tensor):
    weights = tiny.random_weights(0)
    weights[tensor].flat[0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        scores(f"{tiny.save(tmp_path, weights=weights)},bits={bits}")


def test_the_checksum_holds_where_a_blob_links_to_the_store_that_models_share(tmp_path):
    model, weights = tiny.save(tmp_path / "snapshot"), tmp_path / "snapshot" / "model.safetensors"
    stored, blob = tmp_path / "blobs" / "ab" / ("ab" * 32), tmp_path / "model" / "blobs" / ("0" * 64)
    for path in (stored, blob):
        path.parent.mkdir(parents=True)
    blob.symlink_to(weights.rename(stored))
    weights.symlink_to(blob)
    with pytest.raises(InputError, match=f"checksum.*Delete {stored}"):
        bind(Index.build(TEXTS), f"dense({model})")


def test_bits_is_8_or_32_and_is_not_for_an_export(tmp_path):
    with pytest.raises(InputError, match="bits must be 8"):
        scores(f"{tiny.save(tmp_path)},bits=16")
    with pytest.raises(InputError, match="precision of its own"):
        scores("bits=32")
