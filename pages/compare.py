"""Is the difference real?"""

import streamlit as st

from evolab.charts import runs as charts
from evolab.charts.chart import Chart
from evolab.dashboard import catalogue, components, derived_data, dialogs, job_progress, pickers, url_state
from evolab.dashboard.comparison_view import MAX_SETTINGS, show_comparison, show_strip_chart
from evolab.dashboard.derived_data import compute_cached
from evolab.dashboard.forms.compare import show_upload_form
from evolab.dashboard.forms.payoff import show_payoff_form
from evolab.dashboard.forms.run import show_run_form
from evolab.dashboard.payoff import show_payoff
from evolab.formatting import format_number
from evolab.reports import pairwise_comparison, results_table, user_runs
from evolab.reports.comparison import Comparison
from evolab.reports.result import JobResult
from evolab.reports.result_cache import get_or_compute
from evolab.reports.runs import build_run_length_table, build_settings_table, build_summary_table
from evolab.stats import effects
from evolab.stats.protocols import MODERN_PROTOCOL

SMALL_SAMPLE_SIZE = 10


def show_partial_result(result: JobResult) -> None:
    problem, problem_data = list(result.data["problems"].items())[-1]
    comparison = derived_data.get_comparison(
        result, MODERN_PROTOCOL, *list(problem_data["settings"])[:MAX_SETTINGS]
    )
    show_strip_chart(comparison, problem, result.origin)


def build_sampling_error_chart(comparison: Comparison, problem: str, setting: str) -> tuple[Chart, str]:
    """Return the chart and note of resampled means of `SMALL_SAMPLE_SIZE` runs of `setting` on `problem`."""
    values = comparison.get_values(problem, setting)
    means = effects.resample_means(values, SMALL_SAMPLE_SIZE)
    figure = charts.build_resampled_means_chart(
        means, float(values.mean()), SMALL_SAMPLE_SIZE, comparison.is_maximised(problem)
    )
    return figure, pairwise_comparison.format_sampling_error_note(means, SMALL_SAMPLE_SIZE)


st.title("Is the difference real?")
headline = st.container()
toolbar = pickers.create_toolbar()
with toolbar:
    entry = pickers.select_entry(("run", "own-run", "compare", "payoff"), "bundled-paper-tuned")

result = job_progress.poll_result(entry, show_partial_result)
if result and result.kind == "payoff":
    show_payoff(result, headline, toolbar)
elif result and result.kind == "compare":
    comparison, _ = show_comparison(result, headline, toolbar)
    components.show_table(
        compute_cached(results_table.build_algorithm_summary_table, result, comparison.run_count),
        result.origin,
    )
    components.show_provenance(result)
elif result and result.kind == "own-run":
    comparison, _ = show_comparison(result, headline, toolbar)
    if failures_summary := user_runs.format_failures_summary(result.data):
        headline.caption(failures_summary)
    for table in compute_cached(user_runs.build_user_run_tables, result, comparison.run_count):
        components.show_table(table, result.origin)
    components.show_provenance(result)
elif result:
    data, origin = result.data, result.origin
    comparison, baseline = show_comparison(result, headline, toolbar)
    problem, settings = comparison.problems[0], comparison.settings
    problem_data = data["problems"][problem]

    st.header("Which gets there sooner?", anchor=False)
    targets = {str(index): format_number(value) for index, value in enumerate(problem_data["targets"])}
    target = int(
        url_state.bind_selectbox("Target value", "target", targets, str(len(targets) // 2), width=200)
    )
    left, right = st.columns([3, 2], gap="large")
    with left:
        note = "A run-length ECDF: the share of runs that have reached the target after so many evaluations."
        components.show_chart(
            "Runs that reach the target",
            charts.build_run_length_chart(problem_data, target, settings),
            origin,
            note,
        )
    with right:
        components.show_table(build_run_length_table(data, problem, target, settings), origin)

    if comparison.run_count > SMALL_SAMPLE_SIZE:
        st.header(f"How far can {SMALL_SAMPLE_SIZE} runs mislead?", anchor=False)
        figure, note = get_or_compute(build_sampling_error_chart, comparison, problem, baseline)
        components.show_chart(f"Means of {SMALL_SAMPLE_SIZE} runs of {baseline}", figure, origin, note)
    components.show_table(build_settings_table({name: data["settings"][name] for name in settings}), origin)
    components.show_table(compute_cached(build_summary_table, result, comparison.run_count), origin)
    components.show_provenance(result)

    st.header("Tune, or go parameter-less?", anchor=False)
    show_payoff(
        catalogue.get_bundled_result("bundled-payoff"), st.container(), pickers.create_toolbar(), problem
    )

with toolbar:
    dialogs.show_dialog_button("New comparison", show_run_form, type="primary")
    dialogs.show_dialog_button("Your results", show_upload_form, icon=":material/upload:")
    dialogs.show_dialog_button("Tune or not?", show_payoff_form)
