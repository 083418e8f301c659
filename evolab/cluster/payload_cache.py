"""Task serialisation, with a worker-side LRU cache so that a large value, such as a problem, is sent once."""

import collections
import hashlib
import importlib
import io
import pickle
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import cloudpickle

from evolab.kernels.callback import Callback
from evolab.kernels.compile import Kernel

_MAX_INLINE_BYTES = 20_000
"""A smaller payload is sent with every task, which costs less than one cache miss."""
_MAX_CACHE_BYTES = 256 << 20

_cache: collections.OrderedDict[str, tuple[int, Any]] = collections.OrderedDict()
_cache_lock = threading.Lock()


class CachedPayload:
    """A wrapper that marks a value for caching on workers. It is deserialised as the wrapped value."""

    def __init__(self, value: object) -> None:
        self.content = serialize_task(value, include_payloads=True).body
        self.digest = hashlib.sha256(self.content).hexdigest()


class SerializedTask(NamedTuple):
    """A pickled task and the payloads that it references."""

    body: bytes
    payloads: Mapping[str, bytes | None]
    """The content of each referenced payload by digest, or None if the content is omitted."""


class PayloadCacheMissError(Exception):
    """A payload is not in the worker's cache, so the task must be resent with `include_payloads=True`."""


def serialize_task(value: object, include_payloads: bool) -> SerializedTask:
    """Pickle `value`, replacing each `CachedPayload` by its digest and each kernel by its name.

    The content of large payloads is attached only if `include_payloads` is true.
    """
    payloads: dict[str, bytes | None] = {}

    class TaskPickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, CachedPayload):
                payloads[obj.digest] = (
                    obj.content if include_payloads or len(obj.content) < _MAX_INLINE_BYTES else None
                )
                return _get_cached_value, (obj.digest,)
            if isinstance(obj, Kernel):
                return _import_kernel, (vars(obj)["__module__"], vars(obj)["__name__"])
            if isinstance(obj, Callback):
                raise TypeError("A callback is called by its address, which is valid only in this process.")
            return super().reducer_override(obj)

    TaskPickler(body := io.BytesIO()).dump(value)
    return SerializedTask(body.getvalue(), payloads)


def deserialize_task(serialized_task: SerializedTask) -> Any:
    """Cache the task's payloads and unpickle its body. Raise `PayloadCacheMissError` if a payload is missing."""
    with _cache_lock:
        for digest, content in serialized_task.payloads.items():
            if digest not in _cache:
                if content is None:
                    raise PayloadCacheMissError
                _cache[digest] = len(content), pickle.loads(content)
            _cache.move_to_end(digest)
        while (
            len(_cache) > len(serialized_task.payloads)
            and sum(size for size, _ in _cache.values()) > _MAX_CACHE_BYTES
        ):
            _cache.popitem(last=False)
        return pickle.loads(serialized_task.body)


def _get_cached_value(digest: str) -> Any:
    return _cache[digest][1]


def _import_kernel(module: str, name: str) -> Kernel:
    """Return the worker's local kernel `module.name`, which is compiled for the worker's processor."""
    return getattr(importlib.import_module(module), name)
