import json
import re

import pytest
from PIL import Image, ImageDraw

from whyrank import Index

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"


def test_search_arithmetic_and_why_not_work_by_keyboard_alone(page, visit, tab_to, notes):
    visit(notes)
    expect(page.locator("#query")).to_be_focused()
    page.keyboard.type("kiln")
    expect(page.locator(".hit h3")).to_have_text(["kiln", "glaze"])
    tab_to(page.locator(".score summary"))
    page.keyboard.press("Enter")
    expect(page.locator(".arithmetic")).to_contain_text("0.470004")  # ln(1 + 1.5 / 2.5)
    tab_to(page.locator("#why-not-id"))
    page.keyboard.type("clay\n")
    expect(page.locator(".verdict")).to_contain_text("lexical_mismatch")
    tab_to(page.locator("#tab-search"), "Shift+Tab")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#cases")).to_be_visible()
    page.keyboard.press("/")
    expect(page.locator("#query")).to_be_focused()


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
          if (!url.includes("q=kiln")) return fetchNow(url, options);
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


def test_any_pipeline_is_built_from_its_stages_and_kept_in_the_url(page, visit, shelves):
    visit(shelves, "q=kiln+shlef")
    page.get_by_role("button", name="Stages and settings").click()
    for stage in ("proximity", "spell"):
        page.get_by_label("Add a stage to Method").select_option(stage)
    page.get_by_role("group", name="proximity", exact=True).get_by_label("depth").fill("5")
    page.get_by_label("Add a rule").fill("doc_id!=wood")
    page.keyboard.press("Enter")
    page.get_by_label("Compare with", exact=True).select_option("keyword")
    expect(page).to_have_url(re.compile("versus=keyword"))
    page.reload()
    headings = ["2 hits by spell | bm25 | proximity(depth=5), 2 in common", "2 hits by keyword, 2 in common"]
    expect(page.locator(".ranking h2")).to_have_text(headings)
    expect(page.locator(".note")).to_have_text("Searched shelf instead of shlef.")
    page.get_by_role("button", name="Stages and settings").click()
    page.get_by_role("button", name="Remove spell").click()
    expect(page.get_by_label("Method as text")).to_have_value("bm25 | proximity(depth=5)")


def test_back_returns_to_the_view_before(page, visit, notes):
    visit(notes, "q=kiln")
    page.locator("#query").select_text()
    page.keyboard.type("wet", delay=150)
    page.get_by_label("Compare with", exact=True).select_option("keyword")
    expect(page.locator(".ranking")).to_have_count(2)
    page.go_back()
    expect(page.locator(".hit h3")).to_have_text(["clay"])
    page.go_back()
    expect(page.locator(".hit h3")).to_have_text(["kiln", "glaze"])
    expect(page.locator("#query")).to_have_value("kiln")


def test_why_not_takes_a_title_and_reads_at_the_passage(page, visit, tmp_path):
    filler = "".join(f"## Part {number}\n\nNothing of note.\n\n" for number in range(40))
    (tmp_path / "guide.md").write_text(f"# Studio Guide\n\n{filler}## Shelves\n\nScrape each shelf.\n")
    (tmp_path / "kiln.md").write_text("A kiln shelf.")
    visit(tmp_path, "q=kiln+shelf&k=1&doc=studio+guide")
    verdict = page.locator(".verdict")
    for text in ("outranked", "It lacks kiln", "guide.md, line 163"):  # Two lines, and four for each part.
        expect(verdict).to_contain_text(text)
    verdict.get_by_role("button", name="Studio Guide").click()
    expect(page.locator("#reader-source")).to_contain_text("guide.md, line 163")
    expect(page.locator("#reader mark")).to_have_text(["shelf"])
    expect(page.locator("#reader mark")).to_be_in_viewport()


def test_a_passage_is_followed_through_the_stages_beside_its_rival(page, visit, tab_to, phone, shelves):
    visit(shelves, "q=kiln+shelf&k=1&doc=apart&method=bm25+|+proximity")
    expect(page.locator(".verdict")).to_contain_text("demoted")
    tab_to(page.get_by_role("button", name="Look closer"))
    page.keyboard.press("Enter")
    inspector = page.locator("#inspector")
    expect(inspector.locator(".journey li")).to_contain_text(["bm25rank 1", "proximityrank 2"])
    expect(inspector.locator(".hit h3")).to_have_text(["Loading", "Washing"])
    expect(inspector.locator(".gaps tbody th")).to_contain_text(["kiln", "Score"])
    phone()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Look closer")).to_be_focused()


