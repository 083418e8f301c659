"""The paired comparison of two settings when runs fail, and the compression of extreme costs."""

import sys

import numpy as np
import pytest

from evolab.tuning.aggregate import Aggregate
from evolab.tuning.compression import compress_costs, expand_costs
from evolab.tuning.paired_comparison import compare_paired_costs


def create_costs(cost, failed_indices):
    costs = np.full((1, 20), cost)
    costs[0, list(failed_indices)] = np.nan
    return costs


@pytest.mark.parametrize(
    ("cheap_failures", "expensive_failures", "expected_verdicts", "expected_criterion"),
    [
        ([0], [], ("better", "worse"), "cost"),
        ([0, 1, 2], [3, 4, 5], ("better", "worse"), "cost"),
        ([0, 1, 2], [], ("undecided", "undecided"), "failures"),
        (range(8), [], ("worse", "better"), "failures"),
        (range(20), [], ("worse", "better"), "failures"),
    ],
)
def test_compare_paired_costs_with_failed_runs_tests_failure_counts_first(
    cheap_failures, expensive_failures, expected_verdicts, expected_criterion
):
    cheap, expensive = create_costs(0.8, cheap_failures), create_costs(1.0, expensive_failures)
    results = (
        compare_paired_costs(cheap, expensive, Aggregate()),
        compare_paired_costs(expensive, cheap, Aggregate()),
    )
    assert tuple(result["verdict"] for result in results) == expected_verdicts
    assert {result["decided_by"] for result in results} == {expected_criterion}


def test_compress_costs_over_all_magnitudes_is_monotonic_and_invertible():
    magnitudes = np.array([5e-324, 1.0, 1e140, 1e141, 1e300, sys.float_info.max])
    costs = np.concatenate([-magnitudes[::-1], magnitudes])
    compressed = compress_costs(costs)
    assert (np.diff(compressed) > 0).all()
    assert np.isfinite((compressed**2).sum())
    assert compressed[3:9].tolist() == costs[3:9].tolist()
    assert expand_costs(compressed) == pytest.approx(costs, rel=1e-12)
