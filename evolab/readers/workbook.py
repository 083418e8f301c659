"""Reading of workbook sheets, each in a subprocess with memory and CPU limits.

Calamine holds a sheet's whole bounding rectangle in memory, and aborts the process if allocation fails. A 1 kB file
can require gigabytes in many ways, such as a distant cell or a repeated row, so the limits apply to the process.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import psutil

from evolab.errors import check_choice
from evolab.readers.data_file import DataFile

MAX_SHEETS = 50
"""The maximum number of sheets searched for a table."""
UNCALCULATED = "=UNCALCULATED()"
"""The marker for a formula whose result the workbook does not store."""
_MIN_MEGABYTES, _MAX_MEGABYTES, _MEMORY_PER_FILE_SIZE = 500, 4000, 100
_MIN_SECONDS, _SECONDS_PER_MEGABYTE = 4, 4
_SIZE_HINT = "Delete the rows and columns that are not used, or save the table as CSV."


def is_workbook(source: DataFile) -> bool:
    return source.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def reject_uncalculated(source: DataFile, cells: Sequence[str | float], line: int) -> None:
    if UNCALCULATED in cells:
        raise source.create_error(
            "a formula in this row was never calculated, so the workbook does not store its value. Recalculate "
            "and save the workbook in Excel or LibreOffice (Ctrl+Shift+F9), or write values instead of formulas.",
            line,
        )


def iter_sheets(source: DataFile, requested_sheet: str | None) -> Iterator[tuple[Iterator[Any], str, str]]:
    """Yield (numbered rows, note, sheet name) for `requested_sheet`, or for each visible sheet if it is None."""
    for index in range(MAX_SHEETS):
        lines = _run_sheet_reader(source, index if requested_sheet is None else requested_sheet)
        names, visible_names = next(lines)
        selected_names = (
            visible_names if requested_sheet is None else [check_choice("sheet", requested_sheet, names)]
        )
        if selected_names:
            note = (
                f"Of its {len(names)} sheets, {selected_names[index]!r} was read." if len(names) > 1 else ""
            )
            yield (row for batch in lines for row in batch), note, selected_names[index]
        if index + 1 >= len(selected_names):
            return


def _run_sheet_reader(source: DataFile, sheet: int | str) -> Iterator[Any]:
    command = [
        sys.executable,
        "-P",
        str(Path(__file__).with_name("sheet_reader.py")),
        json.dumps(sheet),
        UNCALCULATED,
    ]
    with tempfile.TemporaryFile() as output:
        with tempfile.TemporaryFile() as stdin_file, tempfile.TemporaryFile() as stderr_file:
            stdin_file.write(source.data)
            stdin_file.seek(0)
            with subprocess.Popen(command, stdin=stdin_file, stdout=output, stderr=stderr_file) as reader:
                try:
                    _enforce_resource_limits(source, reader, output)
                finally:
                    reader.kill()
            if reader.returncode:
                stderr_file.seek(0)
                last_line = stderr_file.read().decode(errors="replace").strip().rpartition("\n")[2]
                cause = last_line if reader.returncode == 1 else "its reader crashed"
                raise source.create_error(
                    f"it cannot be read as a workbook: {cause.rstrip('.')}. {_SIZE_HINT}"
                )
        output.seek(0)
        yield from map(json.loads, output)


def _enforce_resource_limits(source: DataFile, reader: subprocess.Popen[bytes], output: IO[bytes]) -> None:
    """Wait for `reader` to exit. Raise InputError if it exceeds memory or CPU limits scaled by the file size."""
    file_megabytes = len(source.data) / 2**20
    max_megabytes = min(_MIN_MEGABYTES + _MEMORY_PER_FILE_SIZE * file_megabytes, _MAX_MEGABYTES)
    max_seconds = _MIN_SECONDS + _SECONDS_PER_MEGABYTE * file_megabytes
    while reader.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
            process = psutil.Process(reader.pid)
            # On Windows a virtual environment's Python is a launcher, so include its child process.
            processes = [process, *(process.children() if os.name == "nt" else ())]
            used_bytes = os.fstat(output.fileno()).st_size + sum(
                member.memory_info().rss for member in processes
            )
            if (
                used_bytes > max_megabytes * 2**20
                or sum(member.cpu_times().user for member in processes) > max_seconds
            ):
                raise source.create_error(
                    f"a sheet of it takes more than {max_megabytes:,.0f} MB or {max_seconds:,.0f} s to read, "
                    f"as when a cell lies far from the table. {_SIZE_HINT}"
                )
            reader.wait(0.01)
