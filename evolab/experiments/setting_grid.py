"""Runs of every setting on every problem of a user's target, with common seeds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Integers
from evolab.experiments.target import TargetSession
from evolab.formatting import deduplicate_names
from evolab.json_types import Json
from evolab.targets.run_log import RunLog
from evolab.tuning.aggregate import impute_failed_costs
from evolab.tuning.space import Setting
from evolab.tuning.tuning import RunBatch

MAX_RUNS, MAX_CELLS = 1_000_000, 5_000
"""The limits of a run job on any target. A cell is one setting on one problem."""


class SettingGrid(NamedTuple):
    """The outcome of `evaluate_setting_grid`."""

    result: Json
    """The values, in the format of a run job's result."""
    is_imputed: NDArray[np.bool]
    """A mask of the failed runs that have no value of their own, indexed by problem, setting and run."""


def evaluate_setting_grid(
    session: TargetSession, settings: Mapping[str, Setting], seeds: Integers
) -> SettingGrid:
    """Run each of `settings` with each of `seeds` on all training and test problems.

    Unless the target has a `failure_cost`, a failed run counts as worse than every other run on its problem.
    """
    description, run_log, evaluate_batches = session
    assert isinstance(run_log, RunLog)
    problems, run_count = deduplicate_names(description.all_problems), len(seeds)
    problem_indices, seed_matrix = tuple(range(len(problems))), np.tile(seeds, (len(problems), 1))
    batches = [RunBatch("test", 0, setting, problem_indices, seed_matrix) for setting in settings.values()]
    costs, shape = np.hstack(evaluate_batches(batches)), (len(problems), len(settings), run_count)
    values = impute_failed_costs(costs).reshape(shape) * (-1 if description.maximise else 1)
    failure_counts = [
        run_log.failure_counts.count_by_problem(setting, ["test"], run_count) for setting in settings.values()
    ]
    problem_results = {
        problem: {
            "maximise": description.maximise,
            "settings": {
                name: {"best": values[row, column].tolist(), "failed": int(failure_counts[column][row])}
                for column, name in enumerate(settings)
            },
        }
        for row, problem in enumerate(problems)
    }
    result = {
        "runs": run_count,
        "seeds": seeds.tolist(),
        "settings": dict(settings),
        "problems": problem_results,
    }
    return SettingGrid(result, np.isnan(costs).reshape(shape))
