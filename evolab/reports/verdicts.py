"""Text for validated means, and for the verdicts of a winner against its baselines."""

import collections
from collections.abc import Sequence

from evolab.algorithms.ga_setting import GaSetting
from evolab.formatting import format_count, format_number, format_p_value, join_with_and
from evolab.json_types import Json
from evolab.reports.table import Row
from evolab.tuning.mean_estimation import MIN_PAIR_COUNT

_RELATIONS = {
    "better": "really better than",
    "worse": "worse than",
    "undecided": "not measurably different from",
    "same": "the same as",
}
_MAX_NAMED_BASELINES = 4
_STATISTICS_KEYS = ("runs", "failed_runs", "validated", "standard_error", "interval", "problems")


def get_baselines(data: Json) -> list[Json]:
    """Return every setting that the winner was compared with. Older results have `baseline` but no `known`."""
    return data.get("known") or ([data["baseline"]] if data.get("baseline") else [])


def merge_validations(validations: Sequence[Json]) -> Json:
    """Return `best`, `baseline` and `known`, taking each setting from the validation with the most runs of it.

    Each of `validations` has `best` and its baselines, like a tuning's summary. Ties go to the first.
    """
    best = validations[0]["best"]
    selected_statistics = max(
        (validation["best"] for validation in validations),
        key=lambda run_statistics: run_statistics.get("runs", 0),
    )
    if selected_statistics is not best:
        problems = zip(best["problems"], selected_statistics["problems"], strict=True)
        best = best | selected_statistics | {"problems": [old | new for old, new in problems]}
    baselines: list[Json] = []
    for baseline in (baseline for validation in validations for baseline in get_baselines(validation)):
        parameters = [entry["parameters"] for entry in baselines]
        if baseline["parameters"] not in parameters:
            baselines.append(baseline)
        elif baseline["runs"] > baselines[index := parameters.index(baseline["parameters"])].get("runs", 0):
            baselines[index] = baseline | {"name": get_baseline_name(baselines[index])}
    winner_fields = {key: best[key] for key in _STATISTICS_KEYS if key in best} | {
        "verdict": "same",
        "p_value": 1.0,
    }
    baselines = [
        entry | winner_fields if entry["parameters"] == best["parameters"] else entry for entry in baselines
    ]
    return {"best": best, "baseline": next(iter(baselines), None), "known": baselines}


def get_baseline_name(baseline: Json) -> str:
    if "name" in baseline:
        return baseline["name"]
    return "common wisdom" if baseline["parameters"] == GaSetting()._asdict() else "the starting point"


def format_run_count(run_statistics: Json, noun: str = "run") -> str:
    text = format_count(run_statistics["runs"], noun)
    return f"{text} a problem" if len(run_statistics["problems"]) > 1 else text


def format_failures(run_statistics: Json, problem_index: int | None = None) -> str:
    """Return a phrase such as "4 of 13 runs failed", or an empty string if no run failed.

    With `problem_index`, count only that problem's runs, unless the result has only the total.
    """
    problem = {} if problem_index is None else run_statistics["problems"][problem_index]
    is_per_problem = "failed_runs" in problem
    if not (failed_count := (problem if is_per_problem else run_statistics).get("failed_runs")):
        return ""
    run_count = run_statistics["runs"] * (1 if is_per_problem else len(run_statistics["problems"]))
    return f"{failed_count:,} of {format_count(run_count, 'run')} failed"


def append_failures(text: str, run_statistics: Json, problem_index: int | None = None) -> str:
    failures = format_failures(run_statistics, problem_index)
    return f"{text} ({failures})" if failures else text


def build_failure_cells(run_statistics: Json, all_statistics: Sequence[Json]) -> Row:
    """Return the `failed runs` cell of one row, or no cell if no run in `all_statistics` failed."""
    if any(entry.get("failed_runs") for entry in all_statistics):
        return {"failed runs": run_statistics.get("failed_runs", 0)}
    return {}


