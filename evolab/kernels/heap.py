"""A binary max-heap of (priority, item) rows. The caller tracks the heap's size."""

from evolab.arrays import Integers
from evolab.kernels.bits import word
from evolab.kernels.compile import inline

PRIORITY, ITEM = range(2)


@inline
def push_item(heap: Integers, size: int, priority: int, item: int) -> int:
    """Add an item, and return the new size."""
    _sift_up(heap, size, priority, item)
    return size + 1


@inline
def pop_item(heap: Integers, size: int) -> tuple[int, int]:
    """Remove the top item, and return it and the new size."""
    top, hole, size = heap[0, ITEM], 0, size - 1
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += (child + 1 < size) & (heap[word(child + 1), PRIORITY] > heap[word(child), PRIORITY])
        _copy_entry(heap, child, hole)
        hole = child
    _sift_up(heap, hole, heap[size, PRIORITY], heap[size, ITEM])
    return top, size


@inline
def _sift_up(heap: Integers, index: int, priority: int, item: int) -> None:
    while index and heap[word((index - 1) >> 1), PRIORITY] < priority:
        _copy_entry(heap, (index - 1) >> 1, index)
        index = (index - 1) >> 1
    heap[word(index), PRIORITY], heap[word(index), ITEM] = priority, item


@inline
def _copy_entry(heap: Integers, source: int, target: int) -> None:
    heap[word(target), PRIORITY] = heap[word(source), PRIORITY]
    heap[word(target), ITEM] = heap[word(source), ITEM]
