"""A JSON-only key-value store on diskcache and SQLite, without eviction, in which writers never block readers.

It overrides these diskcache defaults: pickling, eviction above 1 GB, large values in files that an overwrite deletes
before the commit, a write on every open, and trust in the settings and file names in the database.
"""

import contextlib
import json
import logging
import math
import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import MODE_RAW

from evolab.errors import EvolabError
from evolab.storage.data_directory import (
    CONNECTION_LOCK,
    DATABASE_FILENAME,
    read_format_version,
    restrict_permissions,
)
from evolab.storage.disk_reserve import DiskReserve
from evolab.storage.suspend_guard import defer_suspend

_DISK_FULL_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
"""An exceeded quota gives `IOERR_WRITE`, and no space for the WAL index gives `IOERR_SHMSIZE`."""
_AUTO_VACUUM_INCREMENTAL = 2
_BUSY_WARNING_SECONDS = 15
_PAGES_PER_STEP, _KEYS_PER_STEP = 32, 16
_VACUUM_STEP_SQL = f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})"
_PRAGMAS = ("synchronous = FULL", "secure_delete = FAST", "trusted_schema = 0", "wal_autocheckpoint = 64")
"""`wal_autocheckpoint` keeps the WAL small enough to checkpoint within the disk reserve."""
_PREFIX_CONDITION_SQL = "raw = 1 AND key >= ?1 AND key < ?1 || '~'"


class DiskFullError(EvolabError):
    """A write failed for lack of disk space. It changed nothing and may be retried."""

    def __init__(self, *_: object) -> None:
        super().__init__(
            "The disk of the data directory is full, so nothing more can be stored. What is stored is safe. Make room "
            "on it, or here with `evolab jobs empty-bin` or `evolab jobs delete --for-good JOB`."
        )


class CorruptRecordError(EvolabError):
    """A stored record cannot be read."""


def encode_record(value: Any) -> bytes:
    return zlib.compress(json.dumps(value, allow_nan=False, separators=(",", ":")).encode(), 1)


def decode_record(encoded: bytes, parse_json: Callable[[str], Any] = json.loads) -> Any:
    try:
        return parse_json(zlib.decompress(encoded).decode())
    except zlib.error, TypeError, ValueError, RecursionError:
        raise CorruptRecordError("The data directory holds a record that evolab cannot read.") from None


class _InlineBytesDisk(diskcache.Disk):
    """A diskcache serializer that stores every value as raw bytes inside SQLite."""

    def store(self, value: bytes, read: bool, key: Any = None) -> tuple[int, int, None, Any]:
        return 0, MODE_RAW, None, sqlite3.Binary(value)

    def remove(self, file_path: str) -> None:
        """Do nothing: values are never stored in files, so a row's `file_path` is not trusted."""


class _Cache(diskcache.Cache):
    """A cache with fixed settings. It ignores the database's `Settings` table, which could set any pragma."""

    cull_limit = 0

    def __init__(self, directory: Path) -> None:
        self.path = directory / DATABASE_FILENAME
        self._disk, self._local, self._txn_id = _InlineBytesDisk(str(directory)), threading.local(), None

    def create_tables(self) -> None:
        settings = {
            "eviction_policy": "none",
            "cull_limit": 0,
            "sqlite_auto_vacuum": _AUTO_VACUUM_INCREMENTAL,
        }
        super().__init__(str(self.path.parent), disk=_InlineBytesDisk, sqlite_synchronous=2, **settings)

    def open_connection(self, *pragmas: str) -> sqlite3.Connection:
        with CONNECTION_LOCK:
            # A short timeout with retries keeps the wait interruptible by Ctrl-C.
            connection = sqlite3.connect(self.path, timeout=0.5, isolation_level=None)
            try:
                for pragma in (*pragmas, *_PRAGMAS):
                    connection.execute(f"PRAGMA {pragma}")
                connection.execute("PRAGMA schema_version")
            except BaseException:
                connection.close()
                raise
        connection.text_factory = lambda text: text.decode(errors="replace")
        return connection

    @property
    def _con(self) -> sqlite3.Connection:
        if getattr(self._local, "con", None) is None or self._local.pid != os.getpid():
            self._local.con, self._local.pid = self.open_connection(), os.getpid()
        return self._local.con


class _TransactionState(threading.local):
    deferred_actions: list[Callable[[], None]] | None = None
    """The callbacks to run after this thread's transaction, or None outside a transaction."""
    disk_full = False
    """Whether a write raised `DiskFullError`. The whole transaction then fails, even if that was caught."""


