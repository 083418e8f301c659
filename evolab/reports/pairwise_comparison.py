"""Summaries and tables of pairwise comparisons between settings."""

import collections
from collections.abc import Sequence

import numpy as np

from evolab import published
from evolab.arrays import Reals
from evolab.formatting import format_count, format_number, format_p_value, format_truncated_list
from evolab.reports.comparison import Comparison
from evolab.reports.table import PValue, Row, Table
from evolab.stats import effects
from evolab.stats.effects import EffectEstimate
from evolab.stats.pairs import PairwiseTestResult
from evolab.stats.protocols import MODERN_PROTOCOL
from evolab.stats.ranks import compare_ranks
from evolab.tuning.aggregate import AGGREGATE_METHODS, Aggregate


def format_pair_outcome(comparison: Comparison, problem: str, setting: str, other_setting: str) -> str:
    """Return a phrase on how `setting` compares with `other_setting` on `problem`, with both means."""
    means = (
        f"mean {format_number(comparison.compute_mean(problem, setting), 3)} against "
        f"{format_number(comparison.compute_mean(problem, other_setting), 3)}"
    )
    return (
        f"{_describe_outcome(comparison, problem, setting, other_setting)} ({means}; "
        f"{comparison.describe_direction([problem])})"
    )


def _describe_outcome(comparison: Comparison, problem: str, setting: str, other_setting: str) -> str:
    """Return a phrase that completes "`setting` is", such as "better"."""
    pair = comparison.get_pair(problem, setting, other_setting)
    if pair.has_too_few_runs:
        run_count, other_run_count = (
            len(comparison.get_values(problem, name)) for name in (setting, other_setting)
        )
        verb = "is" if run_count == 1 else "are"
        return f"undecided, as {format_count(run_count, 'run')} against {other_run_count:,} {verb} too few to decide"
    rank_outcome = (
        "not measurably different" if pair.winner is None else "better" if pair.winner == setting else "worse"
    )
    if pair.lower_mean_winner in (None, pair.winner):
        return rank_outcome
    return f"{'better' if pair.lower_mean_winner == setting else 'worse'} on average, but {rank_outcome} run for run"


def format_difference_summary(comparison: Comparison, problem: str, baseline: str) -> str:
    """Return a sentence on how the other settings compare with `baseline` on `problem`."""
    other_settings = [name for name in comparison.settings if name != baseline]
    direction = comparison.describe_direction([problem])
    if not other_settings:
        return (
            f"On {problem}, {baseline} has a mean of "
            f"{format_number(comparison.compute_mean(problem, baseline))} ({direction}): "
            f"add another {comparison.noun} to compare it with."
        )
    if len(other_settings) == 1:
        return (
            f"On {problem}, against {baseline}, {other_settings[0]} is "
            f"{format_pair_outcome(comparison, problem, other_settings[0], baseline)}."
        )
    pairs = [comparison.get_pair(problem, name, baseline) for name in other_settings]
    better_count = sum(pair.winner not in (None, baseline) for pair in pairs)
    worse_count = sum(pair.winner == baseline for pair in pairs)
    disagreement_count = sum(pair.lower_mean_winner not in (None, pair.winner) for pair in pairs)
    caveat = (
        f"; going by means and not ranks, {disagreement_count} would differ" if disagreement_count else ""
    )
    sample_sizes = sorted(map(len, comparison.get_samples(problem).values()))
    run_count_text = format_count(sample_sizes[-1], "run")
    if sample_sizes[0] < sample_sizes[-1]:
        run_count_text = f"{sample_sizes[0]:,} to {run_count_text}"
    too_few_count = sum(pair.has_too_few_runs for pair in pairs)
    if too_few_count == len(other_settings):
        return (
            f"On {problem}, with {run_count_text} each, there are too few runs to decide whether any of "
            f"{len(other_settings)} "
            f"{comparison.noun}s differs from {baseline} ({direction})."
        )
    if too_few_count:
        caveat = f", {too_few_count} of them with too few runs to decide{caveat}"
    return (
        f"On {problem}, {better_count} of {len(other_settings)} {comparison.noun}s beat {baseline}, "
        f"{worse_count} lose to it, "
        f"and {len(other_settings) - better_count - worse_count} cannot be told from it in {run_count_text} "
        f"({direction}){caveat}."
    )


