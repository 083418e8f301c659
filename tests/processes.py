"""Helpers for real processes: the CLI, and the workers of one data directory."""

import contextlib
import subprocess
import sys
import time

import psutil

EVOLAB_COMMAND = [sys.executable, "-m", "evolab"]


def find_workers(data_directory):
    """Return the worker processes of `data_directory`. There are none unless its `worker.log` exists."""
    log_path = data_directory / "worker.log"
    workers = []
    for process in psutil.process_iter(["cmdline"]) if log_path.exists() else ():
        with contextlib.suppress(psutil.Error):
            is_worker = "evolab.jobs.worker" in (process.info["cmdline"] or ())
            if is_worker and process.environ().get("EVOLAB_HOME") == str(data_directory.resolve()):
                workers.append(process)
    return workers


def stop_workers(data_directory):
    for process in find_workers(data_directory):
        with contextlib.suppress(psutil.Error):
            process.kill()


def start_evolab(*arguments, **options):
    return subprocess.Popen(
        [*EVOLAB_COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def wait_until(condition, timeout_seconds=120):
    """Return the first truthy value of `condition()`.

    The default timeout allows for kernel compilation under load.
    """
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition was still false after {timeout_seconds} s."
        time.sleep(0.02)
    return value


def have_exited(pids):
    """Return whether all `pids` have exited. A zombie process counts as exited."""
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return False
    return True
