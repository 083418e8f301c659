"""Tests of the scenario keys for F-race, and of settings that a runner rejects."""

import numpy as np
import pytest
from scipy import stats

from evolab import InputError
from evolab.tuning.aggregate import Aggregate
from evolab.tuning.budget import BudgetPlan
from evolab.tuning.frace import IteratedFRace
from evolab.tuning.friedman import RaceOptions, find_eliminated_settings
from evolab.tuning.history import History
from evolab.tuning.space import Space
from evolab.tuning.tuner import Task
from evolab.tuning.tuning import AllRunsFailedError, Tuning, iter_stages
from tests.tuning.search_driver import drive_search

UNIT_SPACE = Space({"x": (0.0, 1.0)})


def test_race_options_scenario_keys_are_converted(scenario):
    assert (
        RaceOptions.from_irace_options({})
        == RaceOptions.from_irace_options(scenario('confidence = 0.95\ntestType = "friedman"').race)
        == RaceOptions()
    )
    lines = 'firstTest = 6\neachTest = 2\nblockSize = 2\nconfidence = 0.9\ntestType = "T-test-Holm"'
    loaded_scenario = scenario(lines, train="\n".join("aAbBcCdDeE"))
    assert RaceOptions.from_irace_options(loaded_scenario.race) == RaceOptions(6, 2, 2, 0.1, "t-test-holm")
    assert "".join(loaded_scenario.train[::2]).upper() == "".join(loaded_scenario.train[1::2]) != "ABCDE"


@pytest.mark.parametrize("line", ["eachTest = 2", "blockSize = 2", 'testType = "z"', "testType = 1"])
def test_read_scenario_invalid_race_key_reports_line(scenario, line):
    with pytest.raises(InputError, match="line 3"):
        scenario(line)


def test_find_eliminated_settings_t_tests_match_scipy_with_corrections():
    rng, eliminated_counts = np.random.default_rng(0), np.zeros(3)
    for _ in range(60):
        table = rng.normal(size=(8, 5)) + rng.normal(size=5)
        best = table[:, table.mean(axis=0).argmin()]
        p = np.array(
            [1 if (column == best).all() else stats.ttest_rel(column, best).pvalue for column in table.T]
        )
        uncorrected, holm, bonferroni = (
            find_eliminated_settings(table, RaceOptions(alpha=0.1, test=f"t-test{suffix}"))
            for suffix in ("", "-holm", "-bonferroni")
        )
        assert (uncorrected == (p < 0.1)).all() and (bonferroni == (5 * p < 0.1)).all()
        assert holm.sum() == (np.sort(p) * [5, 4, 3, 2, 1] < 0.1).argmin()
        eliminated_counts += uncorrected.sum(), holm.sum(), bonferroni.sum()
    assert eliminated_counts[0] > eliminated_counts[1] > eliminated_counts[2]


@pytest.mark.parametrize("test", ["F-test", "t-test"])
@pytest.mark.parametrize("rules", [{"first_test": 1}, {"first_test": 999}, {"alpha": 0.0}, {"alpha": 1.0}])
def test_frace_extreme_options_finds_best_setting(rules, test):
    history = History(UNIT_SPACE, 3)
    tuner = IteratedFRace(
        Task(UNIT_SPACE, 3, Aggregate("rank"), 1, 0, RaceOptions(test=test, **rules)), history
    )
    drive_search(tuner.search(200), history, lambda values, *_: values["x"])
    assert history.settings[tuner.ranking().order[0]]["x"] == min(
        setting["x"] for setting in history.settings
    )


@pytest.mark.parametrize("stages", [{"choosing"}, {"reporting"}, {"choosing", "reporting"}])
def test_tuning_setting_rejected_in_validation_does_not_win(stages):
    rejected = []

    def target(batches):
        rejected.extend(batch.setting for batch in batches if batch.stage in stages)
        return [np.full(batch.seeds.shape, batch.setting["x"]) for batch in batches]

    tuning = Tuning(IteratedFRace, Task(UNIT_SPACE, 1, Aggregate(), 1, 0), is_rejected=rejected.__contains__)
    stage_iterator = iter_stages(tuning.execute_plan(BudgetPlan(100, 1, 3, 2, 4)), target)
    if len(stages) == 2:
        with pytest.raises(AllRunsFailedError, match="rejected"):
            list(stage_iterator)
    else:
        list(stage_iterator)
        assert rejected and tuning.history.settings[tuning.winner.setting_index] not in rejected
