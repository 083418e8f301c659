"""The fields for tuning a target from the server's manifest. The browser supplies only listed names."""

from typing import Any

import streamlit as st

from evolab.dashboard import permissions
from evolab.dashboard.forms import fields, inputs
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.errors import InputError
from evolab.experiments.specialist_study import MAX_SPECIALIST_PROBLEMS, SpecialistStudySpec
from evolab.experiments.user_target import UserTargetSpec
from evolab.experiments.user_tune import UserTuneSpec
from evolab.formatting import format_count, join_with_and
from evolab.manifest import ManifestEntry, load_manifest_entries

_SINGLE_SETTING_GOAL, _STUDY_GOAL = "One setting", "Specialists and a generalist"
_DEFAULT_BUDGET = 1_000
_FAILURE_COST_HELP = (
    "The value that a failed run counts as, in the target's own units and direction. "
    "If it is empty, a setting that fails measurably more often than a rival does not win."
)


def select_manifest_target() -> ManifestEntry | None:
    """Show the algorithm selectbox and return the selected entry, or None for the built-in genetic algorithm."""
    if not (manifest_entries := load_manifest_entries("targets")):
        if permissions.is_owner():
            st.caption(
                "To tune your own algorithm here, start the dashboard with `evolab serve --offer FOLDER`."
            )
        return None
    names = [*manifest_entries, None]
    selected_index = st.selectbox(
        "Algorithm", range(len(names)), format_func=lambda index: names[index] or "The built-in GA"
    )
    return manifest_entries.get(names[selected_index] or "")


def show_user_target_fields(manifest_entry: ManifestEntry, specialists: bool) -> None:
    try:
        target = UserTargetSpec.from_manifest_entry(manifest_entry)
    except InputError as error:
        st.error(escape_markdown(str(error)))
        return
    st.caption(
        escape_markdown(" ".join([manifest_entry.description, _describe_target(target), *target.notes]))
    )
    all_problems, selected_problems = list(target.problems), []
    if 1 < len(all_problems) <= MAX_SPECIALIST_PROBLEMS:
        selected_problems = inputs.read_choices(
            "Problems",
            all_problems,
            all_problems,
            f"problems-{manifest_entry.name}",
            placeholder="All of them",
        )
        selected_problems = [] if set(selected_problems) == set(all_problems) else selected_problems
    problem_count, goal = len(selected_problems or all_problems), _SINGLE_SETTING_GOAL
    if 1 < problem_count <= MAX_SPECIALIST_PROBLEMS:
        default_goal = _STUDY_GOAL if specialists else _SINGLE_SETTING_GOAL
        goal = inputs.read_segment("Find", [_SINGLE_SETTING_GOAL, _STUDY_GOAL], default_goal)
    spec_arguments: dict[str, Any] = {
        "tuner": fields.read_tuner(include_pareto=problem_count > 1 and goal == _SINGLE_SETTING_GOAL)
    }
    with st.container(horizontal=True):
        if target.max_time is None or goal == _STUDY_GOAL:
            spec_arguments["budget"] = fields.read_budget(target.budget or _DEFAULT_BUDGET)
        spec_arguments["seed"] = fields.read_seed(target.seed or 0)
    failure_cost = inputs.read_number(
        "Cost of a failed run",
        None,
        f"failure-cost-{manifest_entry.name}",
        format="%g",
        placeholder="not set",
        help=_FAILURE_COST_HELP,
    )

    def build_spec() -> SpecialistStudySpec | UserTuneSpec:
        selected_target = (
            UserTargetSpec.from_manifest_entry(manifest_entry, selected_problems)
            if selected_problems
            else target
        )
        spec_class = SpecialistStudySpec if goal == _STUDY_GOAL else UserTuneSpec
        return spec_class(target=selected_target.with_overrides(failure_cost=failure_cost), **spec_arguments)

    fields.show_start_button(build_spec)


def _describe_target(target: UserTargetSpec) -> str:
    parts = [
        f"{'maximised' if target.maximise else 'minimised'} over {join_with_and(target.read_space().parameters)}"
    ]
    if target.known:
        parts.append(f"compared with {join_with_and(name for name, _ in target.known)}")
    if target.test_problems:
        parts.append(f"tested on {format_count(len(target.test_problems), 'more problem')}")
    return f"It is {'; '.join(parts)}."
