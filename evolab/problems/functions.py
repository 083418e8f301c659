"""The five functions of Smit and Eiben's study. All are minimised."""

import math

from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words
from evolab.problems.gray import DIMENSIONS, GrayFunction, read_gene
from evolab.problems.problem import fitness_kernel


@fitness_kernel
def evaluate_ackley(genome: Words, layout: Integers, reals: Reals) -> float:
    square_sum = cosine_term = 0.0
    dimensions = layout[DIMENSIONS]
    for dimension in range(dimensions):
        x, cosine = read_gene(genome, layout, reals, dimension)
        square_sum += x * x
        cosine_term += cosine
    return 20 * (1 - math.exp(-0.2 * math.sqrt(square_sum / dimensions))) + (
        math.e - math.exp(cosine_term / dimensions)
    )


@fitness_kernel
def evaluate_griewank(genome: Words, layout: Integers, reals: Reals) -> float:
    square_sum, cosine_term = 0.0, 1.0
    for dimension in range(layout[DIMENSIONS]):
        x, cosine = read_gene(genome, layout, reals, dimension)
        square_sum += x * x
        cosine_term *= cosine
    return square_sum / 4000 + (1 - cosine_term)


@fitness_kernel
def evaluate_sphere(genome: Words, layout: Integers, reals: Reals) -> float:
    total = 0.0
    for dimension in range(layout[DIMENSIONS]):
        x, _ = read_gene(genome, layout, reals, dimension)
        total += x * x
    return total


@fitness_kernel
def evaluate_rastrigin(genome: Words, layout: Integers, reals: Reals) -> float:
    total = 0.0
    for dimension in range(layout[DIMENSIONS]):
        x, cosine = read_gene(genome, layout, reals, dimension)
        total += x * x + 10 * (1 - cosine)
    return total


@fitness_kernel
def evaluate_rosenbrock(genome: Words, layout: Integers, reals: Reals) -> float:
    total = 0.0
    x, _ = read_gene(genome, layout, reals, 0)
    for dimension in range(1, layout[DIMENSIONS]):
        next_x, _ = read_gene(genome, layout, reals, dimension)
        total += 100 * (next_x - x * x) ** 2 + (1 - x) ** 2
        x = next_x
    return total


FUNCTIONS = (
    GrayFunction(
        "ackley",
        "A funnel with many shallow dents.",
        evaluate_ackley,
        evaluation_budget=12_000,
        paper_domain=(-15.0, 30.0),
        textbook_bound=32.768,
        frequency=lambda dimension: 2 * math.pi,
        monotonic_threshold=lambda dimensions: 20 * (1 - math.exp(-0.1 / math.sqrt(dimensions))),
    ),
    GrayFunction(
        "griewank",
        "A wide bowl under ripples that tie the dimensions together.",
        evaluate_griewank,
        evaluation_budget=12_000,
        paper_domain=(-15.0, 30.0),
        textbook_bound=600.0,
        frequency=lambda dimension: 1 / math.sqrt(dimension),
        monotonic_threshold=lambda dimensions: (math.pi / 2) ** 2 / 4000,
    ),
    GrayFunction(
        "sphere",
        "A smooth bowl with one minimum.",
        evaluate_sphere,
        evaluation_budget=8_000,
        paper_domain=(-50.0, 100.0),
        textbook_bound=5.12,
        monotonic_threshold=lambda dimensions: math.inf,
    ),
    GrayFunction(
        "rastrigin",
        "A bowl covered in deep, regular pits.",
        evaluate_rastrigin,
        evaluation_budget=10_000,
        paper_domain=(-15.0, 30.0),
        textbook_bound=5.12,
        frequency=lambda dimension: 2 * math.pi,
        monotonic_threshold=lambda dimensions: 0.25,
    ),
    GrayFunction(
        "rosenbrock",
        "A narrow, curved valley.",
        evaluate_rosenbrock,
        evaluation_budget=12_000,
        paper_domain=(-15.0, 30.0),
        textbook_bound=2.048,
        optimum_coordinate=1.0,
        min_dimensions=2,
    ),
)
