"""One run of the portfolio on a problem: its setup, termination conditions and result."""

import functools
import math
import time
import zlib
from collections.abc import Callable
from itertools import accumulate

import numpy as np

from evolab.algorithms.evaluation_cache import rehash_entries
from evolab.algorithms.evaluator import RunOver
from evolab.algorithms.member import Linkage, create_context
from evolab.algorithms.members import MEMBERS
from evolab.algorithms.population import evaluate_genomes
from evolab.arrays import Integers
from evolab.errors import InputError, check_integer
from evolab.kernels.bits import Words
from evolab.kernels.meter import WorkCounter
from evolab.portfolio.adaptive_scheduler import AdaptiveScheduler
from evolab.portfolio.clocks import CpuClock, create_idle_clock
from evolab.portfolio.elimination import EliminationScheduler
from evolab.portfolio.member_state import MemberState
from evolab.portfolio.result import RunResult
from evolab.portfolio.settings import PortfolioSettings, uses_elimination, with_default_limit
from evolab.problems.hiding import Hiding
from evolab.problems.objective import create_objective, format_genome
from evolab.problems.problem import Problem
from evolab.problems.registry import build_problem

POLL_SECONDS = 0.002
"""The seconds of work between two checks of the time limit and `cancel_flag`."""
OBSERVE_SECONDS = 0.3
MAX_LINKAGE_POSITIONS = 1200
_OPTIMUM_TOLERANCE = 1e-12
_MAX_POLL_INTERVAL_FACTOR = 10


class InsufficientMemoryError(InputError):
    """No member's first step fits in `max_megabytes`."""


def compute_optimal_score(problem: Problem) -> float:
    """Return the minimum score that counts as optimal, or infinity if `problem` has no optimum or bound."""
    if problem.optimum is None:
        return (
            math.inf if problem.value_bound is None else (1 if problem.maximise else -1) * problem.value_bound
        )
    return (1 if problem.maximise else -1) * problem.optimum - _OPTIMUM_TOLERANCE * abs(problem.optimum)


def run_portfolio(
    problem: Problem,
    settings: PortfolioSettings,
    seed: int,
    *,
    cancel_flag: Integers | None = None,
    observe: Callable[[RunResult], None] | None = None,
) -> RunResult:
    """Run the portfolio until it reaches the optimum or a limit, or another thread sets `cancel_flag[0]`.

    At least one string is evaluated. `observe` is called on this thread with a partial result about every
    `OBSERVE_SECONDS`, and its time is not charged to the run.
    """
    load_kernels(settings.members)
    settings = with_default_limit(settings, problem.optimum)
    return PortfolioRun(
        problem, settings, check_integer("seed", seed, 0), cancel_flag, observe
    ).run_to_completion()


def load_kernels(members: tuple[str, ...]) -> None:
    """Compile or load the kernels that a run of `members` uses."""
    for name in members:
        _warm_up_kernels(name)
    if not uses_elimination(members):
        for kernel in (evaluate_genomes, rehash_entries):
            kernel.dispatcher  # noqa: B018  Compile before the clock starts.


@functools.cache
def _warm_up_kernels(member_name: str) -> None:
    """Run the member briefly, so that its kernels are compiled and loaded before any clock starts."""
    settings = PortfolioSettings((member_name,), max_evaluations=2000)
    PortfolioRun(build_problem("trap5:100"), settings, 0, None, None).run_to_completion()


