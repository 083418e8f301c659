"""Serialisation of a user's target: cloudpickle, extended for lazy imports and deferred annotations."""

import annotationlib
import contextlib
import importlib
import io
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from evolab.errors import InputError


def pickle_loader(load_evaluator: Callable[[], object]) -> bytes:
    """Return `load_evaluator` as a pickle. Raise InputError if it cannot be pickled."""
    try:
        _Pickler(buffer := io.BytesIO()).dump(load_evaluator)
    except Exception as error:
        raise InputError(
            f"The algorithm and its problems cannot be sent to another process: {error}. "
            "Make such objects inside the function, or leave out processes, timeout and executor."
        ) from None
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, types.FunctionType) and not self._is_pickled_by_reference(obj):
            _load_lazy_imports(obj)
            return super().reducer_override(_copy_with_string_annotations(obj))
        if isinstance(obj, types.LazyImportType):
            try:
                return operator.getitem, ([obj.resolve()], 0)
            except ModuleNotFoundError as error:
                # The package may be an optional dependency that the function never uses.
                return _create_missing_import, (error.name,)
        return super().reducer_override(obj)

    def _is_pickled_by_reference(self, function: types.FunctionType) -> bool:
        with contextlib.suppress(NameError):
            return super().reducer_override(function) is NotImplemented
        return False


def _create_missing_import(module: str) -> object:
    """Return a lazy import of `module` that raises on first use. Only a `lazy` statement can create one."""
    namespace: dict[str, object] = {}
    exec(f"lazy from {module} import anything", namespace)
    return namespace["anything"]


def _load_lazy_imports(function: types.FunctionType) -> None:
    """Resolve the lazy imports that `function` uses, so that cloudpickle detects the submodules it needs."""
    names, global_namespace = set(function.__code__.co_names), function.__globals__
    for name in names:
        with contextlib.suppress(ImportError):
            if isinstance(global_namespace.get(name), types.LazyImportType):
                eval(name, global_namespace)
            if isinstance(package := global_namespace.get(name), types.ModuleType):
                for lazy_module_name in list(sys.lazy_modules):
                    submodule_name = lazy_module_name.removeprefix(f"{package.__name__}.")
                    if submodule_name != lazy_module_name and names.issuperset(submodule_name.split(".")):
                        importlib.import_module(lazy_module_name)


def _copy_with_string_annotations(function: types.FunctionType) -> types.FunctionType:
    """Return a copy of `function` with its annotations as strings.

    They may refer to `TYPE_CHECKING` imports or to a script's `type` aliases, which cannot be pickled.
    """
    copy = types.FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    vars(copy).update(vars(function))
    copy.__module__, copy.__qualname__, copy.__doc__ = (
        function.__module__,
        function.__qualname__,
        function.__doc__,
    )
    copy.__annotations__ = annotationlib.get_annotations(function, format=annotationlib.Format.STRING)
    return copy
