"""The forms in which a program gives its own encoder."""

import pytest

from whyrank import Index, InputError


def queries(texts):
    return [[3, 4] for _ in texts]


def chunks(texts):
    return [[1, 0] if "kiln" in text else [0, 1] for text in texts]


def scores(encoder):
    hits = Index.build(["kiln", "clay"], encoder=encoder).search("kiln", method="dense")
    return dict(zip(hits.doc_ids, hits.scores, strict=True))


EXPECTED = pytest.approx({"0": 0.6, "1": 0.8})


def test_two_functions_encode_queries_and_chunks():
    assert scores((queries, chunks)) == EXPECTED


@pytest.mark.integration
def test_langchain_embeddings_serve_as_they_are():
    class Embeddings(pytest.importorskip("langchain_core.embeddings").Embeddings):
        def embed_query(self, text):
            return [3, 4]

        def embed_documents(self, texts):
            return chunks(texts)

    assert scores(Embeddings()) == EXPECTED


@pytest.mark.integration
def test_a_llamaindex_embedding_serves_as_it_is():
    class Embedding(pytest.importorskip("llama_index.core.embeddings").MockEmbedding):
        def _get_query_embedding(self, query):
            return [3, 4]

        def _get_text_embedding(self, text):
            return chunks([text])[0]

    assert scores(Embedding(2)) == EXPECTED


@pytest.mark.parametrize("encoder", ["intfloat/e5-small-v2", (chunks,), (chunks, None), object()])
def test_anything_else_is_refused_at_once(encoder):
    with pytest.raises(InputError, match="encoder must be"):
        Index.build(["kiln"], encoder=encoder)


def test_an_encoder_that_only_looks_texts_up_can_still_be_explained():
    known = {"hot kiln": [3, 4], "Fire it. Let it cool.": [1, 0]}
    index = Index.build(["Fire it. Let it cool."], encoder=lambda texts: [known[text] for text in texts])
    explained = index.explain("hot kiln", "0", method="dense")
    assert explained.score == pytest.approx(0.6) and "cannot encode" in explained.steps[-1]


def test_a_sentence_transformer_is_given_a_long_text_in_parts_that_it_reads_whole():
    class SentenceTransformer:
        max_seq_length = 4

        def tokenizer(self, text, **options):
            return {"input_ids": text.split()}

        def encode(self, texts, **options):
            return chunks(" ".join(text.split()[:4]) for text in texts)

    hits = Index.build(["Wet clay dries slowly. Then fire the kiln."], encoder=SentenceTransformer())
    assert hits.search("kiln", method="dense").scores == pytest.approx([0.5**0.5])
