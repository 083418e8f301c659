"""A comparison of tuners on a user's function or program."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import ClassVar

from evolab.errors import InputError
from evolab.experiments.race_mixin import RaceMixin
from evolab.experiments.spec import RunContext, Spec
from evolab.experiments.subjobs import SubjobRunner
from evolab.experiments.target import TargetSession
from evolab.experiments.user_spec import UserTargetExperimentSpec
from evolab.experiments.user_tune import UserTuneSpec
from evolab.json_types import Json

_SCORING_RUNS_PER_SETTING = 30
"""The total over all problems."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class UserRaceSpec(UserTargetExperimentSpec, RaceMixin):
    kind: ClassVar[str] = "own-race"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._normalise_race_fields()
        self._check_all_instances_included()
        # Sampling would give each tuner a different subset of the instances.
        self._set_fields(
            target=dataclasses.replace(self.target, instances=None, test_problems=()),
            budget=self.target.budget if self.budget is None else self.budget,
        )
        if self.budget is None:
            raise InputError("Give a budget: the number of runs of each tuning, such as --budget 500.")
        *_, last_spec = (self._build_tuning_spec(tuner, self.seed) for tuner in self.tuners)
        aggregate = last_spec.tuning_options.create_aggregate(len(self.target.problem_names))
        self._set_fields(budget=last_spec.budget, aggregate=aggregate.method, weights=aggregate.weights)

    @property
    def title(self) -> str:
        return self._format_title(self.format_target())

    def iter_arguments(self) -> Iterator[object]:
        yield from ("race", *self.target.iter_arguments(), *self._iter_race_arguments())
        if len(self.target.problems) > 1:
            yield from ("--aggregate", self.aggregate)
        if self.weights is not None:
            yield from ("--weights", ",".join(map(str, self.weights)))

    @property
    def _scoring_run_count(self) -> int:
        return max(2, math.ceil(_SCORING_RUNS_PER_SETTING / len(self.target.problem_names)))

    def _build_tuning_spec(self, tuner: str, seed: int) -> UserTuneSpec:
        return self.convert_to(UserTuneSpec, tuner=tuner, seed=seed)

    def _compute_tuning_share(self, context: RunContext) -> float:
        assert self.budget is not None
        tuning_run_count = len(self.tuners) * self.tuning_seeds * self.budget
        scoring_run_count = self._count_scoring_runs() * len(self.target.problem_names)
        return tuning_run_count / (tuning_run_count + scoring_run_count)

    def _run_tunings(self, context: RunContext, specs: Sequence[Spec]) -> list[Json]:
        progress_share = self._compute_tuning_share(context) / len(specs)
        return self._run_subjobs(SubjobRunner(context, lambda _: progress_share), specs)

    def _score_tunings(self, session: TargetSession, tunings: dict[str, list[Json]]) -> Json:
        """Return the race's result, with the run count and the failures of its scoring runs."""
        result, (description, run_log, _) = super()._score_tunings(session, tunings), session
        return (
            result
            | run_log.finalise_summary(run_log.build_summary())
            | {
                "maximise": description.maximise,
                "baseline_name": next(iter(description.initial_settings), None),
                "parameters": [{"name": name} for name in description.space.parameters],
            }
        )
