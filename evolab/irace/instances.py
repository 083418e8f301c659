"""Enumeration of problem instances from a directory or a list file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evolab.errors import InputError
from evolab.irace.arguments import split_arguments
from evolab.irace.source_lines import read_lines
from evolab.irace.syntax import strip_comment

MAX_INSTANCES = 100_000


class Instance(NamedTuple):
    name: str
    """The display name, relative to the scenario's directory."""
    arguments: tuple[str, ...]


def read_instances(directory: Path | None, list_file: Path | None, base_directory: Path) -> list[Instance]:
    """Return the instances in `list_file`, prefixed with `directory` if it is set.

    Without `list_file`, return the files under `directory`, sorted. Names are relative to `base_directory`.
    """
    instances = []
    relative_path = (
        os.path.relpath(directory, base_directory)
        if directory and directory.drive == base_directory.drive
        else str(directory or ".")
    )
    prefix = "" if relative_path == "." else f"{Path(relative_path).as_posix()}/"
    for name, first, *extra_arguments in (
        _iter_listed_instances(list_file)
        if list_file
        else _iter_directory_instances(directory)
        if directory
        else ()
    ):
        instances.append(
            Instance(prefix + name, (f"{directory}/{first}" if directory else first, *extra_arguments))
        )
        if len(instances) > MAX_INSTANCES:
            raise InputError(
                f"{list_file or directory} has more instances than the limit of {MAX_INSTANCES:,}."
            )
    if not instances and (list_file or directory):
        raise InputError(f"{list_file or directory} holds no instances.")
    return instances if list_file else sorted(instances)


def _iter_listed_instances(list_file: Path) -> Iterator[list[str]]:
    for line in read_lines(list_file):
        with line.locate_errors():
            arguments = split_arguments(text := strip_comment(line.text))
        yield [text, *arguments]


def _iter_directory_instances(directory: Path) -> Iterator[list[str]]:
    """Yield [name, path] for each file under `directory`. Like irace, skip hidden files and directories."""
    for parent, subdirectories, files in os.walk(directory, followlinks=True):
        current_directory = Path(parent)
        ancestors = {path.resolve() for path in (current_directory, *current_directory.parents)}
        subdirectories[:] = [
            name
            for name in subdirectories
            if name[0] != "." and (current_directory / name).resolve() not in ancestors
        ]
        for file in files:
            if file[0] != ".":
                yield [(current_directory / file).relative_to(directory).as_posix()] * 2
