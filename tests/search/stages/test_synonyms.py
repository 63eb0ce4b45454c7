import hashlib
import math

import pytest
from click.testing import CliRunner

from whyrank import Index
from whyrank.cli.main import cli
from whyrank.errors import InputError
from whyrank.search.index import bind


@pytest.fixture
def spec(tmp_path):
    def write(text):
        (tmp_path / "synonyms.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return f'bm25(synonyms="{tmp_path / "synonyms.txt"}")'

    return write


@pytest.mark.parametrize(
    ("rules", "query", "terms"),
    [
        ("kiln, oven", "Ovens hot", {"kiln": 1, "oven": 1, "hot": 1}),
        ("kiln, oven", "oven oven", {"kiln": 2, "oven": 2}),
        ("oven => kiln", "oven", {"kiln": 1}),
        ("oven => kiln", "kiln", {"kiln": 1}),
        ("oven => kiln\noven => stove", "oven", {"kiln": 1, "stove": 1}),
        ("oven => kiln\nkiln => stove", "oven", {"kiln": 1}),
        ("oven, kiln|0.5", "oven", {"oven": 1, "kiln": 0.5}),
        ("oven, kiln|0.5", "kiln", {"oven": 1, "kiln": 1}),
        ("oven, ovens, kiln, kilns", "oven", {"oven": 1, "kiln": 1}),
        ("oven => hot box|0.5, hot room|0.25", "oven", {"hot": 0.5, "box": 0.5, "room": 0.25}),
        ("hot => warm\nhot box => kiln", "hot box hot", {"kiln": 1, "warm": 1}),
        ("hot box => kiln", "box hot", {"box": 1, "hot": 1}),
        ("check in => return", "check in", {"return": 1}),
        ("check in => return", "check the clay", {"check": 1, "clay": 1}),
        (r"salt\, pepper => spice", "salt pepper", {"spice": 1}),
        (r"p\=>q, r\|x", "p q", {"p": 1, "q": 1, "r": 1, "x": 1}),
        ("sharp => c# # the language", "sharp", {"c#": 1, "c": 1}),
        ("# oven, kiln", "oven", {"oven": 1}),
    ],
)
def test_a_query_is_rewritten(spec, rules, query, terms):
    assert bind(Index.build(["kiln"]), spec(rules)).query_terms(query) == terms


def test_a_synonym_scores_its_weight_and_names_its_line(spec):
    index, method = Index.build(["kiln hot", "clay wet"]), spec("# Pottery\noven => kiln|0.5")
    assert index.search("oven", method=method).scores == pytest.approx([0.5 * math.log(2)])
    (part,) = index.explain("oven", method=method).terms
    assert (part.term, part.source) == ("kiln", 'synonym of "oven", line 2')


@pytest.mark.parametrize("analyzer", ["han-bigram", "english"])
@pytest.mark.parametrize("query", ["绯红的", "大球", "球"])
def test_chinese_words_match_inside_unspaced_text(spec, analyzer, query):
    index = Index.build(["红色圆形", "蓝方块"], analyzer=analyzer)
    hits = index.search(query, method=spec("绯红，红色\n球 => 圆形"))
    assert hits.doc_ids == ["0"]
    assert not [word for word in hits.unknown_terms if "绯" in word or "球" in word]


def test_a_word_is_unknown_only_if_no_eligible_synonym_is_held(spec):
    index = Index.build([{"id": "a", "text": "kiln", "open": 1}, {"id": "b", "text": "notebook", "open": 0}])
    method = spec("oven, kiln\nlaptop, notebook")
    assert index.search("oven laptop zebra", method=method).unknown_terms == ["zebra"]
    assert index.search("oven laptop", method=method, where="open=1").unknown_terms == ["laptop"]


def test_provenance_holds_the_version_and_the_hash(spec):
    content = b"\xef\xbb\xbf# Version: 2.1\r\n\r\n oven ,kiln,,\r\n,,\r\n"
    method = bind(Index.build(["kiln"]), spec(content))
    assert method.query_terms("oven") == {"oven": 1, "kiln": 1}
    stated = method.provenance()["synonyms"]
    assert (stated["version"], stated["sha256"]) == ("2.1", hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize("name", ["bm25", "rm3"])
def test_an_edited_dictionary_is_read_again(spec, name):
    index = Index.build(["kiln", "clay"])
    assert index.search("oven", method=spec("oven, kiln").replace("bm25", name, 1)).doc_ids == ["0"]
    assert index.search("oven", method=spec("oven, clay").replace("bm25", name, 1)).doc_ids == ["1"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"a => b => c", "more than one"),
        (b"oven =>", "nothing on one side"),
        (b"oven|2 => kiln", "weight before"),
        (b"oven, kiln|high", "WEIGHT"),
        (b"oven, kiln|-1", "WEIGHT"),
        (b"oven, kiln|nan", "WEIGHT"),
        (b"oven, kiln|1,5", "decimal comma"),
        (b"oven; kiln", "semicolon"),
        (b"oven\tkiln", "tab"),
        (b"oven -> kiln", "arrow"),
        (b"caf\xe9, bar", "utf-8"),
        (b"x," * 1001, "pairs of phrases"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_line_is_named(spec, line, cause):
    with pytest.raises(InputError, match=rf"synonyms.txt, line 2: .*{cause}"):
        Index.build(["kiln"]).search("oven", method=spec(b"# Pottery\n" + line))


def test_entries_without_effect_give_a_warning(spec):
    (warning,) = bind(Index.build(["kiln"]), spec("oven, the\nkiln")).warnings()
    assert 'line 1, "the" gives no term; line 2, "kiln" stands alone' in warning
    assert "holds no rules" in bind(Index.build(["kiln"]), spec("")).warnings()[0]


def test_the_library_paraphrase_is_recovered_and_the_laptop_stays_unknown(tmp_path):
    CliRunner().invoke(cli, ["demo", "library", "--copy", str(tmp_path / "library")], catch_exceptions=False)
    index = Index.build(tmp_path / "library", analyzer="ascii", title_weight=0, exclude="synonyms.txt")
    method, where = f'bm25(synonyms="{tmp_path}/library/synonyms.txt")', ["status=current", "visibility=public"]
    paraphrase = "What is the penalty for bringing something back late?"
    assert "fines.md" not in index.search(paraphrase, where=where).doc_ids
    assert index.search(paraphrase, method=method, where=where).doc_ids[0] == "fines.md"
    assert index.search("Can I borrow a laptop?", method=method, where=where).unknown_terms == ["laptop"]
