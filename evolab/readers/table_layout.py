"""Detection of a results table's header and of the role of each column."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evolab.formatting import join_with_and
from evolab.readers import column_roles, directions
from evolab.readers.data_file import DataFile
from evolab.readers.number_parsing import MISSING_MARKERS, is_measurement, is_number
from evolab.readers.rows import Cell, Row

_ALGORITHM_HEADINGS = ("algorithm", "algo", "alg", "method", "solver", "optimizer", "optimiser", "setting")
_PROBLEM_HEADINGS = ("problem", "instance", "function", "func", "benchmark", "dataset")
_VALUE_HEADINGS = ("value", "best", "fitness", "cost", "score", "result", "objective")
_FACET = re.compile("(?:dim|dimension|metric|measure)s?")
_PADDING = re.compile(r"^(?:test|benchmark)[ _.-]*(?=func|prob|inst)|[ _.-]{0,3}(?:name|id|no\.?|number|s)$")
"""The prefixes and suffixes around the role word in headings such as `Test function` and `algorithm_name`."""
_REMARK = re.compile("(?:note|comment|remark|date)s?")
_RUN = re.compile(
    r"(?:run|(?:random|rng)?[ _.-]*seed|rep|repeat|repetition|replicate|replication|trial|fold|experiment|execution)"
)
_COUNTER = re.compile(
    rf"(?:(?:{_RUN.pattern}|row)s?[ _.-]*)?(?:id|idx|index|no\.?|nr\.?|num|number|#)?|unnamed: [\d.]+"
)
_PROGRESS = re.compile(
    r"(?:(?:n|num|f|function|cpu|wall|elapsed|run)[ _.-]?)?"
    r"(?:gen|generation|iter|iteration|epoch|step|eval|evaluation|fe|fev|time|second)s?(?: ?\(\w+\))?"
)
_ALGORITHMS_LIKE_PROGRESS = ("STEP", "FES")
_MAX_PROGRESS_COLUMNS, _MAX_FACTOR_COLUMNS = 3, 20
_MAX_QUOTED_HEADINGS = 20
_MIN_SEQUENCE_LENGTH = 5
"""The number of consecutive integers from which a column counts as a counter."""
_SETTING_HEADINGS = ("parameter", "setting", "option", "property", "key", "name")
SUMMARY_PATTERN = re.compile(
    r"(?:(?:overall|grand) )?(?:mean|average|avg|median|total|sd|std|(?:std?|standard)[ ._]*dev(?:iation)?)"
    r"\.?(?: ranks?)?(?: ?\(.*\)| ?(?:±|\+/?-).*)?:?",
    re.IGNORECASE,
)
STEEPEST_DESCENT = "sd"
"""As an algorithm name, SD means steepest descent, not standard deviation."""


class TableLayout(NamedTuple):
    """The column indices of each role in a results table."""

    algorithm_column: int | None
    """None in a wide table, whose value columns are named after their algorithms."""
    problem_column: int | None
    facet_columns: list[int]
    """The columns that distinguish variants of a problem, such as its dimension."""
    value_columns: list[int]
    counter_columns: list[int]
    """The columns that number the runs, or have no heading."""
    unused_columns: list[int]
    run_columns: list[int]
    """The counter columns whose headings refer to runs, not rows."""
    progress_columns: list[int]
    """The unused columns that may count the steps of a run."""
    factor_columns: list[int]
    """The unused columns that may distinguish rows with the same run number."""
    direction_column: int | None
    """The column that says whether each problem's values are maximised."""


class ColumnSelection(NamedTuple):
    """The headings that the user assigned to each role. The other columns are recognised by their headings."""

    algorithms: Sequence[str] = ()
    """One heading selects the column of algorithm names. Several select one value column per algorithm."""
    problems: Sequence[str] = ()
    value: str | None = None
    ignored: Sequence[str] = ()


def format_cell(cell: Cell) -> str:
    """Convert `cell` to text in Unicode NFC. In names taken from files, macOS may write é as two code points."""
    return unicodedata.normalize("NFC", cell) if isinstance(cell, str) else f"{cell:.15g}"


