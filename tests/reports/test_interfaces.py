"""Tests that the pages, the HTML report, the terminal and a notebook present the same `Report`."""

import html
import re
import shutil

import pytest

import evolab
from evolab.dashboard import components
from evolab.experiments.registry import SPEC_CLASSES
from evolab.jobs.store import Store
from evolab.reports.evidence import load_evidence
from evolab.reports.registry import REPORTS, build_report_content, iter_report_charts
from evolab.reports.result import JobResult
from tests.commands import invoke_command
from tests.dashboard.test_pages import get_page_text, open_page
from tests.stored.test_release_0_2_0 import RELEASE_DIRECTORY

ABLATION_TITLE = "Ablation, step by step"


@pytest.fixture
def download_reports(monkeypatch):
    """Return a function that opens a page, and returns it with the builders of its HTML downloads by title."""
    builders = {}

    def record_builder(label, build_content, file_name, key_prefix=""):
        if label == "Report (HTML)":
            builders[key_prefix] = build_content

    def download(page, **query_params):
        builders.clear()
        app = open_page(page, **query_params)
        return app, builders

    monkeypatch.setattr(components, "_show_download_button", record_builder)
    return download


def remove_element_ids(document):
    """Remove the random ids that Plotly gives to its elements."""
    return re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "", document)


def get_headings(document):
    return [html.unescape(text) for text in re.findall(r"<h[24]>(.*?)</h[24]>", document)]


def test_reports_keys_cover_every_job_kind():
    assert REPORTS.keys() == {*SPEC_CLASSES, "saved-tune", "saved-solve"}


def test_interfaces_with_reviewed_tuning_show_same_report(store, download_reports, tmp_path):
    tuning = evolab.tune("sphere", budget=40, evaluations=300, start={"population_size": 20})
    assert ABLATION_TITLE not in tuning.tables()
    tune_page, _ = download_reports("tune", job=tuning.job)  # This runs the review and the cross-evaluation.
    job = store.get_job(tuning.job)
    result = load_evidence(store, JobResult.from_job(job, store.get_final_result(job)))
    summary, tables = build_report_content(result)
    table_titles, chart_titles = [table.title for table in tables], list(dict(iter_report_charts(result)))
    assert ABLATION_TITLE in table_titles and "Ablation on sphere" in chart_titles
    assert "the starting point" in summary and "common wisdom" in summary

    assert tune_page.markdown[0].value.replace("\\", "") == summary

    assert (list(tuning.tables()), list(tuning.figures())) == (table_titles, chart_titles)
    assert str(tuning).endswith(summary)
    assert all(table.to_html() in tuning._repr_html_() for table in tables)

    output = invoke_command(f"jobs show {job.id} --html '{tmp_path / 'report.html'}'").stdout
    assert summary in output and all(title in output for title in table_titles)
    expected = remove_element_ids((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert get_headings(expected) == chart_titles + table_titles
    assert html.escape(summary) in expected and all(table.to_html() in expected for table in tables)

    for page in ("tune", "parameters", "jobs"):
        build_report = download_reports(page, job=job.id)[1]["Repeat or save this result"]
        is_identical = remove_element_ids(build_report()) == expected  # A diff of 5 MB would take minutes.
        assert is_identical, page


def test_parameters_page_with_bundled_study_reports_ablation_of_selected_tuning(download_reports):
    app, builders = download_reports("parameters", job="bundled-paper")
    headings = get_headings(report := builders["Repeat or save this tuning"]())
    assert ABLATION_TITLE in headings and any(title.startswith("Ablation on") for title in headings)
    (effects,) = re.findall(r"The ablation finds an effect of [^.]+\.", report)
    assert effects in get_page_text(app).replace("\\", "")
    assert "than common wisdom" in report


def test_parameters_page_with_user_study_offers_reports_of_tuning_and_study(home, download_reports):
    shutil.copytree(RELEASE_DIRECTORY / "data", home)
    study = next(job for job in Store(home).list_jobs() if job.kind == "own-study")
    _, builders = download_reports("parameters", job=study.id)
    assert "The tuned setting" in get_headings(builders["Repeat or save this tuning"]())
    assert "Tuned on and tested on" in get_headings(builders["Repeat or save the whole study"]())
