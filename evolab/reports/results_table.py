"""Summaries, tables and JSON of a compare job, which analyses a user's table of results."""

import collections
from collections.abc import Iterator

from evolab.formatting import format_count, format_number, format_p_value, join_with_and
from evolab.json_types import Json
from evolab.reports import pairwise_comparison, runs
from evolab.reports.comparison import Comparison
from evolab.reports.table import Row, Table
from evolab.stats.protocols import MODERN_PROTOCOL
from evolab.stats.ranks import compare_ranks
from evolab.tuning.aggregate import Aggregate

MAX_PRINTED_PAIRS = 200


def restrict_to_problem(comparison: Comparison, problem: str) -> Comparison:
    """Restrict `comparison` to `problem` and to its algorithms that have values there.

    If none has, use every algorithm that has values on `problem`.
    """
    samples = comparison.data["problems"][problem]["settings"]
    algorithms = [name for name in comparison.settings if name in samples] or list(samples)
    return Comparison(comparison.data, comparison.protocol, algorithms, [problem])


def restrict_to_shared_problems(comparison: Comparison) -> Comparison | None:
    """Restrict `comparison` to the problems on which all its algorithms have values.

    Return None if that leaves fewer than two problems or algorithms.
    """
    problem_results = comparison.data["problems"]
    shared_problems = [
        name
        for name in problem_results
        if problem_results[name]["settings"].keys() >= set(comparison.settings)
    ]
    if len(shared_problems) < 2 or len(comparison.settings) < 2:
        return None
    return Comparison(comparison.data, comparison.protocol, comparison.settings, shared_problems)


def summarise_overall(comparison: Comparison) -> Json:
    """Return the rank test over the problems of `comparison`, and each algorithm's mean rank."""
    costs = comparison.compute_mean_costs()
    test = compare_ranks(costs)
    return {
        "test": test.name,
        "p_value": test.p_value,
        "problems": len(comparison.problems),
        "too_few_problems": test.has_too_few_problems(MODERN_PROTOCOL.alpha),
        "mean_ranks": dict(
            zip(comparison.settings, Aggregate("rank").compute_scores(costs).tolist(), strict=True)
        ),
    }


def needs_problem_summaries(comparison: Comparison) -> bool:
    """Return whether only the runs within each problem can decide, as the problems are too few for their test."""
    return comparison.run_count > 1 and summarise_overall(comparison)["too_few_problems"]


def format_overall_summary(comparison: Comparison) -> str:
    overall = summarise_overall(comparison)
    scope = f"{len(comparison.problems):,} problems"
    if len(comparison.problems) < len(comparison.data["problems"]):
        scope = f"the {scope} on which all have values"
    if len(comparison.settings) == 2:
        ranking_text, winner, loser = _describe_wins(comparison)
        significant, insignificant = f"{winner} is better than {loser}", "they are not measurably different"
    else:
        ranking_text = _describe_mean_ranks(overall["mean_ranks"])
        significant, insignificant = "the ranks differ", "the ranks are not measurably different"
    if overall["too_few_problems"]:
        verdict = f"{len(comparison.problems)} problems are too few to decide over all"
    else:
        verdict = significant if overall["p_value"] < MODERN_PROTOCOL.alpha else insignificant
    details = (
        f"{overall['test']}, {format_p_value(overall['p_value'])}; "
        f"{comparison.describe_direction(comparison.problems)}"
    )
    return f"Over {scope}, {ranking_text}; {verdict} ({details})."


def _describe_wins(comparison: Comparison) -> tuple[str, str, str]:
    """Return a clause on how many problems each of two algorithms wins, and their names with the leader first."""
    costs = comparison.compute_mean_costs()
    win_counts = dict(zip(comparison.settings, (costs < costs[::-1]).sum(axis=1).tolist(), strict=True))
    leader, other = sorted(win_counts, key=lambda name: -win_counts[name])
    clause = f"{leader} has the better mean on {win_counts[leader]:,} and {other} on {win_counts[other]:,}"
    return clause, leader, other


def _describe_mean_ranks(mean_ranks: dict[str, float]) -> str:
    best_rank = min(mean_ranks.values())
    leaders = [name for name, rank in mean_ranks.items() if rank <= best_rank + 1e-9]
    verb = "has" if len(leaders) == 1 else "share"
    return f"{join_with_and(leaders)} {verb} the best mean rank, {format_number(best_rank, 3)} of {len(mean_ranks)}"


