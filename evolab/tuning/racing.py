"""Racing: settings run step by step on common seeds, and significantly worse ones are eliminated."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Integers
from evolab.tuning.aggregate import Costs
from evolab.tuning.history import History, Trial
from evolab.tuning.tuner import Search


class RaceStep(NamedTuple):
    """One step of a race: `run_count` runs on each of `problem_indices`. All steps have equally many problems."""

    problem_indices: tuple[int, ...]
    run_count: int


class RaceSurvivors(NamedTuple):
    setting_indices: Integers
    costs: Costs
    """Indexed by setting, problem within the step, and run."""


EliminationTest = Callable[[Costs], NDArray[np.bool]]
"""A function from the survivors' costs to a mask of the settings to eliminate."""


def run_race(
    history: History,
    setting_indices: Sequence[int],
    steps: Iterable[RaceStep],
    find_eliminated: EliminationTest,
    run_limit: int,
    target_survivor_count: int,
) -> Search[list[RaceSurvivors]]:
    """Race `setting_indices`, and return the survivors before each elimination and at the end.

    The race ends when an elimination leaves `target_survivor_count` or fewer, `steps` is exhausted, or the next step
    would exceed `run_limit`. The first step must fit within `run_limit`.
    """
    snapshots, survivors, costs = [], np.array(setting_indices), None
    for problem_indices, run_count in steps:
        if history.runs + len(survivors) * len(problem_indices) * run_count > run_limit:
            break
        seed_indices = history.allocate_seed_indices(len(problem_indices), run_count)
        step_costs = np.array(
            (yield [Trial(index, problem_indices, seed_indices) for index in survivors.tolist()])
        )
        step_costs[history.find_in_failure_region(survivors)] = np.nan
        costs = step_costs if costs is None else np.concatenate([costs, step_costs], axis=2)
        if (is_eliminated := find_eliminated(costs)).any():
            snapshots.append(RaceSurvivors(survivors, costs))
            survivors, costs = survivors[~is_eliminated], costs[~is_eliminated]
            if len(survivors) <= target_survivor_count:
                break
    assert costs is not None
    return [*snapshots, RaceSurvivors(survivors, costs)]
