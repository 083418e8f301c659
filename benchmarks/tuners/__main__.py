"""Comparison of evolab's tuners with irace, Optuna and SMAC, by the quality of the settings that they return.

    uv run python -m benchmarks.tuners [peers] [paper] [cost] [racing]

evolab's tuners are rerun, on one thread. The scores of the peers and of the paper's protocol are read from
`stored.csv`, which `python -m benchmarks.tuners.store` writes.
"""

import itertools
import sys
import tracemalloc

import numpy as np
import pandas as pd

from benchmarks.tuners import evolab_tuners, scores
from benchmarks.tuners.tasks import REPORTED_TASKS
from evolab import published

SEED_COUNT = 15


def run_tuners(tuners, tasks, budgets, seeds=SEED_COUNT):
    cases = itertools.product(tuners, tasks, budgets, range(seeds))
    return pd.DataFrame(
        score
        for name, task, budget, seed in cases
        for score in scores.measure_scores(name, evolab_tuners.EVOLAB_TUNERS[name], task, [budget], seed)
    )


def summarize_scores(table):
    """Return the mean over tuning seeds and its standard error, by tuner and budget, with a column per task."""
    groups = table.groupby(["tuner", "budget", "task"], sort=False).score
    tasks = [task for task in REPORTED_TASKS if task in set(table.task)]
    return groups.mean().unstack()[tasks], groups.sem().unstack()[tasks]


def print_scores(means, errors):
    cells = means.map("{:.4g}".format) + " ± " + errors.map("{:.2g}".format)
    print(cells.assign(average=compute_geometric_mean(means).round(3)).to_string(), end="\n\n")


def compute_geometric_mean(table):
    return np.exp(np.log(table).mean(axis=table.ndim - 1, skipna=False))


def compare_with_peers(stored):
    """Compare the default tuner with the peers at 2 and 4 times its budget.

    The best peer is chosen per task and budget.
    """
    table = pd.concat(
        [
            run_tuners(["default"], REPORTED_TASKS, [250, 1_000]),
            stored[stored.budget < evolab_tuners.PAPER_BUDGET],
        ]
    )
    means, errors = summarize_scores(table)
    print_scores(means, errors)
    for budget in (250, 1_000):
        default_means, error = means.loc["default", budget], errors.loc["default", budget]
        for budget_factor in (2, 4):
            peer_scores, peer_errors = (
                frame.drop("default").xs(budget_factor * budget, level="budget") for frame in (means, errors)
            )
            best = peer_scores.idxmin()
            z_scores = (default_means - peer_scores.min()) / np.hypot(
                error, [peer_errors.loc[best[task], task] for task in best.index]
            )
            overall = compute_geometric_mean(peer_scores).idxmin()
            print(f"With {budget} runs, against {budget_factor * budget} (a ratio under 1 is better):")
            print(
                f"  {compute_geometric_mean(default_means / peer_scores.loc[overall]):.3f} of the best "
                f"peer over all tasks ({overall})"
            )
            print(
                f"  {compute_geometric_mean(default_means / peer_scores.min()):.3f} of each task's best peer"
            )
            print("  standard errors behind each task's best:", z_scores.round(1).to_dict())
    print(
        "\nOwn CPU time, ms a run:",
        table[table.budget <= 1_000].groupby(["tuner", "budget"]).tuner_cpu_ms.mean().round(2).to_string(),
    )


def compare_with_paper(stored):
    peer_scores = stored[stored.budget == evolab_tuners.PAPER_BUDGET]
    print_scores(
        *summarize_scores(pd.concat([run_tuners(["default"], published.FUNCTIONS, [2_500]), peer_scores]))
    )


def measure_overhead(_):
    tasks = ["rastrigin", "generalist", "annealing"]
    table = run_tuners(["default"], tasks, [1_000, 25_000], seeds=1)
    print(
        "Own CPU time, ms a run:",
        table.pivot(index="budget", columns="task", values="tuner_cpu_ms"),
        sep="\n",
    )
    for budget in (1_000, 5_000, 25_000):
        tracemalloc.start()
        evolab_tuners.run_tuning(evolab_tuners.TUNERS["thompson"], REPORTED_TASKS["annealing"], budget, 0)
        print(f"Peak memory at {budget:,} runs: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def compare_racing_variants(_):
    names = ["revac", "revac, racing only", "revac, sharpening only", "revac-racing", "frace"]
    print_scores(*summarize_scores(run_tuners(names, ["rastrigin", "evolution", "annealing"], [4_000])))


PARTS = {
    "peers": compare_with_peers,
    "paper": compare_with_paper,
    "cost": measure_overhead,
    "racing": compare_racing_variants,
}
if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part](pd.DataFrame(scores.read_scores(scores.STORED_SCORES_PATH)))
