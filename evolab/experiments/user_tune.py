"""A tuning of a user's function or program, and its review."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from evolab.errors import InputError, check_integer
from evolab.experiments.review_mixin import ReviewMixin, count_review_runs
from evolab.experiments.spec import RunContext
from evolab.experiments.target import TargetSession, TuningJobSpec
from evolab.experiments.user_spec import UserTuningExperimentSpec
from evolab.json_types import Json
from evolab.platform_support import format_command_line
from evolab.targets.options import TuningOptions
from evolab.targets.pipeline import RunTracker, TuningPipeline
from evolab.targets.run_log import RunLog
from evolab.targets.timed_pipeline import TimedPipeline
from evolab.tuning.registry import DEFAULT_TUNER

_REVIEW_RUNS_PER_SETTING = 60
"""The total over all problems."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class UserTuneSpec(UserTuningExperimentSpec, TuningJobSpec):
    kind: ClassVar[str] = "own-tune"
    after: Sequence[tuple[int, int]] = ()
    """The budget and attempt of each job that this one extends."""

    def __post_init__(self) -> None:
        super().__post_init__()
        target = self.target
        if self.budget is not None:
            self._set_fields(budget=check_integer("budget", self.budget))
            sizes = len(target.problem_names), len(target.test_problems), len(target.known)
            self.tuning_options.allocate_budget(*sizes, is_sampled=target.instances is not None)
        elif target.max_time is None:
            raise InputError("Give a budget: the most runs that the tuning may make, such as --budget 2000.")

    @property
    def title(self) -> str:
        target = self.target
        details = [f"{self.budget:,} runs" if self.budget else f"{target.max_time:g} s of runs"]
        details += [self.tuner] * (self.tuner != DEFAULT_TUNER) + ["extended"] * bool(self.after)
        return f"{self.format_target()}: {', '.join(details)}, seed {self.seed}"

    @property
    def command(self) -> str:
        if (previous_spec := self._build_previous_spec()) is None:
            return super().command
        return format_command_line(
            ["evolab", "jobs", "extend", previous_spec.id, "--budget", str(self.budget)]
        )

    def create_new_attempt(self) -> Self:
        """Return a new attempt that uses the whole budget at once, since it has no earlier job to extend."""
        return dataclasses.replace(super().create_new_attempt(), after=())

    def extend_budget(self, budget: int) -> Self:
        """Return the spec that continues this tuning up to a total of `budget` runs."""
        if self.budget is None:
            raise InputError("A tuning with a budget in seconds cannot be given more runs.")
        return dataclasses.replace(
            self, budget=budget, after=[*self.after, (self.budget, self.attempt)], attempt=0
        )

    def run(self, context: RunContext) -> Json:
        context.report_progress(0.0, "Making the first runs")
        return super().run(context)

    @property
    def tuning_options(self) -> TuningOptions:
        return self.build_tuning_options(*(budget for budget, _ in self.after), self.budget or 0)

    def _create_pipeline(self, session: TargetSession) -> TuningPipeline[RunTracker] | TimedPipeline:
        if self.budget is not None or self.target.max_time is None:
            return super()._create_pipeline(session)
        assert isinstance(session.run_log, RunLog)
        return TimedPipeline(session.description, self.tuning_options, session.run_log, self.target.max_time)

    def _build_result(self, summary: Json) -> Json:
        return summary | {"notes": [*self.notes, *self._iter_sampling_notes(summary)]}

    def _build_previous_spec(self) -> UserTuneSpec | None:
        if not self.after:
            return None
        *earlier_jobs, (budget, attempt) = self.after
        return self.convert_to(UserTuneSpec, budget=budget, attempt=attempt, after=earlier_jobs)

    def _iter_sampling_notes(self, summary: Json) -> Iterator[str]:
        used_counts = len(summary["problems"]), summary["test"] and len(summary["test"]["problems"])
        for kind, used_count, total in zip(
            ("training", "test"), used_counts, self.target.instances or (), strict=False
        ):
            if used_count and used_count < total:
                yield f"The budget bears {used_count:,} of the {total:,} {kind} instances, so the others were not run."


@dataclasses.dataclass(frozen=True, kw_only=True)
class UserReviewSpec(ReviewMixin, UserTuneSpec):
    kind: ClassVar[str] = "own-review"
    copied_keys: ClassVar[tuple[str, ...]] = ("parameters",)
    earlier: int = 0
    """The number of earlier reviews of this tuning. `attempt` is the tuning's, so it cannot distinguish them."""

    def to_json(self) -> Json:
        return {name: value for name, value in super().to_json().items() if value or name != "earlier"}

    def create_new_attempt(self) -> Self:
        return dataclasses.replace(super().create_new_attempt(), earlier=0)

    @property
    def tuning_spec(self) -> UserTuneSpec:
        return self.convert_to(UserTuneSpec)

    def _count_runs_per_problem(self, summary: Json) -> int:
        return _compute_review_runs_per_problem(summary)


def compute_max_review_runs(summary: Json) -> int:
    return count_review_runs(summary, _compute_review_runs_per_problem(summary), bool(summary["baseline"]))


def _compute_review_runs_per_problem(summary: Json) -> int:
    return max(2, -(-_REVIEW_RUNS_PER_SETTING // len(summary["problems"])))
