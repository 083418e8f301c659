"""The genetic algorithm as a tuning target."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from evolab.algorithms.ga import GaRunResults
from evolab.errors import EvolabError
from evolab.experiments.ga_executor import ClusterExecutor, ThreadExecutor, create_ga_executor
from evolab.experiments.ga_spec import GaSpec
from evolab.experiments.instance_set import InstanceSet, format_record_key
from evolab.experiments.spec import RunContext, Spec
from evolab.experiments.speculative_execution import SpeculativeExecutor
from evolab.experiments.target import TargetSession
from evolab.json_types import Json
from evolab.targets.description import TargetDescription
from evolab.targets.options import TuningOptions
from evolab.targets.pipeline import compute_budget_allocation, create_tuning_factory
from evolab.tuning.aggregate import Costs
from evolab.tuning.space import Setting
from evolab.tuning.tuning import RunBatch


class GaTarget:
    """The `Target` that runs the genetic algorithm on the problems of `spec`.

    If `speculation_options` is given, the session serves a tuning with those options, which a cluster executes
    speculatively.
    """

    def __init__(
        self, spec: GaSpec, description: TargetDescription, speculation_options: TuningOptions | None = None
    ) -> None:
        self._spec, self._description, self._speculation_options = spec, description, speculation_options

    @contextlib.contextmanager
    def open_session(
        self, context: RunContext, on_progress: Callable[[], None], inherited_records: Json | None = None
    ) -> Iterator[TargetSession]:
        description, options = self._description, self._speculation_options
        with create_ga_executor(context) as executor:
            speculative_executor = None
            if options is not None and isinstance(executor, ClusterExecutor):
                speculative_executor = SpeculativeExecutor(
                    executor,
                    create_tuning_factory(description, options),
                    compute_budget_allocation(description, options).plans,
                    context.cancel_flag,
                )
            run_log = GaRunLog(
                InstanceSet.from_spec(self._spec),
                context,
                executor,
                on_progress,
                inherited_records,
                speculative_executor,
            )
            yield TargetSession(description, run_log, run_log.evaluate_batches)

    def verify_subjobs(self, context: RunContext, subjob_specs: Sequence[Spec]) -> None:
        """Do nothing: a job's id includes the version of the built-in algorithms."""


class GaRunLog:
    """The genetic algorithm's `RunTracker`. It journals one record per batch, and its runs cannot fail."""

    def __init__(
        self,
        instance_set: InstanceSet,
        context: RunContext,
        executor: ThreadExecutor,
        on_progress: Callable[[], None],
        inherited_records: Json | None,
        speculative_executor: SpeculativeExecutor | None,
    ) -> None:
        self._instance_set, self._context, self._executor = instance_set, context, executor
        self._on_progress, self._speculative_executor = on_progress, speculative_executor
        self._external_records = inherited_records or {}
        self.completed_run_count = 0

    def is_rejected(self, setting: Setting) -> bool:
        return False

    def add_failure_details(self, error: EvolabError) -> EvolabError:
        return error

    def build_summary(self) -> Json:
        return {}

    def finalise_summary(self, summary: Json) -> Json:
        return summary

    def evaluate_batches(self, batches: Sequence[RunBatch]) -> list[Costs]:
        """Return the costs of `batches`. Journalled runs are reused, and the rest are executed and journalled."""
        headers = [self._instance_set.build_record_header(batch) for batch in batches]
        records = {index: self._find_record(batch, headers[index]) for index, batch in enumerate(batches)}
        missing = [index for index, record in records.items() if not record]
        if missing and self._speculative_executor is not None:
            self._external_records |= self._speculative_executor.prefetch_records(self._instance_set)
            records |= {index: self._find_record(batches[index], headers[index]) for index in missing}
            if missing := [index for index in missing if not records[index]]:
                # The worker's processor rounds differently, so its copy of the tuner has diverged.
                self._speculative_executor = None

        def store_results(missing_index: int, results: GaRunResults) -> None:
            index = missing[missing_index]
            records[index] = headers[index] | {"best": results.best_values.tolist()}
            self._context.append_record(format_record_key(batches[index]), records[index])
            self._count_runs(batches[index])

        if missing:
            self._executor.run_batches(
                [self._instance_set.build_ga_batch(batches[index]) for index in missing], store_results
            )
        costs = list(map(self._instance_set.compute_costs, batches, records.values(), strict=True))
        if self._speculative_executor is not None:
            self._speculative_executor.record_costs(costs)
        return costs

    def _find_record(self, batch: RunBatch, record_header: Json) -> Json:
        """Return the journalled, inherited or prefetched record of `batch`, or an empty dict if there is none."""
        key = format_record_key(batch)
        record = _match_record(self._context.get_record(key), record_header)
        if not record and (record := _match_record(self._external_records.pop(key, None), record_header)):
            self._context.append_record(key, record)
        if record:
            self._count_runs(batch)
        return record

    def _count_runs(self, batch: RunBatch) -> None:
        self.completed_run_count += batch.seeds.size
        self._on_progress()


def _match_record(record: Json | None, record_header: Json) -> Json:
    """Return `record` if it matches `record_header`, otherwise an empty dict.

    Another processor may round a model's sums differently, so a resumed tuning may request different runs.
    """
    return record if record is not None and record == record_header | {"best": record["best"]} else {}
