"""Tune a genetic algorithm written with DEAP. It needs `pip install deap`.

python examples/deap_ga.py
evolab tune --target examples/deap_ga.py:run --parameters examples/deap_ga.txt --maximize --budget 300 onemax trap
"""

import random

from deap import algorithms, base, tools

BITS, EVALUATIONS = 40, 600
PROBLEMS = {
    "onemax": sum,
    "leadingones": lambda bits: [*bits, 0].index(0),
    "trap": lambda bits: sum((3, 2, 1, 0, 4)[sum(bits[at : at + 4])] for at in range(0, BITS, 4)),
}


class Fitness(base.Fitness):
    weights = (1.0,)


class Individual(list):
    """A plain class can be sent to another process, where one from `creator.create` would be missing."""

    def __init__(self, bits):
        super().__init__(bits)
        self.fitness = Fitness()


def run(parameters, problem, seed):
    """The best fitness of one run. Every setting gets the same number of evaluations."""
    random.seed(seed)
    toolbox = base.Toolbox()
    toolbox.register("clone", Individual)
    toolbox.register("evaluate", lambda bits: (PROBLEMS[problem](bits),))
    toolbox.register("select", tools.selTournament, tournsize=parameters["tournament"])
    toolbox.register("mutate", tools.mutFlipBit, indpb=parameters["flip_rate"])
    if parameters["crossover"] == "uniform":
        toolbox.register("mate", tools.cxUniform, indpb=parameters["swap_rate"])
    else:
        toolbox.register("mate", tools.cxTwoPoint)

    size, best = parameters["population"], tools.HallOfFame(1)
    population = [Individual(random.choices((0, 1), k=BITS)) for _ in range(size)]
    algorithms.eaSimple(
        population, toolbox, 0.9, 1.0, EVALUATIONS // size - 1, halloffame=best, verbose=False
    )
    return best[0].fitness.values[0]


if __name__ == "__main__":
    import evolab

    space = {
        "population": evolab.Integer(4, 100, log=True),
        "tournament": (2, 10),
        "flip_rate": evolab.Real(0.001, 0.3, log=True),
        "crossover": ["two-point", "uniform"],
        "swap_rate": evolab.Real(0.1, 0.5, when={"crossover": ["uniform"]}),
    }
    usual = {"population": 50, "tournament": 3, "flip_rate": 0.05, "crossover": "two-point"}
    result = evolab.tune(
        run,
        space,
        problems=["onemax", "trap"],
        test_problems=["leadingones"],
        start={"the usual setting": usual},
        maximise=True,
        budget=240,
        processes=2,
    )
    print(result)
    print(f"The dashboard shows it as job {result.save('My DEAP GA')}.")
