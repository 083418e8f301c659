"""The Jobs page, and how other pages handle imported jobs and long job lists."""

import dataclasses
import sys

import pytest

from evolab.dashboard import permissions, pickers
from evolab.experiments.run import RunSpec
from evolab.reports.archive_import import import_archive
from evolab.reports.links import PAGES_BY_KIND
from tests.dashboard.test_pages import open_page
from tests.jobs.archives import build_archive, load_archive_members
from tests.jobs.corruption import corrupt_record

SPEC = RunSpec(problems=["sphere"], settings=["common-wisdom"], runs=3)


def get_button_labels(app):
    return {
        button.label for button in [*app.button, *(button.proto for button in app.get("download_button"))]
    }


def click_button(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception, app.exception[0].stack_trace


def test_delete_after_confirmation_can_be_undone_or_restored_from_trash(store):
    job = store.add_job(SPEC)
    app = open_page("jobs")
    for undo_labels in (["Undo"], ["Bin (1)", "Restore"]):
        click_button(app, "Delete")
        assert store.list_jobs() == [job]
        click_button(app, "Move to the bin")
        assert store.list_jobs() == []
        for label in undo_labels:
            click_button(app, label)
        assert (store.list_jobs(), store.list_deleted_jobs()) == ([job], [])
    for label in ("Delete", "Move to the bin", "Bin (1)"):
        click_button(app, label)
    app.checkbox[0].check().run()
    click_button(app, "Empty the bin")
    assert (store.list_jobs(), store.list_deleted_jobs(), "Undo" in get_button_labels(app)) == ([], [], False)


def test_jobs_page_for_guest_allows_undo_and_hides_trash_archives_and_path(store, monkeypatch):
    monkeypatch.setattr(permissions, "get_guest_id", lambda: "someone")
    store.delete_job(store.add_job(dataclasses.replace(SPEC, seed=1)).id)
    job = store.add_job(SPEC, "someone")
    app = open_page("jobs")
    click_button(app, "Delete")
    assert not get_button_labels(app) & {"Delete for good", "Import", "Export", "Export 1 job", "Bin (1)"}
    assert not any(str(store.directory) in element.value for element in app.text)
    click_button(app, "Move to the bin")
    click_button(app, "Undo")
    assert store.list_jobs() == [job]


@pytest.mark.parametrize(("key", "is_resumable"), [("job", False), ("result", True)])
def test_jobs_page_with_corrupt_job_warns_and_allows_deletion(store, home, key, is_resumable):
    with store.edit_job(store.add_job(SPEC).id) as job:
        job.state = "done"
        store.set_result(job, {})
    corrupt_record(home, f"{key}/{job.id}")
    app = open_page("jobs")
    assert ("is damaged" in app.warning[0].value, "Resume" in get_button_labels(app)) == (True, is_resumable)
    click_button(app, "Delete")
    click_button(app, "Delete for good")
    assert store.list_jobs() == []


def test_job_beyond_menu_limit_is_found_by_search_or_link(store, monkeypatch):
    monkeypatch.setattr(pickers, "MAX_LISTED_JOBS", 2)
    oldest, *_ = [store.add_job(dataclasses.replace(SPEC, seed=seed)) for seed in range(4)]
    with store.edit_job(oldest.id) as job:
        job.note = "For the Thesis"
    app = open_page("jobs")
    assert len(app.selectbox[0].options) == 2
    app.text_input("find").set_value("thesis sphere").run()
    assert app.selectbox[0].value == open_page("compare", job=oldest.id).selectbox[0].value == oldest.id


def test_pages_with_imported_code_neither_read_nor_offer_to_run_it(store):
    import_archive(store, build_archive(load_archive_members()), "a.zip")
    jobs, opened_paths = store.list_jobs(), []
    watched_names = ["bowl.py", "parameters.txt"]
    sys.addaudithook(
        lambda event, arguments: (
            watched_names
            and event == "open"
            and str(arguments[0]).endswith(tuple(watched_names))
            and opened_paths.append(arguments[0])
        )
    )
    by_kind = {job.kind: job for job in jobs if job.runs_user_code}
    views = [(PAGES_BY_KIND[kind], job) for kind, job in by_kind.items()]
    views += [("parameters", by_kind["own-study"]), ("jobs", by_kind["own-tune"])]
    try:
        button_labels = set().union(*(get_button_labels(open_page(page, job=job.id)) for page, job in views))
    finally:
        # An audit hook cannot be removed, so disable it.
        watched_names.clear()
    assert not [
        label
        for label in button_labels
        if label.startswith(("Review", "Give it", "Run each", "Repeat", "Resume"))
    ]
    assert (len(by_kind), opened_paths, store.list_jobs()) == (3, [], jobs)
