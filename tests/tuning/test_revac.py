import numpy as np
import pytest
from scipy import stats

from evolab.tuning.density import Density, compute_mutation_intervals
from evolab.tuning.parameters import Categorical
from evolab.tuning.revac import RevacTuner, draw_child
from evolab.tuning.space import Space
from tests.tuning.search_driver import run_search

PARENTS = np.array([[0.4], [0.1], [0.8], [0.2]])
SIX_PARAMETER_SPACE = Space({f"x{index}": (0.0, 1.0) for index in range(1, 7)})


def create_density(parents, smoothing):
    return Density.from_intervals(
        *(bounds[:, 0] for bounds in compute_mutation_intervals(parents, smoothing))
    )


def compute_ellipsoid_cost(setting):
    return sum(weight * (setting[name] - 0.3) ** 2 for name, weight in (("x1", 10), ("x2", 3), ("x3", 1)))


def run_revac(space, compute_cost, setting_count, seed=0):
    """Run REVAC on `setting_count` settings, and return (tuner, tested settings)."""
    revac, history = run_search(
        RevacTuner, space, lambda setting, *_: compute_cost(setting), setting_count, seed=seed
    )
    return revac, history.settings


def test_density_of_four_parents_matches_exact_values():
    density = create_density(PARENTS, 1)
    assert density.compute_histogram(5) == pytest.approx([5 / 3, 5 / 4, 35 / 48, 35 / 48, 5 / 8])
    assert density.information_bits == pytest.approx(0.1085, abs=1e-4)
    assert density.compute_quantiles([1 / 3, 7 / 8]) == pytest.approx([0.2, 0.8])


def test_draw_child_over_many_samples_follows_density():
    random = np.random.default_rng(0)
    children = [draw_child(PARENTS, 1, random)[0] for _ in range(10_000)]
    counts, _ = np.histogram(children, bins=20, range=(0, 1))
    assert stats.chisquare(counts, create_density(PARENTS, 1).compute_histogram(20) * 500).pvalue > 0.001


def test_density_of_evenly_spaced_parents_has_zero_information():
    assert create_density((np.arange(40)[:, None] + 0.5) / 40, 10).information_bits == pytest.approx(
        0, abs=1e-9
    )


def test_density_of_equal_parents_is_finite():
    density = create_density(np.full((40, 1), 0.3), 10)
    assert 10 < density.information_bits < 40
    assert density.compute_histogram(10).mean() == pytest.approx(1, rel=1e-3)


def test_revac_child_replaces_oldest_setting_even_if_best():
    """If every child is worse than all earlier ones, the parents are the older half of the last 80."""
    costs = iter(range(200))
    revac, settings = run_revac(SIX_PARAMETER_SPACE, lambda _: next(costs), 200)
    parents = np.array([[setting["x1"]] for setting in settings[120:160]])
    assert revac.densities()[0].compute_histogram(50) == pytest.approx(
        create_density(parents, 10).compute_histogram(50)
    )


def test_revac_parent_selection_with_ties_prefers_younger():
    revac, settings = run_revac(SIX_PARAMETER_SPACE, lambda _: 1.0, 200)
    parents = np.array([[setting["x1"]] for setting in settings[160:]])
    assert revac.densities()[0].compute_histogram(50) == pytest.approx(
        create_density(parents, 10).compute_histogram(50)
    )


def test_revac_with_scaled_costs_tests_same_settings():
    assert (
        run_revac(SIX_PARAMETER_SPACE, compute_ellipsoid_cost, 300)[1]
        == run_revac(SIX_PARAMETER_SPACE, lambda setting: 8 * compute_ellipsoid_cost(setting), 300)[1]
    )


@pytest.mark.slow
def test_revac_relevance_on_ellipsoid_follows_weights():
    bits = np.median(
        [
            [
                density.information_bits
                for density in run_revac(SIX_PARAMETER_SPACE, compute_ellipsoid_cost, 2500, seed)[
                    0
                ].densities()
            ]
            for seed in range(20)
        ],
        axis=0,
    )
    assert bits[0] > bits[2] > 0.2
    assert bits[3:].max() < 0.2


def test_revac_information_with_dominant_choice_is_near_maximum():
    revac, _ = run_revac(
        Space({"mode": Categorical(["a", "b", "c", "d"])}), lambda setting: setting["mode"] != "c", 400
    )
    probabilities = np.array([1, 1, 157, 1]) / 160
    assert revac.densities()[0].information_bits == pytest.approx(2 + probabilities @ np.log2(probabilities))
