"""The form that compares the tuned GA with the portfolio."""

from typing import Any

import streamlit as st

from evolab.dashboard import dialogs
from evolab.dashboard.forms import fields
from evolab.experiments.payoff import DEFAULT_EVALUATION_LIMIT_FACTOR, PayoffSpec


@dialogs.define_dialog("Tune, or go parameter-less?")
def show_payoff_form() -> None:
    st.caption(
        "On each problem the genetic algorithm is tuned. Then it races the portfolio and each member alone."
    )
    spec_arguments: dict[str, Any] = {"problems": fields.read_problems(["ackley"])}
    with st.container(horizontal=True):
        spec_arguments["budget"] = st.number_input("Runs to tune", value=PayoffSpec.budget, step=1000)
        spec_arguments["runs"] = st.number_input("Runs of each contender", value=PayoffSpec.runs, step=10)
        spec_arguments["seed"] = fields.read_seed()
    with st.expander("More options"):
        spec_arguments["max_evaluations"] = st.number_input(
            "Evaluations a run of the race, at most",
            value=None,
            step=100_000,
            placeholder=f"{DEFAULT_EVALUATION_LIMIT_FACTOR} times a tuning's run",
        )
        spec_arguments["options"] = fields.read_problem_options()
    fields.show_start_button(lambda: PayoffSpec(**spec_arguments))
