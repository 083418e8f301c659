"""The clocks that measure the members' time slices."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

type Clock = Callable[[], float]
"""Returns seconds since an arbitrary origin. The work clock is `WorkCounter.get_work_seconds`."""

_WINDOWS_TICK_SECONDS = 1 / 64


class InterpolatedCpuClock:
    """A clock that advances with `wall_clock`, but at most `tick_seconds` beyond `coarse_clock`.

    Many steps, and some runs, are shorter than a Windows CPU clock tick, and would measure as zero or a full tick.
    """

    def __init__(
        self, coarse_clock: Clock, tick_seconds: float, wall_clock: Clock = time.perf_counter
    ) -> None:
        self._coarse_clock, self._tick_seconds, self._wall_clock = coarse_clock, tick_seconds, wall_clock
        self._reading, self._last_wall_time = coarse_clock(), wall_clock()

    def __call__(self) -> float:
        coarse_reading, now = self._coarse_clock(), self._wall_clock()
        self._reading = min(self._reading + (now - self._last_wall_time), coarse_reading + self._tick_seconds)
        self._last_wall_time = now
        return self._reading


class CpuClock:
    """The CPU time of the calling thread, which is independent of other threads and processes."""

    def __init__(self) -> None:
        self._paused_seconds = self._last_reading = 0.0
        self._read_clock: Clock = time.thread_time
        if sys.platform == "win32":
            self._read_clock = InterpolatedCpuClock(time.thread_time, _WINDOWS_TICK_SECONDS)

    def __call__(self) -> float:
        self._last_reading = self._read_clock() - self._paused_seconds
        return self._last_reading

    def freeze_reading(self) -> None:
        """Stop at the last reading, so that another thread can read the clock."""
        reading = self._last_reading + self._paused_seconds
        self._read_clock = lambda: reading

    @contextmanager
    def pause_timing(self) -> Iterator[None]:
        """Exclude the CPU time of the block from later readings."""
        start = self._read_clock()
        try:
            yield
        finally:
            self._paused_seconds += self._read_clock() - start


def create_idle_clock() -> Clock:
    """Return a clock of the process's idle time from now on, such as waiting for a simulator or a server.

    Waiting for the GIL is not idle time, because another thread is using the CPU.
    """
    start = time.perf_counter() - time.process_time()
    return lambda: max(0.0, time.perf_counter() - time.process_time() - start)
