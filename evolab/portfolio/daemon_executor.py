"""An executor whose thread can be abandoned. `ThreadPoolExecutor` joins its threads at interpreter exit."""

import contextvars
import functools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any


class DaemonExecutor(Executor):
    """Runs tasks in order on one daemon thread, in a copy of its creator's context variables."""

    def __init__(self) -> None:
        self._tasks: queue.Queue[tuple[Future[Any], Callable[[], Any]]] = queue.Queue()
        self.thread = threading.Thread(
            target=self._run_tasks, name="evolab-fitness", daemon=True, context=contextvars.copy_context()
        )
        self.thread.start()

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        self._tasks.put((future, functools.partial(function, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = False, *, cancel_futures: bool = True) -> None:
        """Drop the queued tasks. This never waits, since the current task may not return."""
        self._tasks.shutdown(immediate=True)

    def _run_tasks(self) -> None:
        while True:
            try:
                future, task = self._tasks.get()
            except queue.ShutDown:
                return
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
