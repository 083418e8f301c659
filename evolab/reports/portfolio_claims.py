"""Checks of Pereira and Lobo's claims on the portfolio study. `docs/portfolio.md` explains the differences."""

from evolab.formatting import format_duration, join_with_and
from evolab.json_types import Json
from evolab.portfolio.labels import get_member_title
from evolab.reports.claim import Claim, decide_verdict
from evolab.reports.portfolio import compute_member_shares

EXPECTED_WINNERS = {"onemax:500": "umda", "trap5:150": "ecga", "htrap:243": "hboa"}
"""The member that wins each problem in the paper."""
SHARE_DIFFERENCE_NOTE = (
    "Why our shares differ: on OneMax our first slice adapts, so UMDA finishes before the others start. On the traps, "
    "UMDA has an equal share until ECGA matches its best average. We measured that at a third and a fifth of ECGA's "
    "time, against 8% and 3% in the paper, since our ECGA costs no more for each evaluation in its late, large "
    "populations. Our hBOA is cheaper beside ECGA than the paper's, so it makes more of the evaluations. "
    "Now and then hBOA eliminates ECGA in the first rounds on H-Trap, which lowers ECGA's mean best."
)
_HALF_SHARE_PERCENT_RANGE = (40, 60)


def check_portfolio_claims(study: Json) -> list[Claim]:
    runs = {problem: subjob["result"]["runs"] for problem, subjob in study["problems"].items()}
    return [
        _check_all_runs_solved(runs),
        _check_expected_winners(runs),
        _check_winner_time_share(runs),
        _check_first_slice_effect([subjob["result"] for subjob in study["first_slices"]]),
    ]


def _check_all_runs_solved(runs: dict[str, list[Json]]) -> Claim:
    solved = [run["solved"] for problem_runs in runs.values() for run in problem_runs]
    return Claim(
        "Every run finds the optimum.", decide_verdict(all(solved)), f"{sum(solved)} of {len(solved)} did."
    )


def _check_expected_winners(runs: dict[str, list[Json]]) -> Claim:
    win_flags = {
        problem: [run["solved"] and run["winner"] == EXPECTED_WINNERS[problem] for run in problem_runs]
        for problem, problem_runs in runs.items()
    }
    evidence = join_with_and(
        f"{get_member_title(EXPECTED_WINNERS[problem])} solved {problem} in {sum(flags)} of {len(flags)} runs"
        for problem, flags in win_flags.items()
    )
    return Claim(
        "The member that suits the problem solves it.",
        decide_verdict(all(map(all, win_flags.values()))),
        f"{evidence}.",
    )


def _check_winner_time_share(runs: dict[str, list[Json]]) -> Claim:
    winner_shares = {
        problem: compute_member_shares(runs[problem], "clock_seconds")[EXPECTED_WINNERS[problem]]
        for problem in list(EXPECTED_WINNERS)[1:]
    }
    evidence = join_with_and(
        f"{get_member_title(EXPECTED_WINNERS[problem])} had {share:.0f}% on {problem}"
        for problem, share in winner_shares.items()
    )
    holds = all(
        _HALF_SHARE_PERCENT_RANGE[0] <= share <= _HALF_SHARE_PERCENT_RANGE[1]
        for share in winner_shares.values()
    )
    return Claim(
        "On the two traps, that member gets about half the time.", decide_verdict(holds), f"{evidence}."
    )


def _check_first_slice_effect(results: list[Json]) -> Claim:
    """Check that only UMDA runs with the last first-slice duration in `results`, but not with the first."""
    ran_alone = [
        [run["evaluations"] == run["members"][0]["evaluations"] for run in result["runs"]]
        for result in results
    ]
    evidence = join_with_and(
        f"{sum(flags)} of {len(flags)} runs with a first slice of {format_duration(result['settings']['first_slice'])}"
        for result, flags in zip(results, ran_alone, strict=True)
    )
    return Claim(
        "With a longer first slice, only UMDA runs on OneMax.",
        decide_verdict(all(ran_alone[-1]) and not all(ran_alone[0]), not all(ran_alone[-1])),
        f"It ran alone in {evidence}.",
    )
