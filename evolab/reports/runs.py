"""Tables of a run job that need no statistical test, and therefore do not import SciPy."""

import collections
from collections.abc import Mapping

import numpy as np

from evolab import published
from evolab.formatting import format_number, format_truncated_list, join_with_and
from evolab.json_types import Json
from evolab.reports.table import Row, Table
from evolab.stats.moments import compute_means, compute_medians, compute_standard_deviations
from evolab.stats.run_length import compute_expected_running_time


def build_run_rows(data: Json) -> list[Row]:
    return [
        {"problem": problem, "setting": name, "seed": seed, "best": best, "evaluations": evaluations}
        for problem, problem_result in data["problems"].items()
        for name, cell in problem_result["settings"].items()
        for seed, best, evaluations in zip(data["seeds"], cell["best"], cell["evaluations"], strict=True)
    ]


def build_summary_table(data: Json, max_runs: int | None = None) -> Table:
    """Tabulate the statistics of each setting on each problem, over its first `max_runs` runs or all of them."""
    samples = {
        (problem, name): cell["best"][:max_runs]
        for problem, problem_result in data["problems"].items()
        for name, cell in problem_result["settings"].items()
    }
    keys_by_size = collections.defaultdict(list)
    for key, sample in samples.items():
        keys_by_size[len(sample)].append(key)
    rows: dict[tuple[str, str], Row] = {}
    for size, keys in keys_by_size.items():
        values = np.array([samples[key] for key in keys], float)
        statistics = compute_means(values), compute_standard_deviations(values), compute_medians(values)
        columns = np.column_stack([*statistics, values.min(axis=1), values.max(axis=1)]).tolist()
        for (problem, name), (mean, sd, median, minimum, maximum) in zip(keys, columns, strict=True):
            rows[problem, name] = {
                "problem": problem,
                "setting": name,
                "runs": size,
                "mean": mean,
                "sd": sd if size > 1 else None,
                "median": median,
                "best": maximum if data["problems"][problem]["maximise"] else minimum,
            }
    return Table("Best value of a run", [rows[key] for key in samples], format_directions_note(data))


def build_settings_table(settings: dict[str, Json], title: str = "Settings") -> Table:
    rows: list[Row] = [
        {"setting": name} | {parameter.replace("_", " "): value for parameter, value in setting.items()}
        for name, setting in settings.items()
    ]
    return Table(title, rows)


def build_run_length_table(data: Json, problem: str, target_index: int, settings: list[str]) -> Table:
    """Tabulate the successful runs and the ERT of `settings` for the target at `target_index` of `problem`."""
    problem_result = data["problems"][problem]
    rows: list[Row] = []
    for name in settings:
        curves = problem_result["settings"][name]["curves"]
        reached_counts = curves["reached"][target_index]
        rows.append(
            {
                "setting": name,
                "runs": curves["runs"],
                "reached it": reached_counts[-1],
                "expected evaluations": compute_expected_running_time(
                    problem_result["marks"], reached_counts, curves["runs"]
                ),
            }
        )
    note = "Expected evaluations (ERT): all that were spent, by runs that missed too, for each run that reached it."
    return Table(
        f"Reaching {format_number(problem_result['targets'][target_index])} on {problem}", rows, note
    )


def format_published_note(settings: dict[str, Json]) -> str:
    """Return a note that names the `settings` with published values, or an empty string.

    Locally tuned settings have the same names as the paper's.
    """
    published_names = [
        name for name, setting in settings.items() if published.get_settings().get(name) == setting
    ]
    names_text = join_with_and((name for name in published_names if name != published.COMMON_WISDOM), "")
    return names_text and f"With the paper's published values, not tuned here: {names_text}."


def describe_direction(maximise_by_problem: Mapping[str, bool]) -> str:
    """Return a clause in lower case that says whether lower or higher values are better."""
    maximised = [problem for problem, maximise in maximise_by_problem.items() if maximise]
    if len(maximised) == len(maximise_by_problem):
        return "higher is better"
    if maximised:
        return f"higher is better on {format_truncated_list(maximised, 'problem')}, and lower elsewhere"
    return "lower is better"


def format_directions_note(data: Json) -> str:
    clause = describe_direction(
        {name: problem_result["maximise"] for name, problem_result in data["problems"].items()}
    )
    return f"{clause[0].upper()}{clause[1:]}."
