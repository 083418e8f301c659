"""The decorators that turn Python into cached machine code.

`@kernel` marks an entry point that Python calls, `@inline` and `@subroutine` what kernels call.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numba
from numba import types
from numba.core import event

from evolab.errors import EvolabError
from evolab.kernels.cache import compile_cached

WORDS = types.uint64[::1]
INTEGERS = types.int64[::1]
REALS = types.float64[::1]

_JIT_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_compile_lock = threading.RLock()


def inline[FunctionT: Callable[..., Any]](function: FunctionT) -> FunctionT:
    """Compile `function` for inlining, without reference counting. It must not allocate or return an array."""
    return cast(FunctionT, numba.njit(function, forceinline=True, _nrt=False, **_JIT_OPTIONS))


def subroutine[FunctionT: Callable[..., Any]](function: FunctionT) -> FunctionT:
    """Compile `function` as a non-inlined callee of kernels, which may allocate."""
    return cast(FunctionT, numba.njit(function, forceinline=False, _nrt=True, **_JIT_OPTIONS))


class Kernel:
    """A function with one signature, compiled or loaded from the disk cache when first used."""

    def __init__(
        self, function: Callable[..., Any], signature: Any, allocates: bool, cached: bool = True
    ) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._signature = signature
        self._allocates = allocates
        self._cached = cached
        self._dispatcher: Any = None

    @property
    def dispatcher(self) -> Any:
        """The Numba dispatcher, which another kernel can take as an argument."""
        if self._dispatcher is None:
            with _compile_lock:
                self._dispatcher = self._dispatcher or self._compile_dispatcher()
        return self._dispatcher

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)

    def _compile_dispatcher(self) -> Any:
        if numba.config.DISABLE_JIT:
            raise EvolabError(
                "Numba's compiler is disabled by NUMBA_DISABLE_JIT, and evolab's algorithms run only as compiled "
                "code. Unset NUMBA_DISABLE_JIT."
            )
        dispatcher: Any = numba.njit(self._function, _nrt=self._allocates, **_JIT_OPTIONS)
        if self._cached:
            compile_cached(dispatcher, self._signature)
        else:
            dispatcher.compile(self._signature)
        dispatcher.disable_compile()
        return dispatcher


def kernel(signature: Any, *, allocates: bool = False) -> Callable[[Callable[..., Any]], Kernel]:
    """Return a decorator that makes a function a `Kernel`: an entry point that releases the GIL.

    Args:
        signature: The function's Numba signature.
        allocates: Whether it allocates arrays. If False, reference counting is disabled.
    """
    return lambda function: Kernel(function, signature, allocates)


@contextmanager
def listen_for_compilation(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` whenever Numba compiles a function. Loading from the cache does not count."""

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            callback()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
