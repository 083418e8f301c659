import itertools
import sys

import numpy as np
import pytest
from scipy import stats

from evolab import published
from evolab.reports.runs import build_summary_table
from evolab.stats import effects
from evolab.stats.mann_whitney import run_mann_whitney_tests
from evolab.stats.multiple_testing import apply_holm_correction
from evolab.stats.pairs import compare_pairs
from evolab.stats.protocols import MODERN_PROTOCOL, PAPER_PROTOCOL, PROTOCOLS
from evolab.stats.ranks import compare_ranks
from evolab.stats.run_length import (
    compare_expected_lengths,
    compute_break_even_run_count,
    compute_expected_length,
    compute_expected_running_time,
)


def compute_reference_a12(first, second):
    return np.mean([(a < b) + (a == b) / 2 for a, b in itertools.product(first, second)])


def enumerate_rank_sum_p_value(first, second):
    ranks = stats.rankdata(np.concatenate([first, second]))
    ranks -= ranks.mean()
    sums = np.array(list(itertools.combinations(ranks, len(first)))).sum(axis=1)
    return np.mean(np.abs(sums) >= abs(ranks[: len(first)].sum()))


@pytest.mark.parametrize("seed", range(5))
def test_compare_pairs_on_several_samples_matches_scipy(seed):
    random = np.random.default_rng(seed)
    samples = {
        name: random.poisson(mean, 40).astype(float)
        for name, mean in zip("abcd", (30, 30, 33, 45), strict=True)
    }
    for modern, paper in zip(
        compare_pairs(samples, MODERN_PROTOCOL), compare_pairs(samples, PAPER_PROTOCOL), strict=True
    ):
        first, second = samples[modern.a], samples[modern.b]
        assert modern.p_value == pytest.approx(stats.mannwhitneyu(first, second).pvalue)
        assert (
            modern.a12
            == pytest.approx(compute_reference_a12(first, second))
            == effects.compute_a12(first, second).value
        )
        one_sided = [
            stats.ttest_ind(first, second, equal_var=False, alternative=side).pvalue
            for side in ("less", "greater")
        ]
        assert first.mean() == second.mean() or paper.p_adjusted == pytest.approx(min(one_sided))
        if modern.b == "d":
            assert modern.winner == modern.lower_mean_winner == paper.winner == modern.a


@pytest.mark.parametrize("sizes", [(2, 3), (5, 40), (3000, 12), (450, 900)])
def test_compare_pairs_with_unequal_sample_sizes_matches_scipy(sizes):
    random = np.random.default_rng(1)
    first, second = (random.normal(index / 2, 1 + index, size) for index, size in enumerate(sizes))
    (paper,), effect = (
        compare_pairs({"a": first, "b": second}, PAPER_PROTOCOL),
        effects.compute_a12(first, second),
    )
    assert paper.p_value == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue / 2)
    assert effect.low <= effect.value == pytest.approx(np.less.outer(first, second).mean()) == paper.a12
    assert effect.value <= effect.high


def test_holm_correction_of_unsorted_p_values_matches_expected():
    assert apply_holm_correction(np.array([0.04, 0.01, 0.03, 0.6, 0.005])) == pytest.approx(
        [0.09, 0.04, 0.09, 0.6, 0.025]
    )


@pytest.mark.parametrize("protocol", PROTOCOLS.values())
@pytest.mark.parametrize("run_count", [1, 2, 25, 200])
def test_compare_pairs_with_tied_samples_finds_no_difference(protocol, run_count):
    (pair,) = compare_pairs({"a": np.full(run_count, 0.1), "b": np.full(run_count, 0.1)}, protocol)
    assert pair[2:7] == (1, 1, 0.5, None, None)


def test_compare_pairs_with_different_constants_finds_winner():
    samples = {"a": np.full(25, 0.2), "b": np.full(25, 0.1)}
    assert [compare_pairs(samples, protocol)[0].winner for protocol in (MODERN_PROTOCOL, PAPER_PROTOCOL)] == [
        "b",
        "b",
    ]


def test_compare_pairs_with_skewed_sample_has_different_rank_and_mean_winners():
    (pair,) = compare_pairs(
        {"skewed": np.array([0.0, 0, 0, 20] * 50), "uniform": np.linspace(1, 2, 200)}, MODERN_PROTOCOL
    )
    assert (pair.winner, pair.lower_mean_winner) == ("skewed", "uniform")