def get_row_width(cells: Sequence[Cell]) -> int:
    """Return the number of `cells` up to and including the last non-empty one."""
    return max((index + 1 for index, cell in enumerate(cells) if cell != ""), default=0)


def find_header(rows: Sequence[Row]) -> int | None:
    """Return the index of the header in `rows`, or None.

    The header is a row with `algorithm` and `value`, or else the first row that has at least the most common width
    and is followed by values. Earlier rows are titles.
    """
    widths = [get_row_width(cells) for _, cells in rows]
    counts = collections.Counter(widths)
    modal_width = max(2, max(counts, key=lambda width: (counts[width], width), default=0))
    for index, (_, cells) in enumerate(rows):
        if {_ALGORITHM_HEADINGS[0], _VALUE_HEADINGS[0]} <= {format_cell(cell).lower() for cell in cells}:
            return index
    for index, (_, next_row) in enumerate(rows[1:]):
        last = format_cell(next_row[widths[index] - 1]) if widths[index] <= len(next_row) else None
        has_values = any(map(is_measurement, next_row)) or (
            last is not None and last.lower() in MISSING_MARKERS - {""}
        )
        if widths[index] >= modal_width and has_values:
            return index
    return None


def is_settings_header(header: Row) -> bool:
    """Return whether `header` starts a list such as `parameter, value`, which may accompany a workbook's results."""
    names = [format_cell(cell).lower() for cell in header[1] if cell != ""]
    return len(names) == 2 and names[0] in _SETTING_HEADINGS and names[1] == _VALUE_HEADINGS[0]


def has_role_heading(header: Row) -> bool:
    names = (format_cell(cell).lower() for cell in header[1] if cell != "")
    return any(name in _ALGORITHM_HEADINGS + _PROBLEM_HEADINGS or _COUNTER.fullmatch(name) for name in names)


def detect_layout(
    source: DataFile, header: Row, data_rows: Sequence[Row], selection: ColumnSelection
) -> TableLayout:
    """Assign a role to each column of `header`. `data_rows` are the first rows below it."""
    return _LayoutBuilder(source, header, data_rows).build(selection)


