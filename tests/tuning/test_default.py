"""Tests of the default tuner beyond the common contract, and of its subclass `Pareto`."""

import itertools

import numpy as np
import pytest

import evolab
from evolab import Categorical, InputError, Integer, Ordinal, Real
from evolab.tuning.encoding import SettingEncoder
from evolab.tuning.history import Trial
from evolab.tuning.surrogate import Surrogate

UNIT_SPACE = {"x": (0.0, 1.0)}
FOUR_PARAMETER_SPACE = dict.fromkeys("abcd", UNIT_SPACE["x"])


def sample_noise(seed, setting):
    """Return a standard normal value determined by `seed` and `setting`."""
    return np.random.default_rng([seed, hash(tuple(setting.values())) % 2**32]).normal()


def compute_sphere_cost(setting, centre=0.3):
    return sum((setting[name] - centre) ** 2 for name in FOUR_PARAMETER_SPACE)


@pytest.mark.slow
def test_thompson_with_rare_outliers_minimises_mean_not_median():
    """A larger `x` lowers the median cost and raises the probability of an outlier."""

    def compute_cost(setting, problem, seed):
        return 1 - setting["x"] + 10 * (sample_noise(seed, setting) > 4 - 3.3 * setting["x"])

    best_values = [
        evolab.tune(compute_cost, UNIT_SPACE, budget=800, seed=seed).best.parameters["x"] for seed in range(5)
    ]
    assert 0.3 < np.median(best_values) < 0.7


@pytest.mark.slow
@pytest.mark.parametrize(("noise", "max_cost"), [(0, 0.001), (0.05, 0.02), (0.5, 0.15)])
def test_thompson_at_each_noise_level_approaches_optimum(noise, max_cost):
    """A uniformly random setting has a mean cost of 0.49."""

    def compute_cost(setting, problem, seed):
        return compute_sphere_cost(setting) + noise * sample_noise(seed, setting)

    assert (
        np.median(
            [
                compute_sphere_cost(
                    evolab.tune(compute_cost, FOUR_PARAMETER_SPACE, budget=400, seed=seed).best.parameters
                )
                for seed in range(3)
            ]
        )
        < max_cost
    )


def test_thompson_with_large_seed_effect_finds_optimum():
    def compute_cost(setting, problem, seed):
        return compute_sphere_cost(setting) + np.random.default_rng(seed).normal(0, 1)

    assert (
        compute_sphere_cost(evolab.tune(compute_cost, FOUR_PARAMETER_SPACE, budget=500).best.parameters)
        < 0.03
    )


def test_thompson_with_many_problems_runs_settings_on_subsets():
    def compute_cost(setting, problem, seed):
        return 10.0 ** (problem % 7) * (1 + problem + compute_sphere_cost(setting, 0.28 + problem / 1500))

    result = evolab.tune(compute_cost, FOUR_PARAMETER_SPACE, problems=range(60), budget=900)
    assert result.summary["settings_tested"] > 500
    assert compute_sphere_cost(result.best.parameters) < 0.02


def test_thompson_with_every_parameter_type_finds_optimum():
    space = {
        "size": Integer(1, 1000, log=True),
        "level": Ordinal(["low", "mid", "high", "top"]),
        "mode": Categorical(list("abcde")),
        "rate": Real(0, 1, when={"mode": ["d"]}),
    }

    def compute_cost(setting, problem, seed):
        return (
            abs(np.log(setting["size"] / 30))
            + (setting["level"] != "high")
            + abs(setting.get("rate", 1.2) - 0.2)
        )

    best = evolab.tune(compute_cost, space, budget=400).best.parameters
    assert best == {
        "size": pytest.approx(30, abs=2),
        "level": "high",
        "mode": "d",
        "rate": pytest.approx(0.2, abs=0.05),
    }


def test_thompson_with_large_budget_increases_repeats():
    result = evolab.tune(
        lambda setting, _, seed: compute_sphere_cost(setting) + seed % 7 / 70,
        FOUR_PARAMETER_SPACE,
        budget=4_000,
    )
    sizes = result.runs().query("stage == 'tuning'").groupby(list(FOUR_PARAMETER_SPACE), sort=False).size()
    assert (sizes.iloc[0], sizes.iloc[-1]) == (1, 4)
    assert compute_sphere_cost(result.best.parameters) < 0.001


def test_thompson_with_two_problems_finds_generalist():
    def compute_cost(setting, problem, seed):
        return (setting["x"] - problem) ** 2 + 0.003 * sample_noise(seed, setting)

    best_values = [
        evolab.tune(compute_cost, UNIT_SPACE, problems=[0.2, 0.8], budget=300, seed=seed).best.parameters["x"]
        for seed in range(5)
    ]
    assert np.median(np.abs(np.subtract(best_values, 0.5))) < 0.12


