"""The registry of dashboard servers on a data directory, from which commands build links."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from evolab.storage.locks import ProcessLock, is_lock_held


@contextlib.contextmanager
def register_server(data_directory: Path, url: str) -> Iterator[None]:
    """Register `url` for the duration of the block.

    The entry is valid only while its lock is held, so a killed server leaves no stale link.
    """
    lock_path = data_directory / "locks" / f"dashboard-{hashlib.sha256(url.encode()).hexdigest()[:12]}"
    with contextlib.ExitStack() as stack:
        # Serve even if the disk is full or another server has registered this URL.
        with contextlib.suppress(OSError):
            lock_path.with_suffix(".url").write_text(url, encoding="utf-8")
            stack.enter_context(ProcessLock(lock_path, timeout=0))
        yield


def find_dashboard_url(data_directory: Path) -> str | None:
    """Return the URL of the most recently started running server, or None. It ends in a slash and contains no token."""
    url_files = sorted(
        (data_directory / "locks").glob("dashboard-*.url"), key=lambda url_file: -url_file.stat().st_mtime
    )
    return next(
        (url_file.read_text("utf-8") for url_file in url_files if is_lock_held(url_file.with_suffix(""))),
        None,
    )
