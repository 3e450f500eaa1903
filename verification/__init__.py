"""Checks of a game against the theorems, closed forms, and rigorous bounds."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "check": "report",
    "Report": "report",
    "Check": "verdicts",
    "derive": "exact",
    "Derivation": "exact",
    "sweep": "sweeps",
    "Sweep": "sweeps",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
