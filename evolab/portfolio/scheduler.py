"""The time-slicing loop of a portfolio. Subclasses choose the order and the length of the slices."""

import abc
import contextlib
import math
from collections.abc import Callable

from evolab.algorithms.evaluator import RunOver
from evolab.algorithms.memory_estimation import MEGABYTE
from evolab.portfolio.clocks import Clock
from evolab.portfolio.member_state import MemberState
from evolab.portfolio.result import Timeline
from evolab.portfolio.settings import PortfolioSettings
from evolab.portfolio.timeline import TimelineRecorder, create_time_slice
from evolab.problems.objective import LIMIT

FIRST_SLICE_EVALUATIONS_PER_BIT = 100


class PortfolioScheduler(abc.ABC):
    """Runs members in time slices. All time is charged to the active member, so member times sum to the total."""

    def __init__(
        self, member_states: list[MemberState], settings: PortfolioSettings, clock: Clock, cpu_clock: Clock
    ) -> None:
        self.member_states = member_states
        self.first_slice = settings.first_slice
        self.confirm_exhaustion: Callable[[], bool] = lambda: True
        """Called when every string has been evaluated. It returns whether the run should end."""
        self._cache_enabled = True
        self._settings = settings
        self._clock, self._cpu_clock = clock, cpu_clock
        self._live_members = list(member_states)
        self._member_memory_bytes: float = settings.max_megabytes * MEGABYTE
        self._recorder = TimelineRecorder()
        self._active_member = self._leader = member_states[0]
        self._slice_start: float | None = None
        self._step_start = self.seconds = 0.0
        self._seconds_before_slice = 0.0
        self._start_time = clock()
        self._cpu_reading = self._start_time if clock is cpu_clock else cpu_clock()

    @property
    def evaluation_count(self) -> int:
        return sum(state.context.evaluation_count for state in self.member_states)

    @property
    def winner(self) -> MemberState:
        """The member that first found the best string."""
        return (
            self._active_member
            if self._active_member.context.best_score > self._leader.context.best_score
            else self._leader
        )

    @property
    def active_member(self) -> MemberState:
        """The member of the current or most recent slice."""
        return self._active_member

    @property
    def has_no_live_members(self) -> bool:
        return not self._live_members

    @property
    def is_search_space_exhausted(self) -> bool:
        """Whether every string is known to have been evaluated."""
        return False

    def disable_cache(self) -> None:
        """From the next step on, call the fitness even for a string that was evaluated before."""
        self._cache_enabled = False

    def get_elapsed_seconds(self) -> float:
        return self._clock() - self._start_time

    def run(self) -> None:
        """Schedule members until one raises `RunOver`, or all are out of memory."""
        with contextlib.suppress(RunOver):
            self._schedule_members()

    def build_timeline(self) -> Timeline:
        """Update the members' times, and return the timeline including the current slice."""
        if self._slice_start is None:
            return self._recorder.build_timeline(self.member_states, [])
        self._update_member_times(self._slice_start)
        return self._recorder.build_timeline(
            self.member_states, [create_time_slice(self._active_member, self._slice_start, self.seconds)]
        )

    @abc.abstractmethod
    def _schedule_members(self) -> None:
        """Run time slices while any member is live."""

    def _is_initial_phase_over(self, weight: float, share_of_limit: float) -> bool:
        """Return whether the run has used `weight` times the initial budget.

        That budget is `FIRST_SLICE_EVALUATIONS_PER_BIT` evaluations per bit, enough for an easy problem, or
        `share_of_limit` of a limit if that is reached first.
        """
        evaluations, settings = self.evaluation_count / weight, self._settings
        return (
            evaluations >= FIRST_SLICE_EVALUATIONS_PER_BIT * self._active_member.context.length
            or evaluations >= share_of_limit * (settings.max_evaluations or math.inf)
            or self._step_start / weight >= share_of_limit * (settings.max_seconds or math.inf)
        )

    def _run_timed_slice(self, member_state: MemberState, slice_seconds: float) -> None:
        """Run the member for `slice_seconds`, and record its overrun."""
        deadline = self.seconds + slice_seconds
        self._run_slice(member_state, lambda: self._step_start >= deadline)
        member_state.overrun_seconds = max(0.0, self.seconds - deadline)

    def _run_slice(self, member_state: MemberState, should_stop: Callable[[], bool]) -> None:
        """Step the member at least once, until `should_stop` returns True or it runs out of memory."""
        self._leader, self._active_member = self.winner, member_state
        start = self._slice_start = self._step_start = self.seconds
        self._seconds_before_slice = member_state.clock_seconds
        self._grant_resources(member_state)
        while self._step_member(member_state) and not should_stop():
            pass
        self._update_member_times(start)
        self._recorder.add_time_slice(member_state, start, self.seconds)
        self._slice_start = None

    def _grant_resources(self, member_state: MemberState) -> None:
        """Set the member's limits to an equal share of the memory and all remaining evaluations."""
        member_state.context.max_bytes = self._member_memory_bytes / len(self._live_members)
        if self._settings.max_evaluations is not None:
            remaining_evaluations = self._settings.max_evaluations - self.evaluation_count
            member_state.context.evaluator.objective.counts[LIMIT] = (
                member_state.context.evaluation_count + remaining_evaluations
            )

    def _step_member(self, member_state: MemberState) -> bool:
        """Run one step and return True, or remove the member and return False if it is out of memory."""
        if not member_state.member.step():
            self._remove_member(member_state)
            return False
        self._recorder.record_population_size(member_state, self._step_start)
        now = self.get_elapsed_seconds()
        member_state.longest_step_seconds, self._step_start = (
            max(member_state.longest_step_seconds, now - self._step_start),
            now,
        )
        return True

    def _update_member_times(self, slice_start: float) -> None:
        """Update the active member's times. `clock_seconds` is bit-identical however often this is called."""
        self.seconds = self.get_elapsed_seconds()
        cpu_reading = self._start_time + self.seconds if self._clock is self._cpu_clock else self._cpu_clock()
        self._active_member.clock_seconds = self._seconds_before_slice + (self.seconds - slice_start)
        self._active_member.cpu_seconds += cpu_reading - self._cpu_reading
        self._cpu_reading = cpu_reading
        self._recorder.record_population_size(self._active_member, self._step_start)

    def _remove_member(self, member_state: MemberState) -> None:
        self._live_members.remove(member_state)
        member_state.member.release_memory()
