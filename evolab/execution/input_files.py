"""The data files that a user's function reads, such as its configuration."""

import hashlib
import os
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

_MAX_FILE_COUNT = 1_000
_MAX_HASHED_BYTES = 16 << 20
_CODE_SUFFIXES = (".py", ".pyc")
_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/", f"{Path(os.__file__).parent}{os.sep}")

type Fingerprints = Mapping[str, str | None]
"""Fingerprints by absolute path. None marks a file that the target writes, which is not an input."""


class InputFileTracker:
    """Tracks the files that the process opens.

    It installs an audit hook, which cannot be removed, so create it only in a child process.
    """

    def __init__(self) -> None:
        self._start_time = time.time()
        self._opened: set[tuple[str, bool]] = set()
        self._reported: dict[str, str | None] = {}
        sys.addaudithook(self._on_audit_event)

    def collect_updates(self) -> Fingerprints:
        """Return the fingerprints of the files that were first read since the last call, or first written."""
        updates: dict[str, str | None] = {}
        opened, self._opened = self._opened, set()
        for path, is_written in sorted(opened):
            if is_written:
                if updates.get(path) or self._reported.get(path):
                    updates[path] = None
            elif path not in self._reported and len(self._reported) + len(updates) < _MAX_FILE_COUNT:
                updates[path] = compute_fingerprint(path) if self._predates_process(path) else None
        self._reported |= updates
        return updates

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        try:
            path = str(Path(os.fsdecode(arguments[0])).absolute())
        except OSError:  # The working directory was removed. An exception here would fail the user's `open`.
            return
        is_code = path.endswith(_CODE_SUFFIXES) or "site-packages" in path
        if path.isprintable() and not is_code and not path.startswith(_SYSTEM_DIRECTORIES):
            self._opened.add((path, bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))))

    def _predates_process(self, path: str) -> bool:
        """Return whether `path` was last modified before tracking began. A newer file is the output of a run."""
        try:
            return Path(path).stat().st_mtime < self._start_time
        except OSError:
            return False


def compute_fingerprint(path: str) -> str | None:
    """Hash the size and the first `_MAX_HASHED_BYTES`. Return None unless `path` is a readable regular file."""
    try:
        if not Path(path).is_file():
            return None
        with Path(path).open("rb") as file:
            digest = hashlib.sha256(file.read(_MAX_HASHED_BYTES)).hexdigest()[:16]
        return f"{Path(path).stat().st_size}:{digest}"
    except OSError:
        return None


def find_changed_files(updates: Iterable[Fingerprints]) -> list[str]:
    """Return the input files that now differ. A missing file is ignored: a run that needs it fails."""
    entries = {entry for update in updates for entry in update.items()}
    outputs = {path for path, fingerprint in entries if fingerprint is None}
    return sorted(
        {
            path
            for path, fingerprint in entries
            if path not in outputs and compute_fingerprint(path) not in (fingerprint, None)
        }
    )