def test_paper_protocol_on_table_4_reproduces_57_entries_of_table_5():
    """This is the evidence that the paper's t-test is one-sided: a two-sided test reproduces only 51 entries."""
    standardised_sample = stats.zscore(np.arange(25.0), ddof=1)
    actual = set()
    for function in published.FUNCTIONS:
        cells = [row for row in published.read_table("tuning") if row["function"] == function]
        for pair in compare_pairs(
            {row["setting"]: row["mean"] + row["sd"] * standardised_sample for row in cells}, PAPER_PROTOCOL
        ):
            if pair.winner:
                actual.add((function, pair.winner, pair.b if pair.winner == pair.a else pair.a))
    expected = {
        tuple(row.values()) for row in published.read_table("significance") if row["function"] != "average"
    }
    assert (len(expected), len(actual & expected), len(actual - expected)) == (63, 57, 1)


@pytest.mark.parametrize("run_count", [100, 20_000])
def test_intervals_of_large_normal_samples_have_asymptotic_width(run_count):
    first, second = np.random.default_rng(1).normal(size=(2, run_count))
    (low, high), effect = effects.compute_mean_interval(first), effects.compute_a12(first, second)
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(first), rel=0.1)
    assert effect.high - effect.low == pytest.approx(2 * 1.96 / np.sqrt(6 * run_count), rel=0.1)
    assert low < first.mean() < high


@pytest.mark.parametrize("run_count", [1, 2, 30])
def test_mean_interval_of_constant_sample_is_none(run_count):
    assert effects.compute_mean_interval(np.full(run_count, 0.1)) is None


@pytest.mark.parametrize(("run_count", "includes_half"), [(1, True), (3, True), (4, False), (30, False)])
def test_a12_interval_of_separated_samples_has_width(run_count, includes_half):
    effect = effects.compute_a12(np.arange(run_count), 100.0 + np.arange(run_count))
    assert effect.low < effect.value == effect.high == 1
    assert (effect.low < 0.5) == includes_half


def test_friedman_on_small_table_matches_enumeration():
    """SciPy's chi-squared approximation gives 0.0498."""
    costs = np.array([[1.0, 2, 3], [1, 2, 3], [1, 3, 2], [1, 3, 2]]).T
    orders = np.array(list(itertools.product(itertools.permutations([1, 2, 3]), repeat=4)))
    expected = np.mean((orders.sum(axis=1) ** 2).sum(axis=1) >= (costs.sum(axis=1) ** 2).sum())
    assert 0.05 < compare_ranks(costs).p_value == pytest.approx(expected, abs=0.01)


def test_friedman_on_large_table_matches_scipy():
    costs = np.random.default_rng(0).poisson(3, (5, 200)).astype(float)
    assert compare_ranks(costs).p_value == pytest.approx(stats.friedmanchisquare(*costs).pvalue)


@pytest.mark.parametrize("setting_count", [2, 3])
def test_compare_ranks_with_all_tied_finds_no_difference(setting_count):
    assert compare_ranks(np.ones((setting_count, 40))).p_value == 1


def test_compare_ranks_with_two_settings_is_sign_test_without_ties():
    costs = np.array([[0.0] * 9 + [1] * 5, [1] * 12 + [0] * 2])
    assert compare_ranks(costs).p_value == pytest.approx(stats.binomtest(9, 11).pvalue)


@pytest.mark.parametrize(
    ("first", "second", "is_significant"),
    [
        ([10] * 30, [10] * 30, False),
        ([np.inf] * 30, [np.inf] * 30, False),
        ([1, 2, 3], [7, 8, 9], False),
        ([1, 2, 3, 4, 5], [np.inf] * 5, True),
    ],
)
def test_expected_lengths_differ_only_with_evidence(first, second, is_significant):
    p_value = compare_expected_lengths(np.array(first, float), 20, np.array(second, float), 20)
    assert (p_value < 0.05) == is_significant


def test_expected_length_with_cutoff_matches_restart_simulation():
    lengths, random = np.array([3, 8, 15, 40, np.inf]), np.random.default_rng(0)

    def simulate_restarts():
        evaluation_count = 0
        while (length := random.choice(lengths)) > 15:
            evaluation_count += 15
        return evaluation_count + length

    assert compute_expected_length(lengths, 15) == pytest.approx(
        np.mean([simulate_restarts() for _ in range(5000)]), rel=0.05
    )
    assert compute_expected_length(lengths, 2) == np.inf


@pytest.mark.parametrize(("length", "expected"), [(10, 10), (11, 12), (20, None), (np.inf, None)])
def test_break_even_run_count_for_shorter_runs_is_rounded_up(length, expected):
    assert compute_break_even_run_count(100, length, 20) == expected


def test_expected_running_time_with_unsuccessful_runs_includes_their_evaluations():
    assert compute_expected_running_time([10, 20, 30], [1, 1, 2], run_count=4) == (10 + 30 + 2 * 30) / 2
    assert compute_expected_running_time([10, 20, 30], [0, 0, 0], run_count=4) is None


