"""The genetic algorithm against pygmo's C++ `sga` and the same algorithm in DEAP, and on two threads.

    uv run python benchmarks/ga.py

All run the seven published settings on the 10-dimensional Rastrigin, and are compared by the CPU time that one
thread takes for an evaluation. Each figure is the minimum of several interleaved repetitions.
"""

import functools
import json
import math
import operator
import random
import subprocess
import time
from pathlib import Path

import numpy as np
from deap import base, creator, tools

from evolab import published
from evolab.algorithms.ga import run_ga
from evolab.algorithms.ga_setting import make_setting
from evolab.experiments.ga_executor import ThreadExecutor
from evolab.problems.registry import build_problem

EVALUATION_BUDGET, REPETITIONS = 10_000, 5
SETTINGS = {name: make_setting(values) for name, values in published.get_settings().items()}
RASTRIGIN = build_problem("rastrigin")

creator.create("Cost", base.Fitness, weights=(-1.0,))
creator.create("Bits", list, fitness=creator.Cost)


def run_evolab(setting):
    return run_ga(RASTRIGIN, setting, range(100), [EVALUATION_BUDGET]).evaluation_counts.sum()


def measure_pygmo(process, setting):
    request = [EVALUATION_BUDGET, setting.population_size, setting.crossover_rate, setting.mutation_rate]
    print(json.dumps(request), file=process.stdin, flush=True)
    return float(process.stdout.readline())


def evaluate_rastrigin(bits):
    total = 0.0
    for start in range(0, 150, 15):
        step = parity = 0
        for bit in bits[start : start + 15]:
            parity ^= bit
            step = 2 * step + parity
        x = -15 + 45 * step / 32767
        total += 10 + x * x - 10 * math.cos(2 * math.pi * x)
    return (total,)


def run_deap(setting, lean=False):
    """Run the genetic algorithm in DEAP, and return the evaluation count.

    DEAP has no n-point crossover and no tournament without replacement, so both are implemented here. As in
    DEAP's algorithms, a child starts as `toolbox.clone` of its parent, and tournaments compare fitnesses. With
    `lean`, plain lists are copied instead, and ranks are drawn from a sorted population.
    """
    toolbox = base.Toolbox()

    def evaluate_individual(individual):
        individual.fitness.values = evaluate_rastrigin(individual)
        return individual

    def select_parent():
        size = min(setting.tournament_size, len(population))
        if not lean:
            return max(random.sample(population, size), key=operator.attrgetter("fitness"))
        return population[0 if size == len(population) else min(random.sample(range(len(population)), size))]

    def create_child():
        bits = creator.Bits(select_parent()) if lean else toolbox.clone(select_parent())
        if random.random() < setting.crossover_rate:
            other, cuts = (
                select_parent(),
                [*sorted(random.sample(range(1, 150), setting.crossover_points)), 150],
            )
            for start, end in zip(cuts[::2], cuts[1::2], strict=False):
                bits[start:end] = other[start:end]
        return evaluate_individual(tools.mutFlipBit(bits, setting.mutation_rate)[0])

    random.seed(0)
    population = [
        evaluate_individual(creator.Bits(random.choices((0, 1), k=150)))
        for _ in range(setting.population_size)
    ]
    evaluation_count = len(population)
    while evaluation_count < EVALUATION_BUDGET:
        population = tools.selBest(population, len(population))
        children = [
            create_child() for _ in range(min(setting.offspring_size, EVALUATION_BUDGET - evaluation_count))
        ]
        population = children + population[: max(0, len(population) - len(children))]
        evaluation_count += len(children)
    return evaluation_count


def measure_nanoseconds(run_algorithm, setting):
    """Return the CPU nanoseconds per evaluation of `run_algorithm(setting)`."""
    start_time = time.thread_time()
    evaluations = run_algorithm(setting)
    return (time.thread_time() - start_time) / evaluations * 1e9


def compare_with_peers(pygmo):
    peers = {
        "pygmo": functools.partial(measure_pygmo, pygmo),
        "DEAP": functools.partial(measure_nanoseconds, run_deap),
        "lean DEAP": functools.partial(measure_nanoseconds, functools.partial(run_deap, lean=True)),
    }
    print(f"{'ns an evaluation':24}{'evolab':>8}" + "".join(f"{peer:>22}" for peer in peers))
    measurements = functools.partial(measure_nanoseconds, run_evolab), *peers.values()
    rows = {
        name: np.min([[measure(setting) for measure in measurements] for _ in range(REPETITIONS)], axis=0)
        for name, setting in SETTINGS.items()
    }
    for name, (evolab_time, *peer_times) in (
        rows | {"all seven": np.mean(list(rows.values()), axis=0)}
    ).items():
        print(
            f"{name:24}{evolab_time:8.1f}"
            + "".join(f"{peer:12,.0f}{peer / evolab_time:9,.1f}x" for peer in peer_times)
        )


def compare_thread_counts():
    def measure_seconds(threads):
        with ThreadExecutor(threads) as executor:
            start_time = time.perf_counter()
            for setting in SETTINGS.values():
                executor.run([RASTRIGIN], setting, np.arange(400)[None], [[EVALUATION_BUDGET]])
            return time.perf_counter() - start_time

    one_thread_seconds, two_thread_seconds = np.min(
        [[measure_seconds(1), measure_seconds(2)] for _ in range(REPETITIONS)], axis=0
    )
    print(f"Two threads are {one_thread_seconds / two_thread_seconds:.2f} times as fast as one.")


if __name__ == "__main__":
    run_evolab(SETTINGS["generalist"])
    command = ["uv", "run", "--quiet", Path(__file__).with_name("pygmo_peer.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as pygmo:
        compare_with_peers(pygmo)
    compare_thread_counts()
