# /// script
# requires-python = "==3.14.*"
# dependencies = ["pygmo>=2.20"]
# ///
"""The pygmo subprocess of `ga.py`, separate because pygmo has no build for 3.15. It replies to each JSON line."""

import json
import sys
import time

import pygmo


def measure_nanoseconds(budget, population_size, crossover_rate, mutation_rate):
    """Return the CPU nanoseconds per evaluation of `sga`, which is real-coded and generational.

    It uses the default tournament size of 2, which is its fastest.
    """
    generations, evaluations, start_time = budget // population_size - 1, 0, time.thread_time()
    for seed in range(15):
        algorithm = pygmo.sga(generations, cr=crossover_rate, m=mutation_rate, seed=seed)
        population = pygmo.population(pygmo.rastrigin(10), population_size, seed=seed)
        evaluations += pygmo.algorithm(algorithm).evolve(population).problem.get_fevals()
    return (time.thread_time() - start_time) / evaluations * 1e9


if __name__ == "__main__":
    for line in sys.stdin:
        print(measure_nanoseconds(*json.loads(line)), flush=True)
