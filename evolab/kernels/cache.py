"""The disk cache of compiled kernels. A missing, corrupt or read-only cache only causes recompilation."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numba

from evolab.paths import PACKAGE_DIRECTORY, get_cache_directory

_MAX_UNUSED_SECONDS = 30 * 24 * 3600
_RUNTIME_SETTINGS = re.compile("CUDA|THREAD|CACHE")
_SOURCE_CONTENTS = [
    source.read_bytes()
    for package in ("kernels", "problems", "algorithms")
    for source in sorted((PACKAGE_DIRECTORY / package).rglob("*.py"))
]
"""Read at import, so that a server still running after an upgrade cannot cache old code under the new hash."""


def compile_cached(dispatcher: Any, signature: Any) -> None:
    """Load the machine code of `dispatcher` for `signature` from the cache, or compile and cache it."""
    function = dispatcher.py_func
    directory = _get_version_directory((dispatcher.targetctx.codegen().magic_tuple(), _get_numba_settings()))
    if directory is not None:
        directory /= _compute_digest([f"{function.__module__}.{function.__qualname__}".encode()])
    if directory is None or not (_is_writable(directory) and _validate_or_clear(directory)):
        dispatcher.compile(signature)
        return
    _enable_caching(dispatcher, directory)
    try:
        dispatcher.compile(signature)
        if dispatcher.stats.cache_misses:
            (directory / "seal").write_bytes(_compute_checksum(directory))
    except OSError:
        if not dispatcher.signatures:  # On a full disk the kernel is compiled but not cached.
            raise


def _get_numba_settings() -> str:
    """Return Numba's configuration, such as `NUMBA_OPT`, except the settings known not to affect machine code."""
    names = (name for name in dir(numba.config) if name.isupper() and not _RUNTIME_SETTINGS.search(name))
    return repr({name: getattr(numba.config, name) for name in names})


def _enable_caching(dispatcher: Any, directory: Path) -> None:
    """Cache `dispatcher` in `directory`.

    Numba reads the global CACHE_DIR only here, so it is restored for other libraries.
    """
    config: Any = numba.config
    previous_directory, config.CACHE_DIR = config.CACHE_DIR, str(directory)
    try:
        dispatcher.enable_caching()
    finally:
        config.CACHE_DIR = previous_directory


def _validate_or_clear(directory: Path) -> bool:
    """Delete the cache files unless their checksum matches, and return whether `directory` is usable.

    Numba would fail permanently on a corrupt file, or execute it.
    """
    with contextlib.suppress(OSError):
        if (directory / "seal").read_bytes() == _compute_checksum(directory):
            return True
    try:
        for file in _list_cache_files(directory):
            file.unlink(missing_ok=True)
    except OSError:
        return False
    return True


def _compute_checksum(directory: Path) -> bytes:
    return _compute_digest([file.read_bytes() for file in _list_cache_files(directory)]).encode()


def _list_cache_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("*/*.nb[ic]"))


@functools.cache
def _get_version_directory(compiler_configuration: object) -> Path | None:
    """Return a writable cache directory named by a hash of all inputs to the machine code, or None.

    Numba does not detect a change to a callee in another file. It also numbers a function's files without a lock,
    so two CPU types that share a home directory could load each other's code.
    """
    configuration = repr(
        (compiler_configuration, numba.__version__, sys.version_info[:2], str(PACKAGE_DIRECTORY))
    )
    name = _compute_digest([*_SOURCE_CONTENTS, configuration.encode()])
    for find_root in (_get_default_root, _create_private_temporary_root):
        with contextlib.suppress(OSError):
            if _is_writable((root := find_root()) / name):
                os.utime(root / name)
                _remove_unused_versions(root)
                return root / name
    return None


def _get_default_root() -> Path:
    return get_cache_directory() / "kernels"


def _create_private_temporary_root() -> Path:
    """Create the fallback cache root for a read-only home directory.

    Kernels are executable code, so raise PermissionError unless only the current user has access.
    """
    if sys.platform == "win32":
        return Path(tempfile.gettempdir(), "evolab-kernels")  # The temporary directory is per user.
    directory = Path(tempfile.gettempdir(), f"evolab-kernels-{os.getuid()}")
    directory.mkdir(0o700, exist_ok=True)
    status = directory.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077 or directory.is_symlink():
        raise PermissionError(directory)
    return directory


def _is_writable(directory: Path) -> bool:
    """Create `directory` and return whether it is writable.

    Given a read-only one, Numba falls back to its default directories, where code goes stale when a callee
    changes.
    """
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return False
    return True


def _remove_unused_versions(root: Path) -> None:
    with contextlib.suppress(OSError):
        for directory in root.iterdir():
            if directory.stat().st_mtime < time.time() - _MAX_UNUSED_SECONDS:
                shutil.rmtree(directory, ignore_errors=True)


def _compute_digest(parts: list[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]
