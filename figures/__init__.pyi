from .animation import animate_flow
from .conjecture import plot_conjecture
from .convergence import (
    plot_bracket,
    plot_comparison,
    plot_lyapunov,
    plot_rates,
    plot_tracking,
    plot_value,
)
from .dispatch import draw
from .files import save_figure
from .flow import plot_allocation, plot_flow, plot_iterates
from .learning import plot_against_published, plot_curves, plot_pulls
from .modes import plot_modes
from .page import Section, write_page
from .portrait import plot_phase_portrait
from .report import write_report
from .solution import plot_balance, plot_solution
from .stopping import plot_sample_complexity, plot_stopping_times
from .style import subplots
from .sweep import plot_sweep
from .witness import plot_growth, plot_witness

__all__ = [
    "Section",
    "animate_flow",
    "draw",
    "plot_against_published",
    "plot_allocation",
    "plot_balance",
    "plot_bracket",
    "plot_comparison",
    "plot_conjecture",
    "plot_curves",
    "plot_flow",
    "plot_growth",
    "plot_iterates",
    "plot_lyapunov",
    "plot_modes",
    "plot_phase_portrait",
    "plot_pulls",
    "plot_rates",
    "plot_sample_complexity",
    "plot_solution",
    "plot_stopping_times",
    "plot_sweep",
    "plot_tracking",
    "plot_value",
    "plot_witness",
    "save_figure",
    "subplots",
    "write_page",
    "write_report",
]
