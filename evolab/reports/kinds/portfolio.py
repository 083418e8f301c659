"""Reports of the portfolio's runs, of its comparison with tuning, and of the reproduction of its paper."""

from collections.abc import Iterable, Iterator

from evolab.json_types import Json
from evolab.reports.report import Journal, Report, ReportContent, TitledCharts, convert_headings_to_keys
from evolab.reports.result import JobResult
from evolab.reports.table import Row
lazy from evolab.charts.portfolio import build_best_average_chart, build_timeline_chart
lazy from evolab.reports import figures, payoff, portfolio, standalone_members
lazy from evolab.reports.claim import build_claims_table, format_claims_summary
lazy from evolab.reports.payoff_figures import build_runtime_figure
lazy from evolab.reports.portfolio_claims import check_portfolio_claims


class SolveReport(Report):
    """The report of `evolab solve`."""

    page = "portfolio"

    def build_content(self, result: JobResult) -> ReportContent:
        data, summary = result.data, portfolio.format_runs_summary(result.data)
        if "alone" in data:
            return ReportContent(
                f"{summary} {standalone_members.format_overhead_summary(data)}",
                [portfolio.build_runs_table(data), standalone_members.build_standalone_table(data)],
            )
        if len(data["runs"]) > 1:
            return ReportContent(summary, [portfolio.build_runs_table(data)])
        return ReportContent(
            f"{summary} {portfolio.format_limit_note(data)}".strip(),
            [portfolio.build_members_table(data["runs"][0])],
        )

    def iter_charts(self, result: JobResult) -> TitledCharts:
        data = result.data
        run, clock = portfolio.find_best_detailed_run(data), data["settings"]["clock"]
        yield f"The turns of run {portfolio.get_run_number(data, run)}", build_timeline_chart(run, clock)
        yield (
            "Its members' best averages",
            build_best_average_chart(run, clock, data["maximise"], data["optimum"]),
        )
        yield "Shares in total", figures.build_total_shares_figure(data, run)

    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterable[Row]:
        return portfolio.build_member_rows(result.data)

    def is_maximised(self, result: JobResult, problem: str) -> bool:
        return bool(result.data["maximise"])


class PayoffReport(Report):
    """The report of `evolab payoff`."""

    page = "compare"

    def build_content(self, result: JobResult) -> ReportContent:
        tables = [
            payoff.build_break_even_table(result.data),
            *map(payoff.build_runtime_table, payoff.iter_runtime_comparisons(result.data)),
        ]
        return ReportContent(payoff.format_payoff_summary(result.data), tables)

    def iter_charts(self, result: JobResult) -> TitledCharts:
        for comparison in payoff.iter_runtime_comparisons(result.data):
            title = f"Who gets to {comparison.target_label} first on {comparison.problem}"
            yield title, build_runtime_figure(comparison)

    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterable[Row]:
        return payoff.iter_runtime_rows(result.data)

    def build_document(self, result: JobResult) -> Json:
        return result.data | {"verdicts": payoff.build_payoff_verdicts(result.data)}

    def is_maximised(self, result: JobResult, problem: str) -> bool:
        """Return False: the rows count evaluations, regardless of the direction of `problem`."""
        return False


class PortfolioStudyReport(Report):
    """The report of the reproduction of the portfolio paper."""

    page = "portfolio"

    def build_content(self, result: JobResult) -> ReportContent:
        claims = check_portfolio_claims(result.data)
        return ReportContent(
            f"On these runs, {format_claims_summary(claims)}.",
            [portfolio.build_table_1(result.data), build_claims_table(claims)],
        )

    def iter_charts(self, result: JobResult) -> TitledCharts:
        yield "Shares of time", figures.build_study_shares_figure(result)

    def iter_raw_rows(self, result: JobResult, journal: Journal) -> Iterator[Row]:
        for subjob in [*result.data["problems"].values(), *result.data["first_slices"]]:
            yield from ({"job": subjob["id"], **row} for row in portfolio.build_member_rows(subjob["result"]))

    def build_document(self, result: JobResult) -> Json:
        subjobs = result.data["problems"]
        return {
            "table": convert_headings_to_keys(portfolio.build_table_1(result.data).rows),
            "claims": [claim._asdict() for claim in check_portfolio_claims(result.data)],
            "parts": {problem: subjob["id"] for problem, subjob in subjobs.items()},
            "runs": [
                {"problem": problem}
                | {key: value for key, value in run.items() if key not in ("timeline", "linkage")}
                for problem, subjob in subjobs.items()
                for run in subjob["result"]["runs"]
            ],
        }
