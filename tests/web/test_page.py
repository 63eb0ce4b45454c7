import json
import re

import pytest
from PIL import Image, ImageDraw

from whyrank import Index

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"


@pytest.fixture
def visit(page, serve):
    """Opens the page of a new server. A script error, a breach of the CSP or a request to elsewhere fails the test."""
    faults = []

    def open_page(index, query="", **settings):
        address = str(serve(index, **settings).base_url)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: address in request.url or faults.append(request.url))
        page.goto(f"{address}/?{query}")

    expect.set_options(timeout=15_000)
    yield open_page
    assert faults == []


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab never reaches {selector}")


def test_search_arithmetic_and_why_not_work_by_keyboard_alone(page, visit, notes):
    visit(notes)
    expect(page.locator("#query")).to_be_focused()
    page.keyboard.type("kiln")
    expect(page.locator(".hit h3")).to_have_text(["kiln", "glaze"])
    tab_to(page, ".score summary")
    page.keyboard.press("Enter")
    expect(page.locator(".arithmetic")).to_contain_text("0.470004")  # ln(1 + 1.5 / 2.5)
    tab_to(page, "#why-not-id")
    page.keyboard.type("clay\n")
    expect(page.locator(".verdict")).to_contain_text("lexical_mismatch")
    tab_to(page, "#tab-search")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#cases")).to_be_visible()
    page.keyboard.press("/")
    expect(page.locator("#query")).to_be_focused()


def test_the_url_holds_the_state_of_two_methods_under_a_policy(page, visit, notes):
    visit(notes, "q=kiln+clay")
    page.get_by_label("Compare with").select_option("keyword")
    page.locator("#search").get_by_label("k1").fill("2")
    page.locator("#search").get_by_label("Add a rule").fill("room=front")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("where=room%3Dfront"))
    page.reload()
    expect(page.locator(".ranking h2")).to_have_text([re.compile(r"2 hits by bm25\(k1=2\)"), re.compile("by keyword")])
    page.get_by_role("tab", name="Cases").click()
    page.go_back()
    expect(page.locator("#query")).to_be_visible()


def test_markup_stays_text_and_marks_count_code_points(page, visit):
    document = {"id": MARKUP, "title": MARKUP, "text": f"🔥🔥 kiln 𠮷 {MARKUP}", MARKUP[-11:]: MARKUP}
    visit([document], cases=[{"id": MARKUP, "query": f"kiln {MARKUP}", "relevant": {MARKUP: 1, "<i>": 1}}])
    page.locator("#query").fill("kiln <u>")
    expect(page.locator(".hit .text")).to_have_text(document["text"])
    expect(page.locator("mark")).to_have_text(["kiln"])
    page.locator(".hit h3 button").click()
    expect(page.locator("#reader-body")).to_have_text(document["text"])
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Cases").click()
    expect(page.locator(".miss")).to_contain_text("<i>")
    page.get_by_role("tab", name="Learn").click()
    expect(page.locator("#vectors q")).to_have_text(f"kiln {MARKUP}")
    assert page.locator("main img, dialog img, u").count() == page.locator("b", has_text="bold").count() == 0


def test_a_late_reply_never_replaces_a_newer_one(page, visit, notes):
    # The reply is held back in the page, past the point at which aborting the request could still stop it.
    page.add_init_script("""
        const fetchNow = fetch;
        const held = new Promise((resolve) => (window.release = resolve));
        window.fetch = async (url, options) => {
          if (!url.includes("search?q=kiln")) return fetchNow(url, options);
          const body = await (await fetchNow(url)).json();
          document.body.dataset.held = "yes";
          return { ok: true, json: () => held.then(() => body) };
        };""")
    visit(notes, "q=kiln")
    expect(page.locator("body")).to_have_attribute("data-held", "yes")
    page.locator("#query").fill("wet")
    expect(page.locator(".hit h3")).to_have_text(["clay"])
    page.evaluate("() => { release(); return new Promise((resolve) => setTimeout(resolve, 50)); }")
    assert page.locator(".hit h3").all_inner_texts() == ["clay"]


