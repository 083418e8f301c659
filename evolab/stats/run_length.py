"""Statistics of the number of evaluations that runs need to reach a target."""

import math
from collections.abc import Sequence

import numpy as np

from evolab.arrays import Reals

_PERMUTATION_COUNT = 1_999


def compute_expected_running_time(
    checkpoints: Sequence[int], success_counts: Sequence[int], run_count: int
) -> float | None:
    """Return the total evaluations of all `run_count` runs per successful run, or None if none succeeded.

    `success_counts` holds the cumulative number of runs that had reached the target at each of `checkpoints`.
    """
    if not success_counts[-1]:
        return None
    evaluation_count = (
        np.diff(success_counts, prepend=0) @ np.array(checkpoints, float)
        + (run_count - success_counts[-1]) * checkpoints[-1]
    )
    return float(evaluation_count / success_counts[-1])


def compute_expected_length(lengths: Reals, cutoff: int) -> Reals:
    """Return the expected running time along the last axis of `lengths`.

    A run longer than `cutoff` counts as an unsuccessful run of length `cutoff`.
    """
    with np.errstate(divide="ignore"):
        return np.minimum(lengths, cutoff).sum(axis=-1) / (lengths <= cutoff).sum(axis=-1)


def compare_expected_lengths(first: Reals, first_cutoff: int, second: Reals, second_cutoff: int) -> float:
    """Return the two-sided p-value of a seeded permutation test of equal expected running times.

    The statistic is the difference of their reciprocals, the successes per evaluation, which is always finite.
    """
    evaluations = np.concatenate([np.minimum(first, first_cutoff), np.minimum(second, second_cutoff)])
    successes = np.concatenate([first <= first_cutoff, second <= second_cutoff]).astype(float)
    is_first = np.arange(len(evaluations)) < len(first)
    permuted = np.random.default_rng(0).permuted(np.tile(is_first, (_PERMUTATION_COUNT, 1)), axis=1)
    assignments = np.vstack([is_first, permuted])
    first_rates, second_rates = (
        mask @ successes / (mask @ evaluations) for mask in (assignments, ~assignments)
    )
    rate_differences = first_rates - second_rates
    return (
        min(
            1.0,
            2 * float(np.mean(rate_differences * np.sign(rate_differences[0]) >= abs(rate_differences[0]))),
        )
        if rate_differences[0]
        else 1.0
    )


def compute_break_even_run_count(cost: float, length: float, rival_length: float) -> int | None:
    """Return the number of runs of `length` whose savings over `rival_length` cover `cost`, or None if none do."""
    return math.ceil(cost / (rival_length - length)) if length < rival_length else None
