"""Execution of requests in child processes. Each has its own loky executor, so a crash or hang fails one run."""

import collections
import concurrent.futures
import contextlib
import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self

import loky
from loky.backend.context import LokyContext
from loky.process_executor import TerminatedWorkerError

from evolab.arrays import Integers
from evolab.errors import CancelledError, InputError
from evolab.execution import child, process_tree
from evolab.execution.pickling import pickle_loader
from evolab.execution.requests import MAX_OUTPUT_LENGTH, RunOutcome, evaluate_request
from evolab.execution.status import RunStatus, classify_process_death
from evolab.platform_support import get_detached_popen_options

_POLL_SECONDS, _GRACE_SECONDS = 0.05, 2.0
_MAX_OUTPUT_BYTES = 16 << 20
_CRASH_REPORT_BYTES = 64_000
_TARGET_CALLER = evaluate_request.__code__
_INTERNAL_FRAMES_PATTERN = re.compile(
    rf'\n  File ".*{re.escape(Path(_TARGET_CALLER.co_filename).name)}", line \d+ in {_TARGET_CALLER.co_name}'
    r"|\nCurrent thread.s C stack|\nExtension modules:"
)
"""Matches the start of the part of a faulthandler report that does not concern user code."""
_ENVIRONMENT = {"PYTHONHASHSEED": "0"} | {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")
}
"""Defaults for unset variables. They make runs reproducible across processes and avoid oversubscription."""


class SubprocessExecutor[RequestT, ResponseT]:
    """A `TaskExecutor` on child processes, which start on demand and end with the `with` block.

    If a process dies or exceeds the timeout, the response to its request is a failed `RunOutcome`.
    """

    def __init__(
        self,
        load_evaluator: Callable[[], Callable[[RequestT], ResponseT]],
        process_count: int,
        timeout: float | None = None,
        working_directory: str | None = None,
        cancel_flag: Integers | None = None,
    ) -> None:
        """Each process calls `load_evaluator` once, in `working_directory`. `timeout` excludes the loading time."""
        self._payload = pickle_loader(load_evaluator)
        self._process_count, self._timeout, self._working_directory, self.cancel_flag = (
            process_count,
            timeout,
            working_directory,
            cancel_flag,
        )
        self._workers: list[_WorkerProcess] = []
        self._worker_ids = itertools.count()
        self._task_ids = itertools.count()
        self._responses: dict[int, ResponseT | RunOutcome] = {}
        """The responses that have not been yielded, by task id. They may belong to a suspended call."""

    def __enter__(self) -> Self:
        self._temporary_directory = Path(tempfile.mkdtemp(prefix="evolab-"))
        self._cleanup_process = subprocess.Popen(
            [sys.executable, "-P", process_tree.__file__, self._temporary_directory],
            stdin=subprocess.PIPE,
            **get_detached_popen_options(),
        )
        (self._temporary_directory / "payload").write_bytes(self._payload)
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.ExitStack() as exit_stack:
            exit_stack.callback(self._cleanup_process.communicate)
            for worker in self._workers:
                exit_stack.callback(worker.close)

    def check_loadable(self) -> None:
        """Load the target in one child process, and raise InputError if that fails."""
        worker = self._add_worker()
        while worker.pending_future is not None:
            concurrent.futures.wait([worker.pending_future], _POLL_SECONDS)
            worker.poll(None)

    def __call__(self, requests: Sequence[RequestT]) -> Iterator[tuple[RequestT, ResponseT | RunOutcome]]:
        """Yield each request with its response, in the order of completion."""
        pending_requests = {next(self._task_ids): request for request in requests}
        queued_tasks = collections.deque(pending_requests.items())
        while pending_requests:
            if self.cancel_flag is not None and self.cancel_flag[0]:
                raise CancelledError
            while len(self._workers) < min(self._process_count, len(pending_requests)):
                self._add_worker()
            for worker in self._workers:
                if queued_tasks and worker.pending_future is None:
                    worker.submit_task(*queued_tasks.popleft())
            pending_futures = [
                worker.pending_future for worker in self._workers if worker.pending_future is not None
            ]
            concurrent.futures.wait(pending_futures, _POLL_SECONDS, concurrent.futures.FIRST_COMPLETED)
            for worker in list(self._workers):
                completed = worker.poll(self._timeout)
                if worker.closed:
                    self._workers.remove(worker)
                if completed is not None:
                    task_id, response = completed
                    self._responses[task_id] = response
            for task_id in sorted(self._responses.keys() & pending_requests.keys()):
                yield pending_requests.pop(task_id), self._responses.pop(task_id)

    def _add_worker(self) -> _WorkerProcess:
        self._workers.append(
            _WorkerProcess(self._temporary_directory / str(next(self._worker_ids)), self._working_directory)
        )
        return self._workers[-1]


class _ProcessRecordingContext(LokyContext):
    """A multiprocessing context that retains its latest process, whose exit code loky's executor does not expose."""

    latest_process: BaseProcess

    def Process(self, **options: Any) -> BaseProcess:
        self.latest_process = LokyContext.Process(**options)
        return self.latest_process


