"""The search space: parameters, their conditions and range constraints, and forbidden settings."""

import contextlib
import graphlib
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral
from typing import Any

from evolab.errors import InputError, check_choice, check_number
from evolab.formatting import join_with_and
from evolab.tuning.parameters import (
    MAX_CHOICES,
    Categorical,
    Integer,
    Parameter,
    ParentNames,
    RangeConstraints,
    Real,
)

Setting = dict[str, Any]


class Space:
    """A search space of named parameters.

    Args:
        parameters: A map from each name to a `Real`, `Integer`, `Ordinal` or `Categorical`, or to a shorthand: a
            pair of reals, a pair of integers, or a list of choices.
        forbidden: A predicate that is true for the settings that must never run.

    Raises:
        InputError: If `parameters` is empty, a definition is invalid, or the dependencies are cyclic.
    """

    def __init__(
        self, parameters: Mapping[str, Any], forbidden: Callable[[Setting], bool] | None = None
    ) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise InputError(
                'A space is a dict of at least one parameter, such as {"rate": (0.0, 1.0), "mode": ["a", "b"]}, '
                f"not {parameters!r}."
            )
        self.parameters = {
            name: _parse_parameter(name, definition) for name, definition in parameters.items()
        }
        self.unordered_choice_counts = {
            column: len(parameter.choices)
            for column, parameter in enumerate(self.parameters.values())
            if isinstance(parameter, Categorical) and parameter.type == "categorical"
        }
        """The number of choices of each unordered parameter, by parameter index."""
        self._is_forbidden = forbidden
        for name in self.parameters:
            self._check_condition(name)
        self._range_constraints = {name: self._validate_range_constraints(name) for name in self.parameters}
        graph = {
            name: [
                parent
                for parents in (*parameter.when, *self._range_constraints[name])
                for parent in _get_parent_names(parents)
            ]
            for name, parameter in self.parameters.items()
        }
        self._parent_names = {parent for parents in graph.values() for parent in parents}
        try:
            self._dependency_order = [
                name
                for name in graphlib.TopologicalSorter(graph).static_order()
                if self.parameters[name].when or self._range_constraints[name]
            ]
        except graphlib.CycleError as error:
            raise InputError(f"Cyclic dependency between parameters: {' -> '.join(error.args[1])}.") from None

    def __len__(self) -> int:
        return len(self.parameters)

    @property
    def constraining_mask(self) -> list[bool]:
        """For each parameter: whether its value can make another inactive, or a setting forbidden."""
        return [name in self._parent_names or self._is_forbidden is not None for name in self.parameters]

    def decode_positions(self, positions: Iterable[float]) -> Setting:
        """Return the setting of the active parameters, given one position in [0, 1] for each parameter."""
        position_by_name = dict(zip(self.parameters, positions, strict=True))
        setting = {
            name: parameter.decode_position(position_by_name[name])
            for name, parameter in self.parameters.items()
        }
        for name in self._dependency_order:
            if not self._is_active(name, setting):
                del setting[name]
            elif self._range_constraints[name] and (parameter := self._narrow_parameter(name, setting)):
                setting[name] = parameter.decode_position(position_by_name[name])
        return setting

    def encode_setting(self, setting: Setting) -> list[float]:
        """Return each parameter's position in [0, 1], or NaN if `setting` omits it."""
        position_by_name = dict.fromkeys(self.parameters, math.nan)
        for name, value in setting.items():
            check_choice("parameter", name, self.parameters)
            try:
                position_by_name[name] = (
                    self._narrow_parameter(name, setting) or self.parameters[name]
                ).encode_value(value)
            except InputError as error:
                raise InputError(f"Parameter {name}: {error}") from None
        return list(position_by_name.values())

    def validate_setting(self, raw_setting: object) -> Setting:
        """Return `raw_setting` without inactive parameters. Raise InputError if invalid, incomplete or forbidden."""
        if not isinstance(raw_setting, Mapping):
            raise InputError(
                f"A setting is a dict from each parameter's name to its value, not {raw_setting!r}."
            )
        self.encode_setting(dict(raw_setting))
        setting = {
            name: parameter.validate_value(raw_setting[name])
            if name in raw_setting
            else parameter.decode_position(0.5)
            for name, parameter in self.parameters.items()
        }
        for name in self._dependency_order:
            if not self._is_active(name, setting):
                del setting[name]
        if missing := [name for name in setting if name not in raw_setting]:
            raise InputError(f"The setting {dict(raw_setting)} has no value for {join_with_and(missing)}.")
        if not self.is_allowed(setting):
            raise InputError(f"The setting {setting} is forbidden.")
        return setting

    def get_setting_key(self, setting: Setting) -> tuple[Any, ...]:
        """Return a hashable key that is equal for equal settings."""
        return tuple(
            (
                name,
                parameter.get_choice_index(value)
                if isinstance(parameter := self.parameters[name], Categorical)
                else value,
            )
            for name, value in setting.items()
        )

    def is_allowed(self, setting: Setting) -> bool:
        """Return whether `setting` is not forbidden and leaves every active parameter a non-empty range."""
        if any(
            name in setting and not self._narrow_parameter(name, setting) for name in self._dependency_order
        ):
            return False
        return self._is_forbidden is None or not self._is_forbidden(dict(setting))

    def _is_active(self, name: str, setting: Setting) -> bool:
        return all(
            _satisfies_condition(condition, parents, setting)
            for parents, condition in self.parameters[name].when.items()
        )

    def _narrow_parameter(self, name: str, setting: Setting) -> Parameter | None:
        """Return parameter `name` with its range constraints applied for `setting`, or None if the range is empty."""
        parameter: Any = self.parameters[name]
        for parents, constraint in self._range_constraints[name].items():
            if parameter is not None and all(parent in setting for parent in _get_parent_names(parents)):
                parameter = parameter.narrow_range(
                    *_validate_bounds(name, constraint(*map(setting.get, _get_parent_names(parents))))
                )
        return parameter

    def _validate_range_constraints(self, name: str) -> RangeConstraints:
        constraint = getattr(self.parameters[name], "within", {})
        if not isinstance(constraint, Mapping) or not all(map(callable, constraint.values())):
            raise InputError(f'Write the limits of {name} as within={{"size": lambda n: (1, n)}}.')
        for parents in constraint:
            for parent in _get_parent_names(parents):
                check_choice(f"parameter in the limits of {name}:", parent, self.parameters)
        return constraint

    def _check_condition(self, name: str) -> None:
        when = self.parameters[name].when
        usage = f'Write the condition of {name} as when={{"mode": ["a", "b"]}} or when={{"size": lambda n: n > 9}}.'
        if not isinstance(when, Mapping):
            raise InputError(usage)
        for parents, condition in when.items():
            for parent_name in _get_parent_names(parents):
                check_choice(f"parameter in the condition of {name}:", parent_name, self.parameters)
            if callable(condition):
                continue
            if (
                isinstance(parents, tuple)
                or isinstance(condition, str)
                or not isinstance(condition, Collection)
            ):
                raise InputError(usage)
            parent = self.parameters[parents]
            if parent.type == "integer" and isinstance(condition, range):
                continue
            for count, value in enumerate(condition):
                if count == MAX_CHOICES:
                    raise InputError(usage)
                if not isinstance(parent, Categorical):
                    check_number(f"A value of {parents} in the condition of {name}", value)
                elif not _is_member(value, parent.choices):
                    raise InputError(
                        f"{name} depends on {parents} = {value!r}, which is not in {parent.choices}."
                    )


