"""The scheduler of the default portfolio."""

import functools
import math

from evolab.algorithms.evaluation_cache import EMPTY_TABLE, EvaluationCache
from evolab.algorithms.evaluator import RunOver
from evolab.algorithms.members import MEMBERS
from evolab.portfolio.clocks import Clock
from evolab.portfolio.member_state import MemberState
from evolab.portfolio.scheduler import PortfolioScheduler
from evolab.portfolio.settings import PortfolioSettings

WEIGHT_WITHOUT_LINKAGE = 1 / 16
"""Relative to 1 for a member that learns linkage. A member without it succeeds early, if at all."""
IMPROVING_FACTOR, STAGNATION_FACTOR = 8.0, 1 / 4
"""Factors on the leader's weight while it improves and while it stagnates."""
STAGNATION_LIMIT = 3.0
"""The leader stagnates once its run time exceeds this multiple of its run time at its last improvement."""
NOISE_MEMBER_WEIGHT = 3.0
ROUND_SHARE_OF_RUN = 1 / 8
INITIAL_PHASE_SHARE_OF_LIMIT = 0.5
CACHE_SHARE_OF_MEMORY = 1 / 8
CHEAP_PICOSECONDS, CHEAP_CACHE_BYTES = 10**6, 2**21
"""Cheaper evaluations get a table that fits in the CPU cache. A larger one would cost more than it saves."""
SUFFICIENT_BYTES_PER_BIT_PAIR = 100
"""With this much memory per member and pair of bits, the initial `fits_in_memory` check is skipped."""


class AdaptiveScheduler(PortfolioScheduler):
    """Weights each member's time slices by its progress, and never eliminates a member for its scores.

    The members share an evaluation cache and their local optima.
    """

    def __init__(
        self, member_states: list[MemberState], settings: PortfolioSettings, clock: Clock, cpu_clock: Clock
    ) -> None:
        super().__init__(member_states, settings, clock, cpu_clock)
        is_cheap = member_states[0].context.evaluator.evaluation_picoseconds < CHEAP_PICOSECONDS
        cache_bytes = min(
            CACHE_SHARE_OF_MEMORY * self._member_memory_bytes, CHEAP_CACHE_BYTES if is_cheap else math.inf
        )
        self._cache = EvaluationCache(member_states[0].context.length, cache_bytes)
        self._member_memory_bytes -= self._cache.peak_bytes
        self._best_score, self._last_improvement_seconds = -math.inf, 0.0
        """The run's best score, and the run time of the member that found it at that moment."""
        self._noise_member: MemberState | None = None
        for state in member_states:
            state.context.local_optima = member_states[0].context.local_optima
        if SUFFICIENT_BYTES_PER_BIT_PAIR * member_states[
            0
        ].context.length ** 2 > self._member_memory_bytes / len(member_states):
            self._remove_oversized_members()

    def _remove_oversized_members(self) -> None:
        """Remove the members that do not fit in memory, most complex first, which frees memory for the others.

        Checking up front sets their `note` even if the run ends before their first slice.
        """
        for state in reversed(self.member_states):
            self._grant_resources(state)
            if not state.member.fits_in_memory():
                self._remove_member(state)

    @property
    def is_search_space_exhausted(self) -> bool:
        return self._cache_enabled and self._cache.is_exhaustive

    def add_noise_member(self, member_state: MemberState) -> None:
        """Add a noise-tolerant member to a run in progress. This ends the initial phase."""
        self._noise_member = member_state
        self.member_states.append(member_state)
        self._live_members.insert(0, member_state)

    def _is_initial_phase_over(self, weight: float, share_of_limit: float) -> bool:
        return self._noise_member is not None or super()._is_initial_phase_over(weight, share_of_limit)

    def _schedule_members(self) -> None:
        self._run_initial_phase()
        while self._live_members:
            weights = {state: self._compute_weight(state) for state in self._live_members}
            seconds_per_weight = ROUND_SHARE_OF_RUN * self.seconds / sum(weights.values())
            self._recorder.start_round()
            for state, weight in weights.items():
                slice_seconds = weight * seconds_per_weight - state.overrun_seconds
                if slice_seconds >= 0:
                    self._run_timed_slice(state, slice_seconds)
                else:
                    state.overrun_seconds = -slice_seconds

    def _run_initial_phase(self) -> None:
        """Run the first round. Unless `first_slice` is set, the simpler members may finish the run alone."""
        self._recorder.start_round()
        for state in list(self._live_members):
            is_over = functools.partial(
                self._is_initial_phase_over, _get_base_weight(state), INITIAL_PHASE_SHARE_OF_LIMIT
            )
            if self._settings.first_slice is not None:
                self._run_timed_slice(state, self._settings.first_slice)
            elif not is_over():
                self._run_slice(state, is_over)
        self.first_slice = self._settings.first_slice or self.seconds

    def _compute_weight(self, member_state: MemberState) -> float:
        if member_state is self._noise_member:
            return NOISE_MEMBER_WEIGHT
        # Under noise the leader is mostly random, so it gets no extra weight.
        if member_state is not self.winner or self._noise_member is not None:
            return _get_base_weight(member_state)
        is_stagnant = member_state.clock_seconds > STAGNATION_LIMIT * self._last_improvement_seconds
        return _get_base_weight(member_state) * (STAGNATION_FACTOR if is_stagnant else IMPROVING_FACTOR)

    def _step_member(self, member_state: MemberState) -> bool:
        context, cache = member_state.context, self._cache
        if self.is_search_space_exhausted and self.confirm_exhaustion():
            raise RunOver
        cache.ensure_capacity()
        table = cache.table if self._cache_enabled else EMPTY_TABLE
        if context.evaluator.cache_table is not table:
            for state in self.member_states:
                state.context.evaluator = state.context.evaluator._replace(cache_table=table)
        has_stepped = super()._step_member(member_state)
        if context.best_score > self._best_score:
            assert self._slice_start is not None
            self._best_score = context.best_score
            self._last_improvement_seconds = self._seconds_before_slice + (
                self._step_start - self._slice_start
            )
        return has_stepped


def _get_base_weight(member_state: MemberState) -> float:
    return 1.0 if MEMBERS[member_state.name].learns_linkage else WEIGHT_WITHOUT_LINKAGE
