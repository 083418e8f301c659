"""Selection widgets shared by several pages."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from evolab.dashboard import catalogue, url_state
from evolab.dashboard.catalogue import CatalogueEntry
from evolab.jobs.records import JOB_ID_PATTERN
from evolab.json_types import Json
from evolab.reports.result import JobResult
from evolab.stats.protocols import MODERN_PROTOCOL, PAPER_PROTOCOL, PROTOCOLS, ComparisonProtocol

MAX_LISTED_JOBS = 300
BUNDLED_STUDY_KEY = "bundled-paper"


def create_toolbar() -> Any:
    return st.container(horizontal=True, vertical_alignment="bottom")


def select_entry(
    kinds: tuple[str, ...], default: str, label: str = "Showing", name: str = "job"
) -> CatalogueEntry:
    entries = catalogue.list_entries(*kinds)
    return entries[select_key({key: entry.label for key, entry in entries.items()}, default, label, name)]


def find_newest_study_key(fallback_key: str) -> str:
    """Return the default key: that of the newest study of a user target, or else `fallback_key`.

    A URL with parameters but no `job` was copied from the bundled study by a release that did not pin it.
    """
    if st.query_params and "job" not in st.query_params:
        return BUNDLED_STUDY_KEY
    jobs = (entry.job for entry in catalogue.list_entries("own-study").values() if entry.job)
    return next((job.id for job in jobs if job.state == "done" or job.is_pending), fallback_key)


def select_key(labels: Mapping[str, str], default: str, label: str = "Showing", name: str = "job") -> str:
    """Show a selectbox of `labels` and return the selected key, which is pinned in query parameter `name`.

    Changing the selection clears the query parameters of the previous one.
    """
    listed_labels = limit_to_newest(labels, default, st.query_params.get(name, ""))
    help_text = f"It lists the newest {MAX_LISTED_JOBS} jobs. The search on the Jobs page finds any."
    with st.container(key=f"picker-{name}"):
        key = url_state.bind_selectbox(
            label,
            name,
            listed_labels,
            default,
            preserved_parameters=("protocol", "tuning_study", "portfolio_study"),
            help=help_text if len(listed_labels) < len(labels) else None,
        )
        url_state.pin_parameter(name, key)
    return key


def limit_to_newest(labels: Mapping[str, str], *required_keys: str) -> dict[str, str]:
    """Return `labels` limited to the newest `MAX_LISTED_JOBS` jobs, plus `required_keys` and non-job keys.

    A menu of thousands of jobs is slow to send and impractical to use.
    """
    omitted_keys = set([key for key in labels if JOB_ID_PATTERN.fullmatch(key)][MAX_LISTED_JOBS:]).difference(
        required_keys
    )
    return {key: label for key, label in labels.items() if key not in omitted_keys}


def select_protocol() -> ComparisonProtocol:
    protocol_help = f"modern: {MODERN_PROTOCOL.description}.\n\npaper: {PAPER_PROTOCOL.description}."
    return PROTOCOLS[
        url_state.bind_segmented_control("Statistics", "protocol", list(PROTOCOLS), help=protocol_help)
    ]


def select_repetition(study: JobResult) -> Json:
    """Return the repetition of `study` for the selected tuning seed, showing a selectbox if there are several."""
    by_seed = {str(repetition["seed"]): repetition for repetition in study.data["repetitions"]}
    if len(by_seed) == 1:
        return next(iter(by_seed.values()))
    return by_seed[url_state.bind_selectbox("Tuning seed", "seed", list(by_seed), width=110)]
