"""Helpers that run a tuner's search without the validation stages."""

import numpy as np

from evolab.tuning.aggregate import Aggregate
from evolab.tuning.history import History
from evolab.tuning.tuner import Task


def drive_search(search, history, compute_cost):
    """Run the generator `search` to completion, record its trials in `history`, and return its result.

    `compute_cost` takes a setting, a problem index and a seed index.
    """
    costs = None
    while True:
        try:
            trials = search.send(costs)
        except StopIteration as end:
            return end.value
        costs = [
            np.array(
                [
                    [compute_cost(history.settings[setting_index], problem, seed_index) for seed_index in row]
                    for problem, row in zip(problems, seed_indices.tolist(), strict=True)
                ],
                float,
            )
            for setting_index, problems, seed_indices in trials
        ]
        for trial, trial_costs in zip(trials, costs, strict=True):
            history.record_trial(trial, trial_costs)


def run_search(tuner_type, space, compute_cost, run_count, repeats=1, seed=0):
    """Run a `tuner_type` search of `run_count` runs on one problem, and return (tuner, history)."""
    history = History(space, 1)
    tuner = tuner_type(Task(space, 1, Aggregate(), repeats, seed), history)
    drive_search(tuner.search(run_count), history, compute_cost)
    return tuner, history
