"""The Compare page's statistical comparison of settings, or of a user's algorithms."""

from typing import Any

import streamlit as st

from evolab.charts import runs as charts
from evolab.charts.chart import Chart
from evolab.dashboard import components, derived_data, pickers, url_state
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.dashboard.subset_picker import select_subset
from evolab.reports import pairwise_comparison, results_table
from evolab.reports.comparison import Comparison
from evolab.reports.result import JobResult
from evolab.reports.result_cache import get_or_compute
from evolab.reports.runs import format_published_note
from evolab.stats.protocols import MODERN_PROTOCOL

MAX_SETTINGS = 16


def show_comparison(result: JobResult, headline: Any, toolbar: Any) -> tuple[Comparison, str]:
    """Show the comparison of `result`, and return the `Comparison` on the selected problem and its baseline."""
    data, origin = result.data, result.origin
    with toolbar:
        preserved_parameters = ("job", "protocol", "settings", "baseline")
        problem = url_state.bind_selectbox(
            "Problem", "problem", list(data["problems"]), "rastrigin", preserved_parameters, width=160
        )
        protocol = pickers.select_protocol()
    strip_chart_container = st.container()
    settings_column, baseline_column = st.columns([4, 1])
    with settings_column:
        selected_comparison = derived_data.get_comparison(
            result, protocol, *_select_settings(derived_data.get_comparison(result))
        )
    comparison, overall = (
        get_or_compute(results_table.restrict_to_problem, selected_comparison, problem),
        get_or_compute(results_table.restrict_to_shared_problems, selected_comparison),
    )
    with baseline_column:
        baseline = url_state.bind_selectbox("Against", "baseline", comparison.settings, comparison.baseline)
    overall_summary, is_overall_headline = "", False
    if overall and result.kind == "compare" and protocol is MODERN_PROTOCOL:
        overall_summary = get_or_compute(results_table.format_overall_summary, overall)
        is_overall_headline = not get_or_compute(results_table.needs_problem_summaries, overall)
    problem_summary = get_or_compute(
        pairwise_comparison.format_difference_summary, comparison, problem, baseline
    )
    with headline:
        components.show_summary(overall_summary if is_overall_headline else problem_summary)
        if result.kind == "compare":
            st.info(escape_markdown(results_table.format_parsing_note(data)), icon=":material/table_view:")
    if is_overall_headline and comparison.run_count > 1:
        components.show_summary(problem_summary, key="-problem")
    with strip_chart_container:
        show_strip_chart(comparison, problem, origin)

    left, right = st.columns(2, gap="large")
    with left:
        components.show_table(
            get_or_compute(pairwise_comparison.build_means_table, comparison, problem), origin
        )
    if len(comparison.settings) > 1:
        if protocol is MODERN_PROTOCOL:
            with right:
                _show_effects(comparison, problem, baseline, origin)
        components.show_table(pairwise_comparison.build_pairs_table(comparison, problem), origin)
    if overall:
        if overall_summary and not is_overall_headline:
            components.show_summary(overall_summary, key="-overall")
        components.show_table(get_or_compute(pairwise_comparison.build_aggregates_table, overall), origin)
    return comparison, baseline


def _select_settings(full_comparison: Comparison) -> list[str]:
    preserved_parameters = ("job", "protocol", "problem", "target")
    return select_subset(
        f"{full_comparison.noun.title()}s",
        "settings",
        full_comparison.settings,
        MAX_SETTINGS,
        preserved_parameters,
    )


def show_strip_chart(comparison: Comparison, problem: str, origin: str) -> None:
    figure, note = get_or_compute(_build_strip_chart, comparison, problem)
    components.show_chart(f"Every run on {problem}", figure, origin, note)


def _build_strip_chart(comparison: Comparison, problem: str) -> tuple[Chart, str]:
    samples = comparison.get_samples(problem)
    max_plotted_runs = charts.MAX_POINTS // len(samples)
    is_truncated = max(map(len, samples.values())) > max_plotted_runs
    note = (
        f"The first {max_plotted_runs:,} runs of each are drawn, and all are counted." if is_truncated else ""
    )
    figure = charts.build_strip_chart(samples, comparison.is_maximised(problem))
    return figure, f"{format_published_note(comparison.data['settings'])} {note}".strip()


def _show_effects(comparison: Comparison, problem: str, baseline: str, origin: str) -> None:
    components.show_chart(
        "How large is the difference?",
        charts.build_effects_chart(
            get_or_compute(pairwise_comparison.compute_effect_sizes, comparison, problem, baseline), baseline
        ),
        origin,
        f"Vargha and Delaney's effect size, with its 95% interval. At 0.5 neither {comparison.noun} is the better.",
    )
