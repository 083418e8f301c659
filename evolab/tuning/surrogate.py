"""The surrogate model of each setting's mean cost on each problem."""

import functools
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

from evolab.arrays import Reals
from evolab.tuning.aggregate import Costs, compute_levels, compute_ranks
from evolab.tuning.encoding import SettingEncoder
from evolab.tuning.gaussian_process import Posterior, Prior, TrainingData
from evolab.tuning.history import Trial

ELITE_SHARE, MIN_ELITE_SIZE = 1 / 8, 4
_FIT_SAMPLE_SIZE, _INITIAL_FIT_STEP_COUNT, _FIT_STEP_COUNT = 200, 15, 3
_MAX_POINT_COUNT = 1_400
"""A refit takes cubic time in the point count. Above this, the best points and a sample of the rest are used."""
_MAX_LEVEL = 30.0
_PENALTY_GAP, _MODELLED_PENALTY_GAP = 1e6, 30.0
_MAX_RESIDUAL = 1.0
"""In standard deviations of all levels."""
_FULL_OUTLIER_WEIGHT_POINT_COUNT = 600
"""With fewer points, rare outliers cannot be learned, and get a reduced weight."""


class _Observation(NamedTuple):
    setting_index: int
    problem_index: int
    seed_group: int
    run_count: int
    cost: float
    failure_rate: float


