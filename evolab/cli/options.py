"""Options that several commands share."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import click

from evolab.errors import InputError
from evolab.problems.options import SUITES, ProblemOptions
lazy from evolab.problems.registry import resolve_local_problem

PROBLEMS_HELP = """PROBLEM is ackley, griewank, sphere, rastrigin or rosenbrock, which are minimised; or NAME:BITS,
which is maximised, such as onemax:500, leadingones:100, trap5:150, hiff:256, htrap:243, htrap2:243, nk:200 or
ising:256; or the path of a .cnf, .wcnf or MAX-CUT file."""
USER_PROBLEMS_HELP = f"{PROBLEMS_HELP} Or it is FILE.py:FUNCTION, your own function of an array of 0 and 1."


def combine_options[Command: Callable[..., Any]](
    *options: Callable[[Any], Any],
) -> Callable[[Command], Command]:
    """Return a decorator that applies all `options`, in the order in which `--help` lists them."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else."
)
execution_options = combine_options(
    click.option("--threads", type=int, help="Threads to use.  [default: all cores]"),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Make the runs on this Dask cluster: tcp://HOST:8786."
    ),
    click.option("--detach", is_flag=True, help="Leave the job to a background worker, and return at once."),
    json_option,
)
job_options = combine_options(
    click.option("--seed", default=0, show_default=True, help="The job's seed."), execution_options
)
suite_option = click.option(
    "--suite",
    type=click.Choice(SUITES),
    default="paper",
    show_default=True,
    help="The five functions' domains.",
)
problem_options = combine_options(
    suite_option,
    click.option("--dimensions", "--dimension", default=10, show_default=True, help="Of the five functions."),
    click.option("--gene-bits", default=15, show_default=True, help="Bits for each dimension."),
    click.option(
        "--instance", default=0, show_default=True, help="The seed of an nk, ising or shifted instance."
    ),
    click.option(
        "--hide", type=int, metavar="SEED", help="Shuffle and invert the bits, to hide linkage and optimum."
    ),
)
bits_option = click.option("--bits", type=int, help="The length of the strings that FILE.py:FUNCTION takes.")
problems_argument = click.argument(
    "problems",
    metavar="PROBLEM...",
    nargs=-1,
    required=True,
    callback=lambda _, __, names: resolve_problem_names(names),
)
evaluations_option = click.option(
    "--evaluations", type=int, help="Of one run.  [default: the paper's, or 10,000 on NAME:BITS]"
)
clock_options = combine_options(
    click.option(
        "--clock", default="cpu", show_default=True, help="cpu, or work, on which a seed repeats exactly."
    ),
    click.option("--max-seconds", type=float, help="For each run.  [default: 10 if the optimum is unknown]"),
)


def pop_dataclass(dataclass_type: Any, arguments: dict[str, Any]) -> Any:
    """Build `dataclass_type` from the `arguments` named after its fields, and remove those from `arguments`."""
    return dataclass_type(
        **{
            field.name: arguments.pop(field.name)
            for field in dataclasses.fields(dataclass_type)
            if field.name in arguments
        }
    )


def pop_problem_options(arguments: dict[str, Any]) -> ProblemOptions:
    return pop_dataclass(ProblemOptions, arguments)


def resolve_problem_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return `names`, with the path of each instance file replaced by the name of its stored copy."""
    return tuple(map(resolve_local_problem, names))


def parse_weights(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"Weights are numbers between commas, such as 2,1,1, not {text!r}.") from None
