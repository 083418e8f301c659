"""Interrupted tunings: the result so far, and the detection of a target that has changed since."""

import importlib
import os
import random
import signal
import threading
import time

import pytest

import evolab
from evolab.errors import TargetChangedError
from evolab.execution.requests import RunOutcome
from evolab.experiments.user_target import UserTargetSpec
from evolab.experiments.user_tune import UserTuneSpec
from evolab.jobs.attempt import JobContext
from evolab.targets.description import TargetDescription
from evolab.targets.verification import verify_target
from evolab.tuning.registry import TUNERS
from tests.processes import wait_until

UNIT_SPACE = {"x": (0.0, 1.0)}
CONFIGURED_TARGET = """
import json, os, random
optimum = json.load(open("config.json"))

def cost(p, problem, seed):
    with open("calls", "a") as calls:
        print(os.getpid(), seed, file=calls)
    return (p["x"] - optimum) ** 2 + {noise}
"""
SEEDED_NOISE, UNSEEDED_NOISE = "random.Random(seed).gauss(0, 0.001)", "random.gauss(0, 0.001)"


def write_configured_target(lab, noise):
    lab.write_file("parameters.txt", 'x "" r (0, 1)')
    lab.write_file("bowl.py", CONFIGURED_TARGET.format(noise=noise))
    lab.write_file("config.json", "0.2")


def mark_interrupted(store, job_id, record_count=None):
    """Set a finished job to the state after a kill, with only its first `record_count` journal records."""
    with store.edit_job(job_id) as job:
        records = list(dict(store.iter_journal(job)).items())[:record_count]
        job.state, job.journal_pages = "interrupted", 0
        store.extend_journal(job, dict(records))


@pytest.mark.slow
@pytest.mark.parametrize("noise", [SEEDED_NOISE, UNSEEDED_NOISE])
def test_repeated_command_resumes_only_while_configuration_is_unchanged(lab, store, noise):
    write_configured_target(lab, noise)
    command = f"{lab.TUNE_COMMAND} --budget 50 --threads 1"
    job_id = lab.invoke_json(command)["job"]
    mark_interrupted(store, job_id, 20)
    outcome = lab.invoke_command(command)
    assert f"Resuming job {job_id}" in outcome.stderr
    assert [(job.id, job.state) for job in store.list_jobs()] == [(job_id, "done")]

    mark_interrupted(store, job_id, 20)
    lab.write_file("config.json", "0.8")
    outcome = lab.invoke_command(command)
    assert "config.json, which has changed" in outcome.stderr and "Starting a new job" in outcome.stderr
    new_job, old_job = store.list_jobs()
    assert store.get_result(new_job.id)["best"]["parameters"]["x"] == pytest.approx(0.8, abs=0.1)
    assert len(dict(store.iter_journal(old_job))) == 20


def test_resume_extend_and_review_after_configuration_edit_are_rejected(lab, store):
    write_configured_target(lab, SEEDED_NOISE)
    result = evolab.tune("bowl.py:cost", "parameters.txt", budget=20, processes=1)
    lab.write_file("config.json", "0.8")
    assert lab.invoke_command(f"jobs extend {result.job} --budget 40").exit_code == 2
    assert len(store.list_jobs()) == 1
    with pytest.raises(evolab.InputError, match="target has changed"):
        result.review()
    mark_interrupted(store, result.job, 10)
    assert lab.invoke_command(f"jobs resume {result.job}").exit_code == 2
    lab.write_file("config.json", "0.2")
    assert lab.invoke_json(f"jobs resume {result.job}")["best"] == result.summary["best"]


def test_study_resume_after_configuration_edit_reuses_no_finished_part(lab, store):
    write_configured_target(lab, SEEDED_NOISE)
    study_id = lab.run_tuning("a b --specialists --budget 120")["job"]
    mark_interrupted(store, study_id, 0)
    lab.write_file("config.json", "0.8")
    outcome = lab.invoke_command(f"jobs resume {study_id} --threads 1")
    assert (outcome.exit_code, "target has changed" in outcome.stderr) == (2, True)


