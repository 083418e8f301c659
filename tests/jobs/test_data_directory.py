"""The data directory's location checks, permissions and format migration."""

import os
import shutil
import stat
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from evolab.errors import EvolabError
from evolab.experiments.run import RunSpec
from evolab.jobs.store import Store
from evolab.storage.database import Database, decode_record, encode_record
from evolab.storage.file_store import ContentAddressedStore
from tests.jobs.corruption import corrupt_record, execute_sql, snapshot_directory

SPEC = RunSpec(problems=["sphere"], settings=["common-wisdom"], runs=3)
OPEN_FUNCTIONS = (Store, lambda: ContentAddressedStore("table").store_arrays("t", {"values": np.ones(2)}))
posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def format_1_queue(home):
    """Create a format 1 data directory and return the ids of its two queued jobs, in reverse creation order."""
    home.mkdir()
    shutil.copy(Path(__file__).parents[1] / "stored" / "format-1.db", home / "cache.db")
    queued_ids = decode_record(execute_sql(home, "SELECT value FROM Cache WHERE key = 'jobs'")[0][0])[:-3:-1]
    for job_id in queued_ids:
        record = decode_record(
            execute_sql(home, "SELECT value FROM Cache WHERE key = ?", f"job/{job_id}")[0][0]
        )
        corrupt_record(home, f"job/{job_id}", encode_record(record | {"state": "queued", "background": True}))
    execute_sql(
        home,
        "INSERT OR REPLACE INTO Cache (key, raw, value) VALUES ('queue', 1, ?)",
        encode_record(queued_ids),
    )
    return queued_ids


def test_first_write_migrates_format_1_atomically(home, format_1_queue):
    rows = execute_sql(home, "SELECT key, value FROM Cache")
    store = Store(home)
    before = store.list_jobs()
    with pytest.raises(KeyboardInterrupt), store.transaction():
        assert Database(home).format_version == 1
        raise KeyboardInterrupt
    assert (execute_sql(home, "SELECT key, value FROM Cache"), execute_sql(home, "PRAGMA user_version")) == (
        rows,
        [(0,)],
    )
    assert [job.id for job in store.list_pending_jobs()] == format_1_queue
    store.add_job(SPEC)
    assert (Database(home).format_version, [job.id for job in store.list_pending_jobs()]) == (
        2,
        format_1_queue,
    )
    assert Store(home).list_jobs()[1:] == before


@pytest.mark.parametrize("key", ["jobs", "queue", "format"])
def test_migration_with_corrupt_index_keeps_all_jobs(home, format_1_queue, key):
    corrupt_record(home, key)
    store = Store(home)
    store.add_job(SPEC)
    assert (len(store.list_jobs()), {job.id for job in store.list_pending_jobs()}) == (5, set(format_1_queue))


@pytest.mark.parametrize("open_directory", OPEN_FUNCTIONS)
@pytest.mark.parametrize("killed", [False, True])
def test_open_newer_format_raises_without_writing(home, tmp_path, open_directory, killed):
    """If `killed`, the new format version is only in the write-ahead log."""
    (newer_directory := tmp_path / "newer").mkdir()
    database = Database(newer_directory)
    database["format"] = 3
    if not killed:
        execute_sql(newer_directory, "PRAGMA wal_checkpoint")
    home.mkdir(mode=0o755)
    for path in newer_directory.glob("cache.db*" if killed else "cache.db"):
        shutil.copy(path, home)
    before = snapshot_directory(home)
    with pytest.raises(EvolabError, match=r"has format 3.*Upgrade evolab"):
        open_directory()
    assert snapshot_directory(home) == before


def test_open_newer_format_with_uri_characters_raises_without_writing(tmp_path):
    (newer_directory := tmp_path / "newer").mkdir()
    Database(newer_directory)["format"] = 3
    execute_sql(newer_directory, "PRAGMA wal_checkpoint")
    (special_directory := tmp_path / "Zoë's #1 & 100%41").mkdir()
    shutil.copy(newer_directory / "cache.db", special_directory)
    before = snapshot_directory(special_directory)
    with pytest.raises(EvolabError, match="has format 3"):
        Store(special_directory)
    assert snapshot_directory(special_directory) == before


def test_add_job_after_format_upgrade_raises(store, home):
    Database(home).set_format_version(3)
    with pytest.raises(EvolabError, match="has format 3"):
        store.add_job(SPEC)


@posix_only
def test_existing_directory_is_restricted_to_owner(home, format_1_queue):
    home.chmod(0o755)
    Store(home).add_job(SPEC)
    assert get_mode(home) == 0o700


@posix_only
@pytest.mark.parametrize("open_directory", OPEN_FUNCTIONS)
def test_new_directory_is_restricted_to_owner(home, open_directory):
    open_directory()
    assert get_mode(home) == 0o700


@posix_only
def test_shared_directory_keeps_mode_and_restricts_managed_files(home):
    home.mkdir()
    home.chmod(0o755)
    (unrelated_file := home / "thesis.tex").touch()
    unrelated_file.chmod(0o644)
    OPEN_FUNCTIONS[1]()
    store = Store(home)
    store.add_job(SPEC)
    assert (get_mode(home), get_mode(unrelated_file)) == (0o755, 0o644)
    assert {path.name for path in home.iterdir() if get_mode(path) & 0o077} == {"thesis.tex"}


@pytest.mark.parametrize("open_directory", OPEN_FUNCTIONS)
@pytest.mark.parametrize(
    ("device", "filesystem_type", "options"),
    [
        ("server:/home", "nfs4", "rw"),
        ("//server/share", "smbfs", "rw"),
        ("mds@tcp:/scratch", "lustre", "rw"),
        ("me@host:", "fuse.sshfs", "rw"),
        ("me@host:/data", "macfuse", "rw"),
        ("Z:\\", "NTFS", "rw,remote"),
    ],
)
def test_open_on_network_filesystem_raises_without_writing(
    home, tmp_path, monkeypatch, open_directory, device, filesystem_type, options
):
    def make_mount(mount_point, fstype, device="", opts="rw"):
        return SimpleNamespace(mountpoint=str(mount_point), fstype=fstype, device=device, opts=opts)

    mounts = [
        make_mount(tmp_path.anchor, "ext4"),
        make_mount(tmp_path, "autofs"),
        make_mount(tmp_path, filesystem_type, device, options),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with pytest.raises(
        EvolabError, match=r"network file system.*EVOLAB_HOME to a directory on a local disk\.$"
    ):
        open_directory()
    assert not home.exists()
    mounts.append(make_mount(home, "xfs"))
    Store().add_job(SPEC)
    mounts.pop()
    with pytest.raises(EvolabError, match="copy the whole folder"):
        open_directory()


def test_open_uncreatable_directory_raises_with_path(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(EvolabError, match=r"Cannot open the data directory .*EVOLAB_HOME"):
        Store(tmp_path / "file" / "home")
