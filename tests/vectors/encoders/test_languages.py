import warnings

import pytest
from click.testing import CliRunner

from whyrank import Index
from whyrank.cli.main import cli
from whyrank.search.index import bind
from whyrank.vectors.encoders.hub import ModelFiles
from whyrank.vectors.encoders.languages import MULTILINGUAL_MODEL, is_english, other_script


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("เตาเผาร้อน", "Thai"),
        ("أين الفرن؟", "Arabic"),
        ("Πού είναι ο φούρνος;", "Greek"),
        ("茶", "Han"),
        ("Lò nung ở đâu? Größe, ｋｉｌｎ, 5 µm, 1º", None),
        ("α β", None),
        ("The Chinese word for a kiln is 窑.", None),
        ("🔥 42", None),
    ],
)
def test_a_texts_script(text, script):
    assert other_script(text) == script


def test_a_vocabulary_with_words_in_other_scripts_is_not_english(tmp_path):
    english = ["the", "which", "would", "because", "people", "through", "government", "窑", "##я"]
    chinese = [chr(0x4E00 + number) + "子" for number in range(600)]
    for name, words in {"english": english, "many": english + chinese, "neither": ["kiln"]}.items():
        (tmp_path / name).mkdir()
        vocabulary = ", ".join(f'["▁{word}", -1.0]' for word in words)
        (tmp_path / name / "tokenizer.json").write_text(f'{{"model": {{"vocab": [{vocabulary}]}}}}', encoding="utf-8")
        assert is_english(ModelFiles(name, tmp_path / name, "model.safetensors")) == (name == "english")


@pytest.mark.model
def test_the_english_model_warns_of_a_query_and_of_a_corpus_in_another_script(tmp_path):
    with pytest.warns(UserWarning, match=f"the query is in Cyrillic script.*model={MULTILINGUAL_MODEL}"):
        Index.build(["The kiln is hot."]).search("Где печь?", method="dense")
    Index.build(["图书馆周末开放", "The kiln is hot."]).save(tmp_path / "index")
    with pytest.warns(UserWarning, match="some chunks are in Han script"):
        Index.open(tmp_path / "index").search("library", method="hybrid")
    assert "some chunks are in Han script" in bind(Index.open(tmp_path / "index"), "dense").warnings()[0]


@pytest.mark.model
def test_the_english_reranker_warns_too_and_english_gets_no_warning():
    with pytest.warns(UserWarning, match="the query is in Han script"):
        Index.build(["图书馆周末开放"]).search("周末", method="bm25 | rerank")
    with warnings.catch_warnings(action="error"):
        Index.build(["The café's kiln is hot."]).search("café", method="hybrid | rerank")


@pytest.mark.model
@pytest.mark.filterwarnings("always")
def test_a_command_warns_of_the_corpus_once(tmp_path):
    (tmp_path / "hours.txt").write_text("图书馆周末开放。", encoding="utf-8")
    done = CliRunner().invoke(cli, ["search", str(tmp_path), "library", "--method", "dense"])
    assert (done.exit_code, done.stderr.count("some chunks are in Han script")) == (0, 1)
