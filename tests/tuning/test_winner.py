"""The choice and validation of a tuning's winner, for every tuner."""

import itertools
import json
import math
import sys
from random import Random

import numpy as np
import pytest

import evolab
from evolab.tuning.aggregate import Aggregate
from evolab.tuning.budget import compute_min_budget, make_budget_plans
from evolab.tuning.registry import TUNERS
from evolab.tuning.space import Space
from evolab.tuning.summary import ObjectiveDirections, summarise_tuning
from evolab.tuning.tuner import Task
from evolab.tuning.tuning import Tuning, iter_stages

UNIT_SPACE = {"x": (0.0, 1.0)}
MODE_SPACE = {"mode": ["safe", "risky"]}
MAX_FLOAT = sys.float_info.max
SINGLE_PROBLEM_TUNERS = [name for name in TUNERS if not TUNERS[name].traits.is_multi_objective]


def run_tuning(compute_cost, space, budgets, tuner="thompson", *, starts=(), baselines=None, seed=0):
    """Return the summary after each of `budgets`, which count runs on one problem.

    `compute_cost` takes a setting and a generator that is seeded by the run's seed and that setting.
    """
    traits, space = TUNERS[tuner].traits, Space(space)
    problems = ["a", "b"] if traits.is_multi_objective else ["a"]
    budgets = [max(budget, compute_min_budget(traits, 1)) * len(problems) for budget in budgets]
    plans = make_budget_plans(traits, budgets, len(problems))
    task = Task(space, len(problems), Aggregate(), plans[0].repeats, seed)
    baselines = starts if baselines is None else baselines
    tuning = Tuning(TUNERS[tuner], task, starts, baselines)

    def run_batch(batch):
        setting_hash = hash(tuple(value for _, value in space.get_setting_key(batch.setting))) % 2**32
        generators = (np.random.default_rng([run_seed, setting_hash]) for run_seed in batch.seeds.flat)
        return (
            np.reshape([compute_cost(batch.setting, random) for random in generators], batch.seeds.shape)
            * 1.0
        )

    summaries, names = [], [f"baseline {index}" for index in range(len(baselines))]
    for plan, budget in zip(plans, budgets, strict=True):
        list(iter_stages(tuning.execute_plan(plan), lambda batches: list(map(run_batch, batches))))
        assert tuning.runs_used <= budget
        summaries.append(
            summarise_tuning(tuning, tuner, ObjectiveDirections(problems, [False] * len(problems)), names)
        )
    json.dumps(summaries, allow_nan=False)
    return summaries


def find_winner(compute_cost, space, budget, tuner="thompson", **options):
    return run_tuning(compute_cost, space, [budget], tuner, **options)[0]["best"]["parameters"]


def create_risky_cost(failure_rate):
    def compute_cost(setting, random):
        if setting["mode"] == "risky" and random.random() < failure_rate:
            return math.nan
        return (1.0 if setting["mode"] == "safe" else 0.8) + (setting.get("x", 0.3) - 0.3) ** 2

    return compute_cost


def compute_narrow_optimum_cost(setting, random):
    return (0.5 if abs(setting["x"] - 0.7123) < 1e-6 else 1.0) + random.normal(0, 0.1)


def compute_noisy_parabola(setting, random):
    return (setting["x"] - 0.3) ** 2 + random.normal(0, 0.1)


@pytest.mark.parametrize(
    ("tuner", "failure_rate"), [*itertools.product(SINGLE_PROBLEM_TUNERS, [0.3, 0.05]), ("pareto", 0.05)]
)
def test_winner_with_cheaper_failing_choice_is_safe_choice(tuner, failure_rate):
    assert find_winner(create_risky_cost(failure_rate), MODE_SPACE, 300, tuner) == {"mode": "safe"}


@pytest.mark.parametrize("tuner", SINGLE_PROBLEM_TUNERS)
def test_winner_with_failing_choice_and_real_parameter_is_tuned_safe_setting(tuner):
    winner = find_winner(create_risky_cost(0.3), MODE_SPACE | UNIT_SPACE, 300, tuner)
    assert winner == {"mode": "safe", "x": pytest.approx(0.3, abs=0.1)}


