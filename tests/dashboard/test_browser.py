"""The dashboard in real Chromium."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from evolab.dashboard.router import PAGE_ICONS
from evolab.experiments.tune import TuneSpec
from evolab.jobs import queue
from evolab.jobs.runner import run_job_to_completion
from evolab.problems.options import ProblemOptions
from tests.dashboard.chromium import CHART_SELECTOR, SUMMARY_SELECTOR, wait_for_summary
from tests.processes import wait_until

pytestmark = pytest.mark.slow


def select_option(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def test_every_page_with_empty_data_directory_renders_from_direct_link(open_link, server, store):
    for name in PAGE_ICONS:
        page = open_link("" if name == "start" else name)
        assert wait_for_summary(page).endswith(".")
        expect(page.locator("h1")).to_contain_text("?")
        resource_urls = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
        assert {urlsplit(url).hostname for url in resource_urls} == {"127.0.0.1"}
        page.context.close()
    assert store.list_jobs() == []
    assert "Traceback" not in server.read_log()
    listening_addresses = [
        connection.laddr.ip
        for connection in psutil.Process(server.process.pid).net_connections()
        if connection.status == "LISTEN"
    ]
    assert listening_addresses == ["127.0.0.1"]


def test_tuning_after_tab_and_server_close_completes(open_link, server, store):
    for goal, default_budget, budget in (("A specialist", "2500", "5000"), ("A generalist", "12500", "2000")):
        page = open_link("tune")
        page.get_by_role("button", name="New tuning").click()
        page.get_by_text(goal, exact=True).click()
        expect(page.locator(f'input[aria-label="Runs in all"][value="{default_budget}"]')).to_be_visible()
        expect(page.get_by_label("Runs in all", exact=True)).to_have_count(1)
        page.get_by_label("Runs in all", exact=True).fill("3")
        page.keyboard.press("Enter")
        expect(page.get_by_text("is too small")).to_be_visible()
        page.get_by_label("Runs in all", exact=True).fill(budget)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Start", exact=True).click()
        expect(page).to_have_url(re.compile("job=[0-9a-f]{12}"))
        page.context.close()
        server.kill()
        assert store.list_jobs()[0].spec["budget"] == int(budget)
        server.start()
    wait_until(lambda: [job.state for job in store.list_jobs()] == ["done", "done"])

    page = open_link("specialists")
    assert "against generalist, rastrigin-specialist is" in wait_for_summary(page)
    expect(page.locator("table").first).to_contain_text("common-wisdom")
    assert "better than common wisdom" in wait_for_summary(open_link(f"tune?job={store.list_jobs()[-1].id}"))


def test_portfolio_page_while_running_shows_charts_and_can_cancel(open_link, store):
    page = open_link("portfolio")
    page.get_by_role("button", name="New run").click()
    page.get_by_role("dialog").get_by_role("combobox", name="Problem").fill("trap5:1000")
    page.keyboard.press("Enter")
    page.get_by_role("dialog").get_by_text("The paper's", exact=True).click()
    expect(page.get_by_text("This takes about")).to_contain_text("min")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.locator(SUMMARY_SELECTOR).first).to_contain_text("on trap5:1000")
    expect(page.locator(CHART_SELECTOR).first).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert store.list_jobs()[0].state == "cancelled"


def test_dialog_when_displayed_job_ends_stays_open(open_link, store):
    job = queue.submit_job(
        store, TuneSpec(problems=["sphere"], options=ProblemOptions(evaluations=10**10)), threads=1
    )
    page = open_link(f"tune?job={job.id}")
    page.get_by_role("button", name="New tuning").click()
    page.get_by_text("A generalist", exact=True).click()
    expect(page.get_by_text("Combine the problems by")).to_be_visible()
    queue.cancel_job(store, job.id)
    expect(page.get_by_text("resume the job")).to_be_attached()
    expect(page.locator('[data-test-script-state="notRunning"]')).to_be_attached()
    assert page.get_by_text("Combine the problems by").is_visible()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    assert page.get_by_role("dialog").count() == 0


def test_specialists_page_with_user_tunings_pins_them_and_preserves_history(open_link, store):
    job = run_job_to_completion(store, TuneSpec(problems=["sphere"], budget=100))
    page = open_link("portfolio")
    wait_for_summary(page)
    page.get_by_role("link", name="Specialists").click()
    expect(page.locator(SUMMARY_SELECTOR)).to_contain_text("sphere-specialist")
    page.get_by_text("paper", exact=True).click()
    expect(page).to_have_url(re.compile(f"(?=.*protocol=paper)(?=.*tunings={job.id})"))
    page.go_back(), page.go_back()
    expect(page.locator("h1")).to_contain_text("portfolio")


def test_shared_link_in_new_context_opens_same_view(open_link):
    page = open_link("compare")
    wait_for_summary(page)
    select_option(page, "Problem", "ackley")
    expect(page.locator(SUMMARY_SELECTOR).first).to_contain_text("On ackley")
    page.get_by_text("paper", exact=True).click()
    expect(page.locator(SUMMARY_SELECTOR).first).to_contain_text("in 25 runs")
    assert wait_for_summary(open_link(page.url)) == wait_for_summary(page)


def test_link_with_invalid_parameters_warns_and_shows_default(open_link):
    page = open_link("compare?job=![x](http://127.0.0.1/x.png)&problem=moon")
    assert wait_for_summary(page) == wait_for_summary(open_link("compare"))
    expect(page.get_by_text("which is not here")).to_have_count(2)
    assert page.locator('[data-testid="stAlert"] :is(img, a)').count() == 0


def test_downloads_on_tune_page_are_valid_and_report_renders_offline(open_link, browser):
    page = open_link("tune")
    wait_for_summary(page)

    def download_file(button):
        with page.expect_download() as download_info:
            button.first.click()
        return download_info.value

    assert (
        Path(download_file(page.get_by_role("button", name="CSV")).path())
        .read_text()
        .startswith("parameter,tuned")
    )
    assert r"\toprule" in Path(download_file(page.get_by_role("button", name="LaTeX")).path()).read_text()
    chart = download_file(page.locator(".modebar-btn"))
    assert (chart.suggested_filename, Path(chart.path()).read_text()[:4]) == ("the-search.svg", "<svg")
    report = Path(download_file(page.get_by_role("button", name="Report")).path()).read_text(encoding="utf-8")
    offline_page = browser.new_context(offline=True).new_page()
    offline_page.set_content(report)
    # Five charts of the tuning, and the curve and ablation of its review.
    expect(offline_page.locator(".js-plotly-plot")).to_have_count(7)
