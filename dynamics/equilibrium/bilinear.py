"""Solver hooks for bilinear games, which the matrix model and the cutting planes share."""

from dataclasses import replace

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import (
    SMALL_GAME_SIZE,
    BoundedScores,
    SolverAdapter,
    bound_summation_error,
)
from dynamics.games.bilinear import BilinearGame


class BilinearSolverAdapter(SolverAdapter):
    """Bound each sum's rounding error by its terms, and use a working set on a long side."""

    game: BilinearGame

    def evaluate_bounded(self, p: Array, mu: Array) -> BoundedScores:
        """Return D and g with worst-case bounds on their rounding errors."""
        payoff = self.game.payoff
        (D, D_error), (g, g_error) = _multiply_bounded(payoff.T, p), _multiply_bounded(payoff, mu)
        return BoundedScores(D, g, D_error, g_error)

    def estimate_rounding_error(self) -> tuple[float, float]:
        """Return the error of a short sum, and the rounding error of the largest payoff."""
        return 2 * EPSILON, EPSILON * self.game.cancellation_scale

    def get_initial_working_set(self) -> tuple[Array | None, Array | None]:
        """Restrict only a long side, since about half of a square game is in the support."""
        n, m = self.game.payoff.shape
        empty = np.empty(0, dtype=np.int64)
        return (empty if n > 2 * m + SMALL_GAME_SIZE else None), (
            empty if m > 2 * n + SMALL_GAME_SIZE else None
        )

    def get_batch_size(self) -> int:
        """Return the typical size of the support."""
        return max(SMALL_GAME_SIZE // 2, min(self.game.payoff.shape) // 2)

    def restrict_game(self, arms: Array, scenarios: Array) -> BilinearGame:
        """Return the game on a submatrix of the payoff."""
        payoff = self.game.payoff[np.ix_(arms, scenarios)]
        return replace(self.game, n_arms=len(arms), n_scenarios=len(scenarios), payoff=payoff)


def _multiply_bounded(matrix: Array, weights: Array) -> tuple[Array, Array]:
    """Return matrix @ weights, and a bound on its error that includes the rounding of `matrix`."""
    used = np.flatnonzero(weights)
    return sum_rows_bounded(np.multiply(matrix[:, used], weights[used], order="C"))


def sum_rows_bounded(terms: Array) -> tuple[Array, Array]:
    """Return the row sums of `terms`, each a payoff times a weight, and bounds on their errors."""
    relative_error = bound_summation_error(terms.shape[1]) + EPSILON
    return terms.sum(axis=1), relative_error * abs(terms).sum(axis=1)
