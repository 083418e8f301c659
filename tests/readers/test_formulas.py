"""Workbooks whose formulas have no stored result."""

import io

import pytest
import xlsxwriter

from evolab.errors import InputError
from evolab.readers.results_table import DEFAULT_PROBLEM_NAME
from tests.fuzz.data_files import XLSX
from tests.readers.test_results import build_workbook, extract_samples, run_comparison
from tests.readers.test_workbook import build_modified_workbook


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (build_workbook(a=[["GA", "DE"], ["=1+1", "=2+2"], ["=1+2", "=2+3"]]), 4),
        (build_workbook(a=[["algorithm", "value"], ["GA", 1], ["DE", "=C4*2"]]), 5),
        (build_workbook(a=[["run", "GA", "DE"], [1, 2, 3], ["=B4+1", 4, 5]]), 5),
        (build_workbook(a=[["algorithm", "value"], ["GA", 1], ['="D"&"E"', 2]]), 5),
        (build_modified_workbook(XLSX, "<f>A2</f><v>2</v>", "<f>A2</f><v/>"), 2),
        (
            build_modified_workbook(
                XLSX, "</sheetData>", '<row r="4"><c r="B4"><f>A2</f></c></row></sheetData>'
            ),
            4,
        ),
    ],
    ids=["all values", "one value", "run number", "name", "empty result", "below the last value"],
)
def test_read_results_uncalculated_formula_raises_input_error(content, line):
    with pytest.raises(InputError, match=f"line {line}: a formula in this row was never calculated"):
        run_comparison(content)


def test_read_results_uncalculated_unused_cells_are_skipped():
    rows = [["run", "GA", "DE", "mean"], [1, 0, 3, "=C4+D4"], ["mean", "=C4", "=D4", "=E4"]]
    assert extract_samples(run_comparison(build_workbook(a=rows))) == {
        (DEFAULT_PROBLEM_NAME, "GA"): [0],
        (DEFAULT_PROBLEM_NAME, "DE"): [3],
    }


def test_read_results_stored_zero_is_a_value():
    assert extract_samples(run_comparison(build_modified_workbook(XLSX, "<f>A2</f><v>2", "<f>A2</f><v>0")))[
        DEFAULT_PROBLEM_NAME, "DE"
    ] == [0, 4]
    with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["GA", "DE"])
        for row, value in enumerate([0, 7], 1):
            sheet.write(row, 0, value)
            sheet.write_formula(row, 1, f"=A{row + 1}", None, value)
    assert extract_samples(run_comparison(file.getvalue()))[DEFAULT_PROBLEM_NAME, "DE"] == [0, 7]
