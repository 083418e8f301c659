"""A run on a user's fitness, which may be noisy, have the wrong direction, raise or hang."""

import contextlib
import dataclasses
import functools
import math
import threading
from collections.abc import Callable
from typing import override

import numpy as np

from evolab.algorithms.evaluator import RunOver, create_evaluator
from evolab.algorithms.population import evaluate_genomes
from evolab.arrays import Integers
from evolab.errors import CancelledError, EvolabError, InputError
from evolab.formatting import format_count, format_fitness
from evolab.kernels.bits import pack_bits, unpack_bits
from evolab.kernels.meter import TOTAL_WORK, WorkCounter
from evolab.portfolio.adaptive_scheduler import AdaptiveScheduler
from evolab.portfolio.daemon_executor import DaemonExecutor
from evolab.portfolio.noise import (
    MIN_TARGET_SAMPLES,
    Bits,
    ScoreEstimate,
    propose_candidates,
    select_candidate,
)
from evolab.portfolio.result import RunResult
from evolab.portfolio.run import POLL_SECONDS, PortfolioRun, load_kernels
from evolab.portfolio.settings import PORTFOLIOS, PortfolioSettings, with_default_limit
from evolab.portfolio.watchdog import CallTimeoutError, Progress, Watchdog, interrupt_thread
from evolab.problems.archive import attach_archive, read_archive
from evolab.problems.objective import BEST, EVALUATIONS, TARGET, create_objective, evaluate_bits
from evolab.problems.problem import Problem

NOISE_MEMBER = "umda"
"""Added to the default members under noise. They retain overestimated scores; its model averages noise out."""
NOISE_TOLERANCE = 1e-9
"""The maximum relative difference between two values of one string that counts as rounding error."""
_FIRST_CHECKPOINT, _CHECKPOINT_FACTOR, _NOISY_CHECKPOINT_FACTOR = 16, 8, 2
_CONFIRMATION_REPEATS = 4
"""The number of equal re-evaluations of the best string that are required before the run stops early."""
_DIRECTION_SAMPLES = 10
_FINAL_SHARE, _MAX_FINAL_BUDGET = 0.2, 30_000
_CHECKPOINT_SHARE, _MIN_CHECKPOINT_BUDGET, _MAX_CHECKPOINT_BUDGET = 0.1, 8, 3_000
_SELECTION_SHARE = 2 / 3
"""The share of a re-evaluation budget that selects a string. The rest estimates its score."""
_MIN_REPLACEMENT_SAMPLES = 10


class FitnessTimeoutError(EvolabError):
    """No fitness call returned within the time limit, so the run has no result."""


def run_user_fitness(
    problem: Problem,
    settings: PortfolioSettings,
    seed: int,
    *,
    cancel_flag: Integers | None = None,
    observe: Callable[[RunResult], None] | None = None,
    executor: DaemonExecutor | None = None,
) -> RunResult:
    """Run the portfolio on a problem from `build_python_problem`, with noise detection and call timeouts.

    Before an exception propagates, `observe` gets the partial result.

    The fitness is called on `executor`'s thread. Without one, a Python fitness is called on this thread
    unless that would leave no way to enforce the time limit.
    """
    load_kernels(settings.members)
    if _admits_noise_member(settings):
        load_kernels((NOISE_MEMBER,))
    evaluate_genomes.dispatcher, problem.fitness.dispatcher  # noqa: B018  Compile before the clock starts.
    settings = with_default_limit(settings, None)
    cancel_flag = np.zeros(1, np.int64) if cancel_flag is None else cancel_flag
    arguments = (problem, settings, seed, cancel_flag, observe)
    if executor is None and problem.callback is not None:
        if settings.max_seconds is None:
            return _UserRun(*arguments).complete_safely(_UserRun.run_to_completion)
        if threading.current_thread() is threading.main_thread():
            return _UserRun(*arguments).complete_safely(_UserRun.complete_on_main_thread)
    with contextlib.nullcontext(executor) if executor else DaemonExecutor() as daemon_executor:
        # The clocks belong to the thread that creates the run. An earlier run's call may still block it.
        run = _call_with_timeout(
            lambda: _UserRun(*arguments), settings.max_seconds, cancel_flag, daemon_executor
        )
        return run.complete_safely(lambda run: run.complete_on_executor(daemon_executor))


