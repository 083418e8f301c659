"""Parameter importance, estimated from a tuning's tested settings and their normalised scores."""

import math
from collections.abc import Sequence

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.json_types import Json
from evolab.tuning.encoding import SettingEncoder
from evolab.tuning.gaussian_process import Posterior, Prior, TrainingData
from evolab.tuning.space import Setting, Space
from evolab.tuning.summary import parse_parameter_summary
from evolab.tuning.surrogate import limit_blas_threads

_FIT_STEP_COUNT, _FIT_SAMPLE_SIZE = 25, 200
_MIN_T_STATISTIC = 2.5
_DECISIVE_ERROR_RATIO = 5
"""A t statistic stays small if a few settings hold the whole increase, however large that is."""
_MIN_ERROR_INCREASE = 1e-4
"""As a fraction of the variance of the normalised scores."""
_MAX_UNEXPLAINED_VARIANCE = 0.1
"""A model with a larger mean squared leave-one-out error is refitted to compressed scores."""


def compute_importance(
    space: Space, settings: Sequence[Setting], normalised_scores: Reals
) -> dict[str, float]:
    """Return each parameter's permutation importance, as a fraction of the variance of `normalised_scores`.

    It is 0 for a parameter that `_select_parameters` eliminates. A search correlates the parameters that have no
    effect with those that have one, and only the error on held-out settings separates the two.
    """
    importances = dict.fromkeys(space.parameters, 0.0)
    if len(settings) < 2 or not np.ptp(normalised_scores):
        return importances
    encoder, random, names = SettingEncoder(space), np.random.default_rng(0), list(importances)
    positions = np.array([space.encode_setting(setting) for setting in settings])
    features = encoder.encode_features(np.nan_to_num(positions), ~np.isnan(positions))
    with limit_blas_threads():
        prior, training_data = _fit_prior(encoder.parameter_indices, features, normalised_scores, random)
        if (
            _compute_squared_errors(prior, training_data, range(len(names))).mean()
            > _MAX_UNEXPLAINED_VARIANCE
        ):
            prior, training_data = _fit_prior(
                encoder.parameter_indices, features, _compress_upper_tail(normalised_scores), random
            )
        selected = _select_parameters(prior, training_data, len(names))
        features = features * np.isin(encoder.parameter_indices, selected)
        model = Posterior(prior, training_data._replace(features=features))
        fitted = model.predict_means(model.training_kernel_matrix)
        for index in selected:
            shuffled = np.where(encoder.parameter_indices == index, random.permutation(features), features)
            change = model.predict_means(model.compute_kernel_matrix(shuffled)) - fitted
            importances[names[index]] = min(1.0, float((change**2).mean() / 2))
    return importances


def compute_summary_importance(summary: Json) -> dict[str, float]:
    """Return `compute_importance` for a tuning's `summary`, using ranks if it stores no normalised scores."""
    sample = summary.get("trials") or summary["sample"]
    space = Space({entry["name"]: parse_parameter_summary(entry) for entry in summary["parameters"]})
    normalised_scores = np.array(
        [entry["standing" if "standing" in entry else "rank"] for entry in sample], float
    )
    return compute_importance(space, [entry["parameters"] for entry in sample], normalised_scores)


def _compress_upper_tail(normalised_scores: Reals) -> Reals:
    """Map to [0, 1), with the median at 0.5.

    After a search has converged, a few early settings hold most of the variance of noisy scores. Their errors
    would dominate the t statistic and hide an effect of any size. Noise-free scores are not compressed, because
    the result is too steep at the optimum for the model.
    """
    excess = normalised_scores - normalised_scores.min()
    return excess / (excess + np.median(excess[excess > 0]))


def _fit_prior(
    parameter_indices: Integers, features: Reals, normalised_scores: Reals, random: np.random.Generator
) -> tuple[Prior, TrainingData]:
    setting_count = len(normalised_scores)
    values = (normalised_scores - normalised_scores.mean()) / normalised_scores.std()
    training_data = TrainingData(
        features,
        np.zeros(setting_count, np.int64),
        np.arange(setting_count),
        np.ones(setting_count, np.int64),
        values,
    )
    prior = Prior(parameter_indices, 1)
    for _ in range(_FIT_STEP_COUNT):
        prior.fit(training_data.select_rows(random.permutation(setting_count)[:_FIT_SAMPLE_SIZE]), 1)
    return prior, training_data


def _select_parameters(prior: Prior, training_data: TrainingData, parameter_count: int) -> list[int]:
    """Return the indices of the parameters whose removal significantly raises the error, by backward elimination.

    Correlated parameters substitute for each other, so that each can be insignificant in the full model. Each round
    therefore removes only the weaker half of the insignificant ones.
    """
    selected = list(range(parameter_count))
    while selected:
        errors = _compute_squared_errors(prior, training_data, selected)
        statistics = {}
        for index in selected:
            others = [other for other in selected if other != index]
            statistics[index] = _compute_statistic(
                _compute_squared_errors(prior, training_data, others), errors
            )
        insignificant = [index for index in selected if statistics[index] < _MIN_T_STATISTIC]
        if not insignificant:
            # An overfitted model can depend on a parameter and still predict worse than the mean.
            return selected if _compute_statistic(training_data.values**2, errors) >= _MIN_T_STATISTIC else []
        insignificant.sort(key=statistics.__getitem__)
        removed = insignificant[: max(1, len(insignificant) // 2)]
        selected = [index for index in selected if index not in removed]
    return []


def _compute_squared_errors(
    prior: Prior, training_data: TrainingData, parameter_indices: Sequence[int]
) -> Reals:
    """Return the squared leave-one-out errors of a model restricted to `parameter_indices`."""
    features = training_data.features * np.isin(prior.parameter_indices, parameter_indices)
    return Posterior(prior, training_data._replace(features=features)).compute_leave_one_out_errors() ** 2


def _compute_statistic(reduced_errors: Reals, errors: Reals) -> float:
    """Return the paired t statistic of the increase from `errors` to `reduced_errors`.

    A negligible mean increase is returned as it is, so that it is insignificant but can still be ordered.
    """
    increases = reduced_errors - errors
    if (mean := float(increases.mean())) <= _MIN_ERROR_INCREASE:
        return mean
    if reduced_errors.mean() > _DECISIVE_ERROR_RATIO * errors.mean():
        return math.inf
    return mean / max(float(increases.std()) / len(increases) ** 0.5, 1e-12)
