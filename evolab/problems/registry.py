"""The registry of problem families, with lookup by name."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from evolab.errors import InputError, check_choice
from evolab.problems.functions import FUNCTIONS
from evolab.problems.hierarchical import HIFF, HTRAP, HTRAP2
from evolab.problems.instances import INSTANCE_FILE, INSTANCE_STORE
from evolab.problems.ising import ISING
from evolab.problems.nk import NK
from evolab.problems.options import ProblemOptions
from evolab.problems.problem import Family, Problem
from evolab.problems.unitation import LEADING_ONES, ONEMAX, TRAP
from evolab.readers.instances import read_instance
from evolab.user_code import is_function_reference

FAMILIES: tuple[Family, ...] = (
    *(function.family for function in FUNCTIONS),
    ONEMAX,
    LEADING_ONES,
    TRAP,
    HIFF,
    HTRAP,
    HTRAP2,
    NK,
    ISING,
)


def get_family(name: str) -> Family:
    by_example = {family.example: family for family in FAMILIES}
    return (
        _find_family(name, (*FAMILIES, INSTANCE_FILE))
        or by_example[check_choice("problem", name, by_example)]
    )


def resolve_local_problem(name_or_path: str | Path) -> str:
    """Return a built-in problem's name unchanged, or store an instance file and return its key.

    This reads local paths, so do not call it with input from a browser.
    """
    if isinstance(name_or_path, str):
        if is_function_reference(name_or_path):
            raise InputError(
                f"Only `evolab solve` and `evolab evaluate` take a function such as {name_or_path} as a problem."
            )
        looks_like_path = re.search(r"[./\\@]", name_or_path) or os.path.isfile(name_or_path)  # noqa: PTH113  It never raises.
        if _find_family(name_or_path, FAMILIES) or not looks_like_path:
            return name_or_path
    return INSTANCE_STORE.resolve_key(name_or_path, read_instance)


def _find_family(name: object, families: Iterable[Family]) -> Family | None:
    stem = name.partition(":")[0] if isinstance(name, str) else ""
    return next((family for family in families if re.fullmatch(family.pattern, stem, re.ASCII)), None)


def get_length(name: str, options: ProblemOptions) -> int:
    """Validate `name` and return the problem's genome length, without compiling anything."""
    return get_family(name).get_length(name, options)


def get_evaluation_budget(name: str, options: ProblemOptions) -> int:
    """Return the budget of one genetic algorithm run: `options.evaluations`, or the family's default."""
    return options.evaluations or get_family(name).evaluation_budget


def filter_relevant_options(names: Iterable[str], options: ProblemOptions) -> ProblemOptions:
    """Return `options` with defaults in the fields that none of `names` reads, so equivalent jobs are equal."""
    relevant_names = {"hide", "evaluations"}.union(*(get_family(name).options for name in names))
    if "suite" in relevant_names and options.suite == "shifted":
        relevant_names.add("instance")
    return ProblemOptions(**{name: getattr(options, name) for name in relevant_names})


@functools.lru_cache(maxsize=16)
def build_problem(name: str, options: ProblemOptions = ProblemOptions()) -> Problem:  # noqa: B008
    """Return the problem `name` with `options`, cached. Raise InputError if `name` is invalid."""
    get_length(name, options)
    return dataclasses.replace(get_family(name).build_problem(name, options), hiding_seed=options.hide)
