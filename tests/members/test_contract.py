"""The contract that every registered member must satisfy when run alone."""

import json
import math
import threading
import time
import tracemalloc

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from evolab.algorithms.members import MEMBERS
from evolab.algorithms.single import SingleString
from evolab.errors import EvolabError
from evolab.kernels.compile import listen_for_compilation
from evolab.portfolio.run import run_portfolio
from evolab.portfolio.settings import PAPER_MEMBERS, PortfolioSettings
from evolab.problems.objective import evaluate_bits
from evolab.problems.options import ProblemOptions
from evolab.problems.python import build_python_problem
from evolab.problems.registry import build_problem
from tests.members.factories import create_member_context


@pytest.fixture(params=MEMBERS)
def solve(request):
    def run_member(problem, seed=1, cancel_flag=None, observe=None, **settings):
        problem = build_problem(problem) if isinstance(problem, str) else problem
        portfolio_settings = PortfolioSettings(request.param, **{"clock": "work", **settings})
        return run_portfolio(problem, portfolio_settings, seed, cancel_flag=cancel_flag, observe=observe)

    run_member("onemax:1")
    run_member.member = request.param
    return run_member


def evaluate_solution(problem, result):
    return evaluate_bits(problem, np.array(list(result["solution"]), int))


@pytest.mark.parametrize("name", ["onemax:1", "onemax:2", "hiff:2", "htrap:3", "onemax:64", "leadingones:20"])
def test_member_easy_problem_reaches_optimum(solve, name):
    result = solve(name)
    assert (result["solved"], result["stop"], result["best"]) == (
        True,
        "optimum",
        build_problem(name).optimum,
    )
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_member_minimisation_problem_reaches_target(solve):
    problem = build_problem("sphere", ProblemOptions(dimensions=3, gene_bits=8))
    result = solve(problem, target=2.0)
    assert result["best"] == evaluate_solution(problem, result) <= 2
    assert result["stop"] in ("target", "optimum")
    assert result["members"][0]["record"] > result["best"]


@pytest.mark.parametrize("limit", [1, 59, 777])
def test_member_evaluation_limit_reports_best_evaluated_genome(solve, limit):
    problem, values = build_problem("nk:60"), []

    def record_value(bits):
        values.append(evaluate_bits(problem, bits))
        return values[-1]

    result = solve(problem, max_evaluations=limit)
    assert (result["stop"], result["solved"], result["evaluations"]) == ("evaluations", False, limit)
    assert result["best"] == evaluate_solution(problem, result)
    assert (
        solve(build_python_problem(record_value, 60), max_evaluations=limit)["solution"] == result["solution"]
    )
    assert result["best"] == max(values)


def test_member_python_fitness_counts_every_call(solve):
    calls = []
    result = solve(build_python_problem(lambda bits: calls.append(bits) or bits.sum(), 20), target=20)
    assert result["evaluations"] == result["members"][0]["evaluations"] == len(calls)
    assert [bits.all() for bits in calls].index(True) == len(calls) - 1


@pytest.mark.slow
def test_member_hidden_problem_stops_at_optimum(solve):
    problem = build_problem("trap5:20", ProblemOptions(hide=1))
    result = solve(problem, max_seconds=20)
    assert (result["stop"], result["solved"], result["best"]) == ("optimum", True, 20)
    assert evaluate_solution(problem, result) == 20
    assert result["solution"] != "1" * 20


def test_member_nan_fitness_raises_with_genome(solve):
    with pytest.raises(EvolabError, match=r"nan for the string 1[01]{19}\."):
        solve(build_python_problem(lambda bits: math.nan if bits[0] else bits.sum(), 20))


def test_member_huge_values_does_not_overflow(solve):
    result = solve(build_python_problem(lambda bits: -1e308 - 1e306 * bits.sum(), 20), max_evaluations=500)
    assert -1.2e308 < result["members"][0]["record"] <= result["best"]


def test_member_work_clock_result_is_determined_by_seed(solve):
    first, repeated, other = (solve("nk:100", seed, max_seconds=0.01) for seed in (1, 1, 2))
    assert first["timeline"] == repeated["timeline"] != other["timeline"]
    assert first["solution"] == repeated["solution"]
    assert first["clock_seconds"] == pytest.approx(0.01, rel=0.01)


def test_member_second_run_compiles_nothing(solve):
    problem, compilations = build_problem("trap5:100"), []
    evaluate_bits(problem, np.ones(100, int))
    with listen_for_compilation(lambda: compilations.append(1)):
        solve(problem, max_seconds=0.05)
    assert not compilations


def solve_and_measure_peak_megabytes(solve, name, **settings):
    problem = build_problem(name)
    evaluate_bits(problem, np.ones(problem.length, int))
    tracemalloc.start()
    try:
        return solve(problem, **settings), tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("solve", PAPER_MEMBERS, indirect=True)
def test_paper_member_memory_exhausted_stops(solve):
    result, peak = solve_and_measure_peak_megabytes(solve, "trap30:30", max_megabytes=4, max_seconds=30)
    assert (result["stop"], result["best"]) == ("memory", 29)
    assert "memory" in result["members"][0]["note"]
    assert 1 < peak < 4.2


@pytest.mark.slow
@pytest.mark.parametrize("solve", [name for name in MEMBERS if name not in PAPER_MEMBERS], indirect=True)
def test_additional_member_memory_limit_is_respected(solve):
    """The lengths are chosen so that a member starts, and soon reaches the memory limit."""
    name = {"gomea": "nk:650", "p3": "nk:600", "gi_gomea": "nk:630"}.get(solve.member, "leadingones:40000")
    result, peak = solve_and_measure_peak_megabytes(solve, name, max_megabytes=2, max_seconds=0.6)
    grows = not isinstance(
        MEMBERS[solve.member].create_member(create_member_context("onemax:8", 0)), SingleString
    )
    assert ("memory" in str(result["members"][0]["note"])) == grows
    assert grows < peak < 2.2


@pytest.mark.slow
def test_member_hidden_problem_has_same_evaluation_distribution(solve):
    plain, hidden = (
        [
            solve(build_problem("trap3:18", ProblemOptions(hide=hide)), seed)["evaluations"]
            for seed in range(30)
        ]
        for hide in (None, 5)
    )
    assert mannwhitneyu(plain, hidden).pvalue > 0.002


def test_member_time_limit_interrupts_large_generation(solve):
    result = solve("onemax:9000", clock="cpu", max_seconds=0.05, max_megabytes=2000)
    assert result["stop"] in ("seconds", "optimum")
    assert result["cpu_seconds"] < 1


def test_member_cancel_flag_interrupts_large_generation(solve):
    cancel_flag, start = np.zeros(1, np.int64), time.thread_time()
    timer = threading.Timer(0.3, cancel_flag.fill, [1])
    timer.start()
    result = solve("trap5:9000", cancel_flag=cancel_flag, max_megabytes=2000, max_seconds=60)
    timer.join()
    assert (result["stop"], cancel_flag[0]) == ("cancelled", 1)
    assert time.thread_time() - start < 1.3


def test_member_time_limit_interrupts_slow_fitness(solve):
    def evaluate_slowly(bits):
        end = time.thread_time() + 0.02
        while time.thread_time() < end:
            pass
        return bits.sum()

    result = solve(build_python_problem(evaluate_slowly, 200), clock="cpu", max_seconds=0.05)
    assert result["stop"] == "seconds"
    assert result["evaluations"] <= 3
