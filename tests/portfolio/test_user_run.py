"""`evolab.solve` on a fitness that is noisy, has the wrong direction, raises or hangs."""

import itertools
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import evolab
from evolab.jobs.attempt import JobContext
from evolab.portfolio import watchdog
from evolab.portfolio.noise import select_candidate


class NoisyOneMax:
    def __init__(self, seed=0):
        self.call_count, self._random = 0, np.random.default_rng(seed)

    def __call__(self, bits):
        self.call_count += 1
        return bits.sum() + self._random.normal(0, 3)


@numba.njit
def compute_noisy_onemax(bits):
    return bits.sum() + np.random.normal(0, 3)  # noqa: NPY002  Numba cannot use a global Generator.


def create_failing_fitness(inject_failure, call_number=200):
    """Return a fitness that calls `inject_failure` from call `call_number` on, and the list of its return values."""
    values = []

    def compute_fitness(bits):
        if len(values) + 1 >= call_number:
            inject_failure()
        values.append(int(bits @ np.arange(len(bits))) % 97)
        return values[-1]

    return compute_fitness, values


def loop_forever():
    while True:
        pass


@pytest.fixture
def short_grace_period(monkeypatch):
    monkeypatch.setattr(watchdog, "MIN_GRACE_SECONDS", 0.3)
    monkeypatch.setattr(watchdog, "FIRST_CALL_GRACE_SECONDS", 0.3)


@pytest.mark.parametrize("members", ["default", "paper"])
def test_solve_with_noise_selects_a_good_string_and_estimates_its_value(members):
    fitness = NoisyOneMax()
    result = evolab.solve(fitness, 100, max_evaluations=20_000, members=members, clock="work")
    assert result.solution.sum() >= 97
    assert abs(result.best - result.solution.sum()) < 4 * result.standard_error < 0.5
    assert fitness.call_count == result.evaluations == result.members().evaluations.sum() == 20_000
    assert (result.stop, result.members().best.max()) == ("evaluations", result.best)


def test_solve_with_numba_noise_estimates_the_value_within_the_time_limit():
    """Numba's generator is per thread and so unseeded here: 6 standard errors fail twice in a billion."""
    result = evolab.solve(compute_noisy_onemax, 100, max_seconds=0.3, clock="work")
    assert abs(result.best - result.solution.sum()) < 6 * result.standard_error < 1
    assert (result.stop, result.summary["runs"][0]["clock_seconds"]) == ("seconds", pytest.approx(0.3, 0.01))


def test_solve_with_noise_over_many_runs_reports_an_unbiased_best():
    results = [
        evolab.solve(NoisyOneMax(seed), 3, max_evaluations=30, runs=10, seed=seed, clock="work")
        for seed in range(30)
    ]
    errors = [result.best - result.solution.sum() for result in results]
    assert abs(np.mean(errors)) < 1  # The highest of 10 estimates would be about 3 too high.


@pytest.mark.parametrize("bit_count", [1, 3, 10])
def test_solve_with_noise_on_few_bits_is_not_exhausted(bit_count):
    result = evolab.solve(NoisyOneMax(), bit_count, max_evaluations=4000, clock="work")
    assert (result.stop, result.evaluations) == ("evaluations", 4000)
    assert result.solution.sum() >= bit_count - (bit_count == 10)


@pytest.mark.parametrize("limit", [2, 3, 5, 16, 17, 33, 100])
def test_solve_with_noise_and_a_small_budget_stays_within_it(limit):
    fitness = NoisyOneMax()
    result = evolab.solve(fitness, 20, max_evaluations=limit)
    assert fitness.call_count == result.evaluations == limit
    assert "noise" in result.summary["runs"][0]


@pytest.mark.parametrize("members", ["default", "paper"])
@pytest.mark.parametrize(("target", "stop"), [(21, "evaluations"), (17, "target")])
def test_solve_with_noise_reaches_only_a_target_that_the_true_value_does(members, target, stop):
    result = evolab.solve(
        NoisyOneMax(), 20, target=target, max_evaluations=5000, members=members, clock="work"
    )
    assert (result.stop, result.solved) == (stop, result.solution.sum() >= target)


