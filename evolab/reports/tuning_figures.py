"""Charts of tunings, reviews, Pareto fronts and races, built from their results."""

from collections.abc import Iterator, Sequence

import numpy as np

from evolab.charts.ablation import AblationStep, build_ablation_chart
from evolab.charts.budgets import build_budgets_chart
from evolab.charts.chart import Chart
from evolab.charts.front import build_front_chart
from evolab.charts.parameters import build_importance_chart, build_parallel_coordinates_chart
from evolab.charts.tuning import build_density_chart, build_progress_chart, build_validation_chart
from evolab.json_types import Json
from evolab.reports.parameters import compute_importances
from evolab.reports.pareto_front import compute_mean_costs, get_front, select_front_index
from evolab.reports.race import get_means_at_budget
from evolab.reports.review import format_effect, format_step_names
from evolab.reports.tuning import is_problem_maximised
from evolab.reports.verdicts import append_failures, format_failures, get_baseline_name, get_baselines
from evolab.tuning.mean_estimation import estimate_unweighted_mean

_MAX_BASELINE_LINES = 4


def build_tuning_figures(data: Json, weights: Sequence[float] | None) -> Iterator[tuple[str, Chart]]:
    """Yield the title and chart of each main figure of a tuning. `weights` select from its Pareto front."""
    yield "The search", build_search_figure(data)
    yield "Estimated against validated", build_validation_figure(data)
    yield "The last densities", build_density_chart(data, -1)
    yield "The settings tried", build_parallel_coordinates_chart(data)
    importances = {"this tuning": compute_importances(data)}
    yield "How much each parameter matters", build_importance_chart(importances, data.get("ablated", ()))
    if data.get("front"):
        yield "The Pareto front", build_front_figure(data, select_front_index(data, weights))


def build_search_figure(data: Json) -> Chart:
    baselines = [
        (append_failures(get_baseline_name(baseline), baseline), baseline["validated"])
        for baseline in get_baselines(data)[:_MAX_BASELINE_LINES]
    ]
    return build_progress_chart(data, baselines, append_failures("winner, validated", data["best"] or {}))


def build_validation_figure(data: Json) -> Chart:
    best, rows = data["best"], []
    for position, finalist in enumerate(data["finalists"], 1):
        is_winner = best is not None and finalist["rank"] == best["rank"]
        name = f"finalist {position}"
        if is_winner:
            name = f"{name} (won)" if len(data["finalists"]) > 1 else "the winner"
        run_statistics = best if is_winner else finalist
        rows.append((append_failures(name, run_statistics), run_statistics, is_winner))
    return build_validation_chart(rows, data["maximise"])


def build_curve_figure(review: Json, problem: str) -> Chart:
    """Plot the leader's validated mean on `problem` at each budget of `review`."""
    index, baseline = review["problems"].index(problem), review["baseline"]
    curve = [(point["runs_used"], *_get_problem_statistics(point, problem)) for point in review["curve"]]
    baseline_line = baseline and (
        append_failures(get_baseline_name(baseline), baseline, index),
        _get_problem_statistics(baseline, problem)[0],
    )
    labels = [format_failures(point, index).replace(" runs", "") for point in review["curve"]]
    return build_budgets_chart(
        {"the leader": curve}, is_problem_maximised(review, problem), baseline_line, labels
    )


def build_ablation_figure(review: Json, problem: str) -> Chart:
    problem_index = review["problems"].index(problem)
    named_steps = zip(format_step_names(review), [review["baseline"], *review["ablation"]], strict=True)
    steps = [
        AblationStep(
            append_failures(name, step, problem_index),
            *_get_problem_statistics(step, problem),
            format_effect(step) if index else "",
        )
        for index, (name, step) in enumerate(named_steps)
    ]
    return build_ablation_chart(steps, is_problem_maximised(review, problem))


def build_front_figure(data: Json, selected_index: int) -> Chart:
    front, baselines = get_front(data), get_baselines(data)[:_MAX_BASELINE_LINES]
    maximised = [is_problem_maximised(data, name) for name in data["problems"]]
    means = compute_mean_costs(data, [*front, *baselines]) * np.where(maximised, -1, 1)
    names = [append_failures(f"number {position}", setting) for position, setting in enumerate(front, 1)]
    baseline_names = [append_failures(get_baseline_name(baseline), baseline) for baseline in baselines]
    return build_front_chart(data["problems"], means, maximised, selected_index, names, baseline_names)


def build_race_figure(race: Json, problem: str) -> Chart:
    """Plot each tuner's mean on `problem` at each budget of `race`."""
    problem_index = race["problems"].index(problem)
    curves = {
        tuner: [
            (budget, *estimate_unweighted_mean(means[problem_index][None])[:2])
            for budget_index, budget in enumerate(race["budgets"])
            if (means := get_means_at_budget(race, tuner, budget_index)) is not None
        ]
        for tuner in race["tuners"]
    }
    baseline = None
    if (baseline_means := race["common_wisdom"]) is not None:
        baseline = race.get("baseline_name", "common wisdom"), baseline_means[problem_index]
    return build_budgets_chart(curves, race["maximised"][problem_index], baseline)


def _get_problem_statistics(run_statistics: Json, problem: str) -> tuple[float, float]:
    """Return the validated mean and its standard error on `problem`."""
    return next(
        (entry["validated"], entry["standard_error"])
        for entry in run_statistics["problems"]
        if entry["problem"] == problem
    )
