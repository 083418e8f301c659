"""Student's t-tests: of one mean, of paired samples, and of independent samples."""

import math

import numpy as np
import scipy
from numpy.typing import NDArray

from evolab.arrays import Integers, Reals
from evolab.stats.moments import compute_means, compute_power_of_two_scales, compute_standard_deviations


def run_one_sample_t_test(
    mean: float, standard_error: float, degrees_of_freedom: float
) -> tuple[float, float]:
    """Return the one-sided p-values for a true mean below 0 and above 0. Both are 0.5 if `standard_error` is NaN.

    Each tail is computed separately, because 1 minus the larger one has no digits below 1e-16.
    """
    if math.isnan(standard_error) or mean == 0:
        return 0.5, 0.5
    statistic = mean / standard_error if standard_error else math.copysign(math.inf, mean)
    p_below, p_above = scipy.special.stdtr(degrees_of_freedom, [statistic, -statistic]).tolist()
    return p_below, p_above


def run_paired_t_tests(costs: Reals) -> Reals:
    """Return the two-sided p-value of each column of `costs` against the one with the lowest mean. Rows are paired."""
    pair_count = len(costs)
    differences = costs - costs[:, [costs.mean(axis=0).argmin()]]
    means, standard_errors = differences.mean(axis=0), differences.std(axis=0, ddof=1) / np.sqrt(pair_count)
    t_statistics = np.divide(
        means, standard_errors, out=np.where(means > 0, np.inf, 0.0), where=standard_errors > 0
    )
    return _compute_two_sided_p_values(t_statistics, pair_count - 1)


def run_two_sample_t_tests(
    samples: list[Reals], first: Integers, second: Integers
) -> tuple[NDArray[np.bool], Reals, Reals]:
    """Return whether the first mean is the lower, and the two-sided p-values of Welch's and of the pooled t-test.

    `first` and `second` index each pair of the sorted `samples`. The pooled test has a continuity correction for
    discrete values. The p-value is 1 for a sample of one run, and for equal constants.
    """
    # Quartered, any two differences have a finite sum. Subtracting an origin keeps the digits of close values.
    samples = [sample / 4 for sample in samples]
    origins, sizes = (
        np.array([sample[0] for sample in samples]),
        np.array([len(sample) for sample in samples]),
    )
    means = np.array([compute_means(sample - sample[0]) for sample in samples])
    deviations = np.array([compute_standard_deviations(sample) for sample in samples])
    mean_differences = (origins[first] - origins[second]) + (means[first] - means[second])
    scales = compute_power_of_two_scales(np.maximum(deviations[first], deviations[second]))
    first_sizes, second_sizes = sizes[first], sizes[second]
    first_variances, second_variances = (deviations[first] / scales) ** 2, (deviations[second] / scales) ** 2
    steps = np.array([_find_lattice_step(sample) for sample in samples])
    corrections = np.maximum(steps[first], steps[second]) * (1 / first_sizes + 1 / second_sizes) / 2

    def compute_p_values(distances: Reals, gap_variances: Reals, degrees_of_freedom: Reals) -> Reals:
        p_values = _compute_two_sided_p_values(
            distances / scales / np.sqrt(gap_variances), degrees_of_freedom
        )
        return np.where(np.minimum(first_sizes, second_sizes) > 1, np.nan_to_num(p_values, nan=1.0), 1.0)

    with np.errstate(all="ignore"):
        first_terms, second_terms = first_variances / first_sizes, second_variances / second_sizes
        welch_variances = first_terms + second_terms
        welch_freedom = welch_variances**2 / (
            first_terms**2 / (first_sizes - 1) + second_terms**2 / (second_sizes - 1)
        )
        pooled_freedom = first_sizes + second_sizes - 2.0
        squares = (first_sizes - 1) * first_variances + (second_sizes - 1) * second_variances
        pooled_variances = squares / pooled_freedom * (1 / first_sizes + 1 / second_sizes)
        return (
            mean_differences < 0,
            compute_p_values(
                np.abs(mean_differences), welch_variances, np.nan_to_num(welch_freedom, nan=1.0)
            ),
            compute_p_values(
                (np.abs(mean_differences) - corrections).clip(0), pooled_variances, pooled_freedom
            ),
        )


def _find_lattice_step(sample: Reals) -> float:
    """Return the smallest gap between distinct values of a sorted `sample` with ties. Without either, return 0."""
    gaps = np.diff(sample)
    return float(gaps[gaps > 0].min()) if gaps.any() and not gaps.all() else 0.0


def _compute_two_sided_p_values(absolute_t_statistics: Reals, degrees_of_freedom: Reals | int) -> Reals:
    return 2 * scipy.special.stdtr(degrees_of_freedom, -absolute_t_statistics)
