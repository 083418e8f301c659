"""The paired comparison of two settings, by failure rate first and then by cost."""

import numpy as np

from evolab.json_types import Json
from evolab.tuning.aggregate import Aggregate, Costs
from evolab.tuning.compression import compress_costs
from evolab.tuning.failures import CostSummary, compare_failure_counts
from evolab.tuning.mean_estimation import ALPHA, MIN_PAIR_COUNT, estimate_difference

_ALPHA_VETO = 0.2
"""A cheaper setting is not called better if it fails more often at this one-sided level."""


def compare_paired_costs(costs: Costs, rival_costs: Costs, aggregate: Aggregate) -> Json:
    """Compare `costs` with `rival_costs`. Both are indexed by problem and run, and equal indices share a seed.

    A significant difference in failure counts decides. Otherwise the costs do, and a pair with a failed run is
    a tie, so that setting-independent failures favour neither side.
    """
    run_count = min(costs.shape[1], rival_costs.shape[1])
    pairs = np.array([costs[:, :run_count], rival_costs[:, :run_count]])
    failure_counts, pair_count = np.isnan(pairs).sum(axis=(1, 2)), pairs[0].size
    p_more, p_fewer = compare_failure_counts(
        failure_counts, pair_count, failure_counts[::-1], pair_count
    ).tolist()
    difference = estimate_difference(*_tie_failed_pairs(pairs), aggregate, paired=True)
    verdict, p_value, criterion = difference.verdict, difference.p_value, "cost"
    failure_p_value = 2 * min(p_more, p_fewer)
    if failure_p_value < ALPHA:
        verdict, p_value, criterion = "worse" if p_more < p_fewer else "better", failure_p_value, "failures"
    elif (verdict == "better" and p_more < _ALPHA_VETO) or (verdict == "worse" and p_fewer < _ALPHA_VETO):
        verdict, p_value, criterion = "undecided", failure_p_value, "failures"
    means, rival_means = (
        CostSummary.from_costs(compress_costs(side)[None]).means for side in (costs, rival_costs)
    )
    successful_pair_count = int((~np.isnan(pairs).any(axis=0)).sum())
    return {
        "verdict": verdict,
        "p_value": p_value,
        "decided_by": criterion,
        "pairs": pair_count,
        "too_few_runs": verdict == "undecided"
        and (difference.has_too_few_runs or successful_pair_count < MIN_PAIR_COUNT),
        "problems_ahead": int((means < rival_means).sum()),
    }


def _tie_failed_pairs(pairs: Costs) -> tuple[Costs, Costs]:
    """Replace both costs of a pair with a failed run by the lowest cost on its problem."""
    lowest = np.nan_to_num(np.fmin.reduce(pairs, axis=(0, 2), keepdims=True))
    first, second = np.where(np.isnan(pairs).any(axis=0), lowest, pairs)
    return first, second
