"""Operation counters for kernels. They drive the work clock and make long kernels interruptible.

After each interval of work, `spend` calls a Python poll callback. The callback stops a kernel by raising an
exception, so kernels need no cancellation checks.
"""

from collections.abc import Callable

import numpy as np

from evolab.arrays import Integers
from evolab.kernels.callback import Callback, invoke_callback
from evolab.kernels.compile import inline

OPERATION_PICOSECONDS = {
    "call": 1_500_000,  # One call from Python into a kernel.
    "evaluation": 1,  # Counted in picoseconds, since each problem has its own cost.
    "string": 14_000,  # One genome in a tournament or a replacement.
    "word": 140,  # One word in a vectorised loop.
    "draw": 820,  # One random draw, and the memory access that it selects.
    "distance": 120,  # One word of a Hamming distance.
    "row": 970,  # One genome in a listing or sorting pass.
    "tally": 690,  # Four words of a genome in `count_weighted_ones`.
    "cell": 400,  # One increment of a histogram cell.
    "lookup": 430,  # One table lookup.
    "node": 47_000,  # The bookkeeping for one model node.
    "trial": 8_000,  # One sampled change to a genome, applied or skipped.
    "recall": 15_000,  # One lookup in the evaluation cache.
    "pair": 3_000,  # One pair of bits in learning a linkage tree.
}
"""The cost of each operation type, as fitted by `benchmarks/portfolio_weights.py`."""
(
    CALL,
    EVALUATION,
    STRING,
    WORD,
    DRAW,
    DISTANCE,
    ROW,
    BIT_COUNT,
    CELL,
    LOOKUP,
    NODE,
    TRIAL,
    CACHE_LOOKUP,
    PAIR,
) = range(len(OPERATION_PICOSECONDS))
"""Indices into `WorkCounter.counters`, one per operation type."""
TOTAL_WORK, NEXT_POLL, POLL_CALLBACK_ADDRESS = range(
    len(OPERATION_PICOSECONDS), len(OPERATION_PICOSECONDS) + 3
)

_WEIGHTS = np.array(list(OPERATION_PICOSECONDS.values()))


class WorkCounter:
    """The operation counters of one member, and their poll callback."""

    def __init__(self, poll_callback: Callable[[], float]) -> None:
        """`poll_callback` is called at the first operation, and returns the work seconds until its next call."""
        self._poll_callback = Callback(lambda _: poll_callback())
        self.counters = np.zeros(POLL_CALLBACK_ADDRESS + 1, np.int64)
        self.counters[POLL_CALLBACK_ADDRESS] = self._poll_callback.address

    def get_work_seconds(self) -> float:
        return int(self.counters[TOTAL_WORK]) / 1e12


@inline
def spend(counters: Integers, operation: int, count: int) -> None:
    """Add `count` operations of type `operation` to `counters`, and call the poll callback if it is due."""
    counters[operation] += count
    counters[TOTAL_WORK] += _WEIGHTS[operation] * count
    if counters[TOTAL_WORK] >= counters[NEXT_POLL]:
        counters[NEXT_POLL] = counters[TOTAL_WORK] + int(
            1e12 * invoke_callback(counters[POLL_CALLBACK_ADDRESS], counters)
        )
