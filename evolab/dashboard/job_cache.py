"""A cache of running jobs shared by all sessions. Each job is read from the store at most once per `TTL_SECONDS`."""

import threading
import time

import cachetools

from evolab.dashboard import catalogue
from evolab.dashboard.heap_trimming import cache_with_sliding_ttl
from evolab.jobs.job import Job
from evolab.jobs.store import Store
from evolab.reports.result import JobResult

TTL_SECONDS = 0.5


class _ResultSnapshot:
    """The most recently loaded partial result of one job, and its expiry time."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.expires_at = -1.0
        self.result: JobResult | None = None


def get_job(job_id: str) -> Job | None:
    """Return the job `job_id`, at most `TTL_SECONDS` stale, or None if it does not exist."""
    return _find_job(catalogue.get_store(), job_id)


def get_result(job: Job) -> JobResult | None:
    """Return the partial or final result of `job`.

    The same object is returned until its data changes, which preserves the values cached on it.
    """
    if not job.is_pending:
        return catalogue.load_result(job)
    snapshot = _get_result_snapshot(catalogue.get_store(), job)
    with snapshot.lock:
        if time.monotonic() > snapshot.expires_at:
            latest_result = catalogue.load_result(job)
            if latest_result is None or snapshot.result is None or latest_result.data != snapshot.result.data:
                snapshot.result = latest_result
            snapshot.expires_at = time.monotonic() + TTL_SECONDS
        return snapshot.result


@cachetools.cached(
    cachetools.TLRUCache(64, ttu=lambda _key, _job, now: now + TTL_SECONDS),
    key=lambda store, job_id: (store.directory, job_id),
    condition=threading.Condition(),
)
def _find_job(store: Store, job_id: str) -> Job | None:
    return store.find_job(job_id)


@cache_with_sliding_ttl(max_size=12, ttl_seconds=5, key=catalogue.build_result_key)
def _get_result_snapshot(store: Store, job: Job) -> _ResultSnapshot:
    return _ResultSnapshot()