def format_parsing_note(data: Json) -> str:
    """Return sentences on the algorithms read from the file, its missing values, and the parser's notes."""
    sentences = [
        f"Read as {'an algorithm' if len(data['settings']) == 1 else 'algorithms'}: {join_with_and(data['settings'])}."
    ]
    if data["missing"]:
        sentences.append(_describe_missing_values(data["missing"]))
    return " ".join([*sentences, *data["notes"]])


def _describe_missing_values(rows: list[Json]) -> str:
    """Count the missing values by algorithm, since they may be failed runs that its mean omits."""
    counts = collections.Counter[str]()
    for row in rows:
        counts[row["algorithm"]] += row["missing"]
    verb = "is" if counts.total() == 1 else "are"
    by_algorithm = join_with_and(f"{count:,} of {name}'s" for name, count in counts.most_common())
    return (
        f"{format_count(counts.total(), 'value')} {verb} missing, and left out: {by_algorithm}. "
        "If a missing value is a failed run, replace it with a poor value, or the comparison ignores the failure."
    )


def build_algorithm_summary_table(data: Json, max_runs: int | None = None) -> Table:
    """Tabulate each algorithm's statistics on each problem, including those whose values are all missing."""
    missing_counts = {(row["problem"], row["algorithm"]): row["missing"] for row in data["missing"]}
    summary_rows = {
        (row["problem"], row["setting"]): row for row in runs.build_summary_table(data, max_runs).rows
    }
    rows: list[Row] = []
    for problem, name in summary_rows | missing_counts:
        row = summary_rows.get((problem, name), {"runs": 0})
        rows.append(
            {
                "problem": problem,
                "algorithm": name,
                "runs": row["runs"],
                "missing": missing_counts.get((problem, name), 0),
            }
            | {statistic: row.get(statistic) for statistic in ("mean", "sd", "median", "best")}
        )
    return Table("Summary", rows, runs.format_directions_note(data))


def build_summary_and_tables(data: Json) -> tuple[str, list[Table]]:
    full_comparison, tables = Comparison(data), [build_algorithm_summary_table(data)]
    comparisons = {
        problem: restrict_to_problem(full_comparison, problem) for problem in full_comparison.problems
    }
    pair_count = sum(
        len(comparison.settings) * (len(comparison.settings) - 1) // 2 for comparison in comparisons.values()
    )
    notes = [format_parsing_note(data)]
    if pair_count > MAX_PRINTED_PAIRS:
        notes.append(f"The {pair_count:,} pairs are on the Compare page, and in what --json prints.")
    elif full_comparison.run_count > 1 or len(comparisons) == 1:
        tables += [
            pairwise_comparison.build_pairs_table(comparison, problem)
            for problem, comparison in comparisons.items()
            if len(comparison.settings) > 1
        ]
    if shared_comparison := restrict_to_shared_problems(full_comparison):
        summaries = [format_overall_summary(shared_comparison)]
        problems = shared_comparison.problems if needs_problem_summaries(shared_comparison) else []
        tables.append(pairwise_comparison.build_aggregates_table(shared_comparison))
    else:
        summaries, problems = [], full_comparison.problems[:1]
    summaries += [
        pairwise_comparison.format_difference_summary(comparisons[name], name, comparisons[name].baseline)
        for name in problems
    ]
    return " ".join([*summaries, *notes]), tables


def build_comparison_document(data: Json) -> Json:
    full_comparison = Comparison(data)
    shared_comparison = restrict_to_shared_problems(full_comparison)
    return {
        "algorithms": full_comparison.settings,
        "overall": shared_comparison and summarise_overall(shared_comparison),
        "summary": build_algorithm_summary_table(data).rows,
        "pairs": [
            {"problem": problem}
            | {key: getattr(pair, key) for key in ("a", "b", "p_value", "p_adjusted", "a12", "winner")}
            | {"too_few_runs": pair.has_too_few_runs}
            for problem in full_comparison.problems
            for pair in restrict_to_problem(full_comparison, problem).get_pairs(problem)
        ],
        "missing": sum(row["missing"] for row in data["missing"]),
        "notes": data["notes"],
    }


def iter_value_rows(data: Json) -> Iterator[Row]:
    """Yield the table in long format, with the missing values after all the others."""
    for problem, problem_result in data["problems"].items():
        for name, sample in problem_result["settings"].items():
            yield from ({"algorithm": name, "problem": problem, "value": value} for value in sample["best"])
    for row in data["missing"]:
        yield from [{"algorithm": row["algorithm"], "problem": row["problem"], "value": None}] * row[
            "missing"
        ]
