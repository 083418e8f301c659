"""Summaries and tables of a study that tunes specialists and a generalist for a user's target."""

from collections.abc import Sequence

from evolab.json_types import Json
from evolab.reports.comparison import Comparison
from evolab.reports.pairwise_comparison import build_wins_table, format_specialist_summary
from evolab.reports.runs import build_summary_table
from evolab.reports.table import Row, Table, merge_rows
from evolab.reports.tuning import build_parameter_cells
from evolab.reports.user_tuning import build_failures_table, format_total_failures


def get_study_training_problems(study: Json) -> dict[str, Sequence[str]]:
    return {name: subjob["result"]["problems"] for name, subjob in study["tunings"].items()}


def group_results_by_name(study: Json) -> dict[str, list[Json]]:
    return {name: [subjob["result"]] for name, subjob in study["tunings"].items()}


def format_specialist_study_summary(study: Json, comparison: Comparison) -> str:
    return format_specialist_summary(comparison, get_study_training_problems(study)) + format_total_failures(
        study
    )


def format_failures_note(study: Json) -> str:
    cells = (
        cell
        for problem_result in study["tested"]["problems"].values()
        for cell in problem_result["settings"].values()
    )
    failed_count = sum(cell["failed"] for cell in cells)
    return (
        f" Failed runs ({failed_count:,} here) count as worse than any other on their problem."
        if failed_count
        else ""
    )


def build_study_settings_table(study: Json) -> Table:
    rows: list[Row] = [
        merge_rows({"setting": name}, build_parameter_cells(study, setting))
        for name, setting in study["tested"]["settings"].items()
    ]
    return Table("Settings", rows)


def build_study_tables(study: Json, comparison: Comparison) -> list[Table]:
    means = build_summary_table(study["tested"], comparison.run_count)
    means = means._replace(
        title="Every setting on every problem", note=means.note + format_failures_note(study)
    )
    failures = [build_failures_table(study)] if study["failures"] else []
    return [build_study_settings_table(study), build_wins_table(comparison), means, *failures]
