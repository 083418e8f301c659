"""The benchmark's tuning tasks, and the scoring of a returned setting. Every tuner calls `Task.evaluate`."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.tuners import annealing, evolution
from evolab import published
from evolab.algorithms.ga import run_ga
from evolab.algorithms.ga_setting import GaSetting, get_parameter_ranges
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import build_problem, get_evaluation_budget, get_length
from evolab.tuning.space import Space

HELD_OUT_SEEDS = range(2**31, 2**31 + 200)
"""Held-out seeds, which no tuner uses for a run."""


@dataclass
class Task:
    space: Space
    problems: list
    algorithm: Callable
    call_count: int = 0
    seconds: float = 0.0

    def evaluate(self, values, problem, seed):
        start = time.process_time()
        cost = self.algorithm(values, problem, seed)
        self.call_count += 1
        self.seconds += time.process_time() - start
        return cost

    def compute_score(self, values):
        """Return the mean cost of 200 held-out runs. With several problems, return the geometric mean of the means."""
        means = [
            np.mean([self.algorithm(values, problem, seed) for seed in HELD_OUT_SEEDS])
            for problem in self.problems
        ]
        return float(np.exp(np.log(means).mean()))


def build_ga_task(functions, **problem_options):
    options = ProblemOptions(**problem_options)
    checkpoints = {name: [get_evaluation_budget(name, options)] for name in functions}

    def algorithm(values, name, seed):
        return float(
            run_ga(build_problem(name, options), GaSetting(**values), [seed], checkpoints[name]).best_values[
                0
            ]
        )

    return Task(Space(get_parameter_ranges(get_length(functions[0], options))), list(functions), algorithm)


REPORTED_TASKS = {
    **{name: build_ga_task([name]) for name in published.FUNCTIONS},
    "generalist": build_ga_task(published.FUNCTIONS),
    "evolution": Task(evolution.SPACE, ["rastrigin"], evolution.run_differential_evolution),
    "annealing": Task(annealing.SPACE, [50], annealing.run_annealing),
}
_SMALL = {"suite": "shifted", "dimensions": 7, "gene_bits": 12, "evaluations": 3_000}
DEVELOPMENT_TASKS = {
    **{name: build_ga_task([name], **_SMALL) for name in published.FUNCTIONS},
    "generalist": build_ga_task(published.FUNCTIONS, **_SMALL),
    "evolution": Task(evolution.SPACE, ["rosenbrock"], evolution.run_differential_evolution),
    "evolution 2": Task(evolution.SPACE, ["griewank"], evolution.run_differential_evolution),
    "annealing": Task(annealing.SPACE, [30], annealing.run_annealing),
}
"""The default tuner's constants were chosen on these, with tuning seeds from 100 on."""
