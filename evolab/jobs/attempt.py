"""The context in which an experiment runs as a job. It buffers records and progress for the runner to save."""

import collections
import contextlib
import threading
import time
from collections.abc import Callable

import numpy as np

from evolab.cluster.cluster import Cluster, open_cluster
from evolab.errors import CancelledError, ClusterError
from evolab.experiments.registry import SPEC_CLASSES
from evolab.experiments.spec import Spec
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.job import COMPILING_STAGE, Job
from evolab.jobs.queue import check_algorithms_version
from evolab.jobs.store import Store
from evolab.json_types import Json
from evolab.kernels.compile import listen_for_compilation
from evolab.targets.outage import find_runs_to_retry

_MIN_PREVIEW_INTERVAL_SECONDS = 0.75
_MAX_PREVIEW_TIME_FRACTION = 0.01
"""The maximum fraction of time spent computing partial results."""
_MAX_FLUSH_TIME_FRACTION = 0.05


class JobContext:
    """The run context of one attempt at a job.

    The experiment's thread waits for a write only in `append_record_durably`. Another thread calls `save_progress`.
    """

    def __init__(
        self,
        store: Store,
        job: Job,
        threads: int | None,
        executor: object,
        run_subjob: Callable[..., Job],
    ) -> None:
        """`run_subjob` is `runner.run_job_to_completion`, and runs the subjobs of a study."""
        self._run_subjob = run_subjob
        self.cluster: Cluster | None = None
        self._executor = job.scheduler if executor is None else executor
        self.threads = resolve_thread_count(threads)
        self._requested_threads = threads
        self.cancel_flag = np.zeros(1, np.int64)
        self._store = store
        self._job = job
        self._replay_records: Json = {}
        self._lock = threading.Lock()
        self._pending_records: Json = {}
        self._preview: Json | None = None
        self._make_preview: Callable[[], Json] | None = None
        self._subjob_id: str | None = None
        self._remaining_subjob_progress: dict[tuple[float, float], float] = {}
        """The progress that each subjob has yet to contribute, keyed by its (start, end) interval."""
        self._subjob_was_cancelled = False
        self._progress, self._stage = 0.0, "Starting"
        self._next_preview_time = self._next_flush_time = self._last_save_time = time.monotonic()
        self._progress_history: collections.deque[tuple[float, float]] = collections.deque(maxlen=120)

    def run(self) -> Json | None:
        """Run the job, replaying its journal, and return the result, or None if it was cancelled."""
        check_algorithms_version(self._job)
        self._replay_records = dict(self._store.iter_journal(self._job))
        try:
            with (
                listen_for_compilation(lambda: setattr(self, "_stage", COMPILING_STAGE)),
                open_cluster(self._executor) as self.cluster,
            ):
                spec = SPEC_CLASSES[self._job.kind](**self._job.spec)
                self._store.check_sources_unchanged(spec)
                self.threads = resolve_thread_count(self._requested_threads or spec.default_thread_count)
                return self._run_spec(spec)
        except CancelledError:
            return None
        except ClusterError as error:
            if self._executor is self.cluster:  # This is a subjob: the parent study is the job to resume.
                raise
            hint = f"Finished runs are kept: `evolab jobs resume {self._job.id}` goes on from them"
            raise ClusterError(f"{error} {hint}, here or with --scheduler.") from error.__cause__

    def get_record(self, key: str) -> Json | None:
        """Remove and return the journal record to replay for `key`, or None if there is none."""
        return self._replay_records.pop(key, None)

    def load_journal(self, other: Spec) -> Json:
        """Return the journal of the job for `other`.

        Trailing failures of an unfinished job are omitted, so that those runs are retried.
        """
        self._store.check_sources_unchanged(other)
        with self._store.transaction():
            job = self._store.find_job(other.id)
            records = dict(self._store.iter_journal(job)) if job else {}
        if job and job.state != "done" and job.runs_user_code:
            for key in find_runs_to_retry(records):
                del records[key]
        return records

    def append_record(self, key: str, record: Json) -> None:
        """Buffer `record` until the next save. Raise `CancelledError` if the job was cancelled."""
        self._raise_if_cancelled()
        with self._lock:
            self._pending_records[key] = record

    def append_record_durably(self, key: str, record: Json) -> None:
        """Buffer `record` and flush, unless flushing would exceed `_MAX_FLUSH_TIME_FRACTION` of the time."""
        with self._lock:
            self._pending_records[key] = record
        if (start_time := time.monotonic()) >= self._next_flush_time:
            with self._store.edit_job(self._job.id) as job:
                self._flush_records(job)
            self._next_flush_time = start_time + (time.monotonic() - start_time) / _MAX_FLUSH_TIME_FRACTION

    def report_progress(self, progress: float, stage: str, preview: Callable[[], Json] | None = None) -> None:
        """Set the progress and stage, and call `preview` for a partial result if one is due."""
        self._progress, self._stage = progress, stage
        if preview is None or self._replay_records:
            return
        self._make_preview = preview
        if time.monotonic() >= self._next_preview_time:
            start_time = time.thread_time()
            self._preview = preview()
            self._next_preview_time = time.monotonic() + max(
                _MIN_PREVIEW_INTERVAL_SECONDS, (time.thread_time() - start_time) / _MAX_PREVIEW_TIME_FRACTION
            )

    def require_result(self, part: Spec, start: float, end: float) -> Json:
        """Run `part` as a subjob and return its result. Its progress is mapped to the range `start` to `end`."""

        def on_subjob_progress(job: Job) -> None:
            self._raise_if_cancelled()
            with self._lock:
                self._remaining_subjob_progress[start, end] = (1 - job.progress) * (end - start)
                progress = max(self._remaining_subjob_progress)[1] - sum(
                    self._remaining_subjob_progress.values()
                )
            self._subjob_id = part.id
            self.report_progress(progress, job.stage if job.stage == COMPILING_STAGE else job.title)

        self._raise_if_cancelled()
        self._subjob_id = part.id
        with self._lock:
            self._remaining_subjob_progress[start, end] = end - start
        try:
            guests = self._store.get_job(self._job.id).guests
            job = self._run_subjob(self._store, part, self.threads, on_subjob_progress, self.cluster, guests)
        except CancelledError:
            self._subjob_was_cancelled |= not self.cancel_flag[0]
            raise
        self._remaining_subjob_progress[start, end] = 0.0
        return self._store.get_final_result(job)

    def save_progress(self, job: Job) -> None:
        """Write the buffered records, partial result and progress. Call it inside `Store.edit_job`."""
        self._flush_records(job)
        preview, self._preview = self._preview, None
        if preview is not None:
            self._store.set_result(job, preview)
        now = time.monotonic()
        job.seconds += now - self._last_save_time
        job.seconds_left = (
            self._estimate_remaining_seconds(now) if self._progress > job.progress else job.seconds_left
        )
        job.progress, job.stage, job.updated = max(job.progress, self._progress), self._stage, time.time()
        job.stage = (self.cluster and self.cluster.status_message) or job.stage
        job.cancelling |= self._subjob_was_cancelled
        job.part, self._last_save_time = self._subjob_id, now

    def _run_spec(self, spec: Spec) -> Json:
        """Run `spec`. On an exception, compute a last partial result before re-raising."""
        try:
            return spec.run(self)
        except Exception:
            if self._make_preview is not None:
                with contextlib.suppress(Exception):  # Its failure must not replace the original error.
                    self._preview = self._make_preview()
            raise

    def _flush_records(self, job: Job) -> None:
        with self._lock:
            records, self._pending_records = self._pending_records, {}
        if records:
            self._store.extend_journal(job, records)

    def _estimate_remaining_seconds(self, now: float) -> float | None:
        """Extrapolate from the progress rate of the last 30 seconds. Return None if that is zero."""
        self._progress_history.append((now, self._progress))
        oldest_time, progress = self._progress_history[0]
        return (
            (1 - self._progress) * (now - oldest_time) / (self._progress - progress)
            if self._progress > progress
            else None
        )

    def _raise_if_cancelled(self) -> None:
        if self.cancel_flag[0]:
            raise CancelledError
