"""The form for a comparison of settings."""

import streamlit as st

from evolab import published
from evolab.dashboard import catalogue, dialogs
from evolab.dashboard.forms import fields, inputs
from evolab.experiments.run import RunSpec
from evolab.jobs.setting_lookup import resolve_setting
from evolab.problems.options import ProblemOptions


@dialogs.define_dialog("Compare settings of the genetic algorithm")
def show_run_form() -> None:
    store = catalogue.get_store()
    labels = {name: f"{name} (published)" for name in published.get_settings()}
    labels |= {
        job.id: catalogue.format_job_label(job)
        for job in store.list_jobs()
        if (job.kind, job.state) == ("tune", "done")
    }
    settings = inputs.read_choices(
        "Settings",
        list(labels),
        [published.COMMON_WISDOM, published.GENERALIST],
        format_func=lambda key: labels.get(key, key),
        accept_new_options=True,
        help="Pick published or tuned ones, or type your own: `population_size=50,mutation_rate=0.01`. "
        "What you leave out is common wisdom. `NAME@` before it gives it a name.",
    )
    problems = fields.read_problems(["rastrigin"])
    with st.container(horizontal=True):
        run_count = st.number_input(
            "Runs of each", value=200, step=50, help="With fewer than 30, tests see only large differences."
        )
        seed = fields.read_seed()
    with st.expander("More options"):
        options = fields.read_problem_options()

    def build_spec() -> RunSpec:
        setting_texts = [resolve_setting(store, setting) for setting in settings]
        return RunSpec(
            problems=problems,
            options=ProblemOptions(**options),
            settings=setting_texts,
            runs=run_count,
            seed=seed,
        )

    fields.show_start_button(build_spec)
