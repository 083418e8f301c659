"""Benchmark of each tuner's CPU overhead per run of a trivial target, including child processes.

python benchmarks/run_cost.py [PART]... [--runs N]

Each peer uses its cheapest configuration: no log, no files, and a target in its own language and process. Start-up
and imports are excluded, except for the command, which is timed whole. Optuna needs `uv sync --group tuners`; irace
needs R, as `Rscript` or in RSCRIPT.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from parts import run_benchmarks

PARAMETERS = 'x "" r (0, 1)\ny "" r (0, 1)\nn "" i (1, 100)\nmode "" c (a, b, c)\n'
TARGET = """
def cost(p, problem, seed):
    noise = seed * 7919 % 1000 / 10000
    return (p["x"] - 0.3) ** 2 + (p["y"] - 0.6) ** 2 + abs(p["n"] - 40) / 100 + (p["mode"] != "b") / 10 + noise
"""
IRACE = """
suppressMessages(library(irace))
args <- commandArgs(TRUE)
runs <- 0
cost <- function(experiment, scenario) {
  p <- experiment$configuration
  runs <<- runs + 1
  noise <- (experiment$seed * 7919) %% 1000 / 10000
  list(cost = (p$x - 0.3)^2 + (p$y - 0.6)^2 + abs(p$n - 40) / 100 + (p$mode != "b") / 10 + noise)
}
scenario <- list(parameters = readParameters(args[1]), maxExperiments = as.integer(args[2]), testType = args[3],
                 instances = 1, seed = 1, targetRunner = if (length(args) > 3) args[4] else cost,
                 logFile = "", quiet = TRUE)
start <- sum(proc.time()[-3])
invisible(irace(scenario))
cat(sum(proc.time()[-3]) - start, if (runs) runs else args[2])
"""
RUNNER = """
import sys
seed, _, x, y, n, mode = sys.argv[3:]
print(cost({"x": float(x), "y": float(y), "n": int(n), "mode": mode}, None, int(seed)))
"""
OPTUNA_TIMEOUT_SECONDS = 90


def evolab(runs):
    """evolab.tune, in the calling thread"""
    _measure_evolab(runs)


def evolab_frace(runs):
    """evolab.tune with irace's method, iterated F-race, in the calling thread"""
    _measure_evolab(runs, tuner="frace")


def evolab_processes(runs):
    """evolab.tune, with its runs in a child process"""
    _measure_evolab(runs, processes=1)


def evolab_command(runs):
    """evolab tune --target, from start to end: a child process, and every run kept on disk"""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "target.py").write_text(TARGET)
        Path(directory, "parameters.txt").write_text(PARAMETERS)
        command_line = (
            f"-m evolab tune --target target.py:cost --parameters parameters.txt --threads 1 --budget {runs}"
        )
        start_time, environment = _get_cpu_seconds(), {"EVOLAB_HOME": directory}
        subprocess.run(
            [sys.executable, *command_line.split()],
            cwd=directory,
            env=os.environ | environment,
            check=True,
            capture_output=True,
        )
        _print_overhead(_get_cpu_seconds() - start_time, runs)


def irace(runs):
    """irace, with its target as an R function, under each of its two tests"""
    for test in ("F-test", "t-test"):
        _measure_irace(runs, test)


def irace_python(runs):
    """irace, with the Python target as its target-runner. It starts a bare Python for each run"""
    _measure_irace(min(runs, 1_000), "F-test", "./runner")


def optuna(runs):
    """Optuna's TPE, in memory, with a trial for each run. Its trials get dearer, so a cut-off flatters it"""
    import optuna

    def objective(trial):
        values = {name: trial.suggest_float(name, 0, 1) for name in "xy"}
        values |= {
            "n": trial.suggest_int("n", 1, 100),
            "mode": trial.suggest_categorical("mode", tuple("abc")),
        }
        if time.process_time() > start_time + OPTUNA_TIMEOUT_SECONDS:
            study.stop()
        return cost(values, None, trial.number)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    cost, study = _load_cost_function(), optuna.create_study(sampler=optuna.samplers.TPESampler(seed=1))
    start_time = time.process_time()
    study.optimize(objective, n_trials=runs)
    _print_overhead(time.process_time() - start_time, len(study.get_trials(deepcopy=False)))


def _measure_irace(runs, test, *runner):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "cost.R").write_text(IRACE)
        Path(directory, "parameters.txt").write_text(PARAMETERS)
        Path(directory, "runner").write_text(f"#!{sys.executable} -IS{TARGET}{RUNNER}")
        Path(directory, "runner").chmod(0o755)
        command = [os.environ.get("RSCRIPT", "Rscript"), "cost.R", "parameters.txt", str(runs), test, *runner]
        seconds, completed_run_count = subprocess.check_output(command, cwd=directory, text=True).split()
        _print_overhead(float(seconds), int(completed_run_count), test)


def _measure_evolab(runs, **options):
    from evolab import tune

    space = {"x": (0.0, 1.0), "y": (0.0, 1.0), "n": (1, 100), "mode": ["a", "b", "c"]}
    tune(_load_cost_function(), space, budget=100, **options)
    start_time = _get_cpu_seconds()
    completed_run_count = tune(_load_cost_function(), space, budget=runs, seed=1, **options).runs_used
    _print_overhead(_get_cpu_seconds() - start_time, completed_run_count)


def _load_cost_function():
    exec(TARGET, namespace := {})
    return namespace["cost"]


def _get_cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _print_overhead(seconds, runs, variant=""):
    print(f"{1000 * seconds / runs:.3f} ms a run, over {runs:,} runs {variant}".rstrip())


if __name__ == "__main__":
    run_benchmarks(
        __doc__,
        [evolab, evolab_frace, evolab_processes, evolab_command, irace, irace_python, optuna],
        default_run_count=1_000,
    )
