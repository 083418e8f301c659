"""Printing of tables and job lists, which may have thousands of rows. For speed it loads no reports."""

import sys
from typing import Literal

import click
from rich.cells import cell_len
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table as RichTable

from evolab.jobs.job import Job
from evolab.json_types import Json
from evolab.reports.table import Table

_PUBLIC_JOB_FIELDS = (
    *(
        "id",
        "kind",
        "title",
        "command",
        "spec",
        "version",
        "created",
        "updated",
        "state",
        "progress",
        "stage",
    ),
    *("part", "seconds", "seconds_left", "error", "name", "note", "background", "imported"),
)
_MAX_TERMINAL_ROWS = 50
_MAX_WORD_WIDTH = 24
_MAX_RICH_ROWS = 200
"""Rich takes 0.5 ms to wrap a row, so a longer table is printed as padded plain text."""


def serialize_job(job: Job) -> Json:
    return {key: getattr(job, key) for key in _PUBLIC_JOB_FIELDS}


def print_job_table(table: Table) -> None:
    """Print `table`, truncated to `_MAX_TERMINAL_ROWS` rows if standard output is a terminal."""
    if sys.stdout.isatty() and len(table.rows) > _MAX_TERMINAL_ROWS:
        note = f"These are the newest of {len(table.rows):,}. A pipe gets all, and `evolab jobs --find` searches."
        table = table._replace(rows=table.rows[:_MAX_TERMINAL_ROWS], note=note)
    print_table(table)


def print_table(table: Table) -> None:
    """Print `table`, split into blocks of columns that fit the console width."""
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)
    console.print(f"\n{table.title}", style="bold")
    if len(table.rows) > _MAX_RICH_ROWS:
        click.echo(table.to_text())
    else:
        min_widths = [_compute_min_width(table, column) for column in table.columns]
        gap = 2 if sum(min_widths) + 2 * len(min_widths) <= console.width else 1
        for block_index, block in enumerate(table.split_by_width(min_widths, gap, console.width + gap)):
            rich_table = RichTable(
                box=box.SIMPLE_HEAD, padding=(0, gap - 1, 0, 0), pad_edge=False, show_edge=False
            )
            for column, width in _compute_column_widths(
                block, console.width - gap * (len(block.columns) - 1)
            ).items():
                alignment: Literal["left", "right"] = "right" if block.is_numeric(column) else "left"
                rich_table.add_column(column, justify=alignment, overflow="fold", width=width)
            for row in block.format_cells():
                rich_table.add_row(*row)
            console.print(*([""] if block_index else []), rich_table)
    if table.note:
        console.print(table.note, style="dim")


def _compute_min_width(table: Table, column: str) -> int:
    """Return the width of the longest word in `column`, up to `_MAX_WORD_WIDTH`.

    Otherwise Rich would split a number across lines, where it could be misread.
    """
    words = (word for text in table.format_column(column) for word in text.split())
    return min(_MAX_WORD_WIDTH, max(map(cell_len, words), default=1))


def _compute_column_widths(table: Table, line_width: int) -> dict[str, int]:
    """Return column widths that fit `line_width`.

    Headings wrap first, then the columns that most exceed their minimum width. Rich's own layout ignores a column's
    `min_width` when it shrinks a table, so it splits numbers across lines or crops the last column.
    """
    widths, min_widths, body_widths = {}, {}, {}
    for column in table.columns:
        heading, *body = (min(line_width, cell_len(text)) for text in table.format_column(column))
        min_widths[column] = _compute_min_width(table, column)
        widths[column], body_widths[column] = max(heading, *body), max(min_widths[column], *body)
    for _ in range(sum(widths.values()) - line_width):
        widths[
            max(widths, key=lambda name: (widths[name] > body_widths[name], widths[name] - min_widths[name]))
        ] -= 1
    return {column: max(1, width) for column, width in widths.items()}
