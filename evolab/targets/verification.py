"""Verification that a target still computes the objective of its stored runs, by repeating some of them."""

import collections
import dataclasses
import itertools
import math
import random
import statistics
from collections.abc import Iterable, Sequence

from evolab.errors import TargetChangedError
from evolab.execution.input_files import find_changed_files
from evolab.execution.requests import RunExecutor, RunOutcome, RunRequest
from evolab.execution.status import RunStatus
from evolab.json_types import Json
from evolab.targets.description import TargetDescription
from evolab.targets.run_log import create_outage_error
from evolab.targets.run_records import create_record

_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 3, 8
_MAX_REPETITIONS = 3
_NOISE_MULTIPLE = 3
"""A factor on the range of a run's repetitions: about five standard deviations for three repetitions."""


@dataclasses.dataclass
class _RepeatedRun:
    """A stored run record and the outcomes of its repetitions."""

    record: Json
    outcomes: list[RunOutcome] = dataclasses.field(default_factory=list)

    @property
    def values(self) -> list[float]:
        """The returned values, including infinite ones. Errors are omitted: they do not indicate another objective."""
        return [
            outcome.value
            for outcome in self.outcomes
            if outcome.status in (RunStatus.SUCCESS, RunStatus.INFEASIBLE)
        ]

    @property
    def differs_from_record(self) -> bool:
        return not all(math.isclose(value, self.record["cost"]) for value in self.values)

    @property
    def has_varying_values(self) -> bool:
        return not all(math.isclose(*pair) for pair in itertools.pairwise(self.values))

    @property
    def finite_values(self) -> list[float]:
        return list(filter(math.isfinite, self.values))

    def compute_shift(self, maximise: bool) -> float:
        """Return the distance of the mean from the stored cost, minus the part that machine speed explains.

        The cost may be a timing, which scales with the duration of the run.
        """
        seconds = statistics.fmean(outcome.seconds for outcome in self.outcomes if outcome.error is None)
        slowdown = max(seconds, 1e-6) / max(self.record["seconds"], 1e-6)
        stored_cost = self.record["cost"]
        low, high = sorted(
            [stored_cost, stored_cost / slowdown if maximise and stored_cost > 0 else stored_cost * slowdown]
        )
        mean = statistics.mean(self.finite_values)
        return float(max(low - mean, mean - high, 0))


def verify_target(description: TargetDescription, records: Sequence[Json], runner: RunExecutor) -> None:
    """Repeat a few successful runs of `records`, and more of them only if a value differs.

    A target that repeats its values must give the stored ones. A target that ignores its seed must have the same
    input files, and values within its noise.

    Raises:
        TargetChangedError: The target computes another objective.
        OutageError: Every repeated run fails.
    """
    sample = [_RepeatedRun(record) for record in _select_sample(description, records)]
    if not sample:
        return
    changed_files = find_changed_files(record.get("input_files", {}) for record in records)
    runs = sample if changed_files else sample[: max(_MIN_SAMPLE_SIZE, len(description.all_problems))]
    _require_success(description, runs, runner)
    if not any(run.differs_from_record for run in runs):
        return
    if changed_files:
        raise _create_change_error(f"It reads {changed_files[0]}, which has changed", runs)

    _repeat_runs(description, runs, 2, runner)
    is_noisy = any(run.has_varying_values for run in runs)
    if is_noisy and not _has_shifted(runs, description.maximise):
        return
    # Noise with few distinct values can look reproducible in two repetitions.
    if is_noisy or len({run.values[0] for run in runs if run.differs_from_record}) < _MIN_SAMPLE_SIZE:
        _repeat_runs(description, sample, _MAX_REPETITIONS, runner)
        if any(run.has_varying_values for run in sample) and not _has_shifted(sample, description.maximise):
            return
    raise _create_change_error("Stored runs were repeated, and gave other values", sample)


def _select_sample(description: TargetDescription, records: Iterable[Json]) -> list[Json]:
    """Return the first, the last and random other successful records, round-robin over the problems.

    The records of one problem have distinct settings.
    """
    successes = [record for record in records if "error" not in record]
    middle_records = successes[1:-1]
    random.Random(0).shuffle(middle_records)
    by_problem: dict[str, dict[object, Json]] = collections.defaultdict(dict)
    for record in [*successes[:1], *successes[-1:], *middle_records]:
        by_problem[record["problem"]].setdefault(
            description.space.get_setting_key(record["parameters"]), record
        )
    rounds = itertools.zip_longest(*(by_setting.values() for by_setting in by_problem.values()))
    return list(itertools.islice(filter(None, itertools.chain.from_iterable(rounds)), _MAX_SAMPLE_SIZE))


def _require_success(
    description: TargetDescription, runs: Sequence[_RepeatedRun], runner: RunExecutor
) -> None:
    """Repeat `runs` up to twice, and raise OutageError if none returns a finite value."""
    for repetition_count in (1, 2):
        _repeat_runs(description, runs, repetition_count, runner)
        if any(run.finite_values for run in runs):
            return
    request = _create_request(description, runs[0].record, 0)
    raise create_outage_error(create_record(description, request, runs[0].outcomes[-1]))


def _repeat_runs(
    description: TargetDescription, runs: Sequence[_RepeatedRun], repetition_count: int, runner: RunExecutor
) -> None:
    """Repeat each run until it has `repetition_count` outcomes.

    Repetitions of one run are never concurrent, because they may share temporary files.
    """
    while requests := [
        _create_request(description, run.record, index)
        for index, run in enumerate(runs)
        if len(run.outcomes) < repetition_count
    ]:
        for request, outcome in runner(requests):
            runs[request.number].outcomes.append(outcome)


def _create_request(description: TargetDescription, record: Json, number: int) -> RunRequest:
    problem_index = description.all_problems.index(record["problem"])
    return RunRequest(
        number, record["stage"], record["setting"], record["parameters"], problem_index, record["seed"]
    )


def _has_shifted(runs: Sequence[_RepeatedRun], maximise: bool) -> bool:
    """Return whether at least half of `runs`, and at least two, differ from their records by more than noise."""
    measured_runs = [run for run in runs if len(run.finite_values) > 1]
    ranges = [max(run.finite_values) - min(run.finite_values) for run in measured_runs]
    shifted_count = sum(
        run.compute_shift(maximise) > _NOISE_MULTIPLE * max(value_range, statistics.median(ranges))
        for run, value_range in zip(measured_runs, ranges, strict=True)
    )
    return shifted_count >= max(2, len(measured_runs) / 2)


def _create_change_error(evidence: str, runs: Sequence[_RepeatedRun]) -> TargetChangedError:
    run = next(run for run in runs if run.differs_from_record)
    value = next(value for value in run.values if not math.isclose(value, run.record["cost"]))
    return TargetChangedError(
        f"The target has changed since its runs were stored, so they cannot be reused. {evidence}: the setting "
        f"{run.record['parameters']} with seed {run.record['seed']} gave {run.record['cost']}, and now gives {value}."
    )
