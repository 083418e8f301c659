"""The linkage tree, compared with directly computed entropies and average linkage."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import entropy

from evolab.algorithms.linkage_tree import LinkageTree, TreeLearner
from evolab.algorithms.similarity import MAX_SIMILARITY
from tests.members.factories import create_member_context, generate_linked_rows, pack_rows, unpack_genomes


def learn_tree(rows, normalised, seed=0):
    """Return the tree of `rows` and its clusters' bits. The learner first sees other rows, to expose stale state."""
    size, length = rows.shape
    learner = TreeLearner(create_member_context(f"onemax:{length}", seed), size + 70, np.zeros)
    tree = LinkageTree(length, np.zeros)
    for training_rows in (generate_linked_rows(length, size + 70, 99), rows):
        learner.learn_tree(pack_rows(training_rows), tree, normalised)
    return tree, [np.flatnonzero(mask).tolist() for mask in unpack_genomes(tree.masks, length)]


def compute_reference_similarities(rows, normalised):
    entropies = [entropy(np.bincount(column)) for column in rows.T]
    table = np.zeros((len(entropies), len(entropies)))
    for first, second in itertools.combinations(range(len(entropies)), 2):
        joint = entropy(np.bincount(2 * rows[:, first] + rows[:, second]))
        information = entropies[first] + entropies[second] - joint
        table[first, second] = information if not normalised else information / joint if joint else 1
    return table + table.T


@pytest.mark.parametrize("normalised", [False, True])
@pytest.mark.parametrize(("length", "size"), [(2, 2), (9, 1), (17, 4), (33, 64), (66, 150)])
def test_learn_tree_linked_rows_merges_by_highest_similarity(length, size, normalised):
    rows = generate_linked_rows(length, size, length)
    table, (tree, clusters) = compute_reference_similarities(rows, normalised), learn_tree(rows, normalised)
    active_clusters = list(range(length))
    for merge in np.argsort(-tree.merges[:, 2], kind="stable"):
        first, second, similarity = tree.merges[merge]
        weights = np.array(
            [
                np.isin(range(length), clusters[cluster]) / len(clusters[cluster])
                for cluster in active_clusters
            ]
        )
        average_similarities = weights @ table @ weights.T - np.eye(len(active_clusters))
        assert average_similarities[
            active_clusters.index(first), active_clusters.index(second)
        ] == pytest.approx(average_similarities.max(), abs=1e-5)
        assert similarity / MAX_SIMILARITY == pytest.approx(average_similarities.max(), abs=1e-5)
        assert clusters[length + merge] == sorted(clusters[first] + clusters[second])
        active_clusters = [cluster for cluster in active_clusters if cluster not in (first, second)] + [
            length + merge
        ]
    assert active_clusters == [2 * length - 2]


@pytest.mark.parametrize("normalised", [False, True])
def test_learn_tree_order_is_by_size_without_root_or_children_of_perfect_merge(normalised):
    rows = np.random.default_rng(0).integers(2, size=(200, 4))[:, [0, 1, 2, 0, 1, 3, 0]]
    rows[:, 3] ^= 1
    tree, clusters = learn_tree(rows, normalised)
    masks = [clusters[cluster] for cluster in tree.order]
    assert [len(mask) for mask in masks] == sorted(map(len, masks))
    assert len(set(tree.order)) == len(masks) == (6 if normalised else 12)
    assert all(mask in masks for mask in ([0, 3, 6], [1, 4], [2], [5]))
    assert list(tree.get_groups()) == [[0, 3, 6], [1, 4]]


def test_learn_tree_equal_similarities_breaks_ties_randomly():
    trees = [learn_tree(np.zeros((2, 4), int), False, seed) for seed in range(300)]
    first_pairs = Counter(tuple(clusters[4]) for _, clusters in trees)
    assert len(first_pairs) == 6
    assert {tree.order[0] for tree, _ in trees} == {0, 1, 2, 3}
