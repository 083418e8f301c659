"""The Compare page's section that compares the tuned GA with the parameter-less portfolio."""

import math
from typing import Any

import streamlit as st

from evolab.dashboard import components, url_state
from evolab.dashboard.derived_data import compute_cached
from evolab.formatting import format_number
from evolab.reports import payoff, payoff_figures
from evolab.reports.result import JobResult
from evolab.reports.runs import build_settings_table

_PRESERVED_PARAMETERS = ("job", "protocol", "problem", "settings", "baseline", "target")
"""The query parameters that are retained when the `race` parameter changes."""


def show_payoff(result: JobResult, headline: Any, toolbar: Any, default_problem: str | None = None) -> None:
    data, origin = result.data, result.origin
    with toolbar:
        problem = url_state.bind_selectbox(
            "Raced on", "race", list(data["problems"]), default_problem, _PRESERVED_PARAMETERS, width=160
        )
        comparisons = {
            "optimum" if comparison.target["is_optimum"] else "typical": comparison
            for comparison in payoff.iter_runtime_comparisons(data)
            if comparison.problem == problem
        }
        labels = {"typical": "the tuned GA's usual result", "optimum": "the optimum"}
        goals = {
            key: f"{labels[key]}, {format_number(comparison.target['value'])}"
            for key, comparison in comparisons.items()
        }
        help_text = "The usual result is the tuned GA's median, in a run of the length that it was tuned for."
        comparison = comparisons[
            url_state.bind_selectbox("Race to", "goal", goals, width=310, help=help_text)
        ]
    with headline:
        components.show_summary(payoff.format_runtime_summary(comparison), key="-payoff")
    note = (
        "A run-length ECDF: the share of runs that have reached the target after so many evaluations. "
        "Only the tuned GA was prepared for this problem."
    )
    components.show_chart(
        "Who gets there first", payoff_figures.build_runtime_figure(comparison), origin, note
    )
    left, right = st.columns(2, gap="large")
    with left:
        components.show_table(payoff.build_runtime_table(comparison), origin)
    with right:
        if (
            min(
                comparison.compute_expected_evaluations(name)
                for name in payoff_figures.BREAK_EVEN_COMPETITORS
            )
            < math.inf
        ):
            note = "The tuned GA starts with its tuning's cost. It has repaid that where its line crosses another."
            components.show_chart(
                "What so many runs cost", payoff_figures.build_break_even_figure(comparison), origin, note
            )
    components.show_table(compute_cached(payoff.build_break_even_table, result), origin)
    tuned_settings = {
        name: problem_data["tuning"]["parameters"] for name, problem_data in data["problems"].items()
    }
    components.show_table(
        build_settings_table(tuned_settings, "The settings tuned for the race"), origin, collapsed=True
    )
    components.show_provenance(result, "Repeat or save the race")
