"""`evolab compare`."""

from typing import Any

import click

from evolab.cli import options
from evolab.errors import InputError
lazy from evolab.cli.execute import execute_job
lazy from evolab.experiments.compare import TABLE_STORE, CompareSpec
lazy from evolab.readers.results_table import read_results


@click.command(
    epilog="FILE is CSV or Excel. It is long, with the columns algorithm, problem (which may be absent) and value; "
    "or wide, with a column for each algorithm."
)
@click.argument("file")
@click.option("--maximize", "--maximise", is_flag=True, help="Higher values are better.")
@click.option(
    "--minimize",
    "--minimise",
    is_flag=True,
    help="Lower values are better. This is the default, unless the file states or suggests otherwise.",
)
@click.option(
    "--algorithm",
    "algorithms",
    metavar="COLUMN",
    multiple=True,
    help="Once: the column of algorithm names. Repeated: the columns of a wide table to compare.",
)
@click.option(
    "--problem",
    "problems",
    metavar="COLUMN",
    multiple=True,
    help="A column that names or describes the problem. May be repeated.",
)
@click.option("--value", metavar="COLUMN", help="The column of a long table to compare.  [default: value]")
@click.option(
    "--ignore", "ignored", metavar="COLUMN", multiple=True, help="A column to leave out. May be repeated."
)
@click.option("--sheet", metavar="NAME", help="Of a workbook.  [default: the first that holds a table]")
@options.json_option
def compare(file: str, maximize: bool, minimize: bool, as_json: bool, **reader_options: Any) -> None:
    """Test whether the algorithms in your own table of results differ."""
    if maximize and minimize:
        raise InputError("Give either --maximize or --minimize, not both.")
    table = TABLE_STORE.resolve_key(file, lambda source: read_results(source, **reader_options))
    spec = CompareSpec(table=table, maximise=maximize if maximize or minimize else None)
    execute_job(spec, threads=None, detach=False, as_json=as_json)
