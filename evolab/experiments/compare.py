"""Conversion of a user's results table to the format of a run job, so that both share reports and pages."""

import dataclasses
import json
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from evolab.errors import InputError
from evolab.experiments.spec import RunContext, Spec
from evolab.json_types import Json
from evolab.platform_support import format_command_line
from evolab.readers.directions import find_maximised_label
from evolab.storage.file_store import ContentAddressedStore
lazy from evolab.problems.registry import get_family

TABLE_STORE = ContentAddressedStore("table")


class DirectionRequiredError(InputError):
    """No direction was given, and the table suggests that the default may be wrong."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"{reason} Give --maximize if higher values are better, or --minimize if lower ones are. "
            "If that differs by problem, add a column named direction that holds maximize or minimize."
        )
        self.reason = reason


class MixedDirectionsError(InputError):
    """One direction was given for a table whose problems differ in direction."""

    def __init__(self, table_key: str) -> None:
        super().__init__(
            f"{table_key} has both maximised and minimised problems. "
            "Omit --maximize and --minimize, and each problem gets its own direction."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class CompareSpec(Spec):
    """A comparison of the algorithms in a stored results table."""

    kind: ClassVar[str] = "compare"
    table: str
    """The table's key in `TABLE_STORE`."""
    maximise: bool | None = False
    """None takes the direction from the table, and stays None only if the table's problems differ in it."""

    def __post_init__(self) -> None:
        with TABLE_STORE.open_arrays(self.table) as table:
            metadata = json.loads(table["words"].tobytes())
        maximise, directions = self.maximise, set(_find_directions(metadata).values())
        if len(directions) > 1 and maximise is not None:
            raise MixedDirectionsError(self.table)
        if maximise is None and not directions and (hint := _find_direction_hint(self.table, metadata)):
            raise DirectionRequiredError(hint)
        if len(directions) < 2:
            maximise = any(directions) if maximise is None else bool(maximise)
        self._set_fields(seed=0, maximise=maximise)

    @property
    def title(self) -> str:
        if self.maximise is None:
            return f"Results in {self.table}, each problem in its own direction"
        return f"Results in {self.table}, {'higher' if self.maximise else 'lower'} is better"

    @property
    def command(self) -> str:
        """The equivalent command line. It has no `--seed`, because the comparison is deterministic."""
        return format_command_line(["evolab", *self.iter_arguments()])

    def iter_arguments(self) -> Iterator[str]:
        yield from ("compare", self.table)
        if self.maximise is not None:
            yield "--maximize" if self.maximise else "--minimize"

    def estimate_seconds(self, thread_count: int) -> float:
        return 0.5

    def run(self, context: RunContext) -> Json:
        """Return the table as a run result. A problem's `settings` are the algorithms that have a value on it."""
        with TABLE_STORE.open_arrays(self.table) as table:
            values, sample_indices, metadata = (
                table["values"],
                table["places"],
                json.loads(table["words"].tobytes()),
            )
        samples = np.split(
            values[sample_indices.argsort(kind="stable")], np.bincount(sample_indices).cumsum()[:-1]
        )
        directions, notes = _find_directions(metadata), metadata["notes"]
        if self.maximise is not None and (not self.maximise) in directions.values():
            notes = [*notes, "The chosen direction overrides the opposite one that the file gives."]
        problems: Json = {}
        missing, run_count = [], 0
        for (problem, algorithm), sample in zip(metadata["samples"], samples, strict=True):
            valid_values = sample[~np.isnan(sample)]
            run_count = max(run_count, len(valid_values))
            if len(valid_values):
                maximise = directions[problem] if self.maximise is None else self.maximise
                problem_result = problems.setdefault(problem, {"maximise": maximise, "settings": {}})
                problem_result["settings"][algorithm] = {"best": valid_values.tolist()}
            if len(valid_values) < len(sample):
                missing.append(
                    {"problem": problem, "algorithm": algorithm, "missing": len(sample) - len(valid_values)}
                )
        return {
            "problems": problems,
            "settings": {
                name: {} for problem_result in problems.values() for name in problem_result["settings"]
            },
            "runs": run_count,
            "missing": missing,
            "notes": notes,
            "noun": "algorithm",
        }


def _find_direction_hint(table: str, metadata: Json) -> str | None:
    """Return a reason to require a direction, from a label in the table or the file name in the key `table`."""
    if "direction_hint" in metadata:
        return str(metadata["direction_hint"])
    if file_name := find_maximised_label([table.rpartition("@")[0]]):
        return f"The file name {file_name!r} suggests that higher values may be better."
    return None


def _find_directions(metadata: Json) -> dict[str, bool]:
    """Return whether each problem is maximised, or an empty dict unless the table determines that for all."""
    if not metadata.get("has_builtin_problems"):
        return dict(metadata.get("maximised", {}))
    try:
        return {
            problem: get_family(problem.partition(", ")[0]).maximise for problem, _ in metadata["samples"]
        }
    except InputError:
        return {}
