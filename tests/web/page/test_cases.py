import json
import uuid

import pytest
from click.testing import CliRunner

from whyrank import Index
from whyrank.cli.main import cli
from whyrank.evaluation.cases import case_from_dict, case_to_dict
from whyrank.evaluation.model_labels import drafted, graded_by_model, is_model_labelled

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

SPANS = [{"doc_id": "kiln", "quote": quote} for quote in ("The kiln is hot.", "Open it at nine.")]
QUOTED = {"id": "q", "query": "kiln", "relevant": {"kiln": 2}, "spans": SPANS}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def test_a_span_dragged_with_the_mouse_and_a_grade_are_saved(page, visit, saved_cases):
    visit([{"id": "a", "text": "🔥🔥 First.\r\n\r\nThe 𠮷 kiln opens at nine today."}], "tab=cases")
    page.get_by_label("A new question").fill("kiln nine")
    page.keyboard.press("Enter")
    expect(page.locator("mark")).to_have_text(["kiln", "nine"])
    first, last = (mark.bounding_box() for mark in page.locator("mark").all())
    page.mouse.move(first["x"] + 1, first["y"] + 8)
    page.mouse.down()
    page.mouse.move(last["x"] + last["width"] - 1, last["y"] + 8, steps=3)
    page.mouse.up()
    page.get_by_role("button", name="Save selection as span").click()
    expect(page.locator("#case-list")).to_contain_text("found")
    expect(page.locator(".labels q")).to_have_text("kiln opens at nine")
    best = page.get_by_role("button", name="Best")
    best.press("Enter")
    expect(best).to_have_attribute("aria-pressed", "true")
    expect(best).to_be_focused()
    (case,) = saved_cases()
    assert (case["relevant"], case["spans"]) == ({"a": 2}, [{"doc_id": "a", "quote": "kiln opens at nine"}])


def test_a_stale_window_is_refused_and_both_show_the_truth(page, visit, notes, saved_cases):
    page.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")  # It asks for no news.
    visit(notes, "tab=cases", cases=[{"id": "q", "query": "kiln hot"}])
    expect(button(page, "Not relevant")).to_be_visible()
    other, third = page.context.new_page(), page.context.new_page()
    for window in (third, other):
        window.goto(page.url)
    button(other, "Save hit as span").click()
    expect(other.locator(".labels q")).to_have_count(1)
    button(page, "Not relevant").click()
    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    for window in (page, third):
        expect(window.locator(".labels q")).to_have_text(notes[0]["text"])
    assert saved_cases()[0]["relevant"] == {"kiln": 1}


def test_a_removal_takes_only_what_was_asked_and_can_be_undone(page, visit, notes, saved_cases):
    visit(notes, "tab=cases", cases=[QUOTED])
    button(page, "Not relevant").click()
    expect(page.locator(".tools").first).to_contain_text("holds a span")
    button(page, "Remove the grade of kiln").click()
    expect(page.locator(".labels .badge").first).to_have_text("grade 1")
    button(page, "Remove the span The kiln is hot.").hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".labels q")).to_have_text(["Open it at nine."])
    page.mouse.down(click_count=2)  # The second click of a slow double click, on the row that has moved up.
    page.mouse.up(click_count=2)
    page.reload()
    button(page, "Undo").click()
    expect(page.locator(".labels q")).to_have_count(2)
    page.keyboard.press("u")
    expect(page.locator(".labels .badge").first).to_have_text("grade 2")
    assert saved_cases() == [QUOTED]


def test_a_missed_answer_is_found_by_its_words_or_title_and_none_is_unanswerable_unasked(
    page, visit, phone, shelves, saved_cases
):
    visit(shelves, "tab=cases&ask=zebra")
    button(page, "Mark as unanswerable").click()
    expect(page.locator("#case-list")).to_contain_text("unanswerable")
    page.get_by_label("A new question").fill("kiln")
    page.keyboard.press("Enter")
    button(page, "Not relevant").click()
    expect(page.locator("#case-list")).to_contain_text("unlabelled")
    for words, title in (("plastic", "Drying"), ("throw", "Throwing")):
        page.get_by_label("Find the answer").fill(words)
        page.keyboard.press("Enter")
        expect(page.locator(".hit h3 button")).to_have_text([title])
    phone()
    button(page, "Relevant").click()
    expect(page.locator(".miss")).to_contain_text("Throwing")
    assert [case["relevant"] for case in saved_cases()] == [{}, {"apart": 0, "wheel": 1}]


