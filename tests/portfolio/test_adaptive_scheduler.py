"""`AdaptiveScheduler`, with scripted members and in complete runs."""

import json
import subprocess
import sys

import numpy as np
import pytest

from evolab.algorithms.evaluation_cache import KEY, EvaluationCache
from evolab.algorithms.members import MEMBERS
from evolab.algorithms.population import evaluate_genomes
from evolab.portfolio import run
from evolab.portfolio.adaptive_scheduler import AdaptiveScheduler
from evolab.portfolio.run import run_portfolio
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.objective import evaluate_bits
from evolab.problems.options import ProblemOptions
from evolab.problems.python import build_python_problem
from evolab.problems.registry import build_problem
from evolab.version import ALGORITHMS_VERSION
from tests.members.factories import create_member_context
from tests.portfolio.fakes import ScriptedMember, format_time_slices, run_scripted_portfolio
from tests.portfolio.test_run import assert_totals_consistent, zero_cpu_times

DEFAULT_MEMBERS = ("hill_climber", "p3", "gi_gomea")


def run_adaptive_scheduler(members, end_time, first_slice=None, **settings):
    return run_scripted_portfolio(
        members, end_time, first_slice, AdaptiveScheduler, DEFAULT_MEMBERS, **settings
    )


def solve_problem(problem, seed=0, observe=None, **overrides):
    problem = build_problem(problem) if isinstance(problem, str) else problem
    return run_portfolio(problem, PortfolioSettings(**{"clock": "work", **overrides}), seed, observe=observe)


@pytest.mark.parametrize(("best", "weight"), [(lambda time: time, 8), (5, 1 / 4)])
@pytest.mark.parametrize("step", [1, 40])
def test_leader_time_share_is_high_while_improving_and_low_when_stagnant(best, weight, step):
    scheduler = run_adaptive_scheduler(
        [ScriptedMember([1], [0]), ScriptedMember([1], [9], best), ScriptedMember([step], [99])],
        end_time=20_000,
    )
    weights = np.array([1 / 16, weight, 1])
    time_shares = [state.clock_seconds / 20_000 for state in scheduler.member_states]
    assert time_shares == pytest.approx(weights / weights.sum(), rel=0.15)
    assert scheduler.build_timeline()["eliminations"] == []


def test_initial_phase_without_first_slice_favours_simpler_members():
    def create_members():
        return [
            ScriptedMember([1], [0]),
            ScriptedMember([1], [0], lambda time: time),
            ScriptedMember([1], [0]),
        ]

    assert format_time_slices(run_adaptive_scheduler(create_members(), end_time=10)) == "hill_climber1 p39"
    assert (
        format_time_slices(run_adaptive_scheduler(create_members(), end_time=12, first_slice=4))
        == "hill_climber4 p34 gi_gomea4"
    )
    assert run_adaptive_scheduler(create_members(), end_time=12, max_evaluations=100).first_slice == 5


def test_hill_climber_solves_onemax_in_one_pass_and_others_are_skipped():
    result = solve_problem("onemax:20000")
    assert (result["winner"], result["solved"]) == ("hill_climber", True)
    assert result["evaluations"] <= 20_001
    assert [str(member["note"])[:7] for member in result["members"]] == ["None", "Sat out", "Sat out"]


def test_p3_on_hidden_trap_solves_it_and_reports_blocks():
    problem = build_problem("trap5:100", ProblemOptions(hide=2))
    result, order = solve_problem(problem), np.argsort(np.random.PCG64(2).random_raw(100), kind="stable")
    blocks = np.sort(order.reshape(-1, 5)).tolist()
    assert (result["winner"], result["solved"]) == ("p3", True)
    assert sum(block in result["linkage"] for block in blocks) >= 15
    assert_totals_consistent(result)


