"""Collection of a table's explicit and implicit evidence for its optimisation direction, during reading."""

from collections.abc import Iterable, Mapping, Sequence

from evolab.json_types import Json
from evolab.readers import directions
from evolab.readers.data_file import DataFile
from evolab.readers.rows import Cell
from evolab.readers.table_layout import TableLayout, format_cell

type ProblemKey = tuple[str, ...]
"""A problem's name, then its facets."""

_OBJECTIVE_HEADINGS = ("best", "cost", "mean", "median", "estimated", "validated")
"""The headings of the objective-value columns in evolab's exports."""
_MAX_QUOTED_LENGTH = 60


class DirectionEvidence:
    def __init__(
        self, source: DataFile, header: Sequence[Cell], layout: TableLayout, captions: Iterable[str]
    ) -> None:
        """`captions` are the sheet's name and the cells above the header."""
        self._source, self._layout = source, layout
        self._headings = [format_cell(cell) for cell in header]
        self._maximised: dict[ProblemKey, bool] = {}
        value_headings = [self._headings[column] for column in layout.value_columns]
        self._label = directions.find_maximised_label(captions)
        # In a wide table, one such heading among others is an algorithm's name, such as `fitness sharing`.
        if all(directions.find_maximised_label([heading], is_metric=True) for heading in value_headings):
            self._label = value_headings[0]

    def add_caption(self, text: str) -> None:
        self._label = self._label or directions.find_maximised_label([text])

    def add_row(self, line: int, cells: Sequence[Cell], problem: ProblemKey) -> None:
        """Record the direction that a row gives `problem`.

        Facets are searched for labels too, since a column named `metric` may hold `accuracy`.
        """
        self._label = self._label or directions.find_maximised_label(problem[1:], is_metric=True)
        if self._layout.direction_column is None:
            return
        direction = format_cell(cells[self._layout.direction_column])
        is_maximised = directions.IS_MAXIMISED.get(direction.lower())
        if is_maximised is None:
            raise self._source.create_error(
                f"the direction must be maximize or minimize, not {direction[:_MAX_QUOTED_LENGTH]!r}.", line
            )
        if self._maximised.setdefault(problem, is_maximised) != is_maximised:
            raise self._source.create_error(
                f"an earlier row gives {problem[0]!r} the opposite direction.", line
            )

    def to_json(self, problem_names: Mapping[ProblemKey, str]) -> Json:
        """Return `maximised` by problem if the table states it, or `direction_hint` if the user must be asked.

        `has_builtin_problems` means that the problem names may still determine the direction. Without evidence the
        result is empty.
        """
        if self._maximised:
            return {"maximised": {name: self._maximised[key] for key, name in problem_names.items()}}
        if any(self._headings[column] in _OBJECTIVE_HEADINGS for column in self._layout.value_columns):
            hint = {"direction_hint": "This export of evolab's does not state its direction."}
            if directions.is_builtin_export(self._headings):
                return hint | {"has_builtin_problems": True}
            if directions.is_other_export(self._headings):
                return hint
        if self._label:
            label = self._label[:_MAX_QUOTED_LENGTH]
            return {"direction_hint": f"The label {label!r} suggests that higher values may be better."}
        return {}
