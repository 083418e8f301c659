"""Problems that a local user specifies, which may be instance files or functions in files."""

import contextlib
import dataclasses
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any, Self

from evolab.errors import EvolabError
from evolab.paths import PACKAGE_DIRECTORY
from evolab.problems.options import ProblemOptions
from evolab.problems.problem import Problem
from evolab.problems.python import build_python_problem
from evolab.problems.registry import build_problem, resolve_local_problem
from evolab.user_code import FunctionReference, SourceFile


def resolve_user_problem(problem_reference: str) -> tuple[str, FunctionReference | None]:
    """Return the problem's name and its function, if any. This reads paths, so never pass it browser input."""
    if any(part.endswith(".py") for part in problem_reference.split(":")):
        function = FunctionReference.from_text(problem_reference)
        return function.label, function
    return resolve_local_problem(problem_reference), None


@dataclasses.dataclass(frozen=True)
class UserFitness:
    """A picklable description from which any process can build the problem of a user's function."""

    label: str
    load_function: Callable[[], Callable[..., Any]]
    bit_count: int
    maximise: bool = True
    hiding_seed: int | None = None
    working_directory: str | None = None
    sources: Sequence[SourceFile] = ()

    @classmethod
    def from_reference(cls, function: FunctionReference, bit_count: int, **fields: Any) -> Self:
        return cls(function.label, function.load_function, bit_count, sources=[function], **fields)

    def build_problem(self) -> Problem:
        problem = build_python_problem(self.load_function(), self.bit_count, maximise=self.maximise)
        return dataclasses.replace(problem, hiding_seed=self.hiding_seed)

    @contextlib.contextmanager
    def wrap_user_errors(self) -> Iterator[None]:
        """Convert an exception from the user's function to an `EvolabError` with the user's traceback."""
        try:
            yield
        except EvolabError:
            raise
        except (Exception, SystemExit) as error:
            raise EvolabError(f"{self.label} raised an error:\n{_format_user_frames(error)}") from None


@contextlib.contextmanager
def open_problem(
    name: str,
    options: ProblemOptions,
    function: FunctionReference | None,
    bit_count: int,
    maximise: bool = True,
    executor: Executor | None = None,
) -> Iterator[Problem]:
    """Yield the built-in problem `name`, or the problem of `function` if it is given.

    For a function, stdout is redirected to stderr and its exceptions become `EvolabError`s. Its file is
    loaded on `executor`, if given, because its thread-local state must be on the thread that calls it.
    """
    if function is None:
        yield build_problem(name, options)
        return
    user_fitness = UserFitness.from_reference(
        function, bit_count, maximise=maximise, hiding_seed=options.hide
    )
    with contextlib.redirect_stdout(sys.stderr):
        problem = (
            executor.submit(user_fitness.build_problem).result() if executor else user_fitness.build_problem()
        )
        with user_fitness.wrap_user_errors():
            yield problem


def _format_user_frames(error: BaseException) -> str:
    """Format the traceback of `error` below the last evolab frame."""
    report = traceback.TracebackException.from_exception(error)
    evolab_frame_indices = [
        index for index, frame in enumerate(report.stack) if frame.filename.startswith(str(PACKAGE_DIRECTORY))
    ]
    del report.stack[: max(evolab_frame_indices, default=-1) + 1]
    return "".join(report.format()).rstrip()
