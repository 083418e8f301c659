import errno
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import pytest
from numba import types
from numba.core.caching import IndexDataCacheFile

import evolab
from evolab.kernels import cache
from evolab.kernels.compile import Kernel


@pytest.mark.slow
def test_kernel_cache_changed_callee_recompiles(tmp_path):
    """Numba's own cache would miss a change in another file, and give the old value."""
    shutil.copytree(
        Path(evolab.__file__).parent,
        tmp_path / "evolab",
        ignore=shutil.ignore_patterns("__pycache__", "*.xz"),
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}

    def run_evaluate_command():
        command = [sys.executable, "-m", "evolab", "evaluate", "onemax:4", "0111"]
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        return float(process.stdout), "Compiling kernels" in process.stderr

    assert [run_evaluate_command(), run_evaluate_command()] == [(3, True), (3, False)]
    bits_path = tmp_path / "evolab" / "kernels" / "bits.py"
    bits_path.write_text(
        bits_path.read_text(encoding="utf-8").replace("builder.ctpop(arguments[0])", "arguments[0]"),
        encoding="utf-8",
    )
    assert run_evaluate_command() == (0b1110, True)


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    """The root of an empty kernel cache. The temporary directory is also isolated."""
    monkeypatch.setattr(cache, "get_cache_directory", lambda: tmp_path / "cache")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cache._get_version_directory.cache_clear()
    yield tmp_path / "cache" / "kernels"
    cache._get_version_directory.cache_clear()


def increment(number):
    return number + 1


def is_cache_hit():
    """Return whether a new process would load the kernel from disk, and assert that its result is correct."""
    cache._get_version_directory.cache_clear()
    kernel = Kernel(increment, types.int64(types.int64), allocates=False)
    assert kernel(41) == 42
    return bool(kernel.dispatcher.stats.cache_hits)


@pytest.mark.parametrize("name", ["*.nbi", "*.nbc", "seal"])
@pytest.mark.parametrize("corrupt", [lambda _: b"", lambda data: data[:6] + bytes(len(data) - 6)])
def test_kernel_cache_corrupt_file_is_regenerated(cache_root, name, corrupt):
    assert not is_cache_hit()
    (file,) = cache_root.rglob(name)
    file.write_bytes(corrupt(file.read_bytes()))
    assert [is_cache_hit(), is_cache_hit()] == [False, True]


@pytest.mark.parametrize(
    ("setting", "value", "shares_cache"),
    [
        ("OPT", 0, False),
        ("LOOP_VECTORIZE", 0, False),
        ("BOUNDSCHECK", 1, False),
        ("NUMBA_DEFAULT_NUM_THREADS", 97, True),
    ],
)
def test_kernel_cache_other_numba_settings_misses(cache_root, monkeypatch, setting, value, shares_cache):
    with monkeypatch.context() as patch:
        patch.setattr(numba.config, setting, type(numba.config.OPT)(value) if setting == "OPT" else value)
        assert not is_cache_hit()
    assert is_cache_hit() == shares_cache


@pytest.mark.parametrize("command", ["evaluate onemax:4 0111", "run sphere --runs 2", "solve trap5:20"])
def test_command_disabled_jit_names_variable(command):
    process = subprocess.run(
        [sys.executable, "-m", "evolab", *command.split()],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert "Unset NUMBA_DISABLE_JIT" in process.stderr
    assert "Traceback" not in process.stderr


def test_kernel_cache_full_disk_still_compiles(cache_root, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", raise_disk_full)
        assert not is_cache_hit()
    assert [is_cache_hit(), is_cache_hit()] == [False, True]


@pytest.mark.skipif(sys.platform == "win32", reason="Its temporary folder is private.")
def test_kernel_cache_unusable_directory_falls_back_to_private_or_none(cache_root, tmp_path):
    cache_root.parent.write_text("A file is in the way.")
    assert [is_cache_hit(), is_cache_hit()] == [False, True]
    (private_directory,) = tmp_path.glob("evolab-kernels-*")
    private_directory.chmod(0o777)
    assert [is_cache_hit(), is_cache_hit()] == [False, False]
    assert not list(Path(__file__).parent.glob("__pycache__/*increment*"))


def test_kernel_cache_directory_unused_for_month_is_removed(cache_root):
    is_cache_hit()
    (current_directory,) = cache_root.iterdir()
    for directory, days in ((current_directory, 40), (cache_root / "old", 40), (cache_root / "recent", 20)):
        directory.mkdir(exist_ok=True)
        os.utime(directory, (time.time() - days * 86_400,) * 2)
    assert is_cache_hit()
    assert set(cache_root.iterdir()) == {current_directory, cache_root / "recent"}


def test_kernel_cache_different_processors_use_separate_directories(cache_root):
    assert cache._get_version_directory(("x86_64", "znver4")) != cache._get_version_directory(
        ("x86_64", "haswell")
    )
