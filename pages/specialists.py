"""Does a specialist beat the generalist?"""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from evolab.charts.chart import Chart
from evolab.charts.matrix import MAX_ANNOTATED_PROBLEMS
from evolab.dashboard import (
    catalogue,
    components,
    cross_evaluation_view,
    derived_data,
    dialogs,
    job_progress,
    pareto_view,
    pickers,
)
from evolab.dashboard.derived_data import compute_cached
from evolab.dashboard.forms.studies import show_tuning_study_form
from evolab.dashboard.forms.tune import show_tune_form
from evolab.dashboard.router import get_script_path
from evolab.json_types import Json
from evolab.reports import figures, pairwise_comparison, specialist_study, tuning_study
from evolab.reports.comparison import Comparison
from evolab.reports.result import TUNING_KINDS, JobResult
from evolab.reports.result_cache import get_or_compute
from evolab.reports.runs import build_settings_table, build_summary_table, format_directions_note
from evolab.reports.table import Table
from evolab.reports.user_tuning import format_total_failures
from evolab.stats.protocols import ComparisonProtocol
from evolab.tuning.aggregate import AGGREGATE_METHODS

USER_TUNINGS_KEY = "tunings"


def build_matrix_view(
    comparison: Comparison, training_rows: tuple[tuple[str, ...], ...]
) -> tuple[str, Chart]:
    """Return the summary and chart of the cross-evaluation matrix.

    Each of `training_rows` is a setting's name followed by its training problems.
    """
    tuned_on: dict[str, Sequence[str]] = {name: problems for name, *problems in training_rows}
    figure = figures.build_matrix_figure(comparison, tuned_on)
    return pairwise_comparison.format_specialist_summary(comparison, tuned_on), figure


def show_matrix(
    test_result: JobResult, tuned_on: dict[str, Sequence[str]], protocol: ComparisonProtocol
) -> Comparison:
    comparison = derived_data.get_comparison(test_result, protocol)
    summary, figure = get_or_compute(
        build_matrix_view, comparison, tuple((name, *problems) for name, problems in tuned_on.items())
    )
    with headline:
        components.show_summary(summary)
    note = (
        f"A cell is the mean best value of {comparison.run_count} fresh runs. "
        f"{format_directions_note(comparison.data)} A "
        "specialist was tuned on one problem, where its cell is framed; a generalist on several. "
    ) + (
        "Each column's best is bold."
        if len(comparison.problems) <= MAX_ANNOTATED_PROBLEMS
        else "Point at a cell for its problem and its mean."
    )
    components.show_chart(
        "Tuned on one problem, tested on all",
        figure,
        test_result.origin,
        note,
        wide=True,
    )
    return comparison


def show_aggregates(comparison: Comparison, origin: str, built_in: bool = True) -> None:
    if len(comparison.problems) < 2:
        return
    st.header("Which is best overall?", anchor=False)
    st.caption(" ".join(f"**{name}**: {text}" for name, text in AGGREGATE_METHODS.items()))
    with st.expander(
        "Weigh the problems", expanded=any(key.startswith("weight-") for key in st.query_params)
    ):
        weights = pareto_view.read_weights(comparison.problems)
    if weights is None:
        return
    if built_in:
        link_options: dict[str, Any] = {
            "icon": ":material/east:",
            "query_params": {"job": next(iter(pareto_view.list_pareto_entries()))},
        }
        st.page_link(
            get_script_path("specialists"), label="Move a generalist along a Pareto front", **link_options
        )
    left, right = st.columns(2, gap="large")
    with left:
        components.show_table(
            get_or_compute(pairwise_comparison.build_aggregates_table, comparison, weights), origin
        )
    with right:
        components.show_table(
            get_or_compute(pairwise_comparison.build_aggregate_shares_table, comparison, weights), origin
        )


def build_table_4_for_seed(study: Json, seed: int, runs: int | None) -> Table:
    repetition = next(candidate for candidate in study["repetitions"] if candidate["seed"] == seed)
    return tuning_study.build_table_4(study, repetition, runs)


def show_user_study(study: JobResult) -> None:
    with toolbar:
        protocol = pickers.select_protocol()
    comparison = show_matrix(study, specialist_study.get_study_training_problems(study.data), protocol)
    if failures := format_total_failures(study.data) + specialist_study.format_failures_note(study.data):
        st.caption(failures)
    link_options: dict[str, Any] = {"icon": ":material/east:", "query_params": {"job": study.id}}
    st.page_link(
        get_script_path("parameters"), label="See which parameters matter on each problem", **link_options
    )
    for table in compute_cached(specialist_study.build_study_tables, study, comparison):
        components.show_table(table, study.origin)
    show_aggregates(comparison, study.origin, built_in=False)
    components.show_provenance(study)


st.title("Does a specialist beat the generalist?")
headline = st.container()
jobs, studies = (
    cross_evaluation_view.list_tuning_jobs(),
    catalogue.list_entries("own-study", "tuning-study") | pareto_view.list_pareto_entries(),
)
labels = ({USER_TUNINGS_KEY: "The tunings made here"} if jobs else {}) | {
    key: entry.label for key, entry in studies.items()
}
toolbar = pickers.create_toolbar()
with toolbar:
    key = pickers.select_key(
        labels,
        pickers.find_newest_study_key(
            USER_TUNINGS_KEY
            if cross_evaluation_view.filter_done_or_pending(jobs)
            else pickers.BUNDLED_STUDY_KEY
        ),
    )

if key == USER_TUNINGS_KEY:
    with toolbar:
        protocol = pickers.select_protocol()
    if cross_evaluation := cross_evaluation_view.select_and_cross_evaluate(jobs):
        test_result, tuned_on = cross_evaluation
        comparison = show_matrix(test_result, tuned_on, protocol)
        components.show_table(build_settings_table(test_result.data["settings"]), test_result.origin)
        components.show_table(
            get_or_compute(pairwise_comparison.build_wins_table, comparison), test_result.origin
        )
        show_aggregates(comparison, test_result.origin)
        components.show_table(
            compute_cached(build_summary_table, test_result, comparison.run_count), test_result.origin
        )
        components.show_provenance(test_result)
elif (study := job_progress.poll_result(studies[key])) and study.kind in TUNING_KINDS:
    pareto_view.show_pareto_front(study, headline)
elif study and study.kind == "own-study":
    show_user_study(study)
elif study:
    with toolbar:
        protocol = pickers.select_protocol()
        repetition = pickers.select_repetition(study)
    comparison = show_matrix(
        derived_data.get_subjob_result(study, repetition["tested"]),
        figures.get_training_problems(repetition),
        protocol,
    )
    components.show_table(tuning_study.build_table_4_settings(repetition), study.origin, published=True)
    show_aggregates(comparison, study.origin)
    st.header("Beside the paper", anchor=False)
    components.show_table(
        compute_cached(build_table_4_for_seed, study, repetition["seed"], protocol.max_runs),
        study.origin,
        published=True,
        collapsed=False,
    )
    components.show_table(
        get_or_compute(tuning_study.build_table_5, comparison), study.origin, published=True
    )
    components.show_claims(
        "The paper's claims",
        tuning_study.get_claims_by_seed(study, protocol)[repetition["seed"]],
        study.origin,
    )
    if len(study.data["repetitions"]) > 1:
        components.show_table(
            get_or_compute(tuning_study.build_stability_table, study, protocol), study.origin
        )
    components.show_provenance(study)

with toolbar:
    dialogs.show_dialog_button("New tuning", lambda: show_tune_form(specialists=True), type="primary")
    dialogs.show_dialog_button("Rerun the study", show_tuning_study_form)
