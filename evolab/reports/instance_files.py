"""Sentences that name the format in which each of a job's instance files was read."""

import re
from collections.abc import Iterator

from evolab.formatting import format_count
from evolab.json_types import Json
from evolab.storage.file_store import KEY_PATTERN
lazy from evolab.problems.instances import INSTANCE_STORE


def describe_instance_files(spec: Json) -> Iterator[str]:
    """Yield a sentence on the format and size of each stored instance file in `spec`."""
    for key in (*spec.get("problems", ()), *spec.get("test_problems", ())):
        if not (re.fullmatch(KEY_PATTERN, key) and INSTANCE_STORE.has_key(key)):
            continue
        with INSTANCE_STORE.open_arrays(key) as instance:
            length, term_count = int(instance["length"]), len(instance["weights"])
            description = describe_format("ends" in instance, length, term_count)
        yield f"{key} was read as a {description}."


def describe_format(is_graph: bool, length: int, term_count: int) -> str:
    """Return a noun phrase for a graph or formula with `length` variables and `term_count` edges or clauses."""
    if is_graph:
        vertices = "1 vertex" if length == 1 else f"{length:,} vertices"
        return f"MAX-CUT graph of {vertices} and {format_count(term_count, 'edge')}"
    return f"MAX-SAT formula of {format_count(length, 'variable')} and {format_count(term_count, 'clause')}"
