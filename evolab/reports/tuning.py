"""Summaries and tables of a tuning."""

from evolab.algorithms.ga_setting import GaSetting
from evolab.formatting import format_count, format_number, format_truncated_list, join_with_and
from evolab.json_types import Json
from evolab.problems.registry import get_family
from evolab.reports.parameters import (
    NOISE_BITS,
    compute_importances,
    format_good_range_definition,
    format_good_values,
    format_interval,
    has_relevance,
)
from evolab.reports.table import PValue, Row, Table, format_cell, merge_rows
from evolab.reports.verdicts import (
    build_failure_cells,
    build_problem_failure_cells,
    format_failures,
    format_outcome,
    format_run_count,
    format_verdicts,
    get_baseline_name,
    get_baselines,
)

_MAX_BASELINE_COLUMNS = 4


def is_user_target(data: Json) -> bool:
    """Return whether `data`, the result of a tuning, review or study, is of a user's target."""
    return "target" in data


def is_problem_maximised(data: Json, problem: str) -> bool:
    return data["maximise"] if is_user_target(data) else get_family(problem).maximise


def get_primary_baseline(data: Json) -> Json | None:
    """Return the first baseline, or None.

    For the genetic algorithm it defaults to common wisdom, even if the tuning did not run that.
    """
    return data.get("baseline") or (None if is_user_target(data) else {"parameters": GaSetting()._asdict()})


def format_setting(setting: Json) -> str:
    return ", ".join(f"{name} = {format_cell(value)}" for name, value in setting.items())


def format_direction(data: Json) -> str:
    """Return a clause on whether a lower or higher mean over the problems of a tuning or review is better."""
    if data["maximise"]:
        return "higher is better"
    if any(is_problem_maximised(data, problem) for problem in data["problems"]):
        return "lower is better, with maximised problems negated"
    return "lower is better"


def format_problem_directions(data: Json) -> str:
    """Return a clause on whether a lower or higher mean is better on each problem."""
    maximised = [problem for problem in data["problems"] if is_problem_maximised(data, problem)]
    if 0 < len(maximised) < len(data["problems"]):
        return f"lower is better, except on {format_truncated_list(maximised, 'problem')}"
    return format_direction(data)


def format_validation(data: Json, best: Json) -> str:
    """Format the validated mean of `best`, with its direction, interval, run count and failed runs."""
    details = [format_direction(data)]
    if best.get("interval"):
        details.append(f"95% interval: {format_interval(best['interval'])}")
    text = f"{format_number(best['validated'], 3)} ({'; '.join(details)})"
    if "runs" in best:
        text += f" in {format_run_count(best)}"
    if failures := format_failures(best):
        has_failure_cost = data.get("failure_cost") is not None
        treatment = (
            f"count as {format_number(data['failure_cost'])}" if has_failure_cost else "are not in that mean"
        )
        text += f"; {failures} and {treatment}"
    return text


def format_tuning_summary(data: Json) -> str:
    best, setting_count_text = data["best"], format_count(data["settings_tested"], "setting")
    if best is None:
        estimate = format_number(data["elite"][0]["estimated"], 3)
        return f"After {setting_count_text}, the leader's estimate is {estimate} ({format_direction(data)})."
    baselines = get_baselines(data)
    if winner := next((baseline for baseline in baselines if baseline["verdict"] == "same"), None):
        summary = f"After {setting_count_text}, the winner is still {get_baseline_name(winner)}. It was "
    else:
        summary = f"The best of {setting_count_text} was "
    if best["estimated"] is not None:
        summary += f"estimated at {format_number(best['estimated'], 3)} while tuning, and "
    summary += f"validated at {format_validation(data, best)}."
    if other_baselines := [baseline for baseline in baselines if baseline["verdict"] != "same"]:
        summary += f" It is {format_verdicts(best, other_baselines, data['maximise'])}."
    compared_settings = [baseline["parameters"] for baseline in baselines]
    if names := [
        baseline["name"]
        for baseline in data.get("not_compared", ())
        if baseline["parameters"] not in compared_settings
    ]:
        summary += f" The budget left too few runs to compare it with {format_truncated_list(names, 'known setting')}."
    return summary


def format_validation_note(data: Json) -> str:
    """Return a note on the runs behind the winner's validated value, and whether they also selected it."""
    plan, best = data["plan"], data["best"]
    if not plan["reporting"] and "source" not in best:
        return f"As in the paper, the {plan['choosing']} validation runs also chose the winner, which flatters it."
    note = f"The winner's validated value is from {format_count(best.get('runs', plan['reporting']), 'run')} a problem"
    if "source" in best:
        note += f" in this tuning's {best['source']}, which took no part in any choice."
    elif best.get("selected_by_validation"):
        note += ". They showed the tuner's own choice to be worse, so they also selected the winner."
    else:
        note += " that took no part in any choice."
    if any(baseline["verdict"] != "same" for baseline in get_baselines(data)):
        note += " Each verdict is from a paired test on the same seeds"
        note += "." if data["aggregate"] == "mean" else ", in which no problem's scale counts."
    return note