@pytest.mark.parametrize(("failure_rate", "budget", "seed"), [(0.05, 300, 13), (0.3, 75, 1), (0.3, 75, 2)])
def test_winner_with_seed_determined_failures_is_safe_choice(failure_rate, budget, seed):
    def compute_cost(setting, problem, run_seed):
        if setting["mode"] == "risky" and Random(run_seed).random() < failure_rate:
            return math.nan
        return (1.0 if setting["mode"] == "safe" else 0.8) + (setting["x"] - 0.3) ** 2

    with pytest.warns(UserWarning, match="runs failed"):
        result = evolab.tune(compute_cost, MODE_SPACE | UNIT_SPACE, budget=budget, seed=seed)
    assert result.best.parameters["mode"] == "safe"


def test_winner_with_failures_beyond_threshold_is_below_threshold():
    def compute_cost(setting, random):
        return math.nan if setting["x"] > 0.5 and random.random() < 0.3 else -setting["x"]

    assert 0.3 < find_winner(compute_cost, UNIT_SPACE, 300)["x"] <= 0.5


def test_winner_with_cheaper_failing_start_is_safe_choice():
    (summary,) = run_tuning(create_risky_cost(0.05), MODE_SPACE, [300], starts=[{"mode": "risky"}])
    assert summary["best"]["parameters"] == {"mode": "safe"}
    assert summary["baseline"]["verdict"] != "worse"


@pytest.mark.parametrize("tuner", SINGLE_PROBLEM_TUNERS)
@pytest.mark.parametrize("failure_rate", [0.3, 0.05])
def test_winner_with_setting_independent_failures_is_cheapest(tuner, failure_rate):
    def compute_cost(setting, random):
        return math.nan if random.random() < failure_rate else float(setting["mode"] == "safe")

    assert find_winner(compute_cost, MODE_SPACE, 300, tuner) == {"mode": "risky"}


def test_winner_next_to_persistent_failures_is_on_boundary():
    def compute_cost(setting, random):
        return math.nan if (total := setting["x"] + setting["y"]) > 1 else -total

    assert 0.97 < sum(find_winner(compute_cost, UNIT_SPACE | {"y": (0.0, 1.0)}, 200).values()) <= 1


@pytest.mark.parametrize("tuner", SINGLE_PROBLEM_TUNERS)
def test_winner_with_start_in_narrow_optimum_is_start(tuner):
    (summary,) = run_tuning(compute_narrow_optimum_cost, UNIT_SPACE, [300], tuner, starts=[{"x": 0.7123}])
    assert summary["best"]["parameters"] == {"x": 0.7123}
    assert not summary["best"]["selected_by_validation"]
    assert summary["baseline"]["verdict"] == "same"


def test_winner_with_better_unsearched_baseline_is_that_baseline():
    (summary,) = run_tuning(
        compute_narrow_optimum_cost, UNIT_SPACE, [100], baselines=[{"x": 0.1}, {"x": 0.7123}]
    )
    assert summary["best"]["parameters"] == {"x": 0.7123}
    assert (summary["best"]["selected_by_validation"], summary["best"]["estimated"]) == (True, None)
    verdicts = {baseline["name"]: baseline["verdict"] for baseline in summary["known"]}
    assert verdicts == {"baseline 0": "better", "baseline 1": "same"}


@pytest.mark.parametrize(
    ("tuner", "lowest_cost"), [*itertools.product(SINGLE_PROBLEM_TUNERS, [0.0, -MAX_FLOAT]), ("pareto", 0.0)]
)
def test_winner_with_extreme_finite_costs_is_unpenalised(tuner, lowest_cost):
    def compute_cost(setting, random):
        return MAX_FLOAT if setting["x"] > 0.5 else lowest_cost - setting["x"]

    assert find_winner(compute_cost, UNIT_SPACE, 30, tuner, starts=[{"x": 0.9}])["x"] <= 0.5


def test_search_with_huge_penalty_resolves_regular_costs():
    winner = find_winner(
        lambda setting, _: 1e300 if setting["x"] > 0.5 else abs(setting["x"] - 0.3), UNIT_SPACE, 100
    )
    assert winner["x"] == pytest.approx(0.3, abs=0.01)


def test_save_with_extreme_finite_costs_stores_job():
    def compute_cost(setting, problem, seed):
        return MAX_FLOAT if setting["x"] > 0.5 else -MAX_FLOAT if seed % 2 else setting["x"]

    result = evolab.tune(compute_cost, UNIT_SPACE, budget=30, start={"x": 0.9})
    assert result.best.parameters["x"] <= 0.5
    assert result.baseline.validated == MAX_FLOAT
    assert result.save()


