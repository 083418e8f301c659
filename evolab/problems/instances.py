"""Instance files as problems. A problem's name is the key of a stored copy, never a file path."""

import dataclasses

from evolab.problems.maxcut import build_maxcut_problem
from evolab.problems.maxsat import build_maxsat_problem
from evolab.problems.options import ProblemOptions
from evolab.problems.problem import Family, Problem
from evolab.storage.file_store import KEY_PATTERN, ContentAddressedStore

INSTANCE_STORE = ContentAddressedStore("instance")


def _read_length(key: str, _: ProblemOptions) -> int:
    with INSTANCE_STORE.open_arrays(key) as instance:
        return int(instance["length"])


def _build_problem(key: str, _: ProblemOptions) -> Problem:
    with INSTANCE_STORE.open_arrays(key) as instance:
        problem = (build_maxcut_problem if "ends" in instance else build_maxsat_problem)(instance)
    return dataclasses.replace(problem, user_defined=True)


INSTANCE_FILE = Family(
    "", KEY_PATTERN, "A MAX-SAT or MAX-CUT instance from a file.", True, (), _read_length, _build_problem
)
