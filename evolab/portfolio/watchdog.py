"""Timeouts for fitness calls that do not return. Other limits are checked only between calls."""

import concurrent.futures
import contextlib
import ctypes
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from evolab.arrays import Integers

MIN_GRACE_SECONDS = 1.0
FIRST_CALL_GRACE_SECONDS = 5.0
"""Longer, because the first call may import or compile, and a run has no result without it."""
_POLL_SECONDS = 0.05
_MAX_POLL_GAP_SECONDS = 0.5
"""A longer gap between polls means that the process was suspended, and is not charged to the call."""


class CallTimeoutError(BaseException):
    """A fitness call timed out. It is not an `Exception`, so that `except Exception` in the fitness misses it."""


class Progress(NamedTuple):
    """A snapshot of a run's counters. If it does not change, a fitness call is in progress."""

    evaluation_count: int
    poll_count: int
    """Increases while the members compute, so that only a fitness call leaves both counts constant."""
    seconds_left: float


class Watchdog:
    """Detects a fitness call that exceeds both the run's remaining time and its grace period.

    The grace period is at least twice the longest call so far. After cancellation only `MIN_GRACE_SECONDS` applies.
    """

    def __init__(self, get_progress: Callable[[], Progress], cancel_flag: Integers) -> None:
        self._get_progress, self._cancel_flag = get_progress, cancel_flag
        self._progress, self._polled_at = get_progress(), time.monotonic()
        self._call_seconds = self._longest_call_seconds = 0.0

    def wait_for[T](self, future: concurrent.futures.Future[T]) -> T:
        """Return the result of a task on another thread, or raise `CallTimeoutError`."""
        while not concurrent.futures.wait([future], _POLL_SECONDS).done:
            if self._has_timed_out():
                raise CallTimeoutError
        return future.result()

    @contextlib.contextmanager
    def watch_main_thread(self) -> Iterator[None]:
        """Raise `CallTimeoutError` inside a call that times out in this block. Enter it on the main thread."""
        finished = threading.Event()

        def poll_until_finished() -> None:
            while not finished.wait(_POLL_SECONDS):
                if self._has_timed_out():
                    self._call_seconds = 0.0  # The fitness gets time to run its `finally` blocks.
                    interrupt()

        with _open_main_thread_interrupt() as interrupt:
            thread = threading.Thread(target=poll_until_finished, name="evolab-watchdog", daemon=True)
            thread.start()
            try:
                yield
            finally:
                finished.set()
                thread.join()

    def _has_timed_out(self) -> bool:
        progress, now = self._get_progress(), time.monotonic()
        gap, self._polled_at = min(now - self._polled_at, _MAX_POLL_GAP_SECONDS), now
        if progress != self._progress:
            self._longest_call_seconds = max(self._longest_call_seconds, self._call_seconds)
            self._progress, self._call_seconds = progress, 0.0
            return False
        self._call_seconds += gap
        if self._cancel_flag[0]:
            return self._call_seconds > MIN_GRACE_SECONDS
        min_grace = MIN_GRACE_SECONDS if progress.evaluation_count else FIRST_CALL_GRACE_SECONDS
        return self._call_seconds > max(progress.seconds_left, min_grace, 2 * self._longest_call_seconds)


def interrupt_thread(thread: threading.Thread) -> None:
    """Raise `CallTimeoutError` in `thread` when it next executes Python bytecode."""
    assert thread.ident is not None
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident), ctypes.py_object(CallTimeoutError)
    )


@contextlib.contextmanager
def _open_main_thread_interrupt() -> Iterator[Callable[[], None]]:
    """Yield a function that raises `CallTimeoutError` in the main thread.

    A signal also interrupts a blocking system call. SIGURG is ignored by default, so a late one is harmless.
    """
    if not hasattr(signal, "SIGURG") or signal.getsignal(signal.SIGURG) is None:
        yield lambda: interrupt_thread(threading.main_thread())
        return
    requested, thread_id = threading.Event(), threading.get_ident()

    def handle_signal(*arguments: Any) -> None:
        if requested.is_set():
            requested.clear()
            raise CallTimeoutError
        if callable(previous_handler):
            previous_handler(*arguments)

    def send_signal() -> None:
        requested.set()
        signal.pthread_kill(thread_id, signal.SIGURG)

    previous_handler = signal.signal(signal.SIGURG, handle_signal)
    try:
        yield send_signal
    finally:
        signal.signal(signal.SIGURG, previous_handler)