def test_cases_follow_chunking_and_budget(page, visit, notes, cases):
    visit(notes, "tab=cases&k=1", cases=cases)
    expect(page.locator("[data-measure=SpanRecall] strong")).to_have_text("0.500")
    page.get_by_label("Chunks").select_option("sentence")
    expect(page.locator("[data-measure=Words]")).to_contain_text("2.0 was 4.0")
    expect(page.locator(".miss")).to_contain_text("split_span")
    page.get_by_label("Budget").fill("3")
    expect(page.locator(".miss")).to_contain_text("budget_loss")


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


@pytest.mark.parametrize("button", ["Not relevant", "Best"])
def test_a_grade_under_one_passage_never_deletes_the_documents_spans(page, visit, saved_cases, button):
    case = {"id": "x", "query": "kiln", "relevant": {"a": 2}, "spans": [{"doc_id": "a", "quote": "It opens at nine."}]}
    index = Index.build([{"id": "a", "text": "The kiln is hot. It opens at nine."}], chunk="sentence")
    visit(index, "tab=cases", cases=[case])
    page.get_by_role("button", name=button).click()
    expect(page.locator(".tools")).to_contain_text("holds a span")
    assert saved_cases() == [case]


def test_training_pauses_exports_and_resets(page, visit, notes, cases, monkeypatch):
    monkeypatch.setattr("whyrank.workbench.lab.learning._REST_SECONDS", 60)
    visit(notes, "tab=learn", cases=[*cases, {"id": "t", "query": "damp", "relevant": {"clay": 1}, "split": "train"}])
    expect(page.locator("#recall")).to_contain_text("development data")
    initial = page.locator("#vectors").text_content()
    page.get_by_role("button", name="Train").click()
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#train")).to_have_text("Train")
    expect(page.locator("#training-status")).to_contain_text("Update 25 of 500")
    assert len(page.locator(".loss").get_attribute("points").split()) == 26
    assert page.locator("#vectors").text_content() != initial
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    assert len(json.loads(download.value.path().read_text())["kiln"]) == 4
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("#vectors")).to_have_text(initial)
    expect(page.locator("#similarities")).to_contain_text("By dot product, the outdated notice is best")


def test_no_tab_is_wider_than_a_phone(page, visit, notes, cases):
    page.set_viewport_size({"width": 360, "height": 740})
    visit([*notes, {"id": "x" * 90, "text": "kiln " + "y" * 200}], "q=kiln&versus=rm3&doc=clay", cases=cases)
    page.locator(".score summary").first.click()
    for tab, last in (("Search", ".hit .arithmetic"), ("Cases", "#case .hit"), ("Learn", "#vectors table")):
        page.get_by_role("tab", name=tab).click()
        expect(page.locator(last).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, tab


def test_the_page_asks_for_the_token_and_then_shows_a_picture_and_its_mask(page, visit, tmp_path):
    image = Image.new("RGB", (64, 64), "white")
    ImageDraw.Draw(image).ellipse((10, 20, 29, 39), "red")
    image.save(tmp_path / "dot.png")
    visit(tmp_path, "q=red", images="en", token="a-token-for-the-tests")
    page.locator("#token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#unlock-problem")).to_have_text("That is not the token.")
    page.locator("#token").fill("a-token-for-the-tests")
    page.keyboard.press("Enter")
    expect(page.locator("figcaption")).to_have_text(["Picture", "Mask"])
    for shown in page.locator(".pictures img").all():
        expect(shown).to_have_js_property("naturalWidth", 64)


def test_an_open_page_shows_a_new_commit(page, visit, notes):
    index = Index.build(notes)
    visit(index, "q=wheel")
    expect(page.locator("#rankings")).to_contain_text("No hits")
    index.update(add=[{"id": "wheel", "text": "The wheel turns."}])
    expect(page.locator(".hit h3")).to_have_text(["wheel"])
