"""Fault injection that kills workers and the server at random. `benchmarks/kills.py` uses it too."""

import collections
import contextlib
import itertools
import os
import random
import sqlite3
import time
from unittest import mock

import psutil

from evolab.experiments.context import InMemoryContext
from evolab.experiments.review import ReviewSpec
from evolab.experiments.run import RunSpec
from evolab.experiments.solve import SolveSpec
from evolab.experiments.tune import TuneSpec
from evolab.jobs import queue
from evolab.jobs.store import Store
from evolab.jobs.worker_registry import list_workers
from evolab.portfolio.settings import PortfolioSettings
from tests.dashboard.server import Server
from tests.processes import stop_workers, wait_until

PENDING_JOB_COUNT = 3
SPEC_FACTORIES = [
    lambda seed: TuneSpec(problems=["rastrigin"], tuner="revac", budget=1500, seed=seed),
    lambda seed: SolveSpec(
        problem="trap5:50", settings=PortfolioSettings("paper", "work"), runs=8, seed=seed
    ),
    lambda seed: RunSpec(problems=["sphere", "ackley"], settings=["generalist"], runs=1000, seed=seed),
    lambda seed: TuneSpec(problems=["sphere", "griewank"], budget=800, seed=seed),
    lambda seed: SolveSpec(problem="htrap:243", settings=PortfolioSettings(clock="work"), runs=20, seed=seed),
    lambda seed: ReviewSpec(problems=["ackley"], tuner="frace", budget=600, seed=seed),
]


def inject_random_kills(scratch_directory, kill_count, seed, max_interval_seconds=2.5):
    """Kill `kill_count` processes while jobs run, and return the counts of kills and job outcomes."""
    rng, counts, specs = random.Random(seed), collections.Counter(), []
    new_specs = (
        SPEC_FACTORIES[index % len(SPEC_FACTORIES)](1000 * seed + index) for index in itertools.count()
    )
    data_directory, finish_times = scratch_directory / "home", {}

    def count_pending_jobs():
        """Return the number of pending jobs. Resubmit those that failed after three crashes."""
        count = 0
        for spec in specs:
            job = store.get_job(spec.id)
            if job.state == "failed" and "died 3 times" in job.error:
                counts["jobs stopped by three deaths at one point, and resumed"] += 1
                job = queue.submit_job(store, job)
            if job.state == "done":
                finish_times.setdefault(job.id, (job.updated, job.seconds))
            count += job.is_pending
        return count

    with mock.patch.dict(os.environ, EVOLAB_HOME=str(data_directory)), Server(scratch_directory) as server:
        store = Store(data_directory)
        try:
            for _ in range(kill_count):
                for spec in itertools.islice(new_specs, max(0, PENDING_JOB_COUNT - count_pending_jobs())):
                    specs.append(spec)
                    queue.submit_job(store, spec)
                time.sleep(rng.uniform(0, max_interval_seconds))
                if rng.random() < 0.2 or not (victim := _kill_random_worker(store, rng)):
                    server.kill()
                    server.start()
                    victim = "the server"
                counts[f"kills of {victim}"] += 1
            wait_until(lambda: not count_pending_jobs(), 300)
        finally:
            server.kill()
            stop_workers(data_directory)
        return dict(counts) | _audit_jobs(store, specs, finish_times)


def _kill_random_worker(store, rng):
    jobs_by_worker = {job.worker: job for job in store.list_pending_jobs() if job.state == "running"}
    live_workers = [(worker.name, process) for worker in list_workers(store) if (process := worker.process)]
    with contextlib.suppress(IndexError, psutil.Error):
        name, process = rng.choice(live_workers)
        process.kill()
        if name not in jobs_by_worker:
            return "a worker between jobs"
        return (
            "a worker in mid-job"
            if jobs_by_worker[name].progress
            else "a worker before its job's first progress"
        )
    return None


def _audit_jobs(store, specs, finish_times):
    """Count the jobs that were lost, finished twice, or differ from an uninterrupted in-memory run."""
    with contextlib.closing(sqlite3.connect(store.directory / "cache.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    counts = dict.fromkeys(["lost", "finished twice", "unlike their twin"], 0)
    for spec in specs:
        job = store.find_job(spec.id)
        if job is None or job.state != "done":
            counts["lost"] += 1
            continue
        keys = [key for key, _ in store.iter_journal(job)]
        counts["finished twice"] += finish_times[job.id] != (job.updated, job.seconds) or len(
            set(keys)
        ) < len(keys)
        counts["unlike their twin"] += _strip_cpu_seconds(store.get_final_result(job)) != _strip_cpu_seconds(
            spec.run(InMemoryContext())
        )
    return {"jobs": len(specs)} | counts


def _strip_cpu_seconds(result):
    """Return `result` without its `cpu_seconds` keys, which vary even on the work clock."""
    if isinstance(result, dict):
        return {key: _strip_cpu_seconds(value) for key, value in result.items() if key != "cpu_seconds"}
    return [_strip_cpu_seconds(value) for value in result] if isinstance(result, list | tuple) else result
