"""The equilibrium of a game with bounds on its value, and the duality gap of any point.

A model's `SolverAdapter` or the generic `working_set` method finds a point. `bracket` then computes
the bounds from that point alone, so they do not depend on how it was found.
"""

from dynamics.equilibrium.gap import best_response, duality_gap
from dynamics.equilibrium.solution import Solution
from dynamics.equilibrium.solver import solve

__all__ = ["Solution", "best_response", "duality_gap", "solve"]
