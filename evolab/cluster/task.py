"""Worker-side task execution. It never accesses the data directory."""

import hashlib
import pickle
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from evolab.arrays import Integers
from evolab.cluster.payload_cache import PayloadCacheMissError, SerializedTask, deserialize_task
from evolab.errors import CancelledError, ClusterError
from evolab.paths import PACKAGE_DIRECTORY

CancellationCheck = Callable[[], bool]
"""A function that returns whether the task has been cancelled."""
CancellationCheckFactory = Callable[[], CancellationCheck]
"""A function that is serialised with a task and called on the task's thread."""

TASK_TIME_SLICE_SECONDS = 1.0
"""After this time a task returns without starting its remaining items."""
BUILD_MISMATCH_HINT = "Install this build of evolab on every worker, and restart the workers."
_CANCELLATION_POLL_SECONDS = 0.1


def _compute_build_hash() -> str:
    """Hash the package's sources. The version number would miss changes between releases, as in a git install."""
    digest = hashlib.sha256()
    for source in sorted(PACKAGE_DIRECTORY.rglob("*.py"), key=Path.as_posix):
        if not source.is_relative_to(PACKAGE_DIRECTORY / "site"):  # Only a wheel contains this directory.
            digest.update(source.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:12]


BUILD_HASH = _compute_build_hash()


class _TaskEnvelope:
    """An object whose unpickling calls `perform`."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def __reduce__(self) -> tuple[Any, ...]:
        return perform, (BUILD_HASH, self._content)


def build_task_envelope(
    serialized_task: SerializedTask, create_cancellation_check: CancellationCheckFactory
) -> bytes:
    """Return bytes that execute the task when passed to `pickle.loads`.

    The scheduler therefore does not need evolab, and a worker without evolab raises an ordinary
    `ImportError`.
    """
    return pickle.dumps(_TaskEnvelope(pickle.dumps((serialized_task, create_cancellation_check))))


def perform(build: str, content: bytes) -> list[Any] | None:
    """Execute a task and return the results of the items completed in its time slice, or None on a cache miss.

    Other builds of evolab call this function by name, so its name and signature must never change.
    """
    if build != BUILD_HASH:
        raise ClusterError(
            f"A worker on {socket.gethostname()} has another evolab: its build is {BUILD_HASH}, and the job's is "
            f"{build}. {BUILD_MISMATCH_HINT}"
        )
    serialized_task, create_cancellation_check = pickle.loads(content)
    try:
        function, items = deserialize_task(serialized_task)
    except PayloadCacheMissError:
        return None
    cancel_flag, done_event, deadline = (
        np.zeros(1, np.int64),
        threading.Event(),
        time.monotonic() + TASK_TIME_SLICE_SECONDS,
    )
    threading.Thread(
        target=_poll_cancellation, args=(create_cancellation_check(), cancel_flag, done_event), daemon=True
    ).start()
    results: list[Any] = []
    try:
        for item in items:
            result = function(item, cancel_flag)
            if cancel_flag[0]:
                break
            results.append(result)
            if time.monotonic() > deadline:
                break
    except CancelledError:
        pass
    finally:
        done_event.set()
    return results


def _poll_cancellation(
    is_cancelled: CancellationCheck, cancel_flag: Integers, done_event: threading.Event
) -> None:
    """Set `cancel_flag` once `is_cancelled()` is true. Stop polling when `done_event` is set."""
    while not done_event.wait(_CANCELLATION_POLL_SECONDS):
        if is_cancelled():
            cancel_flag[0] = 1
            return
