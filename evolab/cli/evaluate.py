"""`evolab evaluate`."""

import dataclasses
import json
from typing import Any

import click
lazy import numpy as np

from evolab.cli import options
from evolab.errors import InputError
lazy from evolab.cli.progress import report_compilation
lazy from evolab.experiments.user_problem import open_problem, resolve_user_problem
lazy from evolab.problems.objective import evaluate_bits
lazy from evolab.problems.registry import get_length


@click.command(epilog=options.USER_PROBLEMS_HELP)
@click.argument("problem")
@click.argument("bit_strings", metavar="BITS...", nargs=-1, required=True)
@options.bits_option
@options.problem_options
@options.json_option
def evaluate(
    problem: str, bit_strings: tuple[str, ...], bits: int | None, as_json: bool, **arguments: Any
) -> None:
    """Print a problem's value for each string of 0 and 1."""
    problem_options = options.pop_problem_options(arguments)
    name, function = resolve_user_problem(problem)
    length = (
        (len(bit_strings[0]) if bits is None else bits) if function else get_length(name, problem_options)
    )
    if bits not in (None, length):
        raise InputError(f"{problem} takes {length} bits, not {bits}.")
    for position, text in enumerate(bit_strings, 1):
        if invalid_characters := set(text) - {"0", "1"}:
            raise InputError(
                f"Bit string {position} holds {min(invalid_characters)!r}. Only 0 and 1 are allowed."
            )
        if len(text) != length:
            raise InputError(f"Bit string {position} has {len(text)} bits, and {problem} takes {length}.")
    with report_compilation(), open_problem(name, problem_options, function, length) as opened_problem:
        # The hiding seed affects only algorithms. For a user's problem, inputs use the original variables.
        evaluated_problem = (
            dataclasses.replace(opened_problem, hiding_seed=None)
            if opened_problem.user_defined
            else opened_problem
        )
        values = [
            evaluate_bits(evaluated_problem, np.frombuffer(text.encode(), np.uint8) & 1)
            for text in bit_strings
        ]
    click.echo(json.dumps({"values": values}) if as_json else "\n".join(map(str, values)))
