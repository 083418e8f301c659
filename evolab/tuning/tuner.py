"""The `Tuner` protocol and its data types. A tuner yields trials and receives their costs."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from evolab.arrays import Integers
from evolab.tuning.aggregate import Aggregate, Costs
from evolab.tuning.density import Density
from evolab.tuning.friedman import DEFAULT_RACE_OPTIONS, RaceOptions
from evolab.tuning.history import History, Trial
from evolab.tuning.space import Space

type Search[Result] = Generator[list[Trial], list[Costs], Result]
"""A generator that yields trials that can run concurrently, and receives their costs. NaN marks a failed run."""


@dataclass(frozen=True)
class Task:
    """The input of a tuner. `problems` is the number of problems."""

    space: Space
    problems: int
    aggregate: Aggregate
    repeats: int
    """The number of runs per problem in a new setting's first trial."""
    seed: int
    race_options: RaceOptions = DEFAULT_RACE_OPTIONS
    """Used if `Traits.uses_race_options` is true."""


class ValidationBudget(NamedTuple):
    """The limits on the runs reserved for validation, per problem."""

    finalist_count: int
    """The number of top settings that are rerun to select the winner. With 1, there is no selection stage."""
    budget_percent: int
    max_runs: int
    max_selection_runs: int
    """The maximum per finalist."""


class Traits(NamedTuple):
    """The static properties of a tuner that budget allocation and the dashboard use."""

    title: str
    description: str
    least_runs: int
    """The minimum number of search runs per problem, in multiples of `Task.repeats`."""
    max_runs: int = 200_000
    """The maximum, in the unit of `least_runs`. It keeps a tuning's in-memory history under 400 MB."""
    repeats: int | None = 1
    """The default for `Task.repeats`. If None, all settings get equally many runs, derived from the budget."""
    validation: ValidationBudget = ValidationBudget(
        finalist_count=5, budget_percent=15, max_runs=225, max_selection_runs=25
    )
    is_multi_objective: bool = False
    """Whether the finalists approximate a Pareto front."""
    narrows_all_parameters: bool = False
    """Whether the search also converges on parameters without an effect, so that its top settings are all similar."""
    uses_race_options: bool = False
    """Whether the tuner uses `Task.race_options`."""
    typical_batch_size: int | None = None
    """The approximate number of runs requested at once. None means the runs of one setting."""
    overhead_seconds_per_run: float = 0.0
    """The tuner's approximate computation time per run, over its first 10,000 runs."""


class Ranking(NamedTuple):
    order: Integers
    """The indices of all tested settings, best first."""
    means: Costs
    """The tuner's cost estimates by setting index and problem, or NaN."""


class Tuner(Protocol):
    """A search algorithm over settings.

    It must be deterministic: the same task and costs give the same trials. Resuming a job depends on that.
    """

    traits: ClassVar[Traits]

    def __init__(self, task: Task, history: History) -> None: ...

    def search(self, until: int) -> Search[None]:
        """Yield trials while the history stays within `until` runs. A later call continues the search."""

    def ranking(self) -> Ranking:
        """Return the current ranking of the tested settings, without affecting the search."""

    def densities(self) -> list[Density]:
        """Return the current sampling density of each parameter."""
