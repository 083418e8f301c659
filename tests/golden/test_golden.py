"""Snapshot tests of job ids, stored records, `--json` documents and seeded results."""

import pytest

from evolab.experiments.registry import SPEC_CLASSES
from tests.golden.cases import CASES, create_snapshot, read_snapshot


def iter_leaves(value, path=""):
    """Yield the path and value of each scalar or empty container in `value`."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iter_leaves(item, f"{path}/{key}")
    else:
        yield path, value


def test_cases_keys_cover_every_job_kind():
    assert CASES.keys() == {*SPEC_CLASSES, "saved-tune", "saved-solve"}


@pytest.mark.parametrize("kind", CASES)
def test_job_with_fixed_seed_matches_snapshot(kind, tmp_path):
    actual, expected = (
        dict(iter_leaves(create_snapshot(kind, tmp_path))),
        dict(iter_leaves(read_snapshot(kind))),
    )
    assert actual["/record/kind"] == kind
    assert not actual.keys() ^ expected.keys()
    # A surrogate model's sums round differently on another processor.
    mismatches = [
        (path, actual[path], value)
        for path, value in expected.items()
        if actual[path] != value and not (isinstance(value, float) and actual[path] == pytest.approx(value))
    ]
    assert not mismatches[:10]
