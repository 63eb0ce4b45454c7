"""Our results beside those of sentence-transformers, for published models and for small random ones."""

import numpy as np
import pytest

from whyrank import Index
from whyrank.vectors.encoders.hub import DEFAULT_RERANKER, TENSORS, locate
from whyrank.vectors.encoders.loading import load_cross_encoder, load_encoder

pytestmark = pytest.mark.model

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TEXTS = [
    "How hot is a kiln?",
    "  Crème brûlée, Straße,\tİzmir, ４７ and 🔥\n",
    "图书馆周末开放。 Где печь? ข้าว",
    "a",
    "Stoneware is fired to 1,200 °C, and then cools for a day. " * 50,
]


@pytest.fixture(scope="module")
def library():
    return pytest.importorskip("sentence_transformers", reason="sentence-transformers, the peer, is not installed")


def cosines(encoded, expected):
    ours = np.array([each.vector for each in encoded])
    return (ours * expected).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(expected, axis=1)


@pytest.mark.parametrize(
    ("name", "query", "passage"),
    [(MINILM, "", ""), (MULTILINGUAL, "", ""), ("intfloat/e5-small-v2", "query: ", "passage: ")],
)
def test_published_encoders_agree(library, name, query, passage):
    peer = library.SentenceTransformer(str(locate(name, None, TENSORS).folder))
    expected = peer.encode([passage + text for text in TEXTS] + [query + TEXTS[0]])
    for bits, least in ((32, 0.9999), (8, 0.98)):
        encoder = load_encoder(name, None, {}, bits)
        assert cosines([*encoder.chunks(TEXTS), encoder.query(TEXTS[0])], expected).min() >= least


def test_the_published_cross_encoder_agrees(library):
    texts = [*TEXTS[1:4], TEXTS[4][:600]]
    expected = library.CrossEncoder(str(locate(DEFAULT_RERANKER, None, TENSORS).folder)).predict(
        [(TEXTS[0], text) for text in texts]
    )
    for bits, within in ((32, 0.001), (8, 0.3)):  # Scores run from about -11 to 11.
        scores = load_cross_encoder(DEFAULT_RERANKER, None, 0, bits).scores(TEXTS[0], texts)
        assert scores == pytest.approx(expected, abs=within)


@pytest.fixture
def network(library, tmp_path):
    """Saves a small random network of one architecture, with a real tokenizer."""
    import torch
    import transformers

    def saved(kind, head="AutoModel", dtype="float32", **settings):
        tokenizer = transformers.AutoTokenizer.from_pretrained(locate(MINILM, None, TENSORS).folder)
        tokenizer.model_max_length = 64
        sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 40}
        sizes |= {"vocab_size": len(tokenizer), "max_position_embeddings": 66, "initializer_range": 0.3}
        config = transformers.AutoConfig.for_model(kind, **sizes, **settings)
        torch.manual_seed(0)
        getattr(transformers, head).from_config(config).to(getattr(torch, dtype)).save_pretrained(tmp_path / "network")
        tokenizer.save_pretrained(tmp_path / "network")
        return str(tmp_path / "network")

    return saved


@pytest.fixture
def published(library, network, tmp_path):
    from sentence_transformers import models

    def saved(kind="bert", pooling=(), later=(), usage=(), **settings):
        layers = [models.Transformer(network(kind, **settings)), models.Pooling(24, **dict(pooling))]
        layers += [models.Dense(24, 8) if name == "Dense" else getattr(models, name)() for name in later]
        library.SentenceTransformer(modules=layers, **dict(usage)).save(
            str(tmp_path / "model"), create_model_card=False
        )
        return library.SentenceTransformer(str(tmp_path / "model"), model_kwargs={"dtype": "float32"}), str(
            tmp_path / "model"
        )

    return saved


PROMPTS = {"prompts": {"query": "find this: ", "document": ""}, "default_prompt_name": "query"}
VARIANTS = {
    "XLM-RoBERTa": {"kind": "xlm-roberta", "type_vocab_size": 1, "pad_token_id": 1},
    "another activation": {"hidden_act": "gelu_new"},
    "half precision": {"dtype": "float16"},
    "bfloat16": {"dtype": "bfloat16"},
    "an empty document prompt": {"usage": PROMPTS},
    "the prompt is not pooled": {"usage": PROMPTS, "pooling": {"include_prompt": False}},
    "several poolings": {"pooling": {"pooling_mode": ["max", "weightedmean", "cls", "lasttoken"]}},
    "a dense layer": {"later": ["Dense", "Normalize"]},
    "dot": {"usage": {"similarity_fn_name": "dot"}, "pooling": {"pooling_mode": "mean_sqrt_len_tokens"}},
    "dot of unit vectors": {"usage": {"similarity_fn_name": "dot"}, "later": ["Normalize"]},
    "euclidean": {"usage": {"similarity_fn_name": "euclidean"}, "later": ["Normalize"]},
    "manhattan": {"usage": {"similarity_fn_name": "manhattan"}},
    "another architecture": {"kind": "mpnet", "usage": PROMPTS},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_models_files_are_followed_as_the_library_does(published, variant):
    peer, folder = published(**VARIANTS[variant])
    expected = peer.similarity(peer.encode_query(TEXTS[:1]), peer.encode_document(TEXTS[1:]))[0].tolist()
    hits = Index.build(TEXTS[1:]).search(TEXTS[0], method=f'dense(model="{folder}",bits=32)')
    assert {int(hit.doc_id): hit.score for hit in hits} == pytest.approx(dict(enumerate(expected)), rel=1e-4, abs=1e-4)
    assert ("library" in load_encoder(folder, None, {}).described()) == (variant == "another architecture")


@pytest.mark.parametrize(("kind", "labels"), [("bert", 2), ("xlm-roberta", 1), ("mpnet", 1)])
def test_cross_encoders_of_each_architecture_agree(library, network, kind, labels):
    folder = network(kind, "AutoModelForSequenceClassification", num_labels=labels)
    raw = library.CrossEncoder(folder).predict([(TEXTS[0], text) for text in TEXTS[1:4]], activation_fn=lambda raw: raw)
    expected = raw if labels == 1 else raw[:, 1] - raw[:, 0]
    assert load_cross_encoder(folder, None, 0, 32).scores(TEXTS[0], TEXTS[1:4]) == pytest.approx(expected, abs=1e-4)


def test_the_librarys_model_serves_as_an_encoder_as_it_is(published):
    peer, _ = published(usage=PROMPTS | {"similarity_fn_name": "dot"})
    expected = peer.similarity(peer.encode_query(["kiln"]), peer.encode_document(["wet clay"])).item()
    assert Index.build(["wet clay"], encoder=peer).search("kiln", method="dense").scores == pytest.approx(
        [expected], rel=1e-4
    )
