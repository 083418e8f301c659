"""evolab's tuners, with the peers' interface. A budget includes the validation of the winner and of a baseline."""

import functools

import numpy as np

from evolab.tuning.aggregate import make_aggregate
from evolab.tuning.budget import make_budget_plans
from evolab.tuning.registry import DEFAULT_TUNER, TUNERS
from evolab.tuning.revac_racing import RacingRevacTuner
from evolab.tuning.tuner import Task
from evolab.tuning.tuning import Tuning, iter_stages

PAPER_BUDGET = 25_000


class RacingOnlyRevacTuner(RacingRevacTuner):
    """REVAC with racing but no sharpening: a child may get the paper's 10 runs from the start."""

    def __init__(self, task, history):
        super().__init__(task, history)
        self.run_cap = 10

    def _double_run_cap(self, parents, run_limit):
        yield from ()


class SharpeningOnlyRevacTuner(RacingRevacTuner):
    """REVAC with sharpening but no racing: no child is eliminated early."""

    def _find_eliminated(self, parents, costs):
        return np.array([False])


def run_tuning(tuner, task, budget, seed):
    def evaluate_batches(batches):
        return [
            np.array(
                [
                    [task.evaluate(batch.setting, task.problems[problem], run_seed) for run_seed in seeds]
                    for problem, seeds in zip(batch.problem_indices, batch.seeds.tolist(), strict=True)
                ]
            )
            for batch in batches
        ]

    problem_count = len(task.problems)
    (plan,) = make_budget_plans(tuner.traits, [budget], problem_count)
    baseline = task.space.decode_positions([0.5] * len(task.space))
    tuning = Tuning(
        tuner,
        Task(task.space, problem_count, make_aggregate("rank", None, problem_count), plan.repeats, seed),
        baselines=[baseline],
    )
    for _ in iter_stages(tuning.execute_plan(plan), evaluate_batches):
        pass
    return tuning


def tune(tuner, task, budgets, seed):
    for budget in budgets:
        tuning = run_tuning(tuner, task, budget, seed)
        yield tuning.history.settings[tuning.winner.setting_index], 0.0


def tune_with_paper_protocol(task, budgets, seed):
    return tune(TUNERS["revac"], task, [None], seed)


EVOLAB_TUNERS = {
    "default": functools.partial(tune, TUNERS[DEFAULT_TUNER]),
    **{name: functools.partial(tune, TUNERS[name]) for name in ("frace", "revac", "revac-racing")},
    "revac, racing only": functools.partial(tune, RacingOnlyRevacTuner),
    "revac, sharpening only": functools.partial(tune, SharpeningOnlyRevacTuner),
}
