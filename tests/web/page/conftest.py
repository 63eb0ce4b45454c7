"""One server for all the tests of the page. Each test puts a lab of its own behind it."""

import json
import threading
from contextlib import ExitStack

import pytest

from whyrank import Index
from whyrank.access.confined import Confined
from whyrank.web.app import create_app
from whyrank.web.guards import Access
from whyrank.web.lab.session import Lab
from whyrank.web.server import address_of, create_server, listen


class Site:
    app = address = None

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)


@pytest.fixture(scope="session")
def site():
    site, (listener, _) = Site(), listen("127.0.0.1", 0, None)
    with listener:
        site.address, server = address_of(listener), create_server(site)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield site
        server.should_exit = True
        thread.join()


@pytest.fixture
def start(site, tmp_path):
    """Serves an index, or documents, at the site's address. Cases go to tmp_path/cases.jsonl."""
    with ExitStack() as stack:

        def start(index, *, cases=None, where=None, methods=("bm25",), token=None, log=None, **settings):
            index = index if isinstance(index, Index) else Index.build(index, **settings)
            if cases is not None:
                (tmp_path / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
            lab = stack.enter_context(Lab(Confined(index, where=where, methods=methods), target=str(tmp_path), log=log))
            site.app = create_app(lab.confined, Access(token), lab)

        yield start


@pytest.fixture
def visit(start, site, page):
    """Opens the page of a new lab. A script error, a breach of the CSP or a request to elsewhere fails the test."""
    faults, context = [], page.context
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    context.on("request", lambda request: site.address in request.url or faults.append(request.url))
    context.on("response", lambda response: response.status < 500 or faults.append(response.url))

    def open_page(index, query="", **settings):
        start(index, **settings)
        page.goto(f"{site.address}/?{query}")

    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=20_000)
    yield open_page
    assert faults == []


@pytest.fixture
def tab_to(page):
    """Presses Tab until the element has the focus."""

    def tab_to(locator, key="Tab"):
        for _ in range(80):
            page.keyboard.press(key)
            if locator.first.evaluate("(element) => element === document.activeElement"):
                return
        pytest.fail(f"{key} never reaches {locator}")

    return tab_to


@pytest.fixture
def phone(page):
    """Narrows the window, and returns a check that nothing is wider than it."""
    page.set_viewport_size({"width": 360, "height": 740})

    def fits():
        widths = (
            "[document.documentElement, ...document.querySelectorAll('dialog[open] > *')].map((it) => it.scrollWidth)"
        )
        assert max(page.evaluate(widths)) <= 360

    return fits


@pytest.fixture
def shelves():
    """For "kiln shelf", bm25 prefers `apart`, which is shorter; `proximity` prefers `together`."""
    return [
        {
            "id": "apart",
            "title": "Loading",
            "text": "Kiln loads: pots, cones, props, tiles, bowls, then a shelf.",
        },
        {
            "id": "together",
            "title": "Washing",
            "text": "Paint wash on a kiln shelf before pots, cones, props, tiles, bowls.",
        },
        {
            "id": "wood",
            "title": "Drying",
            "text": "Dry pots slowly under plastic, far from any draught, on a wooden shelf.",
        },
        {"id": "wheel", "title": "Throwing", "text": "Centre the clay."},
    ]
