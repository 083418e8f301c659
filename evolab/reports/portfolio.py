"""Summaries and tables of portfolio runs."""

import collections
import math
import statistics
from collections.abc import Sequence

from evolab import published
from evolab.formatting import format_count, format_duration, format_fitness, join_with_and
from evolab.json_types import Json
from evolab.portfolio.labels import get_member_title
from evolab.portfolio.result import STOP_MESSAGES, compute_ranking_score, is_finished, was_skipped
from evolab.portfolio.settings import uses_elimination
from evolab.reports.instance_files import describe_format
from evolab.reports.table import Row, Table


def get_detailed_runs(data: Json) -> list[Json]:
    """Return the runs that have a timeline and linkage."""
    return [run for run in data["runs"] if "timeline" in run]


def find_best_run(data: Json) -> Json:
    return max(data["runs"], key=lambda run: compute_ranking_score(run, data["maximise"]))


def find_best_detailed_run(data: Json) -> Json:
    """Return the best run that has a timeline. Only a version-1 result can lack that of its best run."""
    return find_best_run(data | {"runs": get_detailed_runs(data)})


def get_run_number(data: Json, run: Json) -> int:
    """Return the position of `run` in the result, counted from 1."""
    return next(number for number, other in enumerate(data["runs"], 1) if other is run)


def format_scheduling_note(members: Sequence[str]) -> str:
    """Return sentences on how the scheduler divides time among `members`."""
    if len(members) == 1:
        return "One member has all the time."
    if uses_elimination(members):
        return (
            "The members take turns, in slices of equal time. A member is eliminated when a more complex one "
            "matches its best average."
        )
    return (
        "The members take turns. The leader gets most of the time while it gains, and less once it stalls, "
        "but no share reaches zero. They share what they have evaluated."
    )


def format_run_summary(data: Json, run: Json) -> str:
    return _format_run_outcome(data, run) + _format_details(data, run)


def format_selected_run(data: Json, run: Json) -> str:
    """Return `format_run_summary`, after a sentence on the job's best run if there are several runs."""
    if (run_count := len(data["runs"])) == 1:
        return format_run_summary(data, run)
    best = find_best_run(data)
    introduction = (
        f"The best of {run_count:,} runs is run {get_run_number(data, best)}, at {_format_best(best)}."
    )
    if run is not best:
        introduction += f" This is run {get_run_number(data, run)}."
    return f"{introduction} {format_run_summary(data, run)}"


def _format_details(data: Json, run: Json) -> str:
    sentences = [
        _format_clause_satisfaction(data, run["best"]),
        _format_noise(run),
        _format_hang(data, run),
        _format_skipped_members(run),
    ]
    return _format_instance(data) + "".join(sentences)


def _format_best(run: Json) -> str:
    """Return the run's value. An estimate is rounded to the second digit of its standard error."""
    if error := run.get("noise", {}).get("standard_error"):
        digits = 1 - math.floor(math.log10(error))
        return f"{format_fitness(round(run['best'], digits))} ± {error:.2g}"
    return format_fitness(run["best"])


def _format_noise(run: Json) -> str:
    if "noise" not in run:
        return ""
    if (count := run["noise"]["sample_count"]) == 1:
        return (
            " The fitness is noisy: that value is one evaluation, which took no part in selecting the string."
        )
    return (
        f" The fitness is noisy: that value is the mean, with its standard error, of {count:,} evaluations "
        "that took no part in selecting the string."
    )


def _format_hang(data: Json, run: Json) -> str:
    """Return a sentence if a fitness call did not return, else an empty string."""
    if skipped_count := data.get("skipped_runs"):
        return f" A call of the fitness did not return, so {format_count(skipped_count, 'run')} could not be made."
    return (
        " The last call of the fitness did not return, and was abandoned." if "call_abandoned" in run else ""
    )


def _format_instance(data: Json) -> str:
    """Name the format in which an instance file was read."""
    instance = data.get("instance", {})
    term_count = instance.get("clauses", instance.get("edges"))
    if term_count is None:
        return ""
    return f" The file was read as a {describe_format('edges' in instance, data['length'], term_count)}."