class _LayoutBuilder:
    """Builder of a `TableLayout`. Each `_take_*` method removes the columns that it matches from `_unassigned`."""

    def __init__(self, source: DataFile, header: Row, data_rows: Sequence[Row]) -> None:
        self._source, self._header_line, self._data_rows = source, header[0], data_rows
        self._titles = [format_cell(cell) for cell in header[1][: get_row_width(header[1])]]
        self._names = [title.lower() for title in self._titles]
        self._unassigned = dict(enumerate(self._names))

    def build(self, selection: ColumnSelection) -> TableLayout:
        ignored = self._take_selected("--ignore", selection.ignored)
        algorithms = self._take_selected("--algorithm", selection.algorithms)
        problems = self._take_selected("--problem", selection.problems)
        values = self._take_selected("--value", [] if selection.value is None else [selection.value])
        algorithms = algorithms or self._take_role(_ALGORITHM_HEADINGS)
        problem, facets = self._take_problem(problems)
        counters = self._take_matching(_COUNTER)
        runs = [column for column in counters if _RUN.match(self._names[column])]
        layout = TableLayout(
            None, problem, facets, values, counters, ignored, runs, [], [], self._take_direction()
        )
        if len(algorithms) == 1:
            return self._complete_long(layout._replace(algorithm_column=algorithms[0]))
        if values:
            raise self._source.create_error(
                "--value needs one column of algorithm names. Name it algorithm, or give --algorithm COLUMN once.",
                self._header_line,
            )
        return self._complete_wide(layout._replace(value_columns=algorithms))

    def _complete_long(self, layout: TableLayout) -> TableLayout:
        if not layout.value_columns:
            values = self._take_role(_VALUE_HEADINGS) or self._take_columns(list(self._unassigned))
            if len(values) != 1:
                raise self._source.create_error(
                    f"no column is named value. Give --value with one from: {self._quote_headings(values)}.",
                    self._header_line,
                )
            layout = layout._replace(value_columns=values)
        elif self._names[layout.value_columns[0]] not in _VALUE_HEADINGS and set(
            self._unassigned.values()
        ) & set(_VALUE_HEADINGS):
            # The direction column describes the objective value, and not a column such as `evaluations`.
            layout = layout._replace(direction_column=None)
        unused = list(self._unassigned)
        self._take_matching(_REMARK)
        factors = list(self._unassigned)[:_MAX_FACTOR_COLUMNS]
        progress = self._take_matching(_PROGRESS)[:_MAX_PROGRESS_COLUMNS]
        return layout._replace(
            unused_columns=sorted(layout.unused_columns + unused),
            progress_columns=progress,
            factor_columns=factors,
        )

    def _complete_wide(self, layout: TableLayout) -> TableLayout:
        summaries = [column for column, name in self._unassigned.items() if SUMMARY_PATTERN.fullmatch(name)]
        if [self._names[column] for column in summaries] == [STEEPEST_DESCENT]:
            summaries = []
        first = next(iter(self._unassigned), None)
        progress = self._take_columns(
            [
                column
                for column, name in self._unassigned.items()
                if _PROGRESS.fullmatch(name) and self._titles[column] not in _ALGORITHMS_LIKE_PROGRESS
            ]
        )
        unused = [
            *layout.unused_columns,
            *self._take_columns(summaries),
            *self._take_matching(_REMARK),
            *progress,
        ]
        descriptors = column_roles.find_descriptors(self._unassigned)
        descriptors += [column for column, name in self._unassigned.items() if name in _PROBLEM_HEADINGS]
        counters = layout.counter_columns
        if (
            first in self._unassigned
            and len(self._unassigned) + len(layout.value_columns) > 1
            and (first not in descriptors or self._names[first] == "n")
            and _is_counter_column(self._data_rows, first)
        ):
            counters, unused = [*counters, *self._take_columns([first])], [*unused, first]
        facets = layout.facet_columns + self._take_columns(
            [column for column in descriptors if column in self._unassigned]
        )
        values = layout.value_columns or self._take_columns(list(self._unassigned))
        titles = [self._titles[column] for column in values]
        _check_algorithms(
            self._source, titles, self._header_line, has_other_columns=len(values) < len(self._names)
        )
        if not layout.value_columns:
            self._reject_ambiguous_algorithms(values)
        return layout._replace(
            facet_columns=facets,
            value_columns=values,
            counter_columns=counters,
            unused_columns=sorted([*unused, *self._unassigned]),
            progress_columns=progress[:_MAX_PROGRESS_COLUMNS],
            factor_columns=progress[:_MAX_PROGRESS_COLUMNS],
        )

    def _reject_ambiguous_algorithms(self, value_columns: list[int]) -> None:
        """Raise InputError if some of `value_columns` appear to be inputs or derived statistics.

        Columns that describe a problem usually come first, so the last two serve as the reference.
        """
        rows = [
            cells
            for _, cells in self._data_rows
            if len(cells) > value_columns[-1] and is_number(cells[value_columns[-1]])
        ]
        measured = [[cells[column] for cells in rows] for column in value_columns[-2:]]
        inputs = itertools.takewhile(
            lambda column: column_roles.resembles_input([cells[column] for cells in rows], measured),
            value_columns[:-2],
        )
        derived = (column for column in value_columns if column_roles.is_derived(self._names[column]))
        parameters = (column for column in value_columns if column_roles.is_parameter(self._names[column]))
        if ambiguous_columns := sorted({*inputs, *derived, *parameters}):
            raise self._source.create_error(
                f"{self._quote_headings(ambiguous_columns)} may not hold an algorithm's results. Give "
                "--problem COLUMN for each column "
                "that describes the problem, --ignore COLUMN for each to leave out, or --algorithm COLUMN for each "
                "algorithm.",
                self._header_line,
            )

    def _take_problem(self, selected: list[int]) -> tuple[int | None, list[int]]:
        """Assign and return the problem column and the facet columns.

        A `selected` numeric column is usually a facet.
        """
        names = [
            column
            for column in selected
            if self._names[column] in _PROBLEM_HEADINGS or not any(map(is_number, self._get_cells(column)))
        ]
        names = (
            self._take_matching(re.compile("problems?")) + names
            if names
            else self._take_role(_PROBLEM_HEADINGS)
        )
        facets = [column for column in dict.fromkeys(names + selected) if column not in names[:1]]
        return names[0] if names else None, facets + self._take_matching(_FACET)

    def _take_direction(self) -> int | None:
        for heading in directions.HEADINGS:
            for column, name in self._unassigned.items():
                if re.sub("[ _.-]", "", name) == heading.replace("_", "") and any(
                    format_cell(cell).lower() in directions.IS_MAXIMISED for cell in self._get_cells(column)
                ):
                    return self._take_columns([column])[0]
        return None

    def _take_selected(self, option: str, headings: Sequence[str]) -> list[int]:
        selected: list[int] = []
        for heading in dict.fromkeys(format_cell(heading.strip()) for heading in headings):
            columns = [column for column, title in enumerate(self._titles) if title == heading]
            columns = columns or [
                column for column, name in enumerate(self._names) if name == heading.lower()
            ]
            if len(columns) != 1:
                count = f"{len(columns)} columns are" if columns else "no column is"
                choices = self._quote_headings(range(len(self._titles)))
                raise self._source.create_error(
                    f"{count} named {heading!r}. {option} takes one from: {choices}.", self._header_line
                )
            if columns[0] not in self._unassigned:
                raise self._source.create_error(
                    f"the column {heading!r} is selected for two roles.", self._header_line
                )
            selected += self._take_columns(columns)
        return selected

    def _take_role(self, headings: Sequence[str]) -> list[int]:
        """Assign and return at most one column that matches `headings`.

        `headings[0]` takes precedence. Two matches of equal precedence raise InputError.
        """
        names = self._unassigned.items()
        columns = [column for column, name in names if name in (headings[0], f"{headings[0]}s")]
        columns = columns or [column for column, name in names if name in headings]
        if not columns and headings != _VALUE_HEADINGS:
            columns = [column for column, name in names if _PADDING.sub("", name) in headings]
        if len(columns) > 1:
            raise self._source.create_error(
                f"the columns {self._quote_headings(columns)} could each be the {headings[0]}. Choose "
                f"with --{headings[0]} COLUMN.",
                self._header_line,
            )
        return self._take_columns(columns)

    def _take_matching(self, pattern: re.Pattern[str]) -> list[int]:
        return self._take_columns(
            [column for column, name in self._unassigned.items() if pattern.fullmatch(name)]
        )

    def _take_columns(self, columns: list[int]) -> list[int]:
        for column in columns:
            del self._unassigned[column]
        return columns

    def _get_cells(self, column: int) -> list[Cell]:
        return [cells[column] for _, cells in self._data_rows if column < len(cells)]

    def _quote_headings(self, columns: Iterable[int]) -> str:
        return join_with_and(
            repr(self._titles[column]) for column in itertools.islice(columns, _MAX_QUOTED_HEADINGS)
        )


