"""The three decorators that compile a function.

A compiled function cannot allocate: the Python caller owns every array. That removes reference
counting from the inner loops and about halves the compilation time.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import numba
from numba.core.imputils import lower_constant
from numba.core.typing.templates import infer_global
from numba.extending import models, register_model
from numba.types import unliteral

from dynamics._jit.cache import attach_cache
from dynamics._jit.pipeline import select_compiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# These flags let LLVM vectorise sums, while NaN and infinity keep their meaning.
_REORDER_SUMS = {"reassoc", "contract", "nsz"}


class _KernelType(numba.types.Dispatcher):
    """The numba type of a kernel, which is compiled once for each list of argument types.

    `register_jitable` would compile it again for each caller that has other options.
    """

    def __init__(self, function: Callable[..., Any], fastmath: bool | set[str]) -> None:
        self._function, self._fastmath = function, fastmath
        numba.types.Dummy.__init__(self, f"kernel({function.__qualname__})")

    @property
    def key(self) -> Callable[..., Any]:
        return self._function

    __eq__, __hash__ = numba.types.Type.__eq__, numba.types.Type.__hash__

    @cached_property
    def dispatcher(self) -> Any:
        options = {"no_cpython_wrapper": True, "pipeline_class": select_compiler(is_kernel=True)}
        return numba.njit(fastmath=self._fastmath, **options, **_OPTIONS)(self._function)

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        keywords = {name: unliteral(value) for name, value in dict(keywords).items()}
        return super().get_call_type(context, tuple(map(unliteral, arguments)), keywords)


register_model(_KernelType)(models.OpaqueModel)
# A kernel that is passed as an argument is identified by its type. Its address could not be cached.
lower_constant(_KernelType)(lambda context, *_: context.get_dummy_value())


def compiled(function: Function) -> Function:
    """Compile an entry point, which is called from Python or by pointer and is cached on disk."""
    dispatcher = numba.njit(
        nogil=True, fastmath=False, pipeline_class=select_compiler(is_kernel=False), **_OPTIONS
    )(function)
    attach_cache(dispatcher)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Let compiled code call `function`. Called from Python, it runs as plain Python."""
    infer_global(function, _KernelType(function, fastmath=False))
    return function


def simd_kernel(function: Function) -> Function:
    """Make a `kernel` whose sums may be reordered and fused, so that its loops vectorise."""
    vars(function)["reorders_sums"] = True  # Read by the fingerprint.
    infer_global(function, _KernelType(function, fastmath=_REORDER_SUMS))
    return function
