"""The pool of background workers, which start on demand and exit when idle."""

import contextlib
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from evolab.formatting import format_count
from evolab.jobs.cpu_affinity import can_limit_cores
from evolab.jobs.job import Job
from evolab.jobs.limits import QueueLimits, is_disk_full
from evolab.jobs.scheduler import ScheduledJob, schedule_jobs
from evolab.jobs.store import Store
from evolab.jobs.worker_registry import Worker, list_workers
from evolab.paths import PACKAGE_DIRECTORY
from evolab.platform_support import get_detached_popen_options

MAX_CRASHES = 3
DISK_FULL_REASON = "the disk was full"
_MAX_LOG_BYTES = 10**7


def ensure_workers(store: Store) -> None:
    """Requeue orphaned jobs, and start a worker for each startable job that lacks one.

    Nothing is written if neither is needed.
    """
    if not (store.list_pending_jobs() or list_workers(store)) or is_disk_full(store):
        return
    requeue_orphans(store)
    if _count_missing_workers(store) > 0:
        with store.transaction():
            workers = [Worker.register_new(store) for _ in range(_count_missing_workers(store))]
        for worker in workers:
            start_worker(worker)


def requeue_orphans(store: Store) -> None:
    """Requeue the background jobs whose worker died, and unregister dead workers."""
    dead_workers = [worker for worker in list_workers(store) if not worker.is_alive]
    if not all(job.is_active for job in store.list_pending_jobs()):
        with store.transaction():
            for orphan in (job for job in store.list_pending_jobs() if not job.is_active):
                # Saving a job that was being cancelled removes it from the queue.
                with store.edit_job(orphan.id) as job:
                    if job.state == "interrupted":
                        _requeue_job(job, Worker(store, job.worker).exit_reason if job.worker else None)
    for worker in dead_workers:
        worker.remove_registration()


def get_startable_jobs(store: Store, jobs: Sequence[Job]) -> list[ScheduledJob]:
    core_count = QueueLimits.from_store(store).usable_core_count
    return schedule_jobs(jobs, core_count, can_limit_cores(core_count), time.time())


def count_workers(store: Store) -> int:
    return sum(worker.is_alive for worker in list_workers(store))


def format_worker_status(store: Store) -> str:
    worker_count, core_count = count_workers(store), QueueLimits.from_store(store).usable_core_count
    return (
        f"{format_count(worker_count, 'worker')} {'is' if worker_count == 1 else 'are'} up, "
        f"on {format_count(core_count, 'core')}. "
        + (
            "The disk is full: jobs go on once there is room."
            if is_disk_full(store)
            else "They start when there is work, and leave when there is none."
        )
    )


def _requeue_job(job: Job, exit_reason: str | None) -> None:
    """Requeue `job`, or fail it after `MAX_CRASHES` crashes.

    Progress resets the count, so reboots never fail a long job.
    """
    if exit_reason not in (None, DISK_FULL_REASON):
        job.crashes = 1 if job.progress > job.crashed_at else job.crashes + 1
        job.crashed_at = job.progress
    job.state = "queued"
    if job.crashes >= MAX_CRASHES:
        job.state = "failed"
        job.error = f"Its worker died {MAX_CRASHES} times at the same point. The last time: {exit_reason}."


def _count_missing_workers(store: Store) -> int:
    jobs = store.list_pending_jobs()
    busy_workers = {job.worker for job in jobs if job.state == "running"}
    return len(get_startable_jobs(store, jobs)) - sum(
        worker.name not in busy_workers and worker.is_alive for worker in list_workers(store)
    )


def start_worker(worker: Worker) -> None:
    """Start a detached process for `worker`, which survives Ctrl-C and the exit of this process."""
    log_path = worker.store.directory / "worker.log"
    with contextlib.suppress(OSError):
        if log_path.stat().st_size > _MAX_LOG_BYTES:
            log_path.replace(log_path.with_suffix(".old.log"))
    with log_path.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "evolab.jobs.worker", worker.name],
            cwd=PACKAGE_DIRECTORY.parent,
            env=os.environ | {"EVOLAB_HOME": str(worker.store.directory.resolve())},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            **get_detached_popen_options(),
        )

    def reap_process() -> None:
        """Wait for the process.

        A worker that failed at startup stays registered until the startup timeout, because its replacement would fail
        too.
        """
        exit_code = process.wait()
        if worker.is_starting and exit_code > 0:
            logging.getLogger("evolab").warning("A worker could not start. %s says why.", log_path)
        elif worker.is_starting:
            worker.remove_registration()

    threading.Thread(target=reap_process, daemon=True).start()
