"""Named settings of the genetic algorithm, and their text format."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from evolab import published
from evolab.algorithms.ga_setting import GaSetting, make_setting
from evolab.errors import InputError, check_choice
from evolab.problems.options import MAX_LENGTH
from evolab.targets.setting_parser import split_assignments

_LABEL_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9:-]{0,79}")


class NamedSetting(NamedTuple):
    """A setting and its name in tables and charts."""

    name: str
    setting: GaSetting

    @property
    def text(self) -> str:
        """The text that `parse_setting` parses to this value."""
        if ("=" in self.name or self.name in published.get_settings()) and parse_setting(self.name) == self:
            return self.name
        return f"{self.name}@{format_setting_text(self.setting._asdict())}"


def format_setting_text(setting: Mapping[str, object]) -> str:
    return ",".join(f"{name}={value}" for name, value in setting.items())


def parse_setting(text: str, length: int = MAX_LENGTH) -> NamedSetting:
    """Parse a published setting's name, or `population_size=50,...` with an optional `LABEL@` prefix.

    A labelled setting may have been tuned for longer bit strings, so only an unlabelled one must fit
    `length`.
    """
    if "=" not in text:
        try:
            return NamedSetting(
                text,
                make_setting(
                    published.get_settings()[check_choice("setting", text, published.get_settings())]
                ),
            )
        except InputError as error:
            raise InputError(
                f"{error} Or give a tuning job's id, or population_size=50,mutation_rate=0.01,..."
            ) from None
    label, separator, pairs = text.rpartition("@")
    if separator and not _LABEL_PATTERN.fullmatch(label):
        raise InputError(f"A setting's label is up to 80 letters, digits, hyphens and colons, not {label!r}.")
    values = {name: _parse_number(value) for name, value in split_assignments(pairs).items()}
    return NamedSetting(label or text, make_setting(values, MAX_LENGTH if separator else length))


def _parse_number(text: str) -> object:
    """Return `text` as a number, or unchanged if it is not numeric, for the parameter's validation to reject."""
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
