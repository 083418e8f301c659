"""Tune SciPy's differential evolution.

python examples/scipy_de.py
evolab tune --target examples/scipy_de.py:run --parameters examples/scipy_de.txt --budget 300 rastrigin rosenbrock
"""

from pathlib import Path

import numpy as np
from scipy.optimize import differential_evolution, rosen

DIMENSIONS, EVALUATIONS = 5, 500
PROBLEMS = {
    "sphere": lambda x: (x**2).sum(axis=0),
    "rastrigin": lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=0),
    "rosenbrock": rosen,
}


def run(parameters, problem, seed):
    """The lowest value of one run. Every setting gets the same number of evaluations."""
    return differential_evolution(
        PROBLEMS[problem],
        [(-5, 5)] * DIMENSIONS,
        maxiter=EVALUATIONS // (parameters["popsize"] * DIMENSIONS) - 1,
        rng=seed,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        **parameters,
    ).fun


if __name__ == "__main__":
    import evolab

    # SciPy's own mutation is drawn anew each generation, from 0.5 to 1. This is the middle of that.
    usual = {"strategy": "best1bin", "popsize": 15, "mutation": 0.75, "recombination": 0.7}
    result = evolab.tune(
        run,
        Path(__file__).with_suffix(".txt"),
        problems=["sphere", "rastrigin"],
        test_problems=["rosenbrock"],
        start={"the usual setting": usual},
        budget=300,
    )
    print(result)
