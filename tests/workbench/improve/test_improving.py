import json
import math
import random
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.optimize import minimize
from scipy.special import log_softmax

from whyrank import Index, InputError, evaluate, improve
from whyrank.cli.main import cli
from whyrank.evaluation.case_files import load_cases
from whyrank.search.selection import SearchOptions
from whyrank.search.stages.linear import Ranker
from whyrank.search.stages.questions import PastQuestions, erase_quotes
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.learning import fitted_weights
from whyrank.workbench.improve.selection import choose_objective
from whyrank.workbench.improve.trials import Trials
from whyrank.workbench.retrievers.retriever import Cutoffs

FIXTURES = Path(__file__).parents[2] / "fixtures"
THINGS = "bucket trowel ladder hammer blanket candle mirror basket kettle pillow saddle lantern".split()  # noqa: SIM905
NOTES = [
    {"id": thing, "title": f"t{n}", "text": f"The {thing} is kept in the shed and it was cleaned."}
    for n, thing in enumerate(THINGS)
]
# Each thing has a nickname that no document holds, asked about in three unlike ways.
NICKNAMES = [
    {"id": f"{thing}{way}", "query": f"nick{n}x {words}", "relevant": [thing]}
    for n, thing in enumerate(THINGS)
    for way, words in enumerate(["today", "borrow soon", "price list please"])
]


def asked(question):
    return [{"id": thing, "query": question(n, thing), "relevant": [thing]} for n, thing in enumerate(THINGS)]


def whyrank(*arguments, status=0):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture
def folder(tmp_path):
    for name, lines in {"notes": NOTES, "cases": NICKNAMES}.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (tmp_path / "whyrank.toml").write_text('analyzer = "english"\n')
    return tmp_path


@pytest.mark.parametrize(
    ("remedy", "settings", "question", "changed"),
    [
        ("spell", {}, lambda n, thing: thing[0] + thing[2] + thing[1] + thing[3:], {"method": "spell | bm25"}),
        ("analyzer", {"analyzer": "plain"}, lambda n, thing: f"{thing}s", {"analyzer": "auto"}),
        ("title-weight", {"title_weight": 0}, lambda n, thing: f"t{n}", {"title-weight": 1}),
    ],
)
def test_a_planted_fault_is_named_and_mended(remedy, settings, question, changed):
    found = improve(Index.build(NOTES, **settings), asked(question), method="bm25")
    found["changed"].pop("support")
    (kept,) = (each for each in found["remedies"] if each["kept"])
    assert (kept["remedy"], kept["causes"], len(kept["fixed"]), kept["broken"]) == (
        remedy,
        ["lexical_mismatch"],
        12,
        [],
    )
    assert (found["changed"], found["before"], found["cross_validated"]["mean"]) == (changed, 0, 1)
    assert evaluate(found.index, asked(question), methods=found.method).runs[0].measures["nDCG@10"] == 1


def test_a_fault_that_shows_without_labels_is_mended_on_a_gain_that_could_be_chance():
    # Without titles, the first four find their answer second; with them, first. The next two go the other way.
    notes = [
        {"id": f"{n}{side}", "title": f"w{n}" * (side == "b"), "text": f"w{n} clay"} for n in range(6) for side in "ab"
    ]
    cases = [{"query": f"w{n}", "relevant": [f"{n}{'b' if n < 4 else 'a'}"]} for n in range(6)]
    found = improve(Index.build(notes, title_weight=0), cases, method="bm25", vary="title-weight")
    assert (found["changed"], found["certainty"]) == ({"title-weight": 1}, "likely")
    harmed = [case | {"relevant": [f"{n}a"]} for n, case in enumerate(cases)]
    assert improve(Index.build(notes, title_weight=0), harmed, vary="title-weight")["changed"] == {}


def test_copies_are_collapsed():
    notes = [{"id": f"{thing}{copy}", "text": f"{thing} {thing} stock"} for thing in THINGS for copy in range(5)]
    notes += [{"id": thing, "text": f"How to mend a {thing} with glue."} for thing in THINGS]
    found = improve(Index.build(notes), asked(lambda n, thing: thing), k=2, method="bm25", vary="collapse")
    assert (found["changed"]["collapse"], found["fitted"]) == (True, pytest.approx(1 / math.log2(3)))


def test_past_questions_are_written_and_serve_the_next_command(folder):
    found = whyrank("improve", folder, "--method", "bm25", "--vary", "questions", "--json")
    method = "fuse(bm25,questions(file=whyrank-questions.json),weights=0.85:0.15)"
    assert tomllib.loads((folder / "whyrank.toml").read_text()) == found["settings"] | {"analyzer": "english"}
    assert found["settings"]["method"] == method
    assert [hit["doc_id"] for hit in whyrank("search", folder, "nick3x", "--json")["hits"]] == ["hammer"]
    assert whyrank("info", folder, "--json")["documents"] == len(NOTES)
    assert "was trained on 36 of these cases" in whyrank("eval", folder)
    again = whyrank(
        "improve", folder, "--vary", "questions", "--json"
    )  # It must not credit itself with having seen them.
    assert (again["before"], again["changed"]) == (found["cross_validated"]["mean"], {})


