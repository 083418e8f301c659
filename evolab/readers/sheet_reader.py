"""Subprocess that `workbook.py` starts to read one sheet. It imports no evolab module, to start quickly.

Standard input is the workbook. The first argument is JSON: the sheet's index among the visible sheets, or its name.
The second is the marker text for a formula without a stored result. The output is JSON lines: the names of all
sheets and of the visible ones, then batches of numbered rows.
"""

import collections
import io
import itertools
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from typing import Any
lazy from xml.etree import ElementTree

import python_calamine

_BATCH_SIZE = 100
_WORKBOOK_PART, _RELATIONSHIPS_PART = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_FORMULA_TAG = re.compile(rb"[<:]f[\s/>]")


def _iter_rows(
    sheet: Any, uncalculated: dict[int, list[int]], marker: str
) -> Iterator[tuple[int, list[Any]]]:
    """Yield (row number, cells) for each non-empty row, with `marker` in the `uncalculated` cells.

    Padding is needed because Calamine omits leading empty columns and the rows below the last stored value.
    """
    first_column = 0 if sheet.start is None else sheet.start[1]
    formula_column = min(map(min, uncalculated.values()), default=first_column)
    padding, offset = [""] * (first_column - formula_column), min(first_column, formula_column)
    stored_rows = () if sheet.start is None else sheet.iter_rows()
    formula_rows = range(max(uncalculated, default=0))
    for number, (row, _) in enumerate(itertools.zip_longest(stored_rows, formula_rows, fillvalue=()), 1):
        cells = padding + [cell if type(cell) is float else str(cell).strip() for cell in row]
        for column in uncalculated.get(number, ()):
            cells += [""] * (column - offset + 1 - len(cells))
            cells[column - offset] = marker
        if cells.count("") < len(cells):
            yield number, cells


def _find_uncalculated(data: bytes, sheet_name: str) -> dict[int, list[int]]:
    """Map the row numbers of an .xlsx sheet to the column indices of the formulas without a stored result.

    openpyxl stores no result. XlsxWriter stores 0 unless it is given one, and sets `fullCalcOnLoad`: in such a
    workbook a formula's 0 counts as a result only if another formula in its column has a result other than 0.
    """
    if not data.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if _WORKBOOK_PART not in archive.namelist():
            return {}
        workbook = ElementTree.fromstring(archive.read(_WORKBOOK_PART))
        sheet_xml = _read_sheet_part(archive, workbook, sheet_name)
    if not _FORMULA_TAG.search(sheet_xml):
        return {}
    is_stale = any(
        element.get("fullCalcOnLoad") in ("1", "true") for element in workbook.iterfind("{*}calcPr")
    )
    formulas = list(_iter_formulas(sheet_xml))
    calculated_columns = {column for _, column, result in formulas if result not in (None, "0")}
    uncalculated = collections.defaultdict(list)
    for number, column, result in formulas:
        if result is None or (result == "0" and is_stale and column not in calculated_columns):
            uncalculated[number].append(column)
    return uncalculated


def _read_sheet_part(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet_name: str) -> bytes:
    sheet = next(
        element for element in workbook.iterfind("{*}sheets/{*}sheet") if element.get("name") == sheet_name
    )
    relationship_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read(_RELATIONSHIPS_PART))
    target = next(
        element.attrib["Target"] for element in relationships if element.get("Id") == relationship_id
    )
    part = f"xl/{target.removeprefix('/').removeprefix('xl/')}".lower()
    return archive.read(next(name for name in archive.namelist() if name.lower() == part))


def _iter_formulas(sheet_xml: bytes) -> Iterator[tuple[int, int, str | None]]:
    """Yield each formula's row number, column index and stored result.

    A row or cell without an `r` attribute follows the previous one.
    """
    number = 0
    for _, row in ElementTree.iterparse(io.BytesIO(sheet_xml)):
        if row.tag.rpartition("}")[2] != "row":
            continue
        number, column = int(row.get("r", number + 1)), -1
        namespace = row.tag.removesuffix("row")
        for cell in row:
            column = _parse_column(cell.attrib["r"]) if "r" in cell.attrib else column + 1
            if cell.find(f"{namespace}f") is not None:
                result = cell.findtext(f"{namespace}v")
                yield number, column, result if result or cell.get("t") == "str" else None
        row.clear()


def _parse_column(reference: str) -> int:
    """Return the zero-based column index of a cell `reference`: 27 for AB3."""
    number = 0
    for letter in reference.upper().rstrip("0123456789"):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _main(requested_sheet: int | str, marker: str) -> None:
    data = sys.stdin.buffer.read()
    workbook = python_calamine.load_workbook(io.BytesIO(data))
    visible = python_calamine.SheetVisibleEnum.Visible
    visible_names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == visible]
    print(json.dumps([workbook.sheet_names, visible_names]))
    name = (
        visible_names[requested_sheet]
        if isinstance(requested_sheet, int) and visible_names
        else requested_sheet
    )
    if name in workbook.sheet_names:
        uncalculated = _find_uncalculated(data, str(name))
        rows = _iter_rows(
            workbook.get_sheet_by_name(str(name), load_merged_cells=False), uncalculated, marker
        )
        while batch := list(itertools.islice(rows, _BATCH_SIZE)):
            print(json.dumps(batch))


if __name__ == "__main__":
    try:
        _main(json.loads(sys.argv[1]), sys.argv[2])
    except BaseException as error:  # A Rust panic is not an Exception subclass.
        sys.exit(f"\n{error!s:.200}")
