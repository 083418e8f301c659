"""Export of tables as LaTeX. They need only `booktabs`, and fit the narrow page of the `article` class.

Widths and page breaks are estimated here because `tabularx` and `longtable` would have to be in the user's preamble.
"""

import itertools
import math
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evolab.errors import check_choice
from evolab.reports.registry import build_report_content
from evolab.reports.result import JobResult
from evolab.reports.table import LONG_CELL_LENGTH, Table, slugify_title


class _FontSize(NamedTuple):
    """A LaTeX font size command, with its line width and column gap in digit widths."""

    command: str
    line_width: float
    column_gap: float


_FONT_SIZES = (
    _FontSize("", 68, 2.4),
    _FontSize(r"\small", 73, 2.6),
    _FontSize(r"\footnotesize\setlength{\tabcolsep}{3pt}", 80, 1.4),
)
_CHARACTER_WIDTHS = dict.fromkeys("abcdeghknopqsuvxyz0123456789", 1.03) | dict.fromkeys(
    "fijlrt .,:;()-_", 0.7
)
_DEFAULT_CHARACTER_WIDTH, _MIN_WRAPPED_COLUMN_WIDTH = 1.55, 20
_MAX_LINES_PER_PAGE, _CAPTION_LINE_LENGTH = 41, 70
_MAX_PENDING_FLOATS = 16
"""LaTeX defers floats that have no text between them, and fails if too many are pending."""
_GREEK_COMMANDS = {
    letter: rf"$\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {
        "×": r"$\times$",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "∞": r"$\infty$",
        "−": "$-$",
        "–": "--",
    }
    | dict.fromkeys(map(chr, [*range(0x20), *range(0x7F, 0xA0)]), " ")
    | _GREEK_COMMANDS
    | {letter.upper(): _GREEK_COMMANDS[letter].title() for letter in "γδθλξπσυφψω"}
)


def render_result_latex(result: JobResult, titles: Sequence[str]) -> str:
    """Render the tables of `result` that have `titles`, or all of them if `titles` is empty."""
    tables = {table.title: table for table in build_report_content(result).tables}
    return render_tables_latex(*(tables[check_choice("table", title, tables)] for title in titles or tables))


def render_tables_latex(*tables: Table) -> str:
    """Render `tables` as floats, with a page break after every `_MAX_PENDING_FLOATS` floats."""
    floats = (environment for table in tables for environment in _iter_floats(table))
    return "\n".join(
        ("\\clearpage\n" if index > 0 and index % _MAX_PENDING_FLOATS == 0 else "") + environment
        for index, environment in enumerate(floats)
    )


def _iter_floats(table: Table) -> Iterator[str]:
    """Yield the `table` environments of `table`.

    TeX lets oversized content overflow the page, so the font size is reduced, and then the table is split across
    floats.
    """
    min_widths = [_compute_min_width(table, column) for column in table.columns]
    size = next(
        (
            size
            for size in _FONT_SIZES
            if sum(min_widths) + size.column_gap * len(min_widths) <= size.line_width
        ),
        _FONT_SIZES[-1],
    )
    caption = f"{table.title}. {table.note}".strip().translate(_ESCAPES)
    heading = [rf"\caption{{{caption}}}", rf"\label{{tab:{slugify_title(table.title)}}}"]
    for block in table.split_by_width(min_widths, size.column_gap, size.line_width):
        for tabular in _iter_tabulars(block, size):
            lines = [*heading, rf"\smallskip\centering{size.command}", *tabular]
            yield "\\begin{table}\n" + "".join(f"  {line}\n" for line in lines) + "\\end{table}\n"
            heading = [
                r"\addtocounter{table}{-1}",
                rf"\caption[]{{{table.title.translate(_ESCAPES)}, continued.}}",
            ]


def _iter_tabulars(table: Table, font_size: _FontSize) -> Iterator[list[str]]:
    """Yield the lines of one `tabular` per page. Columns of long text wrap, and share the remaining width."""
    wrap_flags = [_is_wrapped_column(table, column) for column in table.columns]
    spare_width = font_size.line_width - sum(
        _compute_min_width(table, column) + font_size.column_gap for column in table.columns
    )
    width = _MIN_WRAPPED_COLUMN_WIDTH + max(0, spare_width) / max(1, sum(wrap_flags))
    column_spec = "".join(
        rf"p{{{width / font_size.line_width:.2f}\linewidth}}"
        if is_wrapped
        else "r"
        if table.is_numeric(column)
        else "l"
        for column, is_wrapped in zip(table.columns, wrap_flags, strict=True)
    )
    pages: list[list[str]] = [[]]
    used_line_count = len(table.note) // _CAPTION_LINE_LENGTH
    for row in table.format_cells():
        line_count = max(
            [
                1,
                *(
                    math.ceil(1.15 * _estimate_text_width(cell) / width)
                    for cell in itertools.compress(row, wrap_flags)
                ),
            ]
        )
        if used_line_count + line_count > _MAX_LINES_PER_PAGE and pages[-1]:
            pages.append([])
            used_line_count = 0
        pages[-1].append(_render_row(row))
        used_line_count += line_count
    for rows in pages:
        body_lines = [r"\toprule", _render_row(table.columns), r"\midrule", *rows, r"\bottomrule"]
        yield [
            rf"\begin{{tabular}}{{{column_spec}}}",
            *(f"  {line}" for line in body_lines),
            r"\end{tabular}",
        ]


def _render_row(cells: list[str]) -> str:
    return " & ".join(cell.translate(_ESCAPES) for cell in cells) + r" \\"


def _is_wrapped_column(table: Table, column: str) -> bool:
    return max(map(len, table.format_column(column))) > LONG_CELL_LENGTH


def _compute_min_width(table: Table, column: str) -> float:
    return (
        _MIN_WRAPPED_COLUMN_WIDTH
        if _is_wrapped_column(table, column)
        else max(map(_estimate_text_width, table.format_column(column)))
    )


def _estimate_text_width(text: str) -> float:
    """Estimate the typeset width of `text` in digit widths."""
    return sum(_CHARACTER_WIDTHS.get(character, _DEFAULT_CHARACTER_WIDTH) for character in text)
