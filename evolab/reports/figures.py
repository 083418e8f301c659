"""Charts that need data extracted from a result."""

from collections.abc import Iterator, Mapping, Sequence

from evolab.charts import matrix, parameters, portfolio, studies
from evolab.charts.chart import Chart
from evolab.json_types import Json
from evolab.reports.comparison import Comparison
from evolab.reports.portfolio import (
    compute_member_shares,
    get_published_rows,
)
from evolab.reports.result import ORIGIN_PUBLISHED, JobResult
from evolab.reports.tuning import get_primary_baseline
from evolab.reports.tuning_study import compute_gains


def build_matrix_figure(comparison: Comparison, training_problems: Mapping[str, Sequence[str]]) -> Chart:
    """Build the tuned-on × tested-on heat map of `comparison`."""
    samples = {problem: comparison.get_samples(problem) for problem in comparison.problems}
    maximised = {problem: comparison.is_maximised(problem) for problem in comparison.problems}
    return matrix.build_matrix_chart(
        samples, maximised, training_problems, comparison.baseline, "known" not in comparison.data
    )


def build_gains_figure(study: JobResult) -> Chart:
    return studies.build_gains_chart(compute_gains(study.data), study.origin)


def build_study_shares_figure(study: JobResult) -> Chart:
    """Plot the members' measured and published time shares on each problem of a portfolio study."""
    bars = {}
    for problem, subjob in study.data["problems"].items():
        bars[f"{problem} {study.origin}"] = compute_member_shares(subjob["result"]["runs"], "clock_seconds")
        published_rows = get_published_rows(problem).items()
        bars[f"{problem} {ORIGIN_PUBLISHED}"] = {
            name: row["time_share_percent"] for name, row in published_rows if name != "portfolio"
        }
    return portfolio.build_shares_chart(bars, "time")


def build_total_shares_figure(data: Json, run: Json) -> Chart:
    """Plot the members' shares of time and evaluations in `run`, and in all runs if there are several."""
    groups = {"this run": [run], "all runs": data["runs"]} if len(data["runs"]) > 1 else {"this run": [run]}
    metrics = {"time": "clock_seconds", "evaluations": "evaluations"}
    bars = {
        f"{name}, {group}": compute_member_shares(group_runs, metric)
        for group, group_runs in groups.items()
        for name, metric in metrics.items()
    }
    return portfolio.build_shares_chart(bars, "the total")


def iter_good_range_figures(tunings: Mapping[str, Sequence[Json]]) -> Iterator[tuple[str, Chart]]:
    """Yield the name and the good-range chart of each parameter."""
    first_result = next(iter(tunings.values()))[0]
    baseline_setting = (get_primary_baseline(first_result) or {"parameters": {}})["parameters"]
    for index, name in enumerate(parameter["name"] for parameter in first_result["parameters"]):
        yield name, parameters.build_good_range_chart(tunings, index, baseline_setting.get(name))


def get_training_problems(repetition: Json) -> dict[str, Sequence[str]]:
    """Return the problems of each tuning in `repetition`, by tuning name."""
    return {name: subjob["spec"]["problems"] for name, subjob in repetition["tunings"].items()}
