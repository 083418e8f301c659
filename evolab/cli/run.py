"""`evolab run`."""

from typing import Any

import click

from evolab.cli import options, user_target
lazy from evolab.cli.execute import execute_job
lazy from evolab.experiments.run import RunSpec
lazy from evolab.jobs.setting_lookup import resolve_setting
lazy from evolab.jobs.store import Store


@click.command(epilog=options.PROBLEMS_HELP)
@click.argument("problems", metavar="[PROBLEM]...", nargs=-1)
@user_target.user_target_options
@click.option(
    "--setting",
    "settings",
    multiple=True,
    help="A published setting (common-wisdom, generalist, ackley-specialist, ...), a tuning job's id, or "
    "[LABEL@]population_size=50,mutation_rate=0.01,... Repeat it to compare.  "
    "[default: common-wisdom, or a scenario's initial configurations]",
)
@click.option("--runs", default=30, show_default=True, help="Of each setting on each problem.")
@options.problem_options
@options.evaluations_option
@options.job_options
def run(**arguments: Any) -> None:
    """Run the genetic algorithm, or with --target or --scenario your own algorithm, with given settings."""
    if user_target.has_user_target(arguments):
        user_target.run_user_target(arguments)
    else:
        _run_builtin(**user_target.select_builtin_arguments(arguments))


def _run_builtin(
    problems: tuple[str, ...], settings: tuple[str, ...], runs: int, seed: int, **arguments: Any
) -> None:
    resolved_settings = [resolve_setting(Store(), setting) for setting in settings or ["common-wisdom"]]
    problem_options = options.pop_problem_options(arguments)
    execute_job(
        RunSpec(problems=problems, options=problem_options, settings=resolved_settings, runs=runs, seed=seed),
        **arguments,
    )
