"""The task backend for any `concurrent.futures.Executor`."""

import functools
import os
import pickle
import tempfile
import uuid
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

from evolab.cluster.payload_cache import SerializedTask
from evolab.cluster.task import CancellationCheck, build_task_envelope


class ExecutorPool:
    """An adapter that submits and cancels tasks on an `Executor`.

    An executor cannot interrupt a running task, so tasks poll for a cancel file. This works only for workers
    on the local machine.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._cancel_files: dict[Future[Any], Path] = {}
        self.name = f"The {type(executor).__name__}"
        self.worker_count: int = getattr(executor, "_max_workers", None) or os.cpu_count() or 1
        """The number of tasks that can run in parallel."""

    def submit_task(self, serialized_task: SerializedTask) -> Future[Any]:
        cancel_file = Path(tempfile.gettempdir(), f"evolab-stop-{uuid.uuid4().hex}")
        future = self._executor.submit(
            pickle.loads,
            build_task_envelope(
                serialized_task, functools.partial(_create_cancellation_check, str(cancel_file))
            ),
        )
        self._cancel_files[future] = cancel_file
        future.add_done_callback(self._cancel_files.pop)
        return future

    def cancel_task(self, future: Future[Any]) -> None:
        if not future.cancel() and (cancel_file := self._cancel_files.get(future)):
            cancel_file.touch()
            future.add_done_callback(lambda _: cancel_file.unlink(missing_ok=True))

    def check_connection(self) -> None:
        """Raise if the connection to the workers is lost. A plain executor reports that through its futures."""


def _create_cancellation_check(cancel_file: str) -> CancellationCheck:
    return functools.partial(os.path.exists, cancel_file)