class _WorkerProcess:
    """One child process, which executes one request at a time."""

    def __init__(self, path_stem: Path, working_directory: str | None) -> None:
        self._output_path, self._pid_file = path_stem.with_suffix(".out"), path_stem.with_suffix(".pid")
        self._context = _ProcessRecordingContext()
        self._executor = loky.ProcessPoolExecutor(
            1,
            context=self._context,
            initializer=child.initialise_process,
            initargs=(path_stem.with_name("payload"), path_stem, working_directory),
            env={name: value for name, value in _ENVIRONMENT.items() if name not in os.environ},
        )
        self._task_id: int | None = None
        self._start_time = 0.0
        self.closed = False
        self.pending_future: concurrent.futures.Future[Any] | None = self._executor.submit(
            child.get_load_error
        )

    def submit_task(self, task_id: int, request: object) -> None:
        self._task_id, self._start_time = task_id, time.monotonic()
        try:
            self.pending_future = self._executor.submit(child.execute_request, request)
        except loky.BrokenProcessPool as error:
            self.pending_future = concurrent.futures.Future()
            self.pending_future.set_exception(error)

    def poll(self, timeout: float | None) -> tuple[int, Any] | None:
        """Return the task id and response if the task has finished, crashed or exceeded `timeout`, otherwise None."""
        if self.pending_future is None:
            return None
        if self._task_id is None:
            self._check_loaded(self.pending_future)
            return None
        seconds, is_done = time.monotonic() - self._start_time, self.pending_future.done()
        if is_done and self.pending_future.exception() is None:
            response, self.pending_future = self.pending_future.result(), None
        elif is_done:
            response = self._create_failed_outcome(self.pending_future.exception(), seconds)
        elif timeout is not None and seconds > timeout:
            response = RunOutcome.from_error(
                f"It ran past the time limit of {timeout:g} s.", seconds=seconds, status=RunStatus.TIMEOUT
            )
        else:
            if self._output_path.stat().st_size > _MAX_OUTPUT_BYTES:
                os.truncate(self._output_path, 0)
            if seconds > _GRACE_SECONDS:
                process_tree.kill_orphans(self._pid_file)
            return None
        if isinstance(response, RunOutcome) and response.error is not None:
            output = f"{self._read_output_tail()}\n{response.output}"
            response = response._replace(output=RunOutcome.from_error(response.error, output).output)
        if self.pending_future is not None:
            self.close()
        return self._task_id, response

    def close(self) -> None:
        """Kill the process tree. An idle process first gets `_GRACE_SECONDS` to exit and flush its files."""
        if self.pending_future is None:
            kill_timer = threading.Timer(_GRACE_SECONDS, process_tree.kill_from_pid_file, [self._pid_file])
            kill_timer.start()
            self._executor.shutdown()
            kill_timer.cancel()
        process_tree.kill_from_pid_file(self._pid_file)
        self._executor.shutdown(kill_workers=True)
        with contextlib.suppress(OSError):  # Windows cannot delete a file that is still open.
            self._output_path.unlink()
        self.closed = True

    def _check_loaded(self, loading: concurrent.futures.Future[Any]) -> None:
        """Mark the worker as idle once `loading` is done. Raise InputError if loading failed."""
        if not loading.done():
            return
        if (error := loading.exception()) is not None:
            message = self._create_failed_outcome(error).error
            raise InputError(f"The algorithm could not be loaded. {message}\n{self._read_output_tail()}")
        if loading.result() is not None:
            raise InputError(loading.result())
        self.pending_future = None

    def _create_failed_outcome(self, error: BaseException | None, seconds: float = 0.0) -> RunOutcome:
        """Return the outcome of a call whose future raised `error`, usually because the process died."""
        if not isinstance(error, loky.BrokenProcessPool):
            return RunOutcome.from_error(f"{type(error).__name__}: {error}", seconds=seconds)
        # After any other BrokenProcessPool, loky itself kills the process. Windows exit codes are unreliable.
        has_exit_code = isinstance(error, TerminatedWorkerError) and sys.platform != "win32"
        exit_code = self._context.latest_process.exitcode if has_exit_code else None
        cause = "" if exit_code is None else f" with {_format_exit_code(exit_code)}"
        return RunOutcome.from_error(
            f"Its process died{cause}.", seconds=seconds, status=classify_process_death(exit_code)
        )

    def _read_output_tail(self) -> str:
        with contextlib.suppress(FileNotFoundError), self._output_path.open("rb") as file:
            file.seek(max(0, self._output_path.stat().st_size - _CRASH_REPORT_BYTES))
            text = file.read().decode(errors="replace")
            return _INTERNAL_FRAMES_PATTERN.split(text, maxsplit=1)[0].strip()[-MAX_OUTPUT_LENGTH:]
        return ""


def _format_exit_code(exit_code: int) -> str:
    """Return `exit_code` with its name, such as "EXIT(3)" or "SIGSEGV(-11)"."""
    if exit_code >= 0:
        return f"EXIT({exit_code})"
    name = signal.Signals(-exit_code).name if -exit_code in signal.Signals else "UNKNOWN"
    return f"{name}({exit_code})"
