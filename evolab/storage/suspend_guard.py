"""Deferral of SIGTSTP (Ctrl-Z) until transactions end. A process suspended inside one would block all other writers."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

_RETRY_SECONDS = 0.01
_writer_thread_ids: list[int] = []
_writers_lock = threading.RLock()


@contextlib.contextmanager
def defer_suspend() -> Iterator[None]:
    """Postpone SIGTSTP for the duration of the block, if `install_suspend_handler` is active."""
    with _writers_lock:
        _writer_thread_ids.append(threading.get_ident())
    try:
        yield
    finally:
        _writer_thread_ids.remove(threading.get_ident())


@contextlib.contextmanager
def install_suspend_handler() -> Iterator[None]:
    """Handle SIGTSTP for the duration of the block.

    Do nothing on Windows, outside the main thread, or if the program has its own handler.
    """
    if (
        sys.platform == "win32"
        or threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGTSTP) != signal.SIG_DFL
    ):
        yield
        return
    signal.signal(signal.SIGTSTP, _handle_suspend)
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)


def _handle_suspend(signal_number: int, _: object) -> None:
    """Suspend the process, or resend the signal after `_RETRY_SECONDS` if a transaction is open."""
    with _writers_lock:
        if _writer_thread_ids:
            threading.Timer(_RETRY_SECONDS, os.kill, [os.getpid(), signal_number]).start()
        else:
            signal.signal(signal_number, signal.SIG_DFL)
            signal.raise_signal(signal_number)
            signal.signal(signal_number, _handle_suspend)
