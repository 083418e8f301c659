"""`evolab reproduce`: the two papers' studies."""

from pathlib import Path
from typing import Any

import click

from evolab.cli import options
from evolab.errors import check_choice
lazy from evolab.bundled import build_bundled_specs, write_bundled_result
lazy from evolab.cli.execute import execute_job, run_with_progress
lazy from evolab.experiments.portfolio_study import PortfolioStudySpec
lazy from evolab.experiments.tuning_study import TuningStudySpec
lazy from evolab.jobs.store import Store
lazy from evolab.storage.output_files import check_output_paths


@click.group()
def reproduce() -> None:
    """Rerun one of the two papers' studies."""


@reproduce.command()
@options.suite_option
@click.option("--tuning-seeds", default=1, show_default=True, help="How many times to make the six tunings.")
@click.option("--runs", default=200, show_default=True, help="Fresh runs of each setting on each function.")
@click.option(
    "--budget",
    type=int,
    metavar="RUNS",
    help="Of each tuning on each function.  [default: the paper's protocol]",
)
@options.job_options
def tuning(**arguments: Any) -> None:
    """Smit and Eiben: five specialists against a generalist."""
    execute_job(options.pop_dataclass(TuningStudySpec, arguments), **arguments)


@reproduce.command()
@click.option("--runs", default=30, show_default=True, help="On each problem.")
@options.clock_options
@options.job_options
def portfolio(**arguments: Any) -> None:
    """Pereira and Lobo: the portfolio on three problems."""
    execute_job(options.pop_dataclass(PortfolioStudySpec, arguments), **arguments)


@reproduce.command()
@click.argument(
    "output_directory",
    metavar="FOLDER",
    type=click.Path(file_okay=False, exists=True, writable=True, path_type=Path),
)
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--force", is_flag=True, help="Replace the results that FOLDER already holds.")
def bundled(output_directory: Path, names: tuple[str, ...], force: bool) -> None:
    """Remake the results that ship with evolab, or those named, in FOLDER."""
    store, specs = Store(), build_bundled_specs()
    selected_names = dict.fromkeys([check_choice("result", name, specs) for name in names] or specs)
    check_output_paths((output_directory / f"{name}.json.xz" for name in selected_names), force)
    for name in selected_names:
        job = run_with_progress(store, specs[name], None)
        click.echo(write_bundled_result(output_directory, name, job, store.get_final_result(job)))
