"""Compute the scores missing from `stored.csv`, and append them. From an empty file it takes about two hours.

    uv run --group tuners python -m benchmarks.tuners.store [NAME...]

irace needs conda-forge's `r-irace`, with `Rscript` on the PATH or named by RSCRIPT.
"""

import itertools
import sys

from benchmarks.tuners import evolab_tuners, scores
from benchmarks.tuners.peers import PEER_TUNERS
from benchmarks.tuners.tasks import REPORTED_TASKS
from evolab import published

TUNERS = PEER_TUNERS | {"the paper's protocol": evolab_tuners.tune_with_paper_protocol}
DEFAULT_PLAN = REPORTED_TASKS, (500, 1_000, 2_000, 4_000), 15
PLAN_OVERRIDES = {
    "TPE ×1": (REPORTED_TASKS, (500, 1_000), 6),
    "CMA-ES ×1": (REPORTED_TASKS, DEFAULT_PLAN[1], 6),
    "SMAC": (["rastrigin", "evolution", "annealing"], (500,), 3),
    "the paper's protocol": (published.FUNCTIONS, (evolab_tuners.PAPER_BUDGET,), 10),
}
"""The (tasks, budgets, seed count) of tuners that differ from the default.

With one run per trial, TPE is clearly worse than with more.
"""

if __name__ == "__main__":
    stored_keys = {
        (score.tuner, score.task, score.seed) for score in scores.read_scores(scores.STORED_SCORES_PATH)
    }
    for name in sys.argv[1:] or TUNERS:
        tasks, budgets, seeds = PLAN_OVERRIDES.get(name, DEFAULT_PLAN)
        for seed, task in itertools.product(range(seeds), tasks):
            if (name, task, seed) not in stored_keys:
                scores.append_scores(
                    scores.STORED_SCORES_PATH,
                    list(scores.measure_scores(name, TUNERS[name], task, budgets, seed)),
                )
