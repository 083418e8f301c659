"""Contract tests of every registered tuner, through `evolab.tune`."""

import functools
import json
import math
import re

import numpy as np
import pytest

import evolab
from evolab import EvolabError, InputError, Integer, Real, Space
from evolab.tuning.budget import compute_min_budget, make_budget_plans
from evolab.tuning.registry import TUNERS
from evolab.tuning.tuner import Traits

UNIT_SPACE = {"x": (0.0, 1.0)}


@pytest.fixture(params=TUNERS)
def tune(request):
    """Return `evolab.tune` bound to each registered tuner.

    It raises `budget` to the tuner's minimum, and gives a multi-objective tuner the second problem that it needs.
    """
    traits = TUNERS[request.param].traits

    def tune(algorithm, space, budget, problems=None, **options):
        problems = list(problems or range(1 + traits.is_multi_objective))
        problems *= 1 + (traits.is_multi_objective and len(problems) == 1)
        tune.budget = max(budget, get_min_budget(request.param, len(problems)))
        return evolab.tune(
            algorithm, space, problems=problems, budget=tune.budget, tuner=request.param, **options
        )

    tune.tuner = request.param
    return tune


@functools.cache
def get_min_budget(tuner, problems, repeats=None):
    """Return the minimum budget that the InputError for a budget of 3 reports."""
    with pytest.raises(InputError, match="too small") as error_info:
        evolab.tune(pytest.fail, UNIT_SPACE, problems=range(problems), budget=3, tuner=tuner, repeats=repeats)
    return int(re.search(r"is (\d+),", str(error_info.value))[1])


def compute_noisy_cost(setting, problem, seed):
    return (setting["x"] - 0.3) ** 2 + np.random.default_rng(seed).normal(0, 0.01)


@pytest.mark.parametrize(("budget", "problems"), [(300, 1), (333, 3), (1001, 2), (6007, 1)])
def test_tune_with_budget_counts_every_call_and_stays_within_budget(tune, budget, problems):
    calls = []
    result = tune(
        lambda *run: calls.append(run) or compute_noisy_cost(*run),
        UNIT_SPACE,
        problems=range(problems),
        budget=budget,
    )
    problem_count = len(result.summary["problems"])
    assert (
        tune.budget // problem_count * problem_count - problem_count
        < len(calls)
        == result.runs_used
        <= tune.budget
    )
    assert all(type(seed) is int and 0 <= seed < 2**31 for *_, seed in calls)
    assert not result.runs().duplicated(["x", "seed"]).any()
    assert result.runs().groupby("seed").stage.nunique().max() == 1
    assert result.best.parameters["x"] == pytest.approx(0.3, abs=0.15)


def test_validated_cost_after_tuning_uses_only_reporting_runs(tune):
    result = tune(compute_noisy_cost, UNIT_SPACE, budget=500)
    runs = result.runs()
    reported = runs[runs.stage == "reporting"]
    errors = reported.groupby("problem").cost.sem()
    assert reported.index.min() > runs[runs.stage != "reporting"].index.max()
    assert set(reported.x) == {result.best.parameters["x"]}
    assert result.best.validated == pytest.approx(reported.cost.mean())
    assert result.best.standard_error == pytest.approx(np.linalg.norm(errors) / len(errors))
    assert result.best.interval[0] < result.best.validated - 1.96 * result.best.standard_error


@pytest.mark.parametrize("repeats", [None, 7])
def test_tune_with_too_small_budget_reports_sufficient_minimum(tune, repeats):
    min_budget, space = get_min_budget(tune.tuner, 2, repeats), dict.fromkeys("xabcde", UNIT_SPACE["x"])
    run_tuning = functools.partial(evolab.tune, problems=["a", "b"], tuner=tune.tuner, repeats=repeats)
    with pytest.raises(InputError, match="too small"):
        run_tuning(pytest.fail, space, budget=min_budget - 1)
    result = run_tuning(compute_noisy_cost, space, budget=min_budget, start=dict.fromkeys(space, 0.9))
    assert result.runs_used <= min_budget
    assert result.best.interval
    assert result.baseline.interval


@pytest.mark.parametrize("least_runs", [1, 10, 40, 80])
def test_budget_plan_at_minimum_budget_has_reporting_runs(least_runs):
    traits = Traits("", "", least_runs)
    (plan,) = make_budget_plans(traits, [compute_min_budget(traits, 1)], 1)
    assert plan.searching >= least_runs and plan.reporting >= 4


