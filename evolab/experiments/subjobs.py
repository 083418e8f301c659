"""Execution of a study's subjobs, which are ordinary experiments whose results the study embeds."""

import concurrent.futures
import functools
from collections.abc import Callable, Sequence
from typing import Any

from evolab.experiments.spec import RunContext, Spec
from evolab.json_types import Json
lazy from evolab.tuning.surrogate import limit_blas_threads

MAX_TUNING_SEEDS = 30
MAX_CONCURRENT_SUBJOBS = 64
_POLL_SECONDS = 0.5


class SubjobRunner:
    """A runner of subjobs, each of which advances the study's progress by `get_progress_share(spec)`."""

    def __init__(self, context: RunContext, get_progress_share: Callable[[Any], float]) -> None:
        self._context, self._get_progress_share = context, get_progress_share
        self.progress = 0.0

    @classmethod
    def from_study(cls, study: Spec, context: RunContext) -> SubjobRunner:
        """Return a runner whose progress shares are proportional to the subjobs' estimated durations."""
        total_seconds = study.estimate_seconds(context.threads)
        return cls(context, lambda spec: spec.estimate_seconds(context.threads) / total_seconds)

    def run(self, spec: Spec) -> Json:
        """Run `spec` and return its metadata and result.

        The study stores this copy, so the subjob can be deleted.
        """
        return self._schedule_subjob(spec)()

    def run_all(self, specs: Sequence[Spec]) -> list[Json]:
        """Run independent `specs` and return their results in order.

        On a cluster, one subjob per worker runs concurrently, longest first.
        """
        if (cluster := self._context.cluster) is None:
            return list(map(self.run, specs))
        queued_indices = sorted(range(len(specs)), key=lambda index: -self._get_progress_share(specs[index]))
        futures: dict[int, concurrent.futures.Future[Json]] = {}
        running: set[concurrent.futures.Future[Json]] = set()
        # The BLAS thread limit is process-wide, so one tuner must not restore it while another is running.
        with (
            limit_blas_threads(),
            concurrent.futures.ThreadPoolExecutor(MAX_CONCURRENT_SUBJOBS) as thread_pool,
        ):
            try:
                while queued_indices or running:
                    while queued_indices and len(running) < min(
                        max(1, cluster.worker_count), MAX_CONCURRENT_SUBJOBS
                    ):
                        index = queued_indices.pop(0)
                        futures[index] = thread_pool.submit(self._schedule_subjob(specs[index]))
                        running.add(futures[index])
                    completed, running = concurrent.futures.wait(running, _POLL_SECONDS, "FIRST_COMPLETED")
                    for future in completed:
                        future.result()
            except BaseException:
                self._context.cancel_flag[0] = 1
                raise
        return [futures[index].result() for index in range(len(specs))]

    def _schedule_subjob(self, spec: Spec) -> Callable[[], Json]:
        """Reserve the next progress interval for `spec`, and return a function that runs it."""
        start, self.progress = self.progress, min(1.0, self.progress + self._get_progress_share(spec))
        return functools.partial(self._run_subjob, spec, start, self.progress)

    def _run_subjob(self, spec: Spec, start_progress: float, end_progress: float) -> Json:
        metadata = {"id": spec.id, "kind": spec.kind, "title": spec.title, "command": spec.command}
        return metadata | {
            "spec": spec.to_json(),
            "result": self._context.require_result(spec, start_progress, end_progress),
        }
