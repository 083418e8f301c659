"""Fuzz target for job archives."""

import copy
import io
import warnings
import zipfile

from evolab.errors import InputError
from evolab.jobs.store import Store
from evolab.reports.archive_import import import_archive
from evolab.reports.registry import build_report_content
from evolab.reports.result import JobResult
from tests.fuzz.harness import FuzzTarget
from tests.fuzz.mutation import mutate_bytes
from tests.jobs.archives import STORED_ARCHIVE_PATH, build_archive, load_archive_members, read_member_bytes

EDGE_CASE_VALUES = [
    *(None, True, 0, -1, 2, 0.5, 10**9, 10**18, 10**400, 1e308, float("nan"), float("inf")),
    *("", "x", "../x", "\ud800", "\x1b[2J", "x" * 5000, [], {}, [[]], [None], {"path": "x"}),
]


def _generate_archive(rng):
    """Return an archive of one stored job and its file copies, with mutated values, arrays or bytes."""
    members = load_archive_members()
    name = rng.choice([name for name in members if name.startswith("jobs/")])
    members = {
        other: value for other, value in members.items() if other == name or not other.startswith("jobs/")
    }
    mutation_draw = rng.random()
    if mutation_draw < 0.75:
        for _ in range(rng.randint(1, 2)):
            _mutate_value(rng, members[name] if rng.random() < 0.97 else members["evolab.json"])
        return build_archive(members).getvalue()
    if mutation_draw < 0.85:
        name = rng.choice([name for name in members if name.endswith(".npz")])
        members[name] = mutate_bytes(rng, read_member_bytes()[name])
        return build_archive(members).getvalue()
    return mutate_bytes(rng, build_archive(members, zipfile.ZIP_DEFLATED).getvalue())


def _check_archive(content, _):
    """Assert that an accepted archive's jobs can be rendered, and that a rejected one leaves nothing in the store."""
    store = Store()
    try:
        import_archive(store, io.BytesIO(content), "fuzzed.zip")
    except InputError:
        assert (store.list_jobs(), list(store.directory.glob("files/*"))) == ([], [])
        raise
    for job in store.list_jobs():
        assert job.status_text
        if job.state == "done":
            # A mutated number may overflow in a report; only an exception is a failure.
            with warnings.catch_warnings(action="ignore"):
                build_report_content(JobResult.from_job(job, store.get_final_result(job)))


def _mutate_value(rng, value):
    while value:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if isinstance(value[key], dict | list) and value[key] and rng.random() < 0.85:
            value = value[key]
            continue
        if rng.random() < 0.2:
            del value[key]
        else:
            value[key] = copy.deepcopy(rng.choice(EDGE_CASE_VALUES))
        return


FUZZ_TARGETS = {"archives": FuzzTarget(_generate_archive, _check_archive, STORED_ARCHIVE_PATH.read_bytes())}
