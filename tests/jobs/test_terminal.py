"""Ctrl-C and Ctrl-Z on a command that is running a job."""

import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.jobs.polling import SHORT_SPEC, create_user_fitness_spec
from tests.processes import start_evolab, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")


@pytest.mark.parametrize("signal_count", [1, 2])
def test_sigint_with_hanging_fitness_exits_130(store, tmp_path, signal_count):
    marker_file = tmp_path / "entered"
    spec = create_user_fitness_spec(tmp_path, f"pathlib.Path({str(marker_file)!r}).touch(); time.sleep(999)")
    with start_evolab(*shlex.split(spec.command)[1:]) as process:
        try:
            wait_until(marker_file.exists)
            for _ in range(signal_count):
                process.send_signal(signal.SIGINT)
                time.sleep(0.5)
            output = process.communicate(timeout=15)[0]
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in output) == (130, False), output
    assert "Finished runs are kept" in output
    assert [job.state for job in store.list_jobs()] == ["interrupted"]


WRITER_SCRIPT = """
import os, select, signal, sys, threading, time
from evolab.cli import jobs, main
from evolab.jobs.store import Store

def write():
    with (store := Store()).transaction():
        os.kill(os.getpid(), signal.SIGTSTP)
        time.sleep(0.3)
        store.set_limits({"queue": 7})

@jobs.command()
def writing():
    write() if sys.argv[1] == "main" else threading.Thread(target=write).start()
    while not select.select([sys.stdin], [], [], 0.1)[0]:
        pass

main(["jobs", "writing"])
"""


@pytest.mark.parametrize("thread", ["main", "another"])
def test_sigtstp_during_transaction_is_deferred_until_commit(store, thread):
    arguments = [sys.executable, "-c", WRITER_SCRIPT, thread]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, process_group=0) as process:
        try:
            wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
            assert store.get_limits() == {"queue": 7}
            assert store.add_job(SHORT_SPEC).id == SHORT_SPEC.id
            process.send_signal(signal.SIGCONT)
            process.communicate(timeout=60)
            assert process.returncode == 0
        finally:
            process.kill()
