import json
import threading
import tomllib
from urllib.parse import urljoin

import pytest

from whyrank.workbench.improve.improving import Search
from whyrank.workbench.improve.trials import Trials

pytestmark = pytest.mark.browser
expect = pytest.importorskip("playwright.sync_api").expect

WORDS = "anvil bucket chisel dolphin engine falcon garden helmet island jacket keyboard lantern".split()  # noqa: SIM905
DOCUMENTS = [{"id": word, "text": f"All about the {word}."} for word in WORDS]
MISSPELT = [{"id": word, "query": word[:2] + word[3] + word[2] + word[4:], "relevant": [word]} for word in WORDS]


def test_a_remedy_is_tried_from_a_miss_and_measured_on_all_the_cases(page, visit, tab_to):
    visit(DOCUMENTS, "tab=cases", cases=MISSPELT)
    page.get_by_role("button", name="Look closer").press("Enter")
    expect(page.locator(".remedies tbody tr").first).to_have_text("spell | bm251foundUse")
    tab_to(page.get_by_role("button", name="Use spell | bm25"))
    page.keyboard.press("Enter")
    expect(page.locator(".baseline")).to_contain_text(
        "12 won, 0 lost. Mean nDCG@10 changed by +1.000. That is more than chance."
    )


def test_improve_is_run_read_and_applied_by_keyboard(page, visit, tab_to, phone, tmp_path):
    (tmp_path / "notes.jsonl").write_text("\n".join(map(json.dumps, DOCUMENTS)))
    visit(tmp_path, "tab=improve&chunk=sentence", cases=MISSPELT)
    tab_to(page.locator("#improve-start"))
    page.keyboard.press("Enter")
    expect(page.locator(".outcome h2")).to_contain_text("first three hits for 0 of 12", timeout=90_000)
    expect(page.locator(".tried tbody tr", has_text="kept").locator("td")).to_contain_text(["+1.0000", "12", "0"])
    phone()
    assert not (tmp_path / "whyrank.toml").exists()
    tab_to(page.get_by_role("button", name="Apply"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Method", exact=True)).to_have_value("spell | bm25")
    written = tomllib.loads((tmp_path / "whyrank.toml").read_text())
    assert (written["method"], written["chunk"]) == ("spell | bm25", "sentence")
    page.keyboard.press("Enter")
    expect(page.locator(".baseline")).to_contain_text("12 won, 0 lost")
    assert "method=spell" not in page.url  # It is the server's own now, so the address names no temporary file.
    served = page.request.get(urljoin(page.url, "/api/search?q=envgine")).json()
    assert (served["method"], served["hits"][0]["doc_id"]) == ("spell | bm25", "engine")


def test_improve_shows_its_progress_and_stops(page, visit, monkeypatch, tmp_path):
    release, values = threading.Event(), Trials.values
    monkeypatch.setattr(Search, "seconds", lambda *given, models: 0)  # The estimate would wait for a trial too.
    monkeypatch.setattr(Trials, "values", lambda *given: release.wait(60) and values(*given))
    visit(DOCUMENTS, "tab=improve", cases=MISSPELT)
    page.locator("#improve-start").click()
    expect(page.get_by_role("progressbar", name="Trying remedies")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#improve-progress")).to_have_text("Stopping…")
    release.set()
    expect(page.locator(".outcome")).to_contain_text("stopped before every remedy was tried")
    assert not (tmp_path / "whyrank.toml").exists()


def test_the_audit_shows_each_finding_with_its_passages(page, visit, tab_to, phone):
    text = "Wedge the clay on the plaster bench until no air is left in it, and then weigh it out for the wheel."
    copies = [
        {"id": name, "text": text, "seen": seen} for name, seen in (("a", "all"), ("b", "all"), ("secret", "staff"))
    ]
    visit(copies, "tab=audit", where="seen=all")
    tab_to(page.locator("#audit-start"))
    page.keyboard.press("Enter")
    expect(page.locator("[data-finding=copies] blockquote").first).to_have_text(text)
    expect(page.locator("#audit")).not_to_contain_text("secret")
    phone()
    tab_to(page.locator("[data-finding=copies] button"))
    page.keyboard.press("Enter")
    expect(page.locator("#reader .chunk")).to_have_text(text)
