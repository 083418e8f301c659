"""The self-adjusting (1+(λ,λ)) genetic algorithm of Doerr, Doerr and Ebel, with restarts."""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from evolab.algorithms.evaluator import EVALUATOR, Evaluator, assess
from evolab.algorithms.ga_variation import sample_mutation_mask
from evolab.algorithms.member import Context, Member
from evolab.algorithms.single import CURRENT, SingleString, move_to
from evolab.arrays import Reals
from evolab.kernels.bits import Words, copy_words, count_ones, flip, make_last_word_mask, word
from evolab.kernels.compile import REALS, WORDS, inline, kernel
from evolab.kernels.matrix import INDICES, Indices
from evolab.kernels.meter import CALL, DRAW, TRIAL, WORD, spend
from evolab.kernels.random import Random, draw_without_replacement, random_unit, randomise

_DECREASE_FACTOR = 1.5
_INCREASE_FACTOR = math.sqrt(math.sqrt(_DECREASE_FACTOR))
_MUTANTS_PER_STEP = 100


class _Workspace(NamedTuple):
    candidate: Words
    best_candidate: Words
    """The best candidate of the current iteration."""
    order: Indices
    """A permutation of all bit positions."""
    flip_positions: Indices
    """The positions flipped in the best mutant."""


_WORKSPACE = types.NamedTuple((WORDS, WORDS, INDICES, INDICES), _Workspace)


def new_member(context: Context) -> Member:
    return LambdaLambda(context)


class LambdaLambda(SingleString):
    """The (1+(λ,λ)) GA member, which adapts λ by the one-fifth success rule."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        order = np.arange(context.length, dtype=np.uint32)
        self._workspace = _Workspace(self.genome.copy(), self.genome.copy(), order, order.copy())
        self.mutation_strength = math.inf
        """λ. A value of at least the genome length triggers a restart."""

    def step(self) -> bool:
        context = self._context
        self.mutation_strength = _run_iterations(
            context.evaluator,
            context.random,
            self._workspace,
            self.genome,
            self.scores,
            self.mutation_strength,
        )
        return True


@kernel(types.float64(EVALUATOR, WORDS, _WORKSPACE, WORDS, REALS, types.float64))
def _run_iterations(
    evaluator: Evaluator,
    random: Random,
    workspace: _Workspace,
    genome: Words,
    scores: Reals,
    mutation_strength: float,
) -> float:
    """Run whole iterations until at least `_MUTANTS_PER_STEP` mutants are evaluated. Return the new λ."""
    length, total_mutants = len(workspace.order), 0
    while total_mutants < _MUTANTS_PER_STEP:
        if mutation_strength >= length:
            randomise(random, genome, length)
            move_to(scores, assess(evaluator, genome))
            mutation_strength = 1.0
        offspring_count = int(mutation_strength + 0.5)
        flip_positions = workspace.flip_positions[
            : _sample_positive_binomial(random, workspace.candidate, length, mutation_strength / length)
        ]
        score = _find_best_mutant(evaluator, random, workspace, genome, flip_positions, offspring_count)
        score = _find_best_child(
            evaluator,
            random,
            workspace,
            genome,
            flip_positions,
            offspring_count,
            1 / mutation_strength,
            score,
        )
        mutation_strength = (
            max(1.0, mutation_strength / _DECREASE_FACTOR)
            if score > scores[CURRENT]
            else mutation_strength * _INCREASE_FACTOR
        )
        if score >= scores[CURRENT]:
            copy_words(workspace.best_candidate, genome)
            move_to(scores, score)
        total_mutants += offspring_count
        spend(evaluator.dials, TRIAL, 6 + 2 * offspring_count)
        spend(evaluator.dials, WORD, 4 * offspring_count * len(genome))
    spend(evaluator.dials, CALL, 3)
    return mutation_strength


@inline
def _sample_positive_binomial(random: Random, scratch: Words, length: int, rate: float) -> int:
    """Sample Binomial(`length`, `rate`), conditioned on a positive result."""
    ones = 0
    while not ones:
        sample_mutation_mask(random, scratch, rate)
        scratch[len(scratch) - 1] &= make_last_word_mask(length)
        for index in range(word(len(scratch))):
            ones += count_ones(scratch[index])
    return ones


@inline
def _find_best_mutant(
    evaluator: Evaluator,
    random: Random,
    workspace: _Workspace,
    genome: Words,
    flip_positions: Indices,
    mutant_count: int,
) -> float:
    """Return the best score of `mutant_count` mutants with `len(flip_positions)` flips each.

    The best mutant is written to `workspace.best_candidate`, and its flipped positions to `flip_positions`.
    """
    best_score = -math.inf
    for _ in range(mutant_count):
        copy_words(genome, workspace.candidate)
        for drawn_count in range(len(flip_positions)):
            flip(workspace.candidate, draw_without_replacement(random, workspace.order, drawn_count))
        spend(evaluator.dials, DRAW, 3 * len(flip_positions))
        score = assess(evaluator, workspace.candidate)
        if score > best_score:
            best_score = score
            copy_words(workspace.candidate, workspace.best_candidate)
            copy_words(workspace.order, flip_positions)
    return best_score


@inline
def _find_best_child(
    evaluator: Evaluator,
    random: Random,
    workspace: _Workspace,
    genome: Words,
    flip_positions: Indices,
    child_count: int,
    crossover_bias: float,
    best_score: float,
) -> float:
    """Return the best score among the best mutant and `child_count` children of it and `genome`.

    A child inherits each flip with probability `crossover_bias`. Ties favour the most flips. The best is written
    to `workspace.best_candidate`.
    """
    best_flip_count = len(flip_positions)
    for _ in range(child_count):
        copy_words(genome, workspace.candidate)
        flip_count = 0
        for position in flip_positions:
            if random_unit(random) < crossover_bias:
                flip(workspace.candidate, np.int64(position))  # type: ignore[arg-type]
                flip_count += 1
        spend(evaluator.dials, DRAW, 2 * len(flip_positions))
        if 0 < flip_count < len(flip_positions):
            score = assess(evaluator, workspace.candidate)
            if score > best_score or (score == best_score and flip_count > best_flip_count):
                best_score, best_flip_count = score, flip_count
                copy_words(workspace.candidate, workspace.best_candidate)
    return best_score
