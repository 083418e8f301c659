"""Backward compatibility tests of data directories and archives written by earlier releases.

The fixtures are never regenerated: every future release must read all of their content.
"""

import shutil
from pathlib import Path

from evolab.experiments.registry import SPEC_CLASSES
from evolab.jobs.store import Store
from evolab.reports.archive_import import import_archive
from evolab.reports.formats.html import render_html_report
from evolab.reports.formats.json_export import build_json_document, iter_raw_rows
from evolab.reports.result import JobResult


def test_store_with_format_1_reads_every_job(home):
    home.mkdir()
    shutil.copy(Path(__file__).with_name("format-1.db"), home / "cache.db")
    store = Store(home)
    cancelled, *done = store.list_jobs()
    assert (cancelled.kind, cancelled.state) == ("tuning-study", "cancelled")
    assert (done[0].name, done[0].note) == ("Größe", "a note")
    for job, (kind, row_count) in zip(done, [("solve", 3), ("tune", 95), ("run", 3)], strict=True):
        result = JobResult.from_job(job, store.get_final_result(job))
        assert (job.kind, len(list(iter_raw_rows(result, store.iter_journal(job))))) == (kind, row_count)
        assert build_json_document(result)["job"] == job.id
        assert job.command in render_html_report(result)


def assert_finished_jobs_match(store):
    """Assert that `store` holds the finished jobs that both the format-2 directory and archive 1 contain."""
    row_counts = {}
    for job in reversed(store.list_jobs()):
        if job.state == "done":
            result = JobResult.from_job(job, store.get_final_result(job))
            row_counts.setdefault(job.kind, []).append(
                len(list(iter_raw_rows(result, store.iter_journal(job))))
            )
            assert build_json_document(result)["job"] == job.id
        if job.kind in SPEC_CLASSES:
            assert SPEC_CLASSES[job.kind](**job.spec).compute_id(job.version) == job.id
    assert row_counts == {
        "run": [3],
        "tune": [100],
        "solve": [3, 6, 3],
        "compare": [8],
        "own-tune": [30, 24, 12, 12],
        "saved-tune": [30],
        "saved-solve": [3],
        "own-study": [60],
    }
    assert {job.name for job in store.list_jobs()} == {"", "Größe", "=1+1"}
    assert [job.note for job in store.list_jobs() if job.state == "cancelled"] == ["a note\nof two lines"]


def test_store_with_format_2_reads_every_job(home):
    shutil.copytree(Path(__file__).with_name("format-2"), home)
    store = Store(home)
    assert_finished_jobs_match(store)
    assert [(job.kind, job.state, job.guests) for job in store.list_pending_jobs()] == [
        ("run", "queued", ["a-guest"])
    ]
    (deleted,) = store.list_deleted_jobs()
    assert store.get_final_result(store.restore_job(deleted.job.id))["runs"] == 2


def test_import_archive_with_format_1_imports_every_job(store):
    with Path(__file__).with_name("archive-1.zip").open("rb") as file:
        assert len(import_archive(store, file, "archive-1.zip").imported_ids) == 14
    assert_finished_jobs_match(store)
