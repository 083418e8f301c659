"""Load test: 30 students on one server, while a study, a tuning and a portfolio run on the same cores.

    uv run python -m benchmarks.classroom [--minutes 30]

Each simulated student views a live page for 10 to 40 s. Then they open another, view a finished result, move
Playground sliders every 1 to 4 s, or reconnect in a new tab. A response is timed from the request to the end of the
script run, which excludes browser rendering. The exit status is 1 if a goal is missed.
"""

import argparse
import asyncio
import collections
import itertools
import os
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from evolab.experiments.solve import SolveSpec
from evolab.experiments.tune import TuneSpec
from evolab.experiments.tuning_study import TuningStudySpec
from evolab.jobs import queue
from evolab.jobs.cpu_affinity import WORKER_NICENESS
from evolab.jobs.store import Store
from evolab.portfolio.settings import PortfolioSettings
from evolab.published import FUNCTIONS
from tests.dashboard.server import Server
from tests.dashboard.websocket_client import WebSocketClient
from tests.processes import start_evolab, stop_workers, wait_until

STUDENT_COUNT = 30
MEDIAN_GOAL, TAIL_GOAL = 0.3, 1.5
MAX_GROWTH_MB_PER_MINUTE, WARMUP_MINUTES = 1.0, 5
"""Memory is stable if it grows more slowly than this, after the caches' warm-up period."""
WORKER_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", WORKER_NICENESS)
FINISHED_PAGES = ("", "tune", "parameters", "specialists", "compare", "portfolio")
SLIDERS = ("population_size", "offspring_size", "crossover_points", "tournament_size")


class BackgroundLoad:
    """Three jobs that always run. Two are commands at worker priority, so that none waits in the queue."""

    def __init__(self, store):
        self._store, self._seeds = store, itertools.count(1)
        self._jobs, self._commands = {}, []
        self.final_state_counts = collections.Counter()

    def restart_finished_jobs(self):
        for page, start_job in (
            ("specialists", self._submit_study),
            ("tune", self._start_tuning),
            ("portfolio", self._start_portfolio),
        ):
            job = self._jobs.get(page) and self._store.find_job(self._jobs[page])
            if page not in self._jobs or (job and job.state in ("done", "failed", "cancelled")):
                self.final_state_counts.update([job.state] if job else [])
                self._jobs[page] = start_job(next(self._seeds))

    def has_results(self):
        jobs = list(map(self._store.find_job, self._jobs.values()))
        return all(job and self._store.get_result(job.part or job.id) for job in jobs)

    def get_links(self):
        return [f"{page}?job={job}" for page, job in self._jobs.items() if self._store.find_job(job)] + [
            "jobs"
        ]

    def stop(self):
        for command in self._commands:
            command.kill()
            command.communicate()
        stop_workers(self._store.directory)

    def _submit_study(self, seed):
        return queue.submit_job(self._store, TuningStudySpec(seed=seed)).id

    def _start_tuning(self, seed):
        return self._start_command(TuneSpec(problems=FUNCTIONS, budget=50_000, seed=seed))

    def _start_portfolio(self, seed):
        settings = PortfolioSettings("paper", max_seconds=60)
        return self._start_command(SolveSpec(problem="trap5:1000", settings=settings, seed=seed))

    def _start_command(self, spec):
        self._commands.append(start_evolab(*spec.iter_arguments(), "--seed", spec.seed, "--threads", 1))
        psutil.Process(self._commands[-1].pid).nice(WORKER_PRIORITY)
        return spec.id


async def simulate_student(number, url, load, responses, errors):
    rng = random.Random(number)
    await asyncio.sleep(rng.uniform(0, 5))
    links = load.get_links()
    tab = WebSocketClient(url, responses, errors)
    await tab.open(links[number % len(links)])
    try:
        await asyncio.sleep(rng.uniform(0, 40))
        while True:
            action = rng.choices(("look", "play", "leave", "stay"), (2, 2, 1, 3))[0]
            if action == "look":
                await tab.navigate_to(rng.choice(FINISHED_PAGES))
                await asyncio.sleep(rng.uniform(3, 10))
            elif action == "play":
                await tab.navigate_to("playground")
                for _ in range(rng.randint(3, 8)):
                    await asyncio.sleep(rng.uniform(1, 4))
                    slider = tab.sliders[rng.choice(SLIDERS)]
                    await tab.set_slider(slider.label, rng.randint(int(slider.min), int(slider.max)))
            if action == "leave":
                await tab.close()
                tab = WebSocketClient(url, responses, errors)
                await tab.open(rng.choice(load.get_links()))
            else:
                await tab.navigate_to(rng.choice(load.get_links()))
            await asyncio.sleep(rng.uniform(10, 40))
    finally:
        await tab.close()


