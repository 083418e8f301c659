"""Deferral of Ctrl-C while a tuner updates its state, so that the result so far is consistent."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from evolab.tuning.tuning import TuningCoroutine


def defer_interrupts_in(coroutine: TuningCoroutine[None]) -> TuningCoroutine[None]:
    """Wrap `coroutine`, so that KeyboardInterrupt is raised only while it is suspended or finished."""
    costs = None
    while True:
        with _defer_interrupt():
            try:
                request = coroutine.send(costs)
            except StopIteration:
                return
        costs = yield request


@contextlib.contextmanager
def _defer_interrupt() -> Iterator[None]:
    """Defer the first SIGINT to the end of the block, and raise a second at once.

    This does nothing outside the main thread, or if the caller has installed a SIGINT handler.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.default_int_handler))
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, signal.default_int_handler) is signal.default_int_handler:
            raise KeyboardInterrupt
