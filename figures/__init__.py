"""Result in, matplotlib Axes out; and the HTML report.

Each `plot_*` takes a result and, optionally, `ax`, and returns the Axes.
"""

from importlib import import_module
from typing import Any

# Each name is imported on first use, since matplotlib is slow to load.
_HOMES = {
    "plot_flow": "flow",
    "plot_iterates": "flow",
    "plot_allocation": "flow",
    "plot_modes": "modes",
    "plot_phase_portrait": "portrait",
    "plot_lyapunov": "convergence",
    "plot_tracking": "convergence",
    "plot_value": "convergence",
    "plot_bracket": "convergence",
    "plot_rates": "convergence",
    "plot_comparison": "convergence",
    "plot_balance": "solution",
    "plot_solution": "solution",
    "plot_witness": "witness",
    "plot_growth": "witness",
    "plot_sweep": "sweep",
    "plot_curves": "learning",  # (studies, quantity)
    "plot_pulls": "learning",  # (study)
    "plot_against_published": "learning",  # ({label: (theirs, mean, low, high)}, quantity)
    "draw": "catalogue",
    "subplots": "style",
    "save_figure": "files",
    "Section": "page",
    "write_page": "page",
    "write_report": "report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
