"""Parallel execution of genetic algorithm runs, on threads or on a cluster."""

import functools
import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np

from evolab.algorithms.ga import GaRunResults, run_ga
from evolab.algorithms.ga_setting import GaSetting
from evolab.arrays import Integers
from evolab.cluster.cluster import Cluster
from evolab.cluster.payload_cache import CachedPayload
from evolab.experiments.spec import RunContext
from evolab.problems.problem import Problem

_BITS_PER_CHUNK = 3 * 10**7
"""The smallest unit of work for a worker. Evaluating this many bits takes about 10 ms."""
_PREFETCH_CHUNKS_PER_WORKER = 5_000
"""The number of chunks per worker that are submitted before their results are needed."""


class GaRunBatch(NamedTuple):
    """Runs of one setting on several problems.

    `seeds`, `checkpoints` and the results have one row per problem. All rows of `checkpoints` have equal
    length.
    """

    problems: Sequence[Problem]
    setting: GaSetting
    seeds: Integers
    checkpoints: Sequence[Sequence[int]]

    def allocate_results(self) -> GaRunResults:
        return GaRunResults(
            np.empty((*self.seeds.shape, len(self.checkpoints[0]))), np.empty(self.seeds.shape, np.int64)
        )


class ThreadExecutor:
    """An executor of `GaRunBatch`es on `thread_count` threads, including the calling thread."""

    def __init__(self, thread_count: int, cancel_flag: Integers | None = None) -> None:
        self._thread_count = thread_count
        self._cancel_flag = np.zeros(1, np.int64) if cancel_flag is None else cancel_flag
        self._thread_pool = ThreadPoolExecutor(max(1, thread_count - 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread_pool.shutdown()

    def run(
        self,
        problems: Sequence[Problem],
        setting: GaSetting,
        seeds: Integers,
        checkpoints: Sequence[Sequence[int]],
    ) -> GaRunResults:
        """Execute the `GaRunBatch` with these fields, distributing its runs over the threads."""
        results, thread_count = (
            GaRunBatch(problems, setting, seeds, checkpoints).allocate_results(),
            min(self._thread_count, seeds.size),
        )

        def run_thread_share(thread_index: int) -> None:
            for row, problem in enumerate(problems):
                columns = slice((thread_index - row * seeds.shape[1]) % thread_count, None, thread_count)
                if columns.start < seeds.shape[1]:
                    partial_results = run_ga(
                        problem, setting, seeds[row, columns].copy(), checkpoints[row], self._cancel_flag
                    )
                    results.curves[row, columns], results.evaluation_counts[row, columns] = partial_results

        self._run_in_parallel(run_thread_share, thread_count)
        return results

    def iter_results(self, batches: Iterable[GaRunBatch]) -> Iterator[GaRunResults]:
        return itertools.starmap(self.run, batches)

    def run_batches(
        self, batches: Sequence[GaRunBatch], on_finished: Callable[[int, GaRunResults], None]
    ) -> None:
        """Execute `batches`, calling `on_finished(index, results)` for each, in any order and on any thread.

        The threads divide the batches among them, or the runs of each batch if there are too few batches.
        """
        if self._thread_count == 1 or batches[0].seeds.size > len(batches):
            for index, results in enumerate(self.iter_results(batches)):
                on_finished(index, results)
        else:
            self._run_in_parallel(
                lambda index: on_finished(index, self._serial_executor.run(*batches[index])), len(batches)
            )

    @functools.cached_property
    def _serial_executor(self) -> ThreadExecutor:
        return ThreadExecutor(1, self._cancel_flag)

    def _run_in_parallel(self, run_task: Callable[[int], None], task_count: int) -> None:
        """Call `run_task` with each index below `task_count`. An idle thread takes the next index."""
        task_indices = iter(range(task_count))

        def run_remaining_tasks() -> None:
            for index in task_indices:
                run_task(index)

        futures = [
            self._thread_pool.submit(run_remaining_tasks)
            for _ in range(1, min(self._thread_count, task_count))
        ]
        run_remaining_tasks()
        for future in futures:
            future.result()


class ClusterExecutor(ThreadExecutor):
    """An executor of `GaRunBatch`es on a cluster.

    A problem is serialised with its tables and instance data, so a worker builds nothing and reads no file.
    """

    def __init__(self, cluster: Cluster, cancel_flag: Integers) -> None:
        super().__init__(1, cancel_flag)
        self.cluster = cluster
        self._payloads: weakref.WeakKeyDictionary[Problem, CachedPayload] = weakref.WeakKeyDictionary()

    def get_payload(self, problem: Problem) -> CachedPayload:
        return self._payloads.get(problem) or self._payloads.setdefault(problem, CachedPayload(problem))

    def run(self, *batch_fields: Any) -> GaRunResults:
        (results,) = self.iter_results([GaRunBatch(*batch_fields)])
        return results

    def iter_results(self, batches: Iterable[GaRunBatch]) -> Iterator[GaRunResults]:
        """Yield the results of `batches` in order.

        Later batches are prefetched so that small ones fill the workers.
        """
        chunked_batches: list[tuple[GaRunBatch, list[tuple[int, slice]]]] = []
        chunk_count = 0
        for batch in batches:
            chunked_batches.append((batch, _split_into_chunks(batch)))
            chunk_count += len(chunked_batches[-1][1])
            if chunk_count >= _PREFETCH_CHUNKS_PER_WORKER * max(1, self.cluster.worker_count):
                yield from self._run_chunks(chunked_batches)
                chunked_batches, chunk_count = [], 0
        yield from self._run_chunks(chunked_batches)

    def _run_chunks(
        self, chunked_batches: list[tuple[GaRunBatch, list[tuple[int, slice]]]]
    ) -> Iterator[GaRunResults]:
        """Execute all chunks on the cluster, and yield the reassembled results of each batch in order."""
        items = [
            (
                self.get_payload(batch.problems[row]),
                batch.setting,
                batch.seeds[row, columns],
                batch.checkpoints[row],
            )
            for batch, chunks in chunked_batches
            for row, columns in chunks
        ]
        completed_chunks, indices = (
            self.cluster.map_unordered(_run_chunk, items, self._cancel_flag),
            itertools.count(),
        )
        buffered_results: dict[int, GaRunResults] = {}
        for batch, chunks in chunked_batches:
            results = batch.allocate_results()
            for chunk, index in zip(chunks, indices, strict=False):
                while index not in buffered_results:
                    buffered_results.update([next(completed_chunks)])
                results.curves[chunk], results.evaluation_counts[chunk] = buffered_results.pop(index)
            yield results


def create_ga_executor(context: RunContext) -> ThreadExecutor:
    if context.cluster is None:
        return ThreadExecutor(context.threads, context.cancel_flag)
    return ClusterExecutor(context.cluster, context.cancel_flag)


def _split_into_chunks(batch: GaRunBatch) -> list[tuple[int, slice]]:
    """Return chunks of about `_BITS_PER_CHUNK` bits, each a row and a column slice of `batch.seeds`."""
    chunks = []
    for row, (problem, checkpoints) in enumerate(zip(batch.problems, batch.checkpoints, strict=True)):
        chunk_size = max(1, _BITS_PER_CHUNK // (checkpoints[-1] * (problem.length + len(problem.integers))))
        chunks += [
            (row, slice(start, start + chunk_size)) for start in range(0, batch.seeds.shape[1], chunk_size)
        ]
    return chunks


def _run_chunk(
    chunk: tuple[Problem, GaSetting, Integers, Sequence[int]], cancel_flag: Integers
) -> GaRunResults:
    problem, setting, seeds, checkpoints = chunk
    return run_ga(problem, setting, seeds.copy(), checkpoints, cancel_flag)
