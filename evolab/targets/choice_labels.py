"""Labels for user objects, so that a tuning can be displayed and stored as JSON."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evolab.formatting import deduplicate_names
from evolab.json_types import Json
from evolab.tuning.parameters import Categorical
from evolab.tuning.space import Space

_MAX_LABEL_LENGTH = 60


def format_object_label(value: object, default: str) -> str:
    """Return the `__name__` or `str` of `value`, or `default` if that is too long or not descriptive."""
    function_name = getattr(value, "__name__", None) if callable(value) else None
    name = function_name if isinstance(function_name, str) else str(value)
    is_unsuitable = len(name) > _MAX_LABEL_LENGTH or "\n" in name or " at 0x" in name or name == "<lambda>"
    return default if is_unsuitable and not isinstance(value, str) else name


def format_object_labels(objects: Iterable[object], noun: str) -> list[str]:
    """Return a unique label for each of `objects`. The default label is `noun` and a number from 1."""
    return deduplicate_names(
        format_object_label(value, f"{noun} {number}") for number, value in enumerate(objects, 1)
    )


class ChoiceLabeler:
    """Replaces each categorical choice that is not a JSON scalar by its label."""

    def __init__(self, space: Space) -> None:
        self._choices = {
            name: (
                parameter,
                list(
                    map(
                        _to_json_choice,
                        parameter.choices,
                        format_object_labels(parameter.choices, "choice"),
                        strict=True,
                    )
                ),
            )
            for name, parameter in space.parameters.items()
            if isinstance(parameter, Categorical)
        }

    def __call__(self, data: Any) -> Any:
        """Return a labelled copy of `data`: a summary, review or run record with settings under "parameters"."""
        if isinstance(data, list):
            return list(map(self, data))
        if not isinstance(data, Mapping):
            return data
        if "domain" in data:
            return self._label_parameter_summary(dict(data))
        return {
            key: {name: self._label_value(name, choice) for name, choice in value.items()}
            if key == "parameters" and isinstance(value, Mapping)
            else self(value)
            for key, value in data.items()
        }

    def _label_parameter_summary(self, parameter: Json) -> Json:
        list_keys = [key for key in ("domain", "good_choices") if key in parameter]
        return parameter | {
            key: [self._label_value(parameter["name"], choice) for choice in parameter[key]]
            for key in list_keys
        }

    def _label_value(self, name: str, value: Any) -> Any:
        if name not in self._choices:
            return value
        parameter, labels = self._choices[name]
        return labels[parameter.get_choice_index(value)]


def _to_json_choice(choice: object, name: str) -> object:
    """Return `choice` if it is a string, bool, int or finite float, and otherwise `name`."""
    choice = choice.item() if isinstance(choice, np.generic) else choice
    return (
        choice
        if type(choice) in (str, bool, int) or (type(choice) is float and math.isfinite(choice))
        else name
    )
