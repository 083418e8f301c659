"""Results that concurrent sessions request are computed once, with bounded concurrency and bounded caching."""

import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numba.core import event

from evolab.dashboard import catalogue, derived_data, job_cache, playground_runner, warmup
from evolab.experiments.run import RunSpec
from evolab.experiments.tune import TuneSpec
from evolab.jobs.cpu_affinity import resolve_thread_count
from evolab.jobs.runner import claim_job
from evolab.problems.options import ProblemOptions
from evolab.reports.result import JobResult
from evolab.reports.result_cache import MAX_CACHE_ENTRIES, get_or_compute

SESSION_COUNT = 30
ROOT = Path(__file__).parents[2]


class PageClosedError(Exception):
    pass


def make_result():
    return JobResult("id", "run", "title", "command", {}, {"problems": {}, "settings": {}, "runs": 1})


def build_playground_spec(problem, size):
    return playground_runner.build_spec(problem, ProblemOptions(), {"population_size": size})


@pytest.fixture
def empty_playground_cache():
    playground_runner._compute_result.cache_clear()
    yield
    playground_runner._compute_result.cache_clear()


def test_get_or_compute_with_concurrent_callers_computes_once_per_key():
    result, computed_choices, barrier = make_result(), [], threading.Barrier(SESSION_COUNT)

    def compute(_, choice):
        computed_choices.append(choice)
        threading.Event().wait(0.05)
        return [choice]

    def request_value(session_index):
        barrier.wait()
        return get_or_compute(compute, result, session_index % 2)

    with ThreadPoolExecutor(SESSION_COUNT) as executor:
        assert list(executor.map(request_value, range(SESSION_COUNT))) == [[0], [1]] * (SESSION_COUNT // 2)
    assert sorted(computed_choices) == [0, 1]


def test_result_cache_is_bounded_and_freed_with_its_result():
    result = make_result()
    references = [
        weakref.ref(get_or_compute(lambda _, choice: {choice}, result, index)) for index in range(200)
    ]
    references.append(weakref.ref(derived_data.get_comparison(result)))
    assert sum(reference() is not None for reference in references) == MAX_CACHE_ENTRIES
    del result
    gc.collect()
    assert not any(reference() for reference in references)


def test_result_cache_value_referencing_its_result_does_not_leak():
    result = make_result()
    get_or_compute(lambda *held: held, result, result)
    result_reference = weakref.ref(result)
    del result
    gc.collect()
    assert result_reference() is None


def test_compute_cached_with_redefined_page_function_hits_cache_and_frees_page():
    def run_page():
        exec("def table(data): return [data['runs']]", page := {"shown": make_result()})
        return derived_data.compute_cached(page["table"], long_lived_result), weakref.ref(page["shown"])

    long_lived_result = make_result()
    (first, page_result_reference), (second, _) = run_page(), run_page()
    gc.collect()
    assert first is second and page_result_reference() is None


def test_get_or_compute_after_exception_recomputes():
    result, divisors = make_result(), [1, 0]

    def compute(_):
        return 1 / divisors.pop()

    with pytest.raises(ZeroDivisionError):
        get_or_compute(compute, result)
    assert get_or_compute(compute, result) == 1


def test_job_cache_within_ttl_reads_once_and_reuses_unchanged_result(store, monkeypatch):
    job_id = store.add_job(TuneSpec(problems=["sphere"])).id
    with claim_job(store, job_id):
        store.set_result(job := store.get_job(job_id), {"step": 1})
        monkeypatch.setattr(job_cache, "TTL_SECONDS", -1)
        first = job_cache.get_result(job)
        assert job_cache.get_result(job) is first
        store.set_result(job, {"step": 2})
        monkeypatch.setattr(job_cache, "TTL_SECONDS", 1e6)
        assert (job_cache.get_job(job_id).state, job_cache.get_result(job).data) == ("running", {"step": 2})
        monkeypatch.setattr(catalogue, "load_result", pytest.fail)
        monkeypatch.setattr(type(store), "find_job", pytest.fail)
        assert (job_cache.get_job(job_id).state, job_cache.get_result(job).data) == ("running", {"step": 2})


def test_playground_runner_with_abandoned_requests_skips_queued_runs(monkeypatch, empty_playground_cache):
    worker_count, started_specs, release_event = max(1, resolve_thread_count() // 2), [], threading.Event()

    def fake_run(spec, _):
        started_specs.append(spec)
        release_event.wait()
        return {}

    def close_page(reason):
        assert reason == "Making the runs…"
        raise PageClosedError

    def request_result(size):
        with pytest.raises(PageClosedError):
            playground_runner.get_result(build_playground_spec("sphere", size), close_page)

    monkeypatch.setattr(RunSpec, "run", fake_run)
    try:
        with ThreadPoolExecutor(worker_count + SESSION_COUNT) as executor:
            list(executor.map(request_result, range(2, 2 + worker_count + SESSION_COUNT)))
    finally:
        release_event.set()
    for _ in range(2):
        playground_runner.get_result(build_playground_spec("ackley", 2), print)
    assert len(started_specs) == worker_count + 1


def test_playground_runner_with_uncompiled_kernel_compiles_in_child_and_reports_it(
    monkeypatch, empty_playground_cache
):
    spec, real_run, real_subprocess_run = build_playground_spec("sphere", 9), RunSpec.run, subprocess.run
    children, notified = [], threading.Event()

    def fake_run(spec, context):
        if not children:
            with event.trigger_event("numba:compile"):
                pytest.fail("the server process compiled a kernel")
        return real_run(spec, context)

    def run_child(*arguments, **options):
        children.append(real_subprocess_run(*arguments, **options))
        assert notified.wait(60)

    monkeypatch.setattr(RunSpec, "run", fake_run)
    monkeypatch.setattr(subprocess, "run", run_child)
    result = playground_runner.get_result(spec, lambda reason: "Compiling" in reason and notified.set())
    assert [process.returncode for process in children] == [0]
    assert list(result.data["settings"]) == ["common-wisdom", "yours"]


def test_warmup_with_low_open_file_limit_raises_the_limit(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(warmup, "_warm_up", warmup._import_lock.release)
    original_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, original_limits[1]))
        warmup.start_warmup().join()
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= 1024
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, original_limits)


@pytest.mark.slow
def test_pages_after_warmup_import_no_library():
    script = """if True:
        import sys
        from streamlit.testing.v1 import AppTest
        from evolab.dashboard import router, warmup

        warmup.start_warmup().join()
        before = set(sys.modules)
        app = AppTest.from_file(sys.argv[1], default_timeout=120).run()
        for page in router.PAGE_ICONS:
            assert not app.switch_page(router.get_script_path(page)).run().exception
        late = {name for name in set(sys.modules) - before if not name.startswith("streamlit")}
        assert len(late) < 40, sorted(late)
    """
    completed = subprocess.run(
        [sys.executable, "-c", script, str(ROOT / "app.py")], cwd=ROOT, capture_output=True, text=True
    )
    assert completed.returncode == 0, completed.stderr[-3000:]
