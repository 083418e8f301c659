"""Reports of repeated runs of several settings, computed here or read from a results file."""

from collections.abc import Iterable

from evolab.json_types import Json
from evolab.reports.report import MAX_CHARTED_PROBLEMS, Journal, Report, ReportContent, TitledCharts
from evolab.reports.result import JobResult
from evolab.reports.table import Row
lazy from evolab.charts.runs import build_curves_chart, build_strip_chart
lazy from evolab.reports import results_table, runs
lazy from evolab.reports.comparison import Comparison


class _SamplesReport(Report):
    """A report of a result with a sample of values for each problem and setting."""

    page = "compare"

    def is_maximised(self, result: JobResult, problem: str) -> bool:
        return bool(result.data["problems"][problem]["maximise"])

    def count_chartable_problems(self, result: JobResult) -> int:
        return len(result.data["problems"])


class RunReport(_SamplesReport):
    """The report of `evolab run`."""

    def build_content(self, result: JobResult) -> ReportContent:
        data = result.data
        return ReportContent(
            "", [runs.build_summary_table(data), runs.build_settings_table(data["settings"])]
        )

    def iter_charts(self, result: JobResult) -> TitledCharts:
        comparison = Comparison(result.data)
        for problem, problem_result in list(result.data["problems"].items())[:MAX_CHARTED_PROBLEMS]:
            samples = comparison.get_samples(problem)
            yield f"Every run on {problem}", build_strip_chart(samples, problem_result["maximise"])
            yield f"Progress on {problem}", build_curves_chart(problem_result, comparison.settings)

    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterable[Row]:
        return runs.build_run_rows(result.data)

    def build_document(self, result: JobResult) -> Json:
        return {
            "runs": runs.build_run_rows(result.data),
            "settings": result.data["settings"],
            "summary": runs.build_summary_table(result.data).rows,
        }


class CompareReport(_SamplesReport):
    """The report of `evolab compare`."""

    def build_content(self, result: JobResult) -> ReportContent:
        return ReportContent(*results_table.build_summary_and_tables(result.data))

    def iter_charts(self, result: JobResult) -> TitledCharts:
        for problem, problem_result in list(result.data["problems"].items())[:MAX_CHARTED_PROBLEMS]:
            samples = results_table.restrict_to_problem(Comparison(result.data), problem).get_samples(problem)
            yield f"Every run on {problem}", build_strip_chart(samples, problem_result["maximise"])

    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterable[Row]:
        return results_table.iter_value_rows(result.data)

    def build_document(self, result: JobResult) -> Json:
        return results_table.build_comparison_document(result.data) | {"maximise": result.spec["maximise"]}
