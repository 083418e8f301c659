"""Benchmark of whole commands on large input files, and of the overhead of calling a user's fitness function.

    uv run python -m benchmarks.user_files [formulas] [tables] [workbook] [calls]

Every command uses a new data directory. Times are CPU seconds, including Python's start-up.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import xlsxwriter

import evolab
from benchmarks.parts import run_benchmarks

MILLION = 1_000_000
RNG = np.random.default_rng(0)


def measure_command(label, write_file, command, *arguments):
    with tempfile.TemporaryDirectory() as directory:
        write_file(path := Path(directory, "file"))
        command_line = [sys.executable, "-m", "evolab", command, path, *arguments]
        environment = os.environ | {"EVOLAB_HOME": str(Path(directory, "home"))}
        process = subprocess.Popen(
            command_line, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, label
        print(f"{label} ({path.stat().st_size / 2**20:.0f} MB): {usage.ru_utime + usage.ru_stime:.1f} s")


def formulas(_):
    """`evolab evaluate` on 100,000 bits and a million clauses or edges"""
    length = 100_000
    indices = RNG.integers(1, length + 1, (MILLION, 3))
    signs, terminators = RNG.choice([-1, 1], (MILLION, 3)), np.zeros(MILLION, int)
    for label, header, columns in (
        ("cnf", "p cnf", [indices * signs, terminators]),
        ("wcnf", "p wcnf", [indices[::-1, 0], indices * signs, terminators]),
        ("graph", "", [indices[:, :2], signs[:, 0]]),
    ):
        rows = pd.DataFrame(np.column_stack(columns)).to_csv(sep=" ", header=False, index=False)
        text = f"{header} {length} {MILLION}\n{rows}"
        measure_command(label, lambda path, text=text: path.write_text(text), "evaluate", "0" * length)


def generate_results(algorithms, problems):
    names = {"algorithm": algorithms, "problem": problems}
    columns = {
        name: np.char.add(name, RNG.integers(count, size=MILLION).astype(str))
        for name, count in names.items()
    }
    return pd.DataFrame(columns | {"value": RNG.normal(size=MILLION)})


def tables(_):
    """`evolab compare --json` on a million rows"""
    for algorithms, problems, style in (
        (10, 10, {}),
        (10, 10, {"sep": ";", "decimal": ","}),
        (50, 1, {}),
        (10, 1000, {}),
    ):
        text = generate_results(algorithms, problems).to_csv(index=False, **style)
        label = f"{algorithms} algorithms on {problems} problems{', decimal commas' if style else ''}"
        measure_command(label, lambda path, text=text: path.write_text(text), "compare", "--json")


def workbook(_):
    """The same for a workbook"""

    def write_file(path):
        table = generate_results(10, 10)
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            for index, row in enumerate([table.columns, *table.to_numpy().tolist()]):
                sheet.write_row(index, 0, row)

    measure_command("10 algorithms on 10 problems", write_file, "compare", "--json")


def calls(_):
    """An evaluation of a trivial fitness of 100 bits, in a run of UMDA"""
    for label, fitness in (("Python", lambda x: x[0]), ("Numba", numba.njit(lambda x: x[0]))):
        result = evolab.solve(fitness, 100, members="umda", max_evaluations=MILLION)
        print(f"{label}: {1e9 * result.cpu_seconds / result.evaluations:.0f} ns")


if __name__ == "__main__":
    run_benchmarks(__doc__, [formulas, tables, workbook, calls], 1)
