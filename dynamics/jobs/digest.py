"""A digest of all the code that can affect the result of a task."""

import hashlib
import inspect
import time
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import CodeType

import dynamics

NUMERICAL_LIBRARIES = ("numba", "llvmlite", "numpy", "scipy", "sympy", "mpmath", "python-flint")
SOURCE_SUFFIXES = (".py", ".pyi", ".toml", ".csv", ".json")


@cache
def compute_code_digest(packages: tuple[str, ...]) -> str:
    """Hash every source and data file of `packages`, and the versions of the numerical libraries.

    Imports are not followed, since one inside a function or by name is easily missed.

    Parameters
    ----------
    packages : tuple of str
        Top-level packages: that of the task, and each one of the project that it may import.

    Returns
    -------
    str
        A SHA-256 digest that does not depend on the installation directory. If a file was modified
        after this process imported fwsp, it matches the digest of no other process.
    """
    import_time = dynamics._IMPORT_TIME  # type: ignore[attr-defined]
    records = [f"{library} {version(library)}" for library in NUMERICAL_LIBRARIES]
    for package in packages:
        root = Path(import_module(package).__path__[0])
        for file in root.rglob("[!.]*"):
            if file.suffix in SOURCE_SUFFIXES:
                # Text mode normalises line endings, which differ between checkouts.
                file_digest = hashlib.sha256(file.read_text("utf-8").encode()).hexdigest()
                records.append(f"{file.relative_to(root.parent).as_posix()} {file_digest}")
                if import_time < file.stat().st_mtime <= time.time():
                    records.append(f"modified after import at {import_time}")
    return hashlib.sha256("\n".join(sorted(records)).encode()).hexdigest()


def compute_plugin_digest(*plugins: object) -> str:
    """Hash the bytecode of users' functions, and of the methods of their classes and objects.

    File names and line numbers are omitted. Data, and other functions that these call, are not
    covered.
    """
    functions = []
    for plugin in plugins:
        target = plugin.func if isinstance(plugin, partial) else plugin
        if inspect.isfunction(target) or inspect.ismethod(target):
            functions.append(target)
        else:
            plugin_class = target if inspect.isclass(target) else type(target)
            functions += dict(inspect.getmembers(plugin_class, inspect.isfunction)).values()
    records = [_normalize_constant(function.__code__) for function in functions]
    return hashlib.sha256(repr(records).encode()).hexdigest()


def _normalize_constant(value: object) -> object:
    """Return an equivalent of a bytecode constant whose repr is the same in every process."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [*map(_normalize_constant, value.co_consts)]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