class Surrogate:
    """A Gaussian process on levels, log(1 + (cost − minimum)/unit), which are nearly linear among good settings.

    Ranks or logarithms would favour settings with a low median and rare very high costs. A problem's unit follows
    its best settings' excess over its minimum cost, so the model is scale-invariant.
    """

    def __init__(self, encoder: SettingEncoder, problem_count: int, random: np.random.Generator) -> None:
        self._random = random
        self._prior = Prior(encoder.parameter_indices, problem_count)
        self._observations: list[_Observation] = []
        self._min_costs, self._cost_units = np.full((2, problem_count), np.nan)
        self._level_mean, self._level_deviation = 0.0, 1.0
        self.posterior: Posterior
        self.means = np.empty((0, problem_count))
        """The posterior means of the standardised levels, by setting and problem."""
        self.is_contradicted = np.empty(0, bool)
        """For each setting: whether its own runs were far worse than `means`, as just beyond a discontinuity."""

    def add_observation(self, trial: Trial, costs: Costs) -> None:
        """Record the mean and failure rate of `costs`. `trial` must be on one problem."""
        successful_costs = costs[~np.isnan(costs)]
        cost, failure_rate = (
            successful_costs.mean() if len(successful_costs) else np.nan,
            1 - len(successful_costs) / costs.size,
        )
        group = int(trial.seed_indices[0, 0])
        self._observations.append(
            _Observation(trial.setting_index, trial.problem_indices[0], group, costs.size, cost, failure_rate)
        )

    def refit_model(
        self,
        features: Reals,
        is_unreliable: NDArray[np.bool] | None = None,
        is_sporadic: NDArray[np.bool] | None = None,
    ) -> None:
        """Refit the model. Each argument has a row for each setting.

        All runs of an unreliable setting count as failed. The failed runs of a sporadic one are ignored.
        """
        setting_indices, problem_indices, seed_groups, run_counts, costs, failure_rates = map(
            np.array, zip(*self._observations, strict=True)
        )
        if is_sporadic is not None and not np.isnan(costs).all():
            failure_rates[is_sporadic[setting_indices]] = 0
            is_used = ~(is_sporadic[setting_indices] & np.isnan(costs))
            setting_indices, problem_indices, seed_groups, run_counts, costs, failure_rates = (
                column[is_used]
                for column in (
                    setting_indices,
                    problem_indices,
                    seed_groups,
                    run_counts,
                    costs,
                    failure_rates,
                )
            )
        if is_unreliable is not None:
            costs[is_unreliable[setting_indices]], failure_rates[is_unreliable[setting_indices]] = np.nan, 1
        is_first_fit = not len(self.means)
        predicted_costs = (
            np.nan_to_num(costs, nan=np.inf)
            if is_first_fit
            else self._predict_from_previous_fit(features)[setting_indices, problem_indices]
        )
        levels, rank_fractions = np.zeros((2, len(costs)))
        for problem in np.unique(problem_indices):
            rows = np.flatnonzero(problem_indices == problem)
            rank_fractions[rows] = compute_ranks(predicted_costs[rows]) / len(rows)
            if len(rows := rows[~np.isnan(costs[rows])]):
                levels[rows] = self._compute_problem_levels(problem, costs[rows], predicted_costs[rows])
        levels += failure_rates * (levels.max() + 1 - levels)
        self._level_mean, self._level_deviation = levels.mean(), levels.std() or 1.0
        training_data = TrainingData(
            features[setting_indices],
            problem_indices,
            seed_groups,
            run_counts,
            (levels - self._level_mean) / self._level_deviation,
        )
        selected_rows = np.arange(len(costs))
        if len(selected_rows) > _MAX_POINT_COUNT:
            is_best = rank_fractions.argsort(kind="stable").argsort() < _MAX_POINT_COUNT * 3 // 4
            selected_rows = (self._random.random(len(selected_rows)) - is_best).argsort()[:_MAX_POINT_COUNT]
        self._prior.fit(
            training_data.select_rows(self._random.permutation(selected_rows)[:_FIT_SAMPLE_SIZE]),
            _INITIAL_FIT_STEP_COUNT if is_first_fit else _FIT_STEP_COUNT,
        )
        self.posterior = Posterior(self._prior, training_data.select_rows(selected_rows))
        self.means = np.empty((len(features), self._prior.problem_count))
        self.means[setting_indices[selected_rows]] = self.posterior.predict_means(
            self.posterior.training_kernel_matrix
        )
        # Clip settings outside the training data at the median, so that a poor one cannot rank first.
        excluded_indices = np.setdiff1d(np.arange(len(features)), setting_indices[selected_rows])
        median_means = np.median(self.means[setting_indices[selected_rows]], axis=0)
        for chunk in np.array_split(excluded_indices, 1 + len(excluded_indices) // _MAX_POINT_COUNT):
            self.means[chunk] = self.posterior.predict_means(
                self.posterior.compute_kernel_matrix(features[chunk])
            ).clip(min=median_means)
        residuals = training_data.values - self.means[setting_indices, problem_indices] - _MAX_RESIDUAL
        self.is_contradicted = np.bincount(setting_indices, residuals, len(features)) > 0

    def predict_costs(self) -> Costs:
        """Return `means` converted to costs, with NaN on a problem without a successful run."""
        levels = (self.means * self._level_deviation + self._level_mean).clip(0, _MAX_LEVEL)
        return self._min_costs + self._cost_units * np.expm1(levels)

    def compute_scores(self, means: Reals, weights: Reals) -> Reals:
        """Return the level of the `weights`-weighted mean of the relative costs of `means`.

        A mean of levels would favour specialists over generalists.
        """
        return np.log(self.compute_relative_costs(means) @ weights) / self._level_deviation

    def compute_score_sensitivities(self, weights: Reals) -> Reals:
        """Return the derivative of the best score with respect to each problem's level, normalised to sum to 1."""
        sensitivities = (
            self.compute_relative_costs(self.means[self.compute_scores(self.means, weights).argmin()])
            * weights
        )
        return sensitivities / sensitivities.sum()

    def compute_cost_scales(self) -> Reals:
        """Return, for each problem, the cost that corresponds to a relative cost of 1."""
        return np.nan_to_num(self.predict_costs().min(axis=0) - self._min_costs + self._cost_units)

    def compute_relative_costs(self, means: Reals) -> Reals:
        """Convert the levels `means` to costs relative to each problem's best setting, which has 1."""
        return np.exp(self._level_deviation * (means - self.means.min(axis=0)))

    def _predict_from_previous_fit(self, features: Reals) -> Reals:
        """Return every setting's means under the previous fit, which are independent of the newest runs' noise."""
        return np.vstack(
            [
                self.means,
                self.posterior.predict_means(
                    self.posterior.compute_kernel_matrix(features[len(self.means) :])
                ),
            ]
        )

    def _compute_problem_levels(self, problem_index: int, costs: Costs, predicted_costs: Reals) -> Reals:
        excess = _reduce_penalties(costs - costs.min())
        unit = _compute_cost_unit(excess[predicted_costs.argsort(kind="stable")]) if excess.any() else 0.0
        self._min_costs[problem_index], self._cost_units[problem_index] = costs.min(), unit
        return compute_levels(excess, unit or 1).clip(max=_MAX_LEVEL)


def _reduce_penalties(excess: Reals) -> Reals:
    """Shrink the highest gap of a factor over `_PENALTY_GAP` in `excess`, preserving the order.

    A penalty such as 1e300 would otherwise set the unit, and make all other costs indistinguishable.
    """
    distinct = np.unique(excess[excess > 0])
    if not len(gaps := np.flatnonzero(distinct[1:] > _PENALTY_GAP * distinct[:-1])):
        return excess
    regular, penalty = distinct[gaps[-1] : gaps[-1] + 2]
    reduced = _MODELLED_PENALTY_GAP * regular * (1 + compute_levels((excess - penalty).clip(min=0), penalty))
    return np.where(excess > regular, reduced, excess)


def _compute_cost_unit(excess: Reals) -> float:
    """Return a problem's cost unit from `excess`, which is sorted by predicted cost.

    It is the maximum of the elite's mean; a low quantile, in case the whole elite has the minimum cost; and the
    size-weighted mean of the best third, which gives the rare outliers of good settings their full weight.
    """
    elite, best_third = (
        excess[: max(MIN_ELITE_SIZE, int(share * len(excess)))] for share in (ELITE_SHARE, 1 / 3)
    )
    size_weighted_mean = best_third / best_third.sum() @ best_third if best_third.any() else 0.0
    outlier_weight = min(1, len(excess) / _FULL_OUTLIER_WEIGHT_POINT_COUNT) ** 2
    return float(
        max(elite.mean(), np.quantile(excess[excess > 0], 0.05), outlier_weight * size_weighted_mean)
    )


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Return a context that limits BLAS to one thread. More threads change rounding and are no faster here."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


@functools.cache
def _get_threadpool_controller() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController()
