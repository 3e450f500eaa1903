"""The discrete updates (4) of Frank–Wolfe self-play, and their distance from the flow."""

from dynamics.iterates.comparison import Comparison, compare, residual
from dynamics.iterates.custom_rule import Iterate
from dynamics.iterates.run import Run, iterate
from dynamics.iterates.steps import RULES

__all__ = ["RULES", "Comparison", "Iterate", "Run", "compare", "iterate", "residual"]
