"""Atomic writes of the files that a command is asked for. An existing file is replaced only with `force`."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from evolab.errors import InputError

_STANDARD_DESCRIPTORS = {Path("/dev/stdout"): 1, Path("/dev/stderr"): 2}


def check_output_paths(paths: Iterable[Path], force: bool) -> None:
    """Raise `InputError` if a path is given twice, has no parent directory, or exists and `force` is false."""
    destinations = set()
    for path in paths:
        with _report_write_errors(path):
            if _is_stream(path):
                continue
            destination = path.resolve()
            if destination in destinations:
                raise InputError(f"{path} is given for two outputs. Give each its own file.")
            destinations.add(destination)
            if path.is_dir():
                raise InputError(f"Cannot write {path}: it is a directory.")
            if not destination.parent.is_dir():
                raise InputError(f"Cannot write {path}: the directory {destination.parent} does not exist.")
            if path.exists(follow_symlinks=False) and not force:
                raise InputError(f"{path} exists. Name another file, or replace it with --force.")


@contextlib.contextmanager
def open_output(path: Path, force: bool) -> Iterator[BinaryIO]:
    """Yield a temporary file that becomes `path` if the block ends without an exception."""
    with _stage_output(path, force) as temporary_path, _open_synced(temporary_path) as file:
        yield file


def write_files(contents: Mapping[Path, bytes], force: bool) -> None:
    """Write each path's bytes. No path changes until all contents are on disk."""
    with contextlib.ExitStack() as stack:
        for path, content in contents.items():
            with _open_synced(stack.enter_context(_stage_output(path, force))) as file:
                file.write(content)


@contextlib.contextmanager
def _stage_output(path: Path, force: bool) -> Iterator[Path]:
    """Yield a temporary path on the file system of `path`, and rename it on success. Symbolic links are followed."""
    check_output_paths([path], force)
    with _report_write_errors(path):
        is_stream, destination = _is_stream(path), path.resolve()
        parent = None if is_stream else destination.parent
        with tempfile.TemporaryDirectory(dir=parent, prefix=".evolab-") as directory:
            temporary_path = Path(directory, "output")
            yield temporary_path
            if is_stream:
                with temporary_path.open("rb") as source, _open_stream(path) as stream:
                    shutil.copyfileobj(source, stream)
                return
            check_output_paths([path], force)  # Another process may have created it since the first check.
            if destination.exists():
                shutil.copymode(destination, temporary_path)
            temporary_path.replace(destination)


@contextlib.contextmanager
def _open_synced(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for writing and fsync it on exit. Some file systems report a full disk only on `fsync`."""
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _is_stream(path: Path) -> bool:
    """Whether `path` is a standard stream, a pipe or a device. Writing to those replaces no content."""
    return path in _STANDARD_DESCRIPTORS or path.is_fifo() or path.is_char_device()


def _open_stream(path: Path) -> BinaryIO:
    """Open a stream for writing.

    Standard streams use their descriptor, because opening /dev/stdout by path would truncate a file that it is
    redirected to.
    """
    if path in _STANDARD_DESCRIPTORS:
        return os.fdopen(_STANDARD_DESCRIPTORS[path], "wb", closefd=False)
    return path.open("wb")


@contextlib.contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
