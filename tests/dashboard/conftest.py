import os

import pytest
from playwright.sync_api import Error, sync_playwright

from tests.dashboard.chromium import launch_chromium
from tests.dashboard.server import Server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        try:
            chromium = launch_chromium(playwright)
        except Error:
            if os.environ.get("EVOLAB_REQUIRE_BROWSER"):
                raise
            pytest.skip("no browser: install Chromium, or run `playwright install chromium`")
        yield chromium
        chromium.close()


@pytest.fixture
def server(browser, home, tmp_path):
    with Server(tmp_path) as running_server:
        yield running_server


@pytest.fixture
def open_link(browser, server):
    """Yield a function that opens a link in a new, isolated browser context and returns the page."""
    contexts = []

    def open_in_new_context(link):
        contexts.append(browser.new_context(viewport={"width": 1366, "height": 768}))
        page = contexts[-1].new_page()
        page.set_default_timeout(90_000)
        page.goto(link if link.startswith("http") else server.url + link)
        return page

    yield open_in_new_context
    for context in contexts:
        context.close()