@pytest.mark.parametrize("tuner", SINGLE_PROBLEM_TUNERS)
def test_search_with_mostly_failing_space_finds_optimum(tuner):
    def compute_cost(setting, random):
        return math.nan if setting["x"] > 0.1 else abs(setting["x"] - 0.05)

    assert find_winner(compute_cost, UNIT_SPACE, 300, tuner)["x"] == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("tuner", SINGLE_PROBLEM_TUNERS)
def test_winner_of_200_noise_free_choices_is_best_choice(tuner):
    costs = np.random.default_rng(1).permutation(200)
    winner = find_winner(
        lambda setting, _: costs[setting["choice"]], {"choice": list(range(200))}, 500, tuner
    )
    assert costs[winner["choice"]] == 0


def test_winner_of_unstructured_noise_free_grid_is_best_cell():
    costs = np.random.default_rng(1).permutation(120).reshape(10, 12)
    space = {"row": list(range(10)), "column": list(range(12))}
    winner = find_winner(lambda setting, _: costs[setting["row"], setting["column"]], space, 250)
    assert costs[winner["row"], winner["column"]] == 0


@pytest.mark.parametrize("tuner", SINGLE_PROBLEM_TUNERS)
def test_verdict_at_small_budget_with_clear_difference_is_better(tuner):
    (summary,) = run_tuning(
        lambda setting, _: (setting["x"] - 0.3) ** 2, UNIT_SPACE, [50], tuner, starts=[{"x": 1.0}]
    )
    assert summary["baseline"]["verdict"] == "better"


def test_summary_with_too_many_starts_lists_uncompared_ones():
    starts = [{"x": x} for x in (0.7, 0.8, 0.9, 1.0)]
    (summary,) = run_tuning(lambda setting, _: setting["x"], UNIT_SPACE, [60], starts=starts)
    assert [baseline["verdict"] for baseline in summary["known"]] == ["better", "better"]
    assert [baseline["parameters"] for baseline in summary["not_compared"]] == starts[2:]


def test_verdict_at_minimum_budget_reports_too_few_runs():
    (summary,) = run_tuning(
        lambda setting, _: (setting["x"] - 0.3) ** 2, UNIT_SPACE, [12], starts=[{"x": 1.0}]
    )
    baseline = summary["baseline"]
    assert (baseline["verdict"], baseline["too_few_runs"], baseline["pairs"]) == ("undecided", True, 2)


@pytest.mark.parametrize(
    ("tuner", "budgets"),
    [
        ("thompson", [200, 300, 312]),
        ("frace", [200, 300]),
        ("revac", [200, 300]),
        ("revac-racing", [400, 600]),
    ],
)
def test_extension_after_clear_verdict_keeps_verdict_and_run_count(tuner, budgets):
    summaries = run_tuning(compute_noisy_parabola, UNIT_SPACE, budgets, tuner, starts=[{"x": 1.0}])
    assert {summary["baseline"]["verdict"] for summary in summaries} == {"better"}
    for key in ("best", "baseline"):
        run_counts = [summary[key]["runs"] for summary in summaries]
        assert run_counts == sorted(run_counts)
    assert summaries[1]["settings_tested"] > summaries[0]["settings_tested"]


@pytest.mark.parametrize("tuner", TUNERS)
def test_summary_for_winner_has_one_validated_value(tuner):
    (summary,) = run_tuning(compute_noisy_parabola, UNIT_SPACE, [100], tuner)
    best = summary["best"]
    entries = [
        entry
        for entry in summary["finalists"] + summary["front"]
        if entry["parameters"] == best["parameters"]
    ]
    assert {(entry["validated"], entry["runs"]) for entry in entries} == {(best["validated"], best["runs"])}


def test_verdict_with_equal_settings_is_rarely_better():
    """The nominal rate is 2.5%, at which more than 6 of 100 tunings have a probability of 1.3%."""
    summaries = (
        run_tuning(lambda _, random: random.normal(), UNIT_SPACE, [30], starts=[{"x": 0.5}], seed=seed)[0]
        for seed in range(100)
    )
    verdicts = [summary["baseline"]["verdict"] for summary in summaries]
    assert verdicts.count("better") <= 6
    assert "worse" not in verdicts
