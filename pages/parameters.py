"""Which parameters matter, and which values are good?"""

from collections.abc import Iterable, Sequence

import streamlit as st

from evolab.charts.parameters import (
    build_importance_chart,
    build_parallel_coordinates_chart,
    build_relevance_chart,
)
from evolab.dashboard import components, derived_data, job_progress, pickers, reviews, url_state
from evolab.dashboard.derived_data import compute_cached
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.dashboard.subset_picker import select_subset_if_needed
from evolab.experiments.tune import get_tuned_setting_name
from evolab.reports import figures, parameters, tuning, tuning_study
from evolab.reports.evidence import apply_evidence
from evolab.reports.persistence import SAVED_TUNING_KIND
from evolab.reports.result import ORIGIN_BUNDLED, TUNING_KINDS, JobResult
from evolab.reports.result_cache import get_or_compute
from evolab.reports.verdicts import get_baseline_name

MAX_TUNINGS, MAX_PARAMETERS = 7, 12


def summarise_importance(
    first: JobResult, others: tuple[JobResult, ...] = (), ablated: tuple[str, ...] = ()
) -> str:
    return parameters.format_importance_summary(
        [tuning_result.data for tuning_result in (first, *others)], ablated
    )


def order_parameters(tunings: Iterable[JobResult]) -> list[str]:
    """Return the parameter names, sorted by descending importance if there are more than `MAX_PARAMETERS`."""
    importances = [compute_cached(parameters.compute_importances, result) for result in tunings]
    if len(importances[0]) <= MAX_PARAMETERS:
        return list(importances[0])
    return sorted(importances[0], key=lambda name: -max(shares[name] for shares in importances))


def show_importance(
    tunings: dict[str, JobResult], names: Sequence[str], origin: str, ablated: Sequence[str] = ()
) -> None:
    note = (
        "A model of the settings tried loses this much when a parameter's values are shuffled. A parameter counts "
        "only if it helps to predict settings that the model has not seen. Shares overlap where parameters interact."
    )
    shares = {
        tuning_name: {name: compute_cached(parameters.compute_importances, result)[name] for name in names}
        for tuning_name, result in tunings.items()
    }
    components.show_chart(
        "How much each parameter matters", build_importance_chart(shares, ablated), origin, note
    )


def show_partial_result(result: JobResult) -> None:
    components.show_summary(f"So far: {get_or_compute(summarise_importance, result)}")
    names = order_parameters([result])[:MAX_PARAMETERS]
    show_importance({get_tuned_setting_name(result.data["problems"]): result}, names, result.origin)


st.title("Which parameters matter, and which values are good?")
headline = st.container()
toolbar = pickers.create_toolbar()
with toolbar:
    entry = pickers.select_entry(
        ("tuning-study", "own-study", *TUNING_KINDS), pickers.find_newest_study_key("bundled-paper")
    )

if result := job_progress.poll_result(entry, show_partial_result):
    is_study = result.kind == "tuning-study"
    if is_study:
        with toolbar:
            repetition = pickers.select_repetition(result)
        subjob_results = {
            name: derived_data.get_subjob_result(result, subjob)
            for name, subjob in repetition["tunings"].items()
        }
        repetitions_by_name = tuning_study.group_tunings_by_name(result.data, repetition)
    else:
        subjob_results = {
            name: derived_data.get_subjob_result(result, subjob)
            for name, subjob in result.data.get("tunings", {}).items()
        }
        subjob_results = subjob_results or {get_tuned_setting_name(result.data["problems"]): result}
        repetitions_by_name = {name: [subjob.data] for name, subjob in subjob_results.items()}
    tunings = {name: repetitions[0] for name, repetitions in repetitions_by_name.items()}
    importance_container = st.container()

    if result.kind != SAVED_TUNING_KIND:
        st.header("One tuning, change by change", anchor=False)
    with (review_toolbar := pickers.create_toolbar()):
        name = (
            url_state.bind_selectbox("Tuning", "tuning", list(tunings), width=280)
            if len(subjob_results) > 1
            else next(iter(tunings))
        )
    if review := reviews.poll_review(subjob_results[name]):
        with review_toolbar:
            problem = reviews.select_problem(review.data["problems"])
        reviews.show_ablation(review, problem)
    reviewed = get_or_compute(apply_evidence, subjob_results[name], review)
    ablated = reviewed.data["ablated"]
    first, *others = subjob_results.values()
    with headline:
        components.show_summary(get_or_compute(summarise_importance, first, tuple(others), tuple(ablated)))
    with importance_container:
        charted_tunings = select_subset_if_needed("Tunings", "tunings", list(subjob_results), MAX_TUNINGS)
        label = "Parameters to chart, the most important first"
        charted_parameters = select_subset_if_needed(
            label, "parameters", order_parameters(subjob_results.values()), MAX_PARAMETERS
        )
        show_importance(
            {tuning_name: subjob_results[tuning_name] for tuning_name in charted_tunings},
            charted_parameters,
            result.origin,
            ablated,
        )

    st.header("Good values", anchor=False)
    seeds_note = (
        " Thin lines are the same tuning on other seeds."
        if len(next(iter(repetitions_by_name.values()))) > 1
        else ""
    )
    baseline = tuning.get_primary_baseline(next(iter(tunings.values())))
    baseline_note = f" The dashed line is {get_baseline_name(baseline)}." if baseline else ""
    has_good_choices = any("good_choices" in parameter_data for parameter_data in tunings[name]["parameters"])
    choices_note = " A square marks a choice of at least a quarter of them." if has_good_choices else ""
    st.caption(
        escape_markdown(
            f"A bar holds {parameters.format_good_range_definition(tunings[name])}."
            f"{choices_note}{baseline_note}{seeds_note} "
            "The range of a parameter with no effect is only chance."
        )
    )
    ranges = dict(figures.iter_good_range_figures(repetitions_by_name))
    for start in range(0, len(charted_parameters), 3):
        for column, parameter in zip(st.columns(3), charted_parameters[start:], strict=False):
            with column:
                components.show_chart(parameter, ranges[parameter], result.origin)

    if parameters.has_relevance(next(iter(tunings.values()))):
        note = "REVAC's own measure: one bit for each time that it halves the span where it looks."
        bars = build_relevance_chart(
            {tuning_name: tunings[tuning_name] for tuning_name in charted_tunings},
            parameters.NOISE_BITS,
            charted_parameters,
        )
        components.show_chart("Entropy relevance", bars, result.origin, note)

    note = "Each line is one setting. The search ended where the best lines bunch."
    components.show_chart(
        "Parallel coordinates",
        compute_cached(build_parallel_coordinates_chart, subjob_results[name], tuple(charted_parameters)),
        result.origin,
        note,
    )
    components.show_table(compute_cached(tuning.build_best_setting_table, reviewed), result.origin)
    if is_study:
        components.show_table(compute_cached(tuning_study.build_good_ranges_table, result), result.origin)
    # The download merges all the stored evidence itself, but a bundled review is not in the store.
    selected_tuning = reviewed if result.origin == ORIGIN_BUNDLED else subjob_results[name]
    if result.kind in TUNING_KINDS:
        components.show_provenance(selected_tuning)
    else:
        components.show_provenance(selected_tuning, "Repeat or save this tuning")
        components.show_provenance(result, "Repeat or save the whole study")
