"""TTL caches and periodic heap trimming, which return a long-running server's unused memory to the system."""

import contextlib
import ctypes
import gc
import platform
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import cachetools

_TRIM_INTERVAL_SECONDS = 20
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
"""The glibc allocator creates per-thread arenas, and retains memory that is freed in the middle of one."""
_caches: list[tuple[_SlidingTtlCache, threading.Condition]] = []


class _SlidingTtlCache(cachetools.TTLCache[Hashable, Any]):
    """A TTL cache in which each read restarts the entry's lifetime."""

    def __getitem__(self, key: Hashable) -> Any:
        value = self[key] = super().__getitem__(key)
        return value


def cache_with_sliding_ttl[**Params, ValueT](
    max_size: int, ttl_seconds: float, key: Callable[..., Hashable]
) -> Callable[[Callable[Params, ValueT]], Callable[Params, ValueT]]:
    """Return a decorator that memoises a function by `key` of its arguments. Concurrent callers share one call.

    A value is evicted when it has been unused for `ttl_seconds`, or when `max_size` other keys have been used since.
    """
    cache = _SlidingTtlCache(max_size, ttl_seconds, timer=_read_clock)
    condition = threading.Condition()
    _caches.append((cache, condition))
    return cachetools.cached(cache, key, condition=condition)


def _read_clock() -> float:
    return time.monotonic()


@contextlib.contextmanager
def trim_heap_periodically() -> Iterator[None]:
    """Configure malloc and call `trim_heap` on a timer. Enter this context before the server starts its threads."""
    if _glibc is not None:
        # One arena suffices: Streamlit starts a thread per script run, but only one holds the GIL at a time.
        _glibc.mallopt(_M_ARENA_MAX, 1)
        # The default value. Unless set explicitly, it grows with each large buffer, and trimming misses the memory
        # that those leave.
        _glibc.mallopt(_M_MMAP_THRESHOLD, 128 * 1024)
    stop_event = threading.Event()

    def trim_until_stopped() -> None:
        while not stop_event.wait(_TRIM_INTERVAL_SECONDS):
            trim_heap()

    threading.Thread(target=trim_until_stopped, name="tidying", daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


def trim_heap() -> None:
    """Evict expired cache entries, collect garbage and return free heap memory to the system."""
    for cache, condition in _caches:
        with condition:
            cache.expire()
    # Closed sessions and their results form reference cycles, which Python collects only as the heap grows.
    gc.collect()
    if _glibc is not None:
        _glibc.malloc_trim(0)
