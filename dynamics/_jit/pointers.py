"""Function pointers, through which one cached driver calls code that is compiled later.

A `Struct` field annotated as `Callable[[...], result]` holds a `@compiled` function, and compiled
code calls the field like any function. The function is checked against the annotation when its
address is taken, and the arguments of each call when the caller is compiled.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from dynamics._jit.native_types import ANY_STRUCT, FunctionPointerType, StructType, get_native_type


@cache
def get_function_pointer(function: Callable[..., Any] | None, expected: FunctionPointerType) -> int:
    """Compile `function` for its annotations and return its address, or 0 for None.

    Raises
    ------
    TypeError
        If `function` is not `@compiled`, or its annotations differ from the `expected` signature.
    """
    if function is None:
        return 0
    parameters, result = _read_annotations(function)
    if not (
        result == expected.result
        and len(parameters) == len(expected.parameters)
        and all(map(_is_compatible, parameters, expected.parameters))
    ):
        raise TypeError(
            f"{function.__qualname__} is annotated as {FunctionPointerType(parameters, result)}, "
            f"but the function pointer expects {expected}"
        )
    overload = compile_for_annotations(function)
    return int(overload.library.get_pointer_to_function(overload.fndesc.llvm_func_name))


def compile_for_annotations(dispatcher: Any) -> Any:
    """Compile a `@compiled` function for the types in its annotations, and return the overload."""
    parameters, result = _read_annotations(dispatcher)
    dispatcher.compile(result(*parameters))
    return dispatcher.overloads[parameters]


def _read_annotations(dispatcher: Any) -> tuple[tuple[types.Type, ...], Any]:
    if not hasattr(dispatcher, "py_func"):
        raise TypeError(f"{dispatcher!r} must be decorated with @compiled")
    hints = get_type_hints(dispatcher.py_func)
    result = get_native_type(hints.pop("return")) if "return" in hints else None
    return tuple(map(get_native_type, hints.values())), result


def _is_compatible(actual: types.Type, expected: types.Type) -> bool:
    if ANY_STRUCT in (actual, expected):
        return isinstance(actual, StructType) and isinstance(expected, StructType)
    return actual == expected


@register_model(FunctionPointerType)
class _FunctionPointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer_type: FunctionPointerType) -> None:
        super().__init__(manager, pointer_type, ir.IntType(64))


@lower_builtin(FunctionPointerType, FunctionPointerType, types.VarArg(types.Any))
def _lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    convention, result_type, parameters = (
        context.call_conv,
        signature.return_type,
        signature.args[1:],
    )
    function_type = convention.get_function_type(result_type, parameters)
    callee = builder.inttoptr(values[0], function_type.as_pointer())
    status, result = convention.call_function(builder, callee, result_type, parameters, values[1:])
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return result


@type_callable(bool)
def _type_truth_value(context: Any) -> Any:
    return lambda pointer: types.boolean if isinstance(pointer, FunctionPointerType) else None


@lower_builtin(bool, FunctionPointerType)
def _lower_truth_value(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.is_not_null(builder, values[0])
