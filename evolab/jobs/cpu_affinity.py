"""Core counting, CPU affinity and process priority of workers."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

lazy import psutil

from evolab.errors import check_integer

MAX_THREADS = 1024
WORKER_NICENESS = 5


def resolve_thread_count(threads: int | None = None, label: str = "threads") -> int:
    """Return `threads` after validation, or if it is None the number of cores available to this process."""
    if threads is not None:
        return check_integer(label, threads, 1, MAX_THREADS)
    return os.process_cpu_count() or 1


def can_limit_cores(core_count: int) -> bool:
    """Return whether a process can be restricted to `core_count` cores. macOS has no CPU affinity."""
    return hasattr(psutil.Process, "cpu_affinity") or core_count >= resolve_thread_count()


@contextlib.contextmanager
def limit_cpu_affinity(core_count: int) -> Iterator[None]:
    """Restrict this process, and the threads and processes that it starts, to `core_count` cores.

    All workers select the same cores.
    """
    if not hasattr(psutil.Process, "cpu_affinity"):
        yield
        return
    process = psutil.Process()
    original_cores = process.cpu_affinity()
    process.cpu_affinity(original_cores[-core_count:])
    try:
        yield
    finally:
        process.cpu_affinity(original_cores)


def lower_process_priority() -> None:
    """Lower the priority of this process and of its autogroup, which Linux may schedule first."""
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        return
    os.nice(max(0, WORKER_NICENESS - os.nice(0)))
    if os.getsid(0) == os.getpid():
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(WORKER_NICENESS))
