"""Factories and helpers for the tests of portfolio members."""

import numpy as np

from evolab.algorithms.member import create_context
from evolab.algorithms.population import Population
from evolab.algorithms.selection import TournamentSelection
from evolab.kernels.bits import count_words, pack_bits, unpack_bits
from evolab.kernels.meter import WorkCounter
from evolab.problems.objective import create_objective
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import build_problem


def create_member_context(name, seed=0, **options):
    problem = build_problem(name, ProblemOptions(**options))
    return create_context(problem, create_objective(problem), WorkCounter(lambda: 1.0), [seed])


def pack_rows(rows):
    return np.array([pack_bits(np.asarray(row, np.uint8)) for row in rows])


def unpack_genomes(genomes, length):
    return np.array([unpack_bits(genome, length) for genome in genomes], int)


def build_population(rows, scores):
    population = Population(len(rows[0]), len(rows), np.zeros)
    population.genomes[:], population.scores[:] = pack_rows(rows), scores
    return population


def expand_parents(parents, length):
    return np.repeat(unpack_genomes(parents.genomes, length), parents.weights, axis=0)


def generate_linked_rows(length, size, seed):
    """Return bit rows in which most bits are noisy functions of one or two others, and some are constant."""
    random = np.random.default_rng(seed)
    rows = (random.random((size, length)) < random.uniform(0.2, 0.8, length)).astype(int)
    for bit in range(1, length):
        first, second = rows[:, random.integers(bit, size=2)].T
        rule = (first, first & second, first | second, rows[:, bit], 0 * first)[random.integers(5)]
        rows[:, bit] = rule ^ (random.random(size) < random.uniform(0.01, 0.2) * rule.any())
    return rows[:, random.permutation(length)]


def fit_model(model_type, rows, seed=0):
    """Return a model fitted to parents selected from `rows`, and those parents.

    The model is first fitted to other rows, to expose stale state.
    """
    size, length = rows.shape
    context = create_member_context(f"onemax:{length}", seed)
    model, selection = (
        model_type(context, 2 * size, np.zeros),
        TournamentSelection(context, 2 * size, np.zeros),
    )
    for training_rows in (generate_linked_rows(length, 2 * size, seed + 1000), rows):
        parents = selection.select_parents(
            build_population(training_rows, np.random.default_rng(seed).random(len(training_rows)))
        )
        model.fit(parents)
    return model, parents


def sample_model(model, parents, length, count):
    children = np.full((count, count_words(length)), 0, np.uint64)
    model.sample(parents, children)
    assert (children == pack_rows(unpack_genomes(children, length))).all(), "Spare bits must be 0."
    return unpack_genomes(children, length)
