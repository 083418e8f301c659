"""Helpers that load the members of the stored test archive and build archives from them."""

import functools
import io
import json
import zipfile
from pathlib import Path

import numpy as np

STORED_ARCHIVE_PATH = Path(__file__).parents[1] / "stored" / "archive-1.zip"


@functools.cache
def read_member_bytes():
    with zipfile.ZipFile(STORED_ARCHIVE_PATH) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_archive_members():
    """Return the members by name: JSON members decoded, and .npz members as dicts of arrays."""
    return {
        name: json.loads(content) if name.endswith(".json") else dict(np.load(io.BytesIO(content)))
        for name, content in read_member_bytes().items()
    }


def find_archived_job(archive_members, kind, title_substring=""):
    jobs = (document for name, document in archive_members.items() if name.startswith("jobs/"))
    return next(
        document
        for document in jobs
        if document["job"]["kind"] == kind and title_substring in document["job"]["title"]
    )


def build_archive(archive_members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, value in archive_members.items():
            if isinstance(value, dict) and name.endswith(".npz"):
                np.savez(arrays := io.BytesIO(), **value)
                value = arrays.getvalue()
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return file
