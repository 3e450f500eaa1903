"""Records of arrays and scalars that Python and compiled code share through one pointer.

A named tuple is copied field by field at each compiled call and cannot hold a counter; a jitclass
is never cached; a StructRef counts references and compiles its own constructor.
"""

import struct
from ctypes import addressof, c_char
from typing import Any, ClassVar, dataclass_transform, get_type_hints

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.numpy_support import as_dtype

from dynamics._jit.native_types import ANY_STRUCT, FunctionPointerType, StructType, get_native_type
from dynamics._jit.pointers import get_function_pointer

_WORD = ir.IntType(64)
_SCALAR_FORMATS = {types.float64: "d", types.int64: "q", types.boolean: "?7x"}
# This gives an address six times faster than `ctypes.data`, which would dominate a short run.
_view_buffer = (c_char * 0).from_buffer


class _ScalarField:
    """A descriptor for a field that both Python and compiled code may assign."""

    def __init__(self, code: str, word_index: int) -> None:
        self.layout, self.offset = struct.Struct(code), 8 * word_index

    def __get__(self, record: "Struct", owner: type) -> Any:
        return self.layout.unpack_from(record._words, self.offset)[0]

    def __set__(self, record: "Struct", value: Any) -> None:
        self.layout.pack_into(record._words, self.offset, value)


@dataclass_transform(kw_only_default=True)
class Struct:
    """A record whose fields are declared by annotation and given by keyword.

    A field is a `float`, `int` or `bool`, an array type of `dynamics.arrays`, another `Struct`, or
    a `Callable` that holds a `@compiled` function. Scalars may have defaults and be assigned. The
    other fields are shared by reference, and cannot be rebound.

    Raises
    ------
    TypeError
        If a field is unknown, an array has another type or layout, or a function another signature.
    """

    _numba_type_: ClassVar[StructType] = ANY_STRUCT
    _defaults: ClassVar[dict[str, Any]]
    _layout: ClassVar[struct.Struct]
    _fields: ClassVar[list[tuple[str, Any, int]]]

    def __init_subclass__(cls) -> None:
        hints = {name: hint for name, hint in get_type_hints(cls).items() if name[0] != "_"}
        field_types = {name: get_native_type(hint) for name, hint in hints.items()}
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__qualname__}", field_types)
        cls._defaults = {name: vars(cls)[name] for name in hints if name in vars(cls)}
        cls._fields, codes = [], ""
        for name, (word_index, field_type) in cls._numba_type_.slots.items():
            ndim, code = getattr(field_type, "ndim", 0), _SCALAR_FORMATS.get(field_type)
            expected = None if code else as_dtype(field_type.dtype) if ndim else field_type
            cls._fields.append((name, expected, ndim))
            codes += code or "q" * (1 + ndim)
            if code:
                setattr(cls, name, _ScalarField(code, word_index))
        cls._layout = struct.Struct(codes)

    def __init__(self, **values: Any) -> None:
        # Holding the values keeps their memory alive. Scalars are read from the words instead.
        self.__dict__ = values = self._defaults | values
        if len(values) > len(self._fields):
            raise TypeError(f"{type(self).__name__} was given a field that it does not have")
        words = []
        for name, expected, ndim in self._fields:
            value = values[name]
            if expected is None:
                words.append(value)
            elif ndim:
                flags = value.flags
                if value.dtype != expected or value.ndim != ndim or not flags.c_contiguous:
                    raise TypeError(f"{name} must be a contiguous {ndim}-d array of {expected}")
                words.append(
                    addressof(_view_buffer(value)) if flags.writeable else value.ctypes.data
                )
                words += value.shape
            elif type(expected) is FunctionPointerType:
                words.append(get_function_pointer(value, expected))
            else:
                words.append(value.address)
        self._words = bytearray(self._layout.pack(*words))
        self.address: int = addressof(_view_buffer(self._words))

    def __reduce__(self) -> Any:
        raise TypeError("a Struct holds addresses, so it cannot be copied or leave its process")


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, struct_type: StructType) -> None:
        super().__init__(manager, struct_type, _WORD)


@unbox(StructType)
def _unbox_struct(struct_type: StructType, record: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(record, "address")
    value = unboxer.pyapi.long_as_longlong(address)
    unboxer.pyapi.decref(address)
    return NativeValue(value)


@infer_getattr
class _FieldTemplate(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct_type: StructType, name: str) -> Any:
        return struct_type.slots[name][1] if name in struct_type.slots else None


def _get_slot_pointer(builder: Any, record: Any, word_index: int, value_type: Any) -> Any:
    words = builder.inttoptr(record, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(word_index)]), value_type.as_pointer())


def _load_invariant(builder: Any, record: Any, word_index: int, value_type: Any) -> Any:
    # Without this metadata, each store to an array would force its address to be read again.
    value = builder.load(_get_slot_pointer(builder, record, word_index, value_type))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@lower_getattr_generic(StructType)
def _lower_getattr(context: Any, builder: Any, owner: StructType, record: Any, name: str) -> Any:
    index, field_type = owner.slots[name]
    if field_type in _SCALAR_FORMATS:
        slot = _get_slot_pointer(builder, record, index, context.get_data_type(field_type))
        return context.unpack_value(builder, field_type, slot)
    if not isinstance(field_type, types.Array):
        return _load_invariant(builder, record, index, _WORD)
    element, ndim = context.get_data_type(field_type.dtype), field_type.ndim
    size = _WORD(context.get_abi_sizeof(element))
    shape = [_load_invariant(builder, record, index + 1 + axis, _WORD) for axis in range(ndim)]
    strides = [size] if ndim == 1 else [builder.mul(shape[1], size), size]
    members = {
        "data": _load_invariant(builder, record, index, element.as_pointer()),
        "nitems": shape[0] if ndim == 1 else builder.mul(*shape),
        "itemsize": size,
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    model, array = context.data_model_manager[field_type], context.get_constant_null(field_type)
    for member, value in members.items():
        array = builder.insert_value(array, value, model.get_field_position(member))
    return array


@lower_setattr_generic(StructType)
def _lower_setattr(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    index, field_type = signature.args[0].slots[name]
    if field_type not in _SCALAR_FORMATS:
        raise TypeError(f"{name} cannot be rebound")
    value = context.cast(builder, arguments[1], signature.args[1], field_type)
    slot = _get_slot_pointer(builder, arguments[0], index, context.get_data_type(field_type))
    context.pack_value(builder, field_type, value, slot)


@intrinsic
def load_struct(typing_context: Any, address: Any, prototype: Any) -> Any:
    """`load_struct(record.address, prototype)` returns `record`, of the class of `prototype`.

    The caller keeps the record alive.
    """
    return prototype(types.int64, prototype), lambda context, builder, signature, values: values[0]
