"""Tests that each claim holds on a synthetic study that supports it, and fails on one that refutes it."""

import numpy as np
import pytest

from evolab.published import COMMON_WISDOM, FUNCTIONS, GENERALIST, format_specialist_name
from evolab.reports.comparison import Comparison, Verdict
from evolab.reports.pairwise_comparison import format_pair_outcome, format_specialist_summary
from evolab.reports.portfolio_claims import EXPECTED_WINNERS, check_portfolio_claims
from evolab.reports.tuning_claims import check_tuning_claims
from evolab.stats.protocols import MODERN_PROTOCOL, PAPER_PROTOCOL, PROTOCOLS

NOISE = np.random.default_rng(0).random(200)
TUNED_NAMES = [GENERALIST, *map(format_specialist_name, FUNCTIONS)]


def build_run_result(get_values, settings, problems=FUNCTIONS, maximise=False):
    """Return a run job's result whose samples are `get_values(problem, setting_name)`."""
    cells = {
        problem: {name: {"best": list(get_values(problem, name))} for name in settings}
        for problem in problems
    }
    problem_results = {problem: {"maximise": maximise, "settings": cells[problem]} for problem in problems}
    return {
        "runs": len(get_values(problems[0], settings[0])),
        "settings": dict.fromkeys(settings),
        "problems": problem_results,
    }


def build_tuning_repetition(as_claimed):
    """Return one repetition that supports every claim if `as_claimed`, and otherwise refutes every claim."""

    def get_test_values(function, name):
        if not as_claimed:
            return NOISE + (5 if name == GENERALIST else 0 if name == COMMON_WISDOM else 2)
        level = (
            0
            if (function, name) == ("sphere", "sphere-specialist")
            else 5
            if name in (COMMON_WISDOM, "sphere-specialist")
            else 2
        )
        return (NOISE + level) * (100 if function == "rosenbrock" else 1)

    ranges = (
        {"mutation_rate": [0.01, 0.04], "population_size": [50, 150]}
        if as_claimed
        else {"mutation_rate": [0.3, 0.7], "population_size": [5, 50]}
    )
    tuning = {
        "finalists": [{"estimated": 1, "validated": 2 if as_claimed else 0}] * 5,
        "parameters": [{"name": name, "good_range": bounds} for name, bounds in ranges.items()],
    }
    variants = build_run_result(
        lambda _, name: NOISE + (name.startswith(("few", "small")) == as_claimed),
        ["few-cuts", "many-cuts", "small-tournament", "large-tournament"],
    )
    return {
        "tested": {"result": build_run_result(get_test_values, [COMMON_WISDOM, *TUNED_NAMES])},
        "variants": {"result": variants},
        "tunings": {name: {"result": tuning} for name in TUNED_NAMES},
    }


def build_portfolio_study(as_claimed):
    """Return a study that supports every claim if `as_claimed`, and otherwise refutes every claim."""

    def build_subjob(winner, share, other_evaluations):
        members = [
            {
                "name": name,
                "clock_seconds": share if name == winner else (1 - share) / 2,
                "evaluations": 5 if name == "umda" else other_evaluations,
            }
            for name in ("umda", "ecga", "hboa")
        ]
        run = {
            "solved": as_claimed,
            "winner": winner,
            "members": members,
            "evaluations": 5 + 2 * other_evaluations,
        }
        return {"result": {"runs": [run], "settings": {"first_slice": 1}}}

    return {
        "problems": {
            problem: build_subjob(member, 0.5 if as_claimed else 0.9, 1)
            for problem, member in EXPECTED_WINNERS.items()
        },
        "first_slices": [build_subjob("umda", 1, 1), build_subjob("umda", 1, not as_claimed)],
    }


@pytest.mark.parametrize(("as_claimed", "verdict"), [(True, Verdict.HOLDS), (False, Verdict.FAILS)])
@pytest.mark.parametrize("protocol", PROTOCOLS.values())
def test_claims_on_synthetic_study_have_expected_verdict(as_claimed, verdict, protocol):
    claims = check_tuning_claims(build_tuning_repetition(as_claimed), protocol) + check_portfolio_claims(
        build_portfolio_study(as_claimed)
    )
    assert [claim.verdict for claim in claims] == [verdict] * 13


@pytest.mark.parametrize(
    ("run_count", "protocol", "verdict"),
    [
        (200, MODERN_PROTOCOL, Verdict.FAILS),
        (10, MODERN_PROTOCOL, Verdict.UNDECIDED),
        (200, PAPER_PROTOCOL, Verdict.UNDECIDED),
    ],
)
def test_decide_superiority_with_equal_samples_fails_only_with_enough_runs(run_count, protocol, verdict):
    assert (
        Comparison(build_run_result(lambda *_: NOISE[:run_count], "ab", ["p"]), protocol).decide_superiority(
            "p", "a", "b"
        )
        is verdict
    )


def test_comparison_when_ranks_and_means_disagree_reports_both():
    values = {"p-specialist": np.array([0.0, 0, 0, 20] * 50), GENERALIST: NOISE + 1}
    comparison = Comparison(build_run_result(lambda _, name: values[name], list(values), ["p", "q"]))
    assert comparison.decide_superiority("p", "p-specialist", GENERALIST) is Verdict.UNDECIDED
    assert format_pair_outcome(comparison, "p", GENERALIST, "p-specialist").startswith(
        "better on average, but worse run for run"
    )
    assert "worse on average, but better run for run" in format_specialist_summary(
        comparison, {"p-specialist": ["p"], GENERALIST: ["p", "q"]}
    )


def test_pair_outcome_on_maximised_problem_favours_higher_values():
    comparison = Comparison(
        build_run_result(lambda _, name: NOISE + (name == "b"), "ab", ["p"], maximise=True)
    )
    assert format_pair_outcome(comparison, "p", "b", "a").startswith("better (mean 1.")
