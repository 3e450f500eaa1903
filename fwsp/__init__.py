"""Frank-Wolfe Self-Play for pure exploration in bandits.

This package exports every public name of `dynamics`, `verification` and `figures`. Each is imported
on first use.

Examples
--------
>>> import fwsp
>>> round(fwsp.solve(fwsp.bandit([1, 0])).T_star, 9)
8.0
"""

from importlib import import_module
from typing import Any

from fwsp.shadowing import validate_package_origin

_PACKAGES = ("dynamics", "verification", "figures")


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return [export for package in _PACKAGES for export in _import_package(package).__all__]
    for package in () if name.startswith("_") else _PACKAGES:
        if name in (module := _import_package(package)).__all__:
            return getattr(module, name)
    raise AttributeError(f"module 'fwsp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")


def _import_package(package: str) -> Any:
    validate_package_origin(package)
    return import_module(package)
