"""The interface for all remote execution: it groups work items into tasks and collects their results."""

import collections
import concurrent.futures
import contextlib
import logging
import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import Any

from evolab.arrays import Integers
from evolab.cluster.payload_cache import serialize_task
from evolab.cluster.pool import ExecutorPool
from evolab.cluster.task import BUILD_MISMATCH_HINT
from evolab.errors import CancelledError, ClusterError, EvolabError, InputError

_POLL_SECONDS = 0.1
_MAX_ITEMS_PER_TASK = 500
"""A task may return most of its items unprocessed, so a larger task would only resend more of them."""


class Cluster:
    """A thread-safe parallel map over the workers of an `ExecutorPool`."""

    def __init__(self, pool: ExecutorPool) -> None:
        self._pool = pool
        self._pending_futures: set[Future[Any]] = set()
        self.session_id = uuid.uuid4().hex
        """A unique id that distinguishes this session from other uses of the same workers."""

    @property
    def worker_count(self) -> int:
        """The number of runs that the cluster can currently execute in parallel."""
        return self._pool.worker_count

    @property
    def status_message(self) -> str | None:
        """A message for the user while the cluster has no workers, otherwise None."""
        return None if self.worker_count else f"{self._pool.name} has no workers yet. Waiting for one"

    def map_unordered[ResultT](
        self, function: Callable[[Any, Integers], ResultT], items: Sequence[Any], cancel_flag: Integers
    ) -> Iterator[tuple[int, ResultT]]:
        """Yield each item's index and `function(item, cancel_flag)`, in order of completion.

        Items are distributed evenly over the idle workers, and those that a task has not started within its
        time slice are requeued. Fast items thus share one task's overhead, and slow items never queue behind
        each other. An item may be processed twice if a worker dies.
        """
        queued_indices = collections.deque(range(len(items)))
        indices_by_future: dict[Future[Any], list[int]] = {}

        def submit_items(indices: list[int], include_payloads: bool) -> None:
            serialized_task = serialize_task(
                (function, [items[index] for index in indices]), include_payloads
            )
            with self._translate_errors():
                future = self._pool.submit_task(serialized_task)
            indices_by_future[future] = indices
            self._pending_futures.add(future)

        try:
            while queued_indices or indices_by_future:
                if cancel_flag[0]:
                    raise CancelledError
                self._pool.check_connection()
                # Submit one task even with no workers: an adaptive cluster starts none until it has work.
                while queued_indices and len(indices_by_future) < (max_tasks := max(1, self.worker_count)):
                    items_per_task = math.ceil(
                        (len(queued_indices) + sum(map(len, indices_by_future.values()))) / max_tasks
                    )
                    submit_items(
                        [
                            queued_indices.popleft()
                            for _ in range(min(items_per_task, len(queued_indices), _MAX_ITEMS_PER_TASK))
                        ],
                        False,
                    )
                for future in concurrent.futures.wait(
                    indices_by_future, _POLL_SECONDS, "FIRST_COMPLETED"
                ).done:
                    indices = indices_by_future.pop(future)
                    self._pending_futures.discard(future)
                    with self._translate_errors():
                        results = future.result()
                    if results is None:
                        submit_items(indices, True)
                    else:
                        queued_indices.extendleft(reversed(indices[len(results) :]))
                        yield from zip(indices, results, strict=False)
        finally:
            self._cancel_tasks(list(indices_by_future))

    def close(self) -> None:
        """Cancel all pending tasks."""
        self._cancel_tasks(list(self._pending_futures))

    def _cancel_tasks(self, futures: list[Future[Any]]) -> None:
        for future in futures:
            self._pool.cancel_task(future)
            self._pending_futures.discard(future)

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert any exception from the executor, other than an `EvolabError`, to a `ClusterError`."""
        try:
            yield
        except EvolabError:
            raise
        except Exception as error:
            self._pool.check_connection()
            name = self._pool.name
            if isinstance(error, ImportError):
                cause = "no evolab, or an older one" if "evolab" in str(error) else "an incomplete evolab"
                raise ClusterError(
                    f"{name} has a worker with {cause} ({error}). {BUILD_MISMATCH_HINT}"
                ) from None
            if isinstance(error, concurrent.futures.CancelledError):
                raise ClusterError(f"{name} dropped a task, as when it is restarted or shut down.") from None
            raise ClusterError(f"{name} could not execute a task. {type(error).__name__}: {error}") from error


class ClusterTaskExecutor[RequestT, ResponseT]:
    """A `TaskExecutor` that calls `function(request, cancel_flag)` on the workers of `cluster`."""

    def __init__(
        self, cluster: Cluster, function: Callable[[RequestT, Integers], ResponseT], cancel_flag: Integers
    ) -> None:
        self._cluster, self._function, self._cancel_flag = cluster, function, cancel_flag

    def __call__(self, requests: Sequence[RequestT]) -> Iterator[tuple[RequestT, ResponseT]]:
        for index, response in self._cluster.map_unordered(self._function, requests, self._cancel_flag):
            yield requests[index], response


@contextlib.contextmanager
def open_cluster(executor: object) -> Iterator[Cluster | None]:
    """Yield a `Cluster` for a Dask scheduler address, a Dask client or any `Executor`.

    If `executor` is None or already a `Cluster`, it is yielded unchanged.
    """
    if executor is None or isinstance(executor, Cluster):
        yield executor
        return
    with _open_pool(executor) as pool, contextlib.closing(Cluster(pool)) as cluster:
        if cluster.status_message and not isinstance(executor, str):
            # The Python API displays no progress, so the status is logged.
            logging.getLogger("evolab").warning("%s.", cluster.status_message)
        yield cluster


def check_executor(executor: object) -> None:
    """Raise `InputError` unless `executor` is None, a Dask address or object, or an `Executor`."""
    if not (executor is None or _is_dask_executor(executor) or isinstance(executor, Executor)):
        raise InputError(
            f"The executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}."
        )


def _is_dask_executor(executor: object) -> bool:
    """Return whether `executor` is an address or a Dask object, without importing Dask."""
    packages = {base_class.__module__.partition(".")[0] for base_class in type(executor).__mro__}
    return isinstance(executor, str) or "distributed" in packages


def _open_pool(executor: Any) -> contextlib.AbstractContextManager[ExecutorPool]:
    check_executor(executor)
    if _is_dask_executor(executor):
        from evolab.cluster.dask import open_dask_pool

        return open_dask_pool(executor)
    return contextlib.nullcontext(ExecutorPool(executor))
