"""The overhead of a portfolio relative to its best member run standalone."""

import math
import statistics

from evolab.formatting import format_count, format_duration, format_fitness
from evolab.json_types import Json
from evolab.portfolio.labels import get_member_title
from evolab.portfolio.result import is_goal_reached
from evolab.portfolio.settings import uses_elimination
from evolab.reports.table import Row, Table

PORTFOLIO_LABEL = "The portfolio"


def group_runs_by_competitor(data: Json) -> dict[str, list[Json]]:
    """Return the runs of the portfolio, under `PORTFOLIO_LABEL`, and of each member that ran standalone."""
    return {PORTFOLIO_LABEL: data["runs"]} | {
        name: runs for name, runs in data["alone"]["members"].items() if runs
    }


def compute_median_cost(runs: list[Json], metric: str) -> float:
    """Return the median of `metric` over `runs`, counting a run that missed its goal as infinite."""
    return statistics.median(run[metric] if is_goal_reached(run) else math.inf for run in runs)


def format_overhead_summary(data: Json) -> str:
    """Return a sentence on the portfolio's overhead.

    It uses the members' standalone runs if `data` has them, and otherwise the winners' time within the portfolio.
    """
    if "alone" not in data:
        return _format_overhead_from_winners(data)
    member_runs = group_runs_by_competitor(data)
    portfolio_runs = member_runs.pop(PORTFOLIO_LABEL)
    fastest = min(member_runs, key=lambda name: compute_median_cost(member_runs[name], "clock_seconds"))
    portfolio_seconds, member_seconds = (
        compute_median_cost(runs, "clock_seconds") for runs in (portfolio_runs, member_runs[fastest])
    )
    if max(portfolio_seconds, member_seconds) < math.inf:
        evaluation_ratio = compute_median_cost(portfolio_runs, "evaluations") / compute_median_cost(
            member_runs[fastest], "evaluations"
        )
        return (
            f"The portfolio took {portfolio_seconds / (member_seconds or math.ulp(0)):.1f} times the time of "
            f"its best member alone, {get_member_title(fastest)}, and {evaluation_ratio:.1f} times its "
            f"evaluations: {format_duration(portfolio_seconds)} against {format_duration(member_seconds)}"
            + (f" in the median of {len(portfolio_runs)} runs." if len(portfolio_runs) > 1 else ".")
        )
    if portfolio_seconds < math.inf:
        return (
            f"No member alone got there within {format_duration(data['alone']['max_seconds'])}, and the "
            "portfolio did."
        )
    leader = (max if data["maximise"] else min)(
        member_runs, key=lambda name: _compute_median_best(member_runs[name])
    )
    return (
        f"The portfolio ended at a median best of {format_fitness(_compute_median_best(portfolio_runs))}, "
        "and its best member alone, "
        f"{get_member_title(leader)}, at {format_fitness(_compute_median_best(member_runs[leader]))}."
    )


def build_standalone_table(data: Json) -> Table:
    def replace_infinity(value: float) -> float | None:
        return value if value < math.inf else None

    rows: list[Row] = [
        {
            "what ran": get_member_title(name),
            "runs": len(runs),
            "got there": sum(map(is_goal_reached, runs)),
            "median seconds": replace_infinity(compute_median_cost(runs, "clock_seconds")),
            "median evaluations": replace_infinity(compute_median_cost(runs, "evaluations")),
            "median best": _compute_median_best(runs),
        }
        for name, runs in group_runs_by_competitor(data).items()
    ]
    note = (
        f"Each member had the portfolio's seeds, and up to {format_duration(data['alone']['max_seconds'])} a run. "
        "A run got there if it reached the optimum or the target; a dash means that half or more did not."
    )
    return Table("Each member alone", rows, note)


def _compute_median_best(runs: list[Json]) -> float:
    return statistics.median(run["best"] for run in runs)


def _format_overhead_from_winners(data: Json) -> str:
    ratios = [
        run["clock_seconds"] / member["clock_seconds"]
        for run in filter(is_goal_reached, data["runs"])
        for member in run["members"]
        if member["name"] == run["winner"] and member["clock_seconds"]
    ]
    if not ratios:
        return "No run reached an optimum or a target, so only runs of each member alone can tell."
    qualifier = (
        "which is what that member takes alone"
        if uses_elimination(data["settings"]["members"])
        else "though alone that member would have had no help"
    )
    prefix = f"In the median of {format_count(len(ratios), 'run')}, the" if len(ratios) > 1 else "The"
    return (
        f"{prefix} portfolio took {statistics.median(ratios):.1f} times its winner's own time, {qualifier}."
    )
