"""Solver hooks for unknown variances. A kinked D is solved as the minimum of its two branches."""

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import Candidate
from dynamics.equilibrium.working_set import find_candidate
from dynamics.games.game import Game
from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.models.unknown_variances.game import UnknownVarianceGame
from dynamics.models.unstructured.solver import UnstructuredSolverAdapter


class UnknownVarianceSolverAdapter(UnstructuredSolverAdapter):
    """The hooks of independent arms, which apply because each scenario involves two arms."""

    game: UnknownVarianceGame  # type: ignore[assignment]

    def __init__(self, game: UnknownVarianceGame) -> None:
        super().__init__(game)
        # The argument for uniqueness needs every scenario to bind, as it does around one arm.
        first, second = game.comparisons.first, game.comparisons.second
        self.is_always_unique = bool(np.ptp(first) == 0 or np.ptp(second) == 0)

    def solve_directly(self, tolerance: float) -> Candidate | None:
        """Solve a threshold task in closed form, and a kinked game on its branches."""
        if self.game.comparisons.second[0] == THRESHOLD_INDEX:
            return super().solve_directly(tolerance)
        folds = self.game.folds
        if not ((folds[:, 0] > 0) & np.isfinite(folds[:, 1])).any():
            return None
        branches, origins = self.game.split_branches()
        adapter = UnknownVarianceSolverAdapter(branches)
        p, branch_weights, _ = find_candidate(adapter, tolerance)
        mu = np.bincount(origins, branch_weights)
        # On a kink, only the mixture of both branches gives the tangent plane that bounds F*.
        g = adapter.evaluate_bounded(p, branch_weights).g
        return p, mu, self._attach_errors(self.evaluate_scores(p, mu)[0], g)

    def restrict_game(self, arms: Array, scenarios: Array) -> Game:
        """Return the game on the given comparisons, with every arm."""
        return self.game.select_scenarios(scenarios)
