import itertools

import numpy as np
import pytest
from scipy import stats

from evolab.tuning.aggregate import Aggregate
from evolab.tuning.frace import IteratedFRace
from evolab.tuning.friedman import find_eliminated_settings
from evolab.tuning.history import History
from evolab.tuning.racing import RaceStep, run_race
from evolab.tuning.revac_racing import MAX_RUNS_PER_SETTING, RacingRevacTuner
from evolab.tuning.space import Space
from evolab.tuning.tuner import Task
from tests.tuning.search_driver import drive_search, run_search

UNIT_SPACE = Space({"x": (0.0, 1.0)})


def find_eliminated_reference(table):
    """Return which columns of `table` Friedman's test with Conover's post-hoc comparison eliminates, using SciPy."""
    block_count, setting_count = table.shape
    if stats.friedmanchisquare(*table.T).pvalue >= 0.05:
        return [False] * setting_count
    ranks = [stats.rankdata(block) for block in table]
    sums, squares = sum(ranks), sum(rank**2 for block in ranks for rank in block)
    degrees_of_freedom = (block_count - 1) * (setting_count - 1)
    critical_difference = (
        stats.t.ppf(0.975, degrees_of_freedom)
        * (2 * (block_count * squares - sum(sums**2)) / degrees_of_freedom) ** 0.5
    )
    return [rank_sum - min(sums) > critical_difference for rank_sum in sums]


def generate_cost_tables(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        shape = random.integers(5, 15), random.integers(3, 9)
        yield (random.normal(size=shape) + random.normal(size=shape[1]) * 0.6).round(random.integers(2))


def test_find_eliminated_with_ties_matches_scipy():
    results = [
        (find_eliminated_settings(table).tolist(), find_eliminated_reference(table))
        for table in generate_cost_tables(150)
    ]
    assert all(actual == expected for actual, expected in results)
    assert 30 < sum(any(actual) for actual, _ in results) < 120


def test_find_eliminated_with_scaled_blocks_is_unchanged():
    for table in generate_cost_tables(30):
        assert (
            find_eliminated_settings(table)
            == find_eliminated_settings(table * 1000.0 ** (np.arange(len(table)) % 2)[:, None])
        ).all()


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (np.ones((20, 4)), [False] * 4),
        (np.ones((20, 2)), [False] * 2),
        (np.tile([1.0, 2, 3], (4, 1)), [False] * 3),
        (np.tile([1.0, 2, 3], (5, 1)), [False, True, True]),
        (np.arange(1.0, 6)[:, None] * [2, 1], [False, False]),
        (np.arange(1.0, 7)[:, None] * [2, 1], [True, False]),
    ],
)
def test_find_eliminated_on_small_tables_matches_expected(table, expected):
    assert find_eliminated_settings(table).tolist() == expected


def run_example_race(run_limit, target_survivor_count):
    """Race four settings, eliminating the worst after each step. Return (survivor snapshots, history)."""
    history = History(UNIT_SPACE, 1)
    settings = [history.add(np.array([x]), {"x": x}) for x in (0.3, 0.1, 0.4, 0.2)]

    def find_worst(costs):
        return costs[:, 0, -1] == costs[:, 0, -1].max()

    search = run_race(
        history, settings, itertools.repeat(RaceStep((0,), 2)), find_worst, run_limit, target_survivor_count
    )
    return drive_search(search, history, lambda setting, _, seed_index: setting["x"] + seed_index), history


def test_race_with_eliminations_shares_seeds_and_runs_only_survivors():
    snapshots, history = run_example_race(run_limit=100, target_survivor_count=1)
    assert [snapshot.setting_indices.tolist() for snapshot in snapshots] == [
        [0, 1, 2, 3],
        [0, 1, 3],
        [1, 3],
        [1],
    ]
    assert snapshots[2].costs[:, 0] == pytest.approx(np.add.outer([0.1, 0.2], range(6)))
    assert history.get_run_counts().tolist() == [4, 6, 2, 6]


def test_race_near_run_limit_starts_no_step_that_exceeds_it():
    snapshots, history = run_example_race(run_limit=17, target_survivor_count=1)
    assert (history.runs, snapshots[-1].setting_indices.tolist()) == (14, [1, 3])


def test_racing_revac_on_stagnation_doubles_run_cap_and_stops_poor_settings_early():
    random = np.random.default_rng(0)
    revac, history = run_search(
        RacingRevacTuner, UNIT_SPACE, lambda setting, *_: setting["x"] + random.normal(0, 0.03), 30_000, 2
    )
    run_counts, x = history.get_run_counts(), np.array([setting["x"] for setting in history.settings])
    assert revac.run_cap == MAX_RUNS_PER_SETTING
    assert set(run_counts) == {2, 4, 8, 16, 32}
    last_settings = slice(-200, None)
    assert (
        x[last_settings][run_counts[last_settings] < MAX_RUNS_PER_SETTING].mean()
        > 1.5 * x[last_settings][run_counts[last_settings] == MAX_RUNS_PER_SETTING].mean()
    )
    assert (run_counts[revac.ranking().order[:5]] == MAX_RUNS_PER_SETTING).all()


def test_racing_revac_with_improving_children_keeps_run_cap():
    costs = itertools.count(0, -1)
    assert run_search(RacingRevacTuner, UNIT_SPACE, lambda *_: next(costs), 2_000, 2)[0].run_cap == 2


@pytest.mark.parametrize("seed", range(4))
def test_frace_with_only_failed_runs_samples_new_settings(seed):
    history = History(UNIT_SPACE, 1)
    tuner = IteratedFRace(Task(UNIT_SPACE, 1, Aggregate(), 1, seed), history)
    drive_search(
        tuner.search(1000), history, lambda setting, *_: setting["x"] if 0.5 < setting["x"] < 0.51 else np.nan
    )
    assert 0.5 < history.settings[tuner.ranking().order[0]]["x"] < 0.51
