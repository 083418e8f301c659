"""Fields shared by all forms. Each returns an argument of a spec, which validates it."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from evolab.dashboard import catalogue, dialogs, permissions
from evolab.dashboard.forms import inputs
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.dashboard.router import get_script_path
from evolab.errors import EvolabError, InputError
from evolab.experiments.spec import Spec
from evolab.experiments.user_spec import UserTargetExperimentSpec
from evolab.formatting import format_duration
from evolab.jobs import queue
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.job import Job
from evolab.problems.options import SUITES, ProblemOptions
from evolab.problems.registry import FAMILIES
from evolab.reports.links import PAGES_BY_KIND
from evolab.tuning.registry import TUNERS

BUDGET_FIELD = "budget"
EXAMPLE_PROBLEMS = [family.example for family in FAMILIES]
PROBLEM_HELP = "Pick one, or type another length, such as trap5:60.\n\n" + "\n".join(
    f"- **{family.example}**: {family.description}" for family in FAMILIES
)
SUITE_HELP = (
    "The five functions' domains. **paper**: fitted to the paper's results, as it names none. "
    "**textbook**: the usual ones, centred on the optimum. **shifted**: those, with the optimum moved."
)
TUNER_HELP = "\n\n".join(f"**{name}**: {tuner.traits.description}" for name, tuner in TUNERS.items())


def read_tuner(include_pareto: bool) -> str:
    names = [name for name, tuner in TUNERS.items() if include_pareto or not tuner.traits.is_multi_objective]
    return inputs.read_choice(
        "Tuner", names, format_func=lambda name: f"{TUNERS[name].traits.title} ({name})", help=TUNER_HELP
    )


def read_problem(default: str) -> str:
    return inputs.read_choice(
        "Problem", EXAMPLE_PROBLEMS, default, accept_new_options=True, help=PROBLEM_HELP
    )


def read_problems(default: Sequence[str]) -> list[str]:
    return inputs.read_choices(
        "Problems", EXAMPLE_PROBLEMS, default, accept_new_options=True, help=PROBLEM_HELP
    )


def read_suite() -> str:
    return inputs.read_choice("Suite", SUITES, help=SUITE_HELP)


def read_budget(default: int, label: str = "Runs in all") -> int:
    return int(inputs.read_number(label, default, BUDGET_FIELD, step=500, help="Validation included."))


def read_seed(default: int = 0) -> int:
    help_text = "The same form with the same seed is the same job."
    return int(inputs.read_number("Seed", default, min_value=0, help=help_text))


def read_problem_options(with_evaluations: bool = True) -> dict[str, Any]:
    defaults = ProblemOptions()
    left, right = st.columns(2)
    with left:
        options: dict[str, Any] = {"suite": read_suite()}
        options["dimensions"] = inputs.read_number(
            "Dimensions", defaults.dimensions, help="Of the five functions."
        )
        options["gene_bits"] = inputs.read_number("Bits for each dimension", defaults.gene_bits)
    with right:
        options["instance"] = inputs.read_number(
            "Instance", defaults.instance, help="The seed of an nk, ising or shifted problem."
        )
        hide_help = "A seed that shuffles and inverts the bits, to hide which belong together."
        options["hide"] = inputs.read_number(
            "Hiding seed", None, step=1, placeholder="not hidden", help=hide_help
        )
        if with_evaluations:
            options["evaluations"] = inputs.read_number(
                "Evaluations a run", None, step=1000, placeholder="the problem's own"
            )
    return options


def show_start_button(build_spec: Callable[[], Spec]) -> None:
    """Show the validation error of `build_spec()`, or else the estimated duration and a start button."""
    try:
        spec = build_spec()
        seconds = spec.estimate_seconds(resolve_thread_count())
    except InputError as error:
        st.error(escape_markdown(str(error)))
        return
    existing_job = catalogue.get_store().find_job(spec.id)
    is_done = existing_job is not None and existing_job.state == "done"
    st.caption(
        "This job has run before."
        if is_done
        else f"This takes {_format_expected_duration(spec, seconds)}. It goes on if you close the tab."
    )
    if existing_job is not None and (notice := queue.describe_resume(existing_job)):
        st.caption(escape_markdown(notice))
    if st.button("Show the result" if is_done else "Start", type="primary", width="stretch"):
        start_job(permissions.submit_job, spec)


def start_job(submit: Callable[[Spec], Job], spec: Spec) -> None:
    """Call `submit(spec)` and open the job's page, or show the error in the form."""
    try:
        job = submit(spec)
    except EvolabError as error:
        st.error(escape_markdown(str(error)))
    else:
        open_job_page(job)


def _format_expected_duration(spec: Spec, seconds: float) -> str:
    if isinstance(spec, UserTargetExperimentSpec):
        return "as long as the algorithm's runs do, and its page soon says how long that is"
    if math.isinf(seconds):
        return "as long as finding the optimum does, from a moment to hours: consider a limit"
    return "under a second" if seconds < 1 else f"about {format_duration(float(f'{seconds:.1g}'))}"


def open_job_page(job: Job) -> None:
    dialogs.close_dialog()
    st.switch_page(get_script_path(PAGES_BY_KIND[job.kind]), query_params={"job": job.id})
