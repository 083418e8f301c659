"""Removal of expired data by the queue supervisor."""

import os

from evolab.jobs import supervision
from evolab.storage import file_inventory
from evolab.storage.file_store import ContentAddressedStore
from tests.processes import wait_until


def test_supervised_store_without_submissions_removes_an_expired_upload(store, monkeypatch):
    monkeypatch.setattr(supervision, "_EXPIRY_INTERVAL_SECONDS", 0.01)
    file_store = ContentAddressedStore("table")
    expired_key = file_store.store_arrays("old.csv", {"values": [1.0]})
    os.utime(*file_inventory.list_paths(store.directory), (0, 0))
    recent_key = file_store.store_arrays("new.csv", {"values": [2.0]})
    with supervision.supervise_queue(store):
        wait_until(lambda: not file_store.has_key(expired_key))
    assert file_store.has_key(recent_key)
