"""A real Dask scheduler and workers, as processes that use only the loopback interface.

Run as a script, this is Dask's command with all other addresses rejected: unless it is given a host, Dask
finds its IP address by connecting a socket to a public address.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import distributed
import psutil

ROOT = Path(__file__).parents[2]
NON_LOOPBACK_MESSAGE = "A socket was refused an address that is not loopback"
_LOOPBACK_ARGUMENTS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def reject_non_loopback(event, arguments):
    """Raise if an audit `event` uses a socket address other than 127.0.0.1."""
    address = arguments[1] if event in ("socket.connect", "socket.bind", "socket.sendto") else None
    if isinstance(address, tuple) and address[0] != "127.0.0.1":
        print(f"{NON_LOOPBACK_MESSAGE}: {address}", file=sys.stderr)
        raise AssertionError(NON_LOOPBACK_MESSAGE)


class LoopbackCluster:
    def __init__(self):
        self._temporary_directory = tempfile.TemporaryDirectory()
        self.directory, self._processes = Path(self._temporary_directory.name), []
        self.data_directory = self.directory / "workers-home"
        """The data directory that a worker would open."""
        scheduler_file = self.directory / "scheduler.json"
        self.scheduler = self._start_process("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        while True:
            assert self.scheduler.poll() is None, self.read_log()
            with contextlib.suppress(OSError, ValueError):
                self.address = json.loads(scheduler_file.read_text())["address"]
                break
            time.sleep(0.05)

    def add_worker(self, nanny=False, path=ROOT):
        """Start a single-threaded worker that imports evolab from `path`."""
        nanny_option = "--nanny" if nanny else "--no-nanny"
        return self._start_process(
            "worker", self.address, "--nthreads", "1", nanny_option, "--memory-limit", "0", path=path
        )

    def wait_for_workers(self, count):
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)

    def count_executed_tasks(self):
        with distributed.Client(self.address, set_as_default=False) as client:
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def read_log(self):
        return (self.directory / "log").read_text()

    def close(self):
        for process in self._processes:
            kill_process_tree(process)
        self._temporary_directory.cleanup()

    def _start_process(self, *arguments, path=ROOT):
        environment = {
            "PYTHONPATH": str(path),
            "EVOLAB_HOME": str(self.data_directory),
            "TMPDIR": str(self.directory),
        }
        with (self.directory / "log").open("a") as log:
            command = [sys.executable, "-P", __file__, *map(str, arguments), *_LOOPBACK_ARGUMENTS]
            process = subprocess.Popen(
                command, cwd=self.directory, env=os.environ | environment, stdout=log, stderr=log
            )
        self._processes.append(process)
        return process


def list_process_tree(process):
    if process.poll() is not None:
        return []
    root_process = psutil.Process(process.pid)
    return [root_process, *root_process.children(recursive=True)]


def kill_process_tree(process):
    for tree_process in list_process_tree(process):
        with contextlib.suppress(psutil.Error):
            tree_process.kill()
    process.wait()


if __name__ in ("__main__", "__mp_main__"):  # A nanny's worker has the second name.
    sys.addaudithook(reject_non_loopback)
if __name__ == "__main__":
    from distributed.cli import dask_scheduler, dask_worker

    {"scheduler": dask_scheduler, "worker": dask_worker}[sys.argv.pop(1)].main()
