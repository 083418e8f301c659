"""The payoff comparison between the genetic algorithm and the portfolio, and standalone member runs."""

import numpy as np

from evolab.algorithms.ga import run_ga
from evolab.algorithms.ga_setting import GaSetting
from evolab.algorithms.members import MEMBERS
from evolab.experiments.context import InMemoryContext
from evolab.experiments.payoff import PayoffSpec
from evolab.experiments.solve import SolveSpec
from evolab.portfolio.run import run_portfolio
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import build_problem

OPTIONS = ProblemOptions(dimensions=3, gene_bits=10, evaluations=200)
SPEC = PayoffSpec(problems=["rastrigin"], options=OPTIONS, budget=100, runs=6)


def test_payoff_run_lengths_match_direct_runs():
    result, problem = SPEC.run(InMemoryContext()), build_problem("rastrigin", OPTIONS)
    problem_result = result["problems"]["rastrigin"]
    median_target, optimum = problem_result["targets"]
    assert median_target["value"] > optimum["value"] == problem.optimum
    assert list(median_target["evaluations"]) == ["portfolio", *MEMBERS, "common-wisdom", "tuned"]
    curves = run_ga(
        problem, GaSetting(**problem_result["tuning"]["parameters"]), result["seeds"], range(1, 4001)
    ).curves
    assert any(median_target["evaluations"]["tuned"])
    for curve, length in zip(curves, median_target["evaluations"]["tuned"], strict=True):
        exact_lengths = 1 + np.flatnonzero(curve <= median_target["value"])
        assert (
            exact_lengths[0] <= length <= 1.01 * exact_lengths[0] + 1
            if len(exact_lengths)
            else length is None
        )
    settings = PortfolioSettings(clock="work", max_evaluations=4000)
    runs = [run_portfolio(problem, settings, seed) for seed in result["seeds"]]
    assert optimum["evaluations"]["portfolio"] == [
        run["evaluations"] if run["solved"] else None for run in runs
    ]


def test_payoff_resumed_on_more_threads_gives_same_result():
    first_context, resumed_context, journal = InMemoryContext(), InMemoryContext(3), {}
    first_context.append_record = journal.__setitem__
    result = SPEC.run(first_context)
    resumed_context.get_record = dict(list(journal.items())[:4]).get
    assert SPEC.run(resumed_context) == result


def test_standalone_winner_paper_portfolio_repeats_evaluation_count():
    spec = SolveSpec(problem="trap5:50", settings=PortfolioSettings("paper", "work"), runs=2, alone=True)
    result = spec.run(InMemoryContext())
    for index, run in enumerate(result["runs"]):
        winner = next(member for member in run["members"] if member["name"] == run["winner"])
        standalone_run = result["alone"]["members"][run["winner"]][index]
        assert (standalone_run["stop"], standalone_run["evaluations"]) == ("optimum", winner["evaluations"])
    assert {run["stop"] for run in result["alone"]["members"]["umda"]} == {"seconds"}
