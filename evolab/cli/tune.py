"""`evolab tune`, and `evolab race`, which compares tuners."""

from typing import Any

import click

from evolab.cli import options, user_target
from evolab.errors import InputError
from evolab.tuning.registry import DEFAULT_TUNER, PAPER_TUNER, TUNERS
lazy from evolab.cli.execute import execute_job
lazy from evolab.experiments.race import RaceSpec
lazy from evolab.experiments.review import ReviewSpec
lazy from evolab.experiments.tune import PAPER_BUDGET, TuneSpec
lazy from evolab.jobs.setting_lookup import resolve_setting
lazy from evolab.jobs.store import Store

_TUNERS_HELP = f"One of {', '.join(TUNERS)}. default is {DEFAULT_TUNER}, and the paper's is {PAPER_TUNER}"
_shared_options = options.combine_options(
    click.option("--aggregate", help="How problems combine: rank, normalised or mean.  [default: rank]"),
    click.option("--weights", metavar="W,W,...", help="A weight for each problem."),
    options.problem_options,
    options.evaluations_option,
    options.job_options,
)


@click.command(epilog=options.PROBLEMS_HELP)
@click.argument("problems", metavar="[PROBLEM]...", nargs=-1)
@user_target.user_target_options
@click.option("--test", multiple=True, metavar="PROBLEM", help="Test the winner on this too. Repeat it.")
@click.option(
    "--specialists", is_flag=True, help="Tune the target on each problem and on all, and compare the winners."
)
@click.option("--tuner", default="default", show_default=True, help=f"{_TUNERS_HELP}.")
@click.option(
    "--budget",
    type=int,
    metavar="RUNS",
    help="Runs in all, validation included.  [default: a scenario's; for the genetic algorithm 2,500 for each "
    "problem, or with revac the paper's protocol]",
)
@click.option(
    "--repeats", type=int, help="The fewest runs of a setting on a problem.  [default: the tuner decides]"
)
@click.option(
    "--start",
    metavar="SETTING",
    multiple=True,
    help="A setting to try first and to compare the winner with, such as size=50,mode=a. Repeat it for several.",
)
@click.option(
    "--after",
    metavar="RUNS",
    multiple=True,
    help="Go on from the tuning that had this budget, or `paper`. `evolab jobs extend` fills this in.",
)
@click.option(
    "--review", is_flag=True, help="Then spend fresh runs on what each budget bought, and on an ablation."
)
@_shared_options
def tune(**arguments: Any) -> None:
    """Tune the genetic algorithm, or with --target or --scenario your own algorithm.

    One problem gives a specialist, and several a generalist.
    """
    if user_target.has_user_target(arguments):
        user_target.tune_user_target(arguments)
    else:
        _tune_builtin(**user_target.select_builtin_arguments(arguments, "specialists"))


def _tune_builtin(
    review: bool, start: tuple[str, ...], after: tuple[str, ...], test: tuple[str, ...], **arguments: Any
) -> None:
    if invalid_budgets := [text for text in after if not text.isdecimal() and text != PAPER_BUDGET]:
        raise InputError(f"--after takes a number of runs, or {PAPER_BUDGET}, not {invalid_budgets[0]!r}.")
    arguments["after"] = [None if text == PAPER_BUDGET else int(text) for text in after]
    arguments["test_problems"] = options.resolve_problem_names(test)
    arguments["start"] = [resolve_setting(Store(), text) for text in start]
    _execute_tuning_job(ReviewSpec if review else TuneSpec, arguments)


@click.command(epilog=options.PROBLEMS_HELP)
@click.argument("problems", metavar="[PROBLEM]...", nargs=-1)
@user_target.user_target_options
@click.option(
    "--start",
    metavar="SETTING",
    multiple=True,
    help="A setting of the target that each tuner tries first. Repeat it.",
)
@click.option(
    "--tuner", "tuners", multiple=True, help=f"{_TUNERS_HELP}. Repeat it.  [default: all but pareto]"
)
@click.option(
    "--budget",
    type=int,
    metavar="RUNS",
    help="Of each tuning.  [default: a scenario's; for the genetic algorithm 1,000 for each problem]",
)
@click.option("--tuning-seeds", default=5, show_default=True, help="How many tunings each tuner makes.")
@_shared_options
def race(**arguments: Any) -> None:
    """Compare tuners, by the settings that they return on one task.

    They tune the genetic algorithm, or with --target or --scenario your own algorithm.
    """
    if user_target.has_user_target(arguments):
        user_target.race_user_target(arguments)
    else:
        _execute_tuning_job(RaceSpec, user_target.select_builtin_arguments(arguments, "start"))


def _execute_tuning_job(spec_type: Any, arguments: dict[str, Any]) -> None:
    arguments |= {
        "weights": options.parse_weights(arguments["weights"]),
        "options": options.pop_problem_options(arguments),
    }
    execute_job(options.pop_dataclass(spec_type, arguments), **arguments)
