"""Every command and Python call, at a usual size and at ten times that, as whole processes.

    uv run python -m benchmarks.sizes [start] [run] [tune] [target] [solve] [compare] [python] [first-run]

`growth` is what a unit of work costs in the large job over what it costs in the usual one, with the start of the
process included. Above 1, the cost grows faster than the job. Each job has a new data directory, and `again` asks for
it once it is done. Kernels are compiled first, except in `first-run`, which has an empty cache.

It needs Linux or macOS, which report an ended process's CPU time and peak memory.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.parts import run_benchmarks

TIMEOUT_SECONDS = 90
FIRST_RESULT_SECONDS = 30
TARGET = """
def cost(parameters, problem, seed):
    return sum((value - 0.3) ** 2 for value in parameters.values()) + seed % 101 / 1000
"""


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:6.2f} {self.cpu_seconds:6.2f} {self.megabytes:5.0f}"


def measure_process(arguments, directory, **environment):
    """Run `python` with `arguments`, and return its resource usage and output.

    This process must stay small, because a child's peak RSS starts from its parent's.
    """
    start_time = time.perf_counter()
    with (directory / "out").open("w") as output, (directory / "errors").open("w") as errors:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=directory,
            env=os.environ | {"EVOLAB_HOME": str(directory / "home")} | environment,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        )
    timeout_timer = threading.Timer(TIMEOUT_SECONDS, os.killpg, [process.pid, signal.SIGKILL])
    timeout_timer.start()
    try:
        _, process.returncode, usage = os.wait4(process.pid, 0)
    except KeyboardInterrupt:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    finally:
        timeout_timer.cancel()
    seconds = time.perf_counter() - start_time
    if seconds >= TIMEOUT_SECONDS:
        print(f"The next was stopped after {TIMEOUT_SECONDS} s, unfinished.")
    elif process.returncode:
        sys.exit(f"{' '.join(arguments)[:200]} failed: {(directory / 'errors').read_text()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Measurement(seconds, usage.ru_utime + usage.ru_stime, megabytes, (directory / "out").read_text())


def build_evolab_arguments(line):
    return ["-m", "evolab", *line.split()]


def measure_scaling(label, unit, base_size, build_arguments, *, follow_ups=()):
    """Measure and print a command at `base_size` and at ten times that.

    `build_arguments(size, directory)` returns its arguments. Each of `follow_ups` is `again` or options for `jobs
    show`, measured on the finished job.
    """
    sizes, rows = (base_size, 10 * base_size), {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            line = build_arguments(size, directory := Path(name))
            rows.setdefault(label, []).append(first := measure_process(line, directory))
            for follow_up in follow_ups:
                job = first.output.rpartition("\nJob ")[2].partition(",")[0]
                follow_up_arguments = (
                    line if follow_up == "again" else build_evolab_arguments(f"jobs show {job} {follow_up}")
                )
                rows.setdefault(f"  {follow_up.split()[0]}", []).append(
                    measure_process(follow_up_arguments, directory)
                )
    for title, (small, large) in rows.items():
        unit_costs = [1e3 * cost.cpu_seconds / size for cost, size in zip((small, large), sizes, strict=True)]
        amount = f"{sizes[1]:,} {unit}" if title == label else ""
        print(
            f"{title:<26}{small}  {large}  {unit_costs[0]:8.3g} {unit_costs[1]:8.3g} "
            f"{unit_costs[1] / unit_costs[0]:6.2f}  {amount}",
            flush=True,
        )


def print_heading(*warmup_commands):
    """Run `warmup_commands` to compile the kernels, then print the table header."""
    with tempfile.TemporaryDirectory() as directory:
        for line in warmup_commands:
            measure_process(build_evolab_arguments(line), Path(directory))
    columns = f"{'s':>6} {'CPU s':>6} {'MB':>5}"
    print(f"{'':<26}{'usual':^19}  {'large':^19}  {'CPU ms a unit':>17}")
    print(f"{'':<26}{columns}  {columns}  {'usual':>8} {'large':>8} growth  the large size")


def parametrize_by_size(line):
    """Return an argument builder that substitutes the size for {} in `line`."""
    return lambda size, _: build_evolab_arguments(line.format(size))


def parametrize_by_problem_count(line):
    return lambda count, _: build_evolab_arguments(
        line.format(" ".join(f"onemax:{100 + index}" for index in range(count)))
    )


def write_target(directory, parameters):
    (directory / "target.py").write_text(TARGET)
    (directory / "parameters.txt").write_text(
        "".join(f'x{index} "" r (0, 1)\n' for index in range(parameters))
    )


ALL_FOLLOW_UPS = ("again", "--json", "--csv runs.csv", "--html report.html")


def start(_):
    """What the least of commands costs: seconds, CPU seconds and MB"""
    with tempfile.TemporaryDirectory() as name:
        write_target(directory := Path(name), 50)
        measure_process(evaluation := build_evolab_arguments(f"evaluate onemax:5000 {'1' * 5000}"), directory)
        for label, line in {
            "import evolab": ["-c", "import evolab"],
            "--help": build_evolab_arguments("--help"),
            "jobs": build_evolab_arguments("jobs"),
            "space, 50 parameters": build_evolab_arguments("space parameters.txt"),
            "evaluate, 5,000 bits": evaluation,
        }.items():
            print(f"{label:<26}{measure_process(line, directory)}")


def run(_):
    """`evolab run`"""
    print_heading("run rastrigin onemax:100 --runs 1")
    setting_options = "--setting common-wisdom --setting generalist"
    measure_scaling("rastrigin", "dimensions", 10, parametrize_by_size("run rastrigin --dimensions {}"))
    measure_scaling("onemax", "bits", 500, parametrize_by_size("run onemax:{}"))
    measure_scaling(
        "many runs",
        "runs",
        10_000,
        parametrize_by_size("run sphere --evaluations 300 --runs {}"),
        follow_ups=ALL_FOLLOW_UPS,
    )
    measure_scaling(
        "many problems",
        "problems",
        20,
        parametrize_by_problem_count(f"run {{}} {setting_options} --evaluations 300"),
        follow_ups=ALL_FOLLOW_UPS,
    )


def tune(_):
    """`evolab tune` and `evolab race` on the genetic algorithm"""
    print_heading("run rastrigin sphere onemax:100 --runs 1")
    evaluation_option = "--evaluations 300"
    measure_scaling(
        "rastrigin", "dimensions", 10, parametrize_by_size("tune rastrigin --budget 200 --dimensions {}")
    )
    measure_scaling(
        "many runs",
        "runs",
        10_000,
        parametrize_by_size(f"tune sphere {evaluation_option} --budget {{}}"),
        follow_ups=ALL_FOLLOW_UPS,
    )
    measure_scaling(
        "many runs, revac",
        "runs",
        10_000,
        parametrize_by_size(f"tune sphere {evaluation_option} --tuner revac --budget {{}}"),
    )
    measure_scaling(
        "many problems",
        "problems",
        20,
        lambda count, directory: parametrize_by_problem_count(
            f"tune {{}} {evaluation_option} --budget {50 * count}"
        )(count, directory),
        follow_ups=["again", "--html report.html"],
    )
    measure_scaling(
        "race",
        "runs a tuning",
        200,
        parametrize_by_size(f"race sphere {evaluation_option} --tuning-seeds 2 --budget {{}}"),
    )


def target(_):
    """`evolab tune --target` on a trivial function"""

    def prepare_tuning(directory, parameters=5, problems=1, budget=1000, tuner="default"):
        write_target(directory, parameters)
        names = " ".join(f"p{index}" for index in range(problems))
        options = f"--target target.py:cost --parameters parameters.txt --budget {budget} --tuner {tuner}"
        return build_evolab_arguments(f"tune {names} {options}")

    print_heading()
    measure_scaling(
        "many parameters",
        "parameters",
        5,
        lambda size, directory: prepare_tuning(directory, size),
        follow_ups=ALL_FOLLOW_UPS[1:],
    )
    measure_scaling(
        "many problems", "problems", 20, lambda size, directory: prepare_tuning(directory, 5, size, 20 * size)
    )
    measure_scaling(
        "many runs, frace",
        "runs",
        2_000,
        lambda size, directory: prepare_tuning(directory, budget=size, tuner="frace"),
        follow_ups=ALL_FOLLOW_UPS[2:3],
    )


def solve(_):
    """`evolab solve` and `evolab payoff`. The portfolio's models are quadratic in the bits"""
    print_heading("solve trap5:50 --alone", "solve onemax:50 --members paper")
    limit_options = "--clock work --max-evaluations 200000"
    measure_scaling(
        "onemax", "bits", 500, parametrize_by_size("solve onemax:{} --clock work"), follow_ups=ALL_FOLLOW_UPS
    )
    measure_scaling(
        "trap5, 200,000 evaluations", "bits", 500, parametrize_by_size(f"solve trap5:{{}} {limit_options}")
    )
    measure_scaling(
        "the same, paper's members",
        "bits",
        500,
        parametrize_by_size(f"solve trap5:{{}} --members paper {limit_options}"),
    )
    measure_scaling(
        "many runs",
        "runs",
        100,
        parametrize_by_size("solve onemax:100 --clock work --runs {}"),
        follow_ups=ALL_FOLLOW_UPS[1:2],
    )
    measure_scaling(
        "payoff",
        "runs",
        10,
        parametrize_by_size("payoff onemax:100 --budget 100 --evaluations 500 --runs {}"),
    )


