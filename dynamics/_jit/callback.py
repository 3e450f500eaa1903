"""A call from compiled code back into Python.

An exception propagates through the compiled callers like any other. A ctypes callback would print
and drop it, and with it a Ctrl-C that arrives just as the callback starts.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def call_python(typing_context: Any, identity: Any) -> Any:
    """`call_python(id(function))` returns `float(function())`. The caller keeps it alive."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), ())
        with builder.if_then(cgutils.is_null(builder, result), likely=False):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)
        value = python.float_as_double(result)
        python.decref(result)
        python.gil_release(lock)
        return value

    return types.float64(types.int64), generate_code
