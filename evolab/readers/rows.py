"""Iteration over the non-empty rows of a CSV file or a workbook, with their line numbers."""

import csv
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from evolab.readers.data_file import DataFile
from evolab.readers.workbook import is_workbook, iter_sheets

Cell = str | float
Row = tuple[int, list[Cell]]

MAX_LINES, MAX_ROW_LENGTH = 5_000_000, 1_000_000
"""MAX_ROW_LENGTH is in characters."""
_SEPARATORS = "\t;,|"
"""The separators in trial order. The comma is tried late, because it may also be a decimal mark."""


class ParseCandidate(NamedTuple):
    """One interpretation of a file as rows: a CSV separator or a workbook sheet."""

    rows: Iterator[Row]
    separator: str = ""
    note: str = ""
    sheet: str = ""


def iter_parse_candidates(source: DataFile, sheet: str | None) -> Iterator[ParseCandidate]:
    """Yield a candidate for each sheet of a workbook, or for each possible separator of a text file."""
    if is_workbook(source):
        yield from (
            ParseCandidate(rows, note=note, sheet=name) for rows, note, name in iter_sheets(source, sheet)
        )
        return
    if sheet is not None:
        raise source.create_error(f"sheet {sheet!r} was requested, but the file is not a workbook.")
    if max(map(source.data.count, b"\n\r")) > MAX_LINES:
        raise source.create_error(f"a table may have at most {MAX_LINES:,} lines.")
    for separator in _SEPARATORS:
        yield ParseCandidate(_iter_csv_rows(source, separator), separator)


def _iter_csv_rows(source: DataFile, separator: str) -> Iterator[Row]:
    length = 0

    def iter_lines() -> Iterator[str]:
        nonlocal length
        for line in io.TextIOWrapper(io.BytesIO(source.data), encoding="utf-8-sig", newline=""):
            if (length := length + len(line)) > MAX_ROW_LENGTH:
                raise source.create_error(
                    f"a row may have at most {MAX_ROW_LENGTH:,} characters.", reader.line_num + 1
                )
            yield line

    reader: Any = csv.reader(iter_lines(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            length = 0
            if "".join(cells).strip():
                yield reader.line_num, [cell.strip() for cell in cells]
    except UnicodeDecodeError:
        raise source.create_error("it is not UTF-8 text. Save it as 'CSV UTF-8', or as a workbook.") from None
    except csv.Error as error:
        raise source.create_error(f"{error}. Is a quote left open above?", reader.line_num) from None
