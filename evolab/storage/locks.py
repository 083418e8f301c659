"""File locks that the OS releases when their holder exits, and a non-blocking probe of their state."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock

_MAX_ATTEMPTS = 200


class ProcessLock(filelock.FileLock):
    """An exclusive file lock that tolerates `is_lock_held` probes, and whose release can be deferred."""

    defer_release: Callable[[Callable[[], None]], None] | None = None
    """If set, it receives the release function, and is responsible for calling it later."""

    def acquire(self, *args: Any, **kwargs: Any) -> Any:
        """Acquire the lock, retrying if the only conflict is the shared lock of an `is_lock_held` probe."""
        for _ in range(_MAX_ATTEMPTS):
            try:
                return super().acquire(*args, **kwargs)
            except filelock.Timeout:
                if is_lock_held(Path(self.lock_file)):
                    raise
                time.sleep(0.001)
        return super().acquire(*args, **kwargs)

    def release(self, force: bool = False) -> None:
        release = super().release
        if self.defer_release is None or force:
            release(force)
        else:
            self.defer_release(release)


if sys.platform == "win32":
    import ctypes
    import msvcrt

    _LOCKFILE_FAIL_IMMEDIATELY = 1

    def is_lock_held(path: Path) -> bool:
        """Probe filelock's byte with a shared lock. On Windows, Python offers only exclusive locks."""
        kernel32, overlapped = ctypes.windll.kernel32, ctypes.create_string_buffer(32)
        try:
            with path.open("rb", buffering=0) as file:
                handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
                if not kernel32.LockFileEx(handle, _LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, overlapped):
                    return True
                kernel32.UnlockFile(handle, 0, 0, 1, 0)
        except FileNotFoundError, PermissionError:  # PermissionError: the last holder is deleting it.
            pass
        return False

else:
    import fcntl

    def is_lock_held(path: Path) -> bool:
        """Probe `path` with a shared lock, so that concurrent probes do not conflict."""
        try:
            with path.open("rb", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                fcntl.flock(file, fcntl.LOCK_UN)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False
