"""Size-limited reading and decompression of a data file, from a path or an upload."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from evolab.errors import InputError

MAX_MEGABYTES = 200
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class DataFile(NamedTuple):
    name: str
    data: bytes

    def create_error(self, message: str, line: int | None = None) -> InputError:
        """Return an InputError whose `message` is prefixed with the file name and `line`."""
        return InputError(f"{self.name}{'' if line is None else f', line {line}'}: {message}")


def read_data_file(path: Path) -> DataFile:
    if "\0" in str(path):
        raise InputError(f"Cannot read {str(path)!r}: a path cannot hold a NUL.")
    try:
        _check_size(path.name, path.stat().st_size, MAX_MEGABYTES)
        with path.open("rb") as file:
            return _read_stream(path.name, file, MAX_MEGABYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_uploaded_file(name: str, data: bytes, max_megabytes: int = MAX_MEGABYTES) -> DataFile:
    """Return `data`, decompressed according to the suffix of `name`.

    `name` is never opened as a path. `max_megabytes` limits the decompressed size.
    """
    return _read_stream(name, io.BytesIO(data), max_megabytes)


def _read_stream(name: str, file: IO[bytes], max_megabytes: int) -> DataFile:
    suffix = PurePath(name).suffix
    open_compressed = _DECOMPRESSORS.get(suffix.lower())
    try:
        data = (open_compressed(file) if open_compressed else file).read(max_megabytes * 2**20 + 1)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"Cannot read {name}: {error}.") from None
    _check_size(name, len(data), max_megabytes)
    return DataFile(name.removesuffix(suffix) if open_compressed else name, data)


def _check_size(name: str, byte_count: int, max_megabytes: int) -> None:
    if byte_count > max_megabytes * 2**20:
        raise InputError(f"{name} holds more than {max_megabytes} MB, which is the most that is read.")
