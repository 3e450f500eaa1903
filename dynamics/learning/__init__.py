"""Learners, which must find the answer from noisy rewards, and the statistics of their runs."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that reading a saved study needs no compiler.
_HOMES = {
    "learn": "experiment",
    "LEARNERS": "rules",
    "THRESHOLDS": "stopping",
    "Study": "study",
    "Curve": "intervals",
    "View": "plugins",
    "comparison_table": "tables",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
