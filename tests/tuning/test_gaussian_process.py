"""Tests of the Gaussian process against element-wise reference implementations of its formulas."""

import math

import numpy as np
import pytest
from scipy import stats

from evolab.tuning.gaussian_process import Posterior, Prior, TrainingData

PARAMETER_INDICES = np.array([0, 1, 1, 2])


def compute_reference_kernel(log_hyperparameters, first, second):
    distance = math.sqrt(3) * np.linalg.norm(
        (first - second) / np.exp(log_hyperparameters[PARAMETER_INDICES])
    )
    fourier_terms = [(np.sin, 1, 1), (np.cos, 2, 0.6), (np.sin, 3, 0.4), (np.cos, 4, 0.3)]
    additive_term = sum(
        amplitude**2 * basis(k * np.pi * first) @ basis(k * np.pi * second)
        for basis, k, amplitude in fourier_terms
    )
    return (1 + distance) * math.exp(-distance) + additive_term / 3


def compute_reference_signal(prior, first, second, same_problem):
    shared, problem_specific = np.exp(prior.log_hyperparameters[3:5])
    has_problem_effect = same_problem and prior.problem_count > 1
    return (
        1
        + 0.3 * has_problem_effect
        + (shared + problem_specific * has_problem_effect)
        * compute_reference_kernel(prior.log_hyperparameters, first, second)
    )


def compute_reference_covariance(prior, training_data):
    seed_variance, noise, roughness = np.exp(prior.log_hyperparameters[5:])
    rows = list(enumerate(zip(*training_data[:4], strict=True)))
    return np.array(
        [
            [
                compute_reference_signal(prior, x, y, p == q)
                + (g == h) * seed_variance / run_count
                + (i == j) * (noise / run_count + roughness)
                for j, (y, q, h, _) in rows
            ]
            for i, (x, p, g, run_count) in rows
        ]
    )


@pytest.fixture(params=[1, 3], ids=["one problem", "three"])
def prior_and_data(request):
    random = np.random.default_rng(request.param)
    prior, groups = Prior(PARAMETER_INDICES, request.param), random.integers(6, size=36)
    prior.log_hyperparameters += random.normal(0, 0.5, len(prior.log_hyperparameters))
    features = random.uniform(-0.5, 0.5, (36, 4))
    return prior, TrainingData(
        features, groups % request.param, groups, 1 + groups % 2, random.normal(size=36)
    )


def test_log_likelihood_gradient_matches_finite_differences(prior_and_data):
    prior, training_data = prior_and_data
    gradient, log_hyperparameters = (
        prior.compute_log_likelihood_gradient(training_data),
        prior.log_hyperparameters,
    )

    def compute_log_likelihood(step):
        prior.log_hyperparameters = log_hyperparameters + step
        return stats.multivariate_normal(cov=compute_reference_covariance(prior, training_data)).logpdf(
            training_data.values
        )

    steps = 1e-5 * np.eye(len(log_hyperparameters))
    assert gradient == pytest.approx(
        [(compute_log_likelihood(step) - compute_log_likelihood(-step)) / 2e-5 for step in steps], abs=1e-5
    )


def test_posterior_mean_and_covariance_match_reference(prior_and_data):
    prior, training_data = prior_and_data
    test_features, problems = np.random.default_rng(0).uniform(-0.5, 0.5, (4, 4)), range(prior.problem_count)
    weights = np.arange(1.0, prior.problem_count + 1) / sum(range(prior.problem_count + 1))
    pairs = [(x, p) for x in test_features for p in problems]
    cross_covariance = np.array(
        [
            [compute_reference_signal(prior, x, y, p == q) for y, q in zip(*training_data[:2], strict=True)]
            for x, p in pairs
        ]
    )
    gain = cross_covariance @ np.linalg.inv(compute_reference_covariance(prior, training_data))
    posterior_covariance = [
        [compute_reference_signal(prior, x, y, p == q) for y, q in pairs] for x, p in pairs
    ] - gain @ cross_covariance.T
    weight_matrix = np.kron(np.eye(4), weights)

    posterior = Posterior(prior, training_data)
    cholesky_factor = posterior.compute_covariance_cholesky(
        test_features, posterior.compute_kernel_matrix(test_features), weights
    )
    assert posterior.predict_means(posterior.compute_kernel_matrix(test_features)).ravel() == pytest.approx(
        gain @ training_data.values
    )
    assert cholesky_factor @ cholesky_factor.T == pytest.approx(
        weight_matrix @ posterior_covariance @ weight_matrix.T, abs=1e-4
    )


def test_leave_one_out_errors_match_explicit_refits(prior_and_data):
    prior, training_data = prior_and_data
    matrix, errors = compute_reference_covariance(prior, training_data), []
    for point in range(36):
        training_mask = np.arange(36) != point
        predicted = matrix[point, training_mask] @ np.linalg.solve(
            matrix[training_mask][:, training_mask], training_data.values[training_mask]
        )
        errors.append(training_data.values[point] - predicted)
    assert Posterior(prior, training_data).compute_leave_one_out_errors() == pytest.approx(errors)
