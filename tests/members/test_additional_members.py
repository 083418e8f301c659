"""The members that are not in the paper's portfolio, checked by their fitness calls and reference implementations."""

import contextlib

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from evolab.algorithms.evaluator import RunOver
from evolab.algorithms.ga_member import CrossoverModel
from evolab.algorithms.gi_gomea import BalancedPopulation, GeneInvariantGomea
from evolab.algorithms.gomea import Gomea, StagnationTrackingPopulation
from evolab.algorithms.member import create_context
from evolab.algorithms.members import MEMBERS
from evolab.algorithms.population_doubling import MixingDoubling
from evolab.kernels.meter import WorkCounter
from evolab.problems.objective import create_objective
from evolab.problems.python import build_python_problem
from tests.members import oracle
from tests.members.factories import create_member_context, fit_model, sample_model, unpack_genomes

LENGTH = 12


def create_recording_context(function, length, seed=0, target=None):
    """Return a context without an evaluation cache, and the list that records its evaluated genomes."""
    evaluated = []
    problem = build_python_problem(lambda bits: evaluated.append(bits) or function(bits), length)
    return create_context(
        problem, create_objective(problem, target=target), WorkCounter(lambda: 1.0), [seed]
    ), evaluated


def evaluate_trap(bits):
    ones = bits.reshape(-1, 3).sum(axis=1)
    return int(np.where(ones == 3, 3, 2 - ones).sum())


@pytest.mark.parametrize("seed", range(5))
def test_hill_climber_step_accepts_strict_improvements_and_tries_each_bit_once(seed):
    def fitness(bits):
        return evaluate_trap(bits[:60])

    context, evaluated = create_recording_context(fitness, 66, seed)
    MEMBERS["hill_climber"].create_member(context).step()
    current, tried = evaluated[0], []
    for genome in evaluated[1:]:
        (position,) = np.flatnonzero(genome != current)
        assert position not in tried
        tried.append(position)
        if fitness(genome) > fitness(current):
            current, tried = genome, [position]
    assert len(tried) == 66
    assert (unpack_genomes(context.local_optima, 66) == [current]).all()


def test_lambda_lambda_on_onemax_matches_reference_evaluation_count():
    def count_evaluations(seed):
        context, evaluated = create_recording_context(np.sum, 40, seed, target=40)
        member = MEMBERS["lambda_lambda"].create_member(context)
        with contextlib.suppress(RunOver):
            while member.step():
                pass
        return len(evaluated)

    reference = [oracle.run_reference_lambda_lambda(40, np.random.default_rng(seed)) for seed in range(150)]
    assert mannwhitneyu([count_evaluations(seed) for seed in range(150)], reference).pvalue > 0.01


def run_one_generation(algorithm_class, population_class, seed):
    """Return the genomes before one generation, its masks, its evaluation count, and the genomes after it."""
    context, evaluated = create_recording_context(evaluate_trap, LENGTH, seed)
    algorithm, population = algorithm_class(context, 8, np.zeros), population_class(LENGTH, 8, np.zeros)
    population.initialize_genomes(context)
    before = unpack_genomes(population.genomes, LENGTH)
    algorithm.run_generation(population)
    after, tree = unpack_genomes(population.genomes, LENGTH), algorithm._tree
    assert population.scores.tolist() == list(map(evaluate_trap, after))
    return before, unpack_genomes(tree.masks[tree.order], LENGTH).astype(bool), len(evaluated) - 8, after