def test_tune_with_start_runs_it_first_and_compares_on_same_seeds(tune):
    result = tune(compute_noisy_cost, UNIT_SPACE, budget=300, start={"x": 0.9})
    runs = result.runs()
    assert runs.x[0] == 0.9
    assert set(runs[runs.stage == "baseline"].seed) <= set(runs[runs.stage == "reporting"].seed)
    assert (result.baseline.verdict, result.baseline.validated) == ("better", pytest.approx(0.36, abs=0.02))
    assert (
        tune(lambda setting, *_: setting["m"], {"m": [1, 2]}, budget=200, start={"m": 1}).baseline.verdict
        == "same"
    )


@pytest.mark.slow
def test_extend_with_larger_budget_reuses_existing_runs(tune):
    calls = []
    first = tune(
        lambda *run: calls.append(run) or compute_noisy_cost(*run), UNIT_SPACE, budget=300, start={"x": 0.9}
    )
    extended = first.extend(3 * tune.budget)
    verification_call_count = 3
    assert (
        3 * tune.budget - 2 <= len(calls) - verification_call_count == extended.runs_used <= 3 * tune.budget
    )
    assert extended.runs()[: first.runs_used].equals(first.runs())
    assert not extended.runs().duplicated(["x", "seed"]).any()
    assert extended.summary["settings_tested"] > first.summary["settings_tested"]
    assert first.extend(3 * tune.budget).best == extended.best
    with pytest.raises(InputError, match="too small"):
        first.extend(tune.budget)


@pytest.mark.slow
@pytest.mark.parametrize("log", [False, True])
def test_tune_with_narrow_range_stays_within_bounds(tune, log):
    runs = tune(lambda setting, *_: setting["x"], {"x": Real(1e-5, 0.1, log=log)}, budget=200).runs()
    assert runs.x.between(1e-5, 0.1).all()


def test_tune_with_dependent_range_respects_constraint(tune):
    k = Integer(1, 100, when={"m": ["a"]}, within={"n": lambda n: (1, min(n, 10))})
    space = {"k": k, "n": (5, 100), "m": ["a", "b"]}
    result = tune(lambda setting, *_: setting["n"] - 20 * setting.get("k", 0), space, budget=400)
    runs = result.runs()
    assert (runs.k.isna() == (runs.m == "b")).all()
    assert not (runs.k > runs.n.clip(upper=10)).any()
    assert result.best.parameters["k"] == 10


def test_tune_with_conditional_parameter_omits_it_when_inactive(tune):
    space = {"m": ["a", "b"], "k": Integer(1, 10, when={"m": ["a"]}), "r": Real(1e-5, 0.1, log=True)}
    result = tune(lambda setting, *_: setting.get("k", 0) + setting["r"], space, budget=400)
    runs = result.runs()
    assert (runs.k.isna() == (runs.m == "b")).all()
    assert runs.r.between(1e-5, 0.1).all()
    assert set(result.best.parameters) == {"m", "r"}


def test_tune_with_four_choices_finds_best(tune):
    result = tune(lambda setting, *_: "cadb".index(setting["m"]), {"m": list("abcd")}, budget=200)
    assert result.best.parameters == {"m": "c"}
    assert result.runs_used <= tune.budget


def test_tune_with_array_choices_returns_original_object(tune):
    choices = [np.array([3, 4]), np.array([1, 2])]
    assert (
        tune(lambda setting, *_: setting["w"].sum(), {"w": choices}, budget=200).best.parameters["w"]
        is choices[1]
    )


@pytest.mark.slow
def test_tune_with_forbidden_settings_never_runs_them(tune):
    space = Space(
        {"a": (0.0, 1.0), "b": (0.0, 1.0)}, forbidden=lambda setting: setting["a"] + setting["b"] > 1
    )
    assert (
        -1
        <= tune(lambda setting, *_: -setting["a"] - setting["b"], space, budget=600).runs().cost.min()
        < -0.95
    )
    with pytest.raises(InputError, match="forbidden"):
        tune(compute_noisy_cost, Space(UNIT_SPACE, forbidden=lambda _: True), budget=200)


@pytest.mark.parametrize(
    ("failing_target", "message"),
    [
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: math.nan, "finite number, not nan"),
        (lambda *_: None, "not None"),
    ],
)
def test_tune_with_always_failing_target_aborts_early(tune, failing_target, message):
    with pytest.raises(EvolabError, match=rf"first (\d\d|1[0-4]\d) runs all failed.*{message}"):
        tune(failing_target, UNIT_SPACE, budget=1000)