def evaluate_solution(
    problem: Problem,
    solution: str,
    timeout_seconds: float | None,
    cancel_flag: Integers,
    executor: DaemonExecutor,
) -> float:
    """Call the fitness once on `executor`, outside any run. `solution` is in the user's variables."""
    untransformed_problem = dataclasses.replace(problem, hiding_seed=None)
    bits = np.frombuffer(solution.encode(), np.uint8) & 1
    return _call_with_timeout(
        functools.partial(evaluate_bits, untransformed_problem, bits), timeout_seconds, cancel_flag, executor
    )


def _call_with_timeout[T](
    task: Callable[[], T], timeout_seconds: float | None, cancel_flag: Integers, executor: DaemonExecutor
) -> T:
    """Return the result of `task` on `executor`. Raise FitnessTimeoutError or CancelledError if it hangs."""
    progress = Progress(0, 0, timeout_seconds or math.inf)
    try:
        return Watchdog(lambda: progress, cancel_flag).wait_for(executor.submit(task))
    except CallTimeoutError:
        raise _create_timeout_error(timeout_seconds, cancel_flag) from None


def _admits_noise_member(settings: PortfolioSettings) -> bool:
    return settings.members == PORTFOLIOS["default"]


def _create_timeout_error(timeout_seconds: float | None, cancel_flag: Integers) -> EvolabError:
    if cancel_flag[0]:
        return CancelledError("The run was cancelled before any call of the fitness returned.")
    return FitnessTimeoutError(
        f"No call of the fitness returned within the time limit of {timeout_seconds:g} s. "
        "If one call takes that long, raise --max-seconds (max_seconds in Python)."
    )


