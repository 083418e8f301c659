"""The genetic algorithm's six parameters."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from evolab.errors import check_choice, check_integer, check_number
from evolab.problems.options import MAX_LENGTH


class GaSetting(NamedTuple):
    """A parameter setting of the genetic algorithm. The defaults are the "common wisdom" setting."""

    population_size: int = 100
    offspring_size: int = 2
    mutation_rate: float = 0.006
    crossover_points: int = 2
    crossover_rate: float = 1.0
    tournament_size: int = 5


PARAMETER_DESCRIPTIONS = {
    "population_size": "How many strings are kept.",
    "offspring_size": "How many children each generation makes. They replace the worst members.",
    "mutation_rate": "The chance that each bit of a child flips.",
    "crossover_points": "How many cuts a crossover makes between two parents.",
    "crossover_rate": "The chance that a child has two parents, and is not a copy of one.",
    "tournament_size": "A parent is the best of this many members: the larger, the greedier.",
}


def get_parameter_ranges(length: int = MAX_LENGTH) -> dict[str, tuple[Any, Any]]:
    """Return Smit and Eiben's (min, max) of each parameter, for genomes of `length` bits."""
    return {
        "population_size": (2, 200),
        "offspring_size": (1, 200),
        "mutation_rate": (0.0, 1.0),
        "crossover_points": (1, max(1, length - 1)),
        "crossover_rate": (0.0, 1.0),
        "tournament_size": (1, 200),
    }


def make_setting(values: Mapping[str, object], length: int = MAX_LENGTH) -> GaSetting:
    """Validate `values` and return a `GaSetting` with defaults for the missing parameters.

    Raises:
        InputError: A name is unknown, or a value is outside its range for `length` bits.
    """
    limits = get_parameter_ranges(length)
    checked: dict[str, Any] = {}
    for name, value in values.items():
        low, high = limits[check_choice("parameter", name, limits)]
        checked[name] = (check_integer if isinstance(low, int) else check_number)(name, value, low, high)
    return GaSetting(**checked)
