"""The summary and table of a race, which compares tuners over several tuning seeds."""

import numpy as np

from evolab.arrays import Reals
from evolab.formatting import join_with_and
from evolab.json_types import Json
from evolab.reports.runs import describe_direction
from evolab.reports.table import PValue, Row, Table
from evolab.reports.user_runs import format_failures_summary
from evolab.stats.multiple_testing import apply_bonferroni_correction
from evolab.tuning.aggregate import Aggregate
from evolab.tuning.mean_estimation import ALPHA, estimate_difference, estimate_unweighted_mean


def get_means_at_budget(data: Json, tuner: str, budget_index: int) -> Reals | None:
    """Return the means of `tuner` at `budget_index`, with a row per problem and a column per tuning seed.

    Return None if a tuning had no leader at that budget.
    """
    means = [tuning["means"][budget_index] for tuning in data["tuners"][tuner]]
    return None if None in means else np.array(means).T


def format_race_summary(data: Json, spec: Json) -> str:
    (leader, _), *others = _rank_tuners(data, spec)
    worse_tuners = [tuner for tuner, p_value in others if p_value < ALPHA]
    tied_tuners = [tuner for tuner, _ in others if tuner not in worse_tuners]
    verdicts = [f"measurably better than those of {join_with_and(worse_tuners)}"] if worse_tuners else []
    if tied_tuners:
        verdicts.append(f"too close to those of {join_with_and(tied_tuners)} to tell")
    direction = describe_direction(dict(zip(data["problems"], data["maximised"], strict=True)))
    return (
        f"With {data['budgets'][-1]:,} runs, {leader} leads over {spec['tuning_seeds']} tuning seeds. Its settings "
        f"are {', but '.join(verdicts)} ({direction})."
    ) + _format_scoring_failures(data)


def build_race_table(data: Json, spec: Json) -> Table:
    rows: list[Row] = []
    for rank, (tuner, p_value) in enumerate(_rank_tuners(data, spec)):
        row: Json = {"tuner": tuner}
        for problem, means in zip(data["problems"], _get_final_means(data, tuner), strict=True):
            mean = estimate_unweighted_mean(means[None])
            row |= {problem: mean.value, f"{problem} ±": mean.standard_error}
        rows.append(row | {"adjusted p": PValue(p_value) if rank else None})
    note = (
        f"Each returned setting is scored by {data['runs']} fresh runs. These are means over the tuning seeds, ± their "
        "standard error. p is by Welch's test against the first tuner, with Bonferroni's correction for every pair."
    )
    return Table("What each tuner returned", rows, note)


def _format_scoring_failures(data: Json) -> str:
    return f" In the scoring, {format_failures_summary(data)}" if data.get("failed_runs") else ""


def _get_final_means(data: Json, tuner: str) -> Reals:
    return np.array([tuning["means"][-1] for tuning in data["tuners"][tuner]]).T


def _rank_tuners(data: Json, spec: Json) -> list[tuple[str, float]]:
    """Return the tuners, best first, each with the Bonferroni-adjusted p-value of its difference from the best."""
    aggregate, signs = (
        Aggregate(spec["aggregate"], spec["weights"]),
        np.where(data["maximised"], -1, 1)[:, None],
    )
    costs = {tuner: signs * _get_final_means(data, tuner) for tuner in data["tuners"]}
    scores = aggregate.compute_scores(np.hstack(list(costs.values())).T).reshape(len(costs), -1).mean(axis=1)
    order = [list(costs)[index] for index in scores.argsort(kind="stable")]
    pair_count = len(order) * (len(order) - 1) // 2
    differences = {
        tuner: estimate_difference(costs[order[0]], costs[tuner], aggregate, paired=False) for tuner in order
    }
    return [
        (tuner, apply_bonferroni_correction(difference.p_value, pair_count))
        for tuner, difference in differences.items()
    ]
