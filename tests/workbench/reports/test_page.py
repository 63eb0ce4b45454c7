import json
import re

import pytest

import whyrank
from whyrank.workbench.reports import page

MARKUP = "kiln <img src=x onerror=alert(1)> </script>"
DOCUMENTS = [
    {"id": "a", "title": "<i>Kilns</i>", "text": "<script>alert(1)</script> 🔥 Let the kiln cool. Then open it."},
    {"id": "b", "title": "Heat", "text": "kiln kiln kiln hot"},
    {"id": "c", "title": "Clay", "text": "Wet clay shrinks."},
    {"id": "d", "title": "Secret pay", "text": "The potter earns millions.", "open": "no"},
]
CASES = [
    {"id": "fine", "query": "clay", "relevant": ["c"], "topic": "clay"},
    {"id": "half", "query": "clay", "relevant": ["c", "b"], "topic": "clay"},
    {"id": "lost", "query": MARKUP.split()[0], "spans": [{"doc_id": "a", "quote": "kiln cool"}], "topic": "kiln"},
    {"id": "none", "query": MARKUP.replace("kiln", "zebra"), "relevant": {}, "topic": "kiln"},
]


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text("utf-8"))[1])


def test_a_page_keeps_its_size_and_spends_it_on_the_worst_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PAGE_BYTES", 40_000)
    cases = [{"id": str(at), "query": "clay", "relevant": ["b" if at == 150 else "c"]} for at in range(200)]
    whyrank.evaluate(whyrank.Index.build(DOCUMENTS), cases).save(tmp_path / "r.html")
    rows = data_of(tmp_path / "r.html")["runs"][0]["rows"]
    assert (len(rows), rows[0]["case"], rows[0]["misses"][0]["doc_id"], "hits" in rows[-1]) == (200, 150, "b", False)
    assert len(json.dumps(data_of(tmp_path / "r.html"), separators=",:")) < 41_000


def test_a_page_shows_nothing_of_a_document_that_the_policy_hides(tmp_path):
    index = whyrank.Index.build([{"open": "yes", **each} for each in DOCUMENTS])
    cases = [{"query": "potter", "relevant": ["d"], "where": "open=yes"}]
    whyrank.evaluate(index, cases).save(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text("utf-8")
    assert ("ineligible" in text, "Secret" in text, "millions" in text) == (True, False, False)


@pytest.mark.parametrize("case", [{"query": "zebra"}, {"query": "zebra", "relevant": ["b"]}])
@pytest.mark.parametrize("indexed", [True, False])
def test_a_page_is_written_when_there_is_nothing_to_plot(tmp_path, case, indexed):
    index = whyrank.Index.build(DOCUMENTS) if indexed else None
    whyrank.evaluate(index, [case], methods=lambda query: []).save(tmp_path / "r.html")
    assert data_of(tmp_path / "r.html")["runs"][0]["rows"][0]["counts"][1] == 0


@pytest.mark.browser
def test_the_page_leads_to_a_miss_and_sorts_and_filters_by_keyboard_on_a_phone(page, tmp_path):
    methods = {"mine": lambda query: ["a"] if query == "kiln" else [], "new": "bm25 | proximity"}
    whyrank.compare(whyrank.Index.build(DOCUMENTS), CASES, methods=methods, ks=1, measures="R@1").save(
        tmp_path / "r.html"
    )
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", messages.append)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "r.html").as_uri())

    def listed():
        return page.locator(".row b").all_inner_texts()

    assert "new against mine on R@1" in page.inner_text("#verdict")
    assert page.locator("#depth circle").count() == 5  # At 1 and 10 hits, and at 2 for the run that gains there.
    assert listed() == ["lost", "half", "fine", "none"]

    page.locator("#worst li a").first.press("Enter")
    assert page.locator(":focus").get_attribute("aria-expanded") == "true"
    miss = page.locator(".miss")
    assert all(text in miss.inner_text() for text in (DOCUMENTS[0]["title"], DOCUMENTS[0]["text"], "outranked"))
    assert miss.locator(".stages li").all_inner_texts() == ["bm25: rank 2", "proximity: rank 2"]
    assert miss.locator("mark").inner_text() == "kiln cool"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator(".details table").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    for _ in range(2):
        page.get_by_role("button", name="change").press("Space")
    assert listed() == ["fine", "half", "lost", "none"]
    for menu, typed, expected in [
        ("#outcome", "won", ["fine", "half"]),
        ("#cause", "lexical", ["half"]),
        ("#group", "topic: k", []),
    ]:
        page.locator(menu).focus()
        page.keyboard.type(typed)
        assert listed() == expected
    assert page.locator("img, i").count() == 0
    assert (requests, messages) == ([(tmp_path / "r.html").as_uri()], [])


def test_a_miss_without_spans_is_among_the_worst_cases_though_span_recall_leads(tmp_path):
    found = [{"query": "clay", "spans": [{"doc_id": "c", "quote": "Wet clay"}], "id": str(at)} for at in range(6)]
    cases = [*found, {"id": "missed", "query": "zebra", "relevant": ["b"]}]
    whyrank.evaluate(whyrank.Index.build(DOCUMENTS), cases).save(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text("utf-8")
    assert re.findall(r'href="#case=(\w+)"', text) == ["missed"]
    assert "The answer is in the first three hits for 6 of 7 questions." in text


@pytest.mark.browser
def test_a_case_has_an_address_and_its_hits_read_as_their_document_does(page, tmp_path):
    (tmp_path / "docs").mkdir()
    table = "| Cone | Heat |\n|---|---|\n| six | 1222 |"
    (tmp_path / "docs/a.md").write_text(f"# Firing\n\nSee **[the queries](http://localhost:9/x)** below.\n\n{table}\n")
    cases = [{"id": f"a&{at} #", "query": "queries", "relevant": ["gone.md"]} for at in range(60)]
    whyrank.evaluate(whyrank.Index.build(tmp_path / "docs", chunk="document"), cases).save(tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    page.locator("#worst li a").first.click()
    text = page.locator(".details .text")
    assert text.locator("p").all_inner_texts() == ["Firing", "See the queries below."]
    assert (text.locator("td").all_inner_texts(), text.locator("mark").inner_text()) == (["six", "1222"], "queries")
    assert page.locator(".details details td").first.text_content() == "queries"
    page.go_back()
    page.locator(".details").wait_for(state="detached")
    page.locator("#more").click()
    page.locator(".row button").last.click()
    page.reload()
    assert page.locator('[aria-expanded="true"] b').inner_text() == "a&59 #"