def test_solve_with_noise_minimises():
    result = evolab.solve(NoisyOneMax(), 20, maximise=False, max_evaluations=5000, clock="work")
    assert result.solution.sum() <= 1
    assert result.best == pytest.approx(result.solution.sum(), abs=0.6)


def test_solve_with_rounding_differences_is_deterministic():
    call_numbers = itertools.count()
    result = evolab.solve(lambda bits: 1 + bits.sum() + 1e-13 * (next(call_numbers) % 2), 5)
    assert (result.stop, result.standard_error) == ("exhausted", None)


def test_select_candidate_with_noisy_scores_finds_the_best_within_budget():
    fitness = NoisyOneMax()
    bit_strings = list(np.tri(16, dtype=np.uint8))
    selected = select_candidate(bit_strings, fitness, 1000, lambda: False)
    assert (selected.bits.sum(), fitness.call_count <= 1000) == (16, True)


@pytest.mark.parametrize(("maximise", "target", "advice"), [(True, 0, "add"), (False, 50, "remove")])
def test_solve_with_a_target_in_the_wrong_direction_is_rejected(maximise, target, advice):
    with pytest.raises(evolab.InputError, match=rf"{advice} --minimize \(maximise=False in Python\)"):
        evolab.solve(np.sum, 50, target=target, maximise=maximise)


def test_solve_with_a_target_that_half_of_all_strings_reach_succeeds():
    result = evolab.solve(np.sum, 50, target=26, runs=20)
    assert {run["stop"] for run in result.summary["runs"]} == {"target"}


@pytest.mark.parametrize("error_type", [KeyError, KeyboardInterrupt])
def test_solve_when_the_fitness_raises_attaches_partial_result(error_type):
    def inject_failure():
        raise error_type

    fitness, values = create_failing_fitness(inject_failure)
    with pytest.raises(error_type) as exception_info:
        evolab.solve(fitness, 40)
    result = exception_info.value.result
    assert (result.evaluations, result.best) == (199, max(values))
    assert result.solution @ np.arange(40) % 97 == result.best
    assert result.stop == ("failed" if error_type is KeyError else "cancelled")
    assert result.save()


def test_solve_when_the_first_call_raises_attaches_none():
    with pytest.raises(ZeroDivisionError) as exception_info:
        evolab.solve(lambda _: 1 / 0, 8)
    assert exception_info.value.result is None


def test_solve_of_a_built_in_problem_on_ctrl_c_attaches_partial_result(monkeypatch):
    original_save_progress = JobContext.save_progress
    interrupted = []

    def save_then_interrupt(context, job):
        original_save_progress(context, job)
        if "best" in job.stage and not interrupted:
            interrupted.append(True)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(JobContext, "save_progress", save_then_interrupt)
    with pytest.raises(KeyboardInterrupt) as exception_info:
        evolab.solve("nk:500", max_seconds=600)
    assert (len(exception_info.value.result.solution), exception_info.value.result.solved) == (500, False)


@pytest.mark.parametrize("hang", [lambda: time.sleep(600), loop_forever], ids=["sleeping", "spinning"])
@pytest.mark.parametrize("on_main_thread", [True, False])
def test_solve_when_a_call_hangs_ends_with_the_best_so_far(short_grace_period, hang, on_main_thread):
    fitness, values = create_failing_fitness(hang, 20)
    with ThreadPoolExecutor(1) as other_thread:
        arguments = {"fitness": fitness, "bits": 40, "max_seconds": 0.2, "clock": "work"}
        if on_main_thread:
            result = evolab.solve(**arguments)
        else:
            result = other_thread.submit(evolab.solve, **arguments).result()
    assert (result.stop, result.evaluations, result.best) == ("seconds", 19, max(values))


def test_solve_when_the_first_call_hangs_names_the_limit(short_grace_period):
    with pytest.raises(evolab.EvolabError, match=r"No call of the fitness returned .* 0\.1 s"):
        evolab.solve(lambda _: time.sleep(600), 8, max_seconds=0.1)


def test_solve_with_a_thread_bound_fitness_calls_it_on_the_callers_thread():
    connection, thread_count = sqlite3.connect(":memory:"), threading.active_count()
    result = evolab.solve(lambda bits: connection.execute("select ?", [int(bits.sum())]).fetchone()[0], 4)
    connection.close()
    assert result.best == 4
    assert threading.active_count() <= thread_count
