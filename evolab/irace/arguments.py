"""Construction of the target runner's arguments, with shell-style splitting but no shell and no expansion."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal

from evolab.errors import InputError, check_choice
from evolab.tuning.space import Setting

DEFAULT_TEMPLATE = "{configurationID} {instanceID} {seed} {instance} {bound} {targetRunnerArgs}"
_PLACEHOLDER_PATTERN = r"(?<!\$)\{(\w+)\}"
_PLACEHOLDER_NAMES = [*re.findall(_PLACEHOLDER_PATTERN, DEFAULT_TEMPLATE), "targetRunner"]


def split_arguments(text: str) -> list[str]:
    """Split `text` by POSIX shell rules. On Windows a backslash is a path separator, not an escape character."""
    tokens = shlex.shlex(text, posix=True)
    tokens.whitespace_split, tokens.commenters, tokens.escape = (
        True,
        "",
        "" if sys.platform == "win32" else "\\",
    )
    try:
        return list(tokens)
    except ValueError as error:
        raise InputError(f"Cannot split {text!r} into arguments: {str(error).lower()}.") from None


def format_switch_arguments(switches: Mapping[str, str], setting: Setting) -> list[str]:
    """Return the arguments for each active parameter's switch and value, in the order of `switches`."""
    return [
        token
        for name, switch in switches.items()
        if name in setting
        for token in split_arguments(switch + format_argument(setting[name]))
    ]


def check_template(template: str) -> None:
    """Raise InputError if `template` cannot be split, has an unknown placeholder, or lacks {targetRunnerArgs}."""
    split_arguments(template)
    for name in re.findall(_PLACEHOLDER_PATTERN, template):
        check_choice("placeholder", name, _PLACEHOLDER_NAMES)
    if "{targetRunnerArgs}" not in template:
        raise InputError("targetCmdline must hold {targetRunnerArgs}, or the program never gets a setting.")


def expand_template(template: str, arguments: Mapping[str, Sequence[object]]) -> list[str]:
    """Split `template` into arguments, and replace each placeholder with its values from `arguments`.

    NUL-delimited markers replace the values during splitting, so that the values are not split again.
    """
    substitutions: list[str] = []

    def create_markers(placeholder: re.Match[str]) -> str:
        start = len(substitutions)
        substitutions.extend(map(str, arguments[placeholder[1]]))
        return " ".join(f"\0{index}\0" for index in range(start, len(substitutions)))

    tokens = split_arguments(re.sub(_PLACEHOLDER_PATTERN, create_markers, template))
    return [re.sub("\0([0-9]+)\0", lambda marker: substitutions[int(marker[1])], token) for token in tokens]


def format_argument(value: object) -> str:
    """Convert `value` to a string. A float has no exponent and no trailing zeros."""
    return f"{Decimal(str(value)).normalize():f}" if isinstance(value, float) else str(value)
