"""Selection and replacement."""

import numpy as np
import pytest

from evolab.algorithms.replacement import ReplaceWorst, RestrictedTournament
from evolab.algorithms.selection import TournamentSelection
from evolab.kernels.logarithms import LOG_UNIT, tabulate_k_log_k, tabulate_log_factorials
from tests.members.factories import (
    build_population,
    create_member_context,
    expand_parents,
    generate_linked_rows,
    pack_rows,
    unpack_genomes,
)


def select_parent_ranks(size, seed):
    """Return the ranks of the parents selected from a population whose genome i is one-hot at i and scores i."""
    selection = TournamentSelection(create_member_context(f"onemax:{size}", seed), size, np.zeros)
    return expand_parents(
        selection.select_parents(build_population(np.eye(size), np.arange(size))), size
    ).argmax(axis=1)


@pytest.mark.parametrize("size", [4, 5, 7, 8, 43, 400])
def test_tournament_selection_any_size_uses_disjoint_groups_of_four(size):
    wins = np.bincount(select_parent_ranks(size, 0), minlength=size)
    assert wins.sum() == size
    assert not wins[:3].any()
    assert wins.max() <= -(-size // (size // 4))
    assert size % 4 or wins[-1] == 4


def test_tournament_selection_many_seeds_win_rate_is_cubic_in_rank():
    wins = np.bincount(np.concatenate([select_parent_ranks(12, seed) for seed in range(1000)])) / 1000
    win_probabilities = [rank * (rank - 1) * (rank - 2) / (11 * 10 * 9) for rank in range(12)]
    assert wins == pytest.approx(4 * np.array(win_probabilities), abs=0.12)


@pytest.mark.parametrize(("length", "size"), [(3, 7), (256, 100), (600, 1000)])
def test_tournament_selection_linked_rows_counts_parent_ones(length, size):
    selection = TournamentSelection(create_member_context(f"onemax:{length}"), size, np.zeros)
    parents = selection.select_parents(
        build_population(generate_linked_rows(length, size, 0), np.arange(size) % 9)
    )
    assert parents.one_counts[:length].tolist() == expand_parents(parents, length).sum(axis=0).tolist()


@pytest.mark.parametrize("size", [4, 9, 500])
def test_replace_worst_worse_children_replace_worse_half(size):
    scores = np.random.default_rng(size).integers(5, size=size)
    population, replacement = (
        build_population(np.zeros((size, 3)), scores),
        ReplaceWorst(create_member_context("onemax:3"), size, np.zeros),
    )
    count = replacement.count_children(size)
    replacement.insert_children(population, pack_rows(np.ones((count, 3))), np.full(count, -1.0))
    worst = sorted(np.argsort(scores, kind="stable")[: size // 2])
    assert np.flatnonzero(population.scores == -1).tolist() == worst
    assert np.flatnonzero(population.genomes).tolist() == worst


@pytest.mark.parametrize("length", [60, 100, 190, 250, 400])
@pytest.mark.parametrize(("score", "replaced"), [(1.0, 1), (0.0, 0)])
def test_restricted_tournament_child_replaces_same_niche_only_if_better(length, score, replaced):
    for niche in range(2):
        rows = np.zeros((2000, length), int)
        rows[::2, -10:] = 1
        child = rows[niche].copy()
        child[0] = 1
        population = build_population(rows, np.zeros(2000))
        replacement = RestrictedTournament(create_member_context(f"onemax:{length}"), 2000, np.zeros)
        replacement.insert_children(population, pack_rows([child]), np.array([score]))
        changed = np.flatnonzero(unpack_genomes(population.genomes, length)[:, 0])
        assert (changed % 2).tolist() == [niche] * replaced
        assert population.scores.sum() == replaced


@pytest.mark.parametrize(("length", "size", "window"), [(8, 19, 1), (8, 39, 1), (8, 100, 5), (8, 400, 8)])
def test_restricted_tournament_window_is_twentieth_of_size_capped_at_length(length, size, window):
    replacement, hits = RestrictedTournament(create_member_context(f"onemax:{length}"), 1000, np.zeros), 0
    rows = np.zeros((size, length), int)
    rows[: size // 10] = 1
    population, child = build_population(rows, np.zeros(size)), pack_rows([np.ones(length)])
    for _ in range(4000):
        replacement.insert_children(population, child, np.ones(1))
        hits += population.scores.argmax() < size // 10
        population.genomes[size // 10 :] = population.scores[:] = 0
    assert hits / 4000 == pytest.approx(1 - (1 - size // 10 / size) ** window, abs=0.025)
    assert replacement.count_children(size) == int(0.8 * size)


def test_logarithm_tables_large_counts_match_numpy():
    table, counts, context = np.empty(50_000, np.int64), np.arange(50_000), create_member_context("onemax:1")
    logs = np.log(np.maximum(counts, 1))
    tabulate_k_log_k(table, context.counters)
    assert np.abs(table * LOG_UNIT - counts * logs).max() < LOG_UNIT
    tabulate_log_factorials(table, context.counters)
    assert np.abs(np.diff(table) * LOG_UNIT - logs[1:]).max() < LOG_UNIT
