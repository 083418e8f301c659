"""The report of repeated runs of several settings of a user's target."""

from collections.abc import Iterable

from evolab.json_types import Json
from evolab.reports.report import MAX_CHARTED_PROBLEMS, Journal, Report, ReportContent, TitledCharts
from evolab.reports.result import JobResult
from evolab.reports.table import Row
lazy from evolab.charts.runs import build_strip_chart
lazy from evolab.reports import runs, user_runs
lazy from evolab.reports.comparison import Comparison


class UserRunReport(Report):
    """The report of `evolab run` with --target or --scenario."""

    page = "compare"
    has_journalled_runs = True

    def build_content(self, result: JobResult) -> ReportContent:
        return ReportContent(
            user_runs.format_failures_summary(result.data), user_runs.build_user_run_tables(result.data)
        )

    def iter_charts(self, result: JobResult) -> TitledCharts:
        comparison = Comparison(result.data)
        for problem in comparison.problems[:MAX_CHARTED_PROBLEMS]:
            chart = build_strip_chart(comparison.get_samples(problem), comparison.is_maximised(problem))
            yield f"Every run on {problem}", chart

    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterable[Row]:
        records = dict(journal)
        return user_runs.iter_record_rows(result.spec, (records[key] for key in sorted(records, key=int)))

    def build_document(self, result: JobResult) -> Json:
        data = result.data
        return {
            "runs": list(user_runs.iter_result_rows(data)),
            "settings": data["settings"],
            "summary": runs.build_summary_table(data).rows,
            "failed_runs": data["failed_runs"],
            "failures": data["failures"],
        }

    def is_maximised(self, result: JobResult, problem: str) -> bool:
        return bool(result.spec["target"]["maximise"])

    def count_chartable_problems(self, result: JobResult) -> int:
        return len(result.data["problems"])
