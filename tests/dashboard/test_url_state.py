"""The URL identifies the data on every page, and the Jobs page acts only on listed jobs."""

import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from evolab.experiments.solve import SolveSpec
from evolab.experiments.tune import TuneSpec
from evolab.jobs import queue
from evolab.jobs.runner import run_job_to_completion
from evolab.version import ALGORITHMS_VERSION
from tests.dashboard.chromium import wait_for_summary
from tests.dashboard.test_jobs_page import click_button, get_button_labels
from tests.dashboard.test_pages import get_chart_specs, open_page

DEFAULT_PARAMETERS = {
    "Tune": {"job": "bundled-tuning"},
    "Parameters": {"job": "bundled-paper"},
    "Compare": {"job": "bundled-paper-tuned"},
    "Portfolio": {"job": "bundled-portfolio"},
    "Specialists": {"job": "bundled-paper"},
}


def add_cancelled_job(store, problem):
    return queue.cancel_job(store, store.add_job(SolveSpec(problem=problem)).id)


def add_queued_tuning(store):
    """Add a tuning in state "queued" but with no queue entry, so that no worker starts it."""
    with store.edit_job(store.add_job(TuneSpec(problems=["sphere"], budget=100)).id) as job:
        job.state = "queued"


def wait_for_parameters(page, expected):
    page.wait_for_url(lambda url: dict(parse_qsl(urlsplit(url).query)) == expected)


def get_actionable_ids(app):
    keys = (button.key or "" for button in app.button)
    return [key.removeprefix("delete-") for key in keys if key.startswith("delete-")]


@pytest.mark.slow
def test_address_bar_on_each_page_pins_the_job(open_link, store):
    page = open_link("?protocol=paper#claims")
    studies = {"tuning_study": "bundled-paper", "portfolio_study": "bundled-portfolio"}
    wait_for_parameters(page, {"protocol": "paper"} | studies)
    assert page.url.endswith("#claims")
    for title, expected in DEFAULT_PARAMETERS.items():
        page.get_by_role("link", name=title).first.click()
        expect(page).to_have_url(re.compile(f"/{title.lower()}"))
        wait_for_parameters(page, expected)
    summary = wait_for_summary(page)
    add_queued_tuning(store)
    page.reload()
    assert wait_for_summary(page) == summary


@pytest.mark.parametrize("parameters", [{"protocol": "paper", "seed": "3"}, {"protocol": "paper"}])
def test_unpinned_link_after_a_tuning_opens_the_bundled_study(store, parameters):
    expected = get_chart_specs(open_page("specialists", job="bundled-paper", **parameters))
    add_queued_tuning(store)
    assert get_chart_specs(open_page("specialists", **parameters)) == expected


def test_jobs_search_excluding_the_selected_job_selects_a_listed_job(store):
    trap, htrap = (add_cancelled_job(store, problem) for problem in ("trap5:100", "htrap:27"))
    app = open_page("jobs", job=htrap.id)
    app.text_input("find").set_value("trap5:100").run()
    assert get_actionable_ids(app) == [trap.id]
    assert len(app.selectbox[0].options) == 1


def test_jobs_page_selected_job_leaving_the_list_offers_no_actions(store):
    _, htrap = (add_cancelled_job(store, problem) for problem in ("trap5:100", "htrap:27"))
    app = open_page("jobs", job=htrap.id)
    app.text_input("find").set_value("cancelled").run()
    with store.edit_job(htrap.id) as job:
        job.state = "failed"
    app.run()
    assert get_actionable_ids(app) == []
    assert "does not match the search" in app.info[0].value


def test_jobs_page_link_to_a_missing_job_offers_no_actions(store):
    add_cancelled_job(store, "trap5:100")
    app = open_page("jobs", job="0123456789ab")
    assert "not here" in app.warning[0].value
    assert get_actionable_ids(app) == []


def test_trash_changing_under_the_dialog_acts_only_on_the_jobs_shown(store):
    first, second, third = (add_cancelled_job(store, f"onemax:{length}") for length in (5, 6, 7))
    store.delete_job(first.id)
    app = open_page("jobs")
    click_button(app, "Bin (1)")
    store.delete_job(second.id)
    click_button(app, "Restore")
    assert [deleted.job.id for deleted in store.list_deleted_jobs()] == [second.id]

    click_button(app, "Bin (1)")
    app.checkbox[0].check().run()
    store.restore_job(second.id)
    store.delete_job(third.id)
    click_button(app, "Empty the bin")
    assert [deleted.job.id for deleted in store.list_deleted_jobs()] == [third.id]


def test_job_of_earlier_algorithms_is_not_offered_for_resume(store):
    job = add_cancelled_job(store, "onemax:5")
    with store.edit_job(job.id) as stored:
        stored.version = ALGORITHMS_VERSION - 1
    assert "Resume" not in get_button_labels(open_page("portfolio", job=job.id))
    assert get_button_labels(open_page("jobs", job=job.id)) & {"Resume", "Repeat"} == {"Repeat"}


def test_stopped_tuning_with_stored_runs_offers_them_for_download(store):
    with store.edit_job(run_job_to_completion(store, TuneSpec(problems=["sphere"], budget=100)).id) as job:
        job.state = "cancelled"
    for page in ("tune", "jobs"):
        assert "Runs so far (CSV)" in get_button_labels(open_page(page, job=job.id))
