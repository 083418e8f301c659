"""The forms that start a tuning, extend its budget, and race tuners."""

from typing import Any

import streamlit as st

from evolab import published
from evolab.dashboard import dialogs
from evolab.dashboard.forms import fields, inputs, user_tune
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.experiments import race, tune
from evolab.experiments.race_mixin import DEFAULT_TUNERS
from evolab.experiments.registry import EXTENDABLE_SPEC_CLASSES
from evolab.reports.result import JobResult
from evolab.tuning.aggregate import AGGREGATE_METHODS
from evolab.tuning.registry import PAPER_TUNER

_PAPER_BUDGET_LABEL, _CUSTOM_BUDGET_LABEL = "The paper's", "My own"


@dialogs.define_dialog("Tune an algorithm")
def show_tune_form(specialists: bool = False) -> None:
    """Show the tuning form.

    With `specialists`, a user target defaults to a study: one tuning per problem and one on all problems.
    """
    if manifest_entry := user_tune.select_manifest_target():
        user_tune.show_user_target_fields(manifest_entry, specialists)
        return
    spec_arguments = _read_problem_fields()
    problem_count = len(spec_arguments["problems"])
    spec_arguments["tuner"] = fields.read_tuner(include_pareto=problem_count > 1)
    with st.container(horizontal=True):
        if spec_arguments["tuner"] != PAPER_TUNER or not _read_paper_budget():
            spec_arguments["budget"] = fields.read_budget(tune.DEFAULT_BUDGET_PER_PROBLEM * problem_count)
        spec_arguments["seed"] = fields.read_seed()
    with _show_advanced_options(spec_arguments):
        example = "mutation_rate=0.02,population_size=50"
        help_text = (
            "One setting per line. They are tried first, and the winner is compared with them. "
            "What you leave out is common wisdom."
        )
        spec_arguments["start"] = (
            inputs.read_lines("Starting points", placeholder=example, help=help_text) or None
        )
    fields.show_start_button(lambda: tune.TuneSpec(**spec_arguments))


@dialogs.define_dialog("Race tuners on one task")
def show_race_form() -> None:
    spec_arguments = _read_problem_fields()
    spec_arguments["tuners"] = st.multiselect(
        "Tuners", DEFAULT_TUNERS, DEFAULT_TUNERS, help=fields.TUNER_HELP
    )
    with st.container(horizontal=True):
        spec_arguments["budget"] = fields.read_budget(
            race.DEFAULT_BUDGET_PER_PROBLEM * len(spec_arguments["problems"]), "Runs of each tuning"
        )
        spec_arguments["tuning_seeds"] = st.number_input(
            "Tuning seeds", value=5, help="One tuning is one sample."
        )
        spec_arguments["seed"] = fields.read_seed()
    _show_advanced_options(spec_arguments)
    fields.show_start_button(lambda: race.RaceSpec(**spec_arguments))


@dialogs.define_dialog("Give this tuning more runs")
def show_extend_form(tuning: JobResult) -> None:
    runs = tuning.data["runs_used"]
    st.write(f"A new job goes on from this one's {runs:,} runs, and validates its winner afresh.")
    budget = fields.read_budget(2 * (tuning.spec["budget"] or runs))
    fields.show_start_button(
        lambda: EXTENDABLE_SPEC_CLASSES[tuning.kind](**tuning.spec).extend_budget(budget)
    )


def _read_paper_budget() -> bool:
    """Return whether to use the paper's budget, which is the default unless the user has entered one."""
    help_text = "The paper tests 2,500 settings with 10 runs on each problem, then validates the best five."
    default = _CUSTOM_BUDGET_LABEL if inputs.is_edited(fields.BUDGET_FIELD) else _PAPER_BUDGET_LABEL
    return (
        inputs.read_segment(
            "Budget", [_PAPER_BUDGET_LABEL, _CUSTOM_BUDGET_LABEL], default, "budget-source", help=help_text
        )
        == _PAPER_BUDGET_LABEL
    )


def _read_problem_fields() -> dict[str, Any]:
    goal = inputs.read_segment("Find", ["A specialist", "A generalist"], "A specialist", "builtin-goal")
    return {
        "problems": [fields.read_problem("rastrigin")]
        if goal == "A specialist"
        else fields.read_problems(published.FUNCTIONS)
    }


def _show_advanced_options(spec_arguments: dict[str, Any]) -> Any:
    """Show the advanced fields, add their values to `spec_arguments`, and return their expander."""
    has_multiple_problems = len(spec_arguments["problems"]) > 1
    if has_multiple_problems:
        help_text = "\n\n".join(f"**{name}**: {text}" for name, text in AGGREGATE_METHODS.items())
        default = "rank" if "budget" in spec_arguments else "mean"
        spec_arguments["aggregate"] = inputs.read_choice(
            "Combine the problems by", list(AGGREGATE_METHODS), default, help=help_text
        )
    with (expander := st.expander("More options")):
        spec_arguments["options"] = fields.read_problem_options()
        if has_multiple_problems:
            with st.container(horizontal=True):
                spec_arguments["weights"] = [
                    inputs.read_number(f"Weight of {escape_markdown(name)}", 1.0, min_value=0.0, step=0.5)
                    for name in spec_arguments["problems"]
                ]
    return expander
