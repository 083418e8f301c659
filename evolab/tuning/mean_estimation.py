"""Means over runs on several problems, and differences between them, with their intervals and tests."""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evolab.arrays import Integers, Reals
from evolab.stats.intervals import compute_bounds, compute_proportion_upper_bound, estimate_mean
from evolab.stats.moments import compute_means, compute_standard_deviations, normalise_rows, rescale_values
from evolab.stats.permutation import MAX_SIGN_FLIP_COUNT, compute_sign_flip_tails
from evolab.stats.t_test import run_one_sample_t_test
from evolab.tuning.aggregate import Aggregate, Costs, impute_failed_costs

ALPHA = 0.05
MIN_PAIR_COUNT = math.ceil(math.log2(2 / ALPHA))
"""The smallest number of pairs with which the paired test can reach a p-value below `ALPHA`."""
_ROUNDING_TOLERANCE = 1e-12
"""The relative error of a mean of equal costs."""
_OVERFLOW_THRESHOLD, _OVERFLOW_DIVISOR = 1e300, 8.0
"""Larger costs are divided, so that the cost imputed to a failure and the difference of two costs are finite."""


class MeanStatistics(NamedTuple):
    """An estimated mean or difference of means, with its confidence interval and a test against 0."""

    value: float
    standard_error: float
    """The standard error, or NaN if a problem has fewer than two runs."""
    degrees_of_freedom: float
    margins: tuple[float, float] = (math.nan, math.nan)
    """The distances from `value` to the bounds of `interval`."""
    permutation_tails: tuple[float, float] | None = None
    """A permutation test's p-values for a mean below 0 and above 0. If None, Student's t-test is used."""
    has_too_few_runs: bool = False
    """Whether no outcome of this number of runs could have been significant."""

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval. It is asymmetric if the costs are skewed."""
        return compute_bounds(self.value, self.margins)

    @property
    def p_value_above_zero(self) -> float:
        """The one-sided p-value for a mean above 0."""
        return self._compute_tails()[1]

    @property
    def p_value(self) -> float:
        """The two-sided p-value, from the tail on the side of `value`."""
        p_below, p_above = self._compute_tails()
        return min(1.0, 2 * (p_below if self.value < 0 else p_above))

    @property
    def verdict(self) -> str:
        """The result for a difference of costs at level `ALPHA`: "better", "worse" or "undecided"."""
        return "undecided" if self.p_value >= ALPHA else "better" if self.value < 0 else "worse"

    def _compute_tails(self) -> tuple[float, float]:
        """Return the one-sided p-values for a mean below 0 and above 0."""
        if self.permutation_tails is not None:
            return self.permutation_tails
        return run_one_sample_t_test(self.value, self.standard_error, self.degrees_of_freedom)


class NoiseEvidence(NamedTuple):
    """A tuning's other runs, which can show that a target is noisy although its validation runs are all equal."""

    repeated_costs: Sequence[Costs]
    """The costs, by problem and run, of each setting that was run repeatedly. NaN is a failed run."""
    search_means: Costs
    """The mean costs of the search, by setting and problem. NaN is a problem without a successful run."""
    search_run_counts: Integers | int = 1
    """The number of successful runs behind each of `search_means`."""

    def select_problems(self, problem_mask: NDArray[np.bool]) -> NoiseEvidence:
        """Return the evidence on the problems where `problem_mask` is true."""
        repeated_costs = [costs[problem_mask] for costs in self.repeated_costs]
        run_counts = self._broadcast_run_counts()[:, problem_mask]
        return NoiseEvidence(repeated_costs, self.search_means[:, problem_mask], run_counts)

    def estimate_half_range(self, problem_index: int, cost: float) -> tuple[float, float]:
        """Estimate half the distance by which noise could lower, and raise, a constant `cost`. 0 is no noise."""
        samples = [_drop_failures(costs[problem_index]) / 2 for costs in self.repeated_costs]
        search_means = self.search_means[:, problem_index]
        search_offsets = _drop_failures(search_means) / 2 - cost / 2
        search_offsets[np.abs(search_offsets) <= _ROUNDING_TOLERANCE * abs(cost)] = 0
        offsets = [sample - cost / 2 for sample in samples if len(sample) > 1]
        if varying := [sample for sample in offsets if sample.min() < sample.max()]:
            nearest = min(varying, key=lambda sample: abs(float(compute_means(sample))))
            half_range = float(nearest.max()) - float(nearest.min())
        elif any(sample.any() for sample in offsets) or np.count_nonzero(search_offsets == 0) < 2:
            return 0.0, 0.0
        else:
            # Every repeated run had `cost`, and so had several settings: the other costs may be discrete noise.
            # A mean of n runs shows only 1/n of one run's deviation, so each offset is multiplied by its n.
            run_counts = self._broadcast_run_counts()[~np.isnan(search_means), problem_index]
            with np.errstate(over="ignore"):
                totals = (np.abs(search_offsets) * run_counts).clip(max=sys.float_info.max)
            half_range = float(min(totals[totals > 0], default=0.0))
        observed = np.concatenate([search_offsets, *offsets])
        return half_range if (observed < 0).any() else 0.0, half_range if (observed > 0).any() else 0.0

    def _broadcast_run_counts(self) -> Integers:
        return np.broadcast_to(self.search_run_counts, self.search_means.shape)