def compare(_):
    """`evolab compare` on ten algorithms"""

    def prepare_comparison(directory, problems, runs):
        """Write a results table with unequal sample sizes, as when runs are missing. Return the compare arguments."""
        draw = random.Random(0).gauss
        with (directory / "results.csv").open("w") as file:
            file.write("algorithm,problem,value\n")
            for cell in range(10 * problems):
                names = f"a{cell % 10},p{cell // 10}"
                file.writelines(f"{names},{draw(cell % 10 / 10, 1):.4f}\n" for _ in range(runs - cell % 7))
        return build_evolab_arguments("compare results.csv")

    print_heading()
    measure_scaling(
        "many problems",
        "problems",
        100,
        lambda size, directory: prepare_comparison(directory, size, 30),
        follow_ups=ALL_FOLLOW_UPS[1:2],
    )
    measure_scaling(
        "many runs",
        "runs",
        10_000,
        lambda size, directory: prepare_comparison(directory, 5, size // 50),
        follow_ups=ALL_FOLLOW_UPS[3:],
    )


def python(_):
    """Python calls. `warm` is the CPU seconds of a second call in the process, at each size"""

    def measure_call(label, unit, base_size, statement):
        script = (
            f"import time, evolab\n{TARGET}\nsize = {{}}\n"
            "for seed in (0, 1):\n    began = time.process_time()\n"
            f"    {statement}\nopen({{!r}}, 'a').write(f' {{{{time.process_time() - began:.3f}}}}')"
        )
        with tempfile.TemporaryDirectory() as directory:
            warm_times_path = Path(directory, "warm")
            warm_times_path.touch()
            measure_scaling(
                f"{label}, twice",
                unit,
                base_size,
                lambda size, _: ["-c", script.format(size, str(warm_times_path))],
            )
            print(f"  warm:{warm_times_path.read_text()}")

    print_heading("solve trap5:50 --alone", "solve onemax:50")
    space = "dict.fromkeys(map('x%d'.__mod__, range({})), (0.0, 1.0))"
    measure_call("solve a name", "bits", 500, "evolab.solve('onemax:%d' % size, seed=seed)")
    measure_call(
        "solve a function", "bits", 500, "evolab.solve(lambda x: x.sum(), size, target=size, seed=seed)"
    )
    measure_call(
        "tune", "parameters", 5, f"evolab.tune(cost, {space.format('size')}, budget=1000, seed=seed)"
    )
    measure_call(
        "tune, frace", "runs", 10_000, f"evolab.tune(cost, {space.format(5)}, budget=size, tuner='frace')"
    )
    measure_call("tune", "runs", 500, f"evolab.tune(cost, {space.format(5)}, budget=size, seed=seed)")


def first_run(_):
    """A first result with an empty kernel cache: seconds, CPU seconds and MB"""
    for line in ("tune rastrigin", "solve trap5:150"):
        with tempfile.TemporaryDirectory() as name:
            # macOS keeps caches under HOME.
            cost = measure_process(build_evolab_arguments(line), Path(name), XDG_CACHE_HOME=name, HOME=name)
            assert any(Path(name).rglob("*.nbc")), "The kernels were not compiled into the new cache."
        verdict = "within" if cost.seconds < FIRST_RESULT_SECONDS else "MISSES"
        print(f"{line:<26}{cost}  {verdict} {FIRST_RESULT_SECONDS} s")


if __name__ == "__main__":
    run_benchmarks(__doc__, [start, run, tune, target, solve, compare, python, first_run], 1)
