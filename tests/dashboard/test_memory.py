"""The server caches the results in use and releases all other memory."""

import gc
import platform
import subprocess
import sys
import time
import weakref

import psutil
import pytest

from evolab.dashboard import catalogue, derived_data, heap_trimming, job_cache
from evolab.experiments.run import RunSpec
from evolab.experiments.tune import TuneSpec
from evolab.jobs.job import Job
from evolab.jobs.runner import claim_job, run_job_to_completion

REQUIRES_GLIBC = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="requires the glibc allocator")


@pytest.fixture
def advance_clock(monkeypatch):
    """Yield a function that advances only the TTL caches' clock by `seconds`, then calls `trim_heap`."""
    elapsed_intervals = []

    class FakeClock:
        monotonic = staticmethod(lambda: time.monotonic() + sum(elapsed_intervals))

    def advance_and_trim(seconds):
        elapsed_intervals.append(seconds)
        heap_trimming.trim_heap()

    monkeypatch.setattr(heap_trimming, "time", FakeClock)
    gc.disable()
    yield advance_and_trim
    gc.enable()


def test_ttl_cache_when_full_evicts_lru_entry():
    get_value = heap_trimming.cache_with_sliding_ttl(max_size=2, ttl_seconds=60, key=str)(lambda _: object())
    first, second, first_again, _ = map(get_value, "abac")
    assert first is first_again is get_value("a")
    assert get_value("b") is not second


def test_finished_result_after_ttl_is_freed_with_derived_data(store, advance_clock):
    spec = RunSpec(problems=["sphere"], settings=["generalist"], runs=2)
    run_job_to_completion(store, spec)
    job = store.get_job(spec.id)
    result = weakref.ref(catalogue.load_result(job))
    comparison = weakref.ref(derived_data.get_comparison(result()))
    for _ in range(3):
        advance_clock(170)
        assert catalogue.load_result(job) is result()
    advance_clock(190)
    assert (result(), comparison()) == (None, None)


def test_partial_result_after_ttl_is_freed(store, advance_clock):
    job_id = store.add_job(TuneSpec(problems=["sphere"])).id
    with claim_job(store, job_id):
        store.set_result(job := store.get_job(job_id), {"step": 1})
        result = weakref.ref(job_cache.get_result(job))
        advance_clock(1)
        assert result().data == {"step": 1}
        advance_clock(10)
        assert result() is None


def test_load_result_with_equal_numbers_interns_only_identical_values(store):
    data = {"same": [0.25, 0.25, 12_000, 12_000], "others": [0.0, -0.0, 0, 1, 1.0, True, 1e-320, 2**70]}
    job = Job.from_spec(RunSpec(problems=["sphere"], settings=["generalist"]), 1, 0.0)
    job.state = "done"
    store.add_finished_job(job, data, {})
    loaded = catalogue.load_result(job).data
    assert repr(loaded) == repr(data)
    assert len(set(map(id, loaded["same"]))) == 2


@REQUIRES_GLIBC
def test_trim_heap_periodically_large_buffer_is_released_immediately():
    program = """
import psutil
from evolab.dashboard.heap_trimming import trim_heap_periodically

with trim_heap_periodically():
    before = psutil.Process().memory_info().rss
    for megabytes in (30, 20):
        len(b"x" * (megabytes << 20))
    print(psutil.Process().memory_info().rss - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 5e6


@REQUIRES_GLIBC
def test_trim_heap_with_fragmented_heap_releases_memory():
    blocks = [b"x" * (50_000 + index) for index in range(2000)]
    del blocks[100::2], blocks[100::2]
    before = psutil.Process().memory_info().rss
    heap_trimming.trim_heap()
    assert before - psutil.Process().memory_info().rss > 40e6
