"""Each model's learner and sampler, compared with a naive reference implementation."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from evolab.algorithms import bayesian_network
from evolab.algorithms.ecga import MarginalProductModel
from evolab.algorithms.hboa import BayesianNetwork
from evolab.algorithms.population import Population
from evolab.algorithms.selection import TournamentSelection
from evolab.algorithms.umda import UnivariateModel
from evolab.problems.objective import build_hiding_transform
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import build_problem
from tests.members.factories import (
    create_member_context,
    expand_parents,
    fit_model,
    generate_linked_rows,
    sample_model,
)

SAMPLE_COUNT = 20_000


def assert_frequency(hits, trials, probability):
    """Assert that `hits` is within five standard deviations of its mean; exact if `probability` is 0 or 1."""
    assert abs(hits - trials * probability) <= 5 * math.sqrt(trials * probability * (1 - probability)) + (
        0 < probability < 1
    )


@pytest.mark.parametrize(("length", "size"), [(1, 4), (70, 7), (300, 500)])
def test_umda_sample_draws_bits_independently_at_parent_frequency(length, size):
    model, parents = fit_model(UnivariateModel, generate_linked_rows(length, size, 1))
    probabilities, children = (
        expand_parents(parents, length).mean(axis=0),
        sample_model(model, parents, length, SAMPLE_COUNT),
    )
    for bit in range(length):
        assert_frequency(children[:, bit].sum(), SAMPLE_COUNT, probabilities[bit])
        if bit:
            both = children[:, bit] & children[:, bit - 1]
            assert_frequency(both.sum(), SAMPLE_COUNT, probabilities[bit] * probabilities[bit - 1])


def count_patterns(rows, group):
    return np.bincount(rows[:, list(group)] @ (1 << np.arange(len(group))), minlength=2 ** len(group))


def learn_reference_groups(rows):
    size, costs = len(rows), {}

    def compute_cost(group):
        if group not in costs:
            entropy = -sum(k * math.log2(k / size) for k in count_patterns(rows, group).tolist() if k)
            costs[group] = (2 ** len(group) - 1) * math.log2(size + 1) + entropy
        return costs[group]

    groups = [(bit,) for bit in range(rows.shape[1])]
    while True:
        pairs = [(a, b) for a, b in itertools.combinations(groups, 2) if 2 ** len(a + b) <= size]
        gain, a, b = max(
            ((compute_cost(a) + compute_cost(b) - compute_cost(a + b), a, b) for a, b in pairs),
            default=(0, (), ()),
        )
        if gain <= 0:
            return sorted(sorted(group) for group in groups if len(group) > 1)
        groups = [group for group in groups if group not in (a, b)] + [a + b]


@pytest.mark.slow
@pytest.mark.parametrize(("length", "size"), [(1, 4), (2, 50), (12, 100), (30, 3000), (70, 600), (260, 900)])
@pytest.mark.parametrize("seed", range(2))
def test_ecga_fit_linked_rows_matches_reference_groups(length, size, seed):
    model, parents = fit_model(MarginalProductModel, generate_linked_rows(length, size, seed), seed)
    assert sorted(model.get_linkage()) == learn_reference_groups(expand_parents(parents, length))


def test_ecga_fit_identical_bits_limits_group_size_like_reference():
    rows = np.repeat(np.arange(64)[:, None] % 2, 40, axis=1)
    model, parents = fit_model(MarginalProductModel, rows)
    reference = learn_reference_groups(expand_parents(parents, 40))
    assert sorted(map(len, model.get_linkage())) == sorted(map(len, reference))


def test_ecga_sample_copies_each_group_from_independent_parent():
    model, parents = fit_model(MarginalProductModel, generate_linked_rows(70, 400, 3))
    rows, children = expand_parents(parents, 70), sample_model(model, parents, 70, SAMPLE_COUNT)
    groups = model.get_linkage()
    assert len(groups) > 5
    for group, other in itertools.pairwise(groups):
        probabilities = (
            np.outer(count_patterns(rows, other), count_patterns(rows, group)).ravel() / len(rows) ** 2
        )
        for hits, probability in zip(count_patterns(children, group + other), probabilities, strict=True):
            if probability == 0 or probability * SAMPLE_COUNT > 5:
                assert_frequency(hits, SAMPLE_COUNT, probability)


def test_ecga_fit_hidden_trap_recovers_blocks():
    context, size = create_member_context("trap5:50", hide=3), 20_000
    population, model = Population(50, size, np.zeros), MarginalProductModel(context, size, np.zeros)
    population.initialize_genomes(context)
    model.fit(TournamentSelection(context, size, np.zeros).select_parents(population))
    order, _ = build_hiding_transform(build_problem("trap5:50", ProblemOptions(hide=3)))
    assert sorted(model.get_linkage()) == sorted(np.sort(order.reshape(-1, 5)).tolist())


class ReferenceNetwork:
    """Decision trees whose leaves store their rows, with every gain computed from scratch."""

    def __init__(self, rows):
        self.size, self.length = rows.shape
        self.tested = [set() for _ in range(self.length)]
        self.leaves = {bit: (bit, rows) for bit in range(self.length)}
        self.gains = {leaf: self.compute_gains(leaf) for leaf in self.leaves}
        self.count = self.length

    @staticmethod
    def compute_score(values):
        ones, total = int(values.sum()), len(values)
        return math.lgamma(ones + 1) + math.lgamma(total - ones + 1) - math.lgamma(total + 2)

    def compute_gains(self, leaf):
        bit, rows = self.leaves[leaf]
        values, unsplit = rows[:, bit], self.compute_score(rows[:, bit]) + math.log(self.size) / 2
        return np.array(
            [
                self.compute_score(values[column == 0]) + self.compute_score(values[column == 1]) - unsplit
                for column in rows.T
            ]
        )

    def compute_allowed_tests(self):
        """Return a matrix of whether the tree of each bit (row) may test each bit (column)."""
        reach = np.eye(self.length)
        for bit, tested in enumerate(self.tested):
            reach[list(tested), bit] = 1
        for _ in range(self.length.bit_length()):
            reach = np.sign(reach @ reach)
        return (reach == 0) & np.array([[len(tested) < 10] for tested in self.tested])

    def find_best_gain(self, allowed):
        return max(self.gains[leaf][allowed[bit]].max(initial=0) for leaf, (bit, _) in self.leaves.items())

    def split_leaf(self, leaf, test):
        bit, rows = self.leaves.pop(leaf)
        self.tested[bit].add(test)
        for value in range(2):
            self.leaves[self.count] = bit, rows[rows[:, test] == value]
            self.gains[self.count] = self.compute_gains(self.count)
            self.count += 1


def replay_splits(model, rows):
    """Apply the splits of `model` to a reference network, asserting that each is optimal up to ties. Return it."""
    reference, nodes = ReferenceNetwork(rows), model.nodes
    for leaf in nodes["above"][reference.length :: 2]:
        test, allowed = nodes["test"][leaf], reference.compute_allowed_tests()
        assert allowed[reference.leaves[leaf][0], test]
        assert reference.gains[leaf][test] > 0
        assert reference.gains[leaf][test] == pytest.approx(reference.find_best_gain(allowed), abs=1e-4)
        reference.split_leaf(leaf, test)
    assert reference.find_best_gain(reference.compute_allowed_tests()) < 1e-4
    assert np.flatnonzero(nodes["is_leaf"]).tolist() == sorted(reference.leaves)
    for leaf, (bit, reaching) in reference.leaves.items():
        assert nodes["parents"][leaf].tolist() == np.bincount(reaching[:, bit], minlength=2).tolist()
    edges = {(test, bit) for bit, tested in enumerate(reference.tested) for test in tested}
    assert Counter(map(tuple, model.get_linkage())) == Counter(edges)
    return reference


@pytest.mark.parametrize(("length", "size"), [(1, 4), (2, 50), (5, 7), (12, 300), (20, 3000), (70, 200)])
@pytest.mark.parametrize("seed", range(2))
def test_hboa_fit_linked_rows_matches_reference_splits(length, size, seed):
    model, parents = fit_model(BayesianNetwork, generate_linked_rows(length, size, seed), seed)
    assert replay_splits(model, expand_parents(parents, length)).count == len(model.nodes)


def test_hboa_fit_many_dependencies_stops_at_ten_tested_bits():
    rows = (np.random.default_rng(0).random((4000, 17)) < 0.05).astype(int)
    rows[:, 0] = rows[:, 1:].any(axis=1)
    model, parents = fit_model(BayesianNetwork, rows)
    assert max(map(len, replay_splits(model, expand_parents(parents, 17)).tested)) == 10


def test_hboa_fit_two_cache_slots_learns_same_network(monkeypatch):
    rows = generate_linked_rows(300, 500, 0)
    default_model, _ = fit_model(BayesianNetwork, rows)
    monkeypatch.setattr(bayesian_network, "_COUNT_CACHE_BYTES", 0)
    small_cache_model, _ = fit_model(BayesianNetwork, rows)
    assert len(small_cache_model.network.counts) == 2
    assert small_cache_model.get_linkage() == default_model.get_linkage()
    assert (small_cache_model.nodes["parents"] == default_model.nodes["parents"]).all()


def test_hboa_sample_draws_each_bit_at_leaf_frequency():
    model, parents = fit_model(BayesianNetwork, generate_linked_rows(70, 5000, 2))
    children, nodes = sample_model(model, parents, 70, 9001), model.nodes
    reaching = [children] * 70
    for node in nodes[70:]:
        above = reaching[node["above"]]
        reaching.append(above[above[:, nodes["test"][node["above"]]] == node["value"]])
    assert len(nodes) > 300
    for node, rows in zip(nodes, reaching, strict=True):
        if node["is_leaf"]:
            assert_frequency(
                rows[:, node["bit"]].sum(), len(rows), node["parents"][1] / node["parents"].sum()
            )