def _format_clause_satisfaction(data: Json, best: float) -> str:
    """Return a sentence on the clauses satisfied at the value `best`, or an empty string if the problem is no
    formula.
    """
    formula = data.get("instance", {})
    if "clauses" not in formula:
        return ""
    soft_weight, hard_clause_count = formula["soft_weight"], formula["hard_clauses"]
    if best < 0:
        violated_text = format_count(-(int(best) // (soft_weight + 1)), "hard clause")
        return f" The best string is infeasible: it breaks {violated_text} of {hard_clause_count:,}."
    if best == soft_weight:
        return " Every clause holds."
    if soft_weight == formula["clauses"] and not hard_clause_count:
        return f" The best string satisfies {int(best):,} of the {soft_weight:,} clauses."
    unsatisfied_text = f"a weight of {soft_weight - int(best):,} out of {soft_weight:,} is unsatisfied."
    return (
        f" Every hard clause holds, and {unsatisfied_text}"
        if hard_clause_count
        else f" Of its clauses, {unsatisfied_text}"
    )


def _format_skipped_members(run: Json) -> str:
    names = join_with_and(
        (get_member_title(member["name"]) for member in run["members"] if was_skipped(member)), ""
    )
    return names and f" {names} sat out for lack of memory."


def _format_run_outcome(data: Json, run: Json) -> str:
    """Return a sentence on how `run` ended, with its winner and best value."""
    winner = next(member for member in run["members"] if member["name"] == run["winner"])
    name, duration = get_member_title(winner["name"]), format_duration(run["clock_seconds"])
    share = winner["clock_seconds"] / (run["clock_seconds"] or 1)
    if run["solved"]:
        eliminated_names = join_with_and(
            (get_member_title(member["name"]) for member in run["members"] if member["eliminated"]), ""
        )
        return (
            f"{name} found the optimum of {data['problem']} after {duration}, "
            f"and had {share:.0%} of that time{eliminated_names and f'; {eliminated_names} dropped out'}."
        )
    if run["stop"] == "exhausted":
        return (
            f"Every string was evaluated within {duration}, and {name} found the best value, "
            f"{format_fitness(run['best'])}."
        )
    optimum = (
        "the optimum is unknown"
        if data["optimum"] is None
        else f"the optimum is {format_fitness(data['optimum'])}"
    )
    value_clause = (
        f"{name} has the best value, {format_fitness(run['best'])} ({optimum}), with {share:.0%} of the time"
    )
    if "noise" in run:
        value_clause = f"the selected string has the value {_format_best(run)}"
    if run["stop"] is None:
        return f"After {duration} on {data['problem']}, {value_clause}."
    if "call_abandoned" in run:
        # `clock_seconds` excludes the abandoned call, so it is not the time at which the run ended.
        return (
            f"The run ended unsolved in a fitness call that began after about {duration}: {value_clause}. "
            f"{STOP_MESSAGES[run['stop']]}"
        )
    if run["stop"] == "target":
        return f"The run reached its target after {duration}: {value_clause}."
    return f"The run ended unsolved after {duration}: {value_clause}. {STOP_MESSAGES[run['stop']]}"


def format_runs_summary(data: Json) -> str:
    runs = data["runs"]
    if len(runs) == 1:
        return format_run_summary(data, runs[0])
    win_counts = collections.Counter(run["winner"] for run in runs).most_common()
    best = find_best_run(data)
    solved_text = (
        f"{sum(run['solved'] for run in runs)} of {len(runs)} runs found the optimum of {data['problem']}"
    )
    best_text = f"The best value is {_format_best(best)} (run {get_run_number(data, best)})."
    if (target := data["settings"]["target"]) is not None:
        reached_count = sum(run["stop"] == "target" or run["solved"] for run in runs)
        solved_text = (
            f"{reached_count} of {len(runs)} runs on {data['problem']} reached {format_fitness(target)} or "
            "the optimum"
        )
    elif data["optimum"] is None and not any(run["solved"] for run in runs):
        solved_text = f"The optimum of {data['problem']} is unknown, and {len(runs)} runs were made"
    unfinished_count = sum(not is_finished(run) for run in runs)
    unfinished = f" ({unfinished_count} unfinished)" if unfinished_count else ""
    return (
        f"{best_text}{_format_details(data, best)} {solved_text}{unfinished}; "
        f"a run took a median {format_duration(statistics.median(run['clock_seconds'] for run in runs))}, "
        f"and {join_with_and(f'{get_member_title(name)} won {count}' for name, count in win_counts)}."
    )


def format_portfolio_study_summary(study: Json) -> str:
    runs = [run for subjob in study["problems"].values() for run in subjob["result"]["runs"]]
    return (
        f"with no parameters at all, the portfolio solved {sum(run['solved'] for run in runs)} of "
        f"{len(runs)} runs on three other problems"
    )


def format_limit_note(data: Json) -> str:
    """Return a note if the default time limit applied and a run was unsolved, else an empty string."""
    if not data["default_limit"] or all(run["solved"] for run in data["runs"]):
        return ""
    return (
        "With no known optimum and no limit given, each run had the default "
        f"{format_duration(data['settings']['max_seconds'])}."
    )


def compute_member_shares(runs: list[Json], metric: str) -> dict[str, float]:
    """Return each member's percentage of `metric` (`evaluations` or `clock_seconds`), summed over `runs`."""
    totals: collections.Counter[str] = collections.Counter()
    for run in runs:
        totals.update({member["name"]: member[metric] for member in run["members"]})
    return {name: 100 * total / (totals.total() or 1) for name, total in totals.items()}


def build_members_table(run: Json) -> Table:
    time_shares, evaluation_shares = (
        compute_member_shares([run], "clock_seconds"),
        compute_member_shares([run], "evaluations"),
    )
    rows: list[Row] = [
        {
            "member": get_member_title(member["name"]),
            "best": member["best"],
            "best average": member["record"],
            "seconds": member["clock_seconds"],
            "time %": round(time_shares[member["name"]], 1),
            "evaluations": member["evaluations"],
            "evaluations %": round(evaluation_shares[member["name"]], 1),
            "largest population": member["largest_population"] or None,
            "fate": _format_member_status(run, member),
        }
        for member in run["members"]
    ]
    note = "The best average is the best mean that one of its populations has had."
    if "noise" in run:
        note += " It includes noise, so it overstates the strings' true values."
    return Table("The members", rows, note)


def build_runs_table(data: Json) -> Table:
    rows: list[Row] = [
        {
            "run": index,
            "best": run["best"],
            "solved": run["solved"],
            "winner": get_member_title(run["winner"]),
        }
        | {
            "evaluations": run["evaluations"],
            "CPU seconds": run["cpu_seconds"],
            "ended by": run["stop"] or "unfinished",
        }
        for index, run in enumerate(data["runs"], 1)
    ]
    note = format_limit_note(data)
    if any("noise" in run for run in data["runs"]):
        note += " The best run is chosen by other evaluations than these estimates, so it need not have the best one."
    return Table("The runs", rows, note.strip())


def build_member_rows(data: Json) -> list[Row]:
    """Return a row for each member in each run."""
    return [
        {"problem": data["problem"], "first_slice": run["first_slice"]}
        | {key: run[key] for key in ("seed", "solved", "stop", "winner")}
        | {"member": member["name"]}
        | {key: member[key] for key in ("best", "evaluations", "cpu_seconds", "clock_seconds", "eliminated")}
        for run in data["runs"]
        for member in run["members"]
    ]


def get_published_rows(problem: str) -> dict[str, Json]:
    """Return the rows of Pereira and Lobo's Table 1 for `problem`, by member."""
    return {
        row["member"]: row
        for row in published.read_table("portfolio")
        if f"{row['problem']}:{row['size']:.0f}" == problem
    }


def build_table_1(study: Json) -> Table:
    """Reproduce Pereira and Lobo's Table 1: each member's measured and published fitness, evaluations and time."""
    rows: list[Row] = []
    for problem, subjob in study["problems"].items():
        runs = subjob["result"]["runs"]
        time_shares = compute_member_shares(runs, "clock_seconds")
        for name, published_row in get_published_rows(problem).items():
            records = [
                next((member for member in run["members"] if member["name"] == name), run) for run in runs
            ]
            best_values = [record["best"] for record in records if record["best"] is not None]
            rows.append(
                {
                    "problem": problem,
                    "member": get_member_title(name),
                    "best": statistics.fmean(best_values) if best_values else None,
                    "published best": published_row["best_fitness"],
                    "evaluations": round(statistics.fmean(record["evaluations"] for record in records)),
                    "published evaluations": round(1000 * published_row["thousand_evaluations"]),
                    "seconds": statistics.fmean(record["clock_seconds"] for record in records),
                    "published seconds": published_row["cpu_seconds"],
                    "time %": round(time_shares.get(name, 100.0), 1),
                    "published time %": published_row["time_share_percent"],
                }
            )
    return Table(
        "Table 1: where the time goes",
        rows,
        f"Means over {format_count(len(runs), 'run')}, beside the paper's over 30.",
    )


def _format_member_status(run: Json, member: Json) -> str:
    if member["eliminated"]:
        return (
            f"eliminated by {get_member_title(member['eliminated_by'])} at "
            f"{format_duration(member['eliminated_at'])}"
        )
    if member["name"] == run["winner"] and run["stop"] is not None:
        return "won"
    return str(member["note"] or ("ran to the end" if member["evaluations"] else "never had a turn"))