def estimate_unweighted_mean(costs: Costs, evidence: NoiseEvidence | None = None) -> MeanStatistics:
    """Return the mean of the problems' (rows') means, without failed runs.

    Where a row is constant and `evidence` shows noise, the interval allows for a cost that the row did not sample.
    """
    samples = [_drop_failures(row) for row in costs]
    mean = MeanStatistics(*estimate_mean(samples, np.full(len(samples), 1 / len(samples))))
    if evidence is None or math.isnan(mean.standard_error):
        return mean
    lower, upper = mean.margins
    for problem_index, sample in enumerate(samples):
        if sample.min() == sample.max():
            below, above = evidence.estimate_half_range(problem_index, float(sample[0]))
            factor = 2 * compute_proportion_upper_bound(0, len(sample)) / len(samples)
            lower, upper = math.hypot(lower, factor * below), math.hypot(upper, factor * above)
    return mean._replace(margins=(lower, upper))


def estimate_difference(first: Costs, second: Costs, aggregate: Aggregate, *, paired: bool) -> MeanStatistics:
    """Return how much more `first` costs than `second`.

    If `paired`, their columns were run on the same seeds, and the test is a sign-flip permutation test. Otherwise it
    is Welch's. Unless `aggregate` is the plain mean, each problem is measured in its own standard deviation.
    """
    run_count = min(first.shape[1], second.shape[1]) if paired else None
    first, second = first[:, :run_count], second[:, :run_count]
    pooled = np.hstack([first, second])
    divisor = _OVERFLOW_DIVISOR if (np.abs(pooled) > _OVERFLOW_THRESHOLD).any() else 1.0
    pooled = impute_failed_costs(pooled / divisor)
    weights = aggregate.compute_normalised_weights(len(pooled))
    if aggregate.method != "mean":
        pooled, divisor = normalise_rows(pooled)[0], 1.0
        deviations = compute_standard_deviations(pooled)
        weights = weights / np.where(deviations > 0, deviations, 1)
    first, second = np.hsplit(pooled, [first.shape[1]])
    if paired:
        mean = _run_paired_test((first - second)[weights > 0], weights[weights > 0])
    else:
        estimate = estimate_mean(
            [*(first - pooled[:, :1]), *(second - pooled[:, :1])], np.r_[weights, -weights]
        )
        mean = MeanStatistics(*estimate, has_too_few_runs=math.isnan(estimate.standard_error))
    value, error, lower, upper = rescale_values(
        np.array([mean.value, mean.standard_error, *mean.margins]), divisor
    ).tolist()
    return mean._replace(value=value, standard_error=error, margins=(lower, upper))


def _run_paired_test(differences: Costs, weights: Reals) -> MeanStatistics:
    """Test `differences`, by problem and run. Above `MAX_SIGN_FLIP_COUNT` nonzero ones, the t-test approximates."""
    mean = MeanStatistics(
        *estimate_mean(list(differences), weights), has_too_few_runs=differences.size < MIN_PAIR_COUNT
    )
    weighted = (differences * weights[:, None]).ravel()
    if np.count_nonzero(weighted) <= MAX_SIGN_FLIP_COUNT:
        return mean._replace(permutation_tails=compute_sign_flip_tails(weighted))
    pooled_mean = MeanStatistics(*estimate_mean([weighted], np.ones(1)))
    min_tail = 0.5 ** int(np.count_nonzero(weighted))
    p_below, p_above = pooled_mean._compute_tails()
    return mean._replace(permutation_tails=(max(p_below, min_tail), max(p_above, min_tail)))


def _drop_failures(costs: Reals) -> Reals:
    return costs[~np.isnan(costs)]
