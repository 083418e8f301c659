"""Speculative execution of a tuning's next runs on a cluster worker.

A REVAC step is shorter than a task's round trip, so a copy of the tuner runs ahead on a worker for seconds at
a time. It cannot affect the result: its runs are used only if the local tuner requests identical ones.
"""

import array
import contextlib
import time
from collections.abc import Callable, Sequence

import numpy as np

from evolab.arrays import Integers, Reals
from evolab.cluster.task import TASK_TIME_SLICE_SECONDS
from evolab.experiments.ga_executor import ClusterExecutor, ThreadExecutor
from evolab.experiments.instance_set import InstanceSet, format_record_key
from evolab.json_types import Json
from evolab.tuning.aggregate import Costs
from evolab.tuning.budget import BudgetPlan
from evolab.tuning.tuning import RunBatch, Tuning, iter_stages

MAX_SPECULATIVE_STEP_SECONDS = 0.1
"""A longer step gains more from being distributed over the workers."""
_MAX_REPLAY_SHARE = 0.05
"""The maximum fraction of a task's time that is spent replaying the local tuner's history."""


class SpeculativeExecutor:
    """A prefetcher of run records, which replays the local tuner's costs on a worker and continues from there."""

    def __init__(
        self,
        executor: ClusterExecutor,
        create_tuning: Callable[[], Tuning],
        plans: Sequence[BudgetPlan],
        cancel_flag: Integers,
    ) -> None:
        self._executor, self._create_tuning, self._plans, self._cancel_flag = (
            executor,
            create_tuning,
            plans,
            cancel_flag,
        )
        self._costs = array.array("d")

    def record_costs(self, costs: Sequence[Costs]) -> None:
        """Append the `costs` that the local tuner received to the replay history."""
        for batch_costs in costs:
            self._costs.frombytes(batch_costs.tobytes())

    def prefetch_records(self, instance_set: InstanceSet) -> Json:
        """Run one speculative task, and return the records of the next batches by key."""
        remote_instance_set = instance_set._replace(
            problems=list(map(self._executor.get_payload, instance_set.problems))  # type: ignore[arg-type]
        )
        task_arguments = self._create_tuning, self._plans, remote_instance_set, np.array(self._costs)
        ((_, records),) = self._executor.cluster.map_unordered(
            _run_speculatively, [task_arguments], self._cancel_flag
        )
        return records


class _SpeculationLimitError(Exception):
    """The speculative tuning must stop: it timed out, was cancelled or diverged from the replay history."""

    pass


def _run_speculatively(
    task_arguments: tuple[Callable[[], Tuning], Sequence[BudgetPlan], InstanceSet, Reals],
    cancel_flag: Integers,
) -> Json:
    create_tuning, plans, instance_set, replay_costs = task_arguments
    tuning, executor = create_tuning(), ThreadExecutor(1, cancel_flag)
    records: Json = {}
    start_time = deadline = time.monotonic()

    def evaluate_batch(batch: RunBatch) -> Costs:
        nonlocal replay_costs, deadline
        if len(replay_costs):
            recorded_costs, replay_costs = replay_costs[: batch.seeds.size], replay_costs[batch.seeds.size :]
            if len(recorded_costs) < batch.seeds.size:
                raise _SpeculationLimitError
            return recorded_costs.reshape(batch.seeds.shape).copy()
        if not records:
            deadline = start_time + max(
                TASK_TIME_SLICE_SECONDS, (time.monotonic() - start_time) / _MAX_REPLAY_SHARE
            )
        record = records[format_record_key(batch)] = instance_set.build_record_header(batch)
        record["best"] = executor.run(*instance_set.build_ga_batch(batch)).best_values.tolist()
        return instance_set.compute_costs(batch, record)

    def evaluate_batches(batches: Sequence[RunBatch]) -> list[Costs]:
        if cancel_flag[0] or (records and time.monotonic() > deadline):
            raise _SpeculationLimitError
        return list(map(evaluate_batch, batches))

    with contextlib.suppress(_SpeculationLimitError):
        for plan in plans:
            for _ in iter_stages(tuning.execute_plan(plan), evaluate_batches):
                pass
    return records
