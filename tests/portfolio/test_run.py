"""Complete runs of the paper's portfolio."""

import dataclasses
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evolab.errors import InputError
from evolab.portfolio import run, settings
from evolab.portfolio.result import STOP_MESSAGES
from evolab.portfolio.run import MAX_LINKAGE_POSITIONS, run_portfolio
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.python import build_python_problem
from evolab.problems.registry import build_problem
from evolab.version import ALGORITHMS_VERSION


def solve_problem(name, seed=0, cancel_flag=None, observe=None, **overrides):
    run_settings = PortfolioSettings(**{"members": "paper", "clock": "work", **overrides})
    return run_portfolio(build_problem(name), run_settings, seed, cancel_flag=cancel_flag, observe=observe)


def zero_cpu_times(result):
    """Return a copy of `result` with every `cpu_seconds` set to 0, so that runs can be compared."""
    return {
        **result,
        "cpu_seconds": 0,
        "members": [{**entry, "cpu_seconds": 0} for entry in result["members"]],
    }


def assert_totals_consistent(result):
    """Assert that `result` is valid JSON and that its totals match its members and its timeline."""
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    for key in ("evaluations", "cpu_seconds", "clock_seconds"):
        assert sum(member[key] for member in result["members"]) == pytest.approx(result[key], rel=1e-9)
    assert result["timeline"]["turns"][-1]["end"] == result["clock_seconds"]
    assert {member["name"]: member["best"] for member in result["members"]}[result["winner"]] == result[
        "best"
    ]


def test_umda_on_onemax_solves_within_first_slice():
    result = solve_problem("onemax:500")
    assert (result["winner"], result["solution"], result["linkage"]) == ("umda", "1" * 500, [])
    assert [member["best"] for member in result["members"]] == [500, None, None]
    assert result["evaluations"] <= 2 * 18_000


def test_ecga_on_trap_finds_blocks_and_umda_is_eliminated():
    result = solve_problem("trap5:50")
    assert (result["stop"], result["winner"]) == ("optimum", "ecga")
    assert [member["eliminated"] for member in result["members"]] == [True, False, False]
    assert result["linkage"] == np.arange(50).reshape(-1, 5).tolist()
    sizes = [entry["size"] for entry in result["timeline"]["doublings"] if entry["member"] == "ecga"]
    assert sizes == [50 << step for step in range(len(sizes))]
    assert sizes[-1] == result["members"][1]["largest_population"]


