"""Population doubling, with a fake algorithm whose population means are scripted."""

import math
from collections import Counter

import numpy as np
import pytest

from evolab.algorithms.member import is_less_or_close
from evolab.algorithms.population_doubling import STAGNATION_LIMIT, Doubling
from evolab.problems.objective import BEST, EVALUATIONS
from tests.members.factories import create_member_context

CONVERGED = None


def run_doubling(script, steps, initial_size=4, max_bytes=math.inf):
    """Return the population size of each step, and the member.

    `script(size, generation)` returns a mean or CONVERGED.
    """
    context, stepped_sizes, generations = create_member_context("onemax:64"), [], Counter()
    context.max_bytes, objective = max_bytes, context.evaluator.objective
    objective.scores[BEST] = 1e9

    class ScriptedAlgorithm:
        def __init__(self, capacity, allocate):
            self.buffer = allocate((capacity,), np.uint8)

        def run_generation(self, population):
            assert population.size <= len(self.buffer)
            stepped_sizes.append(population.size)
            generations[population.size] += 1
            objective.counts[EVALUATIONS] += population.size // 2
            mean = script(population.size, generations[population.size])
            if mean is CONVERGED:
                population.genomes[:] = 0
            population.scores[:] = mean or 0

    member = Doubling(context, initial_size, ScriptedAlgorithm)
    while len(stepped_sizes) < steps and member.step():
        pass
    return stepped_sizes, member


def compute_inverse_size(size, _):
    return 1 / size


def test_doubling_every_fourth_generation_steps_next_larger_population():
    stepped_sizes, member = run_doubling(compute_inverse_size, 4 * 21 + 1)
    assert stepped_sizes == (([4] * 4 + [8]) * 4 + [16]) * 4 + [32]
    assert (member.largest_population, member.best_mean_score) == (32, 1 / 4)


def test_doubling_initial_size_below_four_uses_four():
    assert run_doubling(compute_inverse_size, 1, initial_size=1)[0] == [4]


def test_doubling_converged_population_is_dropped():
    stepped_sizes, _ = run_doubling(
        lambda size, generation: CONVERGED if (size, generation) == (4, 2) else 1 / size, 8
    )
    assert stepped_sizes == [4, 4, 8, 8, 8, 8, 16, 8]


def test_doubling_dropped_slot_above_active_one_still_counts_generations():
    stepped_sizes, _ = run_doubling(lambda size, _: CONVERGED if size == 8 else 1 / size, 18)
    assert stepped_sizes == [4] * 4 + [8] + [4] * 12 + [16]


def test_doubling_equal_mean_and_evaluations_drops_smaller_population():
    # Size 4 has used 12 evaluations after four generations, as has size 8 after one.
    stepped_sizes, _ = run_doubling(lambda size, _: 1190.7, 10)
    assert stepped_sizes == [4, 4, 4, 4, 8, 8, 8, 8, 16, 16]


def test_doubling_smaller_population_with_fewer_evaluations_is_retained():
    # Size 5 uses 5 + 4·2 evaluations against 10 + 5. It is dropped only at 5 + 8·2 against 10 + 2·5.
    stepped_sizes, _ = run_doubling(lambda size, _: size, 12, initial_size=5)
    assert stepped_sizes == [5] * 4 + [10] + [5] * 4 + [10, 10, 10]


def test_doubling_dominated_population_drops_intermediate_populations():
    stepped_sizes, _ = run_doubling(lambda size, _: {4: 2, 8: 1, 16: 2}.get(size, 0), 24)
    assert stepped_sizes[20:] == [16] * 4


def test_doubling_declining_mean_retains_best_mean_score():
    assert run_doubling(lambda _, generation: -abs(generation - 2) - 1, 4)[1].best_mean_score == -1


def test_doubling_memory_limit_continues_existing_populations():
    stepped_sizes, member = run_doubling(
        lambda size, generation: generation / size, 400, max_bytes=(4 + 8) * 16 + 8
    )
    assert stepped_sizes == ([4] * 4 + [8]) * 80
    assert member.note.startswith("Stopped doubling for memory: a population of 16 needs")


def test_doubling_memory_limit_and_stagnation_stops():
    stepped_sizes, member = run_doubling(compute_inverse_size, 1000, max_bytes=100)
    assert stepped_sizes == [4] * (STAGNATION_LIMIT + 1)
    assert not member.step()


def test_doubling_first_population_too_large_never_steps():
    stepped_sizes, member = run_doubling(compute_inverse_size, 10, max_bytes=10)
    assert (stepped_sizes, member.largest_population) == ([], 0)
    assert member.note.startswith("Sat out")


def test_doubling_memory_error_stops_with_note():
    def build_algorithm(_, allocate):
        if allocate is np.zeros:
            raise MemoryError

    member = Doubling(create_member_context("onemax:8"), 4, build_algorithm)
    assert not member.step()
    assert "refused" in member.note


@pytest.mark.parametrize(
    ("mean", "other", "expected"),
    [(1, 1, True), (1 + 1e-10, 1, True), (1 + 1e-8, 1, False), (-1, -1 - 1e-10, True), (0, -math.inf, False)],
)
def test_is_less_or_close_within_tolerance_is_true(mean, other, expected):
    assert is_less_or_close(mean, other) is expected
