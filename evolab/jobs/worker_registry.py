"""The registry of a data directory's workers. It is outside the database, which a frozen worker may have locked.

Each worker has a status file in `workers/`, which is empty during startup. Afterwards its first line is the process
id, its modification time is the last heartbeat, and any further lines give the exit reason.
"""

import contextlib
import dataclasses
import faulthandler
import os
import re
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import psutil

from evolab.jobs.store import Store

_STARTUP_TIMEOUT_SECONDS = 20.0
_HEARTBEAT_INTERVAL_SECONDS = 0.5


@dataclasses.dataclass(frozen=True)
class Worker:
    """A handle to the status file and lock of one worker."""

    store: Store
    name: str

    @classmethod
    def register_new(cls, store: Store) -> Self:
        """Register a worker that is about to start.

        It counts as alive immediately, so a burst of jobs starts no excess workers.
        """
        worker = cls(store, f"worker-{uuid.uuid4().hex[:8]}")
        worker.status_file.parent.mkdir(exist_ok=True)
        worker.status_file.touch()
        return worker

    @property
    def status_file(self) -> Path:
        return self.store.directory / "workers" / self.name

    @property
    def last_heartbeat(self) -> float:
        try:
            return self.status_file.stat().st_mtime
        except OSError:
            return 0.0

    @property
    def is_starting(self) -> bool:
        return not self._read_lines() and abs(time.time() - self.last_heartbeat) < _STARTUP_TIMEOUT_SECONDS

    @property
    def is_alive(self) -> bool:
        return self.is_starting or self.store.is_locked(self.name)

    @property
    def process(self) -> psutil.Process | None:
        """The worker's process, or None.

        The command line is verified, because the process id may have been reused or belong to another container.
        """
        with contextlib.suppress(IndexError, ValueError, psutil.Error):
            process = psutil.Process(int(self._read_lines()[0]))
            if process.cmdline()[-1] == self.name:
                return process
        return None

    @property
    def exit_reason(self) -> str:
        """The recorded exit reason, with the crash location if faulthandler wrote one."""
        if not (text := "\n".join(self._read_lines()[1:])):
            return "it was killed or told to exit, as happens when memory runs out"
        location = re.search(r'Current thread.*\n *File "(?:.*[/\\])?(.*)", (line .*)', text)
        return text.partition("\n")[0] + (f" at {location[1]}, {location[2]}" if location else "")

    def record_exit_reason(self, reason: str) -> None:
        with contextlib.suppress(OSError), self.status_file.open("a", encoding="utf-8") as file:
            print(reason, file=file)

    @contextlib.contextmanager
    def run_heartbeat(self) -> Iterator[None]:
        """Hold the worker's lock, send heartbeats and record crashes. Call it in the worker process."""
        with self.store.create_lock(self.name), self.status_file.open("a", encoding="utf-8") as file:
            print(os.getpid(), file=file, flush=True)
            faulthandler.enable(file)
            threading.Thread(target=self._send_heartbeats, daemon=True).start()
            try:
                yield
            finally:
                faulthandler.disable()

    def remove_registration(self) -> None:
        for path in (self.status_file, self.store.directory / "locks" / self.name):
            with contextlib.suppress(OSError):
                path.unlink()

    def _read_lines(self) -> list[str]:
        try:
            return self.status_file.read_text(encoding="utf-8", errors="replace").splitlines()
        except OSError:
            return []

    def _send_heartbeats(self) -> None:
        while True:
            time.sleep(_HEARTBEAT_INTERVAL_SECONDS)
            with contextlib.suppress(OSError):
                os.utime(self.status_file)


def list_workers(store: Store) -> list[Worker]:
    """Return all registered workers, including dead ones that have not been unregistered."""
    return [Worker(store, file.name) for file in store.directory.glob("workers/worker-*")]
