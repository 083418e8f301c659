"""Form widgets that follow their default until the user edits them, and then retain the edit.

Streamlit resets a widget that is hidden for one run, or whose default or options change. These store each edit
under the field's name, which is the label unless one is given, until the dialog closes.
"""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from evolab.dashboard import dialogs


def read_number(label: str, default: float | None, name: str | None = None, **options: Any) -> Any:
    """Show a number input and return its value. If `default` is None, the field may be left empty."""
    value, binding = _bind_field(name or label, default)
    if default is None:
        # Only a widget that is created without a value can be cleared.
        st.session_state.setdefault(binding["key"], value)
        value = None
    return st.number_input(label, value=value, **binding, **options)


def read_lines(label: str, **options: Any) -> list[str]:
    """Show a text area and return its non-empty lines, stripped."""
    value, binding = _bind_field(label, "")
    text: str = st.text_area(label, value, **binding, **options)
    return [line.strip() for line in text.splitlines() if line.strip()]


def read_choice(label: str, choices: Sequence[str], default: str | None = None, **options: Any) -> str:
    """Show a selectbox and return its value.

    `default` is the first choice if None. It also applies while the user's choice is not in `choices`.
    """
    default = default or choices[0]
    value, binding = _bind_field(label, default, choices)
    if options.get("accept_new_options"):
        choices = list(dict.fromkeys([*choices, value]))
    index = choices.index(value if value in choices else default)
    return str(st.selectbox(label, choices, index, **binding, **options))


def read_choices(
    label: str, choices: Sequence[str], default: Sequence[str], name: str | None = None, **options: Any
) -> list[str]:
    values, binding = _bind_field(name or label, list(default))
    if options.get("accept_new_options"):
        choices = list(dict.fromkeys([*choices, *values]))
    return st.multiselect(
        label, choices, [value for value in values if value in choices], **binding, **options
    )


def read_segment(
    label: str, choices: Sequence[str], default: str, name: str | None = None, **options: Any
) -> str:
    value, binding = _bind_field(name or label, default)
    return str(st.segmented_control(label, choices, default=value, required=True, **binding, **options))


def is_edited(name: str) -> bool:
    return name in dialogs.get_edits()


def _bind_field(name: str, default: Any, choices: Sequence[str] = ()) -> tuple[Any, dict[str, Any]]:
    """Return the field's current value, and the `key` and `on_change` arguments of its widget.

    A change of `default` or `choices` changes the key, so the browser creates a new widget with the current value.
    """
    key = f"field-{name}-{hash(repr((default, choices)))}"

    def store_edit() -> None:
        dialogs.get_edits()[name] = st.session_state[key]

    return dialogs.get_edits().get(name, default), {"key": key, "on_change": store_edit}
