"""Specs to run in real workers, and helpers that poll a job's state and progress."""

from evolab.experiments.run import RunSpec
from evolab.experiments.solve import SolveSpec
from evolab.problems.options import ProblemOptions
from evolab.user_code import FunctionReference
from tests.processes import wait_until

SHORT_SPEC = RunSpec(problems=["sphere"], settings=["common-wisdom"], runs=3)
ENDLESS_SPEC = RunSpec(
    problems=["sphere"], options=ProblemOptions(evaluations=10**12), settings=["common-wisdom"]
)


def create_user_fitness_spec(directory, body):
    (directory / "own.py").write_text(f"import ctypes, pathlib, time\n\ndef fitness(x):\n    {body}\n")
    return SolveSpec(
        problem="own.py:fitness", function=FunctionReference.from_text(f"{directory}/own.py:fitness"), bits=8
    )


def wait_for_state(store, spec, state):
    return wait_until(lambda: (job := store.find_job(spec.id)) and job.state == state and job)


def wait_for_progress(store, spec, progress):
    return wait_until(lambda: (job := store.find_job(spec.id)) and job.progress > progress and job)
