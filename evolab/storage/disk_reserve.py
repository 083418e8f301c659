"""Reserved disk space in the data directory, because SQLite needs free space even to delete."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from evolab.storage.data_directory import DATABASE_FILENAME

_MIN_BYTES, _MAX_BYTES = 2**19, 2**25
_DATABASE_TO_RESERVE_RATIO = 8
"""The database size divided by the reserve size."""


class DiskReserve:
    """A filler file that is deleted temporarily to free space on a full disk."""

    def __init__(self, directory: Path) -> None:
        self._path, self._is_released = directory / "reserve", False

    def allocate_space(self) -> None:
        """Grow the reserve file to its target size, unless free space is low.

        The content is random because the file system may compress it.
        """
        with contextlib.suppress(OSError):
            proportional_bytes = (
                self._path.with_name(DATABASE_FILENAME).stat().st_size // _DATABASE_TO_RESERVE_RATIO
            )
            target_bytes = min(max(proportional_bytes, _MIN_BYTES), _MAX_BYTES)
            missing_bytes = target_bytes - (self._path.stat().st_size if self._path.exists() else 0)
            if (
                missing_bytes > target_bytes / 4
                and not self._is_released
                and shutil.disk_usage(self._path.parent).free > 2 * missing_bytes
            ):
                self._path.touch(mode=0o600)
                with self._path.open("ab") as file:
                    file.write(os.urandom(missing_bytes))

    @contextlib.contextmanager
    def release_space(self) -> Iterator[None]:
        """Delete the reserve file for the duration of the block, and then reallocate it."""
        self._is_released = True
        try:
            self._path.unlink(missing_ok=True)
            yield
        finally:
            self._is_released = False
            self.allocate_space()