def format_specialist_summary(comparison: Comparison, training_problems: dict[str, Sequence[str]]) -> str:
    """Return a sentence that compares the specialists with the first generalist.

    If `training_problems` lacks either kind, compare the tuned settings with common wisdom.
    """
    generalists = [name for name, problems in training_problems.items() if len(problems) > 1]
    specialists = {name: problems[0] for name, problems in training_problems.items() if len(problems) == 1}
    if generalists and specialists:
        baseline, setting_problem_pairs = generalists[0], list(specialists.items())
    else:
        baseline = published.COMMON_WISDOM
        setting_problem_pairs = [
            (name, problem) for name, problems in training_problems.items() for problem in problems
        ]
    if len(setting_problem_pairs) == 1:
        name, problem = setting_problem_pairs[0]
        return (
            f"On {problem}, against {baseline}, {name} is "
            f"{format_pair_outcome(comparison, problem, name, baseline)}."
        )
    outcomes = collections.defaultdict(list)
    for name, problem in setting_problem_pairs:
        outcomes[_describe_outcome(comparison, problem, name, baseline)].append(problem)
    subject = "each problem's own specialist" if specialists else "the generalist"
    outcomes_text = "; ".join(
        f"{outcome}{',' if ',' in outcome else ''} on {format_truncated_list(problems, 'problem')}"
        for outcome, problems in outcomes.items()
    )
    baseline_label = "common wisdom" if baseline == published.COMMON_WISDOM else f"the {baseline}"
    direction = comparison.describe_direction([problem for _, problem in setting_problem_pairs])
    return (
        f"Against {baseline_label}, {subject} is {outcomes_text} "
        f"({format_count(comparison.run_count, 'run')} each; {direction})."
    )


def build_common_wisdom_table(comparison: Comparison, problems: Sequence[str]) -> Table:
    """Tabulate `comparison`, whose settings are common wisdom and one setting that was tuned on `problems`."""
    common_wisdom, tuned = comparison.settings
    rows: list[Row] = [
        {"problem": problem}
        | ({"tuned on it": problem in problems} if problems else {})
        | {
            "tuned": comparison.compute_mean(problem, tuned),
            "common wisdom": comparison.compute_mean(problem, common_wisdom),
            "the tuned setting is": _describe_outcome(comparison, problem, tuned, common_wisdom),
        }
        for problem in sorted(comparison.problems, key=lambda problem: problem not in problems)
    ]
    note = f"Means of {comparison.run_count} fresh runs, compared by {comparison.protocol.description}."
    return Table("Against common wisdom", rows, note)


def format_sampling_error_note(resampled_means: Reals, run_count: int) -> str:
    """Return a note with the central 90% interval of `resampled_means`, each a mean of `run_count` runs."""
    low, high = np.quantile(resampled_means, [0.05, 0.95])
    return (
        f"One such mean in ten falls outside {format_number(low, 3)} to {format_number(high, 3)}. The "
        "paper's tuning picks "
        f"the best of 2,500 means of {run_count} runs, so its winners are lucky ones, and must be validated."
    )


def build_wins_table(comparison: Comparison) -> Table:
    """Tabulate the settings that each setting beats significantly on each problem."""
    rows: list[Row] = []
    for problem in comparison.problems:
        for name in comparison.settings:
            if beaten := find_beaten_settings(comparison, problem, name):
                rows.append({"problem": problem, "setting": name, "beats": ", ".join(beaten)})
    rows = rows or [{"problem": "all", "setting": "no setting", "beats": "any other"}]
    return Table("Who beats whom", rows, f"By {comparison.protocol.description}.")


