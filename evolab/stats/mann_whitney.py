"""Mann and Whitney's test between every two of several samples.

The normal approximation is vectorised over all pairs. A pair with a small sample or heavy ties is then tested exactly.
"""

import math

import numpy as np
import scipy

from evolab.arrays import Integers, Reals
from evolab.stats.permutation import compute_rank_sum_tails

_MAX_SMALL_SAMPLE_SIZE = 8
_MIN_HEAVY_TIE_SHARE = 0.02
"""The share of the ranks' variance that ties remove: 0.02 is seven equally frequent values, or one tie of 27%."""
_MAX_OPERATIONS_SMALL, _MAX_OPERATIONS_TIED = 8_000_000, 1_000_000
"""The cost limit of one exact test, for a small sample and for heavy ties between larger ones."""


def run_mann_whitney_tests(samples: list[Reals]) -> tuple[Reals, Reals]:
    """Return A12 and the two-sided p-value for each pair of the sorted `samples`, in `np.triu_indices` order."""
    first, second = np.triu_indices(len(samples), 1)
    sizes = np.array([len(sample) for sample in samples])
    min_sizes, max_sizes = np.sort([sizes[first], sizes[second]], axis=0)
    wins, ties = _count_wins_and_ties(samples)
    pair_counts, total_sizes = min_sizes * max_sizes, (min_sizes + max_sizes).astype(float)
    distances, tie_shares = np.abs(wins - pair_counts / 2), ties / (total_sizes**3 - total_sizes)
    is_small, is_tied = min_sizes <= _MAX_SMALL_SAMPLE_SIZE, tie_shares >= _MIN_HEAVY_TIE_SHARE
    continuity_corrections, exact_p_values = np.full(len(first), 0.5), np.full(len(first), np.nan)
    for row in np.flatnonzero((is_small | is_tied) & (distances > 0)).tolist():
        tie_counts = np.unique(
            np.concatenate([samples[first[row]], samples[second[row]]]), return_counts=True
        )[1]
        max_operations = _MAX_OPERATIONS_SMALL if is_small[row] else _MAX_OPERATIONS_TIED
        exact_p_values[row] = _compute_exact_p_value(
            tie_counts, int(min_sizes[row]), distances[row], max_operations
        )
        # U moves in steps as large as the gap between adjacent midranks. For two values this is Yates's correction.
        continuity_corrections[row] = (tie_counts[1:] + tie_counts[:-1]).max() / 4
    with np.errstate(divide="ignore", invalid="ignore"):
        deviations = np.sqrt(pair_counts / 12 * (total_sizes + 1) * (1 - tie_shares))
        p_values = 2 * scipy.special.ndtr((continuity_corrections - distances) / deviations)
    p_values = np.nan_to_num(p_values, nan=1.0).clip(compute_min_p_values(min_sizes, max_sizes), 1)
    return wins / pair_counts, np.where(np.isnan(exact_p_values), p_values, exact_p_values)


def compute_min_p_values(first_sizes: Integers, second_sizes: Integers) -> Reals:
    """Return the p-values of samples of these sizes that have no ties and do not overlap."""
    return 2 / scipy.special.comb(first_sizes + second_sizes, first_sizes)


def _compute_exact_p_value(
    tie_counts: Integers, sample_size: int, distance: float, max_operations: int
) -> float:
    """Return the probability of a U at least `distance` from its mean, or NaN above `max_operations`."""
    if len(tie_counts) ** 2 > max_operations:
        return math.nan
    distribution = compute_rank_sum_tails(tuple(tie_counts.tolist()), sample_size, max_operations)
    if distribution is None:
        return math.nan
    support, tails = distribution
    return float(tails[support.searchsorted(round(2 * distance))])


def _count_wins_and_ties(samples: list[Reals]) -> tuple[Reals, Reals]:
    """Return, for each pair, U (how often the first's value is lower, with ties as half) and the tie term Σ t³ − t."""
    values, starts = np.concatenate(samples), np.cumsum([0, *map(len, samples)])[:-1]
    multiplicities = np.concatenate([_count_below_and_equal(sample, sample)[1] for sample in samples])
    within_sample_ties = np.add.reduceat(multiplicities**2 - 1, starts)
    wins, ties = [], []
    for index, sample in enumerate(samples[:-1]):
        later, offsets = slice(starts[index + 1], None), starts[index + 1 :] - starts[index + 1]
        below, equal = _count_below_and_equal(sample, values[later])
        wins.append(np.add.reduceat(below + equal / 2, offsets))
        cross_sample_ties = np.add.reduceat(3 * equal * (equal + multiplicities[later]), offsets)
        ties.append(within_sample_ties[index] + within_sample_ties[index + 1 :] + cross_sample_ties)
    return np.concatenate(wins), np.concatenate(ties)


def _count_below_and_equal(sample: Reals, values: Reals) -> tuple[Reals, Reals]:
    below = sample.searchsorted(values, "left").astype(float)
    return below, sample.searchsorted(values, "right") - below
