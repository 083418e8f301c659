"""User-facing exceptions, and validation functions with uniform messages."""

import contextlib
import difflib
import math
from collections.abc import Collection
from numbers import Real


class EvolabError(Exception):
    """The base class of errors that are displayed as a message, without a traceback."""


class InputError(EvolabError, ValueError):
    """Invalid user input. The message names the cause and the allowed values."""


class TargetChangedError(InputError):
    """The user's function or program no longer computes the objective that its stored runs measured."""


class ClusterError(EvolabError):
    """A failure of the cluster rather than of the job, which can be resumed once the cluster is repaired."""


class CancelledError(EvolabError):
    """An operation stopped because its cancellation was requested."""


def check_choice(label: str, value: object, allowed: Collection[str]) -> str:
    """Return `value` if it is in `allowed`. Otherwise raise an `InputError` that names `label`."""
    if isinstance(value, str) and value in allowed:
        return value
    close_matches = difflib.get_close_matches(str(value).lower(), allowed, n=1)
    hint = f" Did you mean {close_matches[0]}?" if close_matches else ""
    raise InputError(f"Unknown {label} {value!r}.{hint} Choose from: {', '.join(allowed)}.")


def check_number(label: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float if it is a finite number in [`low`, `high`]. Otherwise raise `InputError`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        with contextlib.suppress(OverflowError):
            if math.isfinite(value) and low <= float(value) <= high:
                return float(value)
    raise InputError(f"{label} must be a finite number{_format_range(low, high)}, not {value!r}.")


def check_integer(label: str, value: object, low: float = -math.inf, high: float = math.inf) -> int:
    """Return `value` as an int if it is an integer in [`low`, `high`]. Otherwise raise `InputError`."""
    is_integer = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    if is_integer and low <= (number := int(value)) <= high:  # type: ignore[call-overload]
        return int(number)
    raise InputError(f"{label} must be a whole number{_format_range(low, high)}, not {value!r}.")


def _format_range(low: float, high: float) -> str:
    if high == math.inf:
        return "" if low == -math.inf else f" of at least {low:,}"
    return f" from {low:,} to {high:,}"
