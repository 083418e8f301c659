"""Subprocess execution that terminates all of the program's descendants when the run ends."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

from evolab.execution.process_tree import kill_process_tree, open_process_group

OUTPUT_TAIL_BYTES = 4_000


class CompletedProcess(NamedTuple):
    exit_code: int | None
    """None if the program timed out."""
    stdout: str
    stderr: str


def run_program(command: Sequence[str], working_directory: Path, timeout: float | None) -> CompletedProcess:
    """Run `command` for at most `timeout` seconds, and return its exit code and the tails of its output.

    Output goes to temporary files, because a pipe stays open while any orphaned descendant holds it.
    """
    with tempfile.TemporaryFile() as stdout_file, tempfile.TemporaryFile() as stderr_file:
        with open_process_group() as group_id:
            process = subprocess.Popen(
                command,
                cwd=working_directory,
                stdin=subprocess.DEVNULL,
                stdout=stdout_file,
                stderr=stderr_file,
                process_group=group_id,
            )
            try:
                exit_code = process.wait(timeout)
            except subprocess.TimeoutExpired:
                exit_code = None
            finally:
                if process.returncode is None:
                    kill_process_tree(process.pid)
                    process.wait()
        return CompletedProcess(exit_code, _read_tail(stdout_file), _read_tail(stderr_file))


def _read_tail(file: IO[bytes]) -> str:
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - OUTPUT_TAIL_BYTES))
    return ("…" if start else "") + file.read(OUTPUT_TAIL_BYTES).decode(errors="replace").strip()
