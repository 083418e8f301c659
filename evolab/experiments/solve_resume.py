"""Checking that a user's fitness still gives the values that a resumed job has stored."""

import math

from evolab.errors import TargetChangedError
from evolab.experiments.portfolio_runner import PortfolioRunner
from evolab.formatting import format_fitness
from evolab.json_types import Json
from evolab.portfolio.user_run import NOISE_TOLERANCE

_MAX_SOLUTIONS, _MAX_CALLS_PER_SOLUTION = 3, 3
_MIN_NOISY_SAMPLES, _MAX_STANDARD_DEVIATIONS = 10, 6


def check_fitness_unchanged(
    problem_name: str, runner: PortfolioRunner, stored_runs: list[Json], timeout_seconds: float | None
) -> None:
    """Evaluate some stored solutions again, and raise `TargetChangedError` if one no longer has its value."""
    runs_by_solution = {run["solution"]: run for run in stored_runs}
    for solution, run in list(runs_by_solution.items())[:_MAX_SOLUTIONS]:
        for _ in range(_MAX_CALLS_PER_SOLUTION):
            value = runner.evaluate_solution(solution, timeout_seconds)
            if math.isclose(value, run["best"], rel_tol=NOISE_TOLERANCE, abs_tol=_compute_tolerance(run)):
                break
        else:
            raise TargetChangedError(
                f"{problem_name} gave {format_fitness(run['best'])} for a stored solution, "
                f"and now gives {format_fitness(value)}."
            )


def _compute_tolerance(run: Json) -> float:
    """Return the largest deviation from the run's `best` that noise can explain."""
    if (noise := run.get("noise")) is None:
        return 0.0
    if noise["sample_count"] < _MIN_NOISY_SAMPLES:
        return math.inf
    return float(_MAX_STANDARD_DEVIATIONS * noise["standard_error"] * math.sqrt(noise["sample_count"]))
