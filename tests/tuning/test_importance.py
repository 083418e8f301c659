import numpy as np
import pytest

from evolab.experiments.context import InMemoryContext
from evolab.experiments.tune import TuneSpec
from evolab.reports.parameters import format_importance_summary
from evolab.tuning.importance import compute_importance
from evolab.tuning.space import Space

SPACE = Space(dict.fromkeys("xabc", (0.0, 1.0)))


def sample_converged_search(random):
    """Return (positions, settings) of 15 uniform settings and 135 near (0.3, 0.3, 0.3, 0.3)."""
    positions = np.vstack([random.random((15, 4)), random.normal(0.3, 0.02, (135, 4))])
    return positions, [dict(zip("xabc", row, strict=True)) for row in positions.tolist()]


def find_important_parameters(settings, costs):
    excess = costs - costs.min()
    shares = compute_importance(SPACE, settings, np.log1p(excess / np.median(excess)))
    return {name for name, share in shares.items() if share}


@pytest.mark.parametrize("seed", [0, 2])
def test_importance_summary_for_extended_generalist_reports_mutation_rate(seed):
    spec = TuneSpec(problems=["ackley", "sphere", "rastrigin"], budget=300, seed=seed)
    assert format_importance_summary([spec.extend_budget(600).run(InMemoryContext())]).startswith(
        "mutation_rate matters most"
    )


def test_importance_of_noise_free_converged_search_selects_only_effective_parameters():
    positions, settings = sample_converged_search(np.random.default_rng(0))
    assert find_important_parameters(settings, ((positions[:, :2] - 0.3) ** 2).sum(axis=1)) == {"x", "a"}


@pytest.mark.parametrize("distribution", ["normal", "lognormal"])
def test_importance_of_pure_noise_has_false_positive_rate_within_five_percent(distribution):
    random = np.random.default_rng(0)
    _, settings = sample_converged_search(random)
    costs = getattr(random, distribution)(0, 1.5, (20, len(settings)))
    assert sum(bool(find_important_parameters(settings, row)) for row in costs) <= 1


def test_importance_of_constant_scores_is_zero():
    _, settings = sample_converged_search(np.random.default_rng(0))
    assert not any(compute_importance(SPACE, settings, np.full(len(settings), 0.1)).values())
