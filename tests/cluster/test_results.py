"""Jobs give the same results on a cluster as locally."""

import functools
import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import evolab
from evolab.cluster.cluster import open_cluster
from evolab.cluster.payload_cache import CachedPayload
from evolab.experiments import ga_executor, ga_target, speculative_execution
from evolab.experiments.context import InMemoryContext
from evolab.experiments.payoff import PayoffSpec
from evolab.experiments.portfolio_study import PortfolioStudySpec
from evolab.experiments.race import RaceSpec
from evolab.experiments.review import ReviewSpec
from evolab.experiments.run import RunSpec
from evolab.experiments.solve import SolveSpec
from evolab.experiments.tune import TuneSpec
from evolab.jobs.runner import run_job_to_completion
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.options import ProblemOptions
from evolab.problems.python import build_python_problem
from tests.commands import invoke_json

pytestmark = pytest.mark.slow

SHORT_RUN_FIELDS = {"problems": ["rastrigin", "trap5:30"], "options": ProblemOptions(evaluations=120, hide=1)}
REVAC_SPEC = TuneSpec(**SHORT_RUN_FIELDS, tuner="revac", budget=300)
SPECS = [
    REVAC_SPEC.extend_budget(500),
    TuneSpec(**SHORT_RUN_FIELDS, budget=80),
    ReviewSpec(problems=["onemax:20"], options=ProblemOptions(evaluations=20), tuner="frace", budget=150),
    RaceSpec(**SHORT_RUN_FIELDS, tuners=["revac", "revac-racing"], budget=600, tuning_seeds=2),
    RunSpec(**SHORT_RUN_FIELDS, settings=["generalist", "common-wisdom"], runs=450),
    PayoffSpec(problems=["onemax:20"], options=ProblemOptions(evaluations=50), budget=40, runs=3),
    SolveSpec(
        problem="nk:30", settings=PortfolioSettings("p3,umda", "work", None, 0.002), runs=3, alone=True
    ),
    PortfolioStudySpec(runs=2, clock="work", max_seconds=0.002),
]


def strip_cpu_seconds(data):
    if isinstance(data, dict):
        return {key: strip_cpu_seconds(value) for key, value in data.items() if key != "cpu_seconds"}
    return [strip_cpu_seconds(item) for item in data] if isinstance(data, list | tuple) else data


def forbid_local_runs(monkeypatch):
    monkeypatch.setattr("evolab.experiments.ga_executor.run_ga", None)
    monkeypatch.setattr("evolab.experiments.portfolio_runner.run_portfolio", None)


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.kind)
def test_job_on_cluster_equals_local_result(spec, store, client, monkeypatch):
    local_result = spec.run(InMemoryContext())
    forbid_local_runs(monkeypatch)
    job = run_job_to_completion(store, spec, executor=client)
    assert job.id == spec.id and strip_cpu_seconds(store.get_final_result(job)) == strip_cpu_seconds(
        local_result
    )


def test_detached_job_large_instance_equals_local_result(dask, lab, store, monkeypatch):
    clauses = np.random.default_rng(1).integers(1, 61, (4000, 3)) * [1, -1, 1]
    lab.write_file("f.cnf", "p cnf 60 4000\n" + "".join(f"{a} {b} {c} 0\n" for a, b, c in clauses))
    command_line, task_count = "run f.cnf --evaluations 100 --runs 8", dask.count_executed_tasks()
    job = invoke_json(f"{command_line} --scheduler {dask.address} --detach")["job"]
    remote_result = invoke_json(f"jobs wait {job}")
    assert dask.count_executed_tasks() > task_count
    monkeypatch.setenv("EVOLAB_HOME", str(lab.path / "another"))
    local_result = invoke_json(command_line)
    assert (remote_result["job"], remote_result["runs"]) == (local_result["job"], local_result["runs"])


def test_user_tuning_with_failures_equals_local_result(dask, lab, store):
    lab.write_target("if seed % 23 == 0: raise ValueError(seed)\n    if p['x'] > 0.97: os._exit(3)")
    local_result = lab.run_tuning("low high --budget 60")
    (lab.path / "calls").unlink()
    remote_result = lab.run_tuning(f"low high --budget 60 --scheduler {dask.address}")
    assert remote_result["job"] != local_result["job"] and len(lab.read_calls()) == remote_result["runs_used"]
    local_data, remote_data = (store.get_result(item["job"]) for item in (local_result, remote_result))
    assert local_data == remote_data and local_data["failed_runs"]


