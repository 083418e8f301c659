"""The genetic algorithm tuned by Smit and Eiben."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import types

from evolab.algorithms.ga_population import (
    RankedPopulation,
    build_tournament_distribution,
    create_population,
    evict_worst,
    insert_child,
)
from evolab.algorithms.ga_setting import GaSetting
from evolab.algorithms.ga_variation import (
    apply_crossover,
    genomes_differ,
    sample_cut_points,
    sample_mutation_mask,
)
from evolab.arrays import Integers, Reals
from evolab.kernels.bits import Words, make_last_word_mask, word
from evolab.kernels.compile import INTEGERS, inline, kernel, subroutine
from evolab.kernels.discrete import DiscreteDistribution, sample_outcome
from evolab.kernels.random import Random, random_unit, randomise, set_seed
from evolab.problems.objective import (
    BEST,
    EVALUATIONS,
    LIMIT,
    OBJECTIVE,
    Objective,
    create_objective,
    evaluate_genome,
    should_terminate,
)
from evolab.problems.problem import FITNESS, Fitness, Problem


class GaRunResults(NamedTuple):
    """The results of a batch of runs, with one row per run."""

    curves: Reals
    """Each run's best value so far at each checkpoint. The last checkpoint is the budget."""
    evaluation_counts: Integers

    @property
    def best_values(self) -> Reals:
        return self.curves[..., -1]


def run_ga(
    problem: Problem,
    setting: GaSetting,
    seeds: Sequence[int] | Integers,
    checkpoints: Sequence[int] | Integers,
    cancel_flag: Integers | None = None,
) -> GaRunResults:
    """Run the genetic algorithm once per seed.

    Args:
        problem: The problem to optimise.
        setting: The algorithm's parameters.
        seeds: One seed per run.
        checkpoints: Increasing evaluation counts at which to record the best value. The last is the budget.
        cancel_flag: A one-element array that another thread sets to stop the runs.

    Returns:
        The best-so-far curve and evaluation count of each run.
    """
    objective = create_objective(problem, max_evaluations=checkpoints[-1], cancel_flag=cancel_flag)
    results = GaRunResults(np.empty((len(seeds), len(checkpoints))), np.empty(len(seeds), np.int64))
    _run_batch(
        problem.fitness.dispatcher,
        objective,
        setting,
        np.asarray(seeds, np.int64),
        np.asarray(checkpoints, np.int64),
        *results,
    )
    return results


class _Workspace(NamedTuple):
    """Buffers reused by all runs of a batch."""

    random: Random
    population: RankedPopulation
    children: Words
    """A row for each child."""
    cut_mask: Words
    mutation_masks: Words
    """Presampled mutation masks of the next children, concatenated."""
    initial_rank_distribution: DiscreteDistribution
    grown_rank_distribution: DiscreteDistribution
    """Used after the population has grown because offspring_size > population_size."""


_SETTING = types.NamedTuple(
    (types.int64, types.int64, types.float64, types.int64, types.float64, types.int64), GaSetting
)


@kernel(
    types.void(FITNESS, OBJECTIVE, _SETTING, INTEGERS, INTEGERS, types.float64[:, ::1], INTEGERS),
    allocates=True,
)
def _run_batch(
    fitness: Fitness,
    objective: Objective,
    setting: GaSetting,
    seeds: Integers,
    checkpoints: Integers,
    curves: Reals,
    evaluation_counts: Integers,
) -> None:
    workspace = _create_workspace(objective, setting)
    for run, seed in enumerate(seeds):
        set_seed(workspace.random, seed)
        objective.counts[EVALUATIONS] = 0
        objective.scores[BEST] = -math.inf
        _run_once(fitness, objective, setting, workspace, checkpoints, curves[run])
        evaluation_counts[run] = objective.counts[EVALUATIONS]


@subroutine
def _create_workspace(objective: Objective, setting: GaSetting) -> _Workspace:
    capacity = max(setting.population_size, setting.offspring_size)
    word_count = len(objective.best_genome)
    return _Workspace(
        np.empty(1, np.uint64),
        create_population(capacity, word_count),
        np.empty((capacity, word_count), np.uint64),
        np.empty(word_count, np.uint64),
        np.empty(word_count * max(1, 768 // word_count), np.uint64),
        build_tournament_distribution(setting.population_size, setting.tournament_size),
        build_tournament_distribution(capacity, setting.tournament_size),
    )


@inline
def _run_once(
    fitness: Fitness,
    objective: Objective,
    setting: GaSetting,
    workspace: _Workspace,
    checkpoints: Integers,
    curve: Reals,
) -> None:
    """Execute one run, writing its best value at each checkpoint to `curve`."""
    budget = objective.counts[LIMIT]
    child_count = min(setting.population_size, budget)
    for child in range(word(child_count)):
        randomise(workspace.random, workspace.children[child], objective.length)
    size = checkpoint_index = 0
    mutation_offset = len(workspace.mutation_masks)
    while True:
        survivor_count = max(0, size - child_count)
        evict_worst(workspace.population, survivor_count, child_count)
        size = survivor_count + child_count
        for child in range(word(child_count)):
            score = evaluate_genome(fitness, objective, workspace.children[child])
            insert_child(workspace.population, child, workspace.children[child], score)
            if objective.counts[EVALUATIONS] == checkpoints[word(checkpoint_index)]:
                curve[checkpoint_index] = objective.sign * objective.scores[BEST]
                checkpoint_index += 1
        if should_terminate(objective):
            return
        rank_distribution = (
            workspace.initial_rank_distribution
            if size == setting.population_size
            else workspace.grown_rank_distribution
        )
        child_count = min(setting.offspring_size, budget - objective.counts[EVALUATIONS])
        for child in range(word(child_count)):
            if mutation_offset == len(workspace.mutation_masks):
                sample_mutation_mask(workspace.random, workspace.mutation_masks, setting.mutation_rate)
                mutation_offset = 0
            _create_child(
                setting,
                workspace,
                rank_distribution,
                objective.length,
                mutation_offset,
                workspace.children[child],
            )
            mutation_offset += len(workspace.cut_mask)


@inline
def _create_child(
    setting: GaSetting,
    workspace: _Workspace,
    rank_distribution: DiscreteDistribution,
    length: int,
    mutation_offset: int,
    child: Words,
) -> None:
    """Fill `child` by tournament selection, crossover and mutation."""
    random, population = workspace.random, workspace.population
    first = population.genomes[population.order[word(sample_outcome(random, rank_distribution))]]
    second = population.genomes[population.order[word(sample_outcome(random, rank_distribution))]]
    if genomes_differ(first, second) & (random_unit(random) < setting.crossover_rate):
        sample_cut_points(random, workspace.cut_mask, min(setting.crossover_points, length - 1), length)
        apply_crossover(first, second, workspace.cut_mask, child)
        first = child
    for index in range(word(len(child))):
        child[index] = first[index] ^ workspace.mutation_masks[word(mutation_offset) + index]
    child[word(len(child) - 1)] &= make_last_word_mask(length)