@pytest.mark.slow
def test_tune_with_failed_runs_counts_each_once_and_ranks_them_last(tune):
    with pytest.warns(UserWarning, match="runs failed.*math domain error|runs failed.*nonnegative"):
        result = tune(lambda setting, *_: math.sqrt(setting["x"] - 0.5), UNIT_SPACE, budget=400)
    assert 0.5 <= result.best.parameters["x"] < 0.55
    assert result.failed_runs == (result.runs().x < 0.5).sum() > 0
    json.dumps(result.summary, allow_nan=False)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_tune_with_setting_independent_failures_does_not_penalise_frequently_run_setting(tune, seed):
    def compute_cost(setting, problem, seed):
        random = np.random.default_rng([seed, setting["c"]])
        return math.nan if random.random() < 0.05 else setting["c"] + random.normal(0, 0.1)

    with pytest.warns(UserWarning, match="runs failed"):
        assert tune(compute_cost, {"c": [0, 1, 2, 3]}, budget=300, seed=seed).best.parameters == {"c": 0}


def test_tune_with_always_failing_problem_aborts_early_and_names_it(tune):
    calls = []
    with pytest.raises(EvolabError, match=r"all failed on the problem 'b'.*KeyError"):
        tune(
            lambda _, problem, seed: calls.append(1) or {"a": 1}[problem],
            UNIT_SPACE,
            problems=["a", "b"],
            budget=2000,
        )
    assert len(calls) <= 2 * 2 * 60  # Problems, runs of a setting, and settings.


def test_importance_of_effective_binary_choice_is_high(tune):
    result = tune(
        lambda setting, *run: (setting["c"] == "b") + compute_noisy_cost({"x": 0}, *run),
        {"c": ["a", "b"]},
        budget=300,
    )
    assert result.parameters().importance["c"] > 0.3


def test_summary_with_fixed_parameters_and_constant_cost_has_no_nan(tune):
    result = tune(lambda *_: 1.0, {"one": (3, 3), "only": ["a"], **UNIT_SPACE}, budget=300)
    assert result.parameters().bits[["one", "only"]].tolist() == [0, 0]
    assert result.parameters().importance.tolist() == [0, 0, 0]
    json.dumps(result.summary, allow_nan=False)
    assert result.figure().data


def test_importance_with_ineffective_parameters_is_positive_only_for_effective_ones(tune):
    space = {"one": (3, 3), "idle": (0.0, 1.0), "mode": ["a", "b", "c"], "spare": ["a", "b"], **UNIT_SPACE}
    result = tune(lambda *run: compute_noisy_cost(*run) + 0.1 * (run[0]["mode"] == "b"), space, budget=600)
    shares = result.parameters().importance
    assert set(shares[shares > 0].index) == {"x", "mode"}


@pytest.mark.slow
def test_tune_with_same_seed_and_tied_costs_is_deterministic(tune):
    first, repeated, other = (
        tune(lambda setting, *_: setting["x"] > 0.5, UNIT_SPACE, budget=300, seed=seed).runs()
        for seed in (1, 1, 2)
    )
    assert first.equals(repeated)
    assert not first.equals(other)


@pytest.mark.slow
def test_default_aggregate_with_scaled_problem_is_scale_invariant(tune):
    def compute_cost(setting, problem, seed):
        return problem[1] * abs(setting["x"] - problem[0])

    unscaled, scaled = (
        tune(compute_cost, UNIT_SPACE, problems=[(0.2, 1), (0.5, 1), (0.8, scale)], budget=900)
        for scale in (1, 1024)
    )
    assert unscaled.best.parameters == scaled.best.parameters
    by_mean = tune(
        compute_cost, UNIT_SPACE, problems=[(0.2, 1), (0.5, 1), (0.8, 1024)], budget=900, aggregate="mean"
    )
    weighted = tune(
        compute_cost, UNIT_SPACE, problems=[(0.2, 1), (0.5, 1), (0.8, 1024)], budget=900, weights=[1, 0, 0]
    )
    assert [result.best.parameters["x"] for result in (unscaled, by_mean, weighted)] == pytest.approx(
        [0.5, 0.8, 0.2], abs=0.03
    )


def test_tune_with_target_that_mutates_setting_is_unaffected(tune):
    assert tune(lambda setting, *_: setting.pop("x"), UNIT_SPACE, budget=200).best.parameters["x"] < 0.1