def test_hboa_on_hierarchical_trap_is_only_member_to_solve():
    result = solve_problem("htrap:81")
    assert result["winner"] == "hboa"
    assert [member["best"] for member in result["members"]] == pytest.approx([315.9, 315.9, 324])
    assert sum(first // 9 == second // 9 for first, second in result["linkage"][:54]) > 40  # Chance gives 5.


@pytest.mark.parametrize("clock", ["cpu", "work"])
@pytest.mark.parametrize(
    ("limit", "stop"),
    [
        ({"max_seconds": 0.05}, "seconds"),
        ({"max_evaluations": 54_321}, "evaluations"),
        ({"target": 110}, "target"),
    ],
)
def test_run_at_each_limit_stops_with_consistent_totals(clock, limit, stop):
    result = solve_problem("trap5:150", clock=clock, first_slice=0.001, **limit)
    assert (result["stop"], result["solved"]) == (stop, False)
    assert stop in STOP_MESSAGES
    assert result["evaluations"] == limit.get("max_evaluations", result["evaluations"])
    assert result["clock_seconds"] >= limit.get("max_seconds", 0)
    assert result["best"] >= limit.get("target", 0)
    assert_totals_consistent(result)


def test_run_with_sleeping_fitness_counts_idle_time_towards_limit():
    problem = build_python_problem(lambda bits: time.sleep(0.02) or bits.sum(), 30)
    result = run_portfolio(problem, PortfolioSettings(max_seconds=0.1, max_evaluations=100), 0)
    assert result["stop"] == "seconds"


def test_run_stopped_before_start_has_one_evaluation():
    for result in (
        solve_problem("trap5:50", cancel_flag=np.ones(1, np.int64)),
        solve_problem("trap5:50", max_seconds=1e-12),
    ):
        assert (result["evaluations"], len(result["solution"])) == (1, 50)
        assert_totals_consistent(result)


def test_run_with_unknown_optimum_gets_default_limit(monkeypatch):
    monkeypatch.setattr(settings, "DEFAULT_SECONDS", 0.01)
    assert solve_problem("ising:100")["stop"] == "seconds"


def test_members_over_memory_limit_are_skipped():
    result = solve_problem("trap5:20000", max_seconds=0.02, first_slice=0.001)
    assert [str(member["note"])[:7] for member in result["members"]] == ["None", "Sat out", "Sat out"]
    assert (result["stop"], result["winner"]) == ("seconds", "umda")
    assert_totals_consistent(result)


def test_run_with_all_members_over_memory_limit_raises():
    with pytest.raises(InputError, match=r"No member fits in 1,024 MB\. ecga: .* needs [0-9,]+ MB"):
        solve_problem("onemax:1000000", members="ecga,hboa")


@pytest.mark.parametrize("bits", [1, 2])
def test_run_on_tiny_problem_without_optimum_stops_at_memory_limit(bits):
    problem = dataclasses.replace(build_problem(f"onemax:{bits}"), maximise=False, optimum=None)
    result = run_portfolio(problem, PortfolioSettings("paper", "work", max_megabytes=1, max_seconds=100), 0)
    assert (result["stop"], result["best"], result["solved"]) == ("memory", 0, False)


def test_observer_gets_consistent_snapshots_and_does_not_affect_result(monkeypatch):
    monkeypatch.setattr(run, "OBSERVE_SECONDS", 0)
    snapshots = []
    result = solve_problem("htrap:81", observe=snapshots.append)
    assert zero_cpu_times(result) == zero_cpu_times(solve_problem("htrap:81"))
    assert len(snapshots) > 20
    for snapshot, next_snapshot in zip(snapshots, [*snapshots[1:], result], strict=True):
        assert_totals_consistent(snapshot)
        assert snapshot["stop"] is None
        assert snapshot["clock_seconds"] < next_snapshot["clock_seconds"]


def test_observer_time_is_excluded_from_cpu_clock(monkeypatch):
    monkeypatch.setattr(run, "OBSERVE_SECONDS", 0)
    now = [0.0]
    monkeypatch.setattr(time, "thread_time", lambda: now[0])
    result = solve_problem("trap5:50", observe=lambda _: now.insert(0, now[0] + 1))
    assert now[0] > result["cpu_seconds"] == 0


def test_runs_in_threads_equal_sequential_runs():
    with ThreadPoolExecutor(3) as pool:
        combined = list(pool.map(lambda seed: zero_cpu_times(solve_problem("trap4:40", seed)), range(6)))
    assert combined == [zero_cpu_times(solve_problem("trap4:40", seed)) for seed in range(6)]


def test_member_evaluation_count_is_independent_of_other_members():
    single_member_result, combined = solve_problem("trap5:50", members="ecga"), solve_problem("trap5:50")
    assert single_member_result["evaluations"] == combined["members"][1]["evaluations"]


def test_run_on_work_clock_is_reproducible():
    """If the expected values change, stored and bundled results are stale: increment `ALGORITHMS_VERSION` too."""
    result = solve_problem("htrap:81", seed=7)
    assert ALGORITHMS_VERSION == 2
    assert [member["evaluations"] for member in result["members"]] == [132128, 119522, 131615]
    assert result["clock_seconds"] == 0.14199011615


def test_linkage_of_large_model_is_truncated():
    result = solve_problem("onemax:600", members="hboa", max_evaluations=3000)
    assert sum(map(len, result["linkage"])) == MAX_LINKAGE_POSITIONS


def test_new_process_imports_only_used_members_and_compiles_nothing():
    solve_problem("onemax:20", members="umda")
    script = """
import sys
from evolab.portfolio.settings import PortfolioSettings
print("numba" in sys.modules)
from evolab.kernels.compile import listen_for_compilation
from evolab.portfolio.run import run_portfolio
from evolab.problems.python import build_python_problem
from evolab.problems.registry import build_problem
from evolab.version import ALGORITHMS_VERSION
with listen_for_compilation(lambda: print("compiling")):
    run_portfolio(build_problem("onemax:20"), PortfolioSettings("umda"), 0)
print("evolab.algorithms.hboa" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "False"]
