"""The background process that runs queued jobs. `worker_pool` starts it as `python -m evolab.jobs.worker NAME`."""

import logging
import os
import sys
import time

import filelock

from evolab.errors import EvolabError
from evolab.formatting import format_duration
from evolab.jobs.cpu_affinity import limit_cpu_affinity, lower_process_priority
from evolab.jobs.job import Job
from evolab.jobs.limits import QueueLimits, exceeds_guest_timeout, is_disk_full
from evolab.jobs.runner import STOP_TIMEOUT_SECONDS, ProgressCallback, claim_job, execute_job
from evolab.jobs.scheduler import ScheduledJob
from evolab.jobs.store import Store
from evolab.jobs.worker_pool import (
    DISK_FULL_REASON,
    ensure_workers,
    get_startable_jobs,
    requeue_orphans,
    start_worker,
)
from evolab.jobs.worker_registry import Worker
from evolab.storage.database import DiskFullError

_IDLE_TIMEOUT_SECONDS = 10.0
"""How long an idle worker waits for another job, which then avoids the cost of loading kernels."""
_DISK_FULL_RETRY_SECONDS = 5.0
_logger = logging.getLogger("evolab")


def run_worker(worker: Worker) -> None:
    store, core_count = worker.store, QueueLimits.from_store(worker.store).usable_core_count
    lower_process_priority()
    with limit_cpu_affinity(core_count), worker.run_heartbeat():
        try:
            _run_jobs(worker)
        except DiskFullError:
            # Stay registered to delay a replacement worker: under a quota, the disk still reports free space.
            time.sleep(_DISK_FULL_RETRY_SECONDS)
    while store.list_pending_jobs() and is_disk_full(store):
        time.sleep(_DISK_FULL_RETRY_SECONDS)
    # A job submitted during shutdown may have counted this worker as available.
    ensure_workers(store)


def _run_jobs(worker: Worker) -> None:
    """Run jobs until the idle timeout, a full disk, a change of the core limit, or a job on user code."""
    store, core_limit, idle_since = worker.store, worker.store.get_limits().get("cores"), time.monotonic()
    while (
        time.monotonic() < idle_since + _IDLE_TIMEOUT_SECONDS
        and store.get_limits().get("cores") == core_limit
    ):
        if is_disk_full(store):
            return
        if (claim := _claim_next_job(worker)) is None:
            time.sleep(0.1)
            continue
        (job, threads), lock = claim
        ensure_workers(store)
        _logger.info("%s began job %s", worker.name, job.id)
        try:
            execute_job(store, job.id, lock, threads, _create_timeout_monitor(store))
        except DiskFullError:
            worker.record_exit_reason(DISK_FULL_REASON)
            raise
        except EvolabError as error:
            _logger.info("job %s failed: %s", job.id, error)
        except Exception:
            _logger.exception("job %s failed", job.id)
        if job.runs_user_code:
            # Modules imported by user code stay loaded, and would be stale in a later job.
            return
        idle_since = time.monotonic()


def _claim_next_job(worker: Worker) -> tuple[ScheduledJob, filelock.BaseFileLock] | None:
    store = worker.store
    requeue_orphans(store)
    if get_startable_jobs(store, store.list_pending_jobs()):
        with store.transaction():
            for scheduled in get_startable_jobs(store, store.list_pending_jobs()):
                if lock := claim_job(store, scheduled.job.id, worker.name):
                    return scheduled, lock
    return None


def _create_timeout_monitor(store: Store) -> ProgressCallback:
    """Return a callback that cancels a guest's job at its timeout.

    It exits the process if a cancelled job does not stop within `STOP_TIMEOUT_SECONDS`, as nothing else can stop it.
    """
    limits, last_uncancelled_time = QueueLimits.from_store(store), time.monotonic()

    def check_timeouts(job: Job) -> None:
        nonlocal last_uncancelled_time
        if not job.cancelling:
            last_uncancelled_time = time.monotonic()
            if job.guests and exceeds_guest_timeout(limits, job):
                with store.edit_job(job.id) as stored_job:
                    stored_job.cancelling = True
                    stored_job.error = f"A guest's job is stopped after {format_duration(job.seconds)}."
        elif time.monotonic() > last_uncancelled_time + STOP_TIMEOUT_SECONDS:
            if len(store.list_pending_jobs()) > 1:
                start_worker(Worker.register_new(store))
            os._exit(1)

    return check_timeouts


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    _logger.setLevel(logging.INFO)
    try:
        run_worker(Worker(Store(), sys.argv[1]))
    except EvolabError as error:
        sys.exit(str(error))