def test_run_on_work_clock_is_reproducible_with_and_without_observer(monkeypatch):
    """If the expected counts change, stored and bundled results are stale: increment `ALGORITHMS_VERSION` too."""
    result, snapshots = solve_problem("htrap:243", seed=7), []
    assert (ALGORITHMS_VERSION, result["winner"], result["solved"]) == (2, "gi_gomea", True)
    assert [member["evaluations"] for member in result["members"]] == [10112, 33756, 88333]
    monkeypatch.setattr(run, "OBSERVE_SECONDS", 0)
    assert zero_cpu_times(solve_problem("htrap:243", 7, snapshots.append)) == zero_cpu_times(result)
    assert len(snapshots) > 5
    for snapshot in snapshots:
        assert_totals_consistent(snapshot)


@pytest.mark.parametrize("members", ["default", list(MEMBERS)])
def test_run_with_cache_evaluates_no_string_twice(members):
    problem, evaluated_strings = build_problem("trap7:70"), []
    recording_problem = build_python_problem(
        lambda bits: evaluated_strings.append(bits.tobytes()) or evaluate_bits(problem, bits), 70
    )
    result = solve_problem(recording_problem, members=members, max_evaluations=12_000, first_slice=0.004)
    assert len(set(evaluated_strings)) == len(evaluated_strings) == result["evaluations"] == 12_000
    assert all(member["evaluations"] for member in result["members"])
    assert_totals_consistent(result)


def test_p3_reuses_hill_climber_optimum_without_evaluation():
    evaluated_strings = []
    result = solve_problem(
        build_python_problem(lambda bits: evaluated_strings.append(bits) or bits.sum(), 60),
        first_slice=1e-9,
        max_seconds=5e-3,
    )
    first_slices = result["timeline"]["turns"][:2]
    assert [(time_slice["member"], time_slice["best"]) for time_slice in first_slices] == [
        ("hill_climber", 60),
        ("p3", 60),
    ]
    assert first_slices[1]["evaluations"] == 0


@pytest.mark.parametrize("members", ["default", "lambda_lambda", "ga", "gomea", "gi_gomea"])
@pytest.mark.parametrize("bits", [1, 2, 7])
def test_run_on_exhausted_search_space_stops(bits, members):
    result = solve_problem(build_python_problem(np.sum, bits), members=members, max_evaluations=10**6)
    assert (result["stop"], result["evaluations"], result["best"]) == ("exhausted", 2**bits, bits)
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_cache_during_growth_overflow_and_reset_returns_correct_scores():
    context, uncached_context, cache = (
        create_member_context("nk:128"),
        create_member_context("nk:128"),
        EvaluationCache(128, 400_000),
    )
    random, counts = np.random.default_rng(0), []
    for size in (3000, 3000, 20_000, 3000):
        cache.ensure_capacity()
        genomes, scores = random.integers(150, size=(size, 2), dtype=np.uint64), np.zeros((2, size))
        evaluate_genomes(context.evaluator._replace(cache_table=cache.table), genomes, scores[0])
        evaluate_genomes(uncached_context.evaluator, genomes, scores[1])
        assert (scores[0] == scores[1]).all()
        counts.append(int(cache.table[-1, KEY]))
    assert counts[0] < counts[1] < counts[2] == 2**14 * 7 // 8 > 3000 > counts[3]
    assert context.evaluation_count < uncached_context.evaluation_count


def test_kernels_are_loaded_before_clock_starts():
    script = """
from evolab.kernels.compile import Kernel
from evolab.portfolio.run import run_portfolio
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.registry import build_problem
problem = build_problem("trap5:500")
for members in ("default", "gomea", "lambda_lambda", "ga"):
    run_portfolio(problem, PortfolioSettings(members, max_evaluations=1), 0)
    load, Kernel._compile_dispatcher = Kernel._compile_dispatcher, None
    print(run_portfolio(problem, PortfolioSettings(members, first_slice=1e-3, max_seconds=0.05), 0)["stop"])
    Kernel._compile_dispatcher = load
"""
    stops = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert len(stops) == 4
    assert set(stops) <= {"seconds", "optimum"}
