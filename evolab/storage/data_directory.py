"""Checks of the data directory's file system, format version and permissions, made before any write."""

import contextlib
import json
import re
import sqlite3
import stat
import threading
import zlib
from pathlib import Path
from urllib.parse import quote

import psutil

from evolab.errors import EvolabError

FORMAT_VERSION = 2
DATABASE_FILENAME = "cache.db"
CONNECTION_LOCK = threading.RLock()
"""Serializes the opening of connections.

Those of one process share the WAL index, so one opened during a read-only probe could never write.
"""

_NETWORK_FILESYSTEM_PATTERN = re.compile(
    r"nfs\d*|cifs|smb\w*|lustre|gpfs|mmfs|beegfs|ceph(fs|-fuse)?|glusterfs|panfs|wekafs|pvfs2|orangefs|(open)?afs|afpfs"
    r"|9p|drvfs|vboxsf|vmhgfs-fuse|sshfs|rclone|s3fs|gcsfuse|blobfuse2?|juicefs|davfs|webdav|gvfsd-fuse"
)
_MANAGED_FILENAME_PATTERN = re.compile(
    r"cache\.db.*|files|locks|reserve|workers|worker\.log.*|tokens.*|\.DS_Store"
)
_STORED_FILENAME_PATTERN = re.compile(r"[0-9a-f]+\.(\w+\.npz|part)")


def prepare_data_directory(directory: Path) -> None:
    """Create `directory` with owner-only access.

    Raise `EvolabError`, without writing, if it is on a network file system or has a newer format.
    """
    _reject_network_filesystem(directory.resolve())
    check_format_version(directory, _peek_format_version(directory))
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    restrict_permissions(directory)


def restrict_permissions(directory: Path) -> None:
    """Remove group and other permissions from evolab's files in `directory`.

    A directory that also contains unrelated files keeps its mode.
    """
    managed_paths = [*directory.glob(f"{DATABASE_FILENAME}*"), directory / "locks", directory / "worker.log"]
    for path in filter(_is_accessible_to_others, [directory, directory / "files", *managed_paths]):
        name_pattern = _MANAGED_FILENAME_PATTERN if path == directory else _STORED_FILENAME_PATTERN
        # Only a file's owner may change its mode.
        with contextlib.suppress(OSError):
            if path in managed_paths or (
                path != Path.home() and all(name_pattern.fullmatch(child.name) for child in path.iterdir())
            ):
                path.chmod(stat.S_IMODE(path.stat().st_mode) & 0o700)


def read_format_version(connection: sqlite3.Connection) -> int:
    """Return the format version from the `format` record, or else from `PRAGMA user_version`.

    It is stored twice to tolerate one corrupt record. Format 1 has only the record.
    """
    row = connection.execute("SELECT value FROM Cache WHERE key = 'format' AND raw = 1").fetchone()
    with contextlib.suppress(zlib.error, TypeError, ValueError):
        return int(json.loads(zlib.decompress(row[0])))
    return int(connection.execute("PRAGMA user_version").fetchone()[0]) or 1


def check_format_version(directory: Path, format_version: int) -> None:
    if format_version > FORMAT_VERSION:
        raise EvolabError(
            f"The data directory {directory} has format {format_version}, and this evolab reads formats up to "
            f"{FORMAT_VERSION}. Upgrade evolab, or set EVOLAB_HOME to another directory."
        )


def _peek_format_version(directory: Path) -> int:
    """Return the format version without creating the WAL and its index, as a normal connection would.

    The `immutable` fallback does not see changes that are only in the WAL.
    """
    path = directory.resolve() / DATABASE_FILENAME
    uri = f"file:{quote(bytes(path), safe='')}"  # `Path.as_uri` would load an HTTP client for every command.
    has_wal = all(path.with_name(f"{DATABASE_FILENAME}-{suffix}").exists() for suffix in ("wal", "shm"))
    for uri_option in ["readonly_shm=1", "immutable=1"] if has_wal else ["immutable=1"]:
        with (
            CONNECTION_LOCK,
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"{uri}?mode=ro&{uri_option}", uri=True)) as connection,
        ):
            (user_version,) = connection.execute("PRAGMA user_version").fetchone()
            return user_version if user_version > FORMAT_VERSION else read_format_version(connection)
    return FORMAT_VERSION


def _is_accessible_to_others(path: Path) -> bool:
    try:
        return bool(path.stat().st_mode & 0o077)
    except OSError:
        return False


def _reject_network_filesystem(directory: Path) -> None:
    if filesystem_type := _detect_network_filesystem(directory):
        migration_hint = (
            " To keep your jobs, stop evolab on every machine and copy the whole folder there first."
            if (directory / DATABASE_FILENAME).exists()
            else ""
        )
        raise EvolabError(
            f"The data directory {directory} is on a network file system ({filesystem_type}), "
            "where SQLite's locks are not safe and jobs could be lost. "
            f"Set EVOLAB_HOME to a directory on a local disk.{migration_hint}"
        )


def _detect_network_filesystem(directory: Path) -> str | None:
    """Return a description of the network file system that contains `directory`, or None."""
    if directory.drive.startswith("\\\\") and not directory.drive.endswith(":"):
        return "a Windows share"
    try:
        mounts = [
            partition
            for partition in psutil.disk_partitions(all=True)
            if directory.is_relative_to(partition.mountpoint)
        ]
    except OSError:
        return None
    # Of two mounts on one mount point, such as autofs and then nfs, the later is effective.
    mount = max(reversed(mounts), key=lambda partition: len(partition.mountpoint), default=None)
    if mount is None:
        return None
    filesystem_type = mount.fstype.lower().removeprefix("fuse.")
    if _NETWORK_FILESYSTEM_PATTERN.fullmatch(filesystem_type):
        return filesystem_type
    # Windows flags a mapped drive as remote. On macOS only the HOST:PATH device identifies sshfs.
    if "remote" in mount.opts.split(",") or ("fuse" in filesystem_type and re.match(r"[^/]+:", mount.device)):
        return mount.device
    return None
