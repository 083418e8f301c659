"""Selection of stored tunings, and cross-evaluation of their best settings."""

from collections.abc import Sequence

from evolab.dashboard import catalogue, job_progress, url_state
from evolab.experiments.cross_evaluation import build_cross_evaluation, find_shared_options
from evolab.jobs.job import Job
from evolab.reports.result import JobResult

_MAX_DEFAULT_TUNINGS = 8


def list_tuning_jobs() -> dict[str, Job]:
    return {job.id: job for job in catalogue.get_store().list_jobs() if job.kind == "tune"}


def filter_done_or_pending(jobs: dict[str, Job]) -> list[Job]:
    return [job for job in jobs.values() if job.state == "done" or job.is_pending]


def select_and_cross_evaluate(jobs: dict[str, Job]) -> tuple[JobResult, dict[str, Sequence[str]]] | None:
    """Show a multiselect of `jobs` and cross-evaluate the selected tunings that are done.

    Return the test result and each setting's training problems, or None until they are available.
    """
    labels = {key: catalogue.format_job_label(job) for key, job in jobs.items()}
    selected_ids = url_state.bind_multiselect(
        "Tunings",
        "tunings",
        labels,
        _find_latest_comparable(filter_done_or_pending(jobs) or list(jobs.values())),
    )
    url_state.pin_parameter("tunings", "|".join(selected_ids))
    finished = {}
    for job in map(jobs.__getitem__, selected_ids):
        if job.state != "done":
            job_progress.show_progress(job)
        elif result := catalogue.load_result(job):
            finished[job.id] = job.spec, result.data
    if not finished:
        return None
    spec, tuned_on = build_cross_evaluation(finished)
    test_result = job_progress.poll_auxiliary_job(spec)
    return (test_result, tuned_on) if test_result else None


def _find_latest_comparable(jobs: list[Job]) -> list[str]:
    """Return the id of the newest tuning of each problem set, among those comparable with the newest of `jobs`."""
    latest: dict[frozenset[str], Job] = {}
    for job in jobs:
        problems = frozenset(job.spec["problems"])
        is_candidate = problems not in latest and len(latest) < _MAX_DEFAULT_TUNINGS
        if is_candidate and find_shared_options([candidate.spec for candidate in (*latest.values(), job)]):
            latest[problems] = job
    return [job.id for job in sorted(latest.values(), key=lambda job: -len(job.spec["problems"]))]
