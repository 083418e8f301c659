"""A corrupt record affects no other record."""

import dataclasses

import numpy as np
import pytest

from evolab.errors import EvolabError, InputError
from evolab.experiments.run import RunSpec
from evolab.jobs.runner import run_job_to_completion
from evolab.jobs.store import Store
from evolab.storage.database import CorruptRecordError, encode_record
from evolab.storage.file_store import ContentAddressedStore
from tests.jobs.corruption import corrupt_record, execute_sql

SPEC = RunSpec(problems=["sphere"], settings=["common-wisdom"], runs=3)
OTHER_SPEC = dataclasses.replace(SPEC, seed=1)


@pytest.mark.parametrize(
    "value", [b"rot", None, "text", 7, encode_record([]), encode_record({"id": SPEC.id}), "state"]
)
def test_list_jobs_marks_corrupt_job_and_dequeues_it(store, home, value):
    for spec in (SPEC, OTHER_SPEC):
        with store.edit_job(store.add_job(spec).id) as job:
            job.state, job.background = "queued", True
    record = vars(store.get_job(SPEC.id))
    corrupt_record(
        home, f"job/{SPEC.id}", encode_record(record | {"state": "odd"}) if value == "state" else value
    )
    assert [(job.id, job.kind) for job in store.list_jobs()] == [(OTHER_SPEC.id, "run"), (SPEC.id, "damaged")]
    assert [job.id for job in store.list_pending_jobs()] == [OTHER_SPEC.id]
    with pytest.raises(CorruptRecordError, match="ask for the same job again"):
        store.add_job(store.get_job(SPEC.id))
    store.delete_job(SPEC.id)
    assert [job.id for job in store.list_jobs()] == [OTHER_SPEC.id]


@pytest.mark.parametrize("key", ["job/{}", "result/{}", "journal/{}/0"])
def test_rerun_with_corrupt_record_recomputes_it(store, home, key):
    job = run_job_to_completion(store, SPEC)
    result, runs = store.get_final_result(job), dict(store.iter_journal(job))
    corrupt_record(home, key.format(SPEC.id))
    assert "damaged" in str(store.find_corruption(store.get_job(SPEC.id)))
    job = run_job_to_completion(store, SPEC)
    assert (store.get_final_result(job), dict(store.iter_journal(job)), store.find_corruption(job)) == (
        result,
        runs,
        None,
    )


def test_get_result_when_missing_suggests_resume(store, home):
    run_job_to_completion(store, SPEC)
    execute_sql(home, "DELETE FROM Cache WHERE key = ?", f"result/{SPEC.id}")
    with pytest.raises(CorruptRecordError, match=f"`evolab jobs resume {SPEC.id}` makes it again"):
        store.get_result(SPEC.id)


def test_add_job_truncates_journal_at_first_corrupt_page(store, home):
    with store.edit_job(store.add_job(SPEC).id) as job:
        for key in "abc":
            store.extend_journal(job, {key: {}})
    corrupt_record(home, f"journal/{SPEC.id}/1")
    assert list(store.iter_journal(store.add_job(SPEC))) == [("a", {})]


@pytest.mark.parametrize("key", ["format", "limits", "tidied", f"queue/{SPEC.id}"])
def test_store_with_corrupt_metadata_still_works(store, home, key):
    store.set_limits({})
    with store.edit_job(store.add_job(SPEC).id) as job:
        job.state, job.background = "queued", True
    corrupt_record(home, key)
    store = Store(home)
    store.add_job(OTHER_SPEC)
    assert (len(store.list_jobs()), store.list_pending_jobs(), store.get_limits()) == (2, [job], {})


def test_store_with_invalid_database_file_raises_and_leaves_it_unchanged(home):
    home.mkdir()
    (home / "cache.db").write_bytes(content := b"rot" * 5000)
    with pytest.raises(EvolabError, match=r"cache\.db is damaged.*backup"):
        Store(home)
    assert (home / "cache.db").read_bytes() == content


def test_store_arrays_over_corrupt_file_repairs_it(home):
    file_store, arrays = ContentAddressedStore("table"), {"values": np.arange(3.0)}
    key = file_store.store_arrays("t", arrays)
    next(home.glob("files/*")).write_bytes(b"rot")
    with pytest.raises(InputError, match="is damaged"), file_store.open_arrays(key):
        pass
    with file_store.open_arrays(file_store.store_arrays("t", arrays)) as stored_arrays:
        assert list(stored_arrays["values"]) == [0, 1, 2]
