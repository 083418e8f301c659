"""Dialogs that stay open across page reruns, which occur whenever a displayed job ends."""

from collections.abc import Callable
from typing import Any

import streamlit as st

_OPEN_DIALOG_KEY, _EDITS_KEY = "open-dialog", "dialog-edits"


def define_dialog(title: str) -> Any:
    """Return a decorator that turns a function into a dialog with `title`."""
    return st.dialog(title, width="medium", on_dismiss=close_dialog)


def show_dialog_button(
    label: str,
    show_form: Callable[[], None],
    key: str | None = None,
    icon: str = ":material/add:",
    **button_options: Any,
) -> None:
    """Show a button that opens `show_form`, a function decorated with `define_dialog`."""
    key = key or label
    if st.button(label, key=key, icon=icon, **button_options):
        close_dialog()
        st.session_state[_OPEN_DIALOG_KEY] = key
    if st.session_state.get(_OPEN_DIALOG_KEY) == key:
        show_form()


def get_edits() -> dict[str, Any]:
    """Return the values that the user has entered in the open dialog, by field name."""
    edits: dict[str, Any] = st.session_state.setdefault(_EDITS_KEY, {})
    return edits


def close_dialog() -> None:
    st.session_state.pop(_EDITS_KEY, None)
    st.session_state.pop(_OPEN_DIALOG_KEY, None)
