"""Job polling for pages: progress, controls and partial results."""

import time
import zlib
from collections.abc import Callable

import streamlit as st

from evolab.charts.portfolio import build_timeline_chart
from evolab.charts.tuning import build_progress_chart
from evolab.dashboard import catalogue, components, job_cache, permissions
from evolab.dashboard.catalogue import CatalogueEntry
from evolab.dashboard.derived_data import compute_cached
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.errors import EvolabError
from evolab.experiments.spec import Spec
from evolab.formatting import format_duration
from evolab.jobs import queue
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.job import Job
from evolab.jobs.records import can_recompute
from evolab.reports.formats.runs_csv import format_unfinished_runs_csv
from evolab.reports.portfolio import get_detailed_runs
from evolab.reports.registry import JOURNALLED_KINDS
from evolab.reports.result import TUNING_KINDS, JobResult

ResultRenderer = Callable[[JobResult], None]
_CHART_REFRESH_SECONDS, _STATUS_REFRESH_SECONDS = 1.0, 2.0
"""Refresh intervals of a job with charts, and of a progress bar alone, of which a page may have many."""
_STALL_THRESHOLD_SECONDS = 15
_MAX_AUTOSTART_SECONDS = 60.0


def poll_result(entry: CatalogueEntry, render_partial: ResultRenderer | None = None) -> JobResult | None:
    """Return the result of `entry` if it is finished.

    Otherwise show its progress, pass any partial result to `render_partial`, and return None.
    """
    if entry.job is None:
        return entry.bundled_result
    if entry.job.state == "done":
        return catalogue.load_result(entry.job)
    show_progress(entry.job, render_partial or _render_nothing)
    return None


def poll_auxiliary_job(spec: Spec, button_label: str = "Test on fresh seeds") -> JobResult | None:
    """Return the result of `spec`, a secondary job that a page needs, or None until it is done.

    The job starts automatically, unless it exceeds `_MAX_AUTOSTART_SECONDS`, has unfinished dependencies, or would
    take a guest's last queue slot. A button starts it in those cases.
    """
    store = catalogue.get_store()
    if (job := store.find_job(spec.id)) is None:
        seconds = queue.estimate_total_seconds(store, spec, resolve_thread_count())
        should_autostart = (
            seconds <= _MAX_AUTOSTART_SECONDS
            and not queue.find_unfinished_dependencies(store, spec)
            and permissions.has_spare_queue_slots()
        )
        if should_autostart or st.button(f"{button_label} (about {format_duration(seconds)})"):
            job = _try_action(permissions.submit_job, spec)
    return poll_result(CatalogueEntry(job.kind, job.label, job)) if job else None


def poll_on_demand_job(spec: Spec, button_label: str) -> JobResult | None:
    """Return the result of `spec`, which runs user code, or None until it is done.

    Only a button click starts the job, never a page load.
    """
    if (job := catalogue.get_store().find_job(spec.id)) is None:
        if not st.button(button_label):
            return None
        job = _try_action(permissions.submit_job, spec)
    return poll_result(CatalogueEntry(job.kind, job.label, job)) if job else None


def show_progress(job: Job, render_partial: ResultRenderer | None = None) -> None:
    """Show the progress and controls of `job` in a polling fragment, and rerun the page when the job ends."""
    # Streamlit can drop a fragment's output if another's timer fires simultaneously, so the interval has per-job
    # jitter.
    jittered_interval = _STATUS_REFRESH_SECONDS + (1 + zlib.crc32(job.id.encode()) % 100) / 200
    interval = jittered_interval if render_partial is None else _CHART_REFRESH_SECONDS

    @st.fragment(run_every=interval if job.is_pending else None)
    def refresh_progress() -> None:
        current_job = job_cache.get_job(job.id) if job.is_pending else None
        if current_job is None or not current_job.is_pending:
            # A cached snapshot may predate this script run, so confirm with the store that the job has ended.
            current_job = catalogue.get_store().find_job(job.id)
        if current_job is None or current_job.is_pending != job.is_pending:
            st.rerun()
        _show_status(current_job)
        if render_partial is not None:
            _show_partial_result(current_job, render_partial)

    refresh_progress()


def show_resume_button(job: Job) -> None:
    if (
        can_recompute(job)
        and permissions.can_resume_job(job)
        and st.button("Resume", key=f"resume-{job.id}", icon=":material/play_arrow:")
        and _try_action(permissions.submit_job, job)
    ):
        st.rerun()


def show_partial_runs_download(job: Job) -> None:
    """Show a download button for the runs that the stopped `job` has stored, if it has any."""
    if job.journal_pages and (job.kind == "run" or job.kind in JOURNALLED_KINDS):
        store = catalogue.get_store()
        st.download_button(
            "Runs so far (CSV)",
            lambda: format_unfinished_runs_csv(store, job),
            f"evolab-{job.id}.csv",
            key=f"unfinished-runs-{job.id}",
            icon=":material/download:",
            on_click="ignore",
        )


def _try_action[Request: (Spec, Job)](action: Callable[[Request], Job], spec_or_job: Request) -> Job | None:
    """Return `action(spec_or_job)`, or show its `EvolabError` inline and return None so that rendering continues."""
    try:
        return action(spec_or_job)
    except EvolabError as error:
        st.error(escape_markdown(str(error)))
        return None


def _show_status(job: Job) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        with st.container(gap="xsmall"):
            seconds_since_update = time.time() - job.updated
            stall_note = (
                f" (no sign of life for {format_duration(seconds_since_update)})"
                if job.state == "running" and seconds_since_update > _STALL_THRESHOLD_SECONDS
                else ""
            )
            st.text(f"{job.label} · {job.status_text}{stall_note}")
            st.progress(job.progress)
        if not job.is_pending:
            show_resume_button(job)
            show_partial_runs_download(job)
        elif (
            permissions.can_modify_job(job)
            and st.button("Cancel", key=f"cancel-{job.id}", icon=":material/stop:")
            and _try_action(permissions.cancel_job, job)
        ):
            st.rerun()


def _show_partial_result(job: Job, render: ResultRenderer) -> None:
    if result := job_cache.get_result(job):
        render(result)
        return
    if job.is_pending:
        reason = "the job is on its way."
    elif can_recompute(job):
        reason = "resume the job, or pick another."
    else:
        reason = "the job stopped, and cannot be resumed here."
    components.show_summary(f"There is no answer yet: {reason}", job.id)
    if job.is_active and job.part and (subjob := job_cache.get_job(job.part)):
        _show_subjob_result(job_cache.get_result(subjob))


def _show_subjob_result(subjob_result: JobResult | None) -> None:
    """Chart the current subjob of a study, which has no result itself until it ends."""
    if subjob_result is not None and subjob_result.kind in TUNING_KINDS:
        components.show_chart(
            subjob_result.title, compute_cached(build_progress_chart, subjob_result), subjob_result.origin
        )
    elif subjob_result is not None and subjob_result.kind == "solve":
        components.show_chart(
            subjob_result.title,
            build_timeline_chart(
                get_detailed_runs(subjob_result.data)[-1], subjob_result.data["settings"]["clock"]
            ),
            subjob_result.origin,
        )


def _render_nothing(_: JobResult) -> None:
    pass