@pytest.mark.parametrize("sizes", [(1, 30), (3, 3), (2, 6), (4, 9), (9, 9)])
@pytest.mark.parametrize("rate", [0.2, 1, 20])
def test_mann_whitney_with_ties_matches_enumeration(sizes, rate):
    generator = np.random.default_rng(2)
    first, second = (np.sort(generator.poisson(rate, size)).astype(float) for size in sizes)
    if min(sizes) > 8:
        first, second = first.clip(max=rate), second.clip(max=rate)
    assert run_mann_whitney_tests([first, second])[1] == pytest.approx(
        [enumerate_rank_sum_p_value(first, second)]
    )


@pytest.mark.parametrize("zero_count", [30, 3_000])
def test_one_nonzero_run_against_zeros_has_no_winner(zero_count):
    samples = {"a": np.array([0.0, 0, 0, 0, 1]), "b": np.r_[np.zeros(zero_count), np.ones(zero_count // 31)]}
    (pair,) = compare_pairs(samples, MODERN_PROTOCOL)
    expected = stats.hypergeom.sf(0, 5 + len(samples["b"]), 1 + zero_count // 31, 5)
    assert (pair.p_value, pair.winner, pair.lower_mean_winner) == (pytest.approx(expected), None, None)


def test_mann_whitney_on_large_binary_samples_has_yates_correction():
    first, second = (np.repeat([0.0, 1.0], [5_000 - count, count]) for count in (1_000, 1_080))
    expected = stats.chi2_contingency([[4_000, 1_000], [3_920, 1_080]]).pvalue
    assert run_mann_whitney_tests([first, second])[1] == pytest.approx([expected], rel=1e-3)


@pytest.mark.parametrize(
    ("run_count", "setting_count", "expected"), [(3, 2, True), (4, 2, False), (4, 3, True), (5, 3, False)]
)
def test_pair_has_too_few_runs_if_separated_samples_have_no_winner(run_count, setting_count, expected):
    samples = {str(index): 100.0 * index + np.arange(run_count) for index in range(setting_count)}
    pair = compare_pairs(samples, MODERN_PROTOCOL)[0]
    assert (pair.has_too_few_runs, pair.winner is None) == (expected, expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", PROTOCOLS.values())
def test_statistics_of_extreme_costs_are_finite(protocol):
    high = np.array([sys.float_info.max] * 19 + [-sys.float_info.max])
    (pair,) = compare_pairs({"high": high, "low": -high}, protocol)
    assert pair.winner == pair.lower_mean_winner == "low"
    data = {"problems": {"p": {"maximise": False, "settings": {"a": {"best": high.tolist()}}}}}
    row = build_summary_table(data).rows[0]
    statistics = [row["mean"], row["sd"], row["median"], *effects.compute_mean_interval(high)]
    assert np.isfinite([*statistics, *effects.resample_means(high, 10)]).all()
    assert compare_ranks(np.array([high, -high, high / 2])).p_value < 0.05


def test_friedman_with_heavy_ties_matches_exact_probability():
    """The same one of 10 settings is extreme on both problems with probability 0.1. SciPy gives 0.035."""
    assert compare_ranks(np.eye(10)[:, [0, 0]]).p_value == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("scale", [1e-250, 1e-90, 1e140])
def test_p_value_and_standard_deviation_with_scaled_values_are_consistent(scale):
    samples = dict(zip("ab", np.random.default_rng(0).normal([[0], [0.4]], size=(2, 25)), strict=True))
    scaled = {name: scale * sample for name, sample in samples.items()}
    assert compare_pairs(scaled, PAPER_PROTOCOL)[0].p_value == pytest.approx(
        compare_pairs(samples, PAPER_PROTOCOL)[0].p_value
    )
    data = {"problems": {"p": {"maximise": False, "settings": {"a": {"best": scaled["a"].tolist()}}}}}
    assert build_summary_table(data).rows[0]["sd"] / scale == pytest.approx(samples["a"].std(ddof=1))


def test_mann_whitney_without_ties_matches_scipy_at_any_sizes():
    random = np.random.default_rng(9)
    sizes = (4, 4, 7, 8, 9, 30, 31, 150)
    samples = [np.sort(random.normal(size / 100, 1, size)) for size in sizes]
    pairs = itertools.combinations(samples, 2)
    for (first, second), a12, p_value in zip(pairs, *run_mann_whitney_tests(samples), strict=True):
        test = stats.mannwhitneyu(second, first)
        assert (a12, p_value) == (test.statistic / (len(first) * len(second)), pytest.approx(test.pvalue))


def test_a12_interval_of_30_tied_runs_covers_unsampled_outcome_and_excludes_medium_effect():
    unsampled_probability = 1 - 0.025 ** (1 / 30)
    assert 0.5 + unsampled_probability / 2 <= effects.compute_a12(np.zeros(30), np.zeros(30)).high < 0.64
