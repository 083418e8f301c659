"""Estimation of an algorithm's memory use without allocating it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Allocator = Callable[[tuple[int, ...], DTypeLike], NDArray[Any]]
"""Makes an array of zeros from a shape and a type, as `numpy.zeros` does."""

MEGABYTE = 2**20


def format_memory_note(outcome: str, description: str, required_bytes: int) -> str:
    return f"{outcome} for memory: {description} needs {math.ceil(required_bytes / MEGABYTE):,} MB."


def estimate_bytes(build: Callable[[Allocator], object]) -> int:
    """Return the bytes that `build` would allocate, by calling it with an allocator of empty arrays."""
    total = 0

    def record_allocation(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        nonlocal total
        total += math.prod(shape) * np.dtype(dtype).itemsize
        return np.zeros((0,) * len(shape), dtype)

    build(record_allocation)
    return total