def test_cases_are_searched_filtered_renamed_split_and_deleted_by_keyboard(
    page, visit, tab_to, notes, cases, saved_cases
):
    visit(notes, "tab=cases", cases=[*cases, {"id": "new", "query": "Crème glaze"}])
    questions = page.locator("#case-list [dir]")
    expect(questions).to_have_text(["damp", "kiln hot", "Crème glaze"])  # The worst first.
    tab_to(page.get_by_label("Search the cases"))
    page.keyboard.type("creme")
    expect(questions).to_have_text(["Crème glaze"])
    page.keyboard.press("Escape")
    tab_to(button(page, "found 1"))
    page.keyboard.press("Enter")
    expect(page.locator(".question")).to_have_text("kiln hot")
    page.keyboard.press("e")
    expect(page.get_by_label("The question", exact=True)).to_be_focused()
    page.keyboard.press("End")
    page.keyboard.type(" now\n")
    expect(questions).to_have_text(["kiln hot now"])
    tab_to(page.get_by_label("Split of this case"))
    page.keyboard.press("ArrowDown")
    expect(page.locator("#saved")).to_contain_text("split test")
    tab_to(button(page, "all 3"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".question")).to_have_text("damp")
    tab_to(button(page, "Delete"))
    page.keyboard.press("Enter")
    expect(questions).to_have_text(["kiln hot now", "Crème glaze"])
    assert [(case["id"], case.get("split")) for case in saved_cases()] == [("hot", "test"), ("new", None)]
    page.keyboard.press("Control+z")
    expect(page.locator(".question")).to_have_text("damp")
    button(page, "Redo").press("Enter")
    expect(questions).to_have_text(["kiln hot now", "Crème glaze"])


def test_drafts_and_a_models_grades_are_reviewed_by_keyboard(page, visit, notes, saved_cases):
    good, bad = (
        drafted(case_from_dict({"query": query, "spans": SPANS[:1]}), "tiny") for query in ("is it hot", "what")
    )
    judged = graded_by_model(graded_by_model(case_from_dict({"query": "clay"}), "clay", 2, "tiny"), "glaze", 1, "tiny")
    visit(notes, "tab=cases&show=to+review&order=file", cases=map(case_to_dict, (good, bad, judged)))
    expect(page.locator(".review .labelled")).to_contain_text(["The kiln is"])
    page.keyboard.type("axa0")  # Faster than any reply.
    expect(page.locator("#case-list")).to_have_text("No case is like that.")
    expect(page.locator("#saved")).to_contain_text("Graded glaze 0")
    kept = list(map(case_from_dict, saved_cases()))
    assert [(case.query, case.relevant) for case in kept] == [
        ("is it hot", {"kiln": 1}),
        ("clay", {"clay": 2, "glaze": 0}),
    ]
    assert not any(map(is_model_labelled, kept))


def test_the_tiles_follow_the_chosen_split(page, visit, notes):
    found, missed = ({"query": query, "relevant": ["kiln"]} for query in ("hot", "zebra"))
    visit(notes, "tab=cases", cases=[found, missed | {"split": "test"}])
    recall = page.locator("[data-measure=R] strong")
    expect(recall).to_have_text("0.500")
    expect(page.locator("#case-means")).to_contain_text("These means include test cases")
    page.get_by_label("Only the split").select_option("dev")
    expect(recall).to_have_text("1.000")
    expect(page.locator("#case-means")).not_to_contain_text("test cases")


def test_a_grade_given_while_the_next_case_loads_is_saved_to_its_own_case(page, visit, notes, saved_cases):
    visit(notes, "tab=cases", cases=[{"query": "hot"}, {"query": "wet"}])
    button(page, "Best").evaluate("""(best) => {
      best.dispatchEvent(new KeyboardEvent("keydown", { key: "j", bubbles: true }));
      best.click();
    }""")
    expect(page.locator("#saved")).to_contain_text("Graded kiln 2")
    assert [case.get("relevant") for case in saved_cases()] == [{"kiln": 2}, None]


def test_a_budget_typed_slowly_shows_as_a_fall(page, visit, notes):
    cases = [{"query": "hot", "relevant": ["kiln"]}, {"query": "stir", "relevant": ["glaze"]}]  # Of 8 and 14 words.
    visit(notes, "tab=cases", cases=cases)
    button(page, "Stages and settings").click()
    recall = page.locator("[data-measure=R]")
    for digit, mean in (("1", "0.000"), ("0", "0.500")):
        page.get_by_label("Budget", exact=True).press(digit)
        expect(recall.locator("strong")).to_have_text(mean)
    expect(recall.locator(".bad")).to_have_text("↓ from 1.000")


def compare_with_a_baseline(page):
    expect(page.locator("[data-measure=R] strong")).to_have_text("0.500")
    button(page, "Pin as baseline").press("Enter")
    button(page, "Stages and settings").press("Enter")
    page.get_by_label("Add a stage to Method").select_option("proximity")
    expect(page.locator(".baseline")).to_contain_text("Pinned baseline: bm25, k 1. 1 won, 1 lost.")
    button(page, "lost 1").press("Enter")
    expect(page.locator("#case-list .group")).to_have_text("lostfound→demotedrank 1 → 2")
    expect(page.locator(".moves tbody tr")).to_have_text("Loading1found2demoted")
    button(page, "won 1").press("Enter")
    expect(page.locator("#case-list .group")).to_have_text("wonoutranked→foundrank 2 → 1")


