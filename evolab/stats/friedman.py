"""Friedman's test of settings that are ranked within blocks, and Conover's post-hoc comparisons."""

import math
from collections import Counter

import numpy as np
import scipy
from numpy.typing import NDArray

from evolab.arrays import Reals

_PERMUTATION_COUNT = 9_999
_MAX_PERMUTED_RANK_COUNT = 600
_MIN_EXCEEDANCE_COUNT = 5
"""With fewer permutations as extreme as the data, their share is too coarse an estimate of the p-value."""


def compute_centred_ranks(costs: Reals) -> Reals:
    """Rank the settings (rows) of `costs` within each block (column), and subtract the mean rank."""
    return scipy.stats.rankdata(costs, axis=0) - (len(costs) + 1) / 2


def run_friedman_test(costs: Reals) -> float:
    """Return the p-value of `costs`, by setting and block.

    It is a seeded permutation test's, or the chi-squared one for a large table or an extreme result.
    """
    untied_costs = costs[:, (costs != costs[0]).any(axis=0)]
    if not untied_costs.size:
        return 1.0
    ranks = compute_centred_ranks(untied_costs)
    p_value = _compute_chi_squared_p_value(ranks)
    if ranks.size <= _MAX_PERMUTED_RANK_COUNT:
        exceedance_count = int((_permute_statistic(ranks) >= _compute_statistic(ranks)).sum())
        estimate = (exceedance_count + 1) / (_PERMUTATION_COUNT + 1)
        p_value = estimate if exceedance_count >= _MIN_EXCEEDANCE_COUNT else min(p_value, estimate)
    return max(p_value, _compute_agreement_probability(ranks))


def run_conover_test(costs: Reals, alpha: float) -> NDArray[np.bool]:
    """Return a mask of the settings that are worse than the best at level `alpha`.

    `costs` is indexed by setting and block, and must differ within a block. The mask is all false unless Friedman's
    test, in its chi-squared approximation, is significant.
    """
    setting_count, block_count = costs.shape
    ranks = compute_centred_ranks(costs)
    if _compute_chi_squared_p_value(ranks) >= alpha:
        return np.zeros(setting_count, bool)
    rank_sums, degrees_of_freedom = ranks.sum(axis=1), (block_count - 1) * (setting_count - 1)
    variance = 2 * (block_count * (ranks**2).sum() - _compute_statistic(ranks)) / degrees_of_freedom
    critical_difference = scipy.special.stdtrit(degrees_of_freedom, 1 - alpha / 2) * np.sqrt(variance)
    return rank_sums - rank_sums.min() > critical_difference


def _compute_statistic(ranks: Reals) -> float:
    """Return the sum of the settings' squared sums of centred `ranks`."""
    return float((ranks.sum(axis=1) ** 2).sum())


def _compute_chi_squared_p_value(ranks: Reals) -> float:
    """Return the asymptotic p-value of the centred `ranks`, corrected for ties."""
    degrees_of_freedom = len(ranks) - 1
    chi_squared = degrees_of_freedom * _compute_statistic(ranks) / (ranks**2).sum()
    return float(scipy.special.chdtrc(degrees_of_freedom, chi_squared))


def _permute_statistic(ranks: Reals) -> Reals:
    """Return `_compute_statistic` for each random permutation of the centred `ranks` within blocks."""
    generator = np.random.default_rng(0)
    rank_sums = np.zeros((_PERMUTATION_COUNT, len(ranks)))
    for column in ranks.T:
        rank_sums += generator.permuted(np.broadcast_to(column, rank_sums.shape), axis=1)
    return (rank_sums**2).sum(axis=1)


def _compute_agreement_probability(ranks: Reals) -> float:
    """Return a lower bound on the p-value: the probability of these rankings, up to a relabelling of the settings."""
    log_counts = [
        math.lgamma(len(column) + 1) - sum(math.lgamma(ties + 1) for ties in Counter(column).values())
        for column in ranks.T.tolist()
    ]
    return math.exp(max(log_counts) - sum(log_counts))
