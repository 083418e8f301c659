"""The default portfolio beside the `gomea` library, and beside its own members.

    uv run --group bench python benchmarks/portfolio_peers.py [--runs 15] [compiled] [callback] [members] ...

Everything runs on one thread. Times are CPU time, compilation excluded. A run that misses the optimum counts
as infinitely long in a median. The default's rule was chosen on the problems and seeds of the part `rule`, which
no other part uses, apart from two sizes of the hierarchical traps.
"""

import dataclasses
import functools
import itertools
import math
import time
import tracemalloc
from statistics import geometric_mean, median
from typing import NamedTuple
from unittest import mock

import gomea
from parts import run_benchmarks
from portfolio_callbacks import build_callback
from scipy.stats import mannwhitneyu

from evolab.algorithms.evaluation_cache import EMPTY_TABLE, EvaluationCache
from evolab.algorithms.evaluator import HIDING_NANOSECONDS_PER_BIT
from evolab.algorithms.gi_gomea import INITIAL_POPULATION_SIZE
from evolab.algorithms.members import MEMBERS
from evolab.portfolio import adaptive_scheduler
from evolab.portfolio.run import run_portfolio
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.options import ProblemOptions
from evolab.problems.python import build_python_problem
from evolab.problems.registry import build_problem

SMALL_PROBLEMS = (
    "onemax:100",
    "trap5:50",
    "htrap:81",
    "leadingones:50",
    "hiff:64",
    "htrap2:81",
    "nk:25",
    "ising:100",
)
LARGE_PROBLEMS = (
    "onemax:500",
    "trap5:150",
    "htrap:243",
    "leadingones:150",
    "hiff:256",
    "htrap2:243",
    "nk:50",
    "ising:256",
)
TRAINING_PROBLEMS = (
    "trap4:200",
    "trap7:105",
    "hiff:128",
    "htrap:27",
    "htrap:81",
    "htrap2:243",
    "nk:30",
    "rastrigin",
)
STATED_P3_SECONDS = {"onemax:500": 0.00024, "trap5:150": 0.029}
"""Goldman's C++ P3, which did not solve htrap:243 in 10 s. These are stated here, not measured here."""
BUILT_INTO_GOMEA = {
    "onemax:500": lambda: gomea.fitness.OneMaxFunction(500),
    "trap5:150": lambda: gomea.fitness.DeceptiveTrapFunctionBBO(150, 5),
    "htrap:243": lambda: gomea.fitness.HierarchicalDeceptiveTrapFunctionBBO(243, 3),
    "hiff:256": lambda: gomea.fitness.HierarchicalIfAndOnlyIfFunctionBBO(256),
}
"""The library's OneMax is grey-box: a small change costs, and counts as, a fraction of an evaluation."""
MAX_EVALUATIONS = 3_000_000
PILOT_SEEDS = (101, 102, 103)
TRAINING_SEEDS = range(1000, 1015)


class Run(NamedTuple):
    solved: bool
    seconds: float
    evaluations: float


class Runs(list):
    def compute_median(self, measure):
        return median(getattr(run, measure) if run.solved else math.inf for run in self)

    def __str__(self):
        return (
            f"{sum(run.solved for run in self):2}/{len(self)} {self.compute_median('seconds'):9.5f} s "
            f"{self.compute_median('evaluations'):9,.0f} evaluations"
        )


class Configuration(NamedTuple):
    gene_invariant: bool
    measure: str
    initial_size: int = 2

    def __str__(self):
        return (
            "GI " * self.gene_invariant
            + self.measure
            + " filtered" * (self.measure == "NMI")
            + f" {self.initial_size}"
        )


CONFIGURATIONS = [Configuration(*fields) for fields in itertools.product((False, True), ("MI", "NMI"))]
CONFIGURATIONS += [Configuration(True, measure, INITIAL_POPULATION_SIZE) for measure in ("MI", "NMI")]
"""The library also gets the initial population size that improved evolab's gene-invariant GOMEA."""


@functools.cache
def compute_target(name):
    """Return a value just below the optimum, or for a spin glass the best of three long runs."""
    problem = build_problem(name)
    if problem.optimum is not None:
        return problem.optimum - 1e-9
    return max(run_portfolio(problem, PortfolioSettings(max_seconds=1), seed)["best"] for seed in PILOT_SEEDS)


def run_evolab(problem, seeds, members="default", whole_call=False, **settings):
    portfolio_settings, runs = PortfolioSettings(members, **settings), Runs()
    run_portfolio(problem, dataclasses.replace(portfolio_settings, max_evaluations=1), 0)
    for seed in seeds:
        start = time.thread_time()
        result = run_portfolio(problem, portfolio_settings, seed)
        seconds = time.thread_time() - start if whole_call else result["cpu_seconds"]
        runs.append(Run(result["stop"] in ("optimum", "target"), seconds, result["evaluations"]))
    return runs


