"""Views of a tuning's review: the budget curve and the ablation."""

from collections.abc import Sequence

import streamlit as st

from evolab.dashboard import catalogue, components, job_progress, url_state
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.experiments.registry import build_review_spec
from evolab.experiments.user_tune import UserTuneSpec, compute_max_review_runs
from evolab.reports import review as review_report
from evolab.reports import tuning_figures
from evolab.reports.persistence import SAVED_TUNING_KIND
from evolab.reports.result import ORIGIN_BUNDLED, JobResult


def poll_review(tuning: JobResult) -> JobResult | None:
    """Return the finished review of `tuning`, or None after showing any progress or start button."""
    if tuning.kind == SAVED_TUNING_KIND:
        return None
    spec = build_review_spec(tuning.kind, tuning.spec)
    review_id = spec.compute_id(tuning.version)
    if tuning.origin == ORIGIN_BUNDLED and (bundled := catalogue.find_bundled_result(review_id)):
        return bundled
    if not tuning.is_current:
        # A new review would run the tuning again with the current algorithms, and review another winner.
        if (job := catalogue.get_store().find_job(review_id)) and job.state == "done":
            return catalogue.load_result(job)
        st.caption(
            "An earlier version of the algorithms computed this tuning, so it cannot be reviewed. "
            "Repeat it on the Jobs page to get one that can."
        )
        return None
    if tuning.kind == UserTuneSpec.kind:
        if tuning.has_imported_code and catalogue.get_store().find_job(review_id) is None:
            return None
        return job_progress.poll_on_demand_job(
            spec, f"Review this tuning with fresh runs (at most {compute_max_review_runs(tuning.data):,})"
        )
    return job_progress.poll_auxiliary_job(spec, "Review this tuning with fresh runs")


def select_problem(problems: Sequence[str]) -> str:
    return (
        url_state.bind_selectbox("Problem", "problem", problems, width=220)
        if len(problems) > 1
        else problems[0]
    )


def show_budget_curve(review: JobResult, problem: str) -> None:
    note = (
        f"The setting that led at each time, run {review.data['runs']} times on fresh seeds, ± one standard error. "
        "Where the curve has levelled off, more runs will buy little."
    )
    components.show_chart(
        "What each budget bought",
        tuning_figures.build_curve_figure(review.data, problem),
        review.origin,
        note,
    )


def show_ablation(review: JobResult, problem: str) -> None:
    st.markdown(escape_markdown(review_report.format_ablation_summary(review.data)))
    if not review.data["baseline"]:
        return
    colour_note = (
        " A step's colour is its effect over all the problems." if len(review.data["problems"]) > 1 else ""
    )
    note = (
        "An ablation gives one parameter after another its tuned value, the most helpful first. Each row holds "
        f"the changes above it, with ± one standard error.{colour_note}"
    )
    components.show_chart(
        "Ablation", tuning_figures.build_ablation_figure(review.data, problem), review.origin, note
    )
    components.show_table(review_report.build_ablation_table(review.data), review.origin, collapsed=True)
