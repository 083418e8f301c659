"""Parsing of numbers in spreadsheet formats. One decimal mark must be valid for the whole table."""

import math
import re
from collections.abc import Sequence

import numpy as np

from evolab.arrays import Reals
from evolab.readers.data_file import DataFile
from evolab.readers.rows import Cell
from evolab.readers.workbook import UNCALCULATED, reject_uncalculated

MISSING_MARKERS = frozenset(
    ("", "-", "–", "—", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "none", "missing")
)
MISSING_MARKERS |= {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#nv", "-nan"}
_MAX_MAGNITUDE = 1e150
"""The largest accepted magnitude. Sums of its squares do not overflow."""
_THOUSANDS_SEPARATORS = " \xa0\u2009\u202f'’"
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[+−-]?(?:\d+|[1-9]\d?\d?(?:[{group}{_THOUSANDS_SEPARATORS}]\d{{3}})+|(?=[{mark}]\d))"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?(?:[ \xa0\u202f]?%)?"
    )
    for mark, group in (".,", ",.")
}
_TRANSLATION_TABLES = {
    mark: str.maketrans({mark: ".", "−": "-", "%": ""} | dict.fromkeys(group + _THOUSANDS_SEPARATORS, ""))
    for mark, group in (".,", ",.")
}
_MEAN_WITH_DEVIATION_PATTERN = re.compile(
    r"[+−-]?[\d.,]+(?:e[+-]?\d+)? ?%?\s*(?:±|\+/?-|\$?\\pm\$?|\()\s*[\d.,].*", re.IGNORECASE
)
_INTEGER_PATTERN = re.compile(r"[+−-]?0*[1-9]\d*")
_DEVIATION_HINT = (
    "is a mean with its spread, and the tests need the runs themselves. Give each run's value a row."
)
_NOT_A_NUMBER_HINT = (
    "A missing value is an empty cell or NA. For a column of text, give --algorithm, --problem or --ignore."
)


def is_number(cell: Cell) -> bool:
    return isinstance(cell, float) or any(pattern.fullmatch(cell) for pattern in _NUMBER_PATTERNS.values())


def is_measurement(cell: Cell) -> bool:
    """Return whether `cell` indicates a data row.

    This includes numbers, and values that are rejected later, such as `1.5 ± 0.2` or an uncalculated formula.
    """
    return is_number(cell) or cell == UNCALCULATED or bool(_MEAN_WITH_DEVIATION_PATTERN.fullmatch(str(cell)))


def read_numbers(source: DataFile, cells: Sequence[Cell], lines: Sequence[int], separator: str) -> Reals:
    """Convert `cells` to floats, with NaN for missing values. `lines` holds their line numbers for errors."""
    normalised_cells = [
        math.nan if isinstance(cell, str) and cell.lower() in MISSING_MARKERS else cell for cell in cells
    ]
    try:
        values = np.fromiter(map(float, normalised_cells), float, len(normalised_cells))
    except ValueError:
        values = _parse_localised_numbers(source, normalised_cells, lines, separator)
        _check_percentages(source, normalised_cells, lines, values)
    if (is_too_large := np.abs(values) > _MAX_MAGNITUDE).any():
        index = int(is_too_large.argmax())
        raise source.create_error(
            f"{cells[index]!r} has no mean. Give a failed run a penalty under {_MAX_MAGNITUDE:g}, or leave it empty.",
            lines[index],
        )
    return values


