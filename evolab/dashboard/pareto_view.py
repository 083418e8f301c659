"""The view that selects a generalist from a Pareto front by problem weights."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from evolab.dashboard import catalogue, components, url_state
from evolab.dashboard.catalogue import CatalogueEntry
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.dashboard.subset_picker import select_subset_if_needed
from evolab.experiments.named_setting import format_setting_text
from evolab.reports import pareto_front, tuning_figures
from evolab.reports.result import TUNING_KINDS, JobResult
from evolab.tuning.registry import TUNERS

_MAX_SLIDERS = 12


def list_pareto_entries() -> dict[str, CatalogueEntry]:
    """Return the catalogue entries of tunings with a multi-objective tuner."""
    return {
        key: entry
        for key, entry in catalogue.list_entries(*TUNING_KINDS).items()
        if (source := entry.job or entry.bundled_result)
        and TUNERS[source.spec["tuner"]].traits.is_multi_objective
    }


def read_weights(
    problems: Sequence[str], default_weights: Sequence[float] | None = None
) -> tuple[float, ...] | None:
    """Show weight sliders for `problems` and return the weights, or show an error and return None if all are 0."""
    max_weight = max(default_weights or [1])
    weights = {
        name: round(10 * default_weights[index] / max_weight) if default_weights else 1
        for index, name in enumerate(problems)
    }
    problems_in_url = [name for name in problems if f"weight-{name}" in st.query_params]
    selected_problems = select_subset_if_needed("Problems to weigh", "weighed", problems, _MAX_SLIDERS)
    with st.container(horizontal=True):
        for name in (name for name in problems if name in selected_problems or name in problems_in_url):
            weights[name] = url_state.bind_slider(
                escape_markdown(name), f"weight-{name}", 0, 10, weights[name]
            )
    if not any(weights.values()):
        st.error("Give at least one problem a weight above 0.")
        return None
    return tuple(weights.values())


def show_pareto_front(result: JobResult, headline: Any) -> None:
    data = result.data
    st.caption("Weigh the problems. The generalist moves along the front, with no new runs.")
    if (weights := read_weights(data["problems"], result.spec["weights"])) is None:
        return
    front_index = pareto_front.select_front_index(data, weights)
    with headline:
        components.show_summary(pareto_front.format_front_summary(data, front_index))
    note = (
        f"{pareto_front.format_front_definition(data)} "
        "Each line is one of them. A line at the left on one problem is its "
        "specialist, and a line that stays near the left is a generalist."
    )
    components.show_chart(
        "The Pareto front", tuning_figures.build_front_figure(data, front_index), result.origin, note
    )
    st.code(
        format_setting_text(pareto_front.get_front(data)[front_index]["parameters"]),
        language=None,
        wrap_lines=True,
    )
    components.show_table(pareto_front.build_front_table(data, front_index), result.origin, collapsed=False)
    components.show_provenance(result)
