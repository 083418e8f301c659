"""`evolab space`."""

import json

import click

from evolab.cli import options
from evolab.errors import InputError
from evolab.formatting import format_count, join_with_and
from evolab.platform_support import format_command_line
lazy from evolab.cli.tables import print_table
lazy from evolab.irace import ParameterFile, Scenario, read_parameters, read_scenario
lazy from evolab.reports.table import Row, Table


@click.command()
@click.argument("parameters", required=False)
@click.option("--scenario", metavar="FILE", help="Read this scenario.txt instead, with all that it names.")
@options.json_option
def space(parameters: str | None, scenario: str | None, as_json: bool) -> None:
    """Show what is read from irace's parameters.txt. Nothing is run."""
    if bool(parameters) == bool(scenario):
        raise InputError(
            "Give one file: evolab space parameters.txt, or evolab space --scenario scenario.txt."
        )
    parsed = read_scenario(scenario) if scenario else read_parameters(str(parameters))
    if as_json:
        click.echo(json.dumps(parsed.to_json()))
        return
    if isinstance(parsed, Scenario):
        _print_parameters(parsed.parameters)
        _print_scenario(parsed)
    else:
        _print_parameters(parsed)
    for note in parsed.notes:
        click.echo(note)


def _print_parameters(file: ParameterFile) -> None:
    rows: list[Row] = [
        {
            "name": declaration.name,
            "switch": f'"{declaration.switch}"',
            "type": declaration.type + (", log" if declaration.log else ""),
            "domain": " to ".join(map(str, declaration.domain))
            if declaration.bounds
            else ", ".join(f'"{choice}"' for choice in declaration.domain),
            "active when": declaration.condition or "",
        }
        for declaration in file.declarations
    ]
    title = f"{format_count(len(rows), 'parameter')} in {file.path}"
    print_table(Table(title, rows, f"Reals are rounded to {format_count(file.digits, 'decimal place')}."))
    for rule in file.forbidden:
        click.echo(f"Forbidden: {rule}")


def _print_scenario(scenario: Scenario) -> None:
    budget = format_count(scenario.budget, "run") if scenario.budget else f"{scenario.max_time:g} s"
    parts = [
        format_count(len(scenario.train), "training instance"),
        format_count(len(scenario.test), "test instance"),
        format_count(len(scenario.configurations), "starting setting"),
    ]
    click.echo(f"\nA budget of {budget}, with {join_with_and(parts)}.")
    parameter_space = scenario.parameters.space
    setting = (
        scenario.configurations[0]
        if scenario.configurations
        else parameter_space.decode_positions([0.5] * len(parameter_space))
    )
    command = scenario.runner.build_command(setting, scenario.train[0], 1, configuration_id=1)
    click.echo(f"A run, in {scenario.runner.working_directory}, looks like: {format_command_line(command)}")
