"""The form for runs of the portfolio."""

import dataclasses
from pathlib import Path
from typing import Any

import streamlit as st

from evolab.algorithms.members import MEMBERS
from evolab.dashboard import dialogs
from evolab.dashboard.forms import fields, inputs
from evolab.dashboard.forms.uploads import prompt_for_upload
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.errors import InputError
from evolab.experiments.solve import SolveSpec
from evolab.json_types import Json
from evolab.manifest import ManifestEntry, load_manifest_entries
from evolab.portfolio.labels import get_member_title
from evolab.portfolio.settings import CLOCKS, DEFAULT_SECONDS, PORTFOLIOS
from evolab.problems.instances import INSTANCE_STORE
from evolab.problems.registry import resolve_local_problem
from evolab.readers.instances import read_instance
from evolab.reports.portfolio import format_scheduling_note
from evolab.user_code import FunctionReference

_PRESET_LABELS = {"default": "The default", "paper": "The paper's"}
_BUILTIN_SOURCE, _MANIFEST_SOURCE, _UPLOAD_SOURCE = (
    "A built-in problem",
    "One that this server offers",
    "Your own file",
)


def read_clock() -> str:
    help_text = (
        "**cpu**: the run's own CPU time. **work**: counted operations, so that a seed gives the same "
        "run anywhere."
    )
    return st.selectbox("Clock", CLOCKS, help=help_text)


@dialogs.define_dialog("Run the portfolio")
def show_solve_form() -> None:
    spec_arguments, target = _read_problem_fields()
    help_text = "\n\n".join(f"**{kind.title}**: {kind.description}" for kind in MEMBERS.values())
    preset = st.segmented_control(
        "Start from",
        list(_PRESET_LABELS),
        default="default",
        required=True,
        format_func=_PRESET_LABELS.__getitem__,
    )
    members = st.multiselect(
        "Members", list(MEMBERS), PORTFOLIOS[preset], format_func=get_member_title, help=help_text, wrap=True
    )
    settings: dict[str, Any] = {"members": members}
    if len(members) > 1:
        st.caption(format_scheduling_note(members))
        spec_arguments["alone"] = st.checkbox("Also run each member alone, to see what the portfolio costs")
    with st.container(horizontal=True):
        spec_arguments["runs"] = st.number_input("Runs", value=1)
        time_limit_help = (
            f"Left empty, a run ends at the optimum; or after {DEFAULT_SECONDS:.0f} s if that is unknown."
        )
        settings["max_seconds"] = st.number_input(
            "Seconds a run, at most", value=None, step=1.0, placeholder="automatic", help=time_limit_help
        )
        spec_arguments["seed"] = fields.read_seed()
    with st.expander("More options"):
        left, right = st.columns(2)
        with left:
            settings["clock"] = read_clock()
            first_slice_help = "Each member's time in the first round: the paper's T0."
            settings["first_slice"] = st.number_input(
                "First slice, in seconds",
                value=None,
                format="%g",
                placeholder="adapts",
                help=first_slice_help,
            )
        with right:
            settings["max_evaluations"] = st.number_input(
                "Evaluations a run, at most", value=None, step=10_000, placeholder="no limit"
            )
            settings["target"] = inputs.read_number(
                "Stop at the value", target, format="%g", placeholder="the optimum"
            )
        spec_arguments["options"] = fields.read_problem_options(with_evaluations=False)
    spec_arguments["settings"] = settings
    if "problem" in spec_arguments:
        fields.show_start_button(lambda: SolveSpec(**spec_arguments))


def _read_problem_fields() -> tuple[dict[str, Any], float | None]:
    """Show the problem fields, and return their `SolveSpec` arguments and the suggested target value.

    The arguments lack `problem` until a valid one is selected.
    """
    manifest_entries = load_manifest_entries("problems")
    sources = [_BUILTIN_SOURCE, *([_MANIFEST_SOURCE] if manifest_entries else []), _UPLOAD_SOURCE]
    source = st.segmented_control(
        "Solve", sources, default=_BUILTIN_SOURCE, required=True, label_visibility="collapsed"
    )
    if source == _BUILTIN_SOURCE:
        return {"problem": fields.read_problem("trap5:150")}, None
    if source == _UPLOAD_SOURCE:
        help_text = (
            "DIMACS .cnf or .wcnf, or a MAX-CUT graph as in Gset. It may be packed as .gz, .bz2 or .xz."
        )
        key = prompt_for_upload("A MAX-SAT or MAX-CUT file", help_text, INSTANCE_STORE, read_instance)
        return {"problem": key} if key else {}, None
    entry = manifest_entries[st.selectbox("Problem", list(manifest_entries), key="offered-problem")]
    if entry.description:
        st.caption(escape_markdown(entry.description))
    target = float(entry.options["target"]) if "target" in entry.options else None
    try:
        return _build_manifest_fields(entry), target
    except InputError as error:
        st.error(escape_markdown(str(error)))
        return {}, None


def _build_manifest_fields(manifest_entry: ManifestEntry) -> dict[str, Any]:
    """Return the `SolveSpec` arguments for `manifest_entry`.

    Its paths come from the server's owner, and its code runs only in a worker.
    """
    if "file" in manifest_entry.options:
        return {"problem": resolve_local_problem(Path(manifest_entry.options["file"]))}
    function = FunctionReference.from_text(manifest_entry.options["function"])
    problem_arguments = {
        name: value for name, value in manifest_entry.options.items() if name in ("bits", "minimise")
    }
    return {
        "problem": function.label,
        "function": function,
        "folder": str(Path(function.path).parent),
    } | problem_arguments


@dialogs.define_dialog("Run each member alone")
def show_standalone_members_form(spec: Json) -> None:
    st.write("The portfolio runs again, and then each of its members alone on the same seeds.")
    fields.show_start_button(lambda: dataclasses.replace(SolveSpec(**spec).create_new_attempt(), alone=True))