def run_gomea(name, make_fitness, configuration, seed, max_evaluations):
    """Run the `gomea` library once.

    Only evaluations are limited: its time limit is wall time, which depends on load.
    """
    fitness, start = make_fitness(), time.thread_time()
    # The library holds no reference to `tree` or `fitness`, and `solver` owns its statistics.
    tree = gomea.linkage.LinkageTree(configuration.measure, filtered=configuration.measure == "NMI")
    solver = gomea.DiscreteGOMEA(
        fitness=fitness,
        linkage_model=tree,
        gene_invariant=configuration.gene_invariant,
        base_population_size=configuration.initial_size,
        max_number_of_evaluations=max_evaluations,
        random_seed=seed,
    )
    result = solver.run()
    seconds = time.thread_time() - start
    return Run(result["best_obj_val"][-1] >= compute_target(name), seconds, result["evaluations"][-1])


def run_pilot(name, make_fitness, limit):
    """Return each configuration's runs on three seeds, doubling `limit` until one solves most of them."""
    runs_by_configuration = {configuration: {} for configuration in CONFIGURATIONS}
    while True:
        for configuration, runs in runs_by_configuration.items():
            failure_count = 0
            for seed in PILOT_SEEDS:
                if failure_count < 2 and not (seed in runs and runs[seed].solved):
                    runs[seed] = run_gomea(name, make_fitness, configuration, seed, limit)
                    failure_count += not runs[seed].solved
        trials = {configuration: Runs(runs.values()) for configuration, runs in runs_by_configuration.items()}
        if limit >= MAX_EVALUATIONS or any(
            runs.compute_median("seconds") < math.inf for runs in trials.values()
        ):
            return trials
        limit *= 2


def compare_with_gomea(name, evolab_runs, make_fitness, first_limit):
    """Run the library's configurations with the least time and fewest evaluations in the pilot.

    Return the ratios of its best median seconds and evaluations to those of `evolab_runs`.
    """
    trials, measures = run_pilot(name, make_fitness, first_limit), ("seconds", "evaluations")
    best = dict.fromkeys(
        min(trials, key=lambda configuration: trials[configuration].compute_median(measure))
        for measure in measures
    )
    print(f"{name:16} evolab                   {evolab_runs}")
    for configuration in best:
        best[configuration] = Runs(
            run_gomea(name, make_fitness, configuration, seed + 1, MAX_EVALUATIONS)
            for seed in range(len(evolab_runs))
        )
        print(f"{'':16} gomea {configuration!s:18} {best[configuration]}")
    ratios = [
        min(runs.compute_median(measure) for runs in best.values()) / evolab_runs.compute_median(measure)
        for measure in measures
    ]
    print(f"{'':16} {ratios[0]:.2f}x in time, {ratios[1]:.2f}x in evaluations", flush=True)
    return ratios


def compiled(run_count):
    """Compiled fitness on both sides. Both are timed over the whole call."""
    for name, make_fitness in BUILT_INTO_GOMEA.items():
        problem = build_problem(name)
        runs = run_evolab(problem, range(run_count), whole_call=True, max_evaluations=MAX_EVALUATIONS)
        compare_with_gomea(name, runs, make_fitness, 1_000_000)
        if stated := STATED_P3_SECONDS.get(name):
            seconds = run_evolab(problem, range(run_count)).compute_median("seconds")
            print(
                f"{'':16} the C++ P3's stated {stated} s is {stated / seconds:.2f}x the run's own clock, "
                f"{seconds:.5f} s, and {stated / runs.compute_median('seconds'):.2f}x the whole call"
            )


def callback(run_count):
    """One NumPy function for both, timed over the whole call."""
    ratios = {}
    for name in itertools.chain(*zip(SMALL_PROBLEMS, LARGE_PROBLEMS, strict=True)):
        function, length = build_callback(name), build_problem(name).length

        class Fitness(gomea.fitness.BBOFitnessFunctionDiscrete):
            def objective_function(self, _, bits, function=function):
                return function(bits)

        limits = {"target": compute_target(name), "max_evaluations": MAX_EVALUATIONS}
        runs = run_evolab(build_python_problem(function, length), range(run_count), whole_call=True, **limits)
        make_fitness = functools.partial(Fitness, length, value_to_reach=compute_target(name))
        first_limit = int(3 * min(runs.compute_median("evaluations"), MAX_EVALUATIONS))
        ratios[name] = compare_with_gomea(name, runs, make_fitness, first_limit)
    print_geometric_means("all", ratios.values())
    print_geometric_means("all but OneMax", [ratio for name, ratio in ratios.items() if "onemax" not in name])


def print_geometric_means(label, ratios):
    seconds, evaluations = map(geometric_mean, zip(*ratios, strict=True))
    print(f"geometric mean of {label}: {seconds:.2f}x in time, {evaluations:.2f}x in evaluations")