def build_problem_failure_cells(run_statistics: Json, problem_index: int, column: str) -> Row:
    """Return the failed runs at `problem_index` as the cell `column`, or no cell if no run failed on any problem.

    Older results have only the total.
    """
    if not (total := run_statistics.get("failed_runs")):
        return {}
    problems = run_statistics["problems"]
    fallback = total if len(problems) == 1 else f"{total:,} on all problems"
    return {column: problems[problem_index].get("failed_runs", fallback)}


def has_too_few_runs(comparison: Json) -> bool:
    """Return whether the test had too few runs to be significant. Older results have no `too_few_runs`."""
    if comparison["verdict"] != "undecided":
        return False
    if "too_few_runs" in comparison:
        return comparison["too_few_runs"]
    return "runs" in comparison and comparison["runs"] * len(comparison["problems"]) < MIN_PAIR_COUNT


def format_outcome(baseline: Json) -> str:
    """Format the winner's verdict against `baseline` for a table cell."""
    if has_too_few_runs(baseline):
        return "undecided: too few runs"
    if _is_decided_by_failures(baseline):
        return f"{baseline['verdict']}, by failed runs"
    verdict: str = baseline["verdict"]
    return {"undecided": "not measurably different", "same": "the same"}.get(verdict, verdict)


def format_verdict(best: Json, baseline: Json, maximise: bool) -> str:
    """Return a phrase that completes "The winner is": its verdict against `baseline`, with the evidence."""
    verdict, name, problem_count = baseline["verdict"], get_baseline_name(baseline), len(best["problems"])
    if verdict == "same":
        return f"{_RELATIONS[verdict]} {name}"
    details = []
    if problem_count > 1:
        details.append(f"ahead on {baseline['problems_ahead']} of {problem_count} problems")
    elif baseline["validated"] is not None:
        details.append(format_number(baseline["validated"], 3))
    if failures := format_failures(baseline):
        details.append(f"there {failures}")
    if has_too_few_runs(baseline):
        details.append(f"too few runs to decide: {format_run_count(baseline, 'paired run')}")
        return f"{_get_relation(baseline)} {name} ({'; '.join(details)})"
    details.append(format_p_value(baseline["p_value"]))
    if "runs" in baseline and (verdict == "undecided" or baseline["runs"] != best["runs"]):
        details[-1] += f" in {format_run_count(baseline, 'paired run')}"
    text = f"{_get_relation(baseline)} {name} ({'; '.join(details)})"
    if _is_decided_by_failures(baseline):
        if verdict == "undecided":
            return f"{text}, because the one with the better mean fails more often"
        return f"{text}, because it fails {'less' if verdict == 'better' else 'more'} often"
    means = best["validated"], baseline["validated"]
    if problem_count > 1 and None not in means and means[0] != means[1]:
        mean_verdict = "better" if (means[0] > means[1]) == maximise else "worse"
        if verdict not in ("undecided", mean_verdict):
            exception = f"its plain mean is {mean_verdict} than {format_number(means[1], 3)}"
            return f"{text} when no problem's scale counts, though {exception}"
    return text


def format_verdicts(best: Json, baselines: Sequence[Json], maximise: bool) -> str:
    """Join `format_verdict` for each of `baselines`.

    With more than `_MAX_NAMED_BASELINES`, name only the first and count the others by verdict.
    """
    if len(baselines) <= _MAX_NAMED_BASELINES:
        return ", and ".join(format_verdict(best, baseline, maximise) for baseline in baselines)
    first, *others = baselines
    counts = collections.Counter(map(_get_relation, others))
    totals = join_with_and(f"{relation} {count:,}" for relation, count in counts.items())
    return f"{format_verdict(best, first, maximise)}. Of {len(others):,} other known settings, it is {totals}"


def _get_relation(comparison: Json) -> str:
    if comparison["verdict"] == "undecided" and (
        has_too_few_runs(comparison) or _is_decided_by_failures(comparison)
    ):
        return "undecided against"
    return _RELATIONS[comparison["verdict"]]


def _is_decided_by_failures(comparison: Json) -> bool:
    return comparison.get("decided_by") == "failures"