def test_hybrid_shows_the_rank_on_each_side(page, visit, shelves):
    def encoder(texts):  # The query is (1, −1). `together` and then `wheel` are (1, 0), and the others (1, 1).
        return [[1.0, text.count("pots") - text.count("kiln")] for text in texts]

    case = {"id": "q", "query": "kiln shelf", "relevant": ["wheel"]}
    visit(shelves, "tab=cases&k=1&method=hybrid(feedback=0)", encoder=encoder, methods=["hybrid"], cases=[case])
    page.get_by_role("button", name="Look closer").click()
    expect(page.locator("#inspector .journey li")).to_contain_text(["bm25no rank", "denserank 2 0.7071", "fuse"])


def test_both_lists_are_within_reach_on_a_phone(page, visit, phone, notes):
    visit([*notes, {"id": "x" * 90, "text": "kiln " + "y" * 200}], "q=kiln&versus=rm3&doc=clay")
    page.locator(".score summary").first.click()
    page.get_by_role("button", name="Stages and settings").click()
    page.locator(".hit").nth(2).scroll_into_view_if_needed()
    expect(page.locator("#sides")).to_be_in_viewport()
    phone()
    page.locator("#sides").get_by_role("button", name="rm3").click()
    expect(page.get_by_role("region", name="Hits by rm3").locator(".hit").first).to_be_in_viewport()


def test_the_reader_closes_when_its_document_is_excluded(page, visit, notes):
    index = Index.build(notes)
    visit(index, "q=wet", where="room=front")
    page.locator(".hit h3 button").click()
    expect(page.locator("#reader-body")).to_contain_text("Wedge")
    index.update(add=[notes[1] | {"room": "back"}])
    expect(page.locator("#reader")).to_be_hidden()
    expect(page.locator("body")).not_to_contain_text("Wedge")


def test_a_server_that_restarts_with_another_token_asks_for_it(page, visit, start, notes):
    visit(notes, "q=wet")
    expect(page.locator(".hit")).to_be_visible()
    start(notes, token="another-token-for-the-tests")
    expect(page.locator("#token")).to_be_focused()
    expect(page.locator("#page-problem")).to_be_empty()
    page.keyboard.type("another-token-for-the-tests\n")
    expect(page.locator(".hit")).to_be_visible()


def test_training_pauses_exports_and_resets(page, visit, notes, cases, monkeypatch):
    monkeypatch.setattr("whyrank.web.lab.learning._REST_SECONDS", 60)
    visit(notes, "tab=learn", cases=[*cases, {"id": "t", "query": "damp", "relevant": {"clay": 1}, "split": "train"}])
    expect(page.locator("#recall")).to_contain_text("development data")
    initial = page.locator("#vectors").text_content()
    page.get_by_role("button", name="Train").click()
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#train")).to_have_text("Train")
    expect(page.locator("#training-status")).to_contain_text("Update 25 of 500")
    assert len(page.locator("#curve .curve").get_attribute("points").split()) == 26
    assert page.locator("#vectors").text_content() != initial
    with page.expect_download() as download:
        page.get_by_role("button", name="Parameters").click()
    assert len(json.loads(download.value.path().read_text())["kiln"]) == 4
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("#vectors")).to_have_text(initial)
    expect(page.locator("#similarities")).to_contain_text("By dot product, the outdated notice is best")


def test_bm25_is_redone_by_hand_with_k1_and_b_moved(page, visit, tab_to, phone, notes):
    visit(notes, "tab=learn")
    rarity, saturation, length = (
        page.locator(f"[data-check={name}] strong") for name in ("rarity", "saturation", "length")
    )
    expect(rarity).to_have_text("1.992430")  # ln(1 + 9.5 / 1.5)
    expect(saturation).to_have_text("1.375000")  # 2 × 2.2 / 3.2
    tab_to(page.get_by_role("slider", name="k1"))
    page.keyboard.press("End")
    expect(saturation).to_have_text("1.600000")  # 2 × 4 / 5
    expect(length).to_have_text("0.640000")  # 4 / (1 + 3 × 1.75)
    tab_to(page.get_by_role("slider", name="b", exact=True))
    page.keyboard.press("Home")
    expect(length).to_have_text("1.000000")
    expect(page.locator("#vectors")).not_to_be_empty()
    phone()


