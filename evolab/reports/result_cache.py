"""Memoisation of values derived from a result, with the same lifetime as the result."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Concatenate

import cachetools

MAX_CACHE_ENTRIES = 64
"""The size of each result's LRU cache."""


def get_or_compute[OwnerT, **Params, ValueT](
    compute: Callable[Concatenate[OwnerT, Params], ValueT],
    owner: OwnerT,
    *args: Params.args,
    **kwargs: Params.kwargs,
) -> ValueT:
    """Return `compute(owner, *args, **kwargs)`, cached for the lifetime of `owner`, a result or a comparison.

    The first caller computes the value while other threads wait. Exceptions are not cached. `compute` must render
    nothing and depend only on its arguments. Its return value must not be mutated, and must not be an iterator.
    """
    # Key functions by their code objects: each Streamlit rerun recreates a page's functions, which reference
    # everything that the page displayed.
    key = tuple(getattr(item, "__code__", item) for item in (compute, *args, *kwargs.items()))
    # Store the cache on `owner`. In a WeakKeyDictionary, an entry that references `owner` would leak it.
    attributes = vars(owner)
    memoizer = attributes.get("_result_cache") or attributes.setdefault("_result_cache", _create_memoizer())
    value: ValueT = memoizer(key, lambda: compute(owner, *args, **kwargs))
    return value


def _create_memoizer() -> Callable[[Hashable, Callable[[], Any]], Any]:
    """Return a function of `key` and `compute` that caches `compute()` under `key`."""
    decorate = cachetools.cached(
        cachetools.LRUCache(MAX_CACHE_ENTRIES), key=lambda key, _: key, condition=threading.Condition()
    )
    return decorate(lambda _, compute: compute())
