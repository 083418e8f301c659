"""A user's function or program as a `Target`, which runs in subprocesses."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from evolab.execution.requests import RunEvaluator, RunExecutor
from evolab.experiments.spec import RunContext, Spec
from evolab.experiments.target import TargetSession
from evolab.experiments.user_target import UserTargetSpec
from evolab.json_types import Json
from evolab.targets.run_log import RunLog
from evolab.targets.verification import verify_target
lazy from evolab.execution.remote_subprocess import RemoteSubprocessExecutor
lazy from evolab.execution.subprocess_pool import SubprocessExecutor


class UserTarget:
    """The `Target` that `target_spec` describes, for use in the job `job_spec`."""

    def __init__(self, target_spec: UserTargetSpec, job_spec: Spec) -> None:
        self._target_spec, self._job_spec = target_spec, job_spec

    @contextlib.contextmanager
    def open_session(
        self, context: RunContext, on_progress: Callable[[], None], inherited_records: Json | None = None
    ) -> Iterator[TargetSession]:
        """Load the target, verify it against the job's journal and `inherited_records`, and yield a session."""

        def load_record(key: str) -> Json | None:
            record = context.get_record(key)
            if key not in journal:
                record = None
            if record is None and inherited_records and key in inherited_records:
                context.append_record(key, inherited_records[key])
                return inherited_records.pop(key)
            return record

        def store_record(key: str, record: Json) -> None:
            context.append_record_durably(key, record)
            on_progress()

        description, load_evaluator = self._target_spec.load_target()
        journal = context.load_journal(self._job_spec)
        run_log = RunLog(description, load_record, store_record)
        with self._open_executor(context, load_evaluator) as executor:
            verify_target(description, list(((inherited_records or {}) | journal).values()), executor)
            yield TargetSession(description, run_log, run_log.create_batch_evaluator(executor))

    def verify_subjobs(self, context: RunContext, subjob_specs: Sequence[Spec]) -> None:
        """Verify the target against the stored runs of `subjob_specs`, since finished subjobs are not rerun."""
        if records := [record for spec in subjob_specs for record in context.load_journal(spec).values()]:
            context.report_progress(0.0, "Verifying that the target is unchanged")
            description, load_evaluator = self._target_spec.load_target()
            with self._open_executor(context, load_evaluator) as executor:
                verify_target(description, records, executor)

    def _open_executor(
        self, context: RunContext, load_evaluator: Callable[[], RunEvaluator]
    ) -> AbstractContextManager[RunExecutor]:
        target = self._target_spec
        if context.cluster is None:
            return SubprocessExecutor(
                load_evaluator, context.threads, target.timeout, target.folder, context.cancel_flag
            )
        required_sources = [source for source in target.sources if source != target.described_in]
        return contextlib.nullcontext(
            RemoteSubprocessExecutor(
                context.cluster,
                load_evaluator,
                target.timeout,
                target.folder,
                context.cancel_flag,
                required_sources,
            )
        )
