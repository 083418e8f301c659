"""Queue supervision: recovery after a reboot, a worker crash or an unresponsive worker."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator

import psutil

from evolab.errors import EvolabError
from evolab.jobs.store import Store
from evolab.jobs.worker_pool import ensure_workers
from evolab.jobs.worker_registry import list_workers

_MAX_MISSED_HEARTBEATS = 30
_POLL_INTERVAL_SECONDS = 1.0
_EXPIRY_INTERVAL_SECONDS = 600.0


@contextlib.contextmanager
def supervise_queue(store: Store) -> Iterator[None]:
    """Run the watchdog, worker restarts and expiry in background threads for the duration of the block.

    The watchdog has its own thread because `ensure_workers` may block on a frozen worker's transaction.
    """
    stop_event = threading.Event()
    for step in (Watchdog(store).check_workers, lambda: ensure_workers(store)):
        threading.Thread(target=_run_periodically, args=[step, stop_event], daemon=True).start()
    threading.Thread(target=_remove_expired, args=[store, stop_event], daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


class Watchdog:
    """A monitor that kills unresponsive workers.

    It counts polls, not elapsed time, so a system suspend causes no false positive.
    """

    def __init__(self, store: Store, max_missed_heartbeats: int = _MAX_MISSED_HEARTBEATS) -> None:
        self._store, self._max_missed_heartbeats = store, max_missed_heartbeats
        self._last_activity: dict[str, tuple[tuple[float, float], int]] = {}

    def check_workers(self) -> None:
        """Kill each worker that has shown no activity for `max_missed_heartbeats` polls.

        CPU time counts as activity, because compiled user code may block the heartbeat thread. It does not count
        while the worker's job is being cancelled.
        """
        previous_activity, self._last_activity = self._last_activity, {}
        cancelling_workers = {job.worker for job in self._store.list_pending_jobs() if job.cancelling}
        for worker in list_workers(self._store):
            with contextlib.suppress(psutil.Error):
                if (process := worker.process) is None:
                    continue
                activity = (
                    worker.last_heartbeat,
                    0.0 if worker.name in cancelling_workers else sum(process.cpu_times()[:2]),
                )
                previous, missed_count = previous_activity.get(worker.name, (None, 0))
                self._last_activity[worker.name] = (
                    activity,
                    (missed_count := missed_count + 1 if activity == previous else 0),
                )
                if missed_count >= self._max_missed_heartbeats:
                    worker.record_exit_reason("it froze, and was ended")
                    process.kill()


def _remove_expired(store: Store, stop_event: threading.Event) -> None:
    """Remove expired uploads and deleted jobs periodically, also while nobody submits a job."""
    while not stop_event.wait(_EXPIRY_INTERVAL_SECONDS):
        try:
            store.purge_expired()
        except EvolabError as error:
            logging.getLogger("evolab").warning("Cannot remove expired jobs and uploads: %s", error)


def _run_periodically(step: Callable[[], None], stop_event: threading.Event) -> None:
    """Call `step` until `stop_event` is set.

    Errors such as a full disk may be transient, so a repeated error is logged once and retried.
    """
    last_error = None
    while not stop_event.is_set():
        try:
            step()
            last_error = None
        except Exception as error:
            if repr(error) != last_error:
                logging.getLogger("evolab").warning("Cannot supervise the queue: %s", error)
            last_error = repr(error)
        stop_event.wait(_POLL_INTERVAL_SECONDS)