async def run_lesson(server, load, minutes, errors):
    """Simulate the students for `minutes`. Return the response timings, and the server's MB after each minute."""
    responses, megabytes, process = [], [], psutil.Process(server.process.pid)
    print("minute  answers  median s   95% s   server MB  server cores  CPU ms an answer")
    async with asyncio.TaskGroup() as group:
        tasks = [
            group.create_task(simulate_student(item, server.url, load, responses, errors))
            for item in range(STUDENT_COUNT)
        ]
        end = time.monotonic() + 60 * minutes
        while (start_time := time.monotonic()) < end:
            cpu_used, previous_count = get_cpu_seconds(process), len(responses)
            while time.monotonic() < min(end, start_time + 60):
                await asyncio.to_thread(load.restart_finished_jobs)
                await asyncio.sleep(1)
            cpu_used, seconds = (
                get_cpu_seconds(process) - cpu_used,
                [item.seconds for item in responses[previous_count:]],
            )
            megabytes.append(get_private_megabytes(process))
            median, tail = np.quantile(seconds, [0.5, 0.95])
            print(
                f"{len(megabytes):6}{len(seconds):9}{median:10.3f}{tail:8.3f}{megabytes[-1]:12.0f}"
                f"{cpu_used / (time.monotonic() - start_time):14.2f}{1000 * cpu_used / len(seconds):18.1f}",
                flush=True,
            )
        for task in tasks:
            task.cancel()
    return responses, megabytes


async def measure_bursts(server, load, errors):
    print_heading(f"All {STUDENT_COUNT} open one page at once")
    process = psutil.Process(server.process.pid)
    for link in ["", "playground", "parameters", "compare", *load.get_links()]:
        responses, cpu_used = [], get_cpu_seconds(process)
        tabs = [WebSocketClient(server.url, responses, errors) for _ in range(STUDENT_COUNT)]
        await asyncio.gather(*(tab.open(link) for tab in tabs))
        await asyncio.gather(*(tab.close() for tab in tabs))
        name = link.partition("?")[0] + (", live" if "?" in link else "") or "start"
        cpu_used = f"{1000 * (get_cpu_seconds(process) - cpu_used) / STUDENT_COUNT:8.0f} ms of CPU each"
        print_latency_row(name, [response for response in responses if response.kind == "join"], cpu_used)
        await asyncio.to_thread(load.restart_finished_jobs)


def get_private_megabytes(process):
    """Return the RSS of `process` without shared library pages, whose eviction could mask a leak."""
    memory = process.memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / 1e6


def get_cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def print_heading(title):
    print(f"\n{title:32}answers  median s   95% s  worst s")


def print_latency_row(name, responses, suffix=""):
    """Print the latency quantiles of `responses`, and return whether they meet the goals."""
    if not responses:
        return True
    median, tail, worst = np.quantile([response.seconds for response in responses], [0.5, 0.95, 1])
    print(f"{name:32}{len(responses):7}{median:10.3f}{tail:8.3f}{worst:9.3f}{suffix}", flush=True)
    return median < MEDIAN_GOAL and tail < TAIL_GOAL


def report_latency(responses):
    print_heading("The lesson")
    polls, clicks = (
        [response for response in responses if (response.kind == "poll") == poll] for poll in (True, False)
    )
    goals_met = [
        print_latency_row("all", responses),
        print_latency_row("polls", polls),
        print_latency_row("clicks, sliders and new tabs", clicks),
    ]
    for kind, page in sorted({(response.kind, response.page) for response in responses}):
        print_latency_row(
            f"  {kind} {page}",
            [response for response in responses if (response.kind, response.page) == (kind, page)],
        )
    return all(goals_met)


def report_memory(megabytes):
    steady_state = megabytes[WARMUP_MINUTES:]
    if len(steady_state) < WARMUP_MINUTES:
        print(f"Memory was not judged: a trend takes {2 * WARMUP_MINUTES} minutes or more.")
        return True
    trend = np.polyfit(range(len(steady_state)), steady_state, 1)[0]
    print(
        f"Memory after minute {WARMUP_MINUTES}: {min(steady_state):.0f} to {max(steady_state):.0f} MB, "
        f"trend {trend:+.2f} MB a minute"
    )
    return trend < MAX_GROWTH_MB_PER_MINUTE


def main(directory, minutes, with_bursts):
    os.environ["EVOLAB_HOME"] = str(directory / "home")
    load, errors = BackgroundLoad(Store()), []
    try:
        with Server(directory) as server:
            load.restart_finished_jobs()
            wait_until(load.has_results, 300)
            responses, megabytes = asyncio.run(run_lesson(server, load, minutes, errors))
            goals_met = [report_latency(responses), report_memory(megabytes)]
            if with_bursts:
                asyncio.run(measure_bursts(server, load, errors))
            errors += ["a traceback in the server's log"] * server.read_log().count("Traceback")
            errors += ["a job failed"] * load.final_state_counts["failed"]
            print(f"\nJobs finished: {load.final_state_counts['done']}. Errors: {len(errors)}")
            for error, count in collections.Counter(errors).most_common(10):
                print(f"{count:6} × {error}")
            for traceback in re.findall(r"Traceback.*\n(?: .*\n)*.*", server.read_log())[:3]:
                print(traceback)
    finally:
        load.stop()
    return all(goals_met) and not errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--bursts", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        passed = main(Path(temporary_directory), arguments.minutes, arguments.bursts)
    print("Every goal is met." if passed else "A goal is missed.")
    sys.exit(not passed)