def _get_parent_names(parents: ParentNames) -> tuple[str, ...]:
    return parents if isinstance(parents, tuple) else (parents,)


def _satisfies_condition(test: Any, parents: ParentNames, setting: Setting) -> bool:
    if isinstance(parents, tuple):
        return test(*map(setting.get, parents))
    return parents in setting and (
        test(setting[parents]) if callable(test) else _is_member(setting[parents], test)
    )


def _is_member(value: object, values: Collection[Any]) -> bool:
    try:
        return value in values
    except TypeError, ValueError:  # An array cannot be compared, nor a list hashed.
        return any(value is member for member in values)


def _validate_bounds(name: str, bounds: Any) -> tuple[float, float]:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        low, high = bounds
        if not (math.isnan(low) or math.isnan(high)):
            return low, high
    raise InputError(f"The limits of {name} must give a pair of numbers (low, high), not {bounds!r}.")


def _parse_parameter(name: object, definition: object) -> Parameter:
    if not isinstance(name, str):
        raise InputError(f"A parameter's name must be text, not {name!r}.")
    try:
        if isinstance(definition, Parameter):
            return definition
        if isinstance(definition, list):
            return Categorical(definition)
        if (
            isinstance(definition, tuple)
            and len(definition) == 2
            and not any(isinstance(end, str | bool) for end in definition)
        ):
            return (Integer if all(isinstance(end, Integral) for end in definition) else Real)(*definition)
        raise InputError(f"Give a range as a pair (low, high), or choices as a list, not {definition!r}.")
    except InputError as error:
        raise InputError(f"Parameter {name}: {error}") from None
