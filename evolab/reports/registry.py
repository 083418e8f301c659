"""The `Report` of each job kind."""

from evolab.reports.kinds.portfolio import PayoffReport, PortfolioStudyReport, SolveReport
from evolab.reports.kinds.runs import CompareReport, RunReport
from evolab.reports.kinds.tuning import RaceReport, ReviewReport, TuningReport
from evolab.reports.kinds.tuning_studies import SpecialistStudyReport, TuningStudyReport
from evolab.reports.kinds.user_runs import UserRunReport
from evolab.reports.report import Report, ReportContent, TitledCharts
from evolab.reports.result import REVIEW_KINDS, SOLVE_KINDS, TUNING_KINDS, JobResult

REPORTS: dict[str, Report] = {
    "run": RunReport(),
    "own-run": UserRunReport(),
    "compare": CompareReport(),
    **dict.fromkeys(TUNING_KINDS, TuningReport()),
    **dict.fromkeys(REVIEW_KINDS, ReviewReport()),
    **dict.fromkeys(("race", "own-race"), RaceReport()),
    "own-study": SpecialistStudyReport(),
    "tuning-study": TuningStudyReport(),
    **dict.fromkeys(SOLVE_KINDS, SolveReport()),
    "payoff": PayoffReport(),
    "portfolio-study": PortfolioStudyReport(),
}
JOURNALLED_KINDS = frozenset(kind for kind, report in REPORTS.items() if report.has_journalled_runs)


def build_report_content(result: JobResult) -> ReportContent:
    return REPORTS[result.kind].build_content(result)


def iter_report_charts(result: JobResult) -> TitledCharts:
    return REPORTS[result.kind].iter_charts(result)
