"""A Gaussian process over settings, with random effects for problems and seeds.

The kernel is Matérn 3/2 with one length scale per parameter, plus an additive Fourier kernel on single features,
which generalises across choices. An observation is the sum of a component shared by all problems, a problem-specific
component, a seed effect and noise.

Equation numbers refer to Rasmussen and Williams, Gaussian Processes for Machine Learning (2006).
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from evolab.arrays import Integers, Reals

_SHARED, _PROBLEM_SPECIFIC, _SEEDS, _NOISE, _ROUGHNESS = range(-5, 0)
"""Indices of the variances, after the length scales. Unlike noise, roughness does not average out over runs."""
_PRIOR_VARIANCES, _LOG_VARIANCE_DEVIATIONS = [1, 0.1, 0.03, 0.1, 0.01], [1, 1.5, 2, 2, 1.5]
_PRIOR_LENGTH_SCALE = 0.6
_PROBLEM_OFFSET = 0.3
_LEARNING_RATE = 0.15
_JITTER = 1e-6
_BLOCK_SIZE = 32


class TrainingData(NamedTuple):
    """Observations, each the standardised mean of some runs of one setting on one problem."""

    features: Reals
    problem_indices: Integers
    seed_groups: Integers
    """Points of one group were run on the same seeds."""
    run_counts: Integers
    values: Reals

    def select_rows(self, rows: Integers) -> TrainingData:
        return TrainingData._make(column[rows] for column in self)


class _ScaledFeatures(NamedTuple):
    scaled: Reals
    squared_norms: Reals
    fourier_features: Reals


class Prior:
    """The kernel and its log hyperparameters (length scales and variances), which have normal hyperpriors."""

    def __init__(self, parameter_indices: Integers, problem_count: int) -> None:
        """Initialise at the hyperprior means. `parameter_indices` holds the parameter index of each feature."""
        self.parameter_indices, self.problem_count = parameter_indices, problem_count
        parameter_count = parameter_indices[-1] + 1
        self._hyperprior_means = np.log(
            [_PRIOR_LENGTH_SCALE * max(1, parameter_count / 6) ** 0.5] * parameter_count + _PRIOR_VARIANCES
        )
        self._hyperprior_deviations = np.array([1.0] * parameter_count + _LOG_VARIANCE_DEVIATIONS)
        self.log_hyperparameters = self._hyperprior_means.copy()
        self._adam_moments = np.zeros((2, len(self.log_hyperparameters)))
        self._step_count = 0

    def fit(self, training_data: TrainingData, step_count: int) -> None:
        """Take `step_count` Adam steps towards the maximum a posteriori hyperparameters, continuing the last fit."""
        decay = np.array([[0.6], [0.95]])
        for _ in range(step_count):
            gradient = (
                self.compute_log_likelihood_gradient(training_data)
                - (self.log_hyperparameters - self._hyperprior_means) / self._hyperprior_deviations**2
            )
            self._step_count += 1
            self._adam_moments = decay * self._adam_moments + (1 - decay) * [gradient, gradient**2]
            first_moment, second_moment = self._adam_moments / (1 - decay**self._step_count)
            self.log_hyperparameters += _LEARNING_RATE * first_moment / (np.sqrt(second_moment) + 1e-8)
            self.log_hyperparameters = self.log_hyperparameters.clip(
                self._hyperprior_means - 4 * self._hyperprior_deviations,
                self._hyperprior_means + 4 * self._hyperprior_deviations,
            )

    def compute_kernel_matrix(self, first: Reals, second: Reals) -> Reals:
        """Return the kernel between the feature rows `first` and `second`, computed in cache-sized blocks."""
        kernel_matrix = np.empty((len(first), len(second)))
        first_scaled, second_scaled = self._scale_features(first), self._scale_features(second)
        for start in range(0, len(first), _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            _evaluate_kernel(
                _ScaledFeatures(*(part[rows] for part in first_scaled)), second_scaled, kernel_matrix[rows]
            )
        return kernel_matrix

    def compute_signal_covariance(self, kernel_matrix: Reals, overlap: Reals | float) -> Reals:
        """Return the covariance of two weighted means over problems. `overlap` is the dot product of their weights."""
        shared, problem_specific = np.exp(self.log_hyperparameters[[_SHARED, _PROBLEM_SPECIFIC]])
        overlap = overlap if self.problem_count > 1 else 0.0
        covariance = kernel_matrix * (shared + problem_specific * overlap)
        covariance += 1 + _PROBLEM_OFFSET * overlap
        return covariance

    def compute_cholesky_factor(self, training_data: TrainingData, kernel_matrix: Reals) -> Reals:
        """Return the lower Cholesky factor of the covariance of `training_data`, including seed effects and noise."""
        variances = np.exp(self.log_hyperparameters)
        matrix = self.compute_signal_covariance(
            kernel_matrix,
            _compute_equality_matrix(training_data.problem_indices) if self.problem_count > 1 else 1.0,
        )
        rows, columns = np.divmod(
            np.flatnonzero(_compute_equality_matrix(training_data.seed_groups)), len(matrix)
        )
        matrix[rows, columns] += variances[_SEEDS] / training_data.run_counts[rows]
        return _compute_cholesky(matrix, variances[_NOISE] / training_data.run_counts + variances[_ROUGHNESS])

    def compute_log_likelihood_gradient(self, training_data: TrainingData) -> Reals:
        """Return the gradient of the log marginal likelihood with respect to `log_hyperparameters` (eq. 5.9)."""
        scaled_features, kernel_matrix = (
            self._scale_features(training_data.features),
            np.empty((len(training_data.values),) * 2),
        )
        decay = _evaluate_kernel(scaled_features, scaled_features, kernel_matrix)
        lower = linalg.lapack.dpotri(self.compute_cholesky_factor(training_data, kernel_matrix), lower=1)[0]
        inverse = lower + np.tril(lower, -1).T
        weights = inverse @ training_data.values
        covariance_gradient = (np.outer(weights, weights) - inverse) / 2
        same_problem_gradient = (
            covariance_gradient
            * _compute_equality_matrix(training_data.problem_indices)
            * (self.problem_count > 1)
        )
        variances, scaled = np.exp(self.log_hyperparameters), scaled_features.scaled
        pair_weights = decay * (
            variances[_SHARED] * covariance_gradient + variances[_PROBLEM_SPECIFIC] * same_problem_gradient
        )
        length_gradients = 2 * (
            pair_weights.sum(axis=1) @ scaled**2 - ((pair_weights @ scaled) * scaled).sum(axis=0)
        )
        variance_gradients = [
            np.vdot(covariance_gradient, kernel_matrix),
            np.vdot(same_problem_gradient, kernel_matrix),
            (covariance_gradient * _compute_equality_matrix(training_data.seed_groups)).sum(axis=1)
            @ (1 / training_data.run_counts),
            covariance_gradient.diagonal() @ (1 / training_data.run_counts),
            covariance_gradient.trace(),
        ]
        return np.concatenate(
            [np.bincount(self.parameter_indices, length_gradients), variances[_SHARED:] * variance_gradients]
        )

    def _scale_features(self, features: Reals) -> _ScaledFeatures:
        scaled = features * (np.sqrt(3) * np.exp(-self.log_hyperparameters[self.parameter_indices]))
        return _ScaledFeatures(
            scaled,
            (scaled**2).sum(axis=1),
            _compute_fourier_features(features) / np.sqrt(self.parameter_indices[-1] + 1),
        )


class Posterior:
    """The process conditioned on `training_data`. It is valid until its prior is refitted.

    A `kernel_matrix` argument is the result of `compute_kernel_matrix` for the query settings.
    """

    def __init__(self, prior: Prior, training_data: TrainingData) -> None:
        self._prior, self.training_data = prior, training_data
        self.training_kernel_matrix = prior.compute_kernel_matrix(
            training_data.features, training_data.features
        )
        self._cholesky_factor = prior.compute_cholesky_factor(training_data, self.training_kernel_matrix)
        self._weights = linalg.cho_solve(
            (self._cholesky_factor, True), training_data.values, check_finite=False
        )

    def compute_kernel_matrix(self, features: Reals) -> Reals:
        return self._prior.compute_kernel_matrix(features, self.training_data.features)

    def predict_means(self, kernel_matrix: Reals) -> Reals:
        """Return the posterior means by setting and problem (eq. 2.25)."""
        shared, problem_specific = np.exp(self._prior.log_hyperparameters[[_SHARED, _PROBLEM_SPECIFIC]])
        means = (shared * (kernel_matrix @ self._weights) + self._weights.sum())[:, None]
        if self._prior.problem_count == 1:
            return means
        problem_weights = self._weights[:, None] * (
            self.training_data.problem_indices[:, None] == np.arange(self._prior.problem_count)
        )
        return (
            means
            + problem_specific * (kernel_matrix @ problem_weights)
            + _PROBLEM_OFFSET * problem_weights.sum(axis=0)
        )

    def compute_covariance_cholesky(self, features: Reals, kernel_matrix: Reals, weights: Reals) -> Reals:
        """Return the Cholesky factor of the posterior covariance of the `weights`-weighted means (eq. 2.24)."""
        cross_covariance = self._prior.compute_signal_covariance(
            kernel_matrix, weights[self.training_data.problem_indices]
        )
        whitened = linalg.solve_triangular(
            self._cholesky_factor, cross_covariance.T, lower=True, check_finite=False
        )
        prior_covariance = self._prior.compute_signal_covariance(
            self._prior.compute_kernel_matrix(features, features), float(weights @ weights)
        )
        return _compute_cholesky(prior_covariance - whitened.T @ whitened, _JITTER * prior_covariance.max())

    def compute_leave_one_out_errors(self) -> Reals:
        """Return each training value minus its leave-one-out prediction (eq. 5.12)."""
        return self._weights / (linalg.lapack.dtrtri(self._cholesky_factor, lower=1)[0] ** 2).sum(axis=0)


def _evaluate_kernel(first: _ScaledFeatures, second: _ScaledFeatures, out: Reals) -> Reals:
    """Write the kernel matrix to `out`, and return the Matérn exponential factor (eq. 4.17) for the gradient."""
    np.matmul(-2 * first.scaled, second.scaled.T, out=out)
    out += first.squared_norms[:, None]
    out += second.squared_norms
    np.sqrt(np.abs(out, out=out), out=out)
    decay = np.exp(-out)
    out += 1
    out *= decay
    out += first.fourier_features @ second.fourier_features.T
    return decay


def _compute_fourier_features(features: Reals) -> Reals:
    """Return sin x, cos 2x, sin 3x and cos 4x of x = π·`features`, with decreasing amplitudes."""
    sine = np.sin(np.pi * features)
    cosine = 1 - 2 * sine**2
    return np.hstack([sine, 0.6 * cosine, 0.4 * sine * (2 * cosine + 1), 0.3 * (2 * cosine**2 - 1)])


def _compute_equality_matrix(labels: Integers) -> Any:
    return labels[:, None] == labels


def _compute_cholesky(matrix: Reals, diagonal_offset: Reals | float) -> Reals:
    """Add `diagonal_offset` to the diagonal of `matrix`, and return its lower Cholesky factor. Overwrites `matrix`."""
    matrix[np.diag_indices_from(matrix)] += diagonal_offset
    return linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
