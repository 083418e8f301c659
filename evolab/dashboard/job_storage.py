"""Controls that delete, restore, export and import jobs. Only the owner can use the trash and archives."""

import io
from collections.abc import Callable

import streamlit as st

from evolab.dashboard import catalogue, dialogs, permissions
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.errors import EvolabError, InputError
from evolab.formatting import format_count
from evolab.jobs.archive import write_archive
from evolab.jobs.job import Job
from evolab.jobs.store import Store
from evolab.jobs.trash import RETENTION_DAYS
from evolab.readers.data_file import MAX_MEGABYTES
lazy from evolab.reports.archive_import import import_archive

_LAST_DELETED_KEY, _NOTICE_KEY = "just-deleted", "jobs-notice"


@dialogs.define_dialog("Delete this job?")
def show_delete_form(job: Job) -> None:
    st.text(job.label)
    st.write(f"It goes to the bin with its result and runs, and can be restored for {RETENTION_DAYS} days.")
    with st.container(horizontal=True):
        move_to_trash = st.button("Move to the bin", type="primary")
        delete_permanently = permissions.is_owner() and st.button(
            "Delete for good", help="It cannot be undone."
        )
    if (move_to_trash or delete_permanently) and _try_action(
        lambda: catalogue.get_store().delete_job(job.id, delete_permanently, permissions.check_can_modify_job)
    ):
        st.session_state[_LAST_DELETED_KEY] = None if delete_permanently else job
        _reload_page()


def show_import_notice() -> None:
    if notice := st.session_state.pop(_NOTICE_KEY, None):
        st.success(escape_markdown(notice))


def show_undo_button() -> None:
    """Show an Undo button for the last deleted job. Call it where that job's action buttons were."""
    job = st.session_state.get(_LAST_DELETED_KEY)
    if job and any(entry.job == job for entry in catalogue.get_store().list_deleted_jobs()):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.text(f"Moved to the bin: {job.label}", width="stretch")
            undo = st.button("Undo", key=f"undo-{job.id}", icon=":material/undo:")
        if undo:
            _restore_job(job.id)


def show_export_button(label: str, jobs: list[Job], file_name: str) -> None:
    """Show the owner a download button for an archive of `jobs`, which is built on click."""

    def build_archive() -> io.BytesIO:
        write_archive(store, reversed(jobs), file := io.BytesIO())
        return file

    store = catalogue.get_store()
    if permissions.is_owner():
        st.download_button(
            label,
            build_archive,
            file_name,
            "application/zip",
            file_name,
            on_click="ignore",
            icon=":material/archive:",
            help="One archive, with results and runs. A damaged job is left out.",
        )


def show_owner_buttons(listed_jobs: list[Job]) -> None:
    if not permissions.is_owner():
        return
    if listed_jobs:
        show_export_button(f"Export {format_count(len(listed_jobs), 'job')}", listed_jobs, "evolab-jobs.zip")
    dialogs.show_dialog_button("Import", _show_import_form, icon=":material/unarchive:")
    if deleted_count := len(catalogue.get_store().list_deleted_jobs()):
        dialogs.show_dialog_button(
            f"Bin ({deleted_count:,})", _show_trash_form, "bin", icon=":material/delete_history:"
        )


@dialogs.define_dialog("Import jobs")
def _show_import_form() -> None:
    def import_jobs() -> None:
        assert file is not None
        with st.spinner("Checking each job…"):
            st.session_state[_NOTICE_KEY] = import_archive(_get_store_as_owner(), file, file.name).summary

    st.write("The jobs of an archive are added to those here. None is replaced, and nothing is run.")
    help_text = "For a larger one, use `evolab jobs import FILE`."
    file = st.file_uploader("Archive", "zip", help=help_text, max_upload_size=MAX_MEGABYTES)
    if (
        st.button("Import these jobs", type="primary", disabled=file is None)
        and file
        and _try_action(import_jobs)
    ):
        _reload_page()


@dialogs.define_dialog("The bin")
def _show_trash_form() -> None:
    """Show the trash dialog.

    Widget keys identify the listed jobs, so a click is ignored if the trash has changed since rendering.
    """
    deleted = catalogue.get_store().list_deleted_jobs()
    labels = {entry.job.id: catalogue.format_job_label(entry.job) for entry in deleted}
    st.write(f"A deleted job is kept for {RETENTION_DAYS} days, and takes room until then.")
    job_id = st.selectbox("Deleted job", list(labels), format_func=labels.__getitem__, key="deleted-job")
    if st.button("Restore", key=f"restore-{job_id}", type="primary", disabled=job_id is None) and job_id:
        _restore_job(job_id)
    st.divider()
    contents_hash = hash(tuple((entry.job.id, entry.job.created) for entry in deleted))
    confirmed = st.checkbox(
        f"Remove {format_count(len(labels), 'job')} for good", key=f"empty-bin-{contents_hash}"
    )
    if (
        st.button("Empty the bin", disabled=not confirmed)
        and confirmed
        and _try_action(lambda: _get_store_as_owner().empty_trash())
    ):
        _reload_page()


def _restore_job(job_id: str) -> None:
    def restore_with_checks() -> None:
        with (store := catalogue.get_store()).transaction():
            if recreated_job := store.find_job(job_id):
                permissions.check_can_modify_job(recreated_job)
            permissions.check_can_modify_job(store.restore_job(job_id))

    if _try_action(restore_with_checks):
        st.session_state[_LAST_DELETED_KEY] = None
        _reload_page(job=job_id)


def _get_store_as_owner() -> Store:
    if not permissions.is_owner():
        raise InputError("Only the dashboard's owner can do this.")
    return catalogue.get_store()


def _try_action(action: Callable[[], object]) -> bool:
    """Call `action`, show any `EvolabError`, and return whether it succeeded.

    A dialog reruns separately from its page, outside the error handler of `route_page`.
    """
    try:
        action()
    except EvolabError as error:
        st.error(escape_markdown(str(error)))
        return False
    return True


def _reload_page(**query_params: str) -> None:
    dialogs.close_dialog()
    st.query_params.from_dict(query_params)
    st.rerun()
