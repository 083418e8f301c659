"""The targets and problems that a server offers. A browser selects one by name and never supplies a path.

A directory declares them in its manifest, `evolab.toml`. Reading a manifest executes no user code.
"""

import contextlib
import dataclasses
import importlib.metadata
import importlib.util
import os
import re
import reprlib
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from evolab.errors import InputError, check_choice

EntryKind = Literal["targets", "problems"]
DIRECTORIES_VARIABLE = "EVOLAB_OFFER"
ENTRY_POINT_GROUP = "evolab.offers"
MANIFEST_FILENAME = "evolab.toml"
_KEY_TYPES: dict[EntryKind, dict[str, Any]] = {
    "targets": {
        "description": str,
        "function": str,
        "parameters": str,
        "scenario": str,
        "problems": list,
        "test_problems": list,
        "known": dict,
        "maximise": bool,
        "timeout": int | float,
        "failure_cost": int | float,
    },
    "problems": {
        "description": str,
        "function": str,
        "file": str,
        "bits": int,
        "minimise": bool,
        "target": int | float,
    },
}
_REQUIRED_KEY_SETS: dict[EntryKind, tuple[set[str], ...]] = {
    "targets": ({"function", "parameters"}, {"scenario"}),
    "problems": ({"function", "bits"}, {"file"}),
}
_PATH_KEYS = ("function", "parameters", "scenario", "file")
_DEEP_KEY_PATTERN = re.compile(r"""(?:\.\s*+[\w"'-]++\s*+){100}""")
"""Matches a deeply dotted key: the memory use of `tomllib` is quadratic in the number of dots."""


@dataclasses.dataclass(frozen=True)
class ManifestEntry:
    """One target or problem of a manifest."""

    name: str
    description: str
    options: dict[str, Any]
    """The remaining keys of the entry's TOML table, with all paths made absolute."""
    directory: Path


def load_manifest_entries(kind: EntryKind) -> dict[str, ManifestEntry]:
    """Return the entries of `kind` by name: first from the directories in `EVOLAB_OFFER`, then from packages."""
    entries: dict[str, ManifestEntry] = {}
    for directory in dict.fromkeys(_iter_manifest_directories()):
        for name, table in _read_manifest(directory).get(kind, {}).items():
            if name in entries:
                raise InputError(
                    f"Two offered {kind} are named {name!r}. Rename that in {directory / MANIFEST_FILENAME}."
                )
            entries[name] = _build_entry(kind, name, table, directory)
    return entries


def register_manifest_directories(directories: tuple[Path, ...]) -> None:
    """Add `directories` to `EVOLAB_OFFER` for this process and its children, and validate all manifests."""
    path_texts = [
        os.environ.get(DIRECTORIES_VARIABLE, ""),
        *(str(directory.resolve()) for directory in directories),
    ]
    os.environ[DIRECTORIES_VARIABLE] = os.pathsep.join(filter(None, path_texts))
    for kind in _KEY_TYPES:
        load_manifest_entries(kind)


def _iter_manifest_directories() -> Iterator[Path]:
    for path_text in filter(None, os.environ.get(DIRECTORIES_VARIABLE, "").split(os.pathsep)):
        yield Path(path_text).expanduser().resolve()
    for entry_point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        package_name, *subpackages = entry_point.module.split(".")
        package = importlib.util.find_spec(package_name)
        if package is None or not package.submodule_search_locations:
            raise InputError(
                f"The entry point {entry_point.name} of {ENTRY_POINT_GROUP} names no package: {entry_point.value}."
            )
        yield Path(next(iter(package.submodule_search_locations)), *subpackages).resolve()


def _read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / MANIFEST_FILENAME
    try:
        manifest = _parse_toml(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. It lists what the folder offers, such as:\n"
            '[targets.my-ga]\nfunction = "my_ga.py:run"\nparameters = "parameters.txt"'
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}.") from None
    for kind, tables in manifest.items():
        check_choice(f"table of {path}", kind, _KEY_TYPES)
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise InputError(f"In {path}, each of the {kind} has a table of its own: [{kind}.NAME].")
    return manifest


def _parse_toml(text: str) -> dict[str, Any]:
    if not _DEEP_KEY_PATTERN.search(text):
        with contextlib.suppress(RecursionError):
            return tomllib.loads(text)
    raise ValueError("it is nested too deeply")


def _build_entry(kind: EntryKind, name: str, table: dict[str, Any], directory: Path) -> ManifestEntry:
    location = f"[{kind}.{name}] in {directory / MANIFEST_FILENAME}"
    for key, value in table.items():
        expected = _KEY_TYPES[kind][check_choice(f"key of {location}", key, _KEY_TYPES[kind])]
        if not _is_serializable(value):
            raise InputError(
                f"{key} of {location} may hold only text without NUL, finite numbers, and simple lists of those."
            )
        if not isinstance(value, expected) or isinstance(value, bool) != (expected is bool):
            raise InputError(f"{key} of {location} cannot be {reprlib.repr(value)}.")
    if table.keys() & set().union(*_REQUIRED_KEY_SETS[kind]) not in _REQUIRED_KEY_SETS[kind]:
        alternatives = ", or else ".join(
            " and ".join(sorted(key_set)) for key_set in _REQUIRED_KEY_SETS[kind]
        )
        raise InputError(f"{location} needs {alternatives}.")
    options = {key: str(directory / value) if key in _PATH_KEYS else value for key, value in table.items()}
    return ManifestEntry(name, options.pop("description", ""), options, directory)


def _is_serializable(value: object, max_depth: int = 5) -> bool:
    """Return whether `value` can be used in a job spec, a path and a command line."""
    if isinstance(value, list | dict):
        elements = value.values() if isinstance(value, dict) else value
        return max_depth > 0 and all(_is_serializable(element, max_depth - 1) for element in elements)
    if isinstance(value, str):
        return "\0" not in value
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max
