"""Reference data outside the repository. Tests that need it are skipped if it is absent."""

import csv
from pathlib import Path

import pytest

REFERENCE_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "reference"


def read_reference_rows(name):
    if not (REFERENCE_DIRECTORY / name).exists():
        pytest.skip(f"{name} is not beside the project")
    with (REFERENCE_DIRECTORY / name).open(newline="") as file:
        return list(csv.DictReader(file))