class PortfolioRun:
    """The state of one run: it creates the members and the scheduler, checks the limits and builds the result."""

    def __init__(
        self,
        problem: Problem,
        settings: PortfolioSettings,
        seed: int,
        cancel_flag: Integers | None,
        observe: Callable[[RunResult], None] | None,
    ) -> None:
        self._problem, self._settings, self._seed, self._observe = problem, settings, seed, observe
        self._cancel_flag = np.zeros(1, np.int64) if cancel_flag is None else cancel_flag
        self._sign = 1.0 if problem.maximise else -1.0
        self._optimal_score = compute_optimal_score(problem)
        self._stop_score = math.inf if settings.target is None else self._sign * settings.target
        self._has_timed_out = False
        self._hiding: Hiding | None = None
        if problem.user_defined and problem.hiding_seed is not None:
            self._hiding = Hiding.from_seed(problem.hiding_seed, problem.length)
        self._work_counter, self._cpu_clock = WorkCounter(self._poll_termination), CpuClock()
        member_states = [self._create_member_state(name) for name in settings.members]
        clock = self._cpu_clock if settings.clock == "cpu" else self._work_counter.get_work_seconds
        # A Python function that waits uses no CPU time, and would never reach its time limit.
        may_wait = problem.callback is not None and settings.clock == "cpu"
        self._get_idle_seconds = create_idle_clock() if may_wait else lambda: 0.0
        self._start_time = time.monotonic()
        self._next_observation = self._start_time + OBSERVE_SECONDS
        self._skip_polls_until = -math.inf
        self._min_poll_interval = POLL_SECONDS if may_wait else 0.0
        scheduler_type = EliminationScheduler if uses_elimination(settings.members) else AdaptiveScheduler
        self._scheduler = scheduler_type(member_states, settings, clock, self._cpu_clock)

    def run_to_completion(self) -> RunResult:
        try:
            self._run_search()
            if not self._scheduler.evaluation_count:
                notes = " ".join(
                    f"{state.name}: {state.member.note}" for state in self._scheduler.member_states
                )
                raise InsufficientMemoryError(
                    f"No member fits in {self._settings.max_megabytes:,} MB. {notes}"
                )
            return self._build_result(self._get_stop_reason())
        finally:
            for state in self._scheduler.member_states:
                state.member.release_memory()

    def _run_search(self) -> None:
        self._scheduler.run()

    def _create_member_state(self, name: str) -> MemberState:
        """Create the member `name` with its own random stream, so that other members do not affect its draws."""
        target = self._sign * min(self._optimal_score, self._stop_score)
        objective = create_objective(self._problem, target=target, cancel_flag=self._cancel_flag)
        seed = [zlib.crc32(name.encode()), self._seed]
        context = create_context(self._problem, objective, self._work_counter, seed)
        return MemberState(name, MEMBERS[name].create_member(context), context)

    def _poll_termination(self) -> float:
        """Raise `RunOver` on timeout or cancellation, or return the seconds of work until the next poll.

        Kernels call this through the work counter. It also calls `observe` when that is due.
        """
        if (now := time.monotonic()) < self._skip_polls_until:
            return POLL_SECONDS
        if not self._scheduler.evaluation_count:
            return 0.0
        seconds_left = self._get_remaining_seconds()
        self._has_timed_out = seconds_left <= 0
        if self._cancel_flag[0] or self._has_timed_out:
            raise RunOver
        if self._observe is not None and now >= self._next_observation and not self._is_run_finished():
            with self._cpu_clock.pause_timing():
                self._observe(self._build_result(None))
            self._next_observation = time.monotonic() + OBSERVE_SECONDS
        # Every call of a Python fitness polls, and reading the CPU clock would double the cost of a fast one.
        self._skip_polls_until = now + min(self._min_poll_interval, seconds_left)
        return min(POLL_SECONDS * self._compute_work_rate(now), seconds_left)

    def _is_run_finished(self) -> bool:
        """Return whether the last evaluation ended the run, so that a snapshot would duplicate the result."""
        return (
            self._scheduler.winner.context.best_score >= min(self._optimal_score, self._stop_score)
            or self._scheduler.evaluation_count == self._settings.max_evaluations
        )

    def _should_skip_poll(self) -> bool:
        """Return whether the limits were checked so recently that `_poll_termination` would skip them."""
        return time.monotonic() < self._skip_polls_until

    def _compute_work_rate(self, now: float) -> float:
        """Return work-clock seconds per wall-clock second, to keep polls frequent under a slow fitness."""
        if not self._problem.has_unknown_cost:
            return 1.0
        charged_seconds = (
            1e-9 * self._problem.nanoseconds_per_bit * self._problem.length * self._scheduler.evaluation_count
        )
        return charged_seconds / max(now - self._start_time, charged_seconds / _MAX_POLL_INTERVAL_FACTOR)

    def _get_remaining_seconds(self) -> float:
        limit = self._settings.max_seconds
        return (
            math.inf
            if limit is None
            else limit - self._scheduler.get_elapsed_seconds() - self._get_idle_seconds()
        )

    def _get_stop_reason(self) -> str:
        best_score = self._scheduler.winner.context.best_score
        reasons = {
            "optimum": best_score >= self._optimal_score,
            "target": best_score >= self._stop_score,
            "exhausted": self._scheduler.is_search_space_exhausted,
            "evaluations": self._scheduler.evaluation_count == self._settings.max_evaluations,
            "memory": self._scheduler.has_no_live_members,
            "seconds": self._has_timed_out,
        }
        return next((reason for reason, is_met in reasons.items() if is_met), "cancelled")

    def _build_result(self, stop_reason: str | None) -> RunResult:
        scheduler, winner = self._scheduler, self._scheduler.winner
        timeline, linkage = scheduler.build_timeline(), _truncate_linkage(winner.member.linkage)
        return {
            "seed": self._seed,
            "best": self._sign * winner.context.best_score,
            "solution": self._format_solution(winner.context.evaluator.objective.best_genome),
            "solved": winner.context.best_score >= self._optimal_score,
            "stop": stop_reason,
            "evaluations": scheduler.evaluation_count,
            "cpu_seconds": math.fsum(state.cpu_seconds for state in scheduler.member_states),
            "clock_seconds": scheduler.seconds,
            "winner": winner.name,
            "first_slice": scheduler.first_slice,
            "members": [state.build_result() for state in scheduler.member_states],
            "timeline": timeline,
            "linkage": self._hiding.reveal_linkage(linkage) if self._hiding else linkage,
        }

    def _format_solution(self, genome: Words) -> str:
        solution = format_genome(genome, self._problem.length)
        return self._hiding.reveal_solution(solution) if self._hiding else solution


def _truncate_linkage(linkage: Linkage) -> list[list[int]]:
    """Return the leading groups of `linkage` that total at most `MAX_LINKAGE_POSITIONS` positions."""
    groups = list(linkage)
    totals = accumulate(map(len, groups))
    return [
        list(group) for group, total in zip(groups, totals, strict=True) if total <= MAX_LINKAGE_POSITIONS
    ]
