"""The portfolio against its baselines and the paper's claims, and what its model builders cost.

    uv run python benchmarks/portfolio.py [--runs 5] [speed] [alone] [first-slice] [growth] [profile]

Times are the CPU time of one thread, compilation excluded.
"""

import collections
import time
from statistics import median
from unittest import mock

import numpy as np
from parts import run_benchmarks

from evolab.algorithms.ecga import MarginalProductModel
from evolab.algorithms.hboa import BayesianNetwork
from evolab.algorithms.member import create_context
from evolab.algorithms.population import Population
from evolab.algorithms.selection import TournamentSelection
from evolab.kernels.compile import Kernel
from evolab.kernels.meter import WorkCounter
from evolab.portfolio.run import POLL_SECONDS, run_portfolio
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.objective import create_objective
from evolab.problems.registry import build_problem

STATED_BASELINES = {
    "onemax:500": ("authors' Java code", 0.33, 20),
    "trap5:50": ("authors' Java code", 5.5, 20),
    "htrap:81": ("authors' Java code", 25.0, 20),
    "trap5:150": ("paper", 4322.0, 200),
    "htrap:243": ("paper", 30783.0, 200),
}
"""Each baseline's source, its seconds (quoted, not measured here), and the target speed-up."""
PUBLISHED_WINNERS = {
    "onemax:500": ("umda", 18_000),
    "trap5:150": ("ecga", 880_000),
    "htrap:243": ("hboa", 3_110_000),
}
"""The member that solves each problem in Table 1, and its evaluations there."""


def solve_problem(name, run_count, members="paper", **settings):
    portfolio_settings = PortfolioSettings(members, **settings)
    return [run_portfolio(build_problem(name), portfolio_settings, seed) for seed in range(run_count)]


def compute_median(results, key):
    return median(result[key] for result in results)


def format_solved_count(results):
    return f"solved {sum(result['solved'] for result in results)} of {len(results)}"


def speed(run_count):
    """The paper's portfolio: median time against the stated baselines, and each member's part."""
    for name, (source, baseline, goal) in STATED_BASELINES.items():
        results = solve_problem(name, run_count)
        seconds = compute_median(results, "cpu_seconds")
        print(
            f"{name}: {format_solved_count(results)}, median {seconds:.4f} s; {source} {baseline:,} s: "
            f"{baseline / seconds:,.0f}x (goal {goal}x)"
        )
        for member in zip(*(result["members"] for result in results), strict=True):
            print_member_summary(member, results)


def print_member_summary(member, results):
    name, evaluations = member[0]["name"], sum(member_result["evaluations"] for member_result in member)
    if evaluations:
        seconds = sum(member_result["cpu_seconds"] for member_result in member)
        print(
            f"  {name}: {sum(result['winner'] == name for result in results)} wins, "
            f"mean best {np.mean([run['best'] for run in member if run['evaluations']]):.1f}, "
            f"{evaluations / len(member):,.0f} evaluations a run "
            f"({evaluations / sum(result['evaluations'] for result in results):.0%}), "
            f"{seconds / sum(result['cpu_seconds'] for result in results):.0%} of the time, "
            f"{1e6 * seconds / evaluations:.2f} µs an evaluation"
        )


def alone(run_count):
    """Each winner of Table 1 alone, against its published evaluations; and ECGA's rival on Trap-5."""
    for name, (member, published) in PUBLISHED_WINNERS.items():
        results = solve_problem(name, run_count, member)
        evaluations, max_evaluations = (
            compute_median(results, "evaluations"),
            max(result["evaluations"] for result in results),
        )
        print(
            f"{member} on {name}: {format_solved_count(results)}, median {evaluations:,.0f} evaluations, "
            f"{evaluations / published:.2f} of the published (most {max_evaluations:,}), "
            f"{compute_median(results, 'cpu_seconds'):.4f} s"
        )
    results = solve_problem("trap5:150", run_count, "hboa")
    print(
        f"hboa on trap5:150: {format_solved_count(results)}, "
        f"median {compute_median(results, 'evaluations'):,.0f} evaluations, "
        f"{compute_median(results, 'cpu_seconds'):.4f} s"
    )


def first_slice(_):
    """The claim that a longer first slice removes the waste on OneMax, in 30 runs for each slice."""
    for seconds in (0.001, 0.002, 0.004, 0.005, 0.008, 0.016, 1.0, None):
        results = solve_problem("onemax:500", 30, first_slice=seconds)
        other_seconds = [sum(member["cpu_seconds"] for member in result["members"][1:]) for result in results]
        total = sum(result["cpu_seconds"] for result in results)
        print(
            f"first slice {seconds or 'adaptive':>8}: only UMDA ran in {other_seconds.count(0):2} of 30, "
            f"the others had {sum(other_seconds) / total:4.0%} of the time, mean {1000 * total / 30:5.1f} ms"
        )


def measure_fit_seconds(model_class, length, size):
    """Return the CPU seconds to fit one model to parents selected from a random Trap-5 population."""
    problem = build_problem(f"trap5:{length}")
    context = create_context(problem, create_objective(problem), WorkCounter(lambda: POLL_SECONDS), [0])
    population, model = Population(length, size, np.zeros), model_class(context, size, np.zeros)
    population.initialize_genomes(context)
    parents, times = TournamentSelection(context, size, np.zeros).select_parents(population), []
    for _ in range(3):
        start = time.thread_time()
        model.fit(parents)
        times.append(time.thread_time() - start)
    return min(times)


def growth(_):
    """Milliseconds for one model, by length (rows) and population (columns), and the fitted powers."""
    lengths, sizes = (60, 120, 240, 480, 960), (1000, 4000, 16_000, 64_000)
    for name, model_class in (("ecga", MarginalProductModel), ("hboa", BayesianNetwork)):
        table = np.array(
            [[measure_fit_seconds(model_class, length, size) for size in sizes] for length in lengths]
        )
        print(f"{name:6}" + "".join(f"{size:10,}" for size in sizes))
        for length, row in zip(lengths, table, strict=True):
            print(f"{length:6}" + "".join(f"{1000 * seconds:10.2f}" for seconds in row))
        length_exponent = np.polyfit(np.log(lengths), np.log(table), 1)[0].mean()
        size_exponent = np.polyfit(np.log(sizes), np.log(table.T), 1)[0].mean()
        print(f"  grows as length^{length_exponent:.2f} × population^{size_exponent:.2f}")


def profile(_):
    """Where each winner's time goes, kernel by kernel."""
    kernel_seconds = collections.Counter()

    def call_timed(kernel, *arguments):
        start = time.thread_time()
        try:
            return kernel.dispatcher(*arguments)
        finally:
            kernel_seconds[kernel.__name__] += time.thread_time() - start

    for name, (member, _) in PUBLISHED_WINNERS.items():
        solve_problem(name, 1, member, max_evaluations=1)
        kernel_seconds.clear()
        with mock.patch.object(Kernel, "__call__", call_timed):
            total = solve_problem(name, 1, member)[0]["cpu_seconds"]
        kernel_seconds["Python"] = total - kernel_seconds.total()
        shares = (
            f"{kernel_name} {seconds / total:.0%}" for kernel_name, seconds in kernel_seconds.most_common(6)
        )
        print(f"{member} on {name}: {', '.join(shares)}")


def main():
    run_benchmarks(__doc__, (speed, alone, first_slice, growth, profile), default_run_count=5)


if __name__ == "__main__":
    main()
