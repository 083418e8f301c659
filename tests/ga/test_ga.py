import numpy as np
import pytest
from scipy import stats

from evolab import published
from evolab.algorithms.ga import run_ga
from evolab.algorithms.ga_setting import GaSetting, make_setting
from evolab.experiments.ga_executor import ThreadExecutor
from evolab.problems.options import ProblemOptions
from evolab.problems.python import build_python_problem
from evolab.problems.registry import build_problem, get_evaluation_budget
from tests.ga.oracle import run_reference_ga
from tests.reference import read_reference_rows

EDGE_CASES = {
    "ordinary": (150, GaSetting(20, 4, 0.02, 2, 0.8, 3)),
    "population 2": (150, GaSetting(2, 1, 0.02, 3, 1.0, 2)),
    "more children than members": (150, GaSetting(5, 40, 0.01, 5, 0.9, 4)),
    "as many children as members": (65, GaSetting(30, 30, 0.01, 1, 1.0, 2)),
    "no mutation": (150, GaSetting(40, 10, 0.0, 20, 1.0, 2)),
    "every bit flips": (63, GaSetting(10, 5, 1.0, 2, 0.5, 3)),
    "149 cuts": (150, GaSetting(30, 10, 0.004, 149, 1.0, 3)),
    "half the gaps cut": (129, GaSetting(30, 10, 0.0, 64, 1.0, 3)),
    "tournament 1": (100, GaSetting(20, 3, 0.01, 2, 1.0, 1)),
    "tournament 200": (128, GaSetting(200, 7, 0.03, 2, 1.0, 200)),
    "no crossover": (64, GaSetting(10, 2, 0.05, 2, 0.0, 2)),
}


def make_weighted_ones_cost(length):
    weights = 1 + np.sin(np.arange(length)) ** 2
    return lambda bits: float(weights @ bits)


@pytest.mark.slow
@pytest.mark.parametrize("case_name", EDGE_CASES)
def test_run_ga_edge_case_matches_reference_distribution(case_name):
    length, setting = EDGE_CASES[case_name]
    cost, checkpoints = make_weighted_ones_cost(length), [230, 400]
    random = np.random.default_rng(1)
    expected = np.array(
        [run_reference_ga(cost, length, setting, checkpoints[-1], random) for _ in range(80)]
    )[:, np.subtract(checkpoints, 1)]
    actual = run_ga(
        build_python_problem(cost, length, maximise=False), setting, range(200), checkpoints
    ).curves
    assert stats.ttest_ind(expected, actual, equal_var=False).pvalue.min() > 0.002
    assert stats.ks_2samp(expected, actual).pvalue.min() > 0.002


@pytest.mark.slow
def test_run_ga_on_plateaus_breaks_ties_like_reference():
    setting, random = GaSetting(8, 2, 0.03, 1, 0.5, 8), np.random.default_rng(2)

    def cost(bits):
        return -float(np.argmin(np.append(bits, 0)) // 4)

    expected = [run_reference_ga(cost, 40, setting, 400, random)[-1] for _ in range(150)]
    actual = run_ga(build_python_problem(cost, 40, maximise=False), setting, range(300), [400]).best_values
    assert stats.mannwhitneyu(expected, actual).pvalue > 0.002


@pytest.mark.slow
@pytest.mark.parametrize("function", published.FUNCTIONS)
def test_run_ga_published_settings_match_reference_quantiles(function):
    """Each reference quantile comes from 200 runs; the tolerance is four standard errors."""
    rows = [row for row in read_reference_rows("ga_reference.csv") if row["function"] == function]
    assert len(rows) == 7
    for row in rows:
        setting = make_setting(published.get_settings()[row["setting"]])
        best = run_ga(
            build_problem(function), setting, range(400), [get_evaluation_budget(function, ProblemOptions())]
        ).best_values
        for probability in (0.1, 0.25, 0.5, 0.75, 0.9):
            quantile = float(row[f"q{probability * 100:.0f}"])
            tolerance = 4 * np.sqrt(probability * (1 - probability) * (1 / 200 + 1 / 400))
            assert (
                np.mean(best < quantile * 0.9999) - tolerance
                < probability
                < np.mean(best <= quantile * 1.0001) + tolerance
            ), row


@pytest.mark.parametrize("seed", range(25))
def test_run_ga_random_setting_uses_exact_budget(seed):
    random = np.random.default_rng(seed)
    length, budget = int(random.choice([1, 2, 3, 64, 65, 150, 1000])), int(random.integers(1, 700))
    sizes = random.integers(1, 201, 4).tolist()
    setting = GaSetting(max(2, sizes[0]), sizes[1], random.random() ** 4, sizes[2], random.random(), sizes[3])
    cost, values = make_weighted_ones_cost(length), []
    problem = build_python_problem(lambda bits: values.append(cost(bits)) or values[-1], length)
    runs = run_ga(problem, setting, [seed], range(1, budget + 1))
    assert len(values) == budget == runs.evaluation_counts[0]
    assert runs.curves[0].tolist() == np.maximum.accumulate(values).tolist()


@pytest.mark.parametrize("threads", [2, 3, 40])
def test_thread_executor_any_thread_count_matches_single_runs(threads):
    problems = [build_problem("rastrigin"), build_problem("trap5:70")]
    setting, seeds, checkpoints = (
        GaSetting(7, 30, 0.02, 9, 0.7, 3),
        np.arange(14).reshape(2, 7),
        [[50, 900], [10, 500]],
    )
    with ThreadExecutor(threads) as executor:
        threaded = executor.run(problems, setting, seeds, checkpoints)
    for row, column in np.ndindex(seeds.shape):
        single_run = run_ga(problems[row], setting, [seeds[row, column]], checkpoints[row])
        assert threaded.curves[row, column].tolist() == single_run.curves[0].tolist()


def test_run_ga_cancel_flag_set_stops_after_initial_population():
    runs = run_ga(build_problem("sphere"), GaSetting(), [1], [10**12], cancel_flag=np.ones(1, np.int64))
    assert runs.evaluation_counts[0] == GaSetting().population_size
