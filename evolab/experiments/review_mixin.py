"""The review of a tuning of any target."""

import abc
from collections.abc import Iterator, Sequence
from typing import ClassVar

from evolab.experiments.spec import RunContext, Spec
from evolab.experiments.target import TuningJobSpec
from evolab.json_types import Json
from evolab.targets.pipeline import run_review
from evolab.tuning.review import count_max_review_runs


class ReviewMixin(TuningJobSpec):
    """A mixin that turns a tuning's spec class into its review, which first runs the tuning if necessary.

    It must precede the tuning's class in the list of bases.
    """

    copied_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of the tuning's result that the review's result repeats."""

    @property
    @abc.abstractmethod
    def tuning_spec(self) -> Spec: ...

    @property
    def title(self) -> str:
        return f"Review of: {self.tuning_spec.title}"

    @property
    def dependencies(self) -> Sequence[Spec]:
        return (self.tuning_spec,)

    def iter_arguments(self) -> Iterator[object]:
        yield from (*self.tuning_spec.iter_arguments(), "--review")

    def run(self, context: RunContext) -> Json:
        def report_progress() -> None:
            review_progress = min(1.0, session.run_log.completed_run_count / max_run_count)
            context.report_progress(
                tuning_share + (1 - tuning_share) * review_progress, "Running on fresh seeds"
            )

        tuning, tuning_share, target = self.tuning_spec, self._tuning_progress_share, self.create_target()
        target.verify_subjobs(context, [tuning])
        summary = context.require_result(tuning, 0.0, tuning_share)
        runs_per_problem = self._count_runs_per_problem(summary)
        with target.open_session(context, report_progress) as session:
            has_baseline = session.description.first_baseline is not None
            max_run_count = count_review_runs(summary, runs_per_problem, has_baseline)
            review = run_review(
                session.description, self.tuning_options, summary, session.evaluate_batches, runs_per_problem
            )
        result = {key: summary[key] for key in self.copied_keys} | review | session.run_log.build_summary()
        return {"tuning": tuning.id} | session.run_log.finalise_summary(result)

    @property
    def _tuning_progress_share(self) -> float:
        return 0.5

    @abc.abstractmethod
    def _count_runs_per_problem(self, summary: Json) -> int:
        """Return the number of runs of each setting on each problem in the review of `summary`."""


def count_review_runs(summary: Json, runs_per_problem: int, has_baseline: bool) -> int:
    """Return the maximum total number of runs in the review of the tuning `summary`."""
    change_count = len(summary["parameters"]) if has_baseline else 0
    other_baseline_count = max(0, len(summary.get("known") or ()) + len(summary.get("not_compared", ())) - 1)
    return (
        count_max_review_runs(runs_per_problem, change_count) + other_baseline_count * runs_per_problem
    ) * len(summary["problems"])
