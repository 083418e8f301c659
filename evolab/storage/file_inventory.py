"""Listing, expiry, deletion and total size of the content-addressed files in a data directory."""

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from evolab.json_types import Json

RETENTION_DAYS = 7
"""An unreferenced file is deleted this many days after it was last stored."""
_FILENAME_PATTERN = re.compile(r"([0-9a-f]{12}(?=\.\w+\.npz)|[0-9a-f]{32}(?=\.part))\..*")
"""A stored file's name starts with its digest.

A temporary file's, which a killed process may leave, starts with a UUID.
"""


def find_digests(specs: object) -> set[str]:
    """Return the digest of every string in `specs` that has the form of a file key."""
    return set(re.findall(r'@([0-9a-f]{12})"', json.dumps(specs)))


def find_required_digests(spec: Json) -> set[str]:
    """Return the digests of the files that `spec` needs. Other fields may only resemble a file key."""
    return find_digests([spec.get(field) for field in ("problem", "problems", "test_problems", "table")])


def list_paths(data_directory: Path, digests: Collection[str] | None = None) -> list[Path]:
    return [
        Path(entry)
        for digest, entry, _ in _iter_entries(data_directory)
        if digests is None or digest in digests
    ]


def find_stale_digests(data_directory: Path) -> set[str]:
    cutoff_time = time.time() - RETENTION_DAYS * 86_400
    return {
        digest for digest, _, file_stat in _iter_entries(data_directory) if file_stat.st_mtime < cutoff_time
    }


def delete_files(data_directory: Path, digests: Collection[str]) -> None:
    for path in list_paths(data_directory, digests):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        with contextlib.suppress(OSError):  # Windows cannot delete an open file.
            path.unlink()


def compute_total_size(data_directory: Path) -> int:
    return sum(file_stat.st_size for _, _, file_stat in _iter_entries(data_directory))


def _iter_entries(data_directory: Path) -> Iterator[tuple[str, os.DirEntry[str], os.stat_result]]:
    with contextlib.suppress(FileNotFoundError), os.scandir(data_directory / "files") as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                if match := _FILENAME_PATTERN.fullmatch(entry.name):
                    yield match[1], entry, entry.stat()
