"""Submission and cancellation of background jobs."""

import math
import time

from evolab.errors import InputError
from evolab.jobs.job import Job
from evolab.jobs.limits import QueueLimits, check_queue_limits
from evolab.jobs.records import reject_imported_code
from evolab.jobs.store import Store
from evolab.jobs.worker_pool import ensure_workers
from evolab.version import ALGORITHMS_VERSION
lazy from evolab.experiments.registry import SPEC_CLASSES
lazy from evolab.experiments.spec import Spec


def submit_job(
    store: Store,
    spec: Spec | Job,
    threads: int | None = None,
    scheduler: str | None = None,
    guest: str | None = None,
) -> Job:
    """Queue the job for `spec` unless it is done or active, and return it without waiting.

    A partly run job resumes from its journal. A rejected submission is rolled back.
    """
    if isinstance(spec, Job):
        check_resumable(store, spec)
    core_count = QueueLimits.from_store(store).usable_core_count
    with store.transaction(), store.edit_job(store.add_job(spec, guest).id) as job:
        if job.state != "done":
            check_algorithms_version(job)
            full_spec = SPEC_CLASSES[job.kind](**job.spec) if isinstance(spec, Job) else spec
            threads = threads or full_spec.default_thread_count
            seconds = estimate_total_seconds(store, full_spec, min(threads or core_count, core_count))
            job.expected_seconds = seconds if math.isfinite(seconds) else None
            if not job.is_pending:
                check_queue_limits(store, job, guest)
            job.background, job.cancelling, job.error, job.crashes = True, False, None, 0
            if not job.is_active:
                job.state, job.stage, job.updated = "queued", "", time.time()
                job.threads, job.scheduler = threads, scheduler
    ensure_workers(store)
    return job


def find_unfinished_dependencies(store: Store, spec: Spec) -> list[Spec]:
    return [
        dependency
        for dependency in spec.dependencies
        if not ((job := store.find_job(dependency.id)) and job.state == "done")
    ]


def estimate_total_seconds(store: Store, spec: Spec, threads: int) -> float:
    """Estimate the duration of `spec` and its unfinished dependencies on `threads` threads."""
    return sum(
        required_spec.estimate_seconds(threads)
        for required_spec in (spec, *find_unfinished_dependencies(store, spec))
    )


def cancel_job(store: Store, job_id: str, timeout_seconds: float = 0.0, guest: str | None = None) -> Job:
    """Cancel a job and wait up to `timeout_seconds` for it to stop. Finished runs stay stored."""
    with store.edit_job(job_id) as job:
        job.barred |= guest is None and bool(job.guests) and job.state != "done"
        if job.state == "running":
            job.cancelling = True
        elif job.state in ("queued", "interrupted"):
            job.state = "cancelled"
    deadline = time.monotonic() + timeout_seconds
    while job.state == "running" and time.monotonic() < deadline:
        time.sleep(0.05)
        job = store.get_job(job.id)
    return job


def check_resumable(store: Store, job: Job) -> None:
    """Raise if a stopped job on user code is imported, or its algorithms version or sources have changed.

    Call it before resuming. Otherwise the job would fail, and a repeated request does not resume a failed job.
    """
    if job.runs_user_code and job.state != "done" and not job.is_active:
        reject_imported_code(job)
        check_algorithms_version(job)
        store.check_sources_unchanged(SPEC_CLASSES[job.kind](**job.spec))


def describe_resume(job: Job) -> str | None:
    """Return the notice for a request that continues `job`, or None if the job is new or done."""
    if job.state == "done" or not (job.journal_pages or job.progress or job.seconds):
        return None
    if job.state == "running":
        return f"Job {job.id} is already running, at {job.progress:.0%}."
    return f"Resuming job {job.id} from {job.progress:.0%}, with its stored runs."


def check_resumable_by_guests(job: Job) -> None:
    if not job.is_resumable_by_guests:
        raise InputError(
            f"Job {job.id} was stopped, and only the dashboard's owner can resume it. "
            "With another seed it is a job of your own."
        )


def check_algorithms_version(job: Job) -> None:
    if job.version != ALGORITHMS_VERSION:
        raise InputError(
            f"Job {job.id} was computed by version {job.version} of the algorithms, and this is version "
            f"{ALGORITHMS_VERSION}, so it cannot be resumed or extended. Its runs stay stored. "
            f"Start it afresh: {job.command}"
        )
