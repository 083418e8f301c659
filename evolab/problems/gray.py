"""Real-valued functions as bit-string problems: each dimension is one Gray-coded gene.

A fitness reads each gene as its coordinate x and the cosine of a multiple of x. Both come from a table
indexed by the gene's raw bits, or are computed when that table would not fit the processor's cache.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import types

from evolab.arrays import Integers, Reals
from evolab.errors import InputError
from evolab.kernels.bits import (
    Word,
    Words,
    compute_prefix_xor,
    extract_bits,
    make_low_mask,
    reverse_bits,
    word,
)
from evolab.kernels.compile import INTEGERS, REALS, Kernel, inline, kernel
from evolab.problems.objective import evaluate_bits
from evolab.problems.options import ProblemOptions
from evolab.problems.problem import Family, Problem

DIMENSIONS, GENE_BITS, TABLE_START, TABLE_STRIDE = range(4)
"""Indices into `Problem.integers`.

`Problem.reals` holds each gene's lower bound, width and frequency, then the table.
"""
MAX_TABLE_CELLS = 2**20


@dataclass(frozen=True)
class GrayFunction:
    """A real-valued benchmark function to minimise, with its domains and evaluation budget."""

    name: str
    description: str
    fitness: Kernel
    evaluation_budget: int
    paper_domain: tuple[float, float]
    textbook_bound: float
    frequency: Callable[[int], float] = lambda dimension: 0.0
    """Maps a 1-based dimension to the factor of x inside the cosine."""
    optimum_coordinate: float = 0.0
    min_dimensions: int = 1
    monotonic_threshold: Callable[[int], float] = lambda dimensions: 0.0
    """Below this value, the function increases with each coordinate's distance from the optimum."""

    @property
    def family(self) -> Family:
        options = ("suite", "dimensions", "gene_bits")
        return Family(
            self.name,
            self.name,
            self.description,
            False,
            options,
            self._compute_length,
            self._build_problem,
            self.evaluation_budget,
        )

    def _compute_length(self, name: str, options: ProblemOptions) -> int:
        if name != self.name:
            raise InputError(f"Write {self.name} without a size: its dimensions and gene bits are options.")
        if options.dimensions < self.min_dimensions:
            raise InputError(f"{self.name} needs at least {self.min_dimensions} dimensions.")
        return options.dimensions * options.gene_bits

    def _build_problem(self, name: str, options: ProblemOptions) -> Problem:
        lower_bounds, width = self._compute_domain(options)
        frequencies = [self.frequency(index + 1) for index in range(options.dimensions)]
        genes = np.column_stack([lower_bounds, np.full_like(lower_bounds, width), frequencies])
        problem = Problem(
            self._compute_length(name, options), False, None, self.fitness, *_encode_genes(genes, options)
        )
        # The grid rarely contains the continuous optimum. On a fine grid, the nearest point is optimal.
        grid_indices = np.rint(
            (self.optimum_coordinate - lower_bounds) / width * (2**options.gene_bits - 1)
        ).astype(np.int64)
        bits = ((grid_indices ^ grid_indices >> 1)[:, None] >> np.arange(options.gene_bits)[::-1]) & 1
        nearest_value = evaluate_bits(problem, bits.ravel())
        is_proven_optimal = nearest_value < self.monotonic_threshold(options.dimensions)
        return dataclasses.replace(problem, optimum=nearest_value if is_proven_optimal else None)

    def _compute_domain(self, options: ProblemOptions) -> tuple[Reals, float]:
        """Return each dimension's lower bound after any shift, and the width common to all dimensions."""
        bound = self.textbook_bound
        low, high = self.paper_domain if options.suite == "paper" else (-bound, bound)
        lower_bounds = np.full(options.dimensions, low)
        if options.suite == "shifted":
            uniform_values = (
                np.random.PCG64(options.instance).random_raw(options.dimensions) >> word(11)
            ) * 2.0**-53
            lower_bounds -= 0.8 * bound * (2 * uniform_values - 1) - self.optimum_coordinate
        return lower_bounds, high - low


def _encode_genes(genes: Reals, options: ProblemOptions) -> tuple[Integers, Reals]:
    """Return the problem's `integers` and `reals`, with a lookup table if it fits in `MAX_TABLE_CELLS`."""
    row_count = 1 if (genes == genes[0]).all() else len(genes)
    cell_count = row_count << options.gene_bits
    layout = np.array([options.dimensions, options.gene_bits, 0, 0], np.int64)
    if cell_count > MAX_TABLE_CELLS:
        return layout, genes.ravel()
    layout[TABLE_START] = genes.size
    layout[TABLE_STRIDE] = 0 if row_count == 1 else 2 << options.gene_bits
    reals = np.concatenate([genes.ravel(), np.empty(2 * cell_count)])
    _fill_lookup_table(layout, reals, row_count)
    return layout, reals


@kernel(types.void(INTEGERS, REALS, types.int64))
def _fill_lookup_table(layout: Integers, reals: Reals, row_count: int) -> None:
    for dimension in range(row_count):
        for gray_code in range(1 << layout[GENE_BITS]):
            table_index = _compute_table_index(layout, dimension, word(gray_code))
            reals[table_index], reals[table_index + word(1)] = _decode_gene(
                layout, reals, dimension, word(gray_code)
            )


@inline
def read_gene(genome: Words, layout: Integers, reals: Reals, dimension: int) -> tuple[float, float]:
    """Return the coordinate x of `dimension`, and cos(frequency · x)."""
    gray_code = extract_bits(genome, dimension * layout[GENE_BITS], layout[GENE_BITS])
    if layout[TABLE_START] == 0:
        return _decode_gene(layout, reals, dimension, gray_code)
    table_index = _compute_table_index(layout, dimension, gray_code)
    return float(reals[table_index]), float(reals[table_index + word(1)])


@inline
def _compute_table_index(layout: Integers, dimension: int, gray_code: Word) -> Word:
    return word(layout[TABLE_START] + dimension * layout[TABLE_STRIDE]) + word(2) * gray_code


@inline
def _decode_gene(layout: Integers, reals: Reals, dimension: int, gray_code: Word) -> tuple[float, float]:
    grid_index = reverse_bits(compute_prefix_xor(gray_code)) >> word(64 - layout[GENE_BITS])
    low, width, frequency = reals[3 * dimension], reals[3 * dimension + 1], reals[3 * dimension + 2]
    x = low + width * grid_index / make_low_mask(layout[GENE_BITS])
    return x, math.cos(frequency * x)
