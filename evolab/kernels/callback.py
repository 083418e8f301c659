"""Calls from a kernel back into Python.

Numba's `objmode` is not used because it recompiles its block in every process, even with a cache.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


class Callback:
    """A Python function that kernels call by `address`. Keep a reference to this object while they run."""

    def __init__(self, function: Callable[[bytearray], float]) -> None:
        self.function = function
        self.address = id(function)


@intrinsic
def invoke_callback(_: Any, address: Any, array: Any) -> Any:
    """Call the `Callback` at `address` with a copy of the bytes of `array`. Its exceptions propagate."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        data = context.make_array(array)(context, builder, arguments[1])
        start, size = builder.bitcast(data.data, python.cstring), builder.mul(data.nitems, data.itemsize)
        new_bytearray = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(python.pyobj, [python.cstring, python.py_ssize_t]),
            "PyByteArray_FromStringAndSize",
        )
        gil_state = python.gil_ensure()

        def propagate_exception(result: Any) -> Any:
            with builder.if_then(cgutils.is_null(builder, result), likely=False):
                python.gil_release(gil_state)
                context.call_conv.return_exc(builder)
            return result

        array_copy = propagate_exception(builder.call(new_bytearray, [start, size]))
        result_object = python.call_function_objargs(
            builder.inttoptr(arguments[0], python.pyobj), [array_copy]
        )
        python.decref(array_copy)
        number = python.float_as_double(propagate_exception(result_object))
        python.decref(result_object)
        python.gil_release(gil_state)
        return number

    return types.float64(types.int64, array), generate_code
