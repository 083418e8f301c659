"""Tests that rows which are not independent runs are never pooled as runs."""

import random
import re

import numpy as np
import pytest

from evolab.errors import InputError
from evolab.readers.results_table import DEFAULT_PROBLEM_NAME
from tests.readers.test_results import extract_samples, run_comparison

FINAL_VALUES = {(DEFAULT_PROBLEM_NAME, "GA"): [10, 20], (DEFAULT_PROBLEM_NAME, "DE"): [1, 2]}
LOG_ROWS = [
    (name, run, step, scale * (run + 3 - step))
    for name, scale in [("GA", 10), ("DE", 1)]
    for run in (1, 2)
    for step in range(4)
]


def format_csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize("step", ["generation", "Gen", "iteration", "n_evals", "FEs", "Time (s)"])
def test_read_results_log_uses_last_row_of_each_run(step):
    data = run_comparison(format_csv(f"algorithm,seed,{step},best", LOG_ROWS))
    assert extract_samples(data) == FINAL_VALUES
    assert f"It is a log, so only each run's last {step!r} is used." in data["notes"]


def test_read_results_shuffled_indexed_log_uses_last_rows():
    rows = [(index, *row) for index, row in enumerate(random.Random(0).sample(LOG_ROWS, len(LOG_ROWS)))]
    samples = extract_samples(run_comparison(format_csv(",algorithm,run,gen,best", rows)))
    assert {names: sorted(values) for names, values in samples.items()} == FINAL_VALUES


def test_read_results_wide_log_ending_early_uses_last_value():
    data = run_comparison("run,generation,GA,DE,ES\n1,0,50,7,\n1,5,30,1,\n1,9,10,,\n2,0,40,3,4\n2,5,20,2,3")
    assert extract_samples(data) == FINAL_VALUES | {(DEFAULT_PROBLEM_NAME, "ES"): [3]}
    assert data["missing"] == [{"problem": DEFAULT_PROBLEM_NAME, "algorithm": "ES", "missing": 1}]


@pytest.mark.parametrize(
    "data",
    [
        "algorithm,seed,evaluations,best\nGA,1,100,10\nGA,2,200,20\nDE,1,100,1\nDE,2,300,2",
        "algorithm,generations,best\nGA,17,10\nGA,31,20\nDE,12,1\nDE,40,2",
        "algorithm,run,time,best\nGA,1,0.7,10\nDE,1,0.3,1\nalgorithm,run,time,best\nGA,1,0.6,20\nDE,1,0.4,2",
        "algorithm,run,fold,time,best\nGA,1,1,0,10\nGA,1,2,1,20\nDE,1,1,0,1\nDE,1,2,1,2",
        "algorithm,seed,time,best\nGA,,1,10\nGA,,2,20\nDE,NA,1,1\nDE,NA,2,2",
    ],
)
def test_read_results_runs_with_duration_column_are_all_retained(data):
    assert extract_samples(run_comparison(data)) == FINAL_VALUES


def test_read_results_algorithm_named_like_progress_column_is_retained():
    assert list(run_comparison("STEP,FES,time\n1,2,3")["settings"]) == ["STEP", "FES"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (format_csv("algorithm,gen,best", [(name, *rest) for name, _, *rest in LOG_ROWS]), "'gen' counts up"),
        (
            format_csv("iteration,GA,DE", [(step, 9 - step, 8 - step) for step in range(6)]),
            "name this column run",
        ),
        (
            format_csv("algorithm,run,population,best", LOG_ROWS),
            "line 3: this row has the 'run' of line 2, and another 'pop",
        ),
        (format_csv("algorithm,run,gen,best", LOG_ROWS + LOG_ROWS), "keep one row for each"),
        ("GA,DE\n1.2,30\n3.4,41\n2.9,17\n2.5,29.33", "line 5: this row holds the means"),
        ("GA,DE\n1.2,30\n3.4,41\n2.9,17\n\n2.5,29.3\n1.15,12.0", "line 6: this row holds the means"),
        ("GA,DE\n1.21e-8,3.05e7\n3.44e-8,4.17e7\n2.33e-8,3.61e7", "line 4: this row holds the means"),
    ],
)
def test_read_results_possible_non_run_rows_raise_input_error(data, message):
    with pytest.raises(InputError, match=re.escape(message)):
        run_comparison(data)


def test_read_results_ties_near_mean_are_retained():
    rows = [(100, 64)] * 20 + [(99, 63), (100, 64)]
    assert np.shape(list(extract_samples(run_comparison(format_csv("GA,DE", rows))).values())) == (2, 22)
    assert (
        extract_samples(run_comparison("run,GA,DE\n1,1.25,30.5\n2,3.25,40.5\n3,2.25,35.5"))[
            DEFAULT_PROBLEM_NAME, "GA"
        ][2]
        == 2.25
    )
