"""What do these six parameters do?"""

import streamlit as st

from evolab import published
from evolab.algorithms.ga_setting import PARAMETER_DESCRIPTIONS, get_parameter_ranges, make_setting
from evolab.charts.runs import build_curves_chart, build_strip_chart
from evolab.dashboard import components, derived_data, pickers, playground_runner, url_state
from evolab.dashboard.forms.fields import EXAMPLE_PROBLEMS, SUITE_HELP
from evolab.dashboard.playground_runner import DEFAULT_PRESET, DEFAULT_PROBLEM, RUN_COUNT, USER_SETTING_LABEL
from evolab.problems.options import SUITES, ProblemOptions
from evolab.problems.registry import get_family, get_length
from evolab.reports.pairwise_comparison import format_pair_outcome
from evolab.reports.runs import build_summary_table

MUTATION_STEPS = (
    0,
    0.001,
    0.002,
    0.004,
    0.006,
    0.008,
    0.01,
    0.015,
    0.02,
    0.03,
    0.04,
    0.06,
    0.08,
    0.1,
    0.15,
    0.25,
    0.5,
    1,
)

st.title("What do these six parameters do?")
headline, status_placeholder = st.container(), st.empty()
charts_column, controls_column = st.columns([2.2, 1], gap="large")

with controls_column:
    with pickers.create_toolbar():
        problem = url_state.bind_selectbox(
            "Problem",
            "problem",
            EXAMPLE_PROBLEMS,
            DEFAULT_PROBLEM,
            preserved_parameters=("preset", "suite", "protocol", *PARAMETER_DESCRIPTIONS),
        )
        options = ProblemOptions(suite=url_state.bind_selectbox("Suite", "suite", SUITES, help=SUITE_HELP))
    presets = published.get_settings()
    preset = url_state.bind_selectbox(
        "Start from a published setting",
        "preset",
        list(presets),
        DEFAULT_PRESET,
        preserved_parameters=("problem", "suite", "protocol"),
    )
    preset_setting, setting = make_setting(presets[preset])._asdict(), {}
    # Crossover points beyond the genome length have no effect, so the slider has one range for every problem.
    for name, (low, high) in get_parameter_ranges(150).items():
        if name == "mutation_rate":
            setting[name] = url_state.bind_select_slider(
                name, name, MUTATION_STEPS, preset_setting[name], help=PARAMETER_DESCRIPTIONS[name]
            )
        else:
            setting[name] = url_state.bind_slider(
                name, name, low, high, preset_setting[name], help=PARAMETER_DESCRIPTIONS[name]
            )

result = playground_runner.get_result(
    playground_runner.build_spec(problem, options, setting),
    lambda reason: status_placeholder.info(reason, icon="spinner"),
)
status_placeholder.empty()
with charts_column:
    problem_data = result.data["problems"][problem]
    components.show_chart(
        f"Progress on {problem}: the median of {RUN_COUNT} runs, and the middle half",
        build_curves_chart(problem_data, list(problem_data["settings"]), 300),
        result.origin,
    )
    note = (
        f"{get_family(problem).description} It has {get_length(problem, options)} bits. Common wisdom is "
        "the textbook setting."
    )
    components.show_chart(
        "Where the runs ended",
        build_strip_chart(derived_data.get_comparison(result).get_samples(problem), problem_data["maximise"]),
        result.origin,
        note,
    )

with charts_column:
    comparison = derived_data.get_comparison(result, pickers.select_protocol())
with headline:
    components.show_summary(
        f"On {problem}, against common wisdom, your setting is "
        f"{format_pair_outcome(comparison, problem, USER_SETTING_LABEL, published.COMMON_WISDOM)}."
    )
components.show_table(build_summary_table(result.data, comparison.run_count), result.origin)
components.show_provenance(result)
