"""A short run of the fuzzing in `benchmarks/fuzz.py`."""

import pytest

from tests.fuzz.harness import Fuzzer
from tests.fuzz.registry import load_fuzz_targets

pytestmark = pytest.mark.slow

SLOW_TARGET_CASE_COUNTS = {
    "links": 8,
    "tables-drawn": 8,
    "workbooks": 25,
    "irace-instances": 25,
    "tables": 80,
    "archives": 40,
}


def test_fuzz_targets_generated_cases_cause_no_failures():
    with Fuzzer(load_fuzz_targets) as fuzzer:
        reports = {
            name: fuzzer.run(name, range(SLOW_TARGET_CASE_COUNTS.get(name, 100)))
            for name in load_fuzz_targets()
        }
    assert {name: report.failures for name, report in reports.items() if report.failures} == {}
    assert [
        name for name, report in reports.items() if not (report.accepted_count and report.rejected_count)
    ] == []
