"""Fixed-point logarithms for model scores, as integer multiples of `LOG_UNIT`.

Math libraries differ in the last digit, and floating-point sums depend on their order, so ties between models
could break differently on another machine. Basic arithmetic and integer sums are reproducible.
"""

from numba import types

from evolab.arrays import Integers
from evolab.kernels.compile import INTEGERS, inline, kernel
from evolab.kernels.meter import STRING, spend

LOG_UNIT = 2.0**-26
_LOG_2 = 0.6931471805599453


@inline
def _compute_log(number: int) -> float:
    """Return ln(`number`) for `number` >= 1, by the series of 2·artanh((x − 1)/(x + 1)) near x = 1."""
    mantissa, exponent = float(number), 0
    while mantissa > 1.5:
        mantissa, exponent = mantissa / 2, exponent + 1
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for odd in range(21, 0, -2):
        series = series * ratio * ratio + 1 / odd
    return exponent * _LOG_2 + 2 * ratio * series


@inline
def compute_scaled_log(number: int, factor: float) -> int:
    """Return `factor` · ln(`number`), in multiples of `LOG_UNIT`."""
    return int(factor * _compute_log(number) / LOG_UNIT + 0.5)


@kernel(types.void(INTEGERS, INTEGERS))
def tabulate_k_log_k(table: Integers, counters: Integers) -> None:
    """Set `table[k]` to k·ln k, in multiples of `LOG_UNIT`."""
    for count in range(len(table)):
        table[count] = compute_scaled_log(max(count, 1), count)
        spend(counters, STRING, 2)


@kernel(types.void(INTEGERS, INTEGERS))
def tabulate_log_factorials(table: Integers, counters: Integers) -> None:
    """Set `table[k]` to ln k!, in multiples of `LOG_UNIT`."""
    total = 0
    for count in range(len(table)):
        total += compute_scaled_log(max(count, 1), 1.0)
        table[count] = total
        spend(counters, STRING, 2)
