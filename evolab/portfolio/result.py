"""The JSON result of a portfolio run.

Values are in the problem's own direction. Times are seconds on the run's clock, unless named `cpu_seconds`.
"""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

STOP_MESSAGES = {
    "optimum": "It found the optimum.",
    "target": "It reached the target.",
    "exhausted": "It has evaluated every string, so there is no better one.",
    "seconds": "Its time ran out.",
    "evaluations": "Its evaluations ran out.",
    "memory": "No member could go on within the memory limit.",
    "cancelled": "It was cancelled.",
    "failed": "Its fitness raised an error.",
}
"""The user-facing message of each stop reason."""


class MemberResult(TypedDict):
    name: str
    best: float | None
    """None if the member has no evaluations. Under noise only the winner has a value: the run's `best`."""
    evaluations: int
    cpu_seconds: float
    clock_seconds: float
    eliminated: bool
    eliminated_by: str | None
    eliminated_at: float | None
    record: float | None
    """The best mean value of any of the member's populations. A single string counts as a population."""
    largest_population: int
    note: str | None


class TimeSlice(TypedDict):
    """An interval in which one member ran, and the member's cumulative totals at `end`."""

    member: str
    start: float
    end: float
    slices: int
    """The number of slices merged into this one. Their durations are summed."""
    evaluations: int
    clock_seconds: float
    record: float | None
    best: float | None


class PopulationEvent(TypedDict):
    """An increase of a member's largest population to `size`."""

    member: str
    time: float
    size: int


class Elimination(TypedDict):
    """The elimination of `member` by the member `by`."""

    member: str
    time: float
    by: str


class Timeline(TypedDict):
    turns: list[TimeSlice]
    doublings: list[PopulationEvent]
    """Includes each member's first population."""
    eliminations: list[Elimination]


class NoiseResult(TypedDict):
    sample_count: int
    """The evaluations of which the run's `best` is the mean. None of them took part in selecting `solution`."""
    standard_error: float | None
    """None if `sample_count` is 1."""
    selection_value: float
    """The mean of `solution` in the evaluations that selected it, which is optimistic."""


class RunResult(TypedDict):
    seed: int
    best: float
    solution: str
    solved: bool
    """Whether `best` is the known optimum."""
    stop: str | None
    """A key of `STOP_MESSAGES`, or None while the run is in progress."""
    evaluations: int
    cpu_seconds: float
    clock_seconds: float
    winner: str
    """The member that first found `solution`."""
    first_slice: float | None
    """None if the run ended within an adaptive first slice."""
    members: list[MemberResult]
    timeline: Timeline
    linkage: list[list[int]]
    """Groups of bits in the model with which the winner last improved. An edge is [from, to]."""
    noise: NotRequired[NoiseResult]
    """Present if the fitness returned different values for the same string."""
    call_abandoned: NotRequired[bool]
    """Present if the run ended during a fitness call that did not return."""


def compute_ranking_score(run: Mapping[str, Any], maximise: bool) -> float:
    """Return the score by which a job's best run is chosen. Choosing by a noisy `best` would bias it."""
    value: float = run["noise"]["selection_value"] if "noise" in run else run["best"]
    return value if maximise else -value


def is_finished(run: Mapping[str, object]) -> bool:
    return run["stop"] not in (None, "cancelled", "failed")


def is_goal_reached(run: Mapping[str, object]) -> bool:
    return run["stop"] in ("optimum", "target")


def was_skipped(member: Mapping[str, object]) -> bool:
    """Return whether `member` has a note and no evaluations, as when it does not fit in memory."""
    return bool(member["note"]) and not member["evaluations"]
