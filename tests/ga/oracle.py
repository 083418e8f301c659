"""A straightforward reference implementation of the genetic algorithm, on unpacked bits."""

import numpy as np


def run_reference_ga(cost, length, setting, budget, rng):
    """Return the lowest cost so far after each evaluation. Ties rank the newer individual first."""
    costs = []

    def evaluate_individual(bits):
        costs.append(cost(bits))
        return costs[-1], -len(costs), bits

    def select_parent():
        entrants = rng.permutation(len(population))[: setting.tournament_size]
        return min((population[index] for index in entrants), key=lambda member: member[:2])[2]

    def create_child():
        bits = select_parent().copy()
        if rng.random() < setting.crossover_rate:
            parents, side = (bits.copy(), select_parent()), 0
            cuts = sorted(rng.permutation(length - 1)[: setting.crossover_points] + 1)
            for start, end in zip([0, *cuts], [*cuts, length], strict=True):
                bits[start:end] = parents[side][start:end]
                side = 1 - side
        return bits ^ (rng.random(length) < setting.mutation_rate)

    population = [
        evaluate_individual(rng.integers(0, 2, length)) for _ in range(min(setting.population_size, budget))
    ]
    while len(costs) < budget:
        children = [
            evaluate_individual(create_child())
            for _ in range(min(setting.offspring_size, budget - len(costs)))
        ]
        population.sort(key=lambda member: member[:2])
        population = population[: max(0, len(population) - len(children))] + children
    return np.minimum.accumulate(costs)
