"""Execution of one job in this process. The experiment runs on its own thread, and the calling thread monitors it."""

import concurrent.futures
import contextlib
import logging
import time
from collections.abc import Callable, Sequence

import filelock

from evolab.errors import CancelledError, EvolabError, TargetChangedError
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.job import Job, JobState
from evolab.jobs.limits import is_disk_full
from evolab.jobs.queue import check_algorithms_version, check_resumable_by_guests, describe_resume
from evolab.jobs.store import Store
from evolab.jobs.worker_pool import ensure_workers
from evolab.json_types import Json
from evolab.storage.database import DiskFullError
from evolab.storage.suspend_guard import install_suspend_handler
lazy from evolab.experiments.spec import Spec
lazy from evolab.jobs.attempt import JobContext

ProgressCallback = Callable[[Job], None]
"""Called several times per second. An exception stops the job."""
ResultFuture = concurrent.futures.Future[Json | None]
STOP_TIMEOUT_SECONDS = 4.0
"""How long to wait for a job to stop. One that takes longer is compiling or hanging."""
_POLL_INTERVAL_SECONDS = 0.25
_logger = logging.getLogger("evolab")


@install_suspend_handler()
def run_job_to_completion(
    store: Store,
    spec: Spec | Job,
    threads: int | None = None,
    on_progress: ProgressCallback | None = None,
    executor: object = None,
    guests: Sequence[str | None] = (),
) -> Job:
    """Return the job for `spec` once it is done. Wait if another process runs it, or else run it here.

    `executor` is any value that `open_cluster` accepts. `guests` are those of the parent study.
    """
    resolve_thread_count(threads)
    has_started = False
    while True:
        with store.transaction():
            for guest in guests or [None]:
                spec = job = store.add_job(spec, guest)
            if job.state == "done" or (has_started and job.state in ("cancelled", "failed")):
                return require_done(job)
            check_algorithms_version(job)
            if guests and not job.is_pending:
                check_resumable_by_guests(job)
            if (lock := claim_job(store, job.id)) is not None:
                with store.edit_job(job.id) as claimed_job:
                    if executor is not None or not claimed_job.background:
                        claimed_job.scheduler = executor if isinstance(executor, str) else None
        if lock is not None:
            execute_job(store, job.id, lock, threads, on_progress, executor)
        else:
            if on_progress is not None:
                on_progress(job)
            time.sleep(_POLL_INTERVAL_SECONDS)
        has_started = True


def complete_or_restart(
    store: Store,
    spec: Spec | Job,
    threads: int | None = None,
    on_progress: ProgressCallback | None = None,
    executor: object = None,
    notify: Callable[[str], None] = _logger.warning,
    on_start: Callable[[Job], None] = lambda _: None,
) -> Job:
    """Call `run_job_to_completion`, and start a new job if a repeated request finds its target changed.

    `notify` receives the resume and restart notices. `on_start` receives each job before it runs.
    """
    resolve_thread_count(threads)
    job = store.add_job(spec)
    on_start(job)
    if notice := describe_resume(job):
        notify(notice)
    try:
        return run_job_to_completion(store, job, threads, on_progress, executor)
    except TargetChangedError as error:
        if notice is None or isinstance(spec, Job) or spec.attempt:
            raise
        notify(f"{error} Starting a new job.")
    # The old job has failed, so `Store.add_job` assigns a new attempt number.
    job = store.add_job(spec)
    on_start(job)
    return run_job_to_completion(store, job, threads, on_progress, executor)


def require_done(job: Job) -> Job:
    """Return `job` if it is done. Raise `EvolabError` if it failed, and `CancelledError` otherwise."""
    if job.state == "failed":
        raise EvolabError(f"Job {job.id} failed: {job.error}")
    if job.state != "done":
        raise CancelledError(
            f"Job {job.id} was {job.state}. `evolab jobs resume {job.id}` goes on from its runs."
        )
    return job


def claim_job(store: Store, job_id: str, worker_name: str | None = None) -> filelock.BaseFileLock | None:
    """Mark the job as running and return its acquired lock, or None if the lock is already held."""
    lock = store.create_lock(job_id)
    with store.edit_job(job_id) as job:
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return None
        job.background = job.background and job.is_pending
        job.state, job.stage, job.cancelling, job.error = "running", "Starting", False, None
        job.updated, job.worker = time.time(), worker_name
    return lock


def execute_job(
    store: Store,
    job_id: str,
    lock: filelock.BaseFileLock,
    threads: int | None,
    on_progress: ProgressCallback | None = None,
    executor: object = None,
) -> None:
    """Run a claimed job, store its final state and release `lock`. Re-raise the exception of a failed job.

    If `executor` is None, runs go to the job's `scheduler`, if it has one.
    """
    try:
        context = JobContext(store, store.get_job(job_id), threads, executor, run_job_to_completion)
        thread_pool = concurrent.futures.ThreadPoolExecutor(1)
        future = thread_pool.submit(context.run)
        stopped_state: JobState = "cancelled"
        timeout_seconds = None
        try:
            _monitor_job(store, job_id, context, future, on_progress)
        except BaseException as error:
            stopped_state = stopped_state if isinstance(error, CancelledError) else "interrupted"
            timeout_seconds = STOP_TIMEOUT_SECONDS if isinstance(error, KeyboardInterrupt) else None
            raise
        finally:
            context.cancel_flag[0] = 1
            with contextlib.suppress(KeyboardInterrupt) if timeout_seconds else contextlib.nullcontext():
                concurrent.futures.wait([future], timeout_seconds)
            thread_pool.shutdown(wait=future.done())
            with store.edit_job(job_id) as job:
                context.save_progress(job)
                _finalize_job(store, job, future, stopped_state)
                lock.release()
            if job.state == "queued":
                ensure_workers(store)
        future.result()
    finally:
        lock.release()


def _monitor_job(
    store: Store, job_id: str, context: JobContext, future: ResultFuture, on_progress: ProgressCallback | None
) -> None:
    """Save progress, forward cancellation and call `on_progress` until `future` is done."""
    while not concurrent.futures.wait([future], _POLL_INTERVAL_SECONDS).done:
        with store.edit_job(job_id) as job:
            context.save_progress(job)
        context.cancel_flag[0] |= job.cancelling
        if on_progress is not None:
            on_progress(job)


def _finalize_job(store: Store, job: Job, future: ResultFuture, stopped_state: JobState) -> None:
    """Set the final state of `job` from `future`.

    `stopped_state` applies to a stopped foreground job that was not itself cancelled.
    """
    failure = future.exception() if (is_finished := future.done()) else None
    if isinstance(failure, DiskFullError) or (failure is not None and job.background and is_disk_full(store)):
        job.state = "cancelled" if job.cancelling else "queued" if job.background else "interrupted"
    elif failure is not None:
        job.state = "failed"
        job.error = (
            str(failure) if isinstance(failure, EvolabError) else f"{type(failure).__name__}: {failure}"
        )
    elif is_finished and (result := future.result()) is not None:
        store.set_result(job, result)
        job.state, job.progress = "done", 1.0
    else:
        job.state = "cancelled" if job.cancelling else "queued" if job.background else stopped_state
    job.stage, job.seconds_left, job.cancelling = "", None, False
