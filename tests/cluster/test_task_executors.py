"""Tests of the `TaskExecutor` contract, and of the portfolio runner's requests on a cluster."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evolab.cluster.cluster import ClusterTaskExecutor, open_cluster
from evolab.errors import EvolabError
from evolab.execution.remote_subprocess import RemoteSubprocessExecutor
from evolab.execution.subprocess_pool import SubprocessExecutor
from evolab.experiments import portfolio_runner
from evolab.experiments.context import InMemoryContext
from evolab.experiments.user_problem import UserFitness
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.registry import build_problem

pytestmark = pytest.mark.slow


@pytest.fixture
def thread_cluster(monkeypatch):
    monkeypatch.setattr("evolab.execution.remote_subprocess._IDLE_SECONDS", 1)
    with ThreadPoolExecutor(1) as pool, open_cluster(pool) as cluster:
        yield cluster


@pytest.mark.parametrize("kind", ["subprocess", "cluster", "remote subprocess"])
def test_task_executor_equal_requests_and_nested_call_get_one_response_each(kind, thread_cluster):
    cancel_flag = np.zeros(1, np.int64)
    with contextlib.ExitStack() as exit_stack:
        if kind == "subprocess":
            executor = exit_stack.enter_context(SubprocessExecutor(lambda: str.upper, 2))
        elif kind == "cluster":
            executor = ClusterTaskExecutor(thread_cluster, lambda text, _: text.upper(), cancel_flag)
        else:
            executor = RemoteSubprocessExecutor(thread_cluster, lambda: str.upper, None, None, cancel_flag)
        pairs = []
        for pair in executor(["a", "b", "a"]):
            pairs.append(pair)
            assert list(executor(["c"])) == [("c", "C")]
    assert sorted(pairs) == [("a", "A"), ("a", "A"), ("b", "B")]


def test_portfolio_runner_on_cluster_returns_results_and_raises_child_failures(thread_cluster):
    def run_user_fitness(problem, settings, seed, observe):
        observe({"partial": seed})
        if seed == 3:
            os._exit(3)
        return {"best": 6 / seed}

    class StubFitness(UserFitness):
        def build_problem(self):
            """Replace the portfolio in the child process, so that it needs no kernels."""
            portfolio_runner.run_user_fitness = run_user_fitness
            portfolio_runner.evaluate_solution = lambda _, solution, *__: 1 / solution.count("1")

    context, settings = InMemoryContext(cluster=thread_cluster), PortfolioSettings()
    runner = portfolio_runner.PortfolioRunner(context, None, StubFitness("stub", None, 2))
    finished_runs, partial_runs = {}, {}
    assert runner.evaluate_solution("11", None) == 0.5
    with pytest.raises(EvolabError, match="ZeroDivisionError"):
        runner.evaluate_solution("00", None)
    with pytest.raises(EvolabError, match="ZeroDivisionError"):
        runner.run(settings, [2, 1, 0], finished_runs.__setitem__, partial_runs.__setitem__)
    assert finished_runs == {0: {"best": 3}, 1: {"best": 6}} and partial_runs == {2: {"partial": 0}}
    with pytest.raises(EvolabError, match=r"A run on stub failed\. Its process died with EXIT\(3\)"):
        runner.run(settings, [3], finished_runs.__setitem__)


@pytest.mark.parametrize("use_cluster", [False, True])
def test_portfolio_runner_builtin_problem_runs_each_seed(use_cluster, thread_cluster, monkeypatch):
    def run_portfolio(problem, settings, seed, **_):
        return {"best": problem.length + seed}

    monkeypatch.setattr(portfolio_runner, "run_portfolio", run_portfolio)
    context, runs = InMemoryContext(2, thread_cluster if use_cluster else None), {}
    runner = portfolio_runner.PortfolioRunner(context, build_problem("onemax:20"))
    runner.run(PortfolioSettings(), [5, 7, 5], runs.__setitem__)
    assert runs == {0: {"best": 25}, 1: {"best": 27}, 2: {"best": 25}}
