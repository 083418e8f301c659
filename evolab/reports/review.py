"""Summaries and tables of a tuning's review: the quality at each budget, and the ablation."""

from evolab.formatting import join_with_and
from evolab.json_types import Json
from evolab.reports.table import PValue, Row, Table, format_cell, merge_rows
from evolab.reports.tuning import format_problem_directions, format_validation
from evolab.reports.verdicts import (
    build_failure_cells,
    format_run_count,
    format_verdicts,
    get_baseline_name,
    get_baselines,
    has_too_few_runs,
    merge_validations,
)

_EFFECT_LABELS = {"better": "helps", "worse": "hurts", "undecided": "no measurable effect"}


def get_review_validation(data: Json) -> Json:
    """Return the review's statistics of the winner and its baselines, as a validation for `merge_validations`."""
    winner = {key: value for key, value in data["curve"][-1].items() if key != "runs_used"}
    return {"best": winner | {"source": "review"}, "known": get_baselines(data)}


def format_review_summary(data: Json) -> str:
    """Return sentences on the winner's validation, its verdicts and the ablation.

    `data` has a `tuning_validation` if the tuning validated its winner with more runs than the review did.
    """
    merged = merge_validations([get_review_validation(data), *filter(None, [data.get("tuning_validation")])])
    best, baselines = merged["best"], merged["known"]
    summary = f"On fresh seeds the winner gets {format_validation(data, best)}."
    if baselines:
        summary += f" It is {format_verdicts(best, baselines, data['maximise'])}."
    return f"{summary} {format_ablation_summary(data)}"


def format_effect(step: Json) -> str:
    return "too few runs to decide" if has_too_few_runs(step) else _EFFECT_LABELS[step["verdict"]]


def format_ablation_summary(data: Json) -> str:
    if not data["baseline"]:
        return "An ablation leads from a known setting to the winner, and this tuning had none to start from."
    name = get_baseline_name(data["baseline"])
    if not data["ablation"]:
        return f"The tuning returned {name}, so there is no change to examine."
    if all(map(has_too_few_runs, data["ablation"])):
        run_count = format_run_count(data["ablation"][0])
        return f"On the way from {name}, there are too few runs to decide any change: {run_count}."
    beneficial_changes, harmful_changes = (
        [step["parameter"] or "the rest" for step in data["ablation"] if step["verdict"] == verdict]
        for verdict in ("better", "worse")
    )
    clauses = [
        f"the gain comes from {join_with_and(beneficial_changes)}"
        if beneficial_changes
        else "no single change helps measurably"
    ]
    if harmful_changes:
        clauses.append(f"changing {join_with_and(harmful_changes)} hurts")
    if beneficial_changes and len(beneficial_changes) + len(harmful_changes) < len(data["ablation"]):
        clauses.append("the other changes add nothing measurable")
    return f"On the way from {name}, {'; '.join(clauses)}."


def find_effective_parameters(data: Json) -> list[str]:
    """Return the parameters whose ablation step has a significant effect, in either direction."""
    return [
        step["parameter"] for step in data["ablation"] if step["parameter"] and step["verdict"] != "undecided"
    ]


def format_step_names(data: Json) -> list[str]:
    """Return a label for the baseline and for each ablation step."""
    changes = [
        f"{step['parameter']} = {format_cell(step['parameters'][step['parameter']])}"
        if step["parameter"]
        else "all the rest"
        for step in data["ablation"]
    ]
    return [get_baseline_name(data["baseline"]).removeprefix("the "), *changes]


def build_ablation_table(data: Json) -> Table:
    steps = [data["baseline"], *data["ablation"]]
    rows: list[Row] = [
        merge_rows(
            {"step": name},
            build_mean_cells(step),
            build_failure_cells(step, steps),
            {
                "effect": format_effect(step) if index else "–",
                "adjusted p": PValue(step["p_value"]) if index else None,
            },
        )
        for index, (name, step) in enumerate(zip(format_step_names(data), steps, strict=True))
    ]
    note = (
        f"Means of {data['runs']} fresh runs; {format_problem_directions(data)}. Other runs chose the order. Each "
        "step is compared with the one before by a paired test, with Bonferroni's correction."
    )
    return Table("Ablation, step by step", rows, note)


def build_curve_table(data: Json) -> Table:
    """Tabulate the leader's validated means at each budget."""
    rows: list[Row] = [
        merge_rows(
            {"runs used": point["runs_used"]},
            build_mean_cells(point),
            build_failure_cells(point, data["curve"]),
        )
        for point in data["curve"]
    ]
    note = f"Each is the mean of {data['runs']} fresh runs; {format_problem_directions(data)}."
    return Table("The leader at each budget", rows, note)


def build_mean_cells(run_statistics: Json) -> Json:
    """Return the validated mean of each problem, by problem name."""
    return {problem["problem"]: problem["validated"] for problem in run_statistics["problems"]}
