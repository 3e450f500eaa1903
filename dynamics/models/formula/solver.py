"""Solver hooks for formulas: ball arithmetic, and symbolic tests of concavity and uniqueness."""

from fractions import Fraction

import flint
import numpy as np
import sympy

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import BoundedScores, SolverAdapter
from dynamics.equilibrium.exact_uniqueness import (
    MAX_RATIONAL_COUNT,
    has_sampled_duplicate,
    prove_matrix_uniqueness,
)
from dynamics.formulas.balls import AmbiguousBranchError, BallEvaluator
from dynamics.formulas.precision import use_precision
from dynamics.models.formula.game import FormulaGame

PRECISION_BITS = 700
# On the boundary D is its limit from inside.
BOUNDARY_INSET = 1e-50
MAX_DERIVATIVE_COUNT = 400


class FormulaSolverAdapter(SolverAdapter):
    """The solver hooks of a `FormulaGame`."""

    game: FormulaGame
    is_cheap_to_scan = True

    def evaluate_extended(self, p: Array, mu: Array, scores: BoundedScores) -> BoundedScores:
        """Recompute `scores` in ball arithmetic, except at a kink or a singularity."""
        symbols, expressions = self.game.symbols, self.game.expressions
        with use_precision(PRECISION_BITS):
            weights = [flint.arb(weight) + BOUNDARY_INSET for weight in p]
            total = sum(weights)
            balls = BallEvaluator.from_point(symbols, [weight / total for weight in weights])
            try:
                enclosures = balls.enclose_scores(expressions, mu, symbols)
            except AmbiguousBranchError:  # On a kink.
                return scores
            (D, D_error), (g, g_error) = map(_round_balls, enclosures)
        if not (np.isfinite(D + D_error).all() and np.isfinite(g + g_error).all()):
            return scores
        return BoundedScores(D, g, D_error, g_error)

    def prove_concavity(self) -> bool:
        """Return whether the composition rules or the Hessian prove every formula concave."""
        return self.game.concavity_proved

    def has_valid_hessian(self) -> bool:
        """Return False if abs, min or max occurs, since H may describe only one branch."""
        return not any(D.has(sympy.Abs, sympy.Min, sympy.Max) for D in self.game.expressions)

    def prove_uniqueness(self, p: Array, mu: Array, arms: Array, binding: Array) -> bool | None:
        """Look for interchangeable arms, and treat affine formulas as a matrix game."""
        if _has_interchangeable_arms(self.game, p, arms):
            return False
        if len(p) * len(mu) > MAX_RATIONAL_COUNT:
            return None
        return prove_matrix_uniqueness(_read_affine_formulas(self.game), p, mu, arms, binding)


def _has_interchangeable_arms(game: FormulaGame, p: Array, arms: Array) -> bool:
    """Return whether every formula depends on a sampled arm and another only through their sum."""
    if len(arms) * game.n_scenarios > MAX_DERIVATIVE_COUNT:
        return False
    gradients = [tuple(D.diff(game.symbols[arm]) for D in game.expressions) for arm in arms]
    return has_sampled_duplicate(gradients, p[arms])


def _read_affine_formulas(game: FormulaGame) -> Array | None:
    """Return the payoff matrix of a formula game whose scenarios are all affine in p, or None."""
    columns = []
    for D in game.expressions:
        terms = dict(D.as_coefficients_dict())
        column = [terms.pop(symbol, 0) for symbol in game.symbols]
        constant = terms.pop(1, 0)
        if terms:
            return None
        columns.append([Fraction(str(entry + constant)) for entry in column])
    return np.array(columns, dtype=object).T


def _round_balls(balls: list[flint.arb]) -> tuple[Array, Array]:
    values, radii = np.array([(float(ball), float(ball.rad())) for ball in balls]).T
    return values, radii + 4 * EPSILON * np.abs(values)
