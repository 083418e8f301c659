"""Seeded simulations of coverage and of false positives. `benchmarks.calibration` runs larger ones."""

import pytest
from scipy import stats

from benchmarks import calibration

DISTRIBUTION_NAMES = list(calibration.DISTRIBUTIONS)


@pytest.mark.slow
@pytest.mark.parametrize("distribution_name", DISTRIBUTION_NAMES)
@pytest.mark.parametrize(
    ("measure", "shape"),
    [
        *((calibration.measure_tuning_coverage, shape) for shape in [(1, 6), (1, 13), (1, 50), (3, 5)]),
        *((calibration.measure_mean_coverage, (1, run_count)) for run_count in (2, 3, 5)),
        *((calibration.measure_a12_coverage, (run_count, run_count)) for run_count in (2, 3, 5)),
    ],
)
def test_interval_in_simulation_reaches_required_coverage(measure, shape, distribution_name):
    min_coverage, simulation_count = (0.85, 2_000) if distribution_name == "lognormal" else (0.9, 500)
    assert measure(calibration.DISTRIBUTIONS[distribution_name], shape, simulation_count) >= min_coverage


@pytest.mark.slow
@pytest.mark.parametrize("distribution_name", ["Bernoulli", "lognormal"])
@pytest.mark.parametrize(
    ("measure", "shape", "simulation_count"),
    [
        (calibration.measure_paired_false_positives, (1, 13), 500),
        (calibration.measure_paired_false_positives, (5, 2), 500),
        (calibration.measure_rank_sum_false_positives, (5, 30), 500),
        (calibration.measure_t_test_false_positives, (30, 30), 500),
        (calibration.measure_overall_false_positives, (2, 30), 500),
        (calibration.measure_overall_false_positives, (3, 4), 200),
        (calibration.measure_payoff_false_positives, (5, 5), 500),
    ],
)
def test_false_positive_rate_with_equal_settings_is_within_alpha(
    measure, shape, simulation_count, distribution_name
):
    """The bound is the 99th percentile of the rate that a test of level 0.05 has in `simulation_count` trials."""
    assert (
        measure(calibration.DISTRIBUTIONS[distribution_name], shape, simulation_count)
        <= stats.binom.ppf(0.99, simulation_count, 0.05) / simulation_count
    )
