"""The base classes of experiments on a user's target: tuning options and command line."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

from evolab.errors import InputError
from evolab.experiments.spec import Spec, coerce_to_dataclass
from evolab.experiments.subjobs import SubjobRunner
from evolab.experiments.target import TargetExperimentSpec
from evolab.experiments.user_session import UserTarget
from evolab.experiments.user_target import UserTargetSpec
from evolab.formatting import format_count
from evolab.irace.scenario import format_race_notes
from evolab.json_types import Json
from evolab.platform_support import format_command_line
from evolab.targets.options import TuningOptions
from evolab.tuning.friedman import RaceOptions
from evolab.tuning.registry import DEFAULT_TUNER, resolve_tuner_name
from evolab.user_code import SourceFile


@dataclasses.dataclass(frozen=True, kw_only=True)
class UserTargetExperimentSpec(TargetExperimentSpec):
    """An experiment on a user's function or program."""

    target: UserTargetSpec

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(target=coerce_to_dataclass(UserTargetSpec, self.target))

    def to_json(self) -> Json:
        """A default `failure_cost` is omitted, so that jobs stored without the field keep their ids."""
        fields = super().to_json()
        if self.target.failure_cost is None:
            del fields["target"]["failure_cost"]
        return fields

    def create_new_attempt(self) -> Self:
        return dataclasses.replace(super().create_new_attempt(), target=self.target.reload_files())

    @property
    def sources(self) -> Sequence[SourceFile]:
        return self.target.sources

    @property
    def default_thread_count(self) -> int | None:
        return self.target.parallel

    @property
    def notes(self) -> list[str]:
        return list(self.target.notes)

    @property
    def command(self) -> str:
        """The command line. The problems come last, so that a name may start with a dash."""
        problems = () if self.target.instances else self.target.problems
        separator = ["--"] * any(name.startswith("-") for name in problems)
        return f"{super().command} {format_command_line([*separator, *problems])}".rstrip()

    def estimate_seconds(self, thread_count: int) -> float:
        """Return infinity: the duration of a user's runs is unknown until some have completed."""
        return math.inf

    def convert_to[SpecT: UserTargetExperimentSpec](self, spec_class: type[SpecT], **changes: Any) -> SpecT:
        """Return a `spec_class` with the shared fields and `changes`.

        It inherits `attempt`, tying it to this job.
        """
        names = {field.name for field in dataclasses.fields(spec_class)}
        return spec_class(
            **{name: value for name, value in self.to_json().items() if name in names} | changes
        )

    def create_target(self) -> UserTarget:
        return UserTarget(self.target, self)

    def format_target(self) -> str:
        """Return the target's label with its problems, or with their number if there are more than three."""
        target = self.target
        problem_count = target.instances[0] if target.instances else len(target.problems)
        problems = (
            ", ".join(target.problems) if problem_count <= 3 else format_count(problem_count, "problem")
        )
        return f"{target.label} on {problems}" if problem_count else target.label

    def _check_all_instances_included(self) -> None:
        """Raise InputError if the target's problems omit some of its scenario's training instances."""
        target = self.target
        if target.instances and target.instances[0] > len(target.problems):
            raise InputError(
                f"The scenario has {target.instances[0]:,} training instances, and at most "
                f"{len(target.problems)} are used by default. Name the instances to use as PROBLEM arguments."
            )

    def _run_subjobs(self, subjob_runner: SubjobRunner, specs: Sequence[Spec]) -> list[Json]:
        """Run `specs` and return their results in order.

        A scenario's tunings run serially: each numbers its settings from 1, and target-runners name their
        temporary files by those numbers.
        """
        return subjob_runner.run_all(specs) if self.target.function else list(map(subjob_runner.run, specs))


@dataclasses.dataclass(frozen=True, kw_only=True)
class UserTuningExperimentSpec(UserTargetExperimentSpec):
    """An experiment that tunes a user's function or program with one tuner."""

    tuner: str = "default"
    budget: int | None = None
    repeats: int | None = None
    aggregate: str | None = None
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(
            tuner=resolve_tuner_name(self.tuner),
            budget=self.target.budget if self.budget is None else self.budget,
        )

    @property
    def notes(self) -> list[str]:
        return [
            *super().notes,
            *format_race_notes(
                {} if self.build_tuning_options().traits.uses_race_options else self.target.race
            ),
        ]

    def iter_arguments(self) -> Iterator[object]:
        yield from ("tune", *self.target.iter_arguments())
        weights = self.weights and ",".join(map(str, self.weights))
        tuner = None if self.tuner == DEFAULT_TUNER else self.tuner
        options = {
            "tuner": tuner,
            "budget": self.budget,
            "repeats": self.repeats,
            "aggregate": self.aggregate,
        }
        for name, value in (options | {"weights": weights}).items():
            if value is not None:
                yield from (f"--{name}", value)

    def build_tuning_options(self, *budgets: int) -> TuningOptions:
        shared_fields = {
            name: getattr(self, name) for name in ("tuner", "repeats", "aggregate", "weights", "seed")
        }
        return TuningOptions(
            budgets=budgets, race_options=RaceOptions.from_irace_options(self.target.race), **shared_fields
        )
