"""Parsing of settings from command-line options and dashboard forms."""

import json
from collections.abc import Sequence
from typing import Any

from evolab.errors import InputError, check_choice
from evolab.targets.description import format_initial_setting_name, validate_initial_settings
from evolab.tuning.space import Setting, Space


def parse_initial_settings(space: Space, texts: Sequence[str]) -> dict[str, Setting]:
    """Parse `texts` into validated settings by name.

    Each text is `size=10,mode=a` with an optional `NAME@` prefix, or JSON: one setting, or several by name.
    """
    settings_by_name: dict[str, Any] = {}
    for index, text in enumerate(texts):
        parsed_settings = (
            _parse_json(space, text) if text.lstrip().startswith("{") else _parse_pairs(space, text)
        )
        for name, setting in parsed_settings.items():
            name = (
                format_initial_setting_name(index, len(texts))
                if name == format_initial_setting_name(0, 1)
                else name
            )
            if settings_by_name.setdefault(name, setting) is not setting:
                raise InputError(f"Duplicate name of an initial setting: {name!r}.")
    return validate_initial_settings(space, settings_by_name or None)


def parse_named_settings(space: Space, text: str) -> dict[str, Setting]:
    """Parse `text` like `parse_initial_settings`, but name an unlabelled setting by `text` itself."""
    default_name = format_initial_setting_name(0, 1)
    is_labelled = default_name in text
    return {
        text.strip() if name == default_name and not is_labelled else name: setting
        for name, setting in parse_initial_settings(space, [text]).items()
    }


def split_assignments(text: str) -> dict[str, str]:
    """Split `text` of the form `size=10,mode=a` into its unparsed values by parameter name."""
    values: dict[str, str] = {}
    for pair in filter(str.strip, text.split(",")):
        name, separator, value = (part.strip() for part in pair.partition("="))
        if not separator or name in values:
            reason = f"gives {name} twice" if separator else f"has no value for {name}"
            raise InputError(
                f"Write a setting as name=value,name=value with each name once: {text!r} {reason}."
            )
        values[name] = value
    return values


def _parse_json(space: Space, text: str) -> dict[str, Setting]:
    try:
        raw_settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The setting {text[:200]} is not JSON: {error}.") from None
    return validate_initial_settings(space, raw_settings)


def _parse_pairs(space: Space, text: str) -> dict[str, Setting]:
    label, pairs = (
        text.split("@", 1) if "@" in text.partition("=")[0] else (format_initial_setting_name(0, 1), text)
    )
    setting: Setting = {}
    for name, value in split_assignments(pairs).items():
        parameter = space.parameters[check_choice("parameter", name, space.parameters)]
        try:
            setting[name] = float(value) if parameter.type in ("real", "integer") else value
        except ValueError:
            raise InputError(f"{name} must be a number, not {value!r}.") from None
    return {label: setting}
