"""All use of numba's internals. Numerical code needs only the names exported here."""

from dynamics._jit.callback import call_python
from dynamics._jit.decorators import compiled, kernel, simd_kernel
from dynamics._jit.native_types import AnyStruct
from dynamics._jit.scheduling import schedule_compilation
from dynamics._jit.structs import Struct, load_struct

__all__ = [
    "AnyStruct",
    "Struct",
    "call_python",
    "compiled",
    "kernel",
    "load_struct",
    "schedule_compilation",
    "simd_kernel",
]
