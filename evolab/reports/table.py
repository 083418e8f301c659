"""A table type and its text, HTML and CSV renderings, each of which escapes cell text."""

import csv
import html
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from evolab.formatting import deduplicate_names, format_number

Row = Mapping[str, Any]

LONG_CELL_LENGTH = 36
_MIN_DISPLAYED_P_VALUE = 1e-15
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class PValue(float):
    """A p-value, displayed as an upper bound if tiny, since it may have been rounded to 0. CSV gets the number."""


class Table(NamedTuple):
    """Rows with a title and a note."""

    title: str
    rows: list[Row]
    """At least one row, all with the same columns."""
    note: str = ""

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0])

    def is_numeric(self, column: str) -> bool:
        return not any(isinstance(row[column], str | bool) for row in self.rows)

    def format_cells(self) -> list[list[str]]:
        """Return the display text of every cell, by row."""
        return [[format_cell(value) for value in row.values()] for row in self.rows]

    def format_column(self, column: str) -> list[str]:
        """Return the heading `column`, followed by the display text of its cells."""
        return [column, *(format_cell(row[column]) for row in self.rows)]

    def split_by_width(
        self, column_widths: Sequence[float], column_gap: float, line_width: float
    ) -> list[Table]:
        """Split the columns into as few tables as fit `line_width`.

        Each table repeats the first one or two columns, which identify the rows.
        """
        widths = {
            name: column_width + column_gap
            for name, column_width in zip(self.columns, column_widths, strict=True)
        }
        key_columns = self.columns[
            : 1 if len(set(self.format_column(self.columns[0])[1:])) == len(self.rows) else 2
        ]
        blocks = [list(key_columns)]
        for name in self.columns[len(key_columns) :]:
            if (
                blocks[-1] != key_columns
                and sum(widths[column] for column in (*blocks[-1], name)) > line_width
            ):
                blocks.append(list(key_columns))
            blocks[-1].append(name)
        return [
            self._replace(rows=[{name: row[name] for name in block} for row in self.rows]) for block in blocks
        ]

    def to_csv(self) -> str:
        return format_csv(self.rows)

    def to_text(self) -> str:
        """Render the table as aligned text, with one line per row."""
        columns = []
        for name, *cells in zip(self.columns, *self.format_cells(), strict=True):
            cells = [_CONTROL_CHARACTER_PATTERN.sub(" ", cell) for cell in (name, *cells)]
            pad, width = str.rjust if self.is_numeric(name) else str.ljust, max(map(len, cells))
            columns.append([pad(cell, width) for cell in cells])
        header, *lines = ("  ".join(row) for row in zip(*columns, strict=True))
        return "\n".join([header, "─" * len(header), *lines])

    def to_html(self) -> str:
        alignments = ["right" if self.is_numeric(column) else "left" for column in self.columns]

        def render_row(tag: str, cells: list[str]) -> str:
            pairs = zip(alignments, cells, strict=True)
            return (
                "<tr>"
                + "".join(
                    f'<{tag} class="{alignment}{" long" if len(cell) > LONG_CELL_LENGTH else ""}">'
                    f"{html.escape(cell)}</{tag}>"
                    for alignment, cell in pairs
                )
                + "</tr>"
            )

        header = render_row("th", self.columns)
        body = "".join(render_row("td", row) for row in self.format_cells())
        return f"<table>{header}{body}</table>"


def merge_rows(*rows: Row) -> Row:
    """Concatenate `rows` into one row. A duplicate column name, such as a user's parameter, gets a number."""
    names = deduplicate_names(name for row in rows for name in row)
    return dict(zip(names, (value for row in rows for value in row.values()), strict=True))


def slugify_title(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")


def format_cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, PValue) and value < _MIN_DISPLAYED_P_VALUE:
        return f"< {format_number(_MIN_DISPLAYED_P_VALUE)}"
    return format_number(value) if value is None or isinstance(value, float) else str(value)


def format_csv(rows: Iterable[Row]) -> str:
    """Return `rows` as CSV, with numbers at full precision.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for index, row in enumerate(rows):
        if index == 0:
            writer.writerow(map(_escape_formula, row))
        writer.writerow(map(_escape_formula, row.values()))
    return buffer.getvalue()


def _escape_formula(value: object) -> object:
    return (
        "'" + value if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
    )
