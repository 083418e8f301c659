"""A user's Python function as a problem."""

import gc
import math
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from evolab.errors import EvolabError, InputError
from evolab.problems.objective import evaluate_bits
from evolab.problems.python import build_python_problem

BITS = np.array([1, 0, 1])


def test_python_fitness_mutated_argument_is_private_copy():
    arguments = []

    def fitness(bits):
        arguments.append(bits)
        bits *= 1000
        return sum(bits - 1)

    problem, bits = build_python_problem(fitness, 70), np.arange(70) % 2
    assert [evaluate_bits(problem, bits), evaluate_bits(problem, 0 * bits)] == [35_000 - 70, -70]
    assert arguments[0].tolist() == (1000 * bits).tolist()


@pytest.mark.parametrize("result", [1, True, np.True_, np.float32(1), np.array(1), Fraction(1), Decimal(1)])
def test_python_fitness_real_number_result_is_accepted(result):
    assert evaluate_bits(build_python_problem(lambda _: result, 3, maximise=False), BITS) == 1


@pytest.mark.parametrize("result", [None, "1", b"1", [1], (1,), np.ones(1), np.ones(3), 1j, np.complex128(1)])
def test_python_fitness_non_numeric_result_raises(result):
    with pytest.raises(EvolabError, match=r"for the string 101\. It must return one number"):
        evaluate_bits(build_python_problem(lambda _: result, 3), BITS)


@pytest.mark.parametrize("result", [math.nan, math.inf, -math.inf, 10**400], ids=lambda _: "")
def test_python_fitness_non_finite_result_raises(result):
    with pytest.raises(EvolabError, match=r"returned (nan|-?inf) for the string 101\..*finite"):
        evaluate_bits(build_python_problem(lambda _: result, 3), BITS)


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_python_fitness_exception_propagates(error):
    def fitness(_):
        raise error

    with pytest.raises(type(error)) as caught:
        evaluate_bits(build_python_problem(fitness, 3), BITS)
    assert caught.value is error


@pytest.mark.parametrize("arguments", [{"function": "f"}, {"bits": 0}, {"bits": 2.5}])
def test_build_python_problem_invalid_arguments_raises_input_error(arguments):
    with pytest.raises(InputError, match="must be"):
        build_python_problem(**{"function": sum, "bits": 3, **arguments})


def test_python_problems_on_many_threads_call_their_functions():
    problems = [build_python_problem(lambda _, number=number: number, 3) for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        values = pool.map(lambda problem: {evaluate_bits(problem, BITS) for _ in range(50)}, problems)
    assert list(values) == [{number} for number in range(8)]


def test_python_problem_garbage_collected_releases_function():
    def fitness(_):
        return 0

    reference = weakref.ref(fitness)
    evaluate_bits(build_python_problem(fitness, 3), BITS)
    del fitness
    gc.collect()
    assert reference() is None


def test_python_problem_in_new_process_compiles_nothing():
    evaluate_bits(build_python_problem(sum, 3), BITS)
    script = """
import numpy as np
from evolab.kernels.compile import listen_for_compilation
from evolab.problems.objective import evaluate_bits
from evolab.problems.python import build_python_problem
with listen_for_compilation(lambda: print("compiling")):
    print(evaluate_bits(build_python_problem(sum, 3), np.ones(3, int)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["3.0"]
