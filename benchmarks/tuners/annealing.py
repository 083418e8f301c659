"""Simulated annealing for the TSP, as a tuning target. The seed also determines the city coordinates."""

import numba
import numpy as np

from evolab.tuning.parameters import Integer, Real
from evolab.tuning.space import Space

STARTS, SCHEDULES = ["random", "nearest"], ["geometric", "linear", "hyperbolic"]
MOVES, RULES = ["swap", "insert", "reverse", "mixed"], ["metropolis", "threshold"]
SPACE = Space(
    {
        "start": STARTS,
        "temperature": Real(0.001, 10.0, log=True),
        "schedule": SCHEDULES,
        "last_share": Real(0.0001, 1.0, log=True, when={"schedule": ["geometric", "hyperbolic"]}),
        "cycles": Integer(1, 30, log=True),
        "move": MOVES,
        "reverse_share": Real(0.0, 1.0, when={"move": ["mixed"]}),
        "reach": (0.05, 1.0),
        "rule": RULES,
    }
)
_STEPS_PER_CITY = 120


def run_annealing(setting, city_count, seed):
    return _anneal(
        city_count,
        STARTS.index(setting["start"]),
        setting["temperature"],
        SCHEDULES.index(setting["schedule"]),
        setting.get("last_share", 0.0),
        setting["cycles"],
        MOVES.index(setting["move"]),
        setting.get("reverse_share", 0.0),
        setting["reach"],
        RULES.index(setting["rule"]),
        seed % 2**32,
    )


@numba.njit(cache=True)
def _anneal(
    city_count,
    start,
    initial_temperature,
    schedule,
    last_share,
    cycles,
    move,
    reverse_share,
    reach,
    rule,
    seed,
):
    np.random.seed(seed)
    coordinates = np.random.random(city_count) + 1j * np.random.random(city_count)
    distances = np.abs(coordinates.reshape(-1, 1) - coordinates)
    tour = np.arange(city_count + 1) % city_count
    for index in range(1, city_count if start == 1 else 0):
        nearest = index + np.argmin(distances[tour[index - 1]][tour[index:city_count]])
        tour[index], tour[nearest] = tour[nearest], tour[index]
    length = best = sum([distances[tour[index], tour[index + 1]] for index in range(city_count)])
    steps = _STEPS_PER_CITY * city_count
    for step in range(steps):
        phase = step * cycles / steps % 1
        if schedule == 0:
            temperature = initial_temperature * last_share**phase
        elif schedule == 1:
            temperature = initial_temperature * (1 - phase)
        else:
            temperature = initial_temperature / (1 + phase * (1 / last_share - 1))
        i = 1 + int(np.random.random() * (city_count - 1))
        j = (i + int(np.random.random() * reach * (city_count - 2))) % (city_count - 1) + 1
        i, j = min(i, j), max(i, j)
        kind = (2 if np.random.random() < reverse_share else 1) if move == 3 else move
        before, a, after_a, before_b, b, after = (
            tour[i - 1],
            tour[i],
            tour[i + 1],
            tour[j - 1],
            tour[j],
            tour[j + 1],
        )
        delta = distances[a, after] - distances[before, a] - distances[b, after]
        if kind == 1:
            delta += distances[before, after_a] + distances[b, a] - distances[a, after_a]
        else:
            delta += distances[before, b]
            if kind == 0 and j > i + 1:
                delta += (
                    distances[b, after_a]
                    + distances[before_b, a]
                    - distances[a, after_a]
                    - distances[before_b, b]
                )
        if delta > 0 and delta >= temperature * (1.0 if rule == 1 else -np.log(1 - np.random.random())):
            continue
        if kind == 0:
            tour[i], tour[j] = b, a
        elif kind == 1:
            for index in range(i, j):
                tour[index] = tour[index + 1]
            tour[j] = a
        else:
            for offset in range((j - i + 1) // 2):
                tour[i + offset], tour[j - offset] = tour[j - offset], tour[i + offset]
        length += delta
        best = min(best, length)
    return best
