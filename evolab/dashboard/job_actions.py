"""The actions on one job: open, rename, resume, repeat, export and delete."""

import dataclasses

import streamlit as st

from evolab.dashboard import catalogue, components, dialogs, job_progress, permissions
from evolab.dashboard.forms.fields import open_job_page
from evolab.dashboard.job_storage import show_delete_form, show_export_button
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.errors import EvolabError, InputError
from evolab.experiments.registry import SPEC_CLASSES
from evolab.jobs.job import Job
from evolab.jobs.records import CORRUPT_KIND, can_recompute, is_imported_code
from evolab.version import ALGORITHMS_VERSION


def show_job_actions(job: Job) -> None:
    """Show the action buttons of `job`. Each key contains the job id, so that a click never acts on another job."""
    st.text(
        f"{job.title} · {job.status_text}{' · imported' if job.imported else ''}"
        if job.kind != CORRUPT_KIND
        else job.title
    )
    corruption = None if job.is_active else catalogue.get_store().find_corruption(job)
    if corruption:
        st.warning(escape_markdown(str(corruption)), icon=":material/broken_image:")
    repeat_label = "Repeat on a new seed" if job.version == ALGORITHMS_VERSION else "Repeat"
    with st.container(horizontal=True):
        if not corruption and st.button(
            "Open", key=f"open-{job.id}", type="primary", icon=":material/open_in_new:"
        ):
            open_job_page(job)
        if can_recompute(job) and (corruption or (job.state != "done" and not job.is_pending)):
            job_progress.show_resume_button(job)
        if not corruption and job.state != "done" and not job.is_pending:
            job_progress.show_partial_runs_download(job)
        if (
            job.kind in SPEC_CLASSES
            and job.kind != "compare"
            and not is_imported_code(job)
            and st.button(repeat_label, key=f"repeat-{job.id}", icon=":material/replay:")
        ):
            _repeat_job(job)
        if not corruption:
            show_export_button("Export", [job], f"evolab-{job.id}.zip")
        if permissions.can_modify_job(job) and job.kind != CORRUPT_KIND:
            dialogs.show_dialog_button(
                "Name and note", lambda: _show_name_form(job), f"name-{job.id}", icon=":material/edit:"
            )
        if permissions.can_modify_job(job):
            dialogs.show_dialog_button(
                "Delete",
                lambda: show_delete_form(job),
                f"delete-{job.id}",
                icon=":material/delete:",
                disabled=job.is_active,
            )
    if is_imported_code(job):
        st.caption("It came from an archive, and names code to run, so it is shown but never run here.")
    if job.state == "done" and not corruption and (result := catalogue.load_result(job)):
        components.show_provenance(result)
    elif job.command:
        st.code(job.command, language=None, wrap_lines=True)


def _repeat_job(job: Job) -> None:
    """Submit the spec of `job` again with the next unused seed, and select the new job."""
    store = catalogue.get_store()
    try:
        spec = SPEC_CLASSES[job.kind](**job.spec).create_new_attempt()
    except InputError as error:
        st.error(escape_markdown(str(error)))
        return
    # Each attempt on user code has a distinct id, so the command identifies whether a seed was used.
    # A job of an earlier algorithms version keeps its seed, unless the current version has run that too.
    current_jobs = [other for other in store.list_jobs() if other.version == ALGORITHMS_VERSION]
    used_commands = {other.command for other in current_jobs if other.runs_user_code}
    used_seed = job.spec["seed"] if job.version == ALGORITHMS_VERSION else None
    while spec.seed == used_seed or store.find_job(spec.id) or spec.command in used_commands:
        spec = dataclasses.replace(spec, seed=spec.seed + job.spec.get("tuning_seeds", 1))
    try:
        st.query_params["job"] = permissions.submit_job(spec).id
    except InputError as error:
        st.error(escape_markdown(str(error)))
    else:
        st.rerun()


@dialogs.define_dialog("Name and note")
def _show_name_form(job: Job) -> None:
    with st.form("describe", border=False):
        name = st.text_input("Name", job.name, max_chars=120, key=f"job-name-{job.id}", placeholder=job.title)
        note = st.text_area("Note", job.note, max_chars=2000, key=f"job-note-{job.id}")
        if st.form_submit_button("Save", type="primary"):
            try:
                with catalogue.get_store().edit_job(job.id) as stored:
                    permissions.check_can_modify_job(stored)
                    stored.name, stored.note = name.strip(), note.strip()
            except EvolabError as error:
                st.error(escape_markdown(str(error)))
            else:
                dialogs.close_dialog()
                st.rerun()