def test_pareto_tuner_with_two_problems_covers_front():
    """The true Pareto front is exactly the settings between the two problems' optima."""

    def compute_cost(setting, problem, seed):
        return (setting["x"] - problem) ** 2 + (setting["y"] - 0.5) ** 2 + 1e-4 * sample_noise(seed, setting)

    result = evolab.tune(
        compute_cost, UNIT_SPACE | {"y": (0.0, 1.0)}, problems=[0.2, 0.8], budget=1000, tuner="pareto"
    )
    x, y = np.array([list(setting.values()) for setting in result.front().parameters]).T
    assert len(x) >= 8
    assert (x.min(), x.max()) == pytest.approx((0.2, 0.8), abs=0.05)
    assert np.abs(y - 0.5).max() < 0.1
    assert np.diff(np.sort(x)).max() < 0.2
    with pytest.raises(InputError, match="several problems"):
        evolab.tune(compute_cost, UNIT_SPACE, budget=1000, tuner="pareto")


def test_importance_with_pure_noise_is_zero():
    tunings = [
        evolab.tune(
            lambda setting, _, seed: sample_noise(seed, setting),
            FOUR_PARAMETER_SPACE,
            budget=300,
            seed=tuning_seed,
        )
        for tuning_seed in range(5)
    ]
    assert sum(tuning.parameters().importance.sum() for tuning in tunings) == 0


def test_review_after_tuning_evaluates_curve_and_ablation_on_new_seeds():
    def compute_cost(setting, problem, seed):
        seeds.append(seed)
        return 3 * setting["a"] + setting.get("b", 1.5) + 0.01 * sample_noise(seed, {"a": setting["a"]})

    seeds, space = (
        [],
        {"idle": (0.0, 1.0), "on": [False, True], "b": Real(0, 1, when={"on": [True]}), "a": (0.0, 1.0)},
    )
    result = evolab.tune(compute_cost, space, budget=300, start={"idle": 0.5, "on": False, "a": 0.9})
    curve, ablation = result.review(runs=20)
    # The review first repeats stored runs to verify the target.
    review_seeds = list(itertools.dropwhile(set(seeds[:300]).__contains__, seeds[300:]))
    assert len(review_seeds) >= 20
    assert not set(seeds[:300]) & set(review_seeds)
    assert list(zip(ablation.parameter, ablation.verdict, strict=True)) == [
        ("a", "better"),
        ("on", "better"),
        ("idle", "undecided"),
    ]
    assert ablation.validated.tolist() == pytest.approx([1.5, 0, 0], abs=0.05)
    assert curve.iloc[-1].parameters == ablation.iloc[-1].parameters == result.best.parameters
    assert curve.runs_used.is_monotonic_increasing
    assert curve.validated.iloc[0] > curve.validated.iloc[-1]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"x": 2}, "Parameter x.*from 0"),
        ({}, "no value for x"),
        ({"y": 1}, "Unknown parameter"),
        ("x", "is a dict"),
    ],
)
def test_tune_with_invalid_start_raises_before_any_run(start, message):
    with pytest.raises(InputError, match=message):
        evolab.tune(pytest.fail, UNIT_SPACE, budget=100, start=start)


def test_good_range_at_small_budget_excludes_failing_settings():
    with pytest.warns(UserWarning, match="runs failed"):
        result = evolab.tune(
            lambda setting, *_: setting["x"] if setting["x"] < 0.5 else None, UNIT_SPACE, budget=50
        )
    assert result.parameters().good_range["x"][1] < 0.1


def test_surrogate_with_subsampling_never_ranks_dropped_setting_first(monkeypatch):
    """Costs decrease up to a discontinuity, and subsampling drops the single high-cost run beyond it."""
    monkeypatch.setattr("evolab.tuning.surrogate._MAX_POINT_COUNT", 40)
    encoder, positions = (
        SettingEncoder(evolab.Space(UNIT_SPACE)),
        np.append(np.linspace(0.3, 0.6, 200), 0.62)[:, None],
    )
    model = Surrogate(encoder, 1, np.random.default_rng(0))
    for setting_index, cost in enumerate([*(1 - positions[:-1, 0]), 1e6]):
        model.add_observation(Trial(setting_index, (0,), np.array([[setting_index]])), np.array([[cost]]))
    model.refit_model(encoder.encode_features(positions, np.ones(positions.shape, bool)))
    assert 190 < model.means.argmin() < 200
