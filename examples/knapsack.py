"""A knapsack, solved with no parameters to choose.

python examples/knapsack.py
evolab solve examples/knapsack.py:packed_value --bits 60 --members paper --max-seconds 2
"""

import numpy as np

import evolab

ITEMS = 60
generator = np.random.default_rng(1)
WEIGHTS = generator.integers(10, 100, ITEMS)
VALUES = WEIGHTS + generator.integers(0, 50, ITEMS)
CAPACITY = int(WEIGHTS.sum()) // 3


def packed_value(taken: np.ndarray) -> float:
    """An overfull knapsack scores below any that fits, and the less the fuller it is."""
    excess = taken @ WEIGHTS - CAPACITY
    return taken @ VALUES if excess <= 0 else -excess


def best_possible() -> int:
    """By dynamic programming. Your problem has no such answer: leave `target` out, and the limit ends the run."""
    best = np.zeros(CAPACITY + 1, int)
    for weight, value in zip(WEIGHTS, VALUES, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return int(best[-1])


if __name__ == "__main__":
    result = evolab.solve(
        packed_value,
        bits=ITEMS,
        members="paper",  # The default members often stop just short on a knapsack: see docs/solving.md.
        clock="work",  # The same run on any machine, however busy.
        target=best_possible(),
        max_evaluations=1_000_000,
    )
    print(f"Take the items {np.flatnonzero(result.solution).tolist()}.")
    print(f"They weigh {result.solution @ WEIGHTS} of {CAPACITY}.")
    print(f"They are worth {result.best:.0f}, and the best possible is {best_possible()}.")
    print(f"{result.winner} found them after {result.evaluations:,} evaluations.")
