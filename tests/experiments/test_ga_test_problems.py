"""Tunings of the genetic algorithm with test problems."""

import collections

import pytest

import evolab
from evolab.experiments.tune import TuneSpec
from evolab.reports.formats.json_export import iter_raw_rows
from evolab.reports.result import JobResult
from evolab.storage.file_inventory import find_required_digests
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.dashboard.test_pages import open_page

COMMAND = "tune onemax:20 --test sphere --test ackley --dimensions 3 --evaluations 200 --budget 80"


def load_rows(store, job_id):
    job = store.get_job(job_id)
    return list(iter_raw_rows(JobResult.from_job(job, store.get_final_result(job)), store.iter_journal(job)))


def test_tune_test_problems_count_towards_budget_and_compare_with_common_wisdom(store):
    document = invoke_json(COMMAND)
    test, rows = document["test"], load_rows(store, document["job"])
    assert len(rows) == document["runs_used"] == 80
    assert (document["maximise"], test["maximise"]) == (True, False)
    assert collections.Counter(row["problem"] for row in rows if row["stage"] == "test") == {
        "sphere": 4,
        "ackley": 4,
    }
    assert {row["problem"] for row in rows if row["stage"] != "test"} == {"onemax:20"}
    (baseline,) = test["known"]
    baseline_values = [
        row["best"]
        for row in rows
        if row["stage"] == "test" and row.items() >= baseline["parameters"].items()
    ]
    assert baseline["name"] == "common wisdom"
    assert baseline["validated"] == pytest.approx(sum(baseline_values) / 4)
    assert "On 2 test problems" in invoke_command(f"jobs show {document['job']}").stdout
    assert "On 2 test problems" in " ".join(
        element.value for element in open_page("tune", job=document["job"]).markdown
    )

    extended = invoke_json(f"jobs extend {document['job']} --budget 160")
    assert len(load_rows(store, extended["job"])) == extended["runs_used"] == 160
    result = evolab.tune(
        "onemax:20", test_problems=["sphere", "ackley"], dimensions=3, evaluations=200, budget=80
    )
    assert (result.job, result.test.validated) == (document["job"], test["validated"])


def test_tune_many_starts_with_test_problem_stay_within_budget():
    starts = " ".join(f"--start population_size={size}" for size in range(10, 18))
    document = invoke_json(f"tune onemax:20 --test onemax:8 --evaluations 50 --budget 60 {starts}")
    assert document["runs_used"] <= 60 and len(document["test"]["known"]) == 5


def test_spec_without_test_problems_omits_field():
    assert "test_problems" not in TuneSpec(problems=["sphere"]).to_json()


def test_required_digests_include_test_problems():
    assert find_required_digests({"test_problems": ["a.cnf@0123456789ab"]}) == {"0123456789ab"}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--test sphere", "also a training problem"),
        ("--test spher", "spher"),
        ("--test onemax:0", "onemax"),
        ("--test ackley --tuner revac", "requires a budget"),
        ("--test ackley --budget 12", "and test"),
    ],
)
def test_tune_invalid_test_problem_is_rejected(options, expected_message):
    assert expected_message in invoke_expecting_input_error(f"tune sphere {options}")
