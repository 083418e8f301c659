"""The interface of a portfolio member, and the context in which it runs."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from evolab.algorithms.evaluator import Evaluator, create_evaluator
from evolab.arrays import Integers
from evolab.kernels.bits import Words
from evolab.kernels.callback import Callback
from evolab.kernels.meter import WorkCounter
from evolab.kernels.random import Random
from evolab.problems.objective import BEST, EVALUATIONS, Objective, copy_with_cache_padding
from evolab.problems.problem import Problem

type Linkage = Iterable[list[int]]
"""Groups of bit positions that a model treats as dependent. A network edge is a group of two."""

_RELATIVE_TOLERANCE = 1e-9
_MAX_QUEUED_OPTIMA = 16


@dataclass
class Context:
    """The run state available to one member."""

    work_counter: WorkCounter
    callback: Callback | None
    """Referenced, like `work_counter`, so that the addresses in `evaluator` stay valid."""
    evaluator: Evaluator
    random: Random
    max_bytes: float
    """The member's current memory limit. It increases when other members are dropped."""
    local_optima: deque[Words] = field(default_factory=lambda: deque(maxlen=_MAX_QUEUED_OPTIMA))
    """Recent local optima that no member has consumed. A run's members may share one queue."""

    @property
    def length(self) -> int:
        return self.evaluator.objective.length

    @property
    def counters(self) -> Integers:
        return self.work_counter.counters

    @property
    def evaluation_count(self) -> int:
        return int(self.evaluator.objective.counts[EVALUATIONS])

    @property
    def best_score(self) -> float:
        """The highest score that the member has evaluated."""
        return float(self.evaluator.objective.scores[BEST])


def create_context(
    problem: Problem, objective: Objective, work_counter: WorkCounter, seed: list[int]
) -> Context:
    random = copy_with_cache_padding(np.random.SeedSequence(seed).generate_state(1, np.uint64))
    return Context(
        work_counter,
        problem.callback,
        create_evaluator(problem, objective, work_counter.counters),
        random,
        np.inf,
    )


class Member(Protocol):
    """An algorithm that runs in steps. It is built from a `Context`, and defers large allocations to `step`."""

    largest_population: int
    linkage: Linkage
    """The linkage of its model when it last improved its best score. Reports may truncate it."""
    note: str | None
    """A message for the user, for example that the memory limit was reached."""

    @property
    def best_mean_score(self) -> float:
        """The best mean score that any of its populations has had; minus infinity at first."""

    def fits_in_memory(self) -> bool:
        """Return whether the first step fits in `max_bytes`. If not, set `note`."""

    def step(self) -> bool:
        """Run one step and return True, or return False if memory is exhausted. May raise `RunOver`."""

    def release_memory(self) -> None:
        """Free the member's buffers. `step` must not be called afterwards."""


def is_less_or_close(mean: float, other: float) -> bool:
    """Return `mean <= other` within a relative tolerance, since rounding depends on the population."""
    return mean <= other or mean - other <= _RELATIVE_TOLERANCE * abs(mean)
