"""Problems that are named with their length, as `NAME:BITS`."""

import bisect
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evolab.errors import InputError
from evolab.problems.options import MAX_LENGTH, ProblemOptions
from evolab.problems.problem import Family, Problem


class LengthConstraint(NamedTuple):
    """The allowed lengths in ascending order, and a description of the rule for error messages."""

    allowed: Sequence[int]
    description: str


def at_least(min_length: int) -> LengthConstraint:
    """Return the constraint that allows every length from `min_length` to `MAX_LENGTH`."""
    return LengthConstraint(range(min_length, MAX_LENGTH + 1), f"at least {min_length}")


def build_power_constraint(base: int) -> LengthConstraint:
    powers = (base**exponent for exponent in range(1, MAX_LENGTH.bit_length()))
    return LengthConstraint([power for power in powers if power <= MAX_LENGTH], f"a power of {base}")


def sized_family(
    example: str,
    description: str,
    lengths: LengthConstraint,
    build: Callable[[int, ProblemOptions], Problem],
    options: tuple[str, ...] = (),
) -> Family:
    """Define a family of maximisation problems named `NAME:BITS`.

    Args:
        example: A valid name, such as `onemax:500`. The part before the colon identifies the family.
        description: The text shown to users.
        lengths: The allowed values of BITS.
        build: Builds the problem from a length and the options.
        options: The names of the `ProblemOptions` fields that `build` reads.

    Returns:
        The family, to be listed in `registry.FAMILIES`.
    """
    stem = example.partition(":")[0]

    def get_length(name: str, _: ProblemOptions) -> int:
        return parse_length(name, lengths, example)

    def build_named_problem(name: str, problem_options: ProblemOptions) -> Problem:
        return build(get_length(name, problem_options), problem_options)

    return Family(example, stem, description, True, options, get_length, build_named_problem)


def parse_length(name: str, constraint: LengthConstraint, example: str) -> int:
    """Return the length after the colon in `name`. Raise InputError unless it satisfies `constraint`."""
    stem, _, digits = name.partition(":")
    if not re.fullmatch(r"-?[0-9]{1,30}", digits):
        raise InputError(f"{name!r} needs a whole number of bits after a colon, as in {example}.")
    length = int(digits)
    index = bisect.bisect_left(constraint.allowed, length)
    nearest_lengths = constraint.allowed[max(0, index - 1) : index + 1]
    if length in nearest_lengths:
        return length
    rule = f"at most {MAX_LENGTH:,}" if length > MAX_LENGTH else constraint.description
    names = " or ".join(f"{stem}:{allowed}" for allowed in nearest_lengths)
    raise InputError(f"The length of {stem} must be {rule}, not {length}. The nearest allowed is {names}.")
