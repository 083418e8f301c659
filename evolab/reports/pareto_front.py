"""Selection of a generalist from a Pareto front by problem weights, without new runs."""

from collections.abc import Sequence

import numpy as np

from evolab.formatting import format_count, join_with_and
from evolab.json_types import Json
from evolab.reports.review import build_mean_cells
from evolab.reports.table import Row, Table, merge_rows
from evolab.reports.tuning import build_parameter_cells, format_problem_directions, is_problem_maximised
from evolab.reports.verdicts import append_failures, build_failure_cells
from evolab.tuning.aggregate import Aggregate, Costs, impute_failed_costs
from evolab.tuning.pareto_front import find_pareto_indices


def get_front(data: Json) -> list[Json]:
    """Return the stored front with the winner's validated statistics, without the settings that are then dominated.

    The winner is always included: if it is dominated, that is by means over other runs than those that selected it.
    The failure rate is an additional objective, so that a mean over fewer successful runs removes no setting.
    """
    settings, undominated = _find_undominated(data)
    return [
        setting for index, setting in enumerate(settings) if index in undominated or setting is data["best"]
    ]


def _find_undominated(data: Json) -> tuple[list[Json], list[int]]:
    """Return the stored front with the winner, and the indices of its undominated settings."""
    best = data["best"]
    front = [best if best and setting["rank"] == best["rank"] else setting for setting in data["front"]]
    if best and not any(setting is best for setting in front):
        front.append(best)
    failure_rates = [setting.get("failed_runs", 0) / setting.get("runs", 1) for setting in front]
    objectives = np.column_stack([compute_mean_costs(data, front), failure_rates])
    return front, list(find_pareto_indices(objectives))


def _format_dominated_winner(data: Json) -> str:
    """Return a sentence if `get_front` includes the winner although it is dominated, else an empty string."""
    if len(get_front(data)) == len(_find_undominated(data)[1]):
        return ""
    return " The winner is listed too, although another row dominates its validated means."


def compute_mean_costs(data: Json, settings: Sequence[Json]) -> Costs:
    """Return the validated mean costs, with a row for each of `settings` and a column for each problem.

    Lower is better, and NaN means that all runs failed.
    """
    signs = [-1.0 if is_problem_maximised(data, name) else 1.0 for name in data["problems"]]
    return np.array([list(build_mean_cells(setting).values()) for setting in settings], float) * signs


def select_front_index(data: Json, weights: Sequence[float] | None) -> int:
    """Return the index in `get_front(data)` of the best setting under `weights`, by the tuning's aggregate."""
    costs = impute_failed_costs(compute_mean_costs(data, get_front(data)).T).T
    return int(Aggregate(data["aggregate"], weights).compute_scores(costs).argmin())


def format_front_summary(data: Json, index: int) -> str:
    """Return a sentence on the problems on which the setting at `index` is the best of the front."""
    front, directions = get_front(data), format_problem_directions(data)
    if len(front) == 1:
        subject = append_failures("One setting", front[0])
        return (
            f"{subject} is alone on the front, so these runs show no gain from a specialist ({directions})."
        )
    costs = compute_mean_costs(data, front)
    is_best = costs[index] == np.fmin.reduce(costs)
    best_problems = [name for name, flag in zip(data["problems"], is_best, strict=True) if flag]
    other_problems = [name for name in data["problems"] if name not in best_problems]
    outcome = (
        f"the best on {join_with_and(best_problems)}" if best_problems else "the best on no single problem"
    )
    if best_problems and other_problems:
        outcome += f"; others on the front do better on {join_with_and(other_problems)}"
    choice = append_failures(f"number {index + 1}", front[index])
    return (
        f"Of {format_count(len(front), 'setting')} on the front, these weights pick {choice}: {outcome} "
        f"({directions})."
    )


def format_front_definition(data: Json) -> str:
    text = "A Pareto front holds the settings whose means no other setting beats on every problem"
    if any(setting.get("failed_runs") for setting in get_front(data)):
        text += " without failing more often"
    return f"{text}.{_format_dominated_winner(data)}"


def build_front_table(data: Json, selected_index: int) -> Table:
    front = get_front(data)
    rows: list[Row] = [
        merge_rows(
            {"number": index + 1, "picked": index == selected_index, "won": setting is data["best"]},
            build_mean_cells(setting),
            {"runs": setting.get("runs")},
            build_failure_cells(setting, front),
            build_parameter_cells(data, setting["parameters"]),
        )
        for index, setting in enumerate(front)
    ]
    note = (
        f"Means of fresh runs, whose number on each problem is in the table; {format_problem_directions(data)}. The "
        "winner got more runs after it was chosen, so the tuning's own weights can now pick another row. "
        f"The best of these means is optimistic: run it again before you report it.{_format_dominated_winner(data)}"
    )
    return Table("The Pareto front", rows, note)
