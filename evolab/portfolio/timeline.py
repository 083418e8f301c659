"""Recording of a run's time slices and population doublings, in bounded size."""

import math

from evolab.portfolio.member_state import MemberState
from evolab.portfolio.result import PopulationEvent, Timeline, TimeSlice

MAX_TIME_SLICES = 100


class TimelineRecorder:
    """Records time slices by round, and merges adjacent rounds when there are more than `MAX_TIME_SLICES`."""

    def __init__(self) -> None:
        self._rounds: list[list[TimeSlice]] = []
        self._doublings: list[PopulationEvent] = []
        self._population_sizes: dict[str, int] = {}

    def start_round(self) -> None:
        if self._rounds and not self._rounds[-1]:
            return
        while sum(map(len, self._rounds)) > MAX_TIME_SLICES:
            self._merge_shortest_rounds()
        self._rounds.append([])

    def add_time_slice(self, member_state: MemberState, start: float, end: float) -> None:
        self._rounds[-1].append(create_time_slice(member_state, start, end))

    def record_population_size(self, member_state: MemberState, time: float) -> None:
        """Record a doubling, if the member's largest population has grown."""
        size = member_state.member.largest_population
        if size > self._population_sizes.get(member_state.name, 0):
            self._population_sizes[member_state.name] = size
            self._doublings.append({"member": member_state.name, "time": time, "size": size})

    def build_timeline(
        self, member_states: list[MemberState], unfinished_slices: list[TimeSlice]
    ) -> Timeline:
        time_slices = [
            time_slice.copy() for round_slices in self._rounds for time_slice in round_slices
        ] + unfinished_slices
        eliminations = [state.elimination.copy() for state in member_states if state.elimination]
        return {
            "turns": time_slices,
            "doublings": [doubling.copy() for doubling in self._doublings],
            "eliminations": sorted(eliminations, key=lambda elimination: elimination["time"]),
        }

    def _merge_shortest_rounds(self) -> None:
        """Merge the two adjacent rounds with the shortest span in square-root time.

        That scale preserves the detail of early rounds for a logarithmic axis.
        """
        rounds = self._rounds

        def compute_merged_width(first_index: int) -> float:
            return math.sqrt(rounds[first_index + 1][-1]["end"]) - math.sqrt(rounds[first_index][0]["start"])

        first_index = min(range(len(rounds) - 1), key=compute_merged_width)
        rounds[first_index : first_index + 2] = [
            _merge_time_slices(rounds[first_index] + rounds[first_index + 1])
        ]


def create_time_slice(member_state: MemberState, start: float, end: float) -> TimeSlice:
    return {
        "member": member_state.name,
        "start": start,
        "end": end,
        "slices": 1,
        "evaluations": member_state.context.evaluation_count,
        "clock_seconds": member_state.clock_seconds,
        "record": member_state.score_to_value(member_state.member.best_mean_score),
        "best": member_state.score_to_value(member_state.context.best_score),
    }


def _merge_time_slices(time_slices: list[TimeSlice]) -> list[TimeSlice]:
    """Return one slice per member, whose duration is the sum of its slices in `time_slices`."""
    merged, time = [], time_slices[0]["start"]
    for member in dict.fromkeys(time_slice["member"] for time_slice in time_slices):
        member_slices = [time_slice for time_slice in time_slices if time_slice["member"] == member]
        start, time = (
            time,
            min(
                time_slices[-1]["end"],
                time + math.fsum(time_slice["end"] - time_slice["start"] for time_slice in member_slices),
            ),
        )
        merged.append(member_slices[-1].copy())
        merged[-1].update(
            {"start": start, "end": time, "slices": sum(time_slice["slices"] for time_slice in member_slices)}
        )
    merged[-1]["end"] = time_slices[-1]["end"]
    return merged
