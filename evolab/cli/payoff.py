"""`evolab payoff`."""

from typing import Any

import click

from evolab.cli import options
lazy from evolab.cli.execute import execute_job
lazy from evolab.experiments.payoff import PayoffSpec


@click.command(epilog=options.PROBLEMS_HELP)
@options.problems_argument
@click.option("--tuner", default="default", show_default=True, help="As for `evolab tune`.")
@click.option("--budget", default=2000, show_default=True, metavar="RUNS", help="Of each problem's tuning.")
@click.option("--runs", default=30, show_default=True, help="Of each contender, for each target.")
@click.option("--max-evaluations", type=int, help="For each of those.  [default: 20 times --evaluations]")
@options.problem_options
@options.evaluations_option
@options.job_options
def payoff(**arguments: Any) -> None:
    """Find out whether tuning repays its cost, against the portfolio."""
    arguments["options"] = options.pop_problem_options(arguments)
    execute_job(options.pop_dataclass(PayoffSpec, arguments), **arguments)
