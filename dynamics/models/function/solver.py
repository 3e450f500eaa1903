"""Solver hooks for a Python function, whose values and gradient may be inexact."""

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import SolverAdapter
from dynamics.models.function.game import FunctionGame
from dynamics.models.function.objective import clip_to_interior


class FunctionSolverAdapter(SolverAdapter):
    """Keep the error of the user's function from counting as evidence against concavity."""

    game: FunctionGame
    value_error = 1e-7  # This covers the error of a typical inner solver.

    def compute_jacobian(self, p: Array) -> Array:
        """Return every row of ∂D/∂p from one set of calls of the user's function."""
        return self.game.objective.compute_linearization(clip_to_interior(p))[1]

    def has_exact_gradient(self) -> bool:
        """Return whether the user supplied a Jacobian."""
        return self.game.objective.jacobian is not None
