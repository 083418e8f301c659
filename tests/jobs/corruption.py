"""Helpers that modify and inspect a data directory directly, bypassing `Store`."""

import contextlib
import sqlite3


def execute_sql(data_directory, statement, *values):
    with contextlib.closing(sqlite3.connect(data_directory / "cache.db", isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def corrupt_record(data_directory, key, value=b"\x78\x01 not what was stored"):
    assert execute_sql(
        data_directory, "UPDATE Cache SET value = ? WHERE key = ? RETURNING key", value, key
    ) == [(key,)]


def snapshot_directory(directory):
    return {
        path: (path.stat().st_mode, path.is_file() and path.read_bytes())
        for path in [directory, *directory.rglob("*")]
    }
