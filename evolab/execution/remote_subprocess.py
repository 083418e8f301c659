"""Execution of requests on a cluster, whose workers use `SubprocessExecutor` as a local tuning does."""

import contextlib
import functools
import multiprocessing
import multiprocessing.util
import pickle
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from evolab.arrays import Integers
from evolab.cluster.cluster import Cluster, ClusterTaskExecutor
from evolab.cluster.payload_cache import CachedPayload
from evolab.errors import ClusterError, InputError
from evolab.execution.pickling import pickle_loader
from evolab.execution.requests import RunOutcome
from evolab.execution.status import RunStatus
from evolab.execution.subprocess_pool import SubprocessExecutor
from evolab.user_code import SourceFile

_IDLE_SECONDS = 15.0
"""The idle timeout of a child process. Restarting one repeats the target's imports."""

type _ChildExecutor = SubprocessExecutor[object, object]
"""A worker only forwards requests and responses, whatever their types."""

_idle_executors: dict[str, list[tuple[_ChildExecutor, threading.Timer]]] = {}
"""The idle executors of a cluster worker and their timers, by payload digest."""
_idle_lock = threading.Lock()


class _RemoteTarget(NamedTuple):
    """The payload from which a cluster worker starts a child process."""

    session_id: str
    """Makes the digest unique per session, since a child's imported modules may be stale in a later job."""
    pickled_loader: bytes
    """Unpickled only in a child process, so that the worker itself executes no user code."""
    timeout: float | None
    working_directory: str | None
    sources: Sequence[SourceFile]


class RemoteSubprocessExecutor[RequestT, ResponseT](ClusterTaskExecutor[RequestT, ResponseT | RunOutcome]):
    """A `TaskExecutor` with the responses of `SubprocessExecutor`, on child processes of the workers of `cluster`.

    Every worker needs `sources` at the same paths with the same content.
    """

    def __init__(
        self,
        cluster: Cluster,
        load_evaluator: Callable[[], Callable[[RequestT], ResponseT]],
        timeout: float | None,
        working_directory: str | None,
        cancel_flag: Integers,
        sources: Sequence[SourceFile] = (),
    ) -> None:
        payload = CachedPayload(
            _RemoteTarget(
                cluster.session_id, pickle_loader(load_evaluator), timeout, working_directory, sources
            )
        )
        task_function = functools.partial(_execute_request, payload.digest, payload)  # type: ignore[arg-type]
        super().__init__(cluster, task_function, cancel_flag)


def _execute_request(key: str, target: _RemoteTarget, request: object, cancel_flag: Integers) -> Any:
    """Execute `request` in a child process of this worker, and retry once if SIGTERM killed the child."""
    try:
        with _acquire_executor(key, target) as executor:
            executor.cancel_flag = cancel_flag
            ((_, response),) = executor([request])
            if isinstance(response, RunOutcome) and response.status is RunStatus.TERMINATED:
                # A batch system sends SIGTERM to all of a worker's processes, which is not a failure of the run.
                ((_, response),) = executor([request])
            return response
    except InputError as error:
        raise ClusterError(
            f"A worker on {socket.gethostname()} cannot run your code. Workers need your files, unchanged and "
            f"at the same paths, and all that those import.\n{error}\n"
        ) from None


@contextlib.contextmanager
def _acquire_executor(key: str, target: _RemoteTarget) -> Iterator[_ChildExecutor]:
    """Yield an idle or new executor for `target`, and then return it to the idle pool. Close it on an error."""
    executor = _pop_idle_executor(key) or _start_executor(target)
    try:
        yield executor
    except BaseException:
        executor.__exit__()
        raise
    timer = threading.Timer(_IDLE_SECONDS, _close_idle_executor, [key, executor])
    timer.daemon = True
    with _idle_lock:
        _idle_executors.setdefault(key, []).append((executor, timer))
        timer.start()


def _pop_idle_executor(key: str) -> _ChildExecutor | None:
    with _idle_lock:
        if not _idle_executors.get(key):
            return None
        executor, timer = _idle_executors[key].pop()
        timer.cancel()
        return executor


def _close_idle_executor(key: str, executor: _ChildExecutor) -> None:
    """Close `executor` when its idle timer expires, unless it has been acquired since."""
    with _idle_lock:
        if (entry := (executor, threading.current_thread())) not in _idle_executors.get(key, []):
            return
        if remaining_entries := [
            idle_entry for idle_entry in _idle_executors.pop(key) if idle_entry != entry
        ]:
            _idle_executors[key] = remaining_entries
    executor.__exit__()


def _start_executor(target: _RemoteTarget) -> _ChildExecutor:
    for source in target.sources:
        source.read_verified()
    # Dask workers are daemonic, which forbids children to prevent orphans. `process_tree` kills orphans instead.
    multiprocessing.current_process().daemon = False
    _register_exit_cleanup()
    load_evaluator = functools.partial(_load_evaluator, target.pickled_loader)
    return SubprocessExecutor(load_evaluator, 1, target.timeout, target.working_directory).__enter__()


@functools.cache
def _register_exit_cleanup() -> None:
    """Close the idle executors at exit. A pool worker joins its children, which would delay pool shutdown."""

    def close_idle_executors() -> None:
        for key in list(_idle_executors):
            while executor := _pop_idle_executor(key):
                executor.__exit__()

    if multiprocessing.parent_process() is not None:
        multiprocessing.util.Finalize(None, close_idle_executors, exitpriority=100)


def _load_evaluator(pickled_loader: bytes) -> Callable[[object], object]:
    return pickle.loads(pickled_loader)()
