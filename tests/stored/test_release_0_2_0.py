"""A data directory and an archive that release 0.2.0 wrote, with a finished job of every kind.

`exports.json.xz` holds each job's `--json` document and raw runs as that release gave them. None is ever regenerated.
"""

import json
import lzma
import shutil
from pathlib import Path

import pytest

from evolab.experiments.registry import SPEC_CLASSES
from evolab.jobs.store import Store
from evolab.reports.archive_import import import_archive
from evolab.reports.formats.html import render_html_report
from evolab.reports.formats.json_export import build_json_document, iter_raw_rows
from evolab.reports.links import PAGES_BY_KIND
from evolab.reports.result import JobResult
from tests.commands import invoke_expecting_input_error
from tests.dashboard.test_pages import assert_page_rendered, get_page_text, open_page

RELEASE_DIRECTORY = Path(__file__).with_name("release-0.2.0")
EXPORTS = json.loads(lzma.decompress((RELEASE_DIRECTORY / "exports.json.xz").read_bytes()))
DERIVED_KEYS = {"importance", "claims", "pairs"}
"""Statistics that are recomputed from the stored runs on each read, so a corrected method changes them."""


@pytest.fixture
def released_store(home):
    shutil.copytree(RELEASE_DIRECTORY / "data", home)
    return Store(home)


def assert_contains(actual, expected, path):
    """Assert that `actual` has every key and stored value of `expected`. Later releases may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}.{key}"
            if key not in DERIVED_KEYS:
                assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item, f"{path}[]")
    else:
        assert actual == (pytest.approx(expected) if isinstance(expected, float) else expected), path


def assert_exports_match(store):
    assert {job.id for job in store.list_jobs()} == EXPORTS.keys()
    later_kinds = {"own-run", "own-race"}
    assert {job.kind for job in store.list_jobs()} == {
        *SPEC_CLASSES,
        "saved-tune",
        "saved-solve",
    } - later_kinds
    for job in store.list_jobs():
        result = JobResult.from_job(job, store.get_final_result(job))
        exported = {
            "kind": job.kind,
            "document": build_json_document(result),
            "rows": list(iter_raw_rows(result, store.iter_journal(job))),
        }
        if job.imported and job.kind == "compare":
            # An import rebuilds the command from the spec, and today's command states its direction.
            exported["document"]["command"] = job.command.removesuffix(" --minimize")
        assert_contains(json.loads(json.dumps(exported)), EXPORTS[job.id], job.id)


def test_exports_from_released_data_directory_match_release(released_store):
    assert_exports_match(released_store)


def test_exports_from_released_archive_match_release(store):
    with (RELEASE_DIRECTORY / "archive.zip").open("rb") as file:
        import_archive(store, file, "archive.zip")
    assert_exports_match(store)


@pytest.mark.parametrize("job_id", {export["kind"]: job_id for job_id, export in EXPORTS.items()}.values())
def test_released_job_of_each_kind_renders_page_and_report(released_store, job_id):
    job = released_store.get_job(job_id)
    assert_page_rendered(open_page(PAGES_BY_KIND[job.kind], job=job.id))
    assert "Plotly.newPlot" in render_html_report(
        JobResult.from_job(job, released_store.get_final_result(job))
    )


@pytest.mark.parametrize("job_id", ["12ab00aff9f0", "77a7bae2bdb7"])
def test_parameters_page_with_stored_review_submits_no_new_review(released_store, job_id):
    assert "ablation" in get_page_text(open_page("parameters", job=job_id))
    assert {job.id for job in released_store.list_jobs() if "review" in job.kind} == {
        "4360fd2e8ae6",
        "228def8a4160",
    }


def test_jobs_extend_with_earlier_version_raises_input_error(released_store):
    assert "version 1 of the algorithms" in invoke_expecting_input_error(
        "jobs extend 12ab00aff9f0 --budget 100"
    )
