"""The scheduler of Pereira and Lobo, "Parameter-less Evolutionary Portfolio: First Experiments"."""

from evolab.algorithms.member import is_less_or_close
from evolab.portfolio.member_state import MemberState
from evolab.portfolio.scheduler import PortfolioScheduler

FIRST_SLICE_SHARE_OF_LIMIT = 0.1


class EliminationScheduler(PortfolioScheduler):
    """Gives members equal time slices. A member eliminates each simpler one whose best mean score it matches."""

    def _schedule_members(self) -> None:
        slice_seconds = self.first_slice
        while self._live_members:
            slice_seconds = 2 * self._run_round(slice_seconds)

    def _run_round(self, slice_seconds: float | None) -> float:
        """Run one slice per live member, and return the duration of the longest step that any has ever taken.

        If `slice_seconds` is None, the first member's initial phase determines it.
        """
        self._recorder.start_round()
        round_members = list(self._live_members)
        for state in round_members:
            if slice_seconds is None:
                self._run_slice(state, lambda: self._is_initial_phase_over(1.0, FIRST_SLICE_SHARE_OF_LIMIT))
                if state in self._live_members:
                    slice_seconds = self.first_slice = state.clock_seconds
            else:
                self._run_timed_slice(state, slice_seconds - state.overrun_seconds)
            self._eliminate_simpler_than(state)
        return max(state.longest_step_seconds for state in round_members)

    def _eliminate_simpler_than(self, member_state: MemberState) -> None:
        if member_state in self._live_members:
            for simpler_state in self._live_members[: self._live_members.index(member_state)]:
                if is_less_or_close(
                    simpler_state.member.best_mean_score, member_state.member.best_mean_score
                ):
                    simpler_state.elimination = {
                        "member": simpler_state.name,
                        "time": self.seconds,
                        "by": member_state.name,
                    }
                    self._remove_member(simpler_state)
