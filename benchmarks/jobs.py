"""Benchmark of job overhead, start-up latency, and the duration of the tuning study.

    uv run python benchmarks/jobs.py [overhead] [start] [study]

Kernels are compiled first. Every measurement uses a new data directory.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from unittest import mock

import psutil

from evolab.experiments.context import InMemoryContext
from evolab.experiments.ga_executor import ThreadExecutor
from evolab.experiments.run import RunSpec
from evolab.experiments.tune import TuneSpec
from evolab.jobs import queue
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.runner import run_job_to_completion
from evolab.jobs.store import Store
from evolab.published import FUNCTIONS

EVOLAB = [sys.executable, "-m", "evolab"]
PAPER_SECONDS = 80 * 3600


def create_store(parent_directory):
    return Store(Path(tempfile.mkdtemp(dir=parent_directory)))


def time_call(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_overhead(parent_directory):
    """Compare a specialist tuning job with the same runs executed without tuner, journal or progress updates."""
    spec, calls, run = TuneSpec(problems=["rastrigin"], tuner="revac"), [], ThreadExecutor.run
    for threads in (1, 2):
        calls.clear()
        with mock.patch.object(
            ThreadExecutor,
            "run",
            lambda executor, *arguments: calls.append(arguments) or run(executor, *arguments),
        ):
            job_seconds = time_call(
                lambda: run_job_to_completion(create_store(parent_directory), spec, threads)  # noqa: B023
            )
        with ThreadExecutor(threads) as executor:
            run_seconds = time_call(lambda: [executor.run(*arguments) for arguments in calls])
        print(
            f"A specialist on {threads} threads: {job_seconds:.1f} s, its runs alone {run_seconds:.1f} s: "
            f"{1 - run_seconds / job_seconds:.1%} of it is not runs"
        )


def measure_startup(parent_directory):
    seconds = median(
        time_call(lambda: subprocess.run([*EVOLAB, "--help"], capture_output=True)) for _ in range(9)
    )
    print(f"evolab --help: {seconds:.2f} s")
    store, spec = create_store(parent_directory), TuneSpec(problems=FUNCTIONS, tuner="revac")
    start_time = time.perf_counter()
    queue.submit_job(store, spec)
    while store.get_job(spec.id).progress == 0:
        time.sleep(0.01)
    print(f"From submitting to a new worker's first progress: {time.perf_counter() - start_time:.2f} s")
    (worker,) = psutil.Process().children()
    megabytes = measure_peak_megabytes(worker, lambda: store.get_job(spec.id).is_active)
    print(f"A generalist: {store.get_job(spec.id).seconds:.0f} s, in a worker of at most {megabytes:.0f} MB")
    worker.kill()


def measure_study(parent_directory):
    environment = os.environ | {"EVOLAB_HOME": str(create_store(parent_directory).directory)}
    start_time = time.perf_counter()
    command = psutil.Popen(
        [*EVOLAB, "reproduce", "tuning"],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    megabytes = measure_peak_megabytes(command, lambda: command.poll() is None)
    seconds = time.perf_counter() - start_time
    assert command.returncode == 0
    print(
        f"evolab reproduce tuning on {resolve_thread_count()} cores: {seconds:.0f} s and {megabytes:.0f} MB"
    )
    print(f"That is {PAPER_SECONDS / seconds:,.0f} times as fast as the paper's stated 80 hours.")


def measure_peak_megabytes(process, is_running):
    peak = 0
    while is_running():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.2)
    return peak / 1e6


if __name__ == "__main__":
    RunSpec(problems=FUNCTIONS, settings=["generalist"], runs=1).run(InMemoryContext())
    parts = {"overhead": measure_overhead, "start": measure_startup, "study": measure_study}
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or parts:
            parts[name](directory)
