"""Cost summaries with failed runs, and tests for settings that fail too often to win."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc

from evolab.arrays import Integers, Reals
from evolab.tuning.aggregate import Aggregate, Costs, impute_failed_costs
from evolab.tuning.compression import compress_costs

_UNRELIABLE_ALPHA = 0.01


class CostSummary(NamedTuple):
    """Each setting's mean cost per problem (NaN without a successful run) and its failure rate."""

    means: Costs
    failure_rates: Reals

    @classmethod
    def from_costs(cls, costs: Costs) -> CostSummary:
        """Summarise `costs`, which is indexed by setting, problem and run."""
        success_counts = (~np.isnan(costs)).sum(axis=2)
        return cls.from_sums(np.nansum(costs, axis=2), success_counts, costs[0].size)

    @classmethod
    def from_sums(cls, sums: Costs, success_counts: Integers, run_counts: Integers | int) -> CostSummary:
        return cls(
            sums / np.where(success_counts, success_counts, np.nan),
            1 - success_counts.sum(axis=1) / run_counts,
        )


def find_unreliable_settings(
    failure_rates: Reals, run_counts: Integers | int, overall_rate: float
) -> NDArray[np.bool]:
    """Return which settings always failed, or significantly more often than `overall_rate`.

    `failure_rates` is measured over `run_counts` runs. Setting-independent failures must not count
    against the setting that ran most, so a rate above 0 is not enough.
    """
    failure_counts = (failure_rates * run_counts).round().astype(np.int64)
    return (failure_counts == run_counts) | (
        bdtrc(failure_counts - 1, run_counts, overall_rate) < _UNRELIABLE_ALPHA
    )


def compare_failure_counts(
    failure_counts: ArrayLike,
    run_counts: ArrayLike,
    rival_failure_counts: ArrayLike,
    rival_run_counts: ArrayLike,
) -> Reals:
    """Return the one-sided p-values for a higher failure rate than the rival's.

    This is the conditional binomial test: at equal rates, the failures divide in proportion to the run counts.
    """
    total = np.add(failure_counts, rival_failure_counts).astype(np.int64)
    share = np.divide(run_counts, np.maximum(np.add(run_counts, rival_run_counts), 1))
    return bdtrc(np.subtract(failure_counts, 1), total, share)


def select_best_setting(costs: Costs, aggregate: Aggregate) -> int:
    """Return the index of the best reliable setting in `costs`, which is indexed by setting, problem and run."""
    means, failure_rates = CostSummary.from_costs(compress_costs(costs))
    is_unreliable = find_unreliable_settings(failure_rates, costs[0].size, failure_rates.mean())
    return int(aggregate.order(impute_failed_costs(means.T).T, is_unreliable.astype(float))[0])