def test_a_question_that_stands_alone_teaches_nothing_about_itself():
    cases = [
        *asked(lambda n, thing: f"nick{n}x"),
        *(case | {"id": f"again {case['id']}"} for case in asked(lambda n, thing: f"nick{n}x?")),
    ]
    found = improve(Index.build(NOTES, analyzer="english"), cases, vary="questions")
    assert ([each["gain"] for each in found["remedies"]], found["changed"]) == ([0], {})


def test_three_cases_fixed_and_none_broken_is_a_likely_gain_and_is_taken(folder):
    cases = asked(lambda n, thing: thing + "q" * (n < 3))
    (folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    first, second, third = whyrank("improve", folder, "--method", "bm25", "--vary", "spell").splitlines()[:3]
    assert first == "The answer is in the first three hits for 9 of 12 questions."
    assert second.startswith("With spell, expect that for 12") and "likely, but not shown" in third
    assert "3 got better and 0 worse" in third and "spell | bm25" in (folder / "whyrank.toml").read_text()


def test_shuffled_labels_change_nothing():
    rng = random.Random(0)
    index = Index.build([" ".join(rng.choices(THINGS, k=rng.randint(2, 12))) for _ in range(30)])
    for _ in range(3):
        cases = [
            {"id": str(n), "query": f"{THINGS[n % 12]} {THINGS[n // 2]}", "relevant": [str(rng.randrange(30))]}
            for n in range(20)
        ]
        found = improve(index, cases, vary=["b", "k1", "feedback", "support"])
        assert (found["changed"], found["labels_beat_chance"]) == ({}, False)


def test_the_support_threshold_is_the_conformal_quantile_and_serves_at_once(folder):
    cases = [
        {
            "id": str(n),
            "query": " ".join([THINGS[n % 12], *(f"odd{m}x" for m in range(2 - n))]),
            "relevant": [THINGS[n % 12]],
        }
        for n in range(19)
    ]
    before = Index.build(folder)
    values = sorted(before.search(case["query"]).support.value for case in cases)
    found = improve(before, cases, vary="support")
    assert found["changed"] == {"support": pytest.approx(values[1], abs=1e-4)}  # The second of 19: 0.1 × (19 + 1).
    found.save(folder)
    after = Index.build(folder)
    assert sum(after.search(case["query"]).support.weak for case in cases) == 1
    assert improve(after, cases, vary="support")["changed"] == {}
    assert "method" not in (folder / "whyrank.toml").read_text()  # It would set aside that of --models.


def test_a_case_is_searched_after_its_history_and_under_its_policy():
    notes = [note | {"owner": note["id"]} for note in NOTES]
    history = lambda thing: [{"role": "user", "content": f"tell me about the {thing}"}]  # noqa: E731
    cases = [
        {
            "id": t,
            "query": "and where is it kept?",
            "history": history(t),
            "where": f"owner!={THINGS[n - 1]}",
            "relevant": [t],
        }
        for n, t in enumerate(THINGS)
    ]
    found = improve(Index.build(notes), cases)
    assert (found["before"], found["certainty"]) == (1, None)


def test_what_is_saved_ranks_as_what_was_measured_and_is_read_back(tmp_path):
    index, ids = Index.build(NOTES), frozenset(case["id"] for case in NICKNAMES)
    trials = Trials(index, choose_objective(load_cases(NICKNAMES, "dev"), [], Cutoffs(10), 1), None)
    candidate = replace(Candidate.of("auto", SearchOptions()), questions=0.3, linear=True)
    asked, ranker = tmp_path / "asked.json", tmp_path / "ranker.json"
    asked.write_text(PastQuestions(2, trials.past_questions(ids)).text())
    ranker.write_text(Ranker(1, trials.weights(candidate, ids)).text())
    method = str(candidate.whole(str(asked), str(ranker)))
    new = load_cases([{"query": "is nick3x near the shed or the ladder", "relevant": ["hammer"]}], "dev")
    measured, served = trials.run(candidate, ids, new).cases[0].retrieved, index.search(new[0].query, method=method)
    assert (list(measured.doc_ids[:10]), list(measured.scores[:10])) == (served.doc_ids, list(served.scores))
    assert method.endswith("| exact") and Candidate.of(method, SearchOptions()) == candidate


def test_a_failed_call_is_no_miss():
    def retrieve(query):
        return [query] if query != "kettle" else 1 / 0

    found = improve(Index.build(NOTES), asked(lambda n, thing: thing), method=retrieve)
    assert (found["cases"], found["before"], found["calls"]) == (11, 1, 12) and "kettle" in found["not_tried"][0]


def test_what_no_setting_mends_goes_to_a_person(folder):
    cases = [*asked(lambda n, thing: thing), {"id": "lost", "query": "shed", "relevant": ["gone"]}]
    cases += [{"id": query, "query": query, "relevant": ["bucket"]} for query in ("pail", "fetch my pail", "tub")]
    found = improve(Index.build([note | {"title": ""} for note in NOTES]), cases, vary="spell")
    assert [(each["cause"], each["doc_id"], each["cases"]) for each in found["by_hand"]] == [
        ("missing_source", "gone", ["lost"])
    ]
    assert [(each["word"], each["candidates"]) for each in found["synonyms"]] == [("pail", ["bucket"])]


def test_test_cases_are_never_read_and_a_dry_run_writes_nothing(folder):
    with pytest.raises(InputError, match="never take part"):
        improve(Index.build(NOTES), [case | {"split": "test"} for case in NICKNAMES], split="test")
    page = folder.parent / f"{folder.name}.html"
    assert whyrank("improve", folder, "--vary", "questions", "--dry-run", "--report", page, "--json")["changed"]
    assert sorted(path.name for path in folder.iterdir()) == ["cases.jsonl", "notes.jsonl", "whyrank.toml"]
    assert "method" not in (folder / "whyrank.toml").read_text()
    assert "nick3x today" in page.read_text()


def test_the_stored_files_of_format_1_score_as_worked_by_hand():
    index = Index.build(
        [
            {"id": "a", "text": "kiln hot"},
            {"id": "b", "text": "kiln kiln", "shelf": "staff"},
            {"id": "c", "text": "wet clay", "shelf": "open"},
        ]
    )
    method = f"questions(file={FIXTURES / 'questions-1.json'})"
    # "oven" is in one of two equally long fields, and under the policy in none.
    assert (index.search("oven", method=method).doc_ids, index.search("oven", method=method).scores) == (
        ["b"],
        [pytest.approx(math.log(2))],
    )
    assert index.search("oven", method=method, where="shelf=open").doc_ids == []
    explained = index.explain("hot kiln", "b", method=f"bm25 | linear(file={FIXTURES / 'ranker-1.json'})")
    kiln, hot = math.log(1 + 1.5 / 2.5), math.log(1 + 2.5 / 1.5)
    assert (explained.rank, explained.score) == (2, pytest.approx(2 * 0 + 3 * kiln / (kiln + hot)))


def test_past_questions_hold_no_text_of_documents_and_find_their_place_after_an_edit(tmp_path):
    old, text = tmp_path / "old.json", "Glaze is dear. Wet clay is kept in the bin."
    answers = [{"doc_id": "c", "quote": "Wet clay is kept"}, {"doc_id": "gone", "quote": "The code is 4711"}]
    old.write_text(json.dumps({"format": 1, "questions": [{"query": "mud", "answers": answers}]}))
    assert not erase_quotes(old, {"c": text, "gone": "The code is 4711."}.get)
    assert erase_quotes(old, {"c": text}.get)
    assert json.loads(old.read_text()) == json.loads((FIXTURES / "questions-2.json").read_text())
    assert not any(word in old.read_text() for word in ("clay", "4711", "gone"))
    for now, found in ((text, [15]), (f"New. {text}".replace("Wet ", "Wet\t"), [20]), (text.replace("Wet", "Tew"), [])):
        index = Index.build([{"id": "c", "text": now}], chunk="sentence")
        assert [hit.start for hit in index.search("mud", method=f"questions(file={old})")] == found


def test_the_rankers_weights_are_those_that_a_general_optimiser_finds():
    rng = random.Random(0)
    examples = [
        (np.array([[rng.random() for _ in range(6)] for _ in range(size)]), np.eye(size)[0]) for size in range(2, 30)
    ]

    def loss(weights):
        listwise = -sum(grades @ log_softmax(features @ weights) for features, grades in examples)
        return listwise + np.square(weights - [4, 0, 0, 0, 0, 0]).sum() / 2

    assert list(fitted_weights(examples).values()) == pytest.approx(minimize(loss, np.zeros(6)).x, abs=0.006)


def test_explain_says_which_remedy_would_have_found_a_miss():
    best, *others = Index.build(NOTES).explain("lantren", "lantern", method="bm25").remedies
    assert (best.change, best.rank, best.found) == ('--method "spell | bm25"', 1, True)
    assert others and not any(each.found for each in others)


def test_settings_that_name_a_function_of_ones_own_are_not_saved_for_commands_that_lack_it(tmp_path):
    index = Index.build(NOTES, rerankers={"mine": lambda query, texts: [0] * len(texts)})
    with pytest.raises(InputError, match="function mine"):
        improve(index, NICKNAMES, method="bm25 | mine", vary="k1").save(tmp_path)
    assert not list(tmp_path.iterdir())
