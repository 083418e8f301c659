import itertools
import math

import numpy as np
import pytest

from evolab.errors import InputError
from evolab.problems.objective import evaluate_bits
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import build_problem

FORMULAS = {
    "ackley": lambda x: (
        20 + math.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))
    ),
    "griewank": lambda x: 1 + np.sum(x**2) / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1)))),
    "sphere": lambda x: np.sum(x**2),
    "rastrigin": lambda x: 10 * len(x) + np.sum(x**2 - 10 * np.cos(2 * np.pi * x)),
    "rosenbrock": lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2),
}
BOUNDS = {"ackley": 32.768, "griewank": 600, "sphere": 5.12, "rastrigin": 5.12, "rosenbrock": 2.048}


def decode_coordinates(bits, gene_bits, low, high):
    steps = [int("".join(map(str, np.cumsum(gene) % 2)), 2) for gene in bits.reshape(-1, gene_bits)]
    return low + (high - low) * np.array(steps) / (2**gene_bits - 1)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("suite", ["paper", "textbook", "shifted"])
@pytest.mark.parametrize(("dimensions", "gene_bits"), [(10, 15), (2, 2), (7, 16), (100, 15), (3, 52)])
def test_gray_function_random_bits_match_formula(name, suite, dimensions, gene_bits):
    bound = BOUNDS[name]
    low, high = ((-50, 100) if name == "sphere" else (-15, 30)) if suite == "paper" else (-bound, bound)
    shift = 0
    if suite == "shifted":
        optimum = np.random.Generator(np.random.PCG64(4)).uniform(-0.8 * bound, 0.8 * bound, dimensions)
        shift = optimum - (name == "rosenbrock")
    problem = build_problem(name, ProblemOptions(suite, dimensions, gene_bits, instance=4))
    for bits in np.random.default_rng(0).integers(0, 2, (5, dimensions * gene_bits)):
        assert evaluate_bits(problem, bits) == pytest.approx(
            FORMULAS[name](decode_coordinates(bits, gene_bits, low, high) - shift), rel=1e-9
        )


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("suite", ["paper", "textbook", "shifted"])
def test_gray_function_optimum_matches_exhaustive_search(name, suite):
    dimensions = 2 if name == "rosenbrock" else 1
    for gene_bits in (4 // dimensions, 10 // dimensions):
        problem = build_problem(name, ProblemOptions(suite, dimensions, gene_bits))
        best = min(
            evaluate_bits(problem, np.array(bits))
            for bits in itertools.product((0, 1), repeat=problem.length)
        )
        assert problem.optimum is None or problem.optimum == pytest.approx(best, rel=1e-12)


def test_sphere_paper_suite_has_nonzero_grid_optimum():
    assert build_problem("sphere").optimum == pytest.approx(2.3284e-05, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("rastrigan", {}, "Did you mean rastrigin"),
        ("sphere:150", {}, "without a size"),
        ("rosenbrock", {"dimensions": 1}, "at least 2 dimensions"),
        ("sphere", {"gene_bits": 53}, "gene_bits must be a whole number from 2 to 52"),
        ("sphere", {"dimensions": math.nan}, "dimensions must be a whole number"),
        ("sphere", {"suite": "cec"}, "paper, textbook, shifted"),
    ],
)
def test_build_problem_invalid_name_or_options_raises_input_error(name, options, message):
    with pytest.raises(InputError, match=message):
        build_problem(name, ProblemOptions(**options))
