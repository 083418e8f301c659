"""The `Problem` and `Family` types."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numba import types

from evolab.arrays import Integers, Reals
from evolab.json_types import Json
from evolab.kernels.bits import Words
from evolab.kernels.callback import Callback
from evolab.kernels.compile import INTEGERS, REALS, WORDS, Kernel, kernel
from evolab.problems.options import ProblemOptions

FITNESS_SIGNATURE = types.float64(WORDS, INTEGERS, REALS)
FITNESS = types.FunctionType(FITNESS_SIGNATURE)
Fitness = Callable[[Words, Integers, Reals], float]

fitness_kernel = kernel(FITNESS_SIGNATURE)
"""Decorator for `f(genome, integers, reals) -> value`.

`f` runs on many threads, so it must not mutate its arguments.
"""


@dataclass(frozen=True, eq=False)
class Problem:
    """A compiled fitness function over bit strings of `length` bits, with the data that it reads."""

    length: int
    maximise: bool
    optimum: float | None
    """The optimal value, or None if unknown."""
    fitness: Kernel
    integers: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    reals: Reals = field(default_factory=lambda: np.zeros(0))
    hiding_seed: int | None = None
    """If not None, each genome is permuted and XOR-masked before `fitness` receives it."""
    nanoseconds_per_bit: float = 0.15
    """The nominal cost of an evaluation on the work clock, per bit."""
    callback: Callback | None = None
    """The Python function that `fitness` calls, if it calls one."""
    has_unknown_cost: bool = False
    """Whether `fitness` is a user's compiled code, whose cost may be far from the nominal cost."""
    value_bound: float | None = None
    """A bound on the optimal value, not necessarily attained. A genome that attains it is optimal."""
    metadata: Json = field(default_factory=dict)
    """Instance properties shown in reports, such as the clause count."""
    user_defined: bool = False
    """Whether it comes from a user's file or function. Its solutions are then reported with hiding undone."""


@dataclass(frozen=True)
class Family:
    """A problem type. Its functions take the problem's name, such as `trap5:150`."""

    example: str
    """A valid problem name, shown in menus."""
    pattern: str
    """A regular expression for the part of the name before any colon."""
    description: str
    maximise: bool
    options: tuple[str, ...]
    """The `ProblemOptions` fields that it reads, in addition to those common to all problems."""
    get_length: Callable[[str, ProblemOptions], int]
    """Returns the genome length without compiling anything; raises InputError for an invalid size."""
    build_problem: Callable[[str, ProblemOptions], Problem]
    evaluation_budget: int = 10_000
    """The default evaluation budget of one genetic algorithm run."""