def build_best_setting_table(data: Json) -> Table:
    """Tabulate each parameter's tuned value, baseline values, importance and good range."""
    best, importances = data["best"]["parameters"], compute_importances(data)
    baselines = _get_column_baselines(data) or list(filter(None, [get_primary_baseline(data)]))
    total_bits = sum(parameter["bits"] for parameter in data["parameters"])
    rows: list[Row] = []
    for parameter in data["parameters"]:
        name = parameter["name"]
        baseline_cells = [
            {_format_column_name(baseline): format_cell(baseline["parameters"].get(name))}
            for baseline in baselines
        ]
        row = {
            "importance %": round(100 * importances[name], 1) or None,
            "good range": format_good_values([parameter]),
        }
        if has_relevance(data):
            row["advised range"] = (
                format_interval(parameter["advised_range"]) if "advised_range" in parameter else "–"
            )
            row["bits"] = round(parameter["bits"], 2)
            row["relevance %"] = round(100 * parameter["bits"] / total_bits, 1) if total_bits else 0.0
        rows.append(
            merge_rows({"parameter": name, "tuned": format_cell(best.get(name))}, *baseline_cells, row)
        )
    note = (
        "Importance is how much of the differences between the settings tried a parameter explains. Where it is "
        "missing, these runs are too few or too noisy to measure it"
    )
    ablated = data.get("ablated")
    note += (
        f". The ablation finds an effect of {join_with_and(ablated)}."
        if ablated
        else "; an ablation may find an effect."
    )
    note += f" A good range holds {format_good_range_definition(data)}."
    if any("good_choices" in parameter for parameter in data["parameters"]):
        note += " A good choice is that of at least a quarter of those settings."
    if len(best) < len(rows):
        note += " A parameter with no tuned value is inactive."
    if has_relevance(data):
        note += (
            " The advised range is that of REVAC's last density. Bits measure how far that density has narrowed: "
            f"under {NOISE_BITS} may be noise."
        )
    return Table("The tuned setting", rows, note)


def build_finalists_table(data: Json) -> Table:
    """Tabulate the finalists. The winner's row uses `data["best"]`, which may be from more runs than the other rows."""
    best = data["best"]
    rows: list[Row] = []
    for position, finalist in enumerate(data["finalists"], 1):
        is_winner = finalist["rank"] == best["rank"]
        run_statistics = best if is_winner else finalist
        cells = {
            "finalist": position,
            "estimated": finalist["estimated"],
            "selection mean": finalist.get("choosing_mean", finalist["validated"]),
            "validated": run_statistics["validated"],
            "standard error": run_statistics["standard_error"],
            "runs": run_statistics.get("runs"),
            **build_failure_cells(run_statistics, [best, *data["finalists"]]),
            "won": is_winner,
        }
        rows.append(merge_rows(cells, build_parameter_cells(data, finalist["parameters"])))
    note = (
        f"The selection means, of {format_count(data['plan']['choosing'], 'new run')} a problem, chose among the "
        f"finalists; {format_direction(data)}."
    )
    return Table("The finalists", rows, note)


def build_baselines_table(data: Json) -> Table:
    best, baselines = data["best"], get_baselines(data)
    rows: list[Row] = [
        {
            "setting": "the winner" if setting is best else get_baseline_name(setting),
            "validated": setting["validated"],
            "standard error": setting["standard_error"],
            "runs": setting.get("runs"),
            **build_failure_cells(setting, [best, *baselines]),
            "the winner is": "–" if setting is best else format_outcome(setting),
            "p": None if setting is best else PValue(setting["p_value"]),
            "values": format_setting(setting["parameters"]),
        }
        for setting in [best, *baselines]
    ]
    note = f"Each is a paired test of its own, on the same fresh seeds; {format_direction(data)}."
    return Table("Against the known settings", rows, note)


def build_parameter_cells(data: Json, setting: Json) -> Json:
    """Return a cell for each parameter of `setting`.

    Underscores in headings become spaces, except for a user's target.
    """
    names = (parameter["name"] for parameter in data["parameters"])
    return {name if is_user_target(data) else name.replace("_", " "): setting.get(name) for name in names}


def build_problems_table(data: Json) -> Table:
    """Tabulate the validated means of the winner and its baselines on each problem."""
    best, baselines = data["best"], _get_column_baselines(data)
    rows: list[Row] = []
    for index, problem in enumerate(best["problems"]):
        cells = {key.replace("_", " "): value for key, value in problem.items() if key != "failed_runs"}
        cell_groups = [cells, build_problem_failure_cells(best, index, "failed runs")]
        for baseline in baselines:
            problem_statistics = baseline["problems"][index]
            cell_groups.append(
                {
                    _format_column_name(baseline): problem_statistics["validated"],
                    "its standard error": problem_statistics["standard_error"],
                }
            )
            cell_groups.append(build_problem_failure_cells(baseline, index, "its failed runs"))
        rows.append(merge_rows(*cell_groups))
    return Table("The winner on each problem", rows, format_validation_note(data))


def _get_column_baselines(data: Json) -> list[Json]:
    """Return the baselines that get columns beside the winner's. `build_baselines_table` lists all of them."""
    return get_baselines(data)[:_MAX_BASELINE_COLUMNS]


def _format_column_name(baseline: Json) -> str:
    return get_baseline_name(baseline).removeprefix("the ")
