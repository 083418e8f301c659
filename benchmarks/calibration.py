"""Measure the coverage of the intervals and the false-positive rates of the tests, by seeded simulation.

python -m benchmarks.calibration [SIMULATION_COUNT]
"""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from evolab.arrays import Reals
from evolab.stats import effects
from evolab.stats.pairs import compare_pairs
from evolab.stats.protocols import MODERN_PROTOCOL
from evolab.stats.ranks import compare_ranks
from evolab.stats.run_length import compare_expected_lengths
from evolab.tuning.aggregate import Aggregate
from evolab.tuning.mean_estimation import NoiseEvidence, estimate_difference, estimate_unweighted_mean

Shape = tuple[int, int]


class Distribution(NamedTuple):
    sampler: Callable[[np.random.Generator, tuple[int, ...]], Reals]
    mean: float
    shift_a12: float
    """The A12 of a cost against an independent cost plus 1."""

    def draw(self, *shape: int) -> Reals:
        return self.sampler(np.random.default_rng(shape), shape)


DISTRIBUTIONS = {
    "normal": Distribution(lambda rng, shape: rng.normal(size=shape), 0.0, ndtr(0.5**0.5)),
    "exponential": Distribution(lambda rng, shape: rng.exponential(size=shape), 1.0, 1 - 0.5 / math.e),
    "Bernoulli": Distribution(lambda rng, shape: 1.0 * (rng.random(shape) < 0.1), 0.1, 1 - 0.09 / 2),
    # Its A12 is by numerical integration.
    "lognormal": Distribution(lambda rng, shape: rng.lognormal(0, 1.5, shape), math.exp(1.125), 0.70273),
}


def measure_tuning_coverage(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return the coverage of a tuning's interval.

    `shape` is (problems, runs). The noise evidence is one other setting's runs and 30 search runs.
    """
    problem_count, run_count = shape
    covered_count = 0
    for costs in distribution.draw(count, problem_count, 2 * run_count + 30):
        validation, other, search = np.hsplit(costs, [run_count, 2 * run_count])
        low, high = estimate_unweighted_mean(validation, NoiseEvidence([other], search.T)).interval
        covered_count += low <= distribution.mean <= high
    return covered_count / count


def measure_mean_coverage(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return the coverage of the mean's interval, over the samples that get one. `shape` is (1, runs)."""
    intervals = filter(None, map(effects.compute_mean_interval, distribution.draw(count, shape[1])))
    return float(np.mean([low <= distribution.mean <= high for low, high in intervals]))


def measure_a12_coverage(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return the coverage of the A12 interval for the sample sizes `shape`. The second sample is shifted by 1."""
    estimates = [
        effects.compute_a12(first, second + 1) for first, second in _draw_pairs(distribution, shape, count)
    ]
    return float(np.mean([low <= distribution.shift_a12 <= high for _, low, high in estimates]))


def measure_paired_false_positives(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return the paired test's rate of "better" or "worse" verdicts. `shape` is (problems, runs)."""
    differences = [
        estimate_difference(*costs, Aggregate("rank"), paired=True)
        for costs in distribution.draw(count, 2, *shape)
    ]
    return float(np.mean([difference.verdict != "undecided" for difference in differences]))


def measure_welch_false_positives(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return Welch's false-positive rate. `shape` is (problems, tuning seeds), as in a race of two tuners."""
    differences = [
        estimate_difference(*costs, Aggregate("rank"), paired=False)
        for costs in distribution.draw(count, 2, *shape)
    ]
    return float(np.mean([difference.verdict != "undecided" for difference in differences]))


def measure_rank_sum_false_positives(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return the rank-sum test's false-positive rate for the two sample sizes in `shape`."""
    pairs = [
        compare_pairs({"a": a, "b": b}, MODERN_PROTOCOL)[0]
        for a, b in _draw_pairs(distribution, shape, count)
    ]
    return float(np.mean([pair.winner is not None for pair in pairs]))


def measure_t_test_false_positives(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return the t-test's false-positive rate for the two sample sizes in `shape`."""
    pairs = [
        compare_pairs({"a": a, "b": b}, MODERN_PROTOCOL)[0]
        for a, b in _draw_pairs(distribution, shape, count)
    ]
    return float(np.mean([pair.lower_mean_winner is not None for pair in pairs]))


def measure_overall_false_positives(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return the overall rank test's false-positive rate. `shape` is (algorithms, problems)."""
    p_values = [compare_ranks(costs).p_value for costs in distribution.draw(count, *shape)]
    return float(np.mean(np.array(p_values) < MODERN_PROTOCOL.alpha))


def measure_payoff_false_positives(distribution: Distribution, shape: Shape, count: int) -> float:
    """Return the run-length test's false-positive rate for the two sample sizes in `shape`.

    A run length is 1 + 100 |cost|, and a run longer than 200 is unsuccessful.
    """
    p_values = [
        compare_expected_lengths(1 + np.round(100 * abs(first)), 200, 1 + np.round(100 * abs(second)), 200)
        for first, second in _draw_pairs(distribution, shape, count)
    ]
    return float(np.mean(np.array(p_values) < MODERN_PROTOCOL.alpha))


def _draw_pairs(distribution: Distribution, sizes: Shape, count: int) -> list[list[Reals]]:
    return [np.split(costs, sizes[:1]) for costs in distribution.draw(count, sum(sizes))]


CASES = {
    measure_tuning_coverage: [(1, 2), (1, 3), (1, 6), (1, 13), (1, 50), (3, 2), (5, 13)],
    measure_mean_coverage: [(1, 2), (1, 3), (1, 5), (1, 30)],
    measure_a12_coverage: [(2, 2), (3, 3), (5, 5), (30, 30)],
    measure_paired_false_positives: [(1, 13), (5, 2)],
    measure_rank_sum_false_positives: [(5, 5), (5, 30), (30, 30)],
    measure_t_test_false_positives: [(30, 30)],
    measure_overall_false_positives: [(2, 30), (3, 4)],
    measure_welch_false_positives: [(1, 5)],
    measure_payoff_false_positives: [(10, 10)],
}


def main(simulation_count: int = 2_000) -> None:
    print("measure", "shape", *DISTRIBUTIONS, sep=" | ")
    for measure, shapes in CASES.items():
        for shape in shapes:
            rates = [
                measure(distribution, shape, simulation_count) for distribution in DISTRIBUTIONS.values()
            ]
            print(measure.__name__, shape, *(f"{100 * rate:.1f}" for rate in rates), sep=" | ", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
