"""The user-configurable settings of a portfolio run."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

from evolab.algorithms.members import MEMBERS
from evolab.errors import InputError, check_choice, check_integer, check_number

CLOCKS = ("cpu", "work")
PAPER_MEMBERS = ("umda", "ecga", "hboa")
PORTFOLIOS: dict[str, tuple[str, ...]] = {
    "default": ("hill_climber", "p3", "gi_gomea"),
    "paper": PAPER_MEMBERS,
}
DEFAULT_SECONDS = 10.0
"""The time limit of a run that has no other limit and no known optimum."""
_MAX_SECONDS = 5_000_000
"""The work clock counts picoseconds in 63 bits."""


def parse_members(members: str | Iterable[str]) -> tuple[str, ...]:
    """Return member names, simplest first. `members` is a portfolio name, comma-separated names or an iterable."""
    names = members.split(",") if isinstance(members, str) else members
    if not isinstance(names, Iterable):
        raise InputError(f"members must be a name or a list of names, not {members!r}.")
    selected_members: set[str] = set()
    for name in names:
        valid_name = check_choice(
            "member", name.strip() if isinstance(name, str) else name, [*PORTFOLIOS, *MEMBERS]
        )
        selected_members.update(PORTFOLIOS.get(valid_name, [valid_name]))
    if not selected_members:
        raise InputError(f"Name at least one member: {', '.join(MEMBERS)}.")
    return tuple(name for name in MEMBERS if name in selected_members)


def format_portfolio_name(members: Iterable[str]) -> str:
    """Return the portfolio name of `members`, or their comma-separated names: the inverse of `parse_members`."""
    names = {member_names: name for name, member_names in PORTFOLIOS.items()}
    return names.get(member_names := tuple(members), ",".join(member_names))


def uses_elimination(members: Iterable[str]) -> bool:
    """Return whether `members` are all in `PAPER_MEMBERS`, and so use `EliminationScheduler`.

    With other members, that scheduler would eliminate the eventual winner.
    """
    return set(members) <= set(PAPER_MEMBERS)


@dataclass(frozen=True)
class PortfolioSettings:
    """The members, clock and limits of a run, validated on construction."""

    members: tuple[str, ...] = PORTFOLIOS["default"]
    """Any input of `parse_members` is accepted and normalised."""
    clock: str = "cpu"
    first_slice: float | None = None
    """Each member's seconds in the first round. By default they adapt to the problem."""
    max_seconds: float | None = None
    """Measured on `clock`, excluding compilation. On "cpu", the idle time of a Python fitness also counts."""
    max_evaluations: int | None = None
    target: float | None = None
    """A fitness value at which the run stops."""
    max_megabytes: int = 1024

    def __post_init__(self) -> None:
        check_choice("clock", self.clock, CLOCKS)
        validated_fields = {
            "members": parse_members(self.members),
            "max_megabytes": check_integer("max_megabytes", self.max_megabytes, 1, 2**30),
            **{
                name: _check_seconds(name, getattr(self, name))
                for name in ("first_slice", "max_seconds")
                if getattr(self, name) is not None
            },
        }
        if self.max_evaluations is not None:
            validated_fields["max_evaluations"] = check_integer(
                "max_evaluations", self.max_evaluations, 1, 10**18
            )
        if self.target is not None:
            validated_fields["target"] = check_number("target", self.target)
        for name, value in validated_fields.items():
            object.__setattr__(self, name, value)


def _check_seconds(name: str, value: object) -> float:
    seconds = check_number(name, value, 0, _MAX_SECONDS)
    if seconds == 0:
        raise InputError(f"{name} must be more than 0 seconds, not {value!r}.")
    return seconds


def with_default_limit(settings: PortfolioSettings, optimum: float | None) -> PortfolioSettings:
    """Return `settings`, with `max_seconds=DEFAULT_SECONDS` if they have no limit and `optimum` is None.

    `target` does not count as a limit, because it may be unreachable.
    """
    if optimum is None and settings.max_seconds is None and settings.max_evaluations is None:
        return dataclasses.replace(settings, max_seconds=DEFAULT_SECONDS)
    return settings
