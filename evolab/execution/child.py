"""The child process of `SubprocessExecutor`: it loads the target once and then executes one request at a time."""

import ctypes
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path

from evolab.errors import EvolabError
from evolab.execution.requests import RunOutcome
from evolab.user_code import format_user_traceback

_evaluator_or_error: Callable[[object], object] | str
_working_directory: Path
"""The working directory after loading. It is restored before each run, since a run may change it."""


def initialise_process(payload_path: Path, path_stem: Path, working_directory: str | None) -> None:
    """Start a new session, redirect the output and load the evaluator from `payload_path`.

    Ctrl-C does not reach the session, and its process group can be killed as a unit. The process id is written to
    `<path_stem>.pid`, and the output of the process and its children to `<path_stem>.out`.
    """
    global _evaluator_or_error, _working_directory
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, True)  # It and its children ignore Ctrl-C.
    elif os.getsid(0) != os.getpid():
        os.setsid()
    path_stem.with_suffix(".pid").write_text(str(os.getpid()))
    output_descriptor = os.open(path_stem.with_suffix(".out"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for descriptor, source_descriptor in enumerate(
        (os.open(os.devnull, os.O_RDONLY), output_descriptor, output_descriptor)
    ):
        os.dup2(source_descriptor, descriptor)
    # The default streams can write only to a Windows console, or only in the locale's code page.
    sys.stdout, sys.stderr = (
        os.fdopen(descriptor, "w", 1, "utf-8", "backslashreplace", closefd=False) for descriptor in (1, 2)
    )
    try:
        os.chdir(working_directory or ".")
        _evaluator_or_error = pickle.loads(payload_path.read_bytes())()
        _working_directory = Path.cwd()
    except EvolabError as error:
        _evaluator_or_error = str(error)
    except Exception as error:
        _evaluator_or_error = f"A child process could not load the algorithm:\n{format_user_traceback(error)}"


def get_load_error() -> str | None:
    return _evaluator_or_error if isinstance(_evaluator_or_error, str) else None


def execute_request(request: object) -> object:
    """Truncate the output file, restore the working directory and evaluate `request`.

    Return the evaluator's response, or a failed `RunOutcome` if the evaluator is not loaded or tries to exit.
    """
    if isinstance(_evaluator_or_error, str):
        return RunOutcome.from_error(_evaluator_or_error)
    if not sys.stdout.closed:
        sys.stdout.flush()
    os.ftruncate(1, 0)
    os.chdir(_working_directory)
    try:
        return _evaluator_or_error(request)
    except (SystemExit, KeyboardInterrupt) as error:
        return RunOutcome.from_error(f"It ended with {error!r}.")