def members(run_count):
    """The default over its best member alone, with compiled fitness. Members get thrice the default's median."""
    ratios = []
    for name in (*SMALL_PROBLEMS, *LARGE_PROBLEMS, "ackley", "griewank"):
        problem = build_problem(name)
        target = compute_target(name) if problem.optimum is None else None
        default = run_evolab(problem, range(run_count), target=target, max_seconds=10)
        limit = max(0.02, 3 * default.compute_median("seconds"))
        single_member_runs = {
            member: run_evolab(problem, range(run_count), member, target=target, max_seconds=limit)
            for member in MEMBERS
        }
        print(f"{name:16} default       {default}")
        ratios.append([])
        for measure in ("seconds", "evaluations"):
            best = min(
                single_member_runs, key=lambda member: single_member_runs[member].compute_median(measure)
            )
            ratios[-1].append(
                default.compute_median(measure) / single_member_runs[best].compute_median(measure)
            )
            print(
                f"{'':16} {best:13} {single_member_runs[best]}: {ratios[-1][-1]:.2f}x its {measure}",
                flush=True,
            )
    print_geometric_means("all", ratios)


def hidden(run_count):
    """The default's evaluations on each problem, plain and then shuffled and inverted, on four times the seeds."""
    for name in LARGE_PROBLEMS:
        settings = {"clock": "work", "target": compute_target(name), "max_seconds": 10}
        problem = build_problem(name)
        # Hiding takes time, which would shift the members' shares of the evaluations: charge both alike.
        charged = problem.nanoseconds_per_bit + HIDING_NANOSECONDS_PER_BIT
        pair = (
            dataclasses.replace(problem, nanoseconds_per_bit=charged),
            build_problem(name, ProblemOptions(hide=1)),
        )
        plain, masked = (run_evolab(variant, range(4 * run_count), **settings) for variant in pair)
        test = mannwhitneyu(*([run.evaluations for run in runs] for runs in (plain, masked)))
        print(f"{name:16} {plain} | {masked} | Mann-Whitney p = {test.pvalue:.2f}", flush=True)


def long_strings(run_count):
    """The default on long strings, and the most memory that one more run allocates."""
    for name in ("onemax:100000", "trap5:2000"):
        problem = build_problem(name)
        runs = run_evolab(problem, range(run_count), max_seconds=60)
        tracemalloc.start()
        result = run_portfolio(problem, PortfolioSettings(max_seconds=60), 0)
        print(f"{name:16} {runs}, {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MB")
        tracemalloc.stop()
        print(
            *(f"  {member['name']}: {member['note']}" for member in result["members"] if member["note"]),
            sep="\n",
        )


def rule(_):
    """Evaluations under other rules, over those under the default, when an evaluation costs 10 µs of work."""

    def measure_evaluations(name):
        problem = build_problem(name, ProblemOptions(instance=1))
        expensive_problem = dataclasses.replace(problem, nanoseconds_per_bit=10_000 / problem.length)
        runs = run_evolab(expensive_problem, TRAINING_SEEDS, clock="work", max_evaluations=MAX_EVALUATIONS)
        return geometric_mean(run.evaluations for run in runs)

    def disable_cache(cache):
        cache.table = EMPTY_TABLE

    ablations = {
        "fixed shares": mock.patch.multiple(adaptive_scheduler, IMPROVING_FACTOR=1, STAGNATION_FACTOR=1),
        "fixed and equal shares": mock.patch.multiple(
            adaptive_scheduler, IMPROVING_FACTOR=1, STAGNATION_FACTOR=1, WEIGHT_WITHOUT_LINKAGE=1
        ),
        "nothing remembered": mock.patch.multiple(
            EvaluationCache, ensure_capacity=disable_cache, is_exhaustive=False
        ),
        "no optima handed on": mock.patch(
            "evolab.algorithms.hill_climber.HillClimber.step", _climb_without_sharing
        ),
    }
    baseline_counts = list(map(measure_evaluations, TRAINING_PROBLEMS))
    print(f"{'':24}{' '.join(TRAINING_PROBLEMS)}")
    for label, patch in ablations.items():
        with patch:
            ratios = [
                measure_evaluations(name) / baseline
                for name, baseline in zip(TRAINING_PROBLEMS, baseline_counts, strict=True)
            ]
        cells = (f"{ratio:{len(name)}.2f}" for name, ratio in zip(TRAINING_PROBLEMS, ratios, strict=True))
        print(f"{label:24}{' '.join(cells)}  geometric mean {geometric_mean(ratios):.2f}", flush=True)


def _climb_without_sharing(climber):
    climber.find_local_optimum()
    return True


def main():
    run_benchmarks(__doc__, (compiled, callback, members, hidden, long_strings, rule), default_run_count=15)


if __name__ == "__main__":
    main()
