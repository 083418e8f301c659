"""Regression tests for small workbooks that used gigabytes of memory or crashed the reader."""

import pytest

from evolab.errors import InputError
from evolab.readers import workbook
from tests.fuzz.data_files import ODS, XLSX, build_zip
from tests.readers.test_results import extract_samples, run_comparison


def build_modified_workbook(parts, old, new):
    return build_zip({name: text.replace(old, new) for name, text in parts.items()})


def test_read_results_ods_file_yields_samples():
    assert extract_samples(run_comparison(build_zip(ODS))) == {
        ("the problem", name): [1.5, 1.5] for name in ("G A", "DE")
    }


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (build_modified_workbook(XLSX, 'r="B3"', 'r="ALL30000"'), "takes more than 100 MB"),
        (build_modified_workbook(ODS, 'repeated="2"', 'repeated="5000"'), "takes more than 100 MB"),
        (
            build_modified_workbook(XLSX, 's="0"><v>3', 's="1"><v>-1e15'),
            "cannot be read as a workbook: .*out of bounds",
        ),
        (build_zip(XLSX)[:70] + bytes(20) + build_zip(XLSX)[90:], "cannot be read as a workbook"),
    ],
    ids=["far cell", "repeated cells", "impossible date", "damaged packing"],
)
def test_read_results_oversized_or_corrupt_sheet_raises_input_error(monkeypatch, data, message):
    monkeypatch.setattr(workbook, "_MIN_MEGABYTES", 100)
    with pytest.raises(InputError, match=message):
        run_comparison(data)


def test_read_results_sheet_over_cpu_limit_raises_input_error(monkeypatch):
    monkeypatch.setattr(workbook, "_MIN_SECONDS", 0.05)
    with pytest.raises(InputError, match="or 0 s to read"):
        run_comparison(build_modified_workbook(ODS, 'repeated="2"', 'repeated="1500"'))
