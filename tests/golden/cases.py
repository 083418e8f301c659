"""One seeded job of every kind, and the snapshot of it that `test_golden.py` compares.

After a change that raises `ALGORITHMS_VERSION`, regenerate the snapshots with `python -m tests.golden.cases`.
"""

import contextlib
import json
import lzma
import os
import re
import tempfile
from pathlib import Path

import evolab
from evolab.jobs.store import Store
from tests.commands import invoke_json

SNAPSHOT_DIRECTORY = Path(__file__).with_name("snapshots")
FILES = {
    "bowl.py": """\
import random

def run(parameters, problem, seed):
    offset = 0.3 if problem == "a" else 0.6
    return (parameters["x"] - offset) ** 2 + (parameters["mode"] == "b") + random.Random(seed).gauss(0, 0.01)
""",
    "parameters.txt": 'x "" r (0, 1)\nmode "" c (a, b)\n',
    "results.csv": "algorithm,problem,run,value\n"
    + "".join(
        f"{algorithm},{problem},{run},{run * run % 7 + offset}\n"
        for algorithm, offset in (("GA", 5), ("DE", 0))
        for problem in "fg"
        for run in range(6)
    ),
}
USER_TARGET = "--target bowl.py:run --parameters parameters.txt a b --threads 1"


def save_tuning():
    def compute_cost(parameters, problem, seed):
        return (parameters["x"] - 0.3) ** 2 + seed % 7 / 100

    return evolab.tune(compute_cost, {"x": (0.0, 1.0)}, budget=30).save("tuning")


def save_solution():
    return evolab.solve(lambda bits: bits.sum(), bits=12, target=12, clock="work").save("solution")


CASES = {
    "run": "run onemax:20 sphere --setting common-wisdom --setting population_size=20 --runs 5 --evaluations 300",
    "compare": "compare results.csv",
    "tune": "tune sphere ackley --tuner frace --budget 150 --evaluations 100",
    "review": "tune sphere --budget 40 --evaluations 100 --start population_size=20 --review",
    "race": "race sphere --tuner thompson --tuner frace --budget 70 --tuning-seeds 2 --evaluations 100",
    "own-run": f"run {USER_TARGET} --setting x=0.3,mode=a --setting other@x=0.5,mode=b --runs 4",
    "own-race": f"race {USER_TARGET} --tuner thompson --tuner frace --budget 140 --tuning-seeds 2",
    "own-tune": f"tune {USER_TARGET} --budget 40 --start x=0.5,mode=b --test c",
    "own-review": f"tune {USER_TARGET} --budget 24 --review",
    "own-study": f"tune {USER_TARGET} --budget 108 --specialists",
    "solve": "solve trap5:20 --runs 2 --clock work --alone",
    "payoff": "payoff onemax:20 --budget 20 --runs 3 --max-evaluations 2000 --evaluations 100",
    "tuning-study": "reproduce tuning --runs 30 --budget 95",
    "portfolio-study": "reproduce portfolio --runs 1 --clock work --max-seconds 0.05",
    "saved-tune": save_tuning,
    "saved-solve": save_solution,
}
"""By job kind: a command line, or a function that stores a job and returns its id."""
TIMING_KEYS = {"created", "updated", "seconds", "seconds_left", "cpu_seconds"}


def remove_timings(value):
    if isinstance(value, dict):
        return {key: remove_timings(item) for key, item in value.items() if key not in TIMING_KEYS}
    return list(map(remove_timings, value)) if isinstance(value, list) else value


def create_snapshot(kind, directory):
    """Run the case in `directory`, and return its job's record, `--json` document, result and journal."""
    for name, content in FILES.items():
        (directory / name).write_text(content, encoding="utf-8", newline="\n")
    with contextlib.chdir(directory):
        job_id = CASES[kind]() if callable(CASES[kind]) else invoke_json(CASES[kind])["job"]
    store = Store()
    job = store.get_job(job_id)
    snapshot = {
        "record": {
            field: getattr(job, field) for field in ("id", "kind", "title", "command", "spec", "version")
        },
        "record_fields": sorted(vars(job)),
        "document": invoke_json(f"jobs show {job_id}"),
        "result": store.get_final_result(job),
        "journal": dict(store.iter_journal(job)),
    }
    text = json.dumps(remove_timings(snapshot)).replace(
        json.dumps(str(directory.resolve()))[1:-1], "DIRECTORY"
    )
    if kind.startswith(("own-", "saved-")):
        # These ids are random or hash an absolute path. `tests/stored` pins the ids of such specs.
        text = re.sub("|".join(stored.id for stored in store.list_jobs()), "ID", text)
    return json.loads(text)


def read_snapshot(kind):
    return json.loads(lzma.decompress((SNAPSHOT_DIRECTORY / f"{kind}.json.xz").read_bytes()))


def main():
    SNAPSHOT_DIRECTORY.mkdir(exist_ok=True)
    for kind in CASES:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["EVOLAB_HOME"] = str(Path(directory, "home"))
            text = json.dumps(create_snapshot(kind, Path(directory)))
        (SNAPSHOT_DIRECTORY / f"{kind}.json.xz").write_bytes(lzma.compress(text.encode()))


if __name__ == "__main__":
    main()
