import threading
import tomllib

import pytest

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
    visit(DOCUMENTS, "tab=improve&chunk=sentence", cases=MISSPELT)
    tab_to(page.locator("#improve-start"))
    page.keyboard.press("Enter")
    expect(page.locator(".outcome h2")).to_have_text(
        "Expect nDCG@10 to go from 0.0000 to about 1.0000.", timeout=90_000
    )
    expect(page.locator(".tried tbody tr", has_text="kept").locator("td")).to_contain_text(["+1.0000", "12", "0"])
    phone()
    assert not (tmp_path / "whyrank.toml").exists()
    tab_to(page.get_by_role("button", name="Apply"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Method", exact=True)).to_have_value("spell | bm25")
    assert tomllib.loads((tmp_path / "whyrank.toml").read_text()) == {"method": "spell | bm25", "chunk": "sentence"}
    page.keyboard.press("Enter")
    expect(page.locator(".baseline")).to_contain_text("12 won, 0 lost")


def test_improve_shows_its_progress_and_stops(page, visit, monkeypatch, tmp_path):
    release, values = threading.Event(), Trials.values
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