@pytest.mark.parametrize("upgraded_package", ["my_solver", "my_dependency"])
def test_resume_after_package_upgrade_is_rejected_and_repeat_is_new_job(
    lab, store, monkeypatch, upgraded_package
):
    def install_package(name, version):
        (directory := site_packages / f"{name}.dist-info").mkdir(exist_ok=True)
        (directory / "METADATA").write_text(
            f"Name: {name}\nVersion: {version}\nRequires-Dist: my_dependency\n"
        )
        (directory / "top_level.txt").write_text(f"{name}_module")
        (site_packages / f"{name}_module.py").touch()
        importlib.invalidate_caches()

    (site_packages := lab.path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(site_packages)
    install_package("my_solver", "1.0")
    install_package("my_dependency", "1.0")
    lab.write_file("bowl.py", "import my_solver_module")
    spec = UserTuneSpec(target=UserTargetSpec.from_function("bowl.py:cost", "parameters.txt"), budget=20)
    job_id = store.add_job(spec).id
    assert store.add_job(spec).id == job_id
    install_package(upgraded_package, "2.0")
    outcome = lab.invoke_command(f"jobs resume {job_id}")
    assert (outcome.exit_code, "from version 1.0 to 2.0" in outcome.stderr) == (2, True)
    assert store.add_job(spec).id != job_id


def detects_change(before, after, seed):
    """Return whether `verify_target` rejects the target `after`, given 40 records of the target `before`.

    Both map x and a random generator to a `RunOutcome`.
    """
    generator, records = random.Random(seed), []
    for number in range(40):
        outcome = before(x := generator.random(), generator)
        record = {
            "stage": "tuning",
            "setting": number + 1,
            "parameters": {"x": x},
            "problem": "a",
            "seed": number,
        }
        records.append(record | {"cost": outcome.value, "seconds": outcome.seconds})
    description = TargetDescription(label="target", space=evolab.Space(UNIT_SPACE), problems=["a"])
    try:
        verify_target(
            description,
            records,
            lambda requests: [(request, after(request.parameters["x"], generator)) for request in requests],
        )
    except TargetChangedError:
        return True
    return False


def create_quadratic(optimum, deviation):
    return lambda x, generator: RunOutcome((x - optimum) ** 2 + generator.gauss(0, deviation), seconds=1.0)


def create_timing(slowdown):
    """Return a target whose cost is its own noisy run time, multiplied by `slowdown`."""

    def measure_time(x, generator):
        seconds = slowdown * (1 + x) * generator.lognormvariate(0, 0.02)
        return RunOutcome(seconds, seconds=seconds + 0.001)

    return measure_time


def draw_bernoulli(x, generator):
    return RunOutcome(float(generator.random() < x), seconds=1.0)


@pytest.mark.parametrize(
    ("before", "after", "min_count", "max_count"),
    [
        (create_quadratic(0.2, 0.1), create_quadratic(0.2, 0.1), 0, 1),
        (draw_bernoulli, draw_bernoulli, 0, 4),
        (create_timing(1), create_timing(3), 0, 1),
        (create_quadratic(0.2, 0), create_quadratic(0.21, 0), 200, 200),
        (create_quadratic(0.2, 0.01), create_quadratic(0.8, 0.01), 190, 200),
    ],
    ids=["normal noise", "binary noise", "slower machine", "changed", "changed and noisy"],
)
def test_verify_target_detection_count_of_200_is_within_bounds(before, after, min_count, max_count):
    assert min_count <= sum(detects_change(before, after, seed) for seed in range(200)) <= max_count


def test_extend_and_review_of_changed_closure_are_rejected():
    optimum = 0.2
    result = evolab.tune(lambda parameters, *_: (parameters["x"] - optimum) ** 2, UNIT_SPACE, budget=20)
    optimum = 0.8
    for method in (result.extend, result.review):
        with pytest.raises(evolab.InputError, match="target has changed"):
            method(40)


def create_interrupting_target(interrupted_call):
    """Return a target that raises KeyboardInterrupt in call number `interrupted_call`, counted from 1."""
    calls = []

    def compute_cost(parameters, problem, seed):
        calls.append(seed)
        if len(calls) == interrupted_call:
            raise KeyboardInterrupt
        return (parameters["x"] - 0.3) ** 2

    return compute_cost


@pytest.mark.parametrize("run_count", [3, 90])
@pytest.mark.parametrize("tuner", TUNERS)
def test_tune_interrupt_carries_best_and_runs(tuner, run_count):
    with pytest.raises(KeyboardInterrupt) as exception_info:
        evolab.tune(
            create_interrupting_target(run_count + 1), UNIT_SPACE, problems=[1, 2], budget=610, tuner=tuner
        )
    result = exception_info.value.result
    runs = result.runs()
    assert len(runs) == result.runs_used == run_count and not result.finished
    assert (result.best.parameters["x"] - 0.3) ** 2 <= runs.cost.quantile(0.5)
    assert f"Unfinished after {run_count} runs" in str(result)


@pytest.mark.parametrize(
    ("method", "call_count", "run_count"), [("extend", 2, 30), ("extend", 14, 40), ("review", 9, 30)]
)
def test_extend_and_review_interrupt_carries_earlier_runs(method, call_count, run_count):
    result = evolab.tune(create_interrupting_target(30 + call_count), UNIT_SPACE, budget=30)
    with pytest.raises(KeyboardInterrupt) as exception_info:
        getattr(result, method)(60)
    assert len(exception_info.value.result.runs()) == run_count
    assert exception_info.value.result.best.parameters["x"] == pytest.approx(0.3, abs=0.1)


def test_tune_signal_inside_tuner_is_deferred_and_resume_finishes():
    def is_forbidden(parameters):
        if len(costs) >= 20 and not signals:
            signals.append(len(costs))
            signal.raise_signal(signal.SIGINT)
        return False

    costs, signals = [], []
    space = evolab.Space(UNIT_SPACE, forbidden=is_forbidden)
    with pytest.raises(KeyboardInterrupt) as exception_info:
        evolab.tune(lambda parameters, *_: costs.append(1) or parameters["x"], space, budget=80)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert [exception_info.value.result.runs_used] == signals
    assert exception_info.value.result.resume().runs_used == 80


def test_tune_with_processes_interrupt_carries_finished_runs():
    parent_pid, calls = os.getpid(), []

    def compute_cost(parameters, problem, seed):
        calls.append(seed)
        if len(calls) == 26:
            os.kill(parent_pid, signal.SIGINT)
            time.sleep(600)
        return parameters["x"]

    with pytest.raises(KeyboardInterrupt) as exception_info:
        evolab.tune(compute_cost, UNIT_SPACE, budget=100, processes=1)
    assert (
        len(exception_info.value.result.runs()) == 25
        and exception_info.value.result.best.parameters["x"] < 0.2
    )


@pytest.mark.parametrize("arguments", [["sphere"], ["bowl.py:cost", "parameters.txt"]])
def test_tune_job_interrupt_carries_result_and_resume_is_announced(lab, monkeypatch, caplog, arguments):
    def report_then_interrupt(context, progress, *other_arguments):
        original_report_progress(context, progress, *other_arguments)
        if progress > 0.5 and not context.cancel_flag[0]:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            wait_until(lambda: context.cancel_flag[0])

    original_report_progress = JobContext.report_progress
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as exception_info:
        patch.setattr(JobContext, "report_progress", report_then_interrupt)
        evolab.tune(*arguments, budget=60, threads=1)
    result = exception_info.value.result
    assert 25 <= len(result.runs()) == result.runs_used < 60 and result.best.parameters
    assert result.resume().runs_used == 60
    assert f"Resuming job {result.job}" in caplog.text
