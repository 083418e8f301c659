"""The forms that rerun the two papers' studies."""

import streamlit as st

from evolab.dashboard import dialogs
from evolab.dashboard.forms import fields
from evolab.dashboard.forms.solve import read_clock
from evolab.experiments.portfolio_study import PortfolioStudySpec
from evolab.experiments.tuning_study import TuningStudySpec


@dialogs.define_dialog("Rerun the tuning study")
def show_tuning_study_form() -> None:
    st.write(
        "Five specialists and a generalist at the paper's protocol, then every setting on every function."
    )
    with st.container(horizontal=True):
        suite = fields.read_suite()
        seed_count = st.number_input(
            "Tuning seeds", value=1, help="One tuning is one sample. More show how far the verdicts move."
        )
        seed = fields.read_seed()
    fields.show_start_button(lambda: TuningStudySpec(suite=suite, tuning_seeds=seed_count, seed=seed))


@dialogs.define_dialog("Rerun the portfolio study")
def show_portfolio_study_form() -> None:
    st.write(
        "The paper's portfolio on OneMax-500, Trap5-150 and H-Trap-243, each run until it finds the optimum."
    )
    with st.container(horizontal=True):
        run_count = st.number_input("Runs on each", value=30)
        clock = read_clock()
        seed = fields.read_seed()
    fields.show_start_button(lambda: PortfolioStudySpec(runs=run_count, clock=clock, seed=seed))
