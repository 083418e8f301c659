"""The log of a target's runs in one experiment: pending requests and recorded outcomes."""

import collections
import math
from collections.abc import Callable, Sequence

import numpy as np

from evolab.errors import EvolabError
from evolab.execution.requests import RunExecutor, RunOutcome, RunRequest
from evolab.execution.status import RunStatus
from evolab.formatting import format_count
from evolab.json_types import Json
from evolab.targets.broken_target import BrokenTargetDetector
from evolab.targets.description import TargetDescription
from evolab.targets.failure_counts import FailureCounts
from evolab.targets.outage import OutageDetector
from evolab.targets.run_records import create_record, get_run_status, upgrade_record
from evolab.tuning.aggregate import Costs
from evolab.tuning.space import Setting
from evolab.tuning.tuning import BatchEvaluator, RunBatch

_MAX_REPORTED_FAILURES = 20
_FAILURE_KEYS = ("stage", "parameters", "problem", "seed", "error", "output")


class OutageError(EvolabError):
    """Runs that succeeded before now fail. The experiment can be resumed once the cause is fixed."""


class UnboundedCostError(EvolabError):
    """A run returned an infinitely good value, so the mean cost of its setting is undefined."""


class RunLog:
    """Converts batches to run requests, records their outcomes and returns the costs of each batch.

    Requests are numbered and checked in the order of their creation, so no result depends on the order of completion.
    """

    def __init__(
        self,
        description: TargetDescription,
        load_record: Callable[[str], Json | None] = lambda _: None,
        store_record: Callable[[str, Json], None] = lambda *_: None,
    ) -> None:
        """`load_record` returns the stored record of a run number, or None. `store_record` gets each new record."""
        self._description, self._load_record, self._store_record = description, load_record, store_record
        self.records: dict[int, Json] = {}
        self._request_count = self._reused_count = self._microseconds = 0
        self._setting_ids: dict[object, int] = {}
        self._deterministic_run_numbers: dict[tuple[int, int], int] = {}
        self._rejections: dict[int, int] = {}
        """Maps the id of each rejected setting to the run that rejected it, whose record replaces later runs."""
        self._pending_batches: collections.deque[tuple[RunBatch, list[int]]] = collections.deque()
        self._costs: list[Costs] = []
        self._broken_target_detectors: dict[int | None, BrokenTargetDetector] = collections.defaultdict(
            BrokenTargetDetector
        )
        """Keyed by problem index. The key None covers all problems."""
        self._outage_detector = OutageDetector()
        self._unobserved_requests: collections.deque[RunRequest] = collections.deque()
        self._probes: list[RunRequest] = []
        self.failure_counts = FailureCounts(description.space)

    @property
    def completed_run_count(self) -> int:
        """The number of recorded runs, plus those reused for a deterministic target or a rejected setting."""
        return len(self.records) + self._reused_count

    @property
    def total_seconds(self) -> float:
        return self._microseconds / 1e6

    def is_rejected(self, setting: Setting) -> bool:
        """Return whether the target runner has rejected `setting`."""
        return self._setting_ids.get(self._description.space.get_setting_key(setting)) in self._rejections

    def create_batch_evaluator(self, runner: RunExecutor) -> BatchEvaluator:
        """Return a function that executes batches, and any outage probes, on `runner` and returns their costs."""

        def evaluate_batches(batches: Sequence[RunBatch]) -> list[Costs]:
            for request, outcome in runner(self.create_requests(batches)):
                self.record_outcome(request, outcome)
                while probe := self.get_probe():
                    ((_, probe_outcome),) = runner([probe])
                    self.record_outcome(probe, probe_outcome)
            return self.pop_costs()

        return evaluate_batches

    def create_requests(self, batches: Sequence[RunBatch]) -> list[RunRequest]:
        """Register `batches`, and return the requests for those of their runs that have no reusable record."""
        requests: list[RunRequest] = []
        for batch in batches:
            setting_id = self._setting_ids.setdefault(
                self._description.space.get_setting_key(batch.setting), len(self._setting_ids) + 1
            )
            seeds_by_problem = zip(batch.problem_indices, batch.seeds.tolist(), strict=True)
            numbers = [
                self._assign_run_number(batch, setting_id, problem_index, seed, requests)
                for problem_index, seeds in seeds_by_problem
                for seed in seeds
            ]
            self._pending_batches.append((batch, numbers))
        self._unobserved_requests.extend(requests)
        requests = [request for request in requests if not self._restore_record(request)]
        self._collect_finished_batches()
        return requests

    def get_probe(self) -> RunRequest | None:
        """Return the next probe to execute and record while an outage is suspected, or None.

        A probe is not a run of the experiment.
        """
        if not self._probes and self._outage_detector.is_suspected:
            self._probes = self._outage_detector.create_probes()
        return self._probes[0] if self._probes else None

    def record_outcome(self, request: RunRequest, outcome: RunOutcome) -> None:
        """Record and store the `outcome` of `request`.

        Raises:
            UnboundedCostError: The value is infinitely good. The run is not recorded.
            OutageError: `request` is the last probe, and all probes failed.
        """
        record = create_record(self._description, request, outcome)
        if request in self._probes:
            self._record_probe(record)
            return
        if outcome.value == (math.inf if self._description.maximise else -math.inf):
            raise UnboundedCostError(
                f"The target returned {outcome.value}, which is better than any finite value, so settings cannot "
                "be compared by their means. Bound the value, as in log10(max(error, 1e-12)). To mark a failed "
                f"run, return {-outcome.value} or raise an exception.\n{_format_request(record)}"
            )
        if outcome.error is not None:
            record["step_end"] = self._request_count
        self._add_record(request.number, record)
        self._store_record(str(request.number), record)
        self._collect_finished_batches()

    def pop_costs(self) -> list[Costs]:
        """Return and clear the costs of the last registered batches. All their runs must be recorded first."""
        costs, self._costs = self._costs, []
        return costs

    def get_sorted_records(self) -> list[Json]:
        return [self.records[number] for number in sorted(self.records)]

    def build_summary(self) -> Json:
        """Return the run count and the failures. Durations are omitted, so that a seed determines the result."""
        failed_records = self._get_failed_records()
        summary = {
            "target": self._description.label,
            "runs_used": len(self.records),
            "failed_runs": len(failed_records),
            "failures": [
                {key: record[key] for key in _FAILURE_KEYS}
                for record in failed_records[:_MAX_REPORTED_FAILURES]
            ],
        }
        failure_cost = self._description.failure_cost
        return summary if failure_cost is None else summary | {"failure_cost": failure_cost}

    def finalise_summary(self, summary: Json) -> Json:
        """Return `summary` with the failure counts that `failure_cost` hides. Raise if all runs failed."""
        if self.records and len(failed_records := self._get_failed_records()) == len(self.records):
            raise _create_all_failed_error(len(failed_records), failed_records[0])
        return (
            summary if self._description.failure_cost is None else self.failure_counts.update_summary(summary)
        )

    def add_failure_details(self, error: EvolabError) -> EvolabError:
        """Return a replacement for `error`, which failed runs caused, that includes the target's error message."""
        if len(failed_records := self._get_failed_records()) == len(self.records):
            return _create_all_failed_error(len(failed_records), failed_records[0])
        return EvolabError(f"{error} The last failure was {format_failure(failed_records[-1])}")

    def _record_probe(self, record: Json) -> None:
        if "error" not in record:
            self._probes = []
            self._outage_detector.dismiss_suspicion()
            return
        del self._probes[0]
        if not self._probes:
            raise create_outage_error(record)

    def _get_failed_records(self) -> list[Json]:
        return [record for record in self.get_sorted_records() if "error" in record]

    def _assign_run_number(
        self, batch: RunBatch, setting_id: int, problem_index: int, seed: int, requests: list[RunRequest]
    ) -> int:
        """Return the number of a reusable run, or append a new request to `requests` and return its number."""
        if setting_id in self._rejections:
            self._reused_count += 1
            return self._rejections[setting_id]
        if self._description.deterministic:
            seed = problem_index + 1
            if (
                earlier_number := self._deterministic_run_numbers.setdefault(
                    (setting_id, problem_index), self._request_count
                )
            ) != self._request_count:
                self._reused_count += 1
                return earlier_number
        requests.append(
            RunRequest(self._request_count, batch.stage, setting_id, batch.setting, problem_index, seed)
        )
        self._request_count += 1
        return self._request_count - 1

    def _restore_record(self, request: RunRequest) -> bool:
        """Add the stored record of `request` if its problem, seed and setting match, and return whether they do.

        They can differ because floating-point rounding on another CPU makes a resumed tuner request other runs.
        """
        if (record := self._load_record(str(request.number))) is None:
            return False
        get_key, problem = (
            self._description.space.get_setting_key,
            self._description.all_problems[request.problem_index],
        )
        if (record["problem"], record["seed"], get_key(record["parameters"])) != (
            problem,
            request.seed,
            get_key(request.parameters),
        ):
            return False
        self._add_record(request.number, upgrade_record(record))
        return True

    def _add_record(self, number: int, record: Json) -> None:
        self.records[number] = record
        self._microseconds += round(record["seconds"] * 1e6)

    def _collect_finished_batches(self) -> None:
        """Pass recorded runs to the failure detectors in request order, and collect the costs of complete batches.

        A batch is checked in reverse, because its last run is the most likely to be missing.
        """
        while self._unobserved_requests and self._unobserved_requests[0].number in self.records:
            request = self._unobserved_requests.popleft()
            self._outage_detector.observe_run(request, self.records[request.number])
        while self._pending_batches and all(
            number in self.records for number in reversed(self._pending_batches[0][1])
        ):
            batch, numbers = self._pending_batches.popleft()
            setting_id = self._setting_ids[self._description.space.get_setting_key(batch.setting)]
            costs = np.array([self.records[number]["cost"] for number in numbers], float).reshape(
                batch.seeds.shape
            )
            self.failure_counts.add_batch(batch, is_failed := np.isnan(costs))
            if self._description.failure_cost is not None:
                costs[is_failed] = self._description.failure_cost
            self._costs.append(-costs if self._description.maximise else costs)
            for number in numbers:
                if get_run_status(self.records[number]) is RunStatus.REJECTED:
                    self._rejections.setdefault(setting_id, number)
            self._abort_if_broken(batch, setting_id, numbers)

    def _abort_if_broken(self, batch: RunBatch, setting_id: int, numbers: list[int]) -> None:
        """Raise EvolabError if too many settings have failed before the first success, overall or on one problem.

        The check per problem is skipped for sampled problems, where one may be unsolvable.
        """
        records = [self.records[number] for number in numbers]
        detector = self._broken_target_detectors[None]
        detector.observe_batch(setting_id, records)
        if detector.is_broken:
            raise _create_all_failed_error(max(numbers) + 1, self.records[0])
        if self._description.sampled:
            return
        run_count = batch.seeds.shape[1]
        for row, problem_index in enumerate(batch.problem_indices):
            detector = self._broken_target_detectors[problem_index]
            detector.observe_batch(setting_id, records[row * run_count : (row + 1) * run_count])
            if detector.is_broken:
                last_record = records[row * run_count]
                raise EvolabError(
                    f"The first {format_count(len(detector.setting_ids), 'setting')} all failed on the problem "
                    f"{last_record['problem']!r}, the last with {format_failure(last_record)}"
                )


def create_outage_error(record: Json) -> OutageError:
    return OutageError(
        "The target now fails on settings that worked before. Finished runs are kept: fix the cause and resume, "
        f"which retries the failed runs. The last failure was {format_failure(record)}"
    )


def format_failure(record: Json) -> str:
    text = f"{record['error']}\n{_format_request(record)}"
    return f"{text}\nLast output:\n{record['output']}" if record["output"] else text


def _format_request(record: Json) -> str:
    return f"Setting: {record['parameters']}\nProblem: {record['problem']}\nSeed: {record['seed']}"


def _create_all_failed_error(run_count: int, first_record: Json) -> EvolabError:
    return EvolabError(
        f"The first {format_count(run_count, 'run')} all failed, the first with {format_failure(first_record)}"
    )
