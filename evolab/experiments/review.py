"""The review of a tuning of the genetic algorithm."""

import dataclasses
from typing import ClassVar

from evolab.algorithms.ga_setting import GaSetting
from evolab.experiments.ga_target import GaTarget
from evolab.experiments.review_mixin import ReviewMixin
from evolab.experiments.tune import TuneSpec
from evolab.json_types import Json
from evolab.tuning.review import count_max_review_runs

REVIEW_RUN_COUNT = 200
_MAX_RUNS_PER_PROBLEM = count_max_review_runs(REVIEW_RUN_COUNT, len(GaSetting._fields))


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReviewSpec(ReviewMixin, TuneSpec):
    kind: ClassVar[str] = "review"

    @property
    def tuning_spec(self) -> TuneSpec:
        return TuneSpec(**self.to_json())

    def estimate_seconds(self, thread_count: int) -> float:
        """Estimate the duration of the review, excluding the tuning."""
        return sum(map(self.estimate_run_seconds, self.problems)) * _MAX_RUNS_PER_PROBLEM / thread_count

    @property
    def _tuning_progress_share(self) -> float:
        return self.run_count / (self.run_count + _MAX_RUNS_PER_PROBLEM * len(self.problems))

    def create_target(self) -> GaTarget:
        """Return the target without speculative execution, which predicts only a tuning's runs."""
        return GaTarget(self, self.describe_target())

    def _count_runs_per_problem(self, summary: Json) -> int:
        return REVIEW_RUN_COUNT
