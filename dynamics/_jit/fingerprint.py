"""A digest of everything that determines the machine code of a compiled function.

The digest covers the function's bytecode and, recursively, each kernel and constant that it refers
to, in whichever module. Comments, docstrings and line numbers do not enter it.
"""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from enum import EnumType
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import llvmlite
import numba
import numpy as np

# These are identified by their versions, so their functions are not traversed.
_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
_CODE_GENERATION_SETTINGS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX")


def compute_fingerprint(*values: object) -> str:
    """Return a hexadecimal digest of functions, numba types and constants, and of the compiler."""
    digest = hashlib.sha256(_describe_compiler())
    visited: dict[int, int] = {}
    for token in _generate_tokens(values, frozenset(), visited):
        digest.update(token.encode() + b"\0")
    return digest.hexdigest()[:32]


@cache
def _describe_compiler() -> bytes:
    """Return the library versions and the source of this package, which extends numba."""
    versions = [sys.version, numba.__version__, llvmlite.__version__, np.__version__]
    settings = [getattr(numba.config, name, None) for name in _CODE_GENERATION_SETTINGS]
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    return b"".join([repr(versions + settings).encode(), *sources])


def _generate_tokens(
    value: object, attribute_names: frozenset[str], visited: dict[int, int]
) -> Iterator[str]:
    """Yield strings that identify `value`, of which the referring code reads `attribute_names`."""
    children: list[object] = []
    if isinstance(value, tuple):
        yield f"tuple {len(value)} {getattr(value, '_fields', '')}"
        children += value
    elif isinstance(value, np.ndarray):
        yield f"array {value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, numba.types.Type):
        yield str(value)  # The name of a Struct's type holds a digest of its layout.
    elif isinstance(value, EnumType):
        yield repr(value.__members__)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in _LIBRARIES:
            names = sorted(attribute_names & vars(value).keys())
            children += [(name, vars(value)[name]) for name in names]
            attribute_names -= {name for name in names if inspect.ismodule(vars(value)[name])}
    elif callable(value):
        yield from _generate_callable_tokens(value, visited)
    else:
        yield repr(value)
    for child in children:
        yield from _generate_tokens(child, attribute_names, visited)


def _generate_callable_tokens(value: object, visited: dict[int, int]) -> Iterator[str]:
    function = getattr(value, "__wrapped__", value)  # A dispatcher or an intrinsic wraps one.
    if id(function) in visited:
        yield f"visited {visited[id(function)]}"
        return
    visited[id(function)] = len(visited)
    module = getattr(function, "__module__", None) or ""
    yield f"{module}.{getattr(function, '__name__', '')} {getattr(function, '_fields', '')}"
    if not isinstance(function, FunctionType) or module.partition(".")[0] in _LIBRARIES:
        return
    yield f"{getattr(value, 'reorders_sums', False)}"
    names: set[str] = set()
    for code in _list_code_objects(function.__code__):
        constants = [item for item in code.co_consts if not isinstance(item, CodeType)]
        constants = [None if item is function.__doc__ else item for item in constants]
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        yield f"{code.co_code.hex()} {constants!r} {code.co_names} {parameters}"
        names.update(code.co_names)
    namespace = function.__globals__
    references = (
        tuple((name, namespace[name]) for name in sorted(names & namespace.keys())),
        tuple(cell.cell_contents for cell in function.__closure__ or ()),
        function.__defaults__,
    )
    yield from _generate_tokens(references, frozenset(names), visited)


def _list_code_objects(code: CodeType) -> list[CodeType]:
    nested = [item for item in code.co_consts if isinstance(item, CodeType)]
    return [code, *(inner for item in nested for inner in _list_code_objects(item))]
