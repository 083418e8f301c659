"""Fits the work clock's weights to this machine's CPU time, and shows how well the current ones track it.

    uv run python benchmarks/portfolio_weights.py

Each member runs alone on problems of many lengths. Each interval of steps gives one equation: the CPU
time equals the counted operations times their weights. Non-negative least squares on the relative error
solves them. The weights are in `evolab/kernels/meter.py`, and each problem's is beside its fitness.
"""

import time

import numpy as np
from scipy.optimize import nnls

from evolab.algorithms.evaluation_cache import EvaluationCache
from evolab.algorithms.member import create_context
from evolab.algorithms.members import MEMBERS
from evolab.algorithms.population import Population, evaluate_genomes
from evolab.kernels.meter import EVALUATION, OPERATION_PICOSECONDS, WorkCounter
from evolab.portfolio.adaptive_scheduler import CHEAP_CACHE_BYTES
from evolab.portfolio.run import POLL_SECONDS, run_portfolio
from evolab.portfolio.settings import PAPER_MEMBERS, PortfolioSettings
from evolab.problems.objective import create_objective
from evolab.problems.options import ProblemOptions
from evolab.problems.registry import FAMILIES, build_problem

PROBLEMS = (
    "trap4:20",
    "trap5:50",
    "htrap:81",
    "trap5:150",
    "nk:200",
    "htrap:243",
    "ising:400",
    "onemax:1000",
)
WEIGHTS = np.array(list(OPERATION_PICOSECONDS.values()))
SECONDS_PER_CASE = 1.0


def create_benchmark_context(problem):
    return create_context(problem, create_objective(problem), WorkCounter(lambda: POLL_SECONDS), [0])


def measure_intervals(name, problem, seconds=SECONDS_PER_CASE):
    """Yield the operation counts and CPU picoseconds of intervals of steps.

    The intervals start short and grow, so that small steps also affect the fit.
    """
    context = create_benchmark_context(problem)
    member, cache, total_seconds = (
        MEMBERS[name].create_member(context),
        EvaluationCache(problem.length, CHEAP_CACHE_BYTES),
        0.0,
    )

    def run_step():
        if name not in PAPER_MEMBERS:
            cache.ensure_capacity()
            if context.evaluator.cache_table is not cache.table:
                context.evaluator = context.evaluator._replace(cache_table=cache.table)
        return member.step()

    while total_seconds < seconds:
        initial_counters, start = context.counters[: len(WEIGHTS)].copy(), time.thread_time()
        while run_step() and time.thread_time() - start < max(0.002, total_seconds / 3):
            pass
        elapsed = time.thread_time() - start
        total_seconds += elapsed
        yield context.counters[: len(WEIGHTS)] - initial_counters, 1e12 * elapsed


def print_evaluation_costs():
    print(f"{'an evaluation':28} measured  charged (ns)")
    for family in FAMILIES:
        for hide in (None, 1) if family.example == "trap5:150" else (None,):
            problem = build_problem(family.example, ProblemOptions(hide=hide))
            context, population = (
                create_benchmark_context(problem),
                Population(problem.length, 100_000, np.zeros),
            )
            population.initialize_genomes(context)
            start = time.thread_time()
            evaluate_genomes(context.evaluator, population.genomes, population.scores)
            measured = 1e9 * (time.thread_time() - start) / population.size
            label = family.example + (" hidden" if hide else "")
            print(f"{label:28} {measured:8.0f} {context.evaluator.evaluation_picoseconds / 1000:8.0f}")


def main():
    for name in MEMBERS:
        run_portfolio(build_problem("onemax:1"), PortfolioSettings(name), 0)  # Compiles.
    print_evaluation_costs()
    cases = {
        (name, problem): list(measure_intervals(name, build_problem(problem)))
        for name in MEMBERS
        for problem in PROBLEMS
    }
    relative = np.array([counts / elapsed for case in cases.values() for counts, elapsed in case])
    unexplained = 1 - relative[:, EVALUATION]
    relative[:, EVALUATION] = 0  # Evaluations are counted in picoseconds already.
    scale = np.maximum(relative.max(axis=0), 1e-300)
    fitted = nnls(relative / scale, unexplained)[0] / scale
    fitted[EVALUATION] = 1
    print(f"\n{'picoseconds':12} {'current':>10} {'fitted':>10}")
    for (operation, current), weight in zip(OPERATION_PICOSECONDS.items(), fitted, strict=True):
        print(f"{operation:12} {current:10,} {weight:10,.0f}")
    print("\nwork time / CPU time: current  fitted")
    for (name, problem), case in cases.items():
        counts, elapsed = (sum(column) for column in zip(*case, strict=True))
        print(f"{name} {problem:16} {counts @ WEIGHTS / elapsed:7.2f} {counts @ fitted / elapsed:7.2f}")


if __name__ == "__main__":
    main()
