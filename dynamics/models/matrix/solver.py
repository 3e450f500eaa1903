"""Solver hooks for matrix games, which use the payoff as it was typed."""

import math
from functools import cached_property

import numpy as np

from dynamics._linalg.compensated import compensated_matmul
from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import BoundedScores, Candidate
from dynamics.equilibrium.bilinear import BilinearSolverAdapter, sum_rows_bounded
from dynamics.games.typed_numbers import read_rationals
from dynamics.models.matrix.game import MatrixGame
from dynamics.models.matrix.sparse import SparsePayoff, compress_payoff


class MatrixSolverAdapter(BilinearSolverAdapter):
    """The solver hooks of a `MatrixGame`."""

    game: MatrixGame

    @cached_property
    def sparse_payoff(self) -> SparsePayoff | None:
        """The non-zero payoffs, if the game is large and sparse."""
        return compress_payoff(self.game.payoff)

    def solve_directly(self, tolerance: float) -> Candidate | None:
        """Solve a sparse game by the simplex method."""
        if self.sparse_payoff is None:
            return None
        from dynamics.models.matrix.simplex import find_sparse_equilibrium

        point = find_sparse_equilibrium(self.sparse_payoff, tolerance)
        return None if point is None else (*point, None)

    def evaluate_bounded(self, p: Array, mu: Array) -> BoundedScores:
        """Return D and g with worst-case error bounds, skipping the zeros of a sparse payoff."""
        if self.sparse_payoff is None:
            return super().evaluate_bounded(p, mu)
        D, D_error = sum_rows_bounded(self.sparse_payoff.columns.compute_terms(p))
        g, g_error = sum_rows_bounded(self.sparse_payoff.rows.compute_terms(mu))
        return BoundedScores(D, g, D_error, g_error)

    def evaluate_extended(self, p: Array, mu: Array, scores: BoundedScores) -> BoundedScores:
        """Recompute `scores` with compensated sums, including each payoff's decimal residual."""
        # A power of two rescales exactly, and keeps the halves of each product in range.
        unit = 2.0 ** math.floor(math.log2(self.game.cancellation_scale))
        payoff, residuals = self.game.payoff / unit, self.game.residuals
        D = unit * _multiply_compensated(payoff.T, p) + p @ residuals
        g = unit * _multiply_compensated(payoff, mu) + residuals @ mu
        D_error = EPSILON * (2 * abs(D) + len(p) ** 2 * scores.D_error)
        return BoundedScores(D, g, D_error, EPSILON * (2 * abs(g) + len(mu) ** 2 * scores.g_error))

    def prove_uniqueness(self, p: Array, mu: Array, arms: Array, binding: Array) -> bool | None:
        """Decide uniqueness in rational arithmetic on the payoff as typed."""
        from dynamics.equilibrium import exact_uniqueness as exact

        if self.game.payoff.size > exact.MAX_RATIONAL_COUNT:
            return None
        payoff = read_rationals(self.game.problem, "payoff")
        return exact.prove_matrix_uniqueness(payoff, p, mu, arms, binding)


def _multiply_compensated(matrix: Array, weights: Array) -> Array:
    used = np.flatnonzero(weights)
    return compensated_matmul(matrix[:, used], weights[used, None], max_cancellation=0.0)[:, 0]
