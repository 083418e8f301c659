"""Tests of the status of a run: its derivation, its effects and the upgrade of journal records without one."""

import functools
import math
import os
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evolab
from evolab.cluster.cluster import open_cluster
from evolab.execution.remote_subprocess import RemoteSubprocessExecutor
from evolab.execution.requests import RunRequest, create_evaluator
from evolab.execution.status import RunStatus
from evolab.execution.subprocess_pool import SubprocessExecutor
from evolab.irace import Rejected, RunFailed, Runner
from evolab.targets.description import TargetDescription
from evolab.targets.program import create_program_evaluator
from evolab.targets.run_log import RunLog
from evolab.targets.run_records import get_run_status
from evolab.tuning.tuning import RunBatch

REQUEST = RunRequest(0, "tuning", 1, {}, 0, 1)
REJECTION_MESSAGE = "The runner rejected the setting with an infinite cost."


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (1.0, RunStatus.SUCCESS),
        (math.nan, RunStatus.ERROR),
        (math.inf, RunStatus.INFEASIBLE),
        ("1", RunStatus.DEFECT),
        (NameError("x"), RunStatus.DEFECT),
        (Rejected("any text"), RunStatus.REJECTED),
        (ValueError(REJECTION_MESSAGE), RunStatus.ERROR),
        (ValueError("killed by signal 15"), RunStatus.ERROR),
    ],
)
def test_function_status_depends_on_type_not_message(result, expected):
    def compute_cost(*_):
        if isinstance(result, Exception):
            raise result
        return result

    assert create_evaluator(compute_cost, [None])(REQUEST).status is expected


@pytest.mark.parametrize(
    ("script", "timeout", "expected"),
    [
        ("echo 1", None, RunStatus.SUCCESS),
        ("exit 15", None, RunStatus.ERROR),
        ("echo Inf", None, RunStatus.REJECTED),
        ("kill -KILL $$", None, RunStatus.CRASHED),
        ("kill -TERM $$", None, RunStatus.TERMINATED),
        ("sleep 600", 0.05, RunStatus.TIMEOUT),
    ],
)
def test_program_status_follows_exit_code_and_cost(tmp_path, script, timeout, expected):
    (program := tmp_path / "target-runner").write_text(script)
    runner = Runner(program, {}, launcher="/bin/sh", timeout=timeout)
    assert create_program_evaluator(runner, ["one"])(REQUEST).status is expected


@pytest.mark.parametrize("error", [Rejected("message"), RunFailed("message", RunStatus.TIMEOUT)])
def test_runner_error_pickled_retains_status(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.status) == (type(error), "message", error.status)


@pytest.mark.parametrize(
    ("fault", "timeout", "expected_status", "expected_error"),
    [
        (lambda *_: os._exit(15), None, RunStatus.CRASHED, "died with EXIT(15)."),
        (lambda *_: signal.raise_signal(signal.SIGTERM), None, RunStatus.TERMINATED, "SIGTERM(-15)."),
        (lambda *_: time.sleep(600), 0.05, RunStatus.TIMEOUT, "time limit of 0.05 s."),
    ],
)
def test_subprocess_fault_sets_status_and_error(fault, timeout, expected_status, expected_error):
    with SubprocessExecutor(functools.partial(create_evaluator, fault, [None]), 1, timeout) as executor:
        ((_, outcome),) = executor([REQUEST])
    assert outcome.status is expected_status and outcome.error.endswith(expected_error)


@pytest.mark.parametrize(("signal_number", "expected_count"), [(signal.SIGTERM, 2), (signal.SIGKILL, 1)])
def test_remote_executor_killed_child_is_retried_once_only_for_sigterm(
    tmp_path, monkeypatch, signal_number, expected_count
):
    def kill_current_process(*_):
        (tmp_path / f"{os.getpid()}.attempt").touch()
        signal.raise_signal(signal_number)

    monkeypatch.setattr("evolab.execution.remote_subprocess._IDLE_SECONDS", 0)
    load_evaluator = functools.partial(create_evaluator, kill_current_process, [None])
    with ThreadPoolExecutor(1) as pool, open_cluster(pool) as cluster:
        list(RemoteSubprocessExecutor(cluster, load_evaluator, None, None, np.zeros(1, np.int64))([REQUEST]))
    assert len(list(tmp_path.glob("*.attempt"))) == expected_count


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"cost": 1.0}, RunStatus.SUCCESS),
        ({"error": "ValueError"}, RunStatus.ERROR),
        ({"error": "NameError", "failure_kind": "defect"}, RunStatus.DEFECT),
        ({"error": "not inf", "failure_kind": "infeasible"}, RunStatus.INFEASIBLE),
        ({"error": REJECTION_MESSAGE, "failure_kind": "infeasible"}, RunStatus.REJECTED),
        ({"error": f"Rejected: {REJECTION_MESSAGE}"}, RunStatus.REJECTED),
        ({"error": REJECTION_MESSAGE, "status": "error"}, RunStatus.ERROR),
    ],
)
def test_run_log_stored_record_without_status_is_upgraded(fields, expected):
    setting = {"x": 0.5}
    record = {"parameters": setting, "problem": "a", "seed": 1, "cost": None, "seconds": 0.0} | fields
    description = TargetDescription(label="target", space=evolab.Space({"x": (0.0, 1.0)}), problems=["a"])
    run_log = RunLog(description, {"0": record}.get)
    batch = RunBatch("tuning", 0, setting, (0,), np.array([[1]]))
    assert run_log.create_requests([batch]) == []
    assert get_run_status(run_log.records[0]) is expected
    assert run_log.is_rejected(setting) == (expected is RunStatus.REJECTED)
