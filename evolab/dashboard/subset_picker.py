"""A multiselect that limits a long list of options to the number that a page can show."""

from collections.abc import Sequence

import streamlit as st

from evolab.dashboard import url_state


def select_subset_if_needed(label: str, name: str, options: Sequence[str], max_count: int) -> list[str]:
    """Return all `options`, or show `select_subset` if there are more than `max_count`."""
    return select_subset(label, name, options, max_count) if len(options) > max_count else list(options)


def select_subset(
    label: str,
    name: str,
    options: Sequence[str],
    max_count: int,
    preserved_parameters: Sequence[str] | None = None,
) -> list[str]:
    """Show a multiselect bound to query parameter `name`, and return up to `max_count` selected options.

    The default is the first `max_count`. Options are percent-escaped, since the URL separates them with `|`, which a
    user-defined name may contain.
    """
    options_by_key = {option.replace("%", "%25").replace("|", "%7C"): option for option in options}
    selected_keys = url_state.bind_multiselect(
        label, name, options_by_key, list(options_by_key)[:max_count], preserved_parameters
    )
    if len(options_by_key) > max_count:
        st.caption(f"Up to {max_count} of the {len(options_by_key)} are shown at a time.")
    return [options_by_key[key] for key in selected_keys[:max_count]]
