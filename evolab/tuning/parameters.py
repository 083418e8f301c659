"""Parameter types. Each maps a position in [0, 1] to a value."""

import contextlib
import itertools
import math
import operator
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

from evolab.errors import InputError, check_integer, check_number

ParentNames = str | tuple[str, ...]
Condition = Mapping[Any, Collection[Any] | Callable[..., bool]]
"""A map from each parent parameter to the values that activate this parameter, or to a predicate.

For a tuple of parents, the predicate takes all their values, with None for an inactive one.
"""
RangeConstraints = Mapping[Any, Callable[..., tuple[float, float]]]
"""A map from a parent parameter, or a tuple of them, to a function of their values that returns (low, high)."""
MAX_CHOICES = 1_000_000
_MAX_DIGITS, _MAX_INTEGER = 324, 1e300


@dataclass(frozen=True)
class Real:
    """A real parameter from `low` to `high`.

    Args:
        low: The inclusive lower bound.
        high: The inclusive upper bound.
        log: Whether each order of magnitude is equally likely. Requires `low` above 0.
        digits: The number of decimals to round to. Rounding never leaves the range.
        when: A map from a parent parameter to the values, or a predicate, that activate this one.
        within: A map from a parent parameter to a function of its value that returns a narrower (low, high).

    Raises:
        InputError: If the range, `log` or `digits` is invalid.
    """

    type: ClassVar[str] = "real"
    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    digits: int | None = None
    when: Condition = field(default_factory=dict)
    within: RangeConstraints = field(default_factory=dict)

    def __post_init__(self) -> None:
        check = check_integer if self.type == "integer" else check_number
        object.__setattr__(self, "low", check("The low end of a range", self.low))
        object.__setattr__(self, "high", check("The high end of a range", self.high, self.low))
        if self.type == "integer" and max(-self.low, self.high) > _MAX_INTEGER:
            raise InputError(f"The ends of a range of integers must be within ±{_MAX_INTEGER:g}.")
        if self.high - self.low == math.inf:
            raise InputError(f"The range from {self.low:g} to {self.high:g} is wider than a float can hold.")
        if not isinstance(self.log, Hashable) or self.log not in (True, False, None):
            raise InputError(f"log must be True or False, not {self.log!r}.")
        if self.log and self.low <= 0:
            raise InputError(f"A log-scaled range must start above 0, not at {self.low}.")
        if self.digits is not None:
            object.__setattr__(self, "digits", check_integer("digits", self.digits, 0, _MAX_DIGITS))

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    def decode_position(self, position: float) -> Any:
        value = self._interpolate_value(self.high, position)
        if self.digits is not None:
            value = round(value, self.digits) + 0.0  # Not -0.0.
        return min(max(value, self.low), self.high)

    def encode_value(self, value: Any) -> float:
        """Return the centre of the positions that decode to `value`."""
        return self._normalise_value(self.high, self.validate_value(value))

    def validate_value(self, value: Any) -> Any:
        """Return `value` if it is in range, without the rounding that encoding and decoding could cause."""
        return check_number("The value", value, self.low, self.high)

    def narrow_range(self, low: float, high: float) -> Self | None:
        """Return a copy restricted to [`low`, `high`], or None if no value remains."""
        low, high = max(self.low, low), min(self.high, high)
        if low > high:
            return None
        if self.type == "integer":
            low, high = math.ceil(low), math.floor(high)
        elif self.digits is not None:
            low, high = _round_up(low, self.digits) + 0.0, 0.0 - _round_up(-high, self.digits)
        return replace(self, low=low, high=high) if low <= high else None

    def _normalise_value(self, high: float, value: float) -> float:
        scale: Callable[[float], float] = math.log if self.log else float
        span = scale(high) - scale(self.low)
        return (scale(value) - scale(self.low)) / span if span else 0.5

    def _interpolate_value(self, high: float, position: float) -> float:
        if self.log:
            return math.exp((1 - position) * math.log(self.low) + position * math.log(high))
        return self.low + position * (high - self.low)


@dataclass(frozen=True)
class Integer(Real):
    """An integer parameter from `low` to `high`, inclusive. The bounds are as likely as the other values.

    The arguments and errors are those of `Real`.
    """

    type: ClassVar[str] = "integer"

    def decode_position(self, position: float) -> Any:
        return min(max(math.floor(self._interpolate_value(self.high + 1, position)), self.low), self.high)

    def encode_value(self, value: Any) -> float:
        return self._normalise_value(self.high + 1, self.validate_value(value) + 0.5)

    def validate_value(self, value: Any) -> Any:
        return check_integer("The value", value, self.low, self.high)


@dataclass(frozen=True)
class Categorical:
    """A parameter with unordered choices.

    Args:
        choices: The possible values, which may be any objects.
        when: A map from a parent parameter to the values, or a predicate, that activate this one.

    Raises:
        InputError: If `choices` is a string, is not a sequence, is empty or has more than `MAX_CHOICES` items.
    """

    type: ClassVar[str] = "categorical"
    choices: Sequence[Any]
    _: KW_ONLY
    when: Condition = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.choices, str) or not isinstance(self.choices, Sequence) or not self.choices:
            raise InputError(f"Choices must be a list of at least one value, not {self.choices!r}.")
        object.__setattr__(self, "choices", tuple(itertools.islice(self.choices, MAX_CHOICES + 1)))
        if len(self.choices) > MAX_CHOICES:
            raise InputError(f"There may be at most {MAX_CHOICES:,} choices. For a range, use Integer.")

    @property
    def is_fixed(self) -> bool:
        return len(self.choices) == 1

    def decode_position(self, position: float) -> Any:
        return self.choices[min(int(position * len(self.choices)), len(self.choices) - 1)]

    def encode_value(self, value: Any) -> float:
        return (self.get_choice_index(value) + 0.5) / len(self.choices)

    def validate_value(self, value: Any) -> Any:
        return self.choices[self.get_choice_index(value)]

    def get_choice_index(self, value: Any) -> int:
        """Return the index of `value` in `choices`. Identity is tried first, since `==` does not work for arrays."""
        for is_match in (operator.is_, operator.eq):
            for index, choice in enumerate(self.choices):
                with contextlib.suppress(ValueError):
                    if is_match(choice, value):
                        return index
        raise InputError(f"The value must be one of {self.choices}, not {value!r}.")


@dataclass(frozen=True)
class Ordinal(Categorical):
    """A parameter with ordered `choices`, of which adjacent ones are similar. The arguments are `Categorical`'s."""

    type: ClassVar[str] = "ordinal"


Parameter = Real | Categorical


def _round_up(value: float, digits: int) -> float:
    nearest = round(value, digits)
    return nearest if nearest >= value else round(nearest + 10.0**-digits, digits)
