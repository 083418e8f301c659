"""Widgets bound to query parameters, so that a link reproduces the view.

A widget is set from the URL on every script run, and writes to the URL when changed.
"""

import json
import secrets
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.errors import InputError, check_integer, check_number

_PIN_SCRIPT = string.Template("""<script>{ // $nonce
  const url = new URL(location);
  if (!url.searchParams.has($name)) {
    url.searchParams.set($name, $value);
    history.replaceState(history.state, "", url);
  }
}</script>""")


def read_parameter[Value](name: str, default: Value, parse: Callable[[str], Value]) -> Value:
    """Return the parsed query parameter `name`, or `default` if it is absent.

    An invalid value shows a warning and also yields `default`.
    """
    if name not in st.query_params:
        return default
    text = st.query_params[name]
    try:
        return parse(text)
    except (ValueError, KeyError) as error:
        reason = f" {error}" if isinstance(error, InputError) else ""
        message = (
            f"The link asks for {name} {text[:60]!r}, which is not here.{reason} This is the default instead."
        )
        st.warning(escape_markdown(message), icon=":material/link_off:")
        return default


def bind_selectbox(
    label: str,
    name: str,
    options: Mapping[str, str] | Sequence[str],
    default: str | None = None,
    preserved_parameters: Sequence[str] | None = None,
    **widget_options: Any,
) -> str:
    """Show a selectbox bound to query parameter `name` and return its value.

    `options` lists the values, or maps each to its label. If `preserved_parameters` is given, a change removes all
    other parameters from the URL.
    """
    labels = options if isinstance(options, Mapping) else {option: option for option in options}
    value = read_parameter(
        name, default if default in labels else next(iter(labels)), lambda text: _require_option(text, labels)
    )
    st.selectbox(
        label,
        list(labels),
        format_func=labels.__getitem__,
        **_bind_widget(name, value, preserved_parameters=preserved_parameters),
        **widget_options,
    )
    return str(value)


def show_empty_selectbox(label: str, name: str, options: Mapping[str, str]) -> None:
    """Show the widget of `bind_selectbox` with no selection, for a URL value that must not fall back to a default."""
    st.selectbox(label, list(options), None, options.__getitem__, **_bind_widget(name, None))


def bind_segmented_control(label: str, name: str, options: Sequence[str], **widget_options: Any) -> str:
    """Show a segmented control bound to query parameter `name` and return its value.

    `options` must be fixed strings, not user input. The first is the default.
    """
    value = read_parameter(name, options[0], lambda text: _require_option(text, options))
    st.segmented_control(label, options, required=True, **_bind_widget(name, value), **widget_options)
    return value


def bind_multiselect(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: Sequence[str],
    preserved_parameters: Sequence[str] | None = None,
    **widget_options: Any,
) -> list[str]:
    """Show a multiselect bound to query parameter `name` and return its values, or `default` if none is selected."""
    values = read_parameter(
        name,
        list(default),
        lambda text: [_require_option(option, options) for option in dict.fromkeys(text.split("|"))],
    )
    st.multiselect(
        label,
        list(options),
        format_func=options.__getitem__,
        wrap=True,
        **_bind_widget(name, values, "|".join, preserved_parameters),
        **widget_options,
    )
    return values


def bind_slider(label: str, name: str, low: Any, high: Any, default: Any, **widget_options: Any) -> Any:
    """Show a slider bound to query parameter `name` and return its value, an integer if `low` is one."""
    check_value = check_integer if isinstance(low, int) else check_number
    value = read_parameter(name, default, lambda text: check_value(name, float(text), low, high))
    st.slider(label, low, high, **_bind_widget(name, value), **widget_options)
    return value


def bind_select_slider(
    label: str, name: str, steps: Sequence[float], default: float, **widget_options: Any
) -> float:
    """Show a slider over non-uniform `steps`, bound to query parameter `name`, and return its value.

    The URL may give a value between two steps.
    """
    value = read_parameter(name, default, lambda text: check_number(name, float(text), steps[0], steps[-1]))
    st.select_slider(
        label,
        sorted({*steps, value}),
        format_func="{:g}".format,
        **_bind_widget(name, value),
        **widget_options,
    )
    return value


def get_widget_value(name: str) -> Any:
    """Return the last value of the widget bound to `name`, or None if it has not been rendered."""
    return st.session_state.get(_get_widget_key(name))


def pin_parameter(name: str, value: str) -> None:
    """Add the default `value` to the address bar if the URL has no parameter `name`, since a default may change.

    Assigning to `st.query_params` would push a history entry, which would break the Back button.
    """
    if name in st.query_params:
        return
    # The nonce changes the element, so that the browser executes the script again if the same value is pinned.
    script = _PIN_SCRIPT.substitute(
        name=json.dumps(name), value=json.dumps(value), nonce=secrets.token_hex(4)
    )
    st.container(key=f"pin-{name}").html(script, unsafe_allow_javascript=True)


def _get_widget_key(name: str) -> str:
    return f"linked-{name}"


def _require_option(text: str, options: Sequence[str] | Mapping[str, str]) -> str:
    if text not in options:
        raise KeyError(text)
    return text


def _bind_widget(
    name: str,
    value: Any,
    to_text: Callable[[Any], str] = str,
    preserved_parameters: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Set the widget's state to `value`, and return the `key` and `on_change` arguments that bind it to `name`."""
    key = _get_widget_key(name)
    # Echoing a slider's value back to the browser would undo any movement since it was sent.
    if not isinstance(value, int | float) or get_widget_value(name) != value:
        st.session_state[key] = value

    def write_parameter() -> None:
        selection = st.session_state[key]
        text = "" if selection is None else to_text(selection)
        # After the server has set the value, a fragment's timer reports it as a change.
        if text == st.query_params.get(name):
            return
        other_parameters = {
            parameter: text
            for parameter, text in st.query_params.items()
            if parameter != name and (preserved_parameters is None or parameter in preserved_parameters)
        }
        st.query_params.from_dict(other_parameters | ({name: text} if text else {}))

    return {"key": key, "on_change": write_parameter}
