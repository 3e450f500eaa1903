"""The equilibrium and the verdicts over a grid of one or two parameters."""

from verification.sweeps.result import Sweep
from verification.sweeps.running import sweep

__all__ = ["Sweep", "sweep"]
