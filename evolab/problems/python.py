"""A user's Python or Numba function as a problem."""

import contextlib
import math
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numba.extending import is_jitted
from numpy.typing import NDArray

from evolab.arrays import Integers, Reals
from evolab.errors import EvolabError, InputError, check_integer
from evolab.kernels.bits import ONE, Words, word
from evolab.kernels.callback import Callback, invoke_callback
from evolab.kernels.compile import INTEGERS, Kernel, kernel, subroutine
from evolab.problems.archive import update_archive
from evolab.problems.options import MAX_LENGTH
from evolab.problems.problem import FITNESS_SIGNATURE, Problem

FitnessFunction = Callable[[NDArray[np.int64]], Any]

_NOMINAL_NANOSECONDS = 10_000
"""The cost of one call on the work clock, regardless of its real duration."""
_ADDRESS, _LENGTH = range(2)
_INTEGER_DTYPE = np.dtype(np.int64)
_NON_NUMERIC_TYPES = (str, bytes, np.complexfloating)


class InvalidFitnessError(EvolabError):
    """The fitness returned something other than a finite number."""

    def __init__(self, result: object, bits: Integers) -> None:
        value = _convert_to_float(result)
        advice = "Give a string that is not allowed a poor but finite value."
        super().__init__(
            f"The fitness returned {reprlib.repr(result) if value is None else value} for the string "
            f"{''.join(map(str, bits))}. {'It must return one number.' if value is None else advice}"
        )


@subroutine
def _unpack_genome(genome: Words, length: int) -> Integers:
    bits = np.empty(length, np.int64)
    for index in range(len(genome)):
        chunk = bits[64 * index : 64 * index + 64]
        packed = genome[index]
        for offset in range(word(len(chunk))):
            chunk[offset] = (packed >> offset) & ONE
    return bits


@kernel(FITNESS_SIGNATURE, allocates=True)
def _call_python_fitness(genome: Words, integers: Integers, reals: Reals) -> float:
    value = float(invoke_callback(integers[_ADDRESS], _unpack_genome(genome, integers[_LENGTH])))
    update_archive(genome, value, integers, reals)
    return value


def build_python_problem(function: FitnessFunction, bits: int, *, maximise: bool = True) -> Problem:
    """Return the problem of optimising `function`.

    An exception from `function` ends the run and propagates, as does InvalidFitnessError for a result that is not
    a finite number.

    Args:
        function: The fitness. Each call receives a new int64 array of 0 and 1.
        bits: The length of that array.
        maximise: Whether higher values are better.

    Raises:
        InputError: `function` is not callable or Numba cannot compile it, or `bits` is out of range.
    """
    if not callable(function):
        raise InputError(f"The fitness must be a function of an array of 0 and 1, not {function!r}.")
    length = check_integer("bits", bits, 1, MAX_LENGTH)
    is_compiled = is_jitted(function) and not getattr(function, "targetoptions", {}).get("forceobj")
    callback = None if is_compiled else Callback(_wrap_with_validation(function))
    return Problem(
        length,
        maximise,
        None,
        _compile_fitness_kernel(function) if is_compiled else _call_python_fitness,
        np.array([callback.address if callback else 0, length], np.int64),
        nanoseconds_per_bit=_NOMINAL_NANOSECONDS / length,
        callback=callback,
        has_unknown_cost=is_compiled,
        user_defined=True,
    )


def _wrap_with_validation(function: FitnessFunction) -> Callable[[bytearray], float]:
    def evaluate_and_validate(bits: bytearray) -> float:
        result = function(np.frombuffer(bits[:], _INTEGER_DTYPE))  # A copy: the error needs the original.
        value = _convert_to_float(result)
        if value is None or not math.isfinite(value):
            raise InvalidFitnessError(result, np.frombuffer(bits, _INTEGER_DTYPE))
        return value

    return evaluate_and_validate


def _compile_fitness_kernel(function: Any) -> Kernel:
    """Return a kernel that calls the Numba `function` directly.

    It is not cached, since a cache would not detect changes to `function`.
    """

    def call_numba_fitness(genome: Words, integers: Integers, reals: Reals) -> float:
        value = float(function(_unpack_genome(genome, integers[_LENGTH])))
        if not math.isfinite(value):
            raise InvalidFitnessError(value, _unpack_genome(genome, integers[_LENGTH]))
        update_archive(genome, value, integers, reals)
        return value

    fitness = Kernel(call_numba_fitness, FITNESS_SIGNATURE, allocates=True, cached=False)
    try:
        # Compiled as a callee, it would inherit error_model="numpy" and not raise on division by zero.
        with contextlib.suppress(RuntimeError):  # It has explicit signatures.
            function.compile((INTEGERS,))
        fitness.dispatcher  # noqa: B018  Compile now, before timing starts.
    except NumbaError as error:
        raise InputError(
            f"Numba cannot compile the fitness as a function from an int64 array to one number: {error}"
        ) from None
    return fitness


def _convert_to_float(result: Any) -> float | None:
    """Return `result` as a float, or None if it is text, complex, a non-scalar array or not convertible."""
    if isinstance(result, _NON_NUMERIC_TYPES) or getattr(result, "ndim", 0) > 0:
        return None
    try:
        return float(result)
    except OverflowError:
        return math.inf if result > 0 else -math.inf
    except TypeError, ValueError:
        return None
