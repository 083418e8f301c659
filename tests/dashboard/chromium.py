"""Helpers that launch Chromium and wait for a page to finish rendering."""

import shutil

from playwright.sync_api import expect

CHART_SELECTOR, SUMMARY_SELECTOR = ".js-plotly-plot .main-svg", '[class*="st-key-answer"]'

expect.set_options(timeout=90_000)


def launch_chromium(playwright):
    """Launch the system's Chromium or Chrome, falling back to Playwright's build."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    return playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


def wait_for_summary(page):
    """Wait until `page` has a chart and has rendered without an error, and return its summary text."""
    expect(page.locator(CHART_SELECTOR).first).to_be_visible()
    expect(page.locator('[data-test-script-state="notRunning"]')).to_be_attached()
    assert page.locator('[data-testid="stException"], [data-testid="stAlertContentError"]').count() == 0
    return page.locator(SUMMARY_SELECTOR).first.inner_text()
