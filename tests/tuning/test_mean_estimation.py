import sys

import numpy as np
import pytest
from scipy import stats

from evolab.tuning.aggregate import Aggregate
from evolab.tuning.mean_estimation import (
    MeanStatistics,
    NoiseEvidence,
    estimate_difference,
    estimate_unweighted_mean,
)

RANDOM = np.random.default_rng(0)
FIRST, SECOND = RANDOM.normal(0, 1, (1, 12)), RANDOM.normal(0.8, 2, (1, 12))


def test_unpaired_difference_on_one_problem_matches_welch():
    expected = stats.ttest_ind(FIRST[0], SECOND[0, :7], equal_var=False).pvalue
    assert estimate_difference(FIRST, SECOND[:, :7], Aggregate(), paired=False).p_value == pytest.approx(
        expected
    )


@pytest.mark.parametrize("decimals", [0, 9])
def test_paired_difference_on_one_problem_matches_sign_flip_enumeration(decimals):
    first, second = FIRST.round(decimals), SECOND.round(decimals)
    expected = stats.permutation_test(((first - second)[0],), np.mean, permutation_type="samples").pvalue
    assert estimate_difference(first, second, Aggregate(), paired=True).p_value == pytest.approx(
        expected, rel=0.02
    )


def test_unweighted_mean_interval_contains_student_interval():
    expected, (low, high) = (
        stats.ttest_1samp(FIRST[0], 0).confidence_interval(),
        estimate_unweighted_mean(FIRST).interval,
    )
    assert low < expected.low < expected.high < high


@pytest.mark.parametrize("sign", [-1, 1])
def test_p_value_below_1e_15_keeps_its_digits(sign):
    assert MeanStatistics(sign * 20.0, 1.0, 100).p_value == pytest.approx(
        2 * stats.t.sf(20, 100), rel=1e-9, abs=0
    )
    costs = np.random.default_rng(0).normal(sign * 0.7, 1, (1, 400))
    expected = stats.ttest_1samp(costs[0], 0).pvalue
    assert 0 < expected < 1e-15
    assert estimate_difference(costs, 0 * costs, Aggregate(), paired=True).p_value == pytest.approx(
        expected, abs=0
    )
    assert (
        estimate_difference(np.full((1, 80), sign), np.zeros((1, 80)), Aggregate(), paired=True).p_value
        == 2.0**-79
    )


@pytest.mark.parametrize(
    ("shape", "expected"), [((1, 5), True), ((1, 6), False), ((2, 2), True), ((6, 1), False)]
)
def test_paired_difference_below_min_pair_count_has_too_few_runs(shape, expected):
    difference = estimate_difference(np.full(shape, 5.6e-7), np.full(shape, 0.49), Aggregate(), paired=True)
    assert (difference.has_too_few_runs, difference.verdict) == (
        expected,
        "undecided" if expected else "better",
    )


def test_paired_difference_with_outlier_in_losing_setting_is_better():
    losing_costs = np.array([[1.0] * 12 + [1e6]])
    assert estimate_difference(np.zeros((1, 13)), losing_costs, Aggregate(), paired=True).verdict == "better"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["mean", "rank"])
@pytest.mark.parametrize("paired", [False, True])
def test_means_of_extreme_costs_are_finite(method, paired):
    extreme = sys.float_info.max
    high = np.array([[extreme] * 7 + [extreme / 2], [extreme, np.nan] * 4, [extreme] * 8])
    low = np.array([[-extreme] * 7 + [0.5], [-extreme, 1e-300] * 4, [-extreme] * 8])
    difference = estimate_difference(low, high, Aggregate(method), paired=paired)
    assert difference.verdict == "better"
    evidence = NoiseEvidence([low, high, np.hstack([low, high])], np.vstack([low.T, high.T]))
    for mean in (
        difference,
        estimate_unweighted_mean(high, evidence),
        estimate_unweighted_mean(np.array([[extreme, -extreme]])),
    ):
        assert np.isfinite([mean.value, mean.standard_error, *mean.interval]).all()
    assert estimate_unweighted_mean(high[2:]).interval == (extreme, extreme)


@pytest.mark.parametrize(
    ("other_costs", "search_means", "expected"),
    [
        pytest.param([0, 1, 0], [0.0, 1.0], (0, 0.2471), id="a repeated setting varies"),
        pytest.param([0, 0, 0], [0.0, 0.0, 1.0], (0, 0.2471), id="only the search has another cost"),
        pytest.param([3, 3, 3], [0.0, 0.0, 3.0], (0, 0), id="noise-free with a plateau"),
        pytest.param([0, 0, 0], [0.0, 0.1, 0.7], (0, 0), id="noise-free without ties"),
    ],
)
def test_interval_of_constant_costs_has_width_only_with_noise(other_costs, search_means, expected):
    evidence = NoiseEvidence([np.array([other_costs], float)], np.array(search_means)[:, None])
    assert estimate_unweighted_mean(np.zeros((1, 13)), evidence).interval == pytest.approx(expected, abs=1e-4)


def test_interval_of_constant_costs_with_repeated_search_setting_uses_single_run_deviation():
    search_means, run_counts = np.array([[0.0], [0.0], [1.0], [1 / 20]]), np.array([[1], [1], [1], [20]])
    evidence = NoiseEvidence([np.zeros((1, 13))], search_means, run_counts).select_problems(np.array([True]))
    assert estimate_unweighted_mean(np.zeros((1, 13)), evidence).interval == pytest.approx(
        (0, 0.2471), abs=1e-4
    )


def test_difference_with_rank_aggregate_is_scale_invariant():
    first, second = (
        np.vstack([FIRST - 9, FIRST - 9, SECOND * 1e6 + 3e6]),
        np.vstack([SECOND, SECOND, FIRST * 1e6]),
    )
    verdicts = [
        estimate_difference(first, second, Aggregate(method), paired=True).verdict
        for method in ("rank", "mean")
    ]
    assert verdicts == ["better", "worse"]


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ([0.1] * 3, [0.1] * 3, "undecided"),
        ([1] * 6, [2] * 6, "better"),
        ([1] * 5, [2] * 5, "undecided"),
        ([1e160, 3e160] * 4, [3e160, 1e160] * 3 + [2e160] * 2, "undecided"),
        ([1], [2], "undecided"),
        ([1] * 6, [np.nan] * 6, "better"),
    ],
)
def test_verdict_with_constant_or_failed_costs_matches_expected(first, second, verdict):
    assert (
        estimate_difference(
            np.array([first], float), np.array([second], float), Aggregate(), paired=True
        ).verdict
        == verdict
    )
