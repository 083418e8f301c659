"""Positions of parameter values on an axis from 0 to 1, for every parameter type in a tuning's summary."""

import html
import math
from typing import Any

from evolab.formatting import format_number
from evolab.json_types import Json

_MAX_LABELS, _MAX_LABEL_CHARACTERS = 8, 64


def has_choices(parameter: Json) -> bool:
    """Return whether the domain of `parameter` is a list of choices rather than a numeric range."""
    return "log" not in parameter


def compute_axis_position(parameter: Json, value: Any) -> float:
    """Return the position of `value` from 0 to 1. Choices lie at the centres of equal intervals."""
    domain = parameter["domain"]
    if has_choices(parameter):
        return (domain.index(value) + 0.5) / len(domain)
    low, high, value = map(math.log if parameter["log"] else float, (*domain, value))
    return round((value - low) / (high - low), 4) if high > low else 0.5


def compute_axis_ticks(parameter: Json) -> list[tuple[float, str]]:
    """Return the positions and labels of a range's ends and midpoint, or of at most `_MAX_LABELS` choices."""
    domain = parameter["domain"]
    if has_choices(parameter):
        labelled_choices = domain[:: math.ceil(len(domain) / _MAX_LABELS)]
        return [
            (
                compute_axis_position(parameter, choice),
                _truncate_label(str(choice), _MAX_LABEL_CHARACTERS // len(labelled_choices)),
            )
            for choice in labelled_choices
        ]
    low, high = domain
    middle = math.sqrt(low) * math.sqrt(high) if parameter["log"] else (low + high) / 2
    return [(0, format_number(low)), (0.5, format_number(middle, 2)), (1, format_number(high))]


def _truncate_label(text: str, max_length: int) -> str:
    return html.escape(text if len(text) <= max_length else f"{text[: max_length - 1]}…")
