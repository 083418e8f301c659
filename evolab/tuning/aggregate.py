"""Aggregation of a setting's mean costs on several problems into one score. Lower is better."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evolab.errors import InputError, check_choice, check_number

Costs = NDArray[np.float64]

AGGREGATE_METHODS = {
    "rank": "The mean of a setting's rank on each problem: no problem's scale matters.",
    "normalised": "The mean after scaling each problem from 0, the best setting, to 1, the worst.",
    "mean": "The plain mean, as in the paper: the problem with the largest values decides.",
}


@dataclass(frozen=True)
class Aggregate:
    """A method from `AGGREGATE_METHODS` with optional problem weights. Cost arrays are by setting and problem."""

    method: str = "mean"
    weights: Sequence[float] | None = None

    def compute_normalised_weights(self, problem_count: int) -> Costs:
        """Return one weight per problem, summing to 1."""
        return (
            np.full(problem_count, 1 / problem_count)
            if self.weights is None
            else np.divide(self.weights, sum(self.weights))
        )

    def compute_score_terms(self, costs: Costs) -> Costs:
        """Return the weighted contribution of each problem (column) to the score of each setting (row)."""
        if self.method == "rank":
            costs = np.column_stack([compute_ranks(column) for column in costs.T])
        elif self.method == "normalised":
            costs = costs / 2  # The range of finite costs can exceed the largest float.
            cost_ranges = np.ptp(costs, axis=0)
            costs = (costs - costs.min(axis=0)) / np.where(cost_ranges > 0, cost_ranges, 1)
        if self.weights is None:
            return costs / costs.shape[1]
        return costs * (np.array(self.weights) / sum(self.weights))

    def compute_scores(self, costs: Costs) -> Costs:
        with np.errstate(over="ignore"):
            return self.compute_score_terms(costs).sum(axis=1).clip(-sys.float_info.max, sys.float_info.max)

    def compute_problem_shares(self, costs: Costs) -> Costs:
        """Return each problem's fraction of the summed absolute score terms."""
        magnitudes = np.abs(self.compute_score_terms(costs))
        totals = (magnitudes / (magnitudes.max() or 1)).sum(axis=0)
        return totals / totals.sum() if totals.any() else np.full(len(totals), 1 / len(totals))

    def order(self, costs: Costs, failure_rates: Costs) -> NDArray[np.intp]:
        """Return the row indices sorted by `failure_rates`, then by score, ascending. The sort is stable.

        A NaN, where every run on a problem failed, counts as that problem's worst cost.
        """
        if np.isnan(costs).any():
            costs = np.where(np.isnan(costs), np.nan_to_num(np.fmax.reduce(costs, axis=0)), costs)
        return np.lexsort((self.compute_scores(costs), failure_rates))

    def compute_normalised_scores(self, costs: Costs, failure_rates: Costs) -> Costs:
        """Return a non-negative score for each row, over the problems where its cost is not NaN.

        The term for a problem is log(1 + excess / median excess), which is scale-invariant and robust to outliers.
        `failure_rates` moves a score towards the highest score plus 1.
        """
        levels, has_cost = np.zeros_like(costs), ~np.isnan(costs)
        for column, rows in enumerate(has_cost.T):
            if (excess := costs[rows, column] - costs[rows, column].min(initial=np.inf)).any():
                levels[rows, column] = compute_levels(excess, np.median(excess[excess > 0]))
        weights = self.compute_normalised_weights(costs.shape[1])
        scores = levels @ weights / np.maximum(has_cost @ weights, 1e-300)
        return scores + failure_rates * (scores.max() + 1 - scores)


def make_aggregate(method: str, weights: Sequence[float] | None, problem_count: int) -> Aggregate:
    """Validate `method` and `weights`, and return an `Aggregate`. Equivalent arguments give equal objects."""
    check_choice("aggregate", method, AGGREGATE_METHODS)
    validated_weights = (
        None if weights is None else tuple(check_number("A weight", weight, 0) for weight in weights)
    )
    if validated_weights is not None and (
        len(validated_weights) != problem_count or not any(validated_weights)
    ):
        raise InputError(
            f"Give one weight for each of the {problem_count} problems, and at least one above 0."
        )
    if validated_weights is not None and len(set(validated_weights)) == 1:
        validated_weights = None
    check_number("The sum of the weights", sum(validated_weights or ()))
    return Aggregate("mean" if problem_count == 1 else method, validated_weights)


def impute_failed_costs(costs: Costs) -> Costs:
    """Replace each NaN in `costs` with its row's maximum plus its row's range.

    In a constant row, the absolute cost plus 1 replaces the range.
    """
    if not np.isnan(costs).any():
        return costs
    best, worst = (np.nan_to_num(ufunc.reduce(costs, axis=1, keepdims=True)) for ufunc in (np.fmin, np.fmax))
    with np.errstate(over="ignore"):
        penalty = worst + np.where(worst > best, worst - best, np.abs(worst) + 1)
    return np.where(np.isnan(costs), penalty.clip(max=sys.float_info.max), costs)


def compute_levels(excess: Costs, unit: float) -> Costs:
    """Return log(1 + `excess`/`unit`), finite even where the ratio overflows."""
    with np.errstate(over="ignore"):
        return np.log1p((excess / unit).clip(max=sys.float_info.max))


def compute_ranks(values: Costs) -> Costs:
    """Return 1-based ranks with ties averaged. SciPy's `rankdata` takes longer than a whole tuner step."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2
