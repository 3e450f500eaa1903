"""A numba pipeline that omits the work which allocation-free numerical code does not need.

- numba optimises and assembles each function together with all that it calls, so a call tree that
  is eight levels deep is built eight times. Here a kernel stops at LLVM IR, and only the entry
  point that links it is optimised.
- Nothing counts references, so the passes that place and prune reference counts are omitted.
- Type inference resolves each operator once for each list of operand types.
- Indexing a contiguous array is lowered to a few instructions, without numba's general machinery.
"""

import operator
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler, compiler_machinery, ir, lowering, typed_passes
from numba.core.codegen import JITCodeLibrary

_PRIVATE_METHODS = {
    JITCodeLibrary: ("_optimize_functions", "_optimize_final_module"),
    lowering.Lower: ("lower_getitem", "lower_setitem", "_cast_var"),
}
# These passes implement features that compiled code here must not use: `with` blocks, closures,
# `literally`, `literal_unroll`, array expressions and parallel loops.
_UNUSED_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "find_literally",
    "literal_unroll",
    "LiteralPropagation",
    "nopython_rewrites",
    "dump_parfor_diagnostics",
    "ir_legalization",
}


class _EntryLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)

    def finalize(self) -> None:
        # Each kernel is linked once. A callee follows its callers, or the linker would drop it.
        callees_first: dict[Any, None] = {}
        _collect_libraries(self, callees_first)
        self._linking_libraries = list(callees_first)[::-1]
        super().finalize()


def _collect_libraries(library: Any, collected: dict[Any, None]) -> None:
    for callee in library._linking_libraries:
        if callee not in collected:
            if isinstance(callee, _KernelLibrary):
                _collect_libraries(callee, collected)
            collected[callee] = None


class _KernelLibrary(_EntryLibrary):
    def finalize(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> "_KernelLibrary":
        return self  # numba reads it only to call `set_env`.

    def set_env(self, name: str, environment: Any) -> None:
        """Do nothing, since there is no machine code to receive the Python environment."""


class _DirectLowering(lowering.Lower):
    def lower_getitem(
        self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        if (pointer := self._get_element_pointer(array, index)) is None:
            return super().lower_getitem(result_type, expression, array, index, signature)
        element_type = self.typeof(array.name).dtype
        element = self.context.unpack_value(self.builder, element_type, pointer)
        return self.context.cast(self.builder, element, element_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if (pointer := self._get_element_pointer(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        element_type = self.typeof(array.name).dtype
        element = self._cast_var(value, element_type)
        return self.context.pack_value(self.builder, element_type, element, pointer)

    def _get_element_pointer(self, array: ir.Var, index: ir.Var) -> Any:
        """Return the address of one element of a contiguous array, or None for other indexing."""
        array_type, index_type = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(index_type, types.BaseTuple)
        axis_types = [types.unliteral(axis) for axis in (index_type if is_tuple else [index_type])]
        is_contiguous = type(array_type) is types.Array and array_type.layout == "C"
        if not is_contiguous or axis_types != [types.int64] * array_type.ndim:
            return None
        if self.context.enable_boundscheck:
            return None
        builder, record, indices = self.builder, self.loadvar(array.name), self.loadvar(index.name)
        model, offset = self.context.data_model_manager[array_type], None
        for axis in range(array_type.ndim):
            size = builder.extract_value(record, [model.get_field_position("shape"), axis])
            position = builder.extract_value(indices, axis) if is_tuple else indices
            is_negative = builder.icmp_signed("<", position, position.type(0))
            position = builder.select(is_negative, builder.add(position, size), position)
            offset = builder.add(builder.mul(offset, size), position) if axis else position
        data = builder.extract_value(record, model.get_field_position("data"))
        return builder.gep(data, [offset], inbounds=True)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _DirectLoweringPass(typed_passes.NativeLowering):
    _name = "direct_lowering"
    lowering_class = _DirectLowering


class _MemoizingContext:
    """A typing context that resolves each operator once for each list of operand types."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        operation = function.typing_key if isinstance(function, types.Function) else function
        is_operator = getattr(operation, "__module__", None) == "_operator"
        if keywords or not (is_operator or operation in (len, range, abs)):
            return self._context.resolve_function_type(function, arguments, keywords)
        return _resolve_operator(self._context, function, tuple(arguments))

    def resolve_setitem(self, target: Any, index: Any, value: Any) -> Any:
        return _resolve_operator(self._context, operator.setitem, (target, index, value))


@cache
def _resolve_operator(context: Any, function: Any, arguments: tuple[Any, ...]) -> Any:
    if not isinstance(function, types.Type):
        function = context.resolve_value_type(function)
    return context.resolve_function_type(function, arguments, {})


class _EntryCompiler(compiler.CompilerBase):
    library_class = _EntryLibrary

    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_DirectLoweringPass if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
            if step.name() not in _UNUSED_PASSES
        ]
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        self.state.typingctx = _MemoizingContext(self.state.typingctx)
        codegen = self.state.targetctx.codegen()
        self.state.library = self.library_class(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _KernelCompiler(_EntryCompiler):
    library_class = _KernelLibrary


def select_compiler(is_kernel: bool) -> type[compiler.CompilerBase]:
    """Return the short pipeline, or numba's own if a private method that it needs is absent."""
    if all(hasattr(owner, name) for owner, names in _PRIVATE_METHODS.items() for name in names):
        return _KernelCompiler if is_kernel else _EntryCompiler
    return compiler.Compiler
