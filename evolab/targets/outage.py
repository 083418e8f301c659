"""Detection of an outage: a target that succeeded earlier and now fails for every setting."""

import collections
import itertools
from collections.abc import Hashable, Mapping

from evolab.execution.requests import RunRequest
from evolab.json_types import Json
from evolab.targets.run_records import get_run_status

_MIN_STREAK, _MAX_STREAK = 5, 100
_SIGNIFICANCE = 1e-6
_PROBE_COUNT = 3


class OutageDetector:
    """Suspects an outage after an improbable streak of failures. Probes, which repeat successful runs, confirm it.

    Probes are outside the budget, so the failures of a partly infeasible space must not count as improbable.
    """

    def __init__(self) -> None:
        self._success_counts: dict[Hashable, int] = collections.Counter()
        self._failure_counts: dict[Hashable, int] = collections.Counter()
        """Both counters use the keys of `_get_keys`, and exclude the current streak."""
        self._last_successes: dict[int, RunRequest] = {}
        self._streak: list[RunRequest] = []
        self._streak_settings: set[int] = set()
        self._streak_probability = 1.0
        self._min_streak = _MIN_STREAK
        self._probe_numbers = itertools.count(-1, -1)

    def observe_run(self, request: RunRequest, record: Json) -> None:
        """Update the counts and the streak. Call it for every run, in the order of `request.number`."""
        if "error" not in record:
            self._end_streak()
            self._last_successes[request.setting_id] = request
            for key in _get_keys(request):
                self._success_counts[key] += 1
        elif self._is_evidence(request, record):
            self._streak_probability *= self._predict_failure_rate(request)
            self._streak.append(request)
            self._streak_settings.add(request.setting_id)

    @property
    def is_suspected(self) -> bool:
        is_improbable = self._streak_probability < _SIGNIFICANCE or len(self._streak) >= _MAX_STREAK
        return is_improbable and len(self._streak) >= self._min_streak and bool(self._last_successes)

    def create_probes(self) -> list[RunRequest]:
        """Return requests with negative numbers that repeat the latest successes of the most reliable settings."""
        requests = sorted(
            self._last_successes.values(),
            key=lambda request: (self._get_failure_rate(request.setting_id), -request.number),
        )
        selected = itertools.islice(itertools.cycle(requests), _PROBE_COUNT)
        return [request._replace(number=next(self._probe_numbers)) for request in selected]

    def dismiss_suspicion(self) -> None:
        """End the streak after a successful probe. Double `_min_streak`, which bounds the number of probes."""
        self._min_streak *= 2
        self._end_streak()

    def _is_evidence(self, request: RunRequest, record: Json) -> bool:
        """Return whether the failure in `record` extends the streak.

        Every failure of a setting that succeeded before does. Any other setting counts once, unless it is infeasible.
        """
        if self._success_counts[
            request.setting_id if request.stage == "test" else (request.setting_id, request.problem_index)
        ]:
            return True
        return not get_run_status(record).is_infeasible and request.setting_id not in self._streak_settings

    def _predict_failure_rate(self, request: RunRequest) -> float:
        """Return the maximum of Laplace's rule of succession over all runs and the failure rates of `request`."""
        failure_count = self._failure_counts[None] + len(self._streak)
        overall_rate = (failure_count + 1) / (failure_count + self._success_counts[None] + 2)
        return max(overall_rate, *map(self._get_failure_rate, _get_keys(request)))

    def _get_failure_rate(self, key: Hashable) -> float:
        return self._failure_counts[key] / max(1, self._failure_counts[key] + self._success_counts[key])

    def _end_streak(self) -> None:
        for request in self._streak:
            for key in _get_keys(request):
                self._failure_counts[key] += 1
        self._streak, self._streak_settings, self._streak_probability = [], set(), 1.0


def _get_keys(request: RunRequest) -> tuple[Hashable, ...]:
    """Return the counter keys of `request`: None for all runs, its setting, and its setting and problem."""
    return None, request.setting_id, (request.setting_id, request.problem_index)


def find_runs_to_retry(records: Mapping[str, Json]) -> set[str]:
    """Return the keys of the failed runs with which an unfinished experiment's `records` end.

    Parallel runs finish in any order, so failures with the same error in the last successful step are included.
    Earlier failures are not retried, because the tuner's later requests depend on them.
    """
    failures = {key: record for key, record in records.items() if "error" in record}
    if not failures:
        return set()
    last_success = max(map(int, records.keys() - failures.keys()), default=-1)
    final_errors = {record["error"] for key, record in failures.items() if int(key) > last_success}
    return {
        key
        for key, record in failures.items()
        if record["step_end"] > last_success and record["error"] in final_errors
    }