@pytest.mark.parametrize(
    ("algorithm_class", "population_class", "reference"),
    [
        (Gomea, StagnationTrackingPopulation, oracle.run_reference_gomea_generation),
        (GeneInvariantGomea, BalancedPopulation, oracle.run_reference_gi_gomea_generation),
    ],
)
def test_gomea_generation_on_trap_matches_reference_cost_and_gain(
    algorithm_class, population_class, reference
):
    differences = []
    for seed in range(150):
        before, masks, evaluations, after = run_one_generation(algorithm_class, population_class, seed)
        if algorithm_class is Gomea:
            assert all(
                evaluate_trap(new) >= evaluate_trap(old) for old, new in zip(before, after, strict=True)
            )
        else:
            assert before.sum(axis=0).tolist() == after.sum(axis=0).tolist() == [4] * LENGTH
            assert max(map(evaluate_trap, after)) >= max(map(evaluate_trap, before))
        reference_genomes, reference_evaluations = reference(
            before, masks, evaluate_trap, np.random.default_rng(seed)
        )
        differences.append(
            [
                evaluations - reference_evaluations,
                sum(map(evaluate_trap, after)) - sum(map(evaluate_trap, reference_genomes)),
            ]
        )
    assert (abs(np.mean(differences, axis=0)) < 3 * np.std(differences, axis=0) / 150**0.5).all()


def test_mixing_doubling_larger_population_has_higher_mean_drops_all_smaller():
    context, stepped_sizes = create_member_context("onemax:64"), []

    class ScriptedAlgorithm:
        def run_generation(self, population):
            stepped_sizes.append(population.size)
            population.scores[:] = {2: 3, 4: 1, 8: 1}.get(population.size, 2)

    member = MixingDoubling(context, 2, lambda *_: ScriptedAlgorithm())
    context.evaluator.objective.scores[0] = 1e9
    for _ in range(87):
        member.step()
    assert stepped_sizes == (([2] * 4 + [4]) * 4 + [8]) * 4 + [16] * 3


def test_p3_after_many_steps_stores_unique_genomes_and_local_optima_at_bottom():
    context, _ = create_recording_context(evaluate_trap, 30)
    member = MEMBERS["p3"].create_member(context)
    for _ in range(150):
        member.step()
    levels = [unpack_genomes(level.genomes[: level.size], 30) for level in member.levels]
    means = [np.mean(list(map(evaluate_trap, level))) for level in levels]
    assert len(np.unique(np.concatenate(levels), axis=0)) == sum(map(len, levels))
    assert len(levels[0]) > 64
    assert (levels[0].reshape(-1, 3).sum(axis=1) % 3 == 0).all()
    assert means[0] < means[1] <= member.best_mean_score <= context.best_score == 30


def test_p3_mixing_with_differing_donor_tries_each_mask_once():
    context, evaluated = create_recording_context(evaluate_trap, 30, seed=3)
    member = MEMBERS["p3"].create_member(context)
    for _ in range(4):
        member.step()
    level, genome = member.levels[0], member.levels[0].genomes[0].copy()
    current, donors = unpack_genomes([genome], 30)[0], unpack_genomes(level.genomes[: level.size], 30)
    evaluated.clear()
    score = member._mix_at_level(level, genome, evaluate_trap(current))
    assert evaluated
    for mask in unpack_genomes(level.tree.masks[level.tree.order], 30):
        candidates = [
            np.where(mask, donor, current).tolist() for donor in donors if (mask & (donor ^ current)).any()
        ]
        if candidates:
            trial = evaluated.pop(0)
            assert trial.tolist() in candidates
            current = trial if evaluate_trap(trial) >= evaluate_trap(current) else current
    assert (evaluated, score, unpack_genomes([genome], 30).tolist()) == (
        [],
        evaluate_trap(current),
        [current.tolist()],
    )


def test_crossover_model_sample_crosses_uniformly_and_flips_one_bit_per_child():
    rows = np.zeros((200, 100), int)
    rows[::2, :50] = 1
    children = sample_model(*fit_model(CrossoverModel, rows), 100, 4000)
    ones = children[:, :50].sum(axis=1)
    crossed = children[(ones > 8) & (ones < 42), :50]
    assert children[:, 50:].sum(axis=1).mean() == pytest.approx(0.5, abs=0.04)
    assert len(crossed) / 4000 == pytest.approx(0.5, abs=0.05)
    assert np.mean(crossed[:, 1:] != crossed[:, :-1]) == pytest.approx(0.5, abs=0.01)
