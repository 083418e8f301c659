"""Differential evolution, as a tuning target. The seed also shifts the function's optimum."""

import numba
import numpy as np

from evolab.tuning.parameters import Categorical, Integer, Real
from evolab.tuning.space import Space

STRATEGIES = ["rand/1", "best/1", "rand/2", "current-to-best/1", "current-to-pbest/1"]
DITHERS, CROSSOVERS, REPAIRS = (
    ["none", "generation", "child"],
    ["binomial", "exponential"],
    ["clip", "halve", "redraw"],
)
FUNCTIONS = ["rastrigin", "rosenbrock", "griewank"]
SPACE = Space(
    {
        "population": Integer(6, 200, log=True),
        "strategy": STRATEGIES,
        "top_share": Real(0.02, 0.6, when={"strategy": ["current-to-pbest/1"]}),
        "weight": (0.05, 1.5),
        "dither": DITHERS,
        "dither_width": Real(0.0, 1.0, when={"dither": ["generation", "child"]}),
        "crossover": Categorical(CROSSOVERS),
        "crossover_rate": (0.0, 1.0),
        "repair": REPAIRS,
    }
)
_DIMENSIONS, _EVALUATIONS, _BOUND = 10, 2_000, 5.0


def run_differential_evolution(setting, function, seed):
    return _evolve(
        FUNCTIONS.index(function),
        setting["population"],
        STRATEGIES.index(setting["strategy"]),
        setting.get("top_share", 0.0),
        setting["weight"],
        DITHERS.index(setting["dither"]),
        setting.get("dither_width", 0.0),
        CROSSOVERS.index(setting["crossover"]),
        setting["crossover_rate"],
        REPAIRS.index(setting["repair"]),
        seed % 2**32,
    )


@numba.njit(cache=True)
def _evaluate_function(function, point, optimum):
    total, product = 0.0, 1.0
    for axis in range(_DIMENSIONS):
        x = point[axis] - optimum[axis]
        if function == 0:
            total += x * x + 10 - 10 * np.cos(2 * np.pi * x)
        elif function == 1 and axis:
            previous = point[axis - 1] - optimum[axis - 1]
            total += 100 * (x + 1 - (previous + 1) ** 2) ** 2 + previous**2
        elif function == 2:
            total += (100 * x) ** 2 / 4000
            product *= np.cos(100 * x / np.sqrt(axis + 1))
    return total + 1 - product


@numba.njit(cache=True)
def _draw_index(count):
    return int(np.random.random() * count)


@numba.njit(cache=True)
def _evolve(function, size, strategy, top_share, weight, dither, width, crossover, rate, repair, seed):
    np.random.seed(seed)
    optimum = np.random.uniform(-3, 3, _DIMENSIONS)
    points, costs = np.random.uniform(-_BOUND, _BOUND, (size, _DIMENSIONS)), np.empty(size)
    for member in range(size):
        costs[member] = _evaluate_function(function, points[member], optimum)
    child, donors, order, step = np.empty(_DIMENSIONS), np.arange(size), np.argsort(costs), weight
    for evaluation in range(_EVALUATIONS - size):
        parent = evaluation % size
        if parent == 0:
            order = np.argsort(costs)
        if dither == 2 or (dither == 1 and parent == 0):
            step = weight * (1 + width * (2 * np.random.random() - 1))
        for index in range(5 if strategy == 2 else 3):
            swap_index = index + _draw_index(size - index)
            donors[index], donors[swap_index] = donors[swap_index], donors[index]
        best_index = order[_draw_index(max(1.0, top_share * size))]
        base = (donors[2], best_index, donors[2], parent, parent)[strategy]
        first, length = _draw_index(_DIMENSIONS), 1
        while crossover == 1 and length < _DIMENSIONS and np.random.random() < rate:
            length += 1
        for axis in range(_DIMENSIONS):
            x = points[parent, axis]
            if (axis - first) % _DIMENSIONS < length or (crossover == 0 and np.random.random() < rate):
                mutant = points[base, axis] + step * (points[donors[0], axis] - points[donors[1], axis])
                if strategy == 2:
                    mutant += step * (points[donors[3], axis] - points[donors[4], axis])
                elif strategy >= 3:
                    mutant += step * (points[best_index, axis] - x)
                if abs(mutant) > _BOUND:
                    bound = np.sign(mutant) * _BOUND
                    mutant = (bound, (x + bound) / 2, _BOUND * (2 * np.random.random() - 1))[repair]
                x = mutant
            child[axis] = x
        cost = _evaluate_function(function, child, optimum)
        if cost <= costs[parent]:
            points[parent], costs[parent] = child, cost
    return costs.min()
