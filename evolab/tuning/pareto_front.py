"""The Pareto front among settings that were run on every problem."""

from collections.abc import Sequence

import numpy as np

from evolab.arrays import Reals
from evolab.tuning.aggregate import Costs
from evolab.tuning.mean_estimation import estimate_unweighted_mean


def find_nondominated_settings(costs: Sequence[Costs]) -> list[int]:
    """Return the indices of the Pareto-optimal settings by mean cost. Each of `costs` is by problem and run."""
    return find_pareto_indices(
        np.array([[estimate_unweighted_mean(row[None]).value for row in runs] for runs in costs])
    )


def find_pareto_indices(objectives: Reals) -> list[int]:
    """Return the indices of the non-dominated rows of `objectives`, which are minimised. NaN counts as infinity."""
    objectives = np.where(np.isnan(objectives), np.inf, objectives)
    return [
        index
        for index, row in enumerate(objectives)
        if not ((objectives <= row).all(axis=1) & (objectives < row).any(axis=1)).any()
    ]
