"""Charts of a `RuntimeComparison`."""

from evolab.charts.chart import Chart
from evolab.charts.payoff import build_break_even_chart, build_runtime_chart
from evolab.portfolio.labels import PORTFOLIO, TUNED
from evolab.reports.payoff import BASELINE_LABELS, RuntimeComparison

BREAK_EVEN_COMPETITORS = (TUNED, *BASELINE_LABELS)


def build_runtime_figure(comparison: RuntimeComparison) -> Chart:
    return build_runtime_chart(
        comparison.run_lengths, comparison.problem_result["max_evaluations"], comparison.target_label
    )


def build_break_even_figure(comparison: RuntimeComparison) -> Chart:
    """Build the break-even chart. At least one of `BREAK_EVEN_COMPETITORS` must have reached the target."""
    expected_evaluations = {
        name: comparison.compute_expected_evaluations(name) for name in BREAK_EVEN_COMPETITORS
    }
    return build_break_even_chart(
        expected_evaluations, comparison.tuning_cost, comparison.compute_break_even_runs(PORTFOLIO)
    )
