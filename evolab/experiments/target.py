"""`Target`, the interface through which a job runs an algorithm, and the tuning job that all targets share."""

import abc
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from evolab.experiments.spec import RunContext, Spec
from evolab.json_types import Json
from evolab.targets.description import TargetDescription
from evolab.targets.options import TuningOptions
from evolab.targets.pipeline import RunTracker, TuningPipeline
from evolab.targets.timed_pipeline import TimedPipeline
from evolab.tuning.tuning import BatchEvaluator, iter_stages


class TargetSession(NamedTuple):
    """A loaded target, with its run log and the function that evaluates batches on it."""

    description: TargetDescription
    run_log: RunTracker
    evaluate_batches: BatchEvaluator


class Target(Protocol):
    """An algorithm with parameters and problems: the genetic algorithm, or a user's function or program."""

    def open_session(
        self, context: RunContext, on_progress: Callable[[], None], inherited_records: Json | None = None
    ) -> AbstractContextManager[TargetSession]:
        """Load the target, and return a session that reuses journalled runs and journals new ones.

        `on_progress` is called when runs complete. `inherited_records` is the journal of the job that this one
        extends.
        """

    def verify_subjobs(self, context: RunContext, subjob_specs: Sequence[Spec]) -> None:
        """Raise if the target has changed since the stored runs of `subjob_specs`, which are not rerun."""


class TargetExperimentSpec(Spec):
    """An experiment that accesses its algorithm only through `Target`."""

    @abc.abstractmethod
    def create_target(self) -> Target: ...


class TuningJobSpec(TargetExperimentSpec):
    """A tuning of a `Target` that runs as a job."""

    @property
    @abc.abstractmethod
    def tuning_options(self) -> TuningOptions: ...

    def run(self, context: RunContext) -> Json:
        def report_progress(preview: Callable[[], Json] | None = None) -> None:
            context.report_progress(min(1.0, pipeline.get_progress()), stage, preview)

        def build_result() -> Json:
            return self._build_result(pipeline.build_summary())

        stage, previous_spec = "Searching", self._build_previous_spec()
        inherited_records = None if previous_spec is None else context.load_journal(previous_spec)
        with self.create_target().open_session(context, report_progress, inherited_records) as session:
            pipeline = self._create_pipeline(session)
            for stage in iter_stages(pipeline.run_stages(), session.evaluate_batches):  # noqa: B007
                report_progress(build_result)
        return session.run_log.finalise_summary(build_result())

    def _create_pipeline(self, session: TargetSession) -> TuningPipeline[RunTracker] | TimedPipeline:
        return TuningPipeline(session.description, self.tuning_options, session.run_log)

    @abc.abstractmethod
    def _build_previous_spec(self) -> Spec | None:
        """Return the spec of the tuning that this one extends, or None."""

    @abc.abstractmethod
    def _build_result(self, summary: Json) -> Json:
        """Convert the pipeline's `summary` to the stored result of this job kind."""