RIVALS = [{"id": name, "query": "kiln shelf", "relevant": [name]} for name in ("apart", "together")]


def test_a_pinned_baseline_shows_each_case_that_won_or_lost(page, visit, phone, shelves):
    visit(shelves, "tab=cases&k=1", cases=RIVALS)
    compare_with_a_baseline(page)
    phone()


@pytest.mark.cluster
def test_a_cluster_is_compared_explained_and_labelled(page, visit, node, shelves, tmp_path, saved_cases):
    (tmp_path / "shelves.jsonl").write_text("".join(json.dumps(each) + "\n" for each in shelves))
    url = f"{node}/lab-{uuid.uuid4().hex[:8]}"
    assert CliRunner().invoke(cli, ["publish", str(tmp_path / "shelves.jsonl"), url]).exit_code == 0
    visit(Index.open(url), "tab=cases&k=1", cases=RIVALS)
    compare_with_a_baseline(page)
    button(page, "lost 1").click()
    button(page, "Look closer").click()
    expect(page.locator("#inspector .journey li")).to_contain_text(["bm25rank 1", "proximityrank 2"])
    page.keyboard.press("Escape")
    page.get_by_label("Find the answer").fill("Throwing")
    page.keyboard.press("Enter")
    expect(page.locator("#case .hit h3")).to_have_text(["Throwing"])
    button(page, "Best").click()
    expect(page.locator("#saved")).to_contain_text("Graded wheel 2")
    assert saved_cases()[0]["relevant"] == {"apart": 1, "wheel": 2}


def test_a_digit_with_no_hit_in_focus_says_that_nothing_was_graded(page, visit):
    visit([{"id": "a", "text": "The kiln is hot."}], "tab=cases")
    page.get_by_label("A new question").fill("kiln")
    page.keyboard.press("Enter")
    expect(button(page, "Best")).to_be_visible()
    page.keyboard.press("2")
    expect(page.locator("#saved")).to_contain_text("Nothing was graded")
    expect(button(page, "Best")).to_have_attribute("aria-pressed", "false")


def test_a_change_in_another_window_takes_nothing_that_is_being_typed(visit, page, notes, cases, tmp_path):
    visit(notes, "tab=cases&case=hot", cases=cases)
    page.get_by_role("button", name="Rename").click()
    page.keyboard.type(" or")
    cases[0]["relevant"] = {"kiln": 1, "glaze": 1}
    cases.append({"id": "third", "query": "stir"})
    (tmp_path / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    expect(page.locator("#case-list li")).to_have_count(3)
    page.keyboard.type(" luke warm")
    expect(page.get_by_label("The question", exact=True)).to_have_value("kiln hot or luke warm")
    page.keyboard.press("Escape")
    expect(page.locator("details.labels summary")).to_contain_text("2 documents")


def test_the_logs_questions_are_offered_most_asked_first_and_its_gaps_are_shown(visit, page, notes, tmp_path):
    index = Index.build(notes, log=tmp_path / "log.jsonl")
    index.search_many(["wedge clay", *["raku evenings", "raku course"] * 3, "raku evenings"])
    visit(index, "tab=cases", log=tmp_path / "log.jsonl")
    expect(page.locator("#asked li button")).to_have_text(["raku evenings", "raku course", "wedge clay"])
    page.get_by_role("tab", name="Audit").click()
    page.get_by_role("button", name="Audit").click()
    expect(page.locator(".gaps-found .miss").first).to_contain_text("raku not in the documents asked 7 times")


def test_a_follow_up_is_labelled_with_its_earlier_turns(visit, page, notes, saved_cases, tmp_path):
    turns = [{"role": "user", "content": "kiln"}]
    index = Index.build(notes, log=tmp_path / "log.jsonl")
    index.search("why is that", history=[*turns, {"role": "assistant", "content": "It is hot."}])
    plain = {"id": "plain", "query": "and that", "relevant": []}
    visit(index, "q=and+that&earlier=kiln", cases=[plain], log=tmp_path / "log.jsonl")
    button(page, "Label these").click()
    expect(page.get_by_label("Earlier turns")).to_contain_text("kiln")
    button(page, "Best").click()
    expect(button(page, "Best")).to_have_attribute("aria-pressed", "true")
    page.locator("#case").get_by_text("Arithmetic").first.click()
    expect(page.locator("#case .arithmetic").first).to_contain_text("turn")
    button(page, "why is that").click()
    expect(page.get_by_label("Earlier turns")).to_contain_text("It is hot.")
    button(page, "Best").click()
    expect(page.locator("#asked li")).to_have_count(0)
    assert [len(case.get("history", ())) for case in saved_cases()] == [0, 1, 2]
    assert saved_cases()[1]["history"] == turns