def find_beaten_settings(comparison: Comparison, problem: str, name: str) -> list[str]:
    """Return the settings that the setting `name` beats significantly on `problem`."""
    return [
        pair.b if pair.a == name else pair.a for pair in comparison.get_pairs(problem) if pair.winner == name
    ]


def build_pairs_table(comparison: Comparison, problem: str) -> Table:
    """Tabulate the test result of every pair of settings on `problem`."""
    is_modern = comparison.protocol is MODERN_PROTOCOL
    rows: list[Row] = [
        {"a": pair.a, "b": pair.b, "p": PValue(pair.p_value)}
        | ({"adjusted p": PValue(pair.p_adjusted), "A12": pair.a12} if is_modern else {})
        | {"better": pair.winner or _describe_tie(pair)}
        | ({"better mean": pair.lower_mean_winner or _describe_tie(pair)} if is_modern else {})
        for pair in comparison.get_pairs(problem)
    ]
    means_note = " The better mean is by t-tests, corrected alike." if is_modern else ""
    return Table(f"Every pair on {problem}", rows, f"By {comparison.protocol.description}.{means_note}")


def _describe_tie(pair: PairwiseTestResult) -> str:
    return "too few runs" if pair.has_too_few_runs else "no difference"


def compute_effect_sizes(comparison: Comparison, problem: str, baseline: str) -> dict[str, EffectEstimate]:
    """Return the A12 of each other setting against `baseline` on `problem`."""
    baseline_costs = comparison.get_costs(problem, baseline)
    return {
        name: effects.compute_a12(comparison.get_costs(problem, name), baseline_costs)
        for name in comparison.settings
        if name != baseline
    }


def build_means_table(comparison: Comparison, problem: str) -> Table:
    rows: list[Row] = []
    for name in comparison.settings:
        values = comparison.get_values(problem, name)
        row = {comparison.noun: name, "runs": len(values), "mean": comparison.compute_mean(problem, name)}
        if comparison.protocol is MODERN_PROTOCOL:
            low, high = effects.compute_mean_interval(values) or (None, None)
            row |= {"from": low, "to": high}
        rows.append(row)
    note = "With a 95% confidence interval." if comparison.protocol is MODERN_PROTOCOL else ""
    if any(row.get("from", 0) is None for row in rows):
        note += " A single run, or runs that are all equal, give none."
    return Table(f"Mean best value on {problem}", rows, note)


def build_aggregates_table(comparison: Comparison, weights: Sequence[float] | None = None) -> Table:
    """Tabulate each setting's score over all problems by each aggregate method, best first."""
    costs = comparison.compute_mean_costs()
    methods = list(AGGREGATE_METHODS) if comparison.protocol is MODERN_PROTOCOL else ["mean"]
    scores = {method: Aggregate(method, weights).compute_scores(costs) for method in methods}
    rows: list[Row] = [
        {comparison.noun: comparison.settings[row]}
        | {method: float(scores[method][row]) for method in methods}
        for row in scores[methods[0]].argsort(kind="stable")
    ]
    note = "Lower is better."
    if any(map(comparison.is_maximised, comparison.problems)):
        note += " A maximised problem counts negated."
    if comparison.protocol is MODERN_PROTOCOL and min(costs.shape) > 1:
        test = compare_ranks(costs)
        note += f" Whether the ranks differ, without weights: {test.name}, {format_p_value(test.p_value)}."
    return Table("Over all problems", rows, note)


def build_aggregate_shares_table(comparison: Comparison, weights: Sequence[float] | None = None) -> Table:
    """Tabulate the percentage that each problem contributes under each aggregate method."""
    costs = comparison.compute_mean_costs()
    rows: list[Row] = [
        {"aggregate": method}
        | dict(
            zip(
                comparison.problems,
                (100 * Aggregate(method, weights).compute_problem_shares(costs)).round(1).tolist(),
                strict=True,
            )
        )
        for method in AGGREGATE_METHODS
    ]
    return Table("Each problem's share of the aggregate", rows, "In percent, over all the settings shown.")
