"""Report sections specific to tunings of a user's target: failures, baselines and test problems."""

from collections.abc import Iterable, Iterator

from evolab.formatting import format_count, format_number
from evolab.json_types import Json
from evolab.reports.table import Row, Table, merge_rows
from evolab.reports.tuning import build_baselines_table, format_setting
from evolab.reports.verdicts import (
    append_failures,
    build_problem_failure_cells,
    format_run_count,
    format_verdict,
    format_verdicts,
    get_baselines,
)

_MAX_DISPLAYED_ERRORS, _MAX_DISPLAYED_OUTPUT_LENGTH = 5, 300


def format_user_tuning_summary(data: Json) -> str:
    """Return the sentences that follow `format_tuning_summary`. They cover the test, failures and notes."""
    sentences = []
    if test := data.get("test"):
        failed_problem_count = sum(problem["validated"] is None for problem in test["problems"])
        if measured_problem_count := len(test["problems"]) - failed_problem_count:
            problems, mean = (
                format_count(measured_problem_count, "test problem"),
                append_failures(format_number(test["validated"], 3), test),
            )
            sentence = f" On {problems} it gets {mean} in {format_run_count(test)}"
            if test["known"]:
                sentence += f", and is {format_verdicts(test, test['known'], _is_test_maximised(data))}"
            sentences.append(f"{sentence}.")
        if failed_problem_count:
            sentences.append(f" It failed every run on {format_count(failed_problem_count, 'test problem')}.")
    return "".join([*sentences, format_total_failures(data), *(f" {note}" for note in data.get("notes", ()))])


def format_total_failures(data: Json) -> str:
    failed_count = data.get("failed_runs")
    return (
        f" In the whole tuning, {failed_count:,} of {format_count(data['runs_used'], 'run')} failed."
        if failed_count
        else ""
    )


def build_user_tuning_tables(data: Json) -> list[Table]:
    tables = [build_baselines_table(data)] if len(get_baselines(data)) > 1 else []
    tables += [_build_test_table(data)] if data.get("test") else []
    return tables + ([build_failures_table(data)] if data.get("failures") else [])


def build_failures_table(data: Json) -> Table:
    """Tabulate one failed run for each distinct error, up to `_MAX_DISPLAYED_ERRORS`."""
    examples: dict[str, Json] = {}
    for failure in data["failures"]:
        examples.setdefault(failure["error"], failure)
    rows: list[Row] = [
        {
            "error": example["error"],
            "setting": format_setting(example["parameters"]),
            "problem": example["problem"],
        }
        | {"seed": str(example["seed"]), "last output": _truncate_output(example["output"])}
        for example in list(examples.values())[:_MAX_DISPLAYED_ERRORS]
    ]
    prefix = f"{len(rows)} of {data['failed_runs']:,}. " if len(rows) < data["failed_runs"] else ""
    if (failure_cost := data.get("failure_cost")) is not None:
        prefix += f"Each counts as {format_number(failure_cost)}. "
    note = f"{prefix}The raw runs hold every one, with more of its output."
    return Table("Failed runs", rows, note)


def iter_run_rows(data: Json, records: Iterable[Json]) -> Iterator[Json]:
    """Yield a row for each of `records`.

    An inactive parameter is None, and a parameter with the name of another column gets the prefix `parameter_`.
    """
    for record in records:
        run_cells = {key: record.get(key) for key in ("problem", "seed", "cost", "error", "output")}
        parameter_cells = {
            f"parameter_{name}" if name in (*run_cells, "stage") else name: record["parameters"].get(name)
            for name in (parameter["name"] for parameter in data["parameters"])
        }
        yield {"stage": record["stage"]} | parameter_cells | run_cells


def _is_test_maximised(data: Json) -> bool:
    return bool(data["test"].get("maximise", data["maximise"]))


def _build_test_table(data: Json) -> Table:
    test = data["test"]
    rows: list[Row] = []
    for index, problem in enumerate(test["problems"]):
        cell_groups: list[Row] = [
            {"problem": problem["problem"], "the winner": problem["validated"]},
            {"standard error": problem["standard_error"]},
            build_problem_failure_cells(test, index, "failed runs"),
        ]
        for baseline in test["known"]:
            cell_groups.append({baseline["name"]: baseline["problems"][index]["validated"]})
            cell_groups.append(build_problem_failure_cells(baseline, index, "its failed runs"))
        rows.append(merge_rows(*cell_groups))
    note = f"Means of {format_count(test['runs'], 'run')}, on problems that took no part in the tuning."
    verdicts = (
        f" The winner is {format_verdict(test, baseline, _is_test_maximised(data))}."
        for baseline in test["known"][1:]
    )
    return Table("The test problems", rows, note + "".join(verdicts))


def _truncate_output(output: str) -> str:
    return ("…" if len(output) > _MAX_DISPLAYED_OUTPUT_LENGTH else "") + output[
        -_MAX_DISPLAYED_OUTPUT_LENGTH:
    ]
