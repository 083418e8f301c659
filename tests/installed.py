"""An end-to-end check of an installed evolab: `python -m tests.installed ENVIRONMENT/bin/evolab`.

That environment needs only evolab's dependencies. The browser is driven from the current environment.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.dashboard.chromium import launch_chromium, wait_for_summary
from tests.dashboard.server import Server
from tests.processes import stop_workers

_PAGES = sorted(script.stem for script in (Path(__file__).parents[1] / "pages").glob("*.py"))
_TIMEOUT_SECONDS = 600
_ALGORITHM = """\
def run(parameters, problem, seed):
    print("Δ, which a Western code page lacks")
    return abs(parameters["rate"] - 0.3) + (parameters["mode"] == "b")
"""
_SPACE = 'rate "" r (0, 1)\nmode "" c (a, b)\n'


class Installation(Server):
    """An installed evolab, whose commands and server run in a directory outside this checkout."""

    def __init__(self, executable, directory):
        self.executable, self.directory, self.data_directory = executable, directory, directory / "data"
        inherited_environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.environment = inherited_environment | {"EVOLAB_HOME": str(self.data_directory)}
        super().__init__(directory, environment=self.environment)

    def build_command(self):
        return [self.executable, "--port", str(self.port), "--no-browser"]

    def run_command(self, command_line):
        process = subprocess.run(
            [self.executable, *command_line.split()],
            cwd=self.directory,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=_TIMEOUT_SECONDS,
        )
        has_failed = process.returncode or "Traceback" in process.stderr or "Warning" in process.stderr
        assert not has_failed, (
            f"evolab {command_line} exited with {process.returncode}:\n{process.stdout}{process.stderr}"
        )
        return process.stdout

    def invoke_json(self, command_line):
        return json.loads(self.run_command(f"{command_line} --json"))


def check_tuning(installation):
    result = installation.invoke_json("tune rastrigin --budget 300")
    assert result["best"]["validated"] < result["baseline"]["validated"], result["best"]
    assert "better than common wisdom" in installation.run_command(
        f"jobs show {result['job']} --html report.html"
    )
    assert "plotly" in (installation.directory / "report.html").read_text(encoding="utf-8")


def check_user_tuning(installation):
    (installation.directory / "mine.py").write_text(_ALGORITHM, encoding="utf-8")
    (installation.directory / "mine.txt").write_text(_SPACE, encoding="utf-8")
    result = installation.invoke_json(
        "tune --target mine.py:run --parameters mine.txt --budget 150 --threads 2"
    )
    assert result["failed_runs"] == 0, result["failures"]
    assert result["best"]["validated"] < 0.1, result["best"]


def check_portfolio(installation):
    (run,) = installation.invoke_json("solve trap5:50")["runs"]
    assert run["solved"] and run["solution"] == "1" * 50, run


def check_detached_job(installation):
    job = installation.invoke_json("run sphere --setting common-wisdom --runs 20 --detach")["job"]
    assert len(installation.invoke_json(f"jobs wait {job}")["runs"]) == 20
    log = (installation.data_directory / "worker.log").read_text(encoding="utf-8")
    assert f"began job {job}" in log and "Traceback" not in log, log


def check_pages(installation):
    with installation, sync_playwright() as playwright:
        page = launch_chromium(playwright).new_page()
        for name in _PAGES:
            page.goto(installation.url + ("" if name == "start" else name), timeout=1000 * _TIMEOUT_SECONDS)
            assert wait_for_summary(page).endswith("."), name
            assert page.title() == f"{name.capitalize()} · evolab", page.title()
    assert "Traceback" not in installation.read_log(), installation.read_log()


def snapshot_directory(directory):
    """Return the paths and modification times under `directory`, excluding bytecode but not Numba's cache files."""
    return {
        (path, None if path.is_dir() else path.lstat().st_mtime_ns)
        for path in directory.rglob("*")
        if path.name != "__pycache__" and path.suffix != ".pyc"
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path)
    executable = parser.parse_args().executable.absolute()
    initial_snapshot = snapshot_directory(environment := executable.parents[1])
    assert any(path.match("evolab/site/app.py") for path, _ in initial_snapshot), (
        f"{environment} has no evolab wheel"
    )
    with tempfile.TemporaryDirectory(prefix="Zoë's 作業 ") as directory:
        installation = Installation(executable, Path(directory))
        try:
            for check in (check_tuning, check_user_tuning, check_portfolio, check_detached_job, check_pages):
                start_time = time.monotonic()
                check(installation)
                print(f"{check.__name__}: passed in {time.monotonic() - start_time:.0f} s", flush=True)
        finally:
            stop_workers(installation.data_directory)
    changed = sorted({str(path) for path, _ in initial_snapshot ^ snapshot_directory(environment)})
    assert not changed, f"The install folder was written to: {changed}"
    print(f"The {len(initial_snapshot):,} files and folders of {environment} are as they were.")


if __name__ == "__main__":
    main()
