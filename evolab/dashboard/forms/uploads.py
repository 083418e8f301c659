"""File uploads. An upload is parsed as data, stored, and then referenced by its content key."""

import threading
from collections.abc import Callable
from typing import Any, cast

import streamlit as st
from streamlit.typing import UploadedFile

from evolab.arrays import Arrays
from evolab.dashboard import catalogue, permissions
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.dashboard.server.guests import MAX_GUEST_UPLOAD_MEGABYTES
from evolab.errors import InputError
from evolab.jobs.limits import check_disk_space
from evolab.readers.data_file import MAX_MEGABYTES, DataFile, read_uploaded_file
from evolab.storage.file_store import ContentAddressedStore

_read_lock = threading.Lock()
"""Serialises parsing, which takes several times a file's size in memory, across concurrent uploads."""


def prompt_for_upload(
    label: str, help_text: str, file_store: ContentAddressedStore, read: Callable[[DataFile], Arrays]
) -> str | None:
    """Show an uploader and return the file's key in `file_store`, or None until a valid file is uploaded."""
    file = show_uploader(label, help_text)
    return None if file is None else store_upload(file, label, file_store, read)


def show_uploader(label: str, help_text: str) -> UploadedFile | None:
    return st.file_uploader(label, help=help_text, max_upload_size=_get_size_limit())


def store_upload(
    file: UploadedFile,
    label: str,
    file_store: ContentAddressedStore,
    read: Callable[..., Arrays],
    *arguments: Any,
) -> str | None:
    """Store `read(file, *arguments)` in `file_store` and return its key, or show the error and return None."""

    def parse_and_store(source: DataFile, *arguments: Any) -> str:
        check_disk_space(catalogue.get_store())
        return file_store.store_arrays(source.name, read(source, *arguments))

    return read_upload(file, label, parse_and_store, *arguments, is_valid=file_store.has_key)


def read_upload[T](
    file: UploadedFile,
    label: str,
    read: Callable[..., T],
    *arguments: Any,
    is_valid: Callable[[T], bool] = bool,
) -> T | None:
    """Return `read(file, *arguments)`, or show its error and return None.

    The session caches the outcome under `label`, until the file or `arguments` change or `is_valid` rejects it.
    """
    request, cache_key = (file.file_id, arguments), f"upload-{label}"
    cached_request, result, message = st.session_state.get(cache_key, (None, None, None))
    if cached_request != request or (result is not None and not is_valid(result)):
        try:
            with st.spinner("Reading the file…"), _read_lock:
                source = read_uploaded_file(file.name, file.getvalue(), _get_size_limit())
                result, message = read(source, *arguments), None
        except InputError as error:
            result, message = None, str(error)
        st.session_state[cache_key] = request, result, message
    if message:
        st.error(escape_markdown(message))
    return cast("T | None", result)


def _get_size_limit() -> int:
    """Return the visitor's upload limit in megabytes."""
    return MAX_MEGABYTES if permissions.is_owner() else MAX_GUEST_UPLOAD_MEGABYTES