class _UserRun(PortfolioRun):
    """A `PortfolioRun` that also checks for noise and a wrong direction, and survives a hanging fitness call.

    The checks run in the work counter's callback, between two evaluations of a member. Their evaluations and time are
    charged to that member, and so count towards the run's limits.
    """

    def __init__(
        self,
        problem: Problem,
        settings: PortfolioSettings,
        seed: int,
        cancel_flag: Integers,
        observe: Callable[[RunResult], None] | None,
    ) -> None:
        self._repeat_work_counter = WorkCounter(lambda: 1.0)
        evaluator = create_evaluator(problem, create_objective(problem), self._repeat_work_counter.counters)
        self._repeat_evaluator = evaluator._replace(polls_every_evaluation=False)
        self._repeat_count, self._repeat_seconds = 0, 0.0
        self._seconds_per_repeat: float | None = None
        self._confirmed_score, self._confirmation_count = -math.inf, 0
        self._estimate: ScoreEstimate | None = None
        """The string to report and its scores. None until noise is detected."""
        self._checkpoint = _FIRST_CHECKPOINT
        self._final_stage_started = self._target_confirmed = self._call_abandoned = False
        self._poll_count = self._next_full_poll = 0
        self._last_seconds_left = settings.max_seconds or math.inf
        super().__init__(attach_archive(problem), settings, seed, cancel_flag, observe)
        self._target_score = self._stop_score
        self._scheduler.confirm_exhaustion = self._confirm_exhaustion

    def complete_safely(self, complete: Callable[[_UserRun], RunResult]) -> RunResult:
        """Return `complete(self)`, or the partial result if a call times out."""
        try:
            return complete(self)
        except CallTimeoutError:
            self._call_abandoned = True
            if not self._scheduler.evaluation_count:
                raise _create_timeout_error(self._settings.max_seconds, self._cancel_flag) from None
            self._cpu_clock.freeze_reading()
            return self._build_result("cancelled" if self._cancel_flag[0] else "seconds") | {
                "call_abandoned": True
            }
        except BaseException as error:
            if self._observe is not None and self._scheduler.evaluation_count:
                self._cpu_clock.freeze_reading()
                self._observe(
                    self._build_result("cancelled" if isinstance(error, KeyboardInterrupt) else "failed")
                )
            raise

    def complete_on_main_thread(self) -> RunResult:
        with Watchdog(self._get_progress, self._cancel_flag).watch_main_thread():
            return self.run_to_completion()

    def complete_on_executor(self, executor: DaemonExecutor) -> RunResult:
        watchdog, future = (
            Watchdog(self._get_progress, self._cancel_flag),
            executor.submit(self.run_to_completion),
        )
        try:
            return watchdog.wait_for(future)
        except KeyboardInterrupt:
            self._cancel_flag[0] = 1
            with contextlib.suppress(CallTimeoutError, Exception):
                watchdog.wait_for(future)
            raise
        finally:
            if not future.done():
                self._call_abandoned = True
                interrupt_thread(executor.thread)

    def _get_progress(self) -> Progress:
        return Progress(self._scheduler.evaluation_count, self._poll_count, self._last_seconds_left)

    @override
    def _run_search(self) -> None:
        super()._run_search()
        if self._scheduler.has_no_live_members and self._scheduler.evaluation_count:
            with contextlib.suppress(RunOver):
                self._run_final_stage()

    @override
    def _poll_termination(self) -> float:
        self._poll_count += 1
        if self._call_abandoned:
            raise RunOver
        # Every evaluation of a Python fitness polls, so no checkpoint passes before `_next_full_poll`.
        if (
            self._poll_count < self._next_full_poll
            and self._should_skip_poll()
            and not self._has_hit_target()
        ):
            return POLL_SECONDS
        if not self._scheduler.evaluation_count:
            return 0.0
        self._run_due_checks()
        if self._scheduler.evaluation_count == self._settings.max_evaluations:
            raise RunOver  # The member would check its limit only after one more evaluation.
        seconds = super()._poll_termination()
        self._last_seconds_left = self._get_remaining_seconds()
        reserved_repeats = 1 if self._final_stage_started else max(1, self._compute_final_budget())
        evaluations, seconds_until_reserve = self._compute_distance_to(reserved_repeats)
        evaluations = min(evaluations, self._checkpoint - self._scheduler.evaluation_count)
        self._next_full_poll = self._poll_count + max(1, int(evaluations))
        evaluation_seconds = (evaluations - 0.5) * self._repeat_evaluator.evaluation_picoseconds / 1e12
        return max(0.0, min(seconds, evaluation_seconds, seconds_until_reserve))

    def _has_hit_target(self) -> bool:
        return (
            self._stop_score < math.inf
            and self._scheduler.active_member.context.best_score >= self._stop_score
        )

    def _run_due_checks(self) -> None:
        if self._seconds_per_repeat is None:
            self._seconds_per_repeat = max(self._get_elapsed_seconds(), 1e-6)
            self._check_direction()
        if self._has_hit_target():
            self._detect_noise(_CONFIRMATION_REPEATS)
            if self._estimate is None:
                raise RunOver
        if min(self._compute_distance_to(self._compute_final_budget())) <= 0:
            self._run_final_stage()
        if min(self._compute_distance_to(1)) <= 0:
            self._detect_noise(1)
        if self._scheduler.evaluation_count >= self._checkpoint:
            self._run_checkpoint()

    def _check_direction(self) -> None:
        """Raise InputError if the first string exceeds the target and further random strings all reach it."""
        objective = self._scheduler.active_member.context.evaluator.objective
        scores = [float(objective.scores[BEST])]
        if scores[0] <= self._stop_score:
            return
        random = np.random.default_rng(self._seed)
        with contextlib.suppress(RunOver):
            while len(scores) < _DIRECTION_SAMPLES and scores[-1] >= self._stop_score:
                bits = random.integers(2, size=self._problem.length, dtype=np.uint8)
                scores.append(self._evaluate_uncached(bits))
                if scores[-1] > objective.scores[BEST]:
                    objective.scores[BEST], objective.best_genome[:] = scores[-1], pack_bits(bits)
        if scores[-1] < self._stop_score:
            return
        if self._problem.maximise:
            direction, advice = "maximised", "To seek the lowest value, add --minimize"
        else:
            direction, advice = "minimised", "To seek the highest value, remove --minimize"
        raise InputError(
            f"The fitness is {direction}, and every random string tried already reaches the target "
            f"{format_fitness(self._sign * self._stop_score)} ({format_count(len(scores), 'string')}, the worst at "
            f"{format_fitness(self._sign * min(scores))}). {advice} (maximise=False in Python). "
            "If the direction is right, set a stricter target."
        )

    def _confirm_exhaustion(self) -> bool:
        """Return whether the fitness is deterministic, so that an exhausted search space ends the run."""
        self._detect_noise(_CONFIRMATION_REPEATS)
        return self._estimate is None

    def _detect_noise(self, repeat_count: int) -> None:
        """Evaluate the best string until it has repeated its score `repeat_count` times, or gives another."""
        context = self._scheduler.winner.context
        if context.best_score != self._confirmed_score:
            self._confirmed_score, self._confirmation_count = context.best_score, 0
        while self._estimate is None and self._confirmation_count < repeat_count:
            bits = unpack_bits(context.evaluator.objective.best_genome, self._problem.length)
            score = self._evaluate_uncached(bits)
            self._confirmation_count += 1
            if not math.isclose(score, context.best_score, rel_tol=NOISE_TOLERANCE):
                self._estimate = ScoreEstimate(bits, [score], selection_score=context.best_score)
                self._enter_noisy_mode()

    def _enter_noisy_mode(self) -> None:
        """Disable the cache and the stop on a single score, and add `NOISE_MEMBER` to the default portfolio."""
        scheduler = self._scheduler
        self._checkpoint = _NOISY_CHECKPOINT_FACTOR * scheduler.evaluation_count
        self._stop_score = math.inf
        scheduler.disable_cache()
        if isinstance(scheduler, AdaptiveScheduler) and _admits_noise_member(self._settings):
            scheduler.add_noise_member(self._create_member_state(NOISE_MEMBER))
        for state in scheduler.member_states:
            state.context.evaluator.objective.scores[TARGET] = math.inf

    def _run_checkpoint(self) -> None:
        """Test for noise or, once it is detected, update the estimate for the target check and for an early stop."""
        evaluations = self._scheduler.evaluation_count
        if self._estimate is None:
            self._checkpoint = _CHECKPOINT_FACTOR * evaluations
            self._detect_noise(1)
            return
        self._checkpoint = _NOISY_CHECKPOINT_FACTOR * evaluations
        elapsed_repeats = self._count_repeats(evaluations, self._get_elapsed_seconds())
        spare_repeats = self._count_repeats_left() - self._compute_final_budget()
        budget = int(min(_CHECKPOINT_SHARE * elapsed_repeats, spare_repeats, _MAX_CHECKPOINT_BUDGET))
        if budget >= _MIN_CHECKPOINT_BUDGET and not self._final_stage_started:
            self._select_and_estimate(budget)

    def _run_final_stage(self) -> None:
        """Test for noise and, if it is present, spend the remaining budget on selection and estimation. Runs once."""
        if self._final_stage_started:
            return
        self._final_stage_started = True
        self._detect_noise(2)
        if self._estimate is not None:
            self._select_and_estimate(int(min(self._count_repeats_left(), _MAX_FINAL_BUDGET)))

    def _select_and_estimate(self, budget: int) -> None:
        """Select a string and estimate its score in `budget` evaluations. Raise `RunOver` if it reaches the target."""
        previous_estimate = estimate = self._estimate
        assert previous_estimate is not None
        assert estimate is not None
        final_evaluation_count = self._scheduler.evaluation_count + budget
        selection_budget = int(_SELECTION_SHARE * budget)
        if selection_budget >= 2:
            bit_strings = propose_candidates(
                previous_estimate.bits, read_archive(self._problem), selection_budget
            )
            reserved_seconds = (1 - _SELECTION_SHARE) / 2 * self._get_remaining_seconds()
            selected = select_candidate(
                bit_strings,
                self._evaluate_uncached,
                selection_budget,
                lambda: self._get_remaining_seconds() < reserved_seconds,
            )
            estimate = ScoreEstimate(selected.bits, selection_score=selected.mean)
        while self._scheduler.evaluation_count < final_evaluation_count or (
            len(estimate.scores) < MIN_TARGET_SAMPLES and estimate.mean >= self._target_score
        ):
            try:
                estimate.scores.append(self._evaluate_uncached(estimate.bits))
            except RunOver:
                self._target_confirmed = estimate.exceeds_significantly(self._target_score)
                raise
            if len(estimate.scores) >= min(len(previous_estimate.scores), _MIN_REPLACEMENT_SAMPLES):
                self._estimate = estimate
        if estimate.scores:
            self._estimate = estimate
        if estimate.exceeds_significantly(self._target_score):
            self._target_confirmed = True
            raise RunOver

    def _evaluate_uncached(self, bits: Bits) -> float:
        """Return a new score of `bits`, bypassing the cache. Raise `RunOver` instead if a limit is reached."""
        if self._call_abandoned or self._scheduler.evaluation_count == self._settings.max_evaluations:
            raise RunOver
        super()._poll_termination()
        self._last_seconds_left = self._get_remaining_seconds()
        scores, start = np.empty(1), self._get_elapsed_seconds()
        evaluate_genomes(self._repeat_evaluator, pack_bits(bits)[np.newaxis], scores)
        self._scheduler.active_member.context.evaluator.objective.counts[EVALUATIONS] += 1
        self._work_counter.counters[TOTAL_WORK] += self._repeat_evaluator.evaluation_picoseconds
        self._repeat_count += 1
        self._repeat_seconds += self._get_elapsed_seconds() - start
        self._seconds_per_repeat = max(self._repeat_seconds / self._repeat_count, 1e-6)
        return float(scores[0])

    def _get_elapsed_seconds(self) -> float:
        return self._scheduler.get_elapsed_seconds() + self._get_idle_seconds()

    def _count_repeats(self, evaluations: float, seconds: float) -> float:
        """Return how many repeats fit in `evaluations` and, if the run has a time limit, in `seconds`."""
        if self._settings.max_seconds is None or self._seconds_per_repeat is None:
            return evaluations
        return min(evaluations, seconds / self._seconds_per_repeat)

    def _count_repeats_left(self) -> float:
        return self._count_repeats(*self._compute_distance_to(0))

    def _compute_final_budget(self) -> int:
        limits = (self._settings.max_evaluations or math.inf, self._settings.max_seconds or math.inf)
        return int(min(_FINAL_SHARE * self._count_repeats(*limits), _MAX_FINAL_BUDGET))

    def _compute_distance_to(self, reserve: int) -> tuple[float, float]:
        """Return the evaluations and the seconds until the limits leave room for only `reserve` repeats."""
        evaluations_left = (self._settings.max_evaluations or math.inf) - self._scheduler.evaluation_count
        return evaluations_left - reserve, self._get_remaining_seconds() - reserve * (
            self._seconds_per_repeat or 0.0
        )

    @override
    def _get_stop_reason(self) -> str:
        return "target" if self._target_confirmed else super()._get_stop_reason()

    @override
    def _build_result(self, stop_reason: str | None) -> RunResult:
        result = super()._build_result(stop_reason)
        if (estimate := self._estimate) is None:
            return result
        result["best"] = self._sign * estimate.mean
        result["solution"] = self._format_solution(pack_bits(estimate.bits))
        result["noise"] = {
            "sample_count": len(estimate.scores),
            "standard_error": estimate.standard_error,
            "selection_value": self._sign * estimate.selection_score,
        }
        for member in result["members"]:
            member["best"] = result["best"] if member["name"] == result["winner"] else None
        return result