def check_decimal_mark_ambiguity(
    source: DataFile, cells: Sequence[Cell], lines: Sequence[int], separator: str
) -> str:
    """Return a note if, in a semicolon-separated file, both decimal marks fit every value but give different
    numbers.

    In such a file a comma is decimal, but a point may be either a decimal mark or a thousands separator. Raise
    InputError if the order of the values depends on that choice. Return an empty string if there is no ambiguity.
    """
    if separator != ";":
        return ""
    punctuated_cells = [
        cell
        for cell in map(str, cells)
        if ("." in cell or "," in cell) and cell.lower() not in MISSING_MARKERS
    ]
    if not punctuated_cells or any(
        _find_first_mismatch(punctuated_cells, pattern) is not None for pattern in _NUMBER_PATTERNS.values()
    ):
        return ""
    if "." in punctuated_cells[0] and (
        integer_cell := next(filter(_INTEGER_PATTERN.fullmatch, map(str, cells)), None)
    ):
        raise source.create_error(
            f"beside {integer_cell!r}, {punctuated_cells[0]!r} may be a decimal or a number of thousands. "
            "Write the numbers with decimal commas, or put commas between the cells.",
            lines[cells.index(punctuated_cells[0])],
        )
    return f"In values such as {punctuated_cells[0]!r}, the mark was read as decimal, not as one between thousands."


def _parse_localised_numbers(
    source: DataFile, cells: Sequence[Cell], lines: Sequence[int], separator: str
) -> Reals:
    mismatch_indices = {
        mark: _find_first_mismatch(cells, pattern) for mark, pattern in _NUMBER_PATTERNS.items()
    }
    valid_marks = [mark for mark, index in mismatch_indices.items() if index is None]
    if not valid_marks:
        first, last = sorted(index for index in mismatch_indices.values() if index is not None)
        for index in (first, last):
            reject_uncalculated(source, [cells[index]], lines[index])
            if not is_number(cells[index]):
                hint = (
                    _DEVIATION_HINT
                    if is_measurement(cells[index])
                    else f"is not a number. {_NOT_A_NUMBER_HINT}"
                )
                raise source.create_error(f"{str(cells[index])[:40]!r} {hint}", lines[index])
        raise source.create_error(
            f"{cells[last]!r} has another decimal mark than {cells[first]!r} on line {lines[first]}.",
            lines[last],
        )
    interpretations = [_parse_with_decimal_mark(cells, mark) for mark in valid_marks]
    differing_indices = np.flatnonzero(
        np.nan_to_num(interpretations[0]) != np.nan_to_num(interpretations[-1])
    )
    # Spreadsheets use semicolon separators when the comma is the decimal mark.
    if len(differing_indices) and separator != ";":
        index = differing_indices[0]
        raise source.create_error(
            f"{cells[index]!r} may be {interpretations[0][index]:.15g} or {interpretations[1][index]:.15g}. "
            "Write the numbers with decimal points, and nothing between the thousands.",
            lines[index],
        )
    return interpretations[-1]


def _check_percentages(source: DataFile, cells: Sequence[Cell], lines: Sequence[int], values: Reals) -> None:
    """Raise InputError if `cells` mixes percentages and non-zero plain numbers.

    `95%` is parsed as 95, so the scale of `0.9` would be ambiguous.
    """
    is_percentage = np.array([isinstance(cell, str) and cell.endswith("%") for cell in cells])
    if is_percentage.any() and (is_plain := ~is_percentage & (np.abs(values) > 0)).any():
        percentage_index, plain_index = int(is_percentage.argmax()), int(is_plain.argmax())
        raise source.create_error(
            f"{cells[plain_index]!r} has no % sign, and {cells[percentage_index]!r} on line "
            f"{lines[percentage_index]} has one. "
            "Write all the values on one scale.",
            lines[plain_index],
        )


def _find_first_mismatch(cells: Sequence[Cell], pattern: re.Pattern[str]) -> int | None:
    fullmatch = pattern.fullmatch
    return next(
        (index for index, cell in enumerate(cells) if isinstance(cell, str) and not fullmatch(cell)), None
    )


def _parse_with_decimal_mark(cells: Sequence[Cell], decimal_mark: str) -> Reals:
    table = _TRANSLATION_TABLES[decimal_mark]
    return np.array([float(cell.translate(table)) if isinstance(cell, str) else cell for cell in cells])