def _is_counter_column(rows: Sequence[Row], column: int) -> bool:
    """Return whether `column` increments by 1 from 0 or 1, possibly restarting for each problem."""
    texts = [
        format_cell(cells[column]) for _, cells in rows if column < len(cells) and is_number(cells[column])
    ]
    if len(set(texts)) < _MIN_SEQUENCE_LENGTH or texts[0] not in ("0", "1"):
        return False
    return all(
        current in (texts[0], str(int(previous) + 1)) for previous, current in itertools.pairwise(texts)
    )


def _check_algorithms(source: DataFile, titles: list[str], line: int, has_other_columns: bool) -> None:
    """Raise InputError unless `titles` are valid, distinct algorithm names.

    If `has_other_columns`, the row is certainly a header, so numeric names are accepted.
    """
    if not titles or (not has_other_columns and any(map(is_number, titles))):
        raise source.create_error(
            "expected a header with the algorithms' names, which are not bare numbers.", line
        )
    title, count = collections.Counter(titles).most_common(1)[0]
    if count > 1:
        raise source.create_error(
            f"{count} columns are named {title!r}. Give each algorithm one column.", line
        )
    if _VALUE_HEADINGS[0] in map(str.lower, titles):
        raise source.create_error(
            "a table with a value column needs one named algorithm too, or --algorithm COLUMN.", line
        )
