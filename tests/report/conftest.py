import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from report.browsers import LEAVING, SETTLED, Chromium, Firefox
from report.made_runs import commit, night_of_runs
from report.troubled_runs import NIGHTS, imported_store, troubled_store
from rotwatch.report import write_report
from rotwatch.trace.opening import store_at
from rotwatch.trace.pack import pack

expect.set_options(timeout=30_000)


class Reader:
    """A browser tab that notes every complaint and every request."""

    def __init__(self, page):
        self.page = page
        self.complaints, self.requests, self.opened = [], [], []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, file, address=""):
        self.opened.append(file.as_uri())
        self.page.goto("about:blank")
        self.page.goto(file.as_uri() + address)
        return self.settled()

    def follow(self, link, key=None):
        """Clicks a link, or presses a key on it, and waits for the next view."""
        self.page.evaluate(f"() => {{ {LEAVING} }}")
        link.press(key) if key else link.click()
        return self.settled()

    def settled(self):
        self.page.wait_for_function(f"() => {SETTLED}")
        return self.page

    def unfold_charts(self):
        for summary in self.page.locator(".folded-chart > summary").all():
            summary.click()
        expect(self.page.locator(".folded-chart > summary:only-child")).to_have_count(0)
        return self.settled()

    def chart(self, title):
        """Opens one of the overview's folded charts."""
        self.page.get_by_role("heading", name=title, exact=True).click()
        return self.page.locator(".folded-chart", has=self.page.get_by_role("heading", name=title, exact=True))

    def card(self, title):
        return self.page.locator(".card", has=self.page.get_by_role("heading", name=title, exact=True))

    def rows(self, label):
        rows = self.page.get_by_role("region", name=label, exact=True).locator("tbody tr")
        return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText))")


# No longer than a module, as Playwright holds the thread's event loop, which other tests need.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture
def reader(browser):
    """Fails the test on any console message, and on any request but for the file itself."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        tab = Reader(context.new_page())
        yield tab
        assert tab.complaints == []
        assert {url.split("#")[0] for url in tab.requests} <= set(tab.opened)


@pytest.fixture(scope="module")
def firefox():
    program, geckodriver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and geckodriver):
        is_required = os.environ.get("ROTWATCH_REQUIRE_FIREFOX") == "1"
        (pytest.fail if is_required else pytest.skip)("there is no firefox or no geckodriver on PATH")
    tab = Firefox(str(Path(program).resolve()), geckodriver)
    yield tab
    tab.driver.quit()


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    if request.param == "firefox":
        return request.getfixturevalue("firefox")
    return Chromium(request.getfixturevalue("reader"))


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """The page of night five, inside its store."""
    path = tmp_path_factory.mktemp("troubled")
    troubled_store(path)
    write_report(path, path / "report.html", NIGHTS[4])
    # Or each later query would judge the killed run's journal again.
    pack(store_at(path))
    return path / "report.html"


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    path = imported_store(tmp_path_factory.mktemp("imported"))
    write_report(path, path / "report.html")
    return path / "report.html"


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Two nights. The second has another model and a newer library."""
    path = tmp_path_factory.mktemp("store")
    commit(path, night_of_runs(0))
    commit(path, night_of_runs(1, model="large", versions={"langchain": "1.1"}))
    return path


@pytest.fixture(scope="session")
def dashboard(store, tmp_path_factory):
    out = tmp_path_factory.mktemp("page") / "report.html"
    write_report(store, out)
    return out
