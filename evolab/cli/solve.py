"""`evolab solve`."""

from typing import Any

import click

from evolab.algorithms.members import MEMBERS
from evolab.cli import options
lazy from evolab.cli.execute import execute_job
lazy from evolab.experiments.solve import SolveSpec
lazy from evolab.experiments.user_problem import open_problem, resolve_user_problem
lazy from evolab.portfolio.settings import PortfolioSettings


@click.command(epilog=options.USER_PROBLEMS_HELP)
@click.argument("problem")
@options.bits_option
@click.option("--minimize", "--minimise", "minimise", is_flag=True, help="Seek your function's lowest value.")
@click.option(
    "--members",
    default="default",
    show_default=True,
    help=f"default, paper, or some of these, between commas: {', '.join(MEMBERS)}.",
)
@click.option("--runs", default=1, show_default=True, help="Independent runs, spread over the threads.")
@click.option("--alone", is_flag=True, help="Also run each member alone, to see what the portfolio costs.")
@options.clock_options
@click.option("--max-evaluations", type=int, help="For each run.")
@click.option("--target", type=float, help="A value that is good enough to stop at.")
@click.option(
    "--first-slice",
    type=float,
    metavar="SECONDS",
    help="Each member's time in the first round.  [default: adapts to the problem]",
)
@click.option(
    "--max-megabytes", default=1024, show_default=True, help="Of each run's populations and models."
)
@options.problem_options
@options.job_options
def solve(**arguments: Any) -> None:
    """Solve a problem with the parameter-less portfolio."""
    arguments |= {
        "settings": options.pop_dataclass(PortfolioSettings, arguments),
        "options": options.pop_problem_options(arguments),
    }
    arguments["problem"], arguments["function"] = resolve_user_problem(arguments["problem"])
    spec = options.pop_dataclass(SolveSpec, arguments)
    if spec.function and arguments["detach"]:
        with open_problem(spec.problem, spec.options, spec.function, spec.bits or 0):
            pass  # Load the function now: a worker cannot report a load error to this command.
    execute_job(spec, **arguments)
