"""What is running, and what has finished?"""

import streamlit as st

from evolab.charts.jobs import build_durations_chart
from evolab.dashboard import (
    catalogue,
    components,
    dialogs,
    job_progress,
    job_storage,
    permissions,
    pickers,
    url_state,
)
from evolab.dashboard.forms.solve import show_solve_form
from evolab.dashboard.forms.tune import show_tune_form
from evolab.dashboard.job_actions import show_job_actions
from evolab.experiments.portfolio_study import PortfolioStudySpec
from evolab.experiments.tune import TuneSpec
from evolab.experiments.tuning_study import TuningStudySpec
from evolab.formatting import format_number
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.worker_pool import format_worker_status
from evolab.published import FUNCTIONS
from evolab.reports.jobs import build_jobs_table, filter_jobs, format_jobs_summary
from evolab.reports.result import ORIGIN_COMPUTED

MAX_CHARTED_JOBS, MAX_PROGRESS_BARS = 6, 8
SEARCH_PLACEHOLDER = "Words of a name, note, command, id or state"
PICKER_LABEL = "Act on a job"
MISSING_JOB_MESSAGE = "The link asks for a job that is not here."


def show_history() -> None:
    """Show the job list. If a timer refresh finds different jobs, rerun the page so that its actions match the list."""
    latest_jobs = matching_jobs if is_full_run else filter_jobs(store.list_jobs(), search)
    if [job.id for job in latest_jobs] != [job.id for job in matching_jobs]:
        st.rerun()
    if latest_jobs:
        bars = [(job.label, job.seconds, job.seconds_left or 0.0) for job in latest_jobs[:MAX_CHARTED_JOBS]]
        components.show_chart("How long the latest jobs took", build_durations_chart(bars), ORIGIN_COMPUTED)
        components.show_table(build_jobs_table(latest_jobs), ORIGIN_COMPUTED, collapsed=False)


def deselect_unlisted_job() -> None:
    """Remove the selected job from the URL if the new search excludes it."""
    job = store.find_job(st.query_params.get("job", ""))
    if job is None or not filter_jobs([job], st.session_state["find"]):
        st.query_params.pop("job", None)


def show_selected_job() -> None:
    """Offer actions only for a listed job, and never substitute another for the one in the URL."""
    listed_jobs = {job.id: job for job in matching_jobs}
    labels = {job.id: catalogue.format_job_label(job) for job in matching_jobs}
    requested_id = st.query_params.get("job")
    if requested_id is None or requested_id in listed_jobs:
        # The previous selection is the default until the browser has pinned it.
        show_job_actions(
            listed_jobs[
                pickers.select_key(
                    labels, url_state.get_widget_value("job") or matching_jobs[0].id, PICKER_LABEL
                )
            ]
        )
        return
    url_state.show_empty_selectbox(PICKER_LABEL, "job", pickers.limit_to_newest(labels))
    if store.find_job(requested_id):
        st.info(f"Job {requested_id} does not match the search.")
    else:
        st.warning(MISSING_JOB_MESSAGE, icon=":material/link_off:")


store = catalogue.get_store()
jobs = store.list_jobs()
st.title("What is running, and what has finished?")
components.show_summary(format_jobs_summary(jobs))
job_storage.show_import_notice()
pending_jobs = [job for job in reversed(jobs) if job.is_pending]
for job in sorted(pending_jobs, key=lambda job: job.state != "running")[:MAX_PROGRESS_BARS]:
    job_progress.show_progress(job)

with pickers.create_toolbar():
    search = ""
    if jobs:
        search = st.text_input(
            "Find jobs",
            key="find",
            on_change=deselect_unlisted_job,
            placeholder=SEARCH_PLACEHOLDER,
            icon=":material/search:",
        )
    matching_jobs = filter_jobs(jobs, search)
    job_storage.show_owner_buttons(matching_jobs)

is_full_run = True
st.fragment(show_history, run_every=2 if pending_jobs else None)()
is_full_run = False
job_storage.show_undo_button()
if matching_jobs:
    show_selected_job()
elif jobs:
    st.info("No job holds all of these words.")
else:
    examples = {
        "A specialist": TuneSpec(problems=["rastrigin"]),
        "A generalist": TuneSpec(problems=FUNCTIONS),
        "The tuning study": TuningStudySpec(),
        "The portfolio study": PortfolioStudySpec(),
    }
    bars = [(name, 0.0, spec.estimate_seconds(resolve_thread_count())) for name, spec in examples.items()]
    components.show_chart(
        "How long a job would take here",
        build_durations_chart(bars),
        ORIGIN_COMPUTED,
        "A job runs in the background, and outlives its tab.",
    )
    with pickers.create_toolbar():
        dialogs.show_dialog_button("New tuning", show_tune_form, type="primary")
        dialogs.show_dialog_button("New portfolio run", show_solve_form)
    if "job" in st.query_params:
        st.warning(MISSING_JOB_MESSAGE, icon=":material/link_off:")

st.header("Workers and disk", anchor=False)
directory_label = (
    f"The data directory, {store.directory}," if permissions.is_owner() else "The data directory"
)
st.text(
    f"{format_worker_status(store)}\n{directory_label} holds {format_number(store.get_used_bytes() / 1e6, 2)} MB."
)
