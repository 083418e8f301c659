"""Windows-specific behaviour, as far as it can be tested on other platforms."""

import os
import subprocess
import sys

import pytest

from evolab.irace.arguments import split_arguments
from evolab.platform_support import format_command_line
from evolab.portfolio.clocks import InterpolatedCpuClock
from tests.processes import EVOLAB_COMMAND

TICK_SECONDS = 1 / 64
CP1252_ENVIRONMENT = {"PYTHONIOENCODING": "cp1252"}


@pytest.mark.parametrize(
    ("argument", "on_windows", "on_posix"),
    [
        ("--budget", "--budget", "--budget"),
        (r"C:\lab\ga.py:run", r"C:\lab\ga.py:run", r"'C:\lab\ga.py:run'"),
        (r"C:\my lab\a&b.cnf", r'"C:\my lab\a&b.cnf"', r"'C:\my lab\a&b.cnf'"),
        ("a=1,b=2", '"a=1,b=2"', "a=1,b=2"),
        ("@name", '"@name"', "@name"),
        ("-1.5e3", '"-1.5e3"', "-1.5e3"),
        ("", '""', "''"),
        ("it's $HOME", "'it''s $HOME'", """'it'"'"'s $HOME'"""),
    ],
)
def test_format_command_line_each_platform_quotes_for_its_shell(argument, on_windows, on_posix, monkeypatch):
    for platform, quoted in {"win32": on_windows, "darwin": on_posix}.items():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            assert format_command_line(["evolab", argument]) == f"evolab {quoted}"


def test_split_arguments_on_windows_preserves_backslash(monkeypatch):
    line = r'hard\a.cnf "b c" #1'
    for platform, first_argument in {"win32": r"hard\a.cnf", "darwin": "harda.cnf"}.items():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            assert split_arguments(line) == [first_argument, "b c", "#1"]


def test_interpolated_clock_coarse_ticks_measures_steps_without_waits():
    now = {"cpu": 0.005, "wall": 100.0}
    clock = InterpolatedCpuClock(
        lambda: now["cpu"] // TICK_SECONDS * TICK_SECONDS, TICK_SECONDS, lambda: now["wall"]
    )

    def measure_step(cpu_seconds, waiting=0.0):
        before = clock()
        now.update(cpu=now["cpu"] + cpu_seconds, wall=now["wall"] + cpu_seconds + waiting)
        return clock() - before

    assert [measure_step(0.001) for _ in range(50)] == pytest.approx([0.001] * 50)
    assert 0 <= measure_step(0, waiting=5) <= 2 * TICK_SECONDS
    steps = [measure_step(0.001) for _ in range(50)]
    assert min(steps) >= 0 and max(steps) == pytest.approx(0.001)
    assert sum(steps[-30:]) == pytest.approx(0.03, abs=0.001)
    assert clock() == pytest.approx(now["cpu"], abs=TICK_SECONDS)


def test_cli_output_legacy_code_page_prints_unicode(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def run(p, problem, seed):\n    print(problem)\n    return p['x']", encoding="utf-8"
    )
    (tmp_path / "space.txt").write_text('x "" r (0, 1)')
    line = "tune --target mine.py:run --parameters space.txt --budget 60 --threads 1 Δ"
    process = subprocess.run(
        [*EVOLAB_COMMAND, *line.split()],
        cwd=tmp_path,
        env=os.environ | CP1252_ENVIRONMENT,
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stderr
    assert "Δ" in process.stdout
