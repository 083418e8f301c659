"""Benchmark of commands and pages with 10,000 stored jobs: `python benchmarks/many_jobs.py [JOBS]`.

Commands are timed as whole processes. A page is timed as its script in a running server, without the browser.
"""

import dataclasses
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
REPEATS = 3


def populate_store(store, count):
    """Add `count` finished jobs with distinct specs to `store`. Jobs of one kind share a real result."""
    from evolab.experiments.run import RunSpec
    from evolab.experiments.solve import SolveSpec
    from evolab.experiments.tune import TuneSpec
    from evolab.jobs.job import Job
    from evolab.jobs.runner import run_job_to_completion
    from evolab.problems.options import ProblemOptions
    from evolab.storage.database import encode_record

    small_options = ProblemOptions(evaluations=100)
    specs = [
        TuneSpec(problems=["sphere"], options=small_options, budget=100),
        RunSpec(
            problems=["rastrigin"], options=small_options, settings=["common-wisdom", "generalist"], runs=10
        ),
        SolveSpec(problem="onemax:50"),
    ]
    results = [encode_record(store.get_final_result(run_job_to_completion(store, spec))) for spec in specs]
    with store.transaction():
        for seed in range(len(specs), count):
            job = Job.from_spec(dataclasses.replace(specs[seed % 3], seed=seed), 1, time.time())
            job.state, job.progress, job.name = "done", 1.0, f"Trial {seed}" if seed % 7 == 0 else ""
            store.add_finished_job(job, results[seed % 3], {})
    return specs[1]


def print_timing(label, action):
    def get_cpu_seconds():
        return sum(psutil.Process().cpu_times()[:4])

    wall_times, cpu_times = [], []
    for _ in range(REPEATS):
        wall_start, cpu_start = time.perf_counter(), get_cpu_seconds()
        action()
        wall_times.append(time.perf_counter() - wall_start)
        cpu_times.append(get_cpu_seconds() - cpu_start)
    print(
        f"{label:34}{statistics.median(wall_times):8.2f}{statistics.median(cpu_times):8.2f}{wall_times[0]:8.2f}",
        flush=True,
    )


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "evolab", *arguments], check=True, stdout=subprocess.DEVNULL)


def render_page(app):
    app.run()
    assert not app.exception, app.exception[0].value


def main(count):
    from streamlit.testing.v1 import AppTest

    from evolab.dashboard.router import PAGE_ICONS, get_script_path
    from evolab.jobs import queue
    from evolab.jobs.store import Store

    store = Store()
    spec, seeds = populate_store(store, count), iter(range(count, 2 * count))
    print(
        f"{len(store.list_jobs()):,} jobs, {store.get_used_bytes() / 1e6:.0f} MB. Seconds, the median of {REPEATS}:"
    )
    print(f"{'':34}{'wall':>8}{'CPU':>8}{'first':>8}")
    for arguments in (["jobs"], ["jobs", "--json"], ["jobs", "--find", "trial 700"]):
        print_timing(f"evolab {' '.join(arguments)}", lambda arguments=arguments: run_command(*arguments))
    for page in ["jobs", *(name for name in PAGE_ICONS if name != "jobs")]:
        app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120).switch_page(get_script_path(page))
        print_timing(f"page {page}", lambda app=app: render_page(app))
        if page == "jobs":
            app.text_input("find").set_value("trial 700")
            print_timing("page jobs, searching", lambda app=app: render_page(app))
    print_timing("submitting", lambda: queue.submit_job(store, dataclasses.replace(spec, seed=next(seeds))))


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from tests.processes import stop_workers

    with tempfile.TemporaryDirectory() as data_directory:
        os.environ["EVOLAB_HOME"] = data_directory
        try:
            main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
        finally:
            stop_workers(Path(data_directory))
