"""The Dask backend for tasks. No other module imports Dask."""

import asyncio
import contextlib
import logging
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from evolab.cluster.payload_cache import SerializedTask
from evolab.cluster.pool import ExecutorPool
from evolab.cluster.task import CancellationCheck, build_task_envelope
from evolab.errors import ClusterError, InputError

try:
    import distributed
    from distributed.cfexecutor import ClientExecutor
    from distributed.comm import get_address_host_port
except ImportError:
    raise InputError(
        "A cluster needs Dask, which is not installed. Install evolab with its cluster extra: in a clone, "
        "`pip install '.[cluster]'`."
    ) from None

_CONNECT_TIMEOUT_SECONDS, _WORKER_POLL_SECONDS, _SCHEDULER_TIMEOUT_SECONDS = 5, 0.5, 120


class DaskPool(ExecutorPool):
    """An `ExecutorPool` on a Dask cluster.

    A background thread polls the worker count, which can change. The poll also detects an unresponsive
    scheduler.
    """

    def __init__(self, executor: ClientExecutor) -> None:
        super().__init__(executor)
        self._client, self._options = executor._client, executor._kwargs
        if self._client.status != "running" or self._client.asynchronous:
            raise InputError("The Dask client must be open, and not asynchronous.")
        self.name = f"The Dask cluster at {self._client.scheduler.address}"
        self._last_response_time, self.closed_event = time.monotonic(), threading.Event()
        self.worker_count = 0
        self._update_worker_count()
        threading.Thread(target=self._poll_worker_count, daemon=True).start()

    def submit_task(self, serialized_task: SerializedTask) -> Future[Any]:
        """Submit the task through the Dask client and return a future for its result.

        A future from `ClientExecutor` would never complete if its result could not be fetched or unpickled.
        """
        key = f"evolab-{uuid.uuid4()}"
        task = self._client.submit(
            pickle.loads,
            build_task_envelope(serialized_task, _create_cancellation_check),
            key=key,
            **self._options,
        )
        return asyncio.run_coroutine_threadsafe(_await_result(task), self._client.loop.asyncio_loop)

    def cancel_task(self, future: Future[Any]) -> None:
        future.cancel()

    def check_connection(self) -> None:
        if (
            self._client.status != "running"
            or time.monotonic() > self._last_response_time + _SCHEDULER_TIMEOUT_SECONDS
        ):
            raise ClusterError(f"{self.name} is lost: its scheduler no longer answers.")

    def _poll_worker_count(self) -> None:
        while not self.closed_event.wait(_WORKER_POLL_SECONDS):
            self._update_worker_count()

    def _update_worker_count(self) -> None:
        with contextlib.suppress(Exception):  # `check_connection` reports a persistent failure.
            self.worker_count = sum(self._client.nthreads(callback_timeout=_CONNECT_TIMEOUT_SECONDS).values())
            self._last_response_time = time.monotonic()


async def _await_result(task: Any) -> Any:
    """Return the result of the Dask future `task`. Cancelling this coroutine releases the task."""
    try:
        return await task
    finally:
        task.release()


@contextlib.contextmanager
def open_dask_pool(executor: Any) -> Iterator[DaskPool]:
    """Yield a `DaskPool` for a scheduler address, a client or a client's executor. A caller's client stays open."""
    with contextlib.ExitStack() as exit_stack:
        if isinstance(executor, str):
            executor = _connect_client(executor)
            exit_stack.callback(_close_client, executor)
        if isinstance(executor, distributed.Client):
            executor = executor.get_executor()
        if not isinstance(executor, ClientExecutor):
            raise InputError(f"Give a Dask Client as the executor, not a {type(executor).__name__}.")
        pool = DaskPool(executor)
        exit_stack.callback(pool.closed_event.set)
        yield pool


def check_address(address: str) -> None:
    """Raise `InputError` unless `address` has a host and a valid port."""
    try:
        host, port = get_address_host_port(address)
        if not host or not 0 < port < 1 << 16:
            raise ValueError
    except ValueError, NotImplementedError:
        raise InputError(f"A scheduler's address looks like tcp://HOST:8786, not {address!r}.") from None


def _connect_client(address: str) -> Any:
    check_address(address)
    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's thread already runs an event loop.
            thread.submit(asyncio.run, _verify_scheduler(address)).result()
        return distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except Exception as error:
        detail = f" ({error})" if str(error) else ""
        raise ClusterError(
            f"No Dask scheduler answers at {address}{detail}. Check that it is running, and that this is its "
            "address and not its dashboard's."
        ) from None


async def _verify_scheduler(address: str) -> None:
    """Raise unless a Dask scheduler responds at `address`. A client would block forever on another service."""
    security = distributed.Security().get_connection_args("client")
    async with (
        asyncio.timeout(_CONNECT_TIMEOUT_SECONDS),
        distributed.rpc(address, connection_args=security) as peer,
    ):
        if (server_type := (await peer.identity())["type"]) != "Scheduler":
            raise ValueError(f"it is a {server_type}")


def _close_client(client: Any) -> None:
    """Close `client` with logging suppressed: after losing its scheduler it logs a traceback that hides our error."""
    logger = logging.getLogger("distributed.client")
    logger.addFilter(reject_record := lambda _: False)
    with contextlib.suppress(OSError):
        client.close(timeout=2)
    logger.removeFilter(reject_record)


def _create_cancellation_check() -> CancellationCheck:
    """Return a function that reports whether the current task is cancelled or its worker is closing.

    Dask does not interrupt a cancelled task, but sets its state. It does the same if the task's client dies.
    """
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled" or worker.status.name in ("closing", "closed")
