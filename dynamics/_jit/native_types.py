"""The numba type for each annotation that a `Struct` field or a compiled function may have."""

import hashlib
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, TypeAlias, get_args, get_origin

from numba import types
from numba.core.typing import signature

from dynamics.arrays import Flags, IndexTable, Indices, Matrix, Vector

AnyStruct: TypeAlias = Any
"""In the signature of a function pointer, a parameter that may be a `Struct` of any class."""


class StructType(types.Type):
    """A pointer to 64-bit words: one for a scalar or a pointer; address and shape for an array."""

    def __init__(self, name: str, fields: dict[str, types.Type]) -> None:
        self.slots: dict[str, tuple[int, types.Type]] = {}
        word_index = 0
        for field, field_type in fields.items():
            self.slots[field] = word_index, field_type
            word_index += 1 + getattr(field_type, "ndim", 0)
        # numba identifies types by name, and a class can be redefined with other fields.
        layout = repr([(field, str(field_type)) for field, field_type in fields.items()])
        super().__init__(f"{name}_{hashlib.sha256(layout.encode()).hexdigest()[:12]}")


ANY_STRUCT = StructType("Struct", {})


class FunctionPointerType(types.Callable):
    """The address of a compiled function with a declared signature, which compiled code calls."""

    def __init__(self, parameters: tuple[types.Type, ...], result: types.Type) -> None:
        self.parameters, self.result = parameters, result
        super().__init__(f"({', '.join(map(str, parameters))}) -> {result}")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        """Return the signature of a call, or None if the arguments do not fit the parameters."""
        if keywords or len(arguments) != len(self.parameters):
            return None
        passed = []
        for argument, parameter in zip(arguments, self.parameters):
            is_struct = parameter == ANY_STRUCT and isinstance(argument, StructType)
            if not is_struct and not context.can_convert(argument, parameter):
                return None
            passed.append(argument if is_struct else parameter)
        return signature(self.result, *passed, recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        """Return the one signature, and that there are no others."""
        return [signature(self.result, *self.parameters)], False

    def get_impl_key(self, call_signature: Any) -> type:
        """Return the key under which the lowering of a call is registered."""
        return FunctionPointerType


_NATIVE_TYPES: dict[Any, types.Type] = {
    float: types.float64,
    int: types.int64,
    bool: types.boolean,
    None: types.none,
    NoneType: types.none,
    AnyStruct: ANY_STRUCT,
    Vector: types.float64[::1],
    Matrix: types.float64[:, ::1],
    Indices: types.int64[::1],
    IndexTable: types.int64[:, ::1],
    Flags: types.boolean[::1],
}


def get_native_type(annotation: Any) -> types.Type:
    """Return the numba type of an annotation. `Callable[...] | None` may hold a null pointer."""
    if get_origin(annotation) is UnionType:
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is Callable:
        parameters, result = get_args(annotation)
        return FunctionPointerType(tuple(map(get_native_type, parameters)), get_native_type(result))
    return _NATIVE_TYPES.get(annotation) or annotation._numba_type_
