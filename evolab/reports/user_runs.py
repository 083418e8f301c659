"""Tables and rows of `evolab run` on a user's target, whose runs can fail."""

from collections.abc import Iterable, Iterator

from evolab.formatting import format_count, format_number
from evolab.json_types import Json
from evolab.reports.runs import build_summary_table
from evolab.reports.table import Row, Table, merge_rows
from evolab.reports.user_tuning import build_failures_table


def format_failures_summary(data: Json) -> str:
    """Return the sentences that say how many runs failed and how they count, or an empty string."""
    if not data["failed_runs"]:
        return ""
    failure_cost = data.get("failure_cost")
    value_text = (
        "worse than any other on its problem" if failure_cost is None else format_number(failure_cost)
    )
    return (
        f"{data['failed_runs']:,} of {format_count(data['runs_used'], 'run')} failed. "
        f"Each counts as {value_text}."
    )


def build_user_run_tables(data: Json, max_runs: int | None = None) -> list[Table]:
    """Return the statistics over the first `max_runs` runs or all of them, the settings, and any failures."""
    names = [parameter["name"] for parameter in data["parameters"]]
    setting_rows = [
        merge_rows({"setting": label}, {name: setting.get(name) for name in names})
        for label, setting in data["settings"].items()
    ]
    statistics = build_summary_table(data, max_runs)
    statistics = statistics._replace(note=f"{statistics.note} {format_failures_summary(data)}".strip())
    failures = [build_failures_table(data)] if data["failures"] else []
    return [statistics, Table("Settings", setting_rows), *failures]


def iter_result_rows(data: Json) -> Iterator[Row]:
    """Yield a row for each run in `data`. `best` is None for a failed run, unless `failure_cost` replaces it."""
    for problem, problem_result in data["problems"].items():
        seeds = problem_result.get("seeds", data["seeds"])
        for name, cell in problem_result["settings"].items():
            failed_indices = set(cell["failed_indices"])
            for index, (seed, value) in enumerate(zip(seeds, cell["best"], strict=True)):
                best = None if index in failed_indices else value
                yield {"problem": problem, "setting": name, "seed": seed, "best": best}


def iter_record_rows(spec: Json, records: Iterable[Json]) -> Iterator[Row]:
    """Yield a row for each of the journal `records` of the job with `spec`. `best` is None for a failed run."""
    names = {frozenset(setting.items()): name for name, setting in spec["settings"]}
    for record in records:
        yield {
            "problem": record["problem"],
            "setting": names[frozenset(record["parameters"].items())],
            "seed": record["seed"],
            "best": record["cost"],
            "error": record.get("error"),
            "output": record.get("output"),
        }
