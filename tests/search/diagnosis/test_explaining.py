import math

import pytest
from click.testing import CliRunner

from whyrank import Index, evaluate
from whyrank.cli.main import cli

DOCUMENTS = [
    {"id": "best", "text": "kiln kiln", "open": True},
    {"id": "next", "text": "kiln hot", "open": True},
    {"id": "other", "text": "clay wet", "open": True},
    {"id": "private", "text": "kiln kiln", "open": False},
    {"id": "old", "text": "clay dry", "open": True, "superseded_by": "other"},
]


@pytest.mark.parametrize(
    ("doc_id", "rank", "cause", "evidence"),
    [
        ("best", 1, None, ""),
        ("nobody", None, "missing_source", '"nobody"'),
        ("old", None, "stale_source", "superseded by other"),
        ("private", None, "ineligible", "open=true"),
        ("other", None, "lexical_mismatch", "kiln"),
        ("next", 2, "outranked", "rank 1 went to best with 0.953077"),
    ],
)
def test_a_document_that_was_not_returned_has_a_cause(doc_id, rank, cause, evidence):
    explanation = Index.build(DOCUMENTS).explain("kiln", doc_id, k=1, method="bm25", where={"open": True})
    assert (explanation.doc_id, explanation.rank, explanation.cause) == (doc_id, rank, cause)
    assert evidence in explanation.why


def test_the_arithmetic_can_be_redone_on_paper():
    explanation = Index.build(DOCUMENTS).explain("kiln wet", "best", method="bm25", where={"open": True})
    terms = sorted(explanation.terms, key=lambda term: term.term)
    assert [(term.term, term.tf, term.df) for term in terms] == [("kiln", 2, 2), ("wet", 0, 1)]
    assert [term.score for term in terms] == pytest.approx([1.375 * math.log(2), 0])
    assert explanation.statistics["N"] == 4


def test_a_rank_is_found_however_far_down():
    index = Index.build([{"id": f"{number:03}", "text": "kiln"} for number in range(500)])
    assert index.explain("kiln", "499").rank == 500


def test_a_document_is_explained_at_its_best_chunk_and_a_chunk_by_its_id():
    index = Index.build(["Wet clay. A kiln is hot and big. The kiln."], chunk="sentence")
    assert index.explain("kiln", "0").text == "The kiln."
    assert index.explain("kiln", index.search("kiln")[1].id).text == "A kiln is hot and big."


@pytest.mark.parametrize(
    "written",
    [
        "manuals/guide/kiln.md",
        "./guide/kiln.md",
        "guide\\kiln.md",
        "guide/kiln.md#cooling",
        "guide/kiln.md, line 3, A/B",
    ],
)
def test_a_longer_path_or_a_citation_is_told_the_id_if_that_is_eligible(written):
    index = Index.build([{"id": "guide/kiln.md", "text": "kiln", "open": False}, *DOCUMENTS])
    assert 'Did you mean "guide/kiln.md"?' in index.explain("kiln", written).why
    assert "Did you mean" not in index.explain("kiln", written, where={"open": True}).why


@pytest.fixture
def folder(tmp_path):
    files = {"HR_Handbook_v3 (final).md": "Leave.", "git-stash.md": "Stash.", "torn.docx": "x", "plan.dwg": "x"}
    for name, text in (files | {"pay.md": "Pay.", ".gitignore": "pay.md"}).items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("HR_Handbook.docx", 'mean "HR_Handbook_v3 (final).md"'),
        ("hr hanbdook", 'mean "HR_Handbook_v3 (final).md"'),
        ("git_stash.html", 'mean "git-stash.md"'),
        ("git-stsah.md", 'mean "git-stash.md"'),
        ("torn.docx", "torn.docx was skipped: "),
        ("Torn", "torn.docx was skipped: "),
        ("plan.dwg", "of a kind that is not read"),
        ("pay.md", "left out by .gitignore"),
        ("zebra.md", "whole path"),
    ],
)
def test_a_name_that_is_no_id_gets_the_document_or_why_it_was_skipped(folder, written, said):
    assert said in CliRunner().invoke(cli, ["explain", str(folder), "leave", "--doc", written]).stdout


@pytest.mark.filterwarnings("ignore:Skipped", "ignore:Files of other")
def test_only_whoever_holds_the_files_hears_of_those_that_a_rule_keeps_out(folder):
    index = Index.build(folder)
    assert index.explain("pay", "pay.md").why == index.explain("pay", "pax.md").why.replace("pax", "pay")
    assert "skipped" in index.explain("pay", "torn.docx").why
    assert "skipped" not in index.explain("pay", "torn.docx", where="path=git*").why


def test_a_remedy_must_fit_the_budget_and_a_larger_one_is_offered(tmp_path):
    (tmp_path / "whyrank.toml").write_text("budget = 4")
    (tmp_path / "d.jsonl").write_text(
        '{"id": "a", "text": "kiln kiln hot"}\n{"id": "b", "text": "the kiln is cold now"}'
    )
    explanation = Index.build(tmp_path).explain("kiln", "b")
    assert (explanation.cause, [each.change for each in explanation.remedies if each.found]) == (
        "budget_loss",
        ["--budget 8"],
    )


def test_a_miss_that_the_earlier_turns_caused_is_named():
    texts = {"gas": "The gas kiln has a door and burns propane.", "shed": "The shed has a door.", "clay": "Wet clay."}
    index = Index.build([{"id": name, "text": text} for name, text in texts.items()])
    history = [{"role": "user", "content": "does the gas kiln burn propane"}]
    cases = [{"id": name, "query": "and the door?", "history": history, "relevant": [name]} for name in ("gas", "shed")]
    follow_up, other = evaluate(index, cases, k=1).runs[0].cases
    assert (follow_up.causes, other.causes, other.misses[0].facts["rank_alone"]) == ([], ["history"], 1)
    assert index.explain("and the door?", "shed", k=1, history=history).cause == "history"
    told = evaluate(index, cases, k=1, methods=lambda query, history=(): ["gas" if history else "shed"])
    assert told.runs[0].causes == {"history": 1}
