"""Tests between every two of several settings on one problem."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Reals
from evolab.stats.mann_whitney import compute_min_p_values, run_mann_whitney_tests
from evolab.stats.multiple_testing import apply_holm_correction
from evolab.stats.protocols import PAPER_PROTOCOL, ComparisonProtocol
from evolab.stats.t_test import run_two_sample_t_tests


class PairwiseTestResult(NamedTuple):
    a: str
    b: str
    p_value: float
    p_adjusted: float
    a12: float
    """The probability that a run of `a` has a lower cost than a run of `b`, with ties as half."""
    winner: str | None
    lower_mean_winner: str | None
    """The setting whose mean is significantly lower. It can differ from the rank test's `winner`."""
    has_too_few_runs: bool
    """Whether there is no winner, and samples of these sizes could not have had one even without overlapping."""


def compare_pairs(samples: Mapping[str, Reals], protocol: ComparisonProtocol) -> list[PairwiseTestResult]:
    """Test every pair of `samples` under `protocol`. Sizes may differ, and fully tied samples show no difference."""
    names = list(itertools.combinations(samples, 2))
    if not names:
        return []
    ordered = [np.sort(sample) for sample in samples.values()]
    first, second = np.triu_indices(len(ordered), 1)
    a12, rank_p_values = run_mann_whitney_tests(ordered)
    sizes = np.array([len(sample) for sample in ordered])
    has_lower_mean, mean_p_values, pooled_p_values = run_two_sample_t_tests(ordered, first, second)
    if protocol is PAPER_PROTOCOL:
        p_values = adjusted = mean_p_values = np.where(mean_p_values < 1, mean_p_values / 2, 1.0)
        is_first_better, is_too_small = has_lower_mean, np.minimum(sizes[first], sizes[second]) < 2
    else:
        p_values, min_p_values = rank_p_values, compute_min_p_values(sizes[first], sizes[second])
        is_too_small = apply_holm_correction(min_p_values) >= protocol.alpha
        # On skewed or discrete costs of unequal sample sizes, each t-test is too liberal in one direction.
        mean_p_values = np.maximum.reduce([mean_p_values, pooled_p_values, min_p_values])
        adjusted, mean_p_values, is_first_better = (
            apply_holm_correction(p_values),
            apply_holm_correction(mean_p_values),
            a12 > 0.5,
        )

    def get_winner(row: int, p_values: Reals, first_wins: NDArray[np.bool]) -> str | None:
        return names[row][0 if first_wins[row] else 1] if p_values[row] < protocol.alpha else None

    return [
        PairwiseTestResult(
            *pair,
            float(p_values[row]),
            float(adjusted[row]),
            float(a12[row]),
            get_winner(row, adjusted, is_first_better),
            get_winner(row, mean_p_values, has_lower_mean),
            bool(is_too_small[row] and min(adjusted[row], mean_p_values[row]) >= protocol.alpha),
        )
        for row, pair in enumerate(names)
    ]
