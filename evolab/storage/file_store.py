"""Content-addressed storage of parsed input files as arrays, so that a job never reopens the original file.

A *key* such as `uf20.cnf@3f2a9c01b7de` consists of a label and a digest of the arrays. Lookup uses only the digest,
so a key from a browser is safe to use.
"""

import hashlib
import os
import re
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from evolab.arrays import Arrays
from evolab.errors import EvolabError, InputError
from evolab.paths import get_data_directory
from evolab.readers.data_file import DataFile, read_data_file
from evolab.storage.data_directory import prepare_data_directory

KEY_PATTERN = r"(.+)@([0-9a-f]{12})"
_INVALID_LABEL_PATTERN = re.compile(r"^-|[:|/\\\x00-\x1f\ud800-\udfff]")
"""Characters with a special meaning in a command line, a problem name or a URL."""
_staging_directory: ContextVar[Path | None] = ContextVar("drafts", default=None)


class ContentAddressedStore:
    """The stored files of one `kind`, such as "table" or "instance"."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def store_arrays(self, name: str, arrays: Arrays) -> str:
        """Store `arrays` under the label `name`, and return their key.

        Content that is already stored keeps its first label, so that job ids stay the same.
        """
        key = compute_key(name, arrays)
        if self._is_valid(key):
            # Restart the retention period, which applies while no job references the file.
            with suppress(OSError):
                os.utime(self._get_path(key))
        else:
            self._write_atomically(self._get_path(key), {"key": key, **arrays})
        with self.open_arrays(key) as stored_arrays:
            return str(stored_arrays["key"])

    def resolve_key(self, path_or_key: str | Path, parse_file: Callable[[DataFile], Arrays]) -> str:
        """Return the key for `path_or_key`, parsing and storing the file if it is a path.

        For a key that is not stored, the label is tried as a path, so `path_or_key` must come from a local user.
        """
        path, key_match = Path(path_or_key), re.fullmatch(KEY_PATTERN, str(path_or_key))
        if key_match and not os.path.exists(path):  # noqa: PTH110  Path's own raises on a long name.
            if not self.has_key(key_match[0]) and os.path.isfile(key_match[1]):  # noqa: PTH113
                self.resolve_key(key_match[1], parse_file)
            return key_match[0]
        source = read_data_file(path)
        return self.store_arrays(source.name, parse_file(source))

    def has_key(self, key: str) -> bool:
        return bool(re.fullmatch(KEY_PATTERN, key)) and self._get_path(key).exists()

    @contextmanager
    def open_arrays(self, key: str) -> Iterator[Arrays]:
        """Yield the arrays of `key`, which load lazily. Raise `InputError` if the file is missing or corrupt."""
        if not self.has_key(key):
            raise InputError(f"The data directory holds no copy of {key}. Give the file itself.")
        try:
            with (
                self._get_path(key).open("rb") as file,
                np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays,
            ):
                yield arrays
        except zipfile.BadZipFile:
            raise InputError(f"The copy of {key} is damaged. Give the file itself again.") from None

    def _get_path(self, key: str) -> Path:
        name, staging_directory = f"{key[-12:]}.{self._kind}.npz", _staging_directory.get()
        return (
            staging_directory / name
            if staging_directory and (staging_directory / name).exists()
            else get_data_directory() / "files" / name
        )

    def _is_valid(self, key: str) -> bool:
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(self._get_path(key)) as archive:
            return archive.testzip() is None
        return False

    def _write_atomically(self, path: Path, arrays: Arrays) -> None:
        temporary_path = path.with_name(f"{uuid.uuid4().hex}.part")
        try:
            prepare_data_directory(get_data_directory())
            path.parent.mkdir(mode=0o700, exist_ok=True)
            try:
                write_arrays(temporary_path, arrays)
                temporary_path.replace(path)
            finally:
                temporary_path.unlink(missing_ok=True)
        except OSError as error:
            raise EvolabError(f"Cannot keep a copy in {path.parent}: {error.strerror}.") from None


def compute_key(name: str, arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for field, array in arrays.items():
        digest.update(f"{field}{np.shape(array)}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return f"{_INVALID_LABEL_PATTERN.sub('_', name) or 'file'}@{digest.hexdigest()[:12]}"


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Write `arrays` to `path` and fsync it, so that the file is durable before any job that references it."""
    path.touch(mode=0o600)
    with path.open("wb") as file:
        np.savez(file, **arrays)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def use_staging_directory(directory: Path) -> Iterator[None]:
    """Make the files in `directory`, which are not stored yet, resolvable by key in this thread."""
    token = _staging_directory.set(directory)
    try:
        yield
    finally:
        _staging_directory.reset(token)