def test_the_learned_models_missed_span_is_explained_under_another_chunking(page, visit, notes, cases):
    visit(notes, "tab=learn", cases=cases)
    page.locator("#learn").get_by_label("Chunks", exact=True).select_option("sentence")
    expect(page.locator(".ranks tbody tr")).to_have_count(6)
    page.get_by_role("button", name="See what it misses").click()
    page.locator("#case-list").get_by_role("button", name="kiln hot").click()
    expect(page.locator(".miss")).to_contain_text("is hot. Open it")  # No one sentence holds it.
    expect(page.locator(".baseline")).to_contain_text("keyword, k 1, chunks sentence")


def test_a_hit_looks_like_its_document_and_its_markup_does_nothing(visit, page, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "a.md").write_text(
        "## Cones\n\nSee [the queries](javascript:x) ![a](http://example.invalid/a.png) <script>x</script>\n\n"
        "- one\n- two\n\n| Cone | Heat |\n|---|---|\n| 04 | 1060 |\n\n```\nfire(\n  slowly)\n```\n"
    )
    visit(tmp_path / "docs", "q=queries")
    hit = page.locator(".hit")
    expect(hit.locator(".heading")).to_have_text("Cones")
    expect(hit.locator(".paragraph")).to_have_text("See the queries a <script>x</script>")
    expect(hit.locator(".item")).to_have_text(["one", "two"])
    expect(hit.locator(".passage th, .passage td")).to_have_text(["Cone", "Heat", "04", "1060"])
    assert hit.locator(".passage pre").inner_text() == "fire(\n  slowly)"
    expect(hit.locator(".passage a, .passage img, .passage script")).to_have_count(0)
    expect(hit.locator(".legend bdi").first).to_have_text("queries")


def test_weak_support_is_said_and_a_follow_up_keeps_its_subject(visit, page, shelves):
    visit(shelves, "q=best+pizza+in+naples+with+plastic")
    expect(page.locator(".weak")).to_contain_text("may have no answer")
    page.get_by_label("Query", exact=True).fill("centre the clay")
    expect(page.locator(".hit")).to_have_count(1)
    page.get_by_role("button", name="Ask a follow-up").click()
    page.keyboard.type("how do I do that")
    expect(page.locator("#earlier")).to_contain_text("centre the clay")
    expect(page.locator(".hit").first).to_have_attribute("data-id", "wheel")


def test_back_closes_the_reader_and_keeps_the_query(visit, page, shelves):
    visit(shelves)
    page.get_by_label("Query", exact=True).fill("clay")
    page.get_by_role("button", name="Throwing").click()
    expect(page.locator("#reader")).to_be_visible()
    page.go_back()
    expect(page.locator("#reader")).to_be_hidden()
    expect(page.get_by_label("Query", exact=True)).to_have_value("clay")
    page.get_by_role("button", name="Throwing").click()
    page.keyboard.press("Escape")
    page.wait_for_function("() => !history.state")
    page.go_back()
    expect(page.get_by_label("Query", exact=True)).to_have_value("")


def test_why_not_names_the_nearest_document_or_why_a_file_was_skipped(visit, page, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "Studio_Rules_v3 (final).md").write_text("No running near the kiln.")
    (tmp_path / "docs" / "prices.pdf").write_bytes(b"%PDF-1.4 and nothing more")
    with pytest.warns(match="prices.pdf"):
        visit(tmp_path / "docs", "q=kiln&doc=Studio_Rulse.md")
    expect(page.locator("#verdicts")).to_contain_text("Studio_Rules_v3 (final).md")
    page.get_by_label("Document", exact=True).fill("prices.pdf")
    page.keyboard.press("Enter")
    expect(page.locator("#verdicts")).to_contain_text("damaged")
