"""Termination of child processes and their descendants, even if the parent process is killed.

Run as a script with a directory argument, it waits for EOF on standard input, kills the process tree of each `*.pid`
file in the directory and removes the directory.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil


def kill_process_tree(pid: int) -> None:
    """Kill the process `pid`, its descendants and the process groups that they lead.

    Both are needed: orphans remain in the process group, and descendants may have left it.
    """
    processes = []
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        root.suspend()
        processes = [*root.children(recursive=True), root]
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
    for group_id in {pid, *(process.pid for process in processes)}:
        _kill_process_group(group_id)


def kill_from_pid_file(pid_file: Path) -> None:
    """Kill the process tree whose root is named in `pid_file`, if that exists, and delete the file."""
    try:
        pid = int(pid_file.read_text())
    except OSError, ValueError:
        return
    pid_file.unlink(missing_ok=True)
    kill_process_tree(pid)


def kill_orphans(pid_file: Path) -> None:
    """Kill the process tree of `pid_file` if its root is a zombie.

    Its forks hold its pipes open, which prevents the parent from detecting its exit.
    """
    with contextlib.suppress(OSError, ValueError, psutil.Error):
        if psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE:
            kill_from_pid_file(pid_file)


@contextlib.contextmanager
def open_process_group() -> Iterator[int | None]:
    """Yield the id of a new process group (None on Windows), and kill the group on exit.

    The group's leader kills it when its stdin pipe closes, which also happens if this process is killed.
    """
    if sys.platform == "win32":
        yield None
        return
    watchdog_command = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(watchdog_command, stdin=subprocess.PIPE, bufsize=0, process_group=0) as leader:
        try:
            yield leader.pid
        finally:
            _kill_process_group(leader.pid)  # A fork of this process may keep the pipe open.


def _kill_process_group(group_id: int) -> None:
    """Kill the process group `group_id`, if it exists. Windows has no process groups."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group_id, signal.SIGKILL)


def _clean_up_after_parent_exit(directory: Path) -> None:
    sys.stdin.buffer.read()
    for pid_file in directory.glob("*.pid"):
        kill_from_pid_file(pid_file)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    _clean_up_after_parent_exit(Path(sys.argv[1]))