class Database:
    """A store of JSON values under string keys. Opening an existing database writes nothing."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._cache, self._transaction_state = (
            directory,
            _Cache(directory),
            _TransactionState(),
        )
        self._reserve = DiskReserve(directory)
        self._initial_stat: os.stat_result | None = None
        if not self._fetch_rows("SELECT 1 FROM sqlite_master WHERE name = 'Cache_key_raw'"):
            restrict_permissions(directory)
            with self._translate_errors():
                _retry_while_busy(self._cache.create_tables)
        self._initial_stat = self._cache.path.stat()

    @property
    def format_version(self) -> int:
        return self._execute_read(read_format_version)

    def set_format_version(self, version: int) -> None:
        self["format"] = version
        self._execute_write(f"PRAGMA user_version = {version}")

    @property
    def in_transaction(self) -> bool:
        return self._transaction_state.deferred_actions is not None

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Open a write transaction, waiting for any other writer. A nested call joins the outer transaction."""
        if self.in_transaction:
            if self._transaction_state.disk_full:
                raise DiskFullError
            with self._translate_errors():
                yield
            return
        self._check_not_replaced()
        actions = self._transaction_state.deferred_actions = []
        try:
            with defer_suspend(), self._translate_errors(), contextlib.ExitStack() as stack:
                _retry_while_busy(lambda: stack.enter_context(self._cache.transact()))
                initial_page_count = self._execute_pragma("page_count")
                yield
                if self._transaction_state.disk_full or not self._has_space_for_growth(initial_page_count):
                    raise DiskFullError
            self._reserve.allocate_space()
        finally:
            self._transaction_state.deferred_actions, self._transaction_state.disk_full = None, False
            for action in actions:
                action()

    def run_after_transaction(self, action: Callable[[], None]) -> None:
        """Call `action` after this thread's transaction commits or rolls back, or now if there is none."""
        if self._transaction_state.deferred_actions is None:
            action()
        else:
            self._transaction_state.deferred_actions.append(action)

    def reclaim_space(
        self, remove: Callable[[], object], list_bulk_keys: Callable[[], Sequence[str]]
    ) -> None:
        """Call `remove`, and return the freed pages to the file system.

        On a full disk, the keys from `list_bulk_keys` are first removed in batches, because the WAL may have no space
        for one large transaction.
        """

        def remove_in_steps() -> None:
            for start in range(0, len(keys), _KEYS_PER_STEP):
                with self.transaction():
                    for key in keys[start : start + _KEYS_PER_STEP]:
                        self.remove_key(key)
                self._checkpoint_wal("PASSIVE")
            remove()

        if self.in_transaction:
            remove()
            return
        try:
            self._remove_and_vacuum(remove)
        except DiskFullError:
            keys = list_bulk_keys()
            with self._reserve.release_space():
                self._remove_and_vacuum(remove_in_steps)

    def get_encoded(self, key: str) -> bytes | None:
        rows = self._fetch_rows("SELECT ifnull(value, x'') FROM Cache WHERE key = ? AND raw = 1", key)
        return rows[0][0] if rows else None

    def get(self, key: str, default: Any = None) -> Any:
        return default if (encoded := self.get_encoded(key)) is None else decode_record(encoded)

    def __contains__(self, key: str) -> bool:
        return bool(self._fetch_rows("SELECT 1 FROM Cache WHERE key = ? AND raw = 1", key))

    def __setitem__(self, key: str, value: Any) -> None:
        """Store `value` under `key`. A `bytes` value must already be encoded."""
        encoded = value if isinstance(value, bytes) else encode_record(value)
        with self.transaction():
            self._cache.set(key, encoded)

    def list_keys(self, prefix: str) -> list[str]:
        """Return the keys that start with `prefix`, without it, in insertion order."""
        rows = self._fetch_rows(f"SELECT key FROM Cache WHERE {_PREFIX_CONDITION_SQL} ORDER BY rowid", prefix)
        return [key.removeprefix(prefix) for (key,) in rows]

    def get_encoded_by_prefix(self, prefix: str) -> dict[str, bytes]:
        rows = self._fetch_rows(
            f"SELECT rowid, key, ifnull(value, x'') FROM Cache WHERE {_PREFIX_CONDITION_SQL}", prefix
        )
        return {key.removeprefix(prefix): encoded for _, key, encoded in sorted(rows)}

    def get_encoded_by_index(self, index_prefix: str, prefix: str) -> dict[str, bytes]:
        """Return the encoded records under `prefix` whose key suffix also exists under `index_prefix`.

        They are keyed by suffix, in the insertion order of the index keys.
        """
        index_query = (
            "SELECT rowid AS position, substr(key, length(?1) + 1) AS name "
            f"FROM Cache WHERE {_PREFIX_CONDITION_SQL}"
        )
        join_clause = f"({index_query}) CROSS JOIN Cache ON key = ?2 || name AND raw = 1"
        return dict(
            self._fetch_rows(
                f"SELECT name, ifnull(value, x'') FROM {join_clause} ORDER BY position", index_prefix, prefix
            )
        )

    def remove_key(self, key: str) -> None:
        self._execute_write("DELETE FROM Cache WHERE key = ? AND raw = 1", key)

    def rename_key(self, key: str, new_key: str) -> None:
        self._execute_write("UPDATE Cache SET key = ? WHERE key = ? AND raw = 1", new_key, key)

    def get_used_bytes(self) -> int:
        pragma_tables = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        return int(
            self._fetch_rows(f"SELECT (page_count - freelist_count) * page_size FROM {pragma_tables}")[0][0]
        )

    def _has_space_for_growth(self, initial_page_count: int) -> bool:
        """Return whether the database file can grow by the new pages.

        Pages that fit only in the WAL would stay there, and leave no space for deletions.
        """
        if (page_count := self._execute_pragma("page_count")) <= initial_page_count:
            return True
        required_bytes = page_count * self._execute_pragma("page_size") - self._cache.path.stat().st_size
        return required_bytes < shutil.disk_usage(self._directory).free

    def _remove_and_vacuum(self, remove: Callable[[], object]) -> None:
        """Call `remove`, then vacuum in small steps. One step would need WAL space for all moved pages."""
        if self._execute_pragma("auto_vacuum") != _AUTO_VACUUM_INCREMENTAL:
            self._execute_pragma(f"auto_vacuum = {_AUTO_VACUUM_INCREMENTAL}")
        remove()
        with contextlib.suppress(DiskFullError):
            for _ in range(0, self._execute_pragma("freelist_count"), _PAGES_PER_STEP):
                with self._translate_errors():
                    # `execute` would move only one page.
                    _retry_while_busy(lambda: self._cache._con.executescript(_VACUUM_STEP_SQL))
                self._checkpoint_wal("PASSIVE")
        self._checkpoint_wal("TRUNCATE")

    def _checkpoint_wal(self, mode: str) -> None:
        with contextlib.suppress(DiskFullError):
            self._execute_pragma(f"wal_checkpoint({mode})")

    def _execute_pragma(self, pragma: str) -> int:
        with self._translate_errors():
            rows = _retry_while_busy(lambda: self._cache._con.execute(f"PRAGMA {pragma}").fetchall())
        return rows[0][0] if rows and rows[0] else 0

    def _execute_write(self, statement: str, *values: object) -> None:
        with self.transaction():
            self._cache._con.execute(statement, values)

    def _fetch_rows(self, query: str, *values: object) -> list[Any]:
        return self._execute_read(lambda connection: connection.execute(query, values).fetchall())

    def _execute_read[Value](self, read: Callable[[sqlite3.Connection], Value]) -> Value:
        """Call `read` with a connection, retrying while the database is busy. It also works on a full disk."""

        def try_read() -> Value:
            try:
                return read(self._cache._con)
            except sqlite3.Error as error:
                if self.in_transaction or _get_error_code(error) not in _DISK_FULL_CODES:
                    raise
            # Without space for the WAL index no other connection is open, and exclusive mode needs no index.
            self._cache.close()
            with contextlib.closing(
                self._cache.open_connection("locking_mode = EXCLUSIVE")
            ) as exclusive_connection:
                return read(exclusive_connection)

        if not self.in_transaction:
            self._check_not_replaced()
        with self._translate_errors():
            return _retry_while_busy(try_read)

    def _check_not_replaced(self) -> None:
        """Raise `EvolabError` if the database file was removed or replaced.

        Existing connections would keep using the old file, while new ones would open another.
        """
        with contextlib.suppress(FileNotFoundError):
            if self._initial_stat is None or os.path.samestat(self._initial_stat, self._cache.path.stat()):
                return
        raise EvolabError(
            f"The data directory {self._directory} was removed or replaced while in use. Start evolab again."
        )

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert SQLite and diskcache errors to `DiskFullError` or `EvolabError`."""
        try:
            yield
        except (sqlite3.Error, diskcache.Timeout) as error:
            if isinstance(error.__context__, EvolabError):
                # SQLite had rolled back already, so that diskcache's own rollback failed.
                raise error.__context__ from None
            if (code := _get_error_code(error)) in _DISK_FULL_CODES:
                self._transaction_state.disk_full = self.in_transaction
                raise DiskFullError from None
            reason = error.__context__ if isinstance(error, diskcache.Timeout) else error
            if code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise EvolabError(
                    f"{self._cache.path} is damaged ({reason}). Put a backup in its place, or move it away to start "
                    "afresh. The `.recover` command of sqlite3 may save some of its jobs."
                ) from None
            raise EvolabError(
                f"Cannot use the data directory {self._directory}: {reason}. Set EVOLAB_HOME to another one."
            ) from None


def _get_error_code(error: BaseException) -> int:
    """Return the SQLite error code, or 0. diskcache wraps every failure to begin a transaction in `Timeout`."""
    cause = error.__context__ if isinstance(error, diskcache.Timeout) else error
    return getattr(cause, "sqlite_errorcode", 0)


def _retry_while_busy[Value](operation: Callable[[], Value]) -> Value:
    warning_time = time.monotonic() + _BUSY_WARNING_SECONDS
    while True:
        try:
            return operation()
        except (sqlite3.Error, diskcache.Timeout) as error:
            if _get_error_code(error) & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        if time.monotonic() > warning_time:
            warning_time = math.inf
            logging.getLogger("evolab").warning(
                "Waiting for another process that is writing to the data directory. "
                "If you have stopped one, as in a debugger, let it go on or end it."
            )
