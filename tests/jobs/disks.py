"""Helpers that mount and fill a small tmpfs. Tests are skipped if mounting fails."""

import contextlib
import errno
import shutil
import subprocess

import pytest


@contextlib.contextmanager
def mount_tmpfs(mount_point, megabytes):
    mount_point.mkdir()
    mount_command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", mount_point]
    if not shutil.which("mount") or subprocess.run(mount_command, capture_output=True).returncode:
        pytest.skip("no file system can be mounted")
    try:
        yield mount_point
    finally:
        subprocess.run(["umount", "-l", mount_point], check=True)


def fill_disk(disk):
    with pytest.raises(OSError) as exception_info, (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert exception_info.value.errno == errno.ENOSPC
