"""A chart as JSON-like data, converted to a Plotly figure only for display or export."""

import base64
import dataclasses
import functools
from typing import Any

import numpy as np
import plotly.io
from plotly.graph_objects import Figure as Figure

from evolab.json_types import Json

_TYPED_ARRAY_CODES = {"float64": "f8", "float32": "f4", "uint8": "u1"}


@dataclasses.dataclass(frozen=True, eq=False)
class Chart:
    """The traces and layout of a Plotly figure, not yet validated by Plotly."""

    traces: list[Json]
    layout: Json

    def to_figure(self) -> Figure:
        """Return a new, validated figure, which the caller may modify."""
        return Figure(self.traces, self.layout)

    def to_unvalidated_figure(self) -> Figure:
        """Return a figure that only `st.plotly_chart` can use.

        It skips Plotly's validation, which takes several times as long as building the chart.
        """
        template = {"template": _get_template(plotly.io.templates.default)}
        return _UnvalidatedFigure(
            {"data": _to_plotly_json(self.traces), "layout": _to_plotly_json(self.layout) | template}
        )


class _UnvalidatedFigure(Figure):
    """A figure that wraps a dict. Streamlit validates a dict, but not the result of a figure's `to_dict`."""

    def __init__(self, content: Json) -> None:
        self.__dict__["_content"] = content

    def to_dict(self) -> Json:
        return self._content


def _to_plotly_json(value: Any) -> Any:
    """Normalise `value` as Plotly's validation would, for the constructs that these charts use."""
    if isinstance(value, dict):
        return {
            name: {"text": item} if name == "title" and isinstance(item, str) else _to_plotly_json(item)
            for name, item in value.items()
            if item is not None
        }
    if isinstance(value, np.ndarray):
        return (
            _encode_typed_array(value)
            if value.size and value.dtype.name in _TYPED_ARRAY_CODES
            else value.tolist()
        )
    if isinstance(value, list | tuple) and value and isinstance(value[0], dict):
        return [_to_plotly_json(item) for item in value]
    return value


def _encode_typed_array(array: Any) -> Json:
    """Encode `array` as a Plotly typed array: its dtype, base64 data and shape."""
    shape = {"shape": ", ".join(map(str, array.shape))} if array.ndim > 1 else {}
    return {
        "dtype": _TYPED_ARRAY_CODES[array.dtype.name],
        "bdata": base64.b64encode(array.tobytes()).decode(),
    } | shape


@functools.cache
def _get_template(name: str) -> Json:
    return plotly.io.templates[name].to_plotly_json()
