"""A comparison of tuners on the genetic algorithm."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import ClassVar

from evolab.experiments.ga_spec import GaSpec
from evolab.experiments.ga_target import GaTarget
from evolab.experiments.race_mixin import RaceMixin
from evolab.experiments.spec import RunContext, Spec, iter_non_default_options
from evolab.experiments.subjobs import SubjobRunner
from evolab.experiments.tune import TuneSpec
from evolab.json_types import Json

DEFAULT_BUDGET_PER_PROBLEM = 1_000
SCORING_RUN_COUNT = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class RaceSpec(GaSpec, RaceMixin):
    kind: ClassVar[str] = "race"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._normalise_race_fields()
        if self.budget is None:
            self._set_fields(budget=DEFAULT_BUDGET_PER_PROBLEM * len(self.problems))
        *_, last_spec = (self._build_tuning_spec(tuner, self.seed) for tuner in self.tuners)
        self._set_fields(budget=last_spec.budget, aggregate=last_spec.aggregate, weights=last_spec.weights)

    @property
    def title(self) -> str:
        return self._format_title(self.format_problems())

    def iter_arguments(self) -> Iterator[object]:
        yield from ("race", *self.problems, *iter_non_default_options(self.options))
        yield from self._iter_race_arguments()
        yield from self._build_tuning_spec(self.tuners[0], self.seed).iter_aggregate_arguments()

    def estimate_seconds(self, thread_count: int) -> float:
        return self.tuning_seeds * self._estimate_tuning_seconds(
            thread_count
        ) + self._estimate_scoring_seconds(thread_count)

    def create_target(self) -> GaTarget:
        return GaTarget(self, self._build_tuning_spec(self.tuners[0], self.seed).describe_target())

    @property
    def _scoring_run_count(self) -> int:
        return SCORING_RUN_COUNT

    def _compute_tuning_share(self, context: RunContext) -> float:
        return 1 - self._estimate_scoring_seconds(context.threads) / self.estimate_seconds(context.threads)

    def _run_tunings(self, context: RunContext, specs: Sequence[Spec]) -> list[Json]:
        return SubjobRunner.from_study(self, context).run_all(specs)

    def _build_tuning_spec(self, tuner: str, seed: int) -> TuneSpec:
        shared_fields = {
            name: getattr(self, name) for name in ("problems", "options", "budget", "aggregate", "weights")
        }
        return TuneSpec(tuner=tuner, seed=seed, **shared_fields)

    def _estimate_tuning_seconds(self, thread_count: int) -> float:
        return sum(
            self._build_tuning_spec(tuner, self.seed).estimate_seconds(thread_count) for tuner in self.tuners
        )

    def _estimate_scoring_seconds(self, thread_count: int) -> float:
        return sum(map(self.estimate_run_seconds, self.problems)) * self._count_scoring_runs() / thread_count
