import os
import shutil
from pathlib import Path

import pytest

from tests.cluster.nodes import node, nodes, pytest_collection_modifyitems  # noqa: F401

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def public_data():
    """The folder of public collections, which is not part of this repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public collections are not in ../shared/data")
    return SHARED_DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A collection that was moved or renamed must not turn its tests off in silence."""
    report = yield
    if report.skipped and "public_data" in item.fixturenames and SHARED_DATA.is_dir() and os.environ.get("CI"):
        report.outcome, report.longrepr = (
            "failed",
            f"The public collections are present, yet it skipped: {report.longrepr}",
        )
    return report


@pytest.fixture(scope="module")
def browser():
    """The Chromium on PATH, or else Playwright's own. Closed after each module, as it holds the event loop."""
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    context = browser.new_context()
    yield context.new_page()
    context.close()