def test_scenario_on_cluster_equals_local_result(dask, lab):
    lab.write_file("parameters.txt", 'n "" i (1, 20)')
    lab.write_file("target-runner", '#!/bin/sh\necho "$5.$3"\n')
    (lab.path / "target-runner").chmod(0o755)
    lab.write_file("train", "a\nb")
    lab.write_file("scenario.txt", 'trainInstancesFile = "train"\nmaxExperiments = 40')
    command_line = "tune --scenario scenario.txt --threads 1"
    assert (
        lab.invoke_json(f"{command_line} --scheduler {dask.address}")["best"]
        == lab.invoke_json(command_line)["best"]
    )


def test_solve_python_fitness_is_rebuilt_on_worker(client):
    parent_pid, pattern = os.getpid(), np.arange(30) % 3 == 0

    def fitness(x, is_remote):
        assert (os.getpid() != parent_pid) == is_remote
        return (x == pattern).sum()

    solve = functools.partial(evolab.solve, bits=30, members="umda", clock="work", max_evaluations=300)
    local_result = solve(lambda x: fitness(x, False))
    assert strip_cpu_seconds(solve(lambda x: fitness(x, True), executor=client).summary) == strip_cpu_seconds(
        local_result.summary
    )
    with pytest.raises(TypeError, match="by its address"):
        CachedPayload(build_python_problem(sum, 5))


@pytest.mark.parametrize(
    "executor_class",
    [
        ThreadPoolExecutor,
        functools.partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn")),
    ],
    ids=["threads", "processes"],
)
def test_tune_standard_executor_equals_local_result(executor_class):
    def cost(parameters, problem, seed):
        return abs(parameters["x"] - problem) + parameters["shape"](seed % 7)

    tune = functools.partial(
        evolab.tune, cost, {"x": (0.0, 1.0), "shape": [abs, np.sqrt]}, problems=[0.3], budget=40
    )
    with executor_class(1) as executor:
        assert tune(executor=executor).best == tune().best
        assert executor.submit(abs, -1).result() == 1


def run_on_thread_cluster(spec, threads=2):
    """Run `spec` with a thread pool as its cluster, and return the result and the number of submitted tasks."""
    with ThreadPoolExecutor(threads) as executor, open_cluster(executor) as cluster:
        submitted_tasks, submit = [], executor.submit
        executor.submit = lambda *task: submitted_tasks.append(task) or submit(*task)
        return spec.run(InMemoryContext(cluster=cluster)), len(submitted_tasks)


def test_speculation_short_steps_reduces_task_count(monkeypatch):
    """The mocked clock advances by one millisecond per step."""
    executed_steps, iter_stages = [], speculative_execution.iter_stages
    monkeypatch.setattr(
        speculative_execution,
        "iter_stages",
        lambda stages, target: iter_stages(stages, lambda step: executed_steps.append(1) or target(step)),
    )
    monkeypatch.setattr(
        speculative_execution, "time", SimpleNamespace(monotonic=lambda: len(executed_steps) / 1000)
    )
    local_result = REVAC_SPEC.run(InMemoryContext())
    result, task_count = run_on_thread_cluster(REVAC_SPEC)
    assert result == local_result and task_count < 20
    monkeypatch.setattr(speculative_execution, "TASK_TIME_SLICE_SECONDS", 0.0)
    monkeypatch.setattr(speculative_execution, "_MAX_REPLAY_SHARE", 0.5)
    result, short_slice_task_count = run_on_thread_cluster(REVAC_SPEC)
    assert result == local_result and task_count < short_slice_task_count < 100


def test_speculation_diverged_tuner_preserves_result(monkeypatch):
    def create_diverging_executor(executor, create_tuning, *arguments):
        tuner, task, *_ = create_tuning.args
        return speculative_execution.SpeculativeExecutor(
            executor,
            functools.partial(
                create_tuning.func, tuner, task, [REVAC_SPEC.describe_target().default_setting], []
            ),
            *arguments,
        )

    monkeypatch.setattr(ga_target, "SpeculativeExecutor", create_diverging_executor)
    result, task_count = run_on_thread_cluster(REVAC_SPEC)
    assert result == REVAC_SPEC.run(InMemoryContext()) and task_count > 100


def test_run_small_cells_uses_all_workers(monkeypatch):
    """Each chunk blocks on a barrier until eight are running."""
    barrier, run_ga = threading.Barrier(8, timeout=60), ga_executor.run_ga
    monkeypatch.setattr(ga_executor, "run_ga", lambda *arguments: (barrier.wait(), run_ga(*arguments))[1])
    settings = [f"population_size={size}" for size in range(10, 18)]
    spec = RunSpec(problems=["onemax:20"], options=SHORT_RUN_FIELDS["options"], settings=settings, runs=2)
    assert run_on_thread_cluster(spec, 8)[1] == 8
