"""Measurement of tuning scores, and their storage in CSV files to avoid recomputation."""

import csv
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.tuners.tasks import REPORTED_TASKS

STORED_SCORES_PATH = Path(__file__).with_name("stored.csv")


class Score(NamedTuple):
    tuner: str
    task: str
    budget: int
    seed: int
    score: float
    tuner_cpu_ms: float
    """The tuner's CPU time per run, excluding the run itself."""


def measure_scores(name, tuner, task_name, budgets, seed, tasks=REPORTED_TASKS):
    task = tasks[task_name]
    task.evaluate(task.space.decode_positions([0.5] * len(task.space)), task.problems[0], 0)  # JIT warm-up.
    tunings, tuner_seconds, initial_call_count = tuner(task, budgets, seed), 0.0, task.call_count
    for budget in budgets:
        start, initial_task_seconds = time.process_time(), task.seconds
        values, subprocess_seconds = next(tunings)
        tuner_seconds += (
            time.process_time() - start - (task.seconds - initial_task_seconds) + subprocess_seconds
        )
        yield Score(
            name,
            task_name,
            budget,
            seed,
            float(f"{task.compute_score(values):.6g}"),
            round(tuner_seconds * 1e3 / (task.call_count - initial_call_count), 3),
        )


def read_scores(path):
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        field_types = Score.__annotations__.values()
        return [
            Score(*(field_type(cell) for field_type, cell in zip(field_types, row, strict=True)))
            for row in list(csv.reader(file))[1:]
        ]


def append_scores(path, scores):
    rows = [*([] if path.exists() else [Score._fields]), *scores]
    with path.open("a", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
