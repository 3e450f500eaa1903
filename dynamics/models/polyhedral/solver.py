"""Solver hooks for polyhedral games, whose lower bound comes from Lagrange duality.

For any z and λ ≥ 0, D is at least the Lagrangian at z, less a term of second order in the
Lagrangian's gradient there. The upper bound needs only that each z is feasible, to rounding error.
"""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from dynamics._jit import compiled
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import EPSILON, Array, Matrix, Vector
from dynamics.equilibrium.adapter import SMALL_GAME_SIZE, BoundedScores, SolverAdapter
from dynamics.games.game import Game
from dynamics.models.polyhedral.elimination import (
    add_absolute_row,
    add_row,
    multiply_absolute_row,
    multiply_row,
)
from dynamics.models.polyhedral.game import PolyhedralGame, PolyhedralState
from dynamics.models.polyhedral.inner import RANGE_MARGIN, InnerProblem, load_scenario
from dynamics.models.polyhedral.layout import RANK_TOLERANCE
from dynamics.models.polyhedral.terms import (
    BERNOULLI,
    EXPONENTIAL,
    EXPONENTIAL_MEAN,
    GAUSSIAN,
    LOGISTIC,
    POISSON,
)

# If the dual bound loses more than this relative amount, it is tried again with these fractions of
# the uniform allocation added to p, which make the inner problems strongly convex.
MAX_DUAL_LOSS = 2e-13
UNIFORM_FRACTIONS = (1e-14, 1e-13, 5e-13, 5e-12, 5e-11, 1e-9, 1e-6)
# The relative error of a slope, and of a divergence, at a given shift.
SLOPE_ERROR, DIVERGENCE_ERROR = 4 * EPSILON, 8 * EPSILON
# The bounds of second order hold while the curvatures change by at most this fraction.
MAX_CURVATURE_CHANGE = 0.5


@compiled
def _measure_optimality(
    problem: InnerProblem,
    mu: Vector,
    residuals: Matrix,
    curvatures: Matrix,
    inverse_radii: Matrix,
    D_error: Vector,
    g_error: Vector,
) -> None:
    """Bound each scenario's violation of the optimality conditions, with rounding error.

    `residuals` (X, n) bounds the Lagrangian's gradient, and `curvatures` and `inverse_radii` (X, T)
    are those of the terms. `D_error` bounds the distance of the Lagrangian from D, and `g_error` is
    increased by the effect on g of the rounding error of the terms' arguments.
    """
    terms, subspace, rows, shift = problem.terms, problem.subspace, problem.rows, problem.shift
    magnitudes, shift_errors = subspace.gradient_magnitudes, subspace.term_step
    for x in range(len(mu)):
        load_scenario(problem, x, 1.0)
        residual, error = residuals[x], 0.0
        fill_vector(shift_errors, 0.0)
        for j in range(len(shift)):
            residual[j] = magnitudes[j] = 0.0
            for t in range(len(shift_errors)) if subspace.has_features else range(j, j + 1):
                feature = subspace.features[j, t] if subspace.has_features else 1.0
                shift_errors[t] += 2 * EPSILON * abs(feature * shift[j])
                if terms.precisions[t] != 0:
                    residual[j] += feature * terms.weights[t] * terms.slopes[t]
                    magnitudes[j] += abs(feature * terms.weights[t] * terms.slopes[t])
        for t in range(len(shift_errors)):
            curvatures[x, t], inverse_radii[x, t] = terms.curvatures[t], terms.inverse_radii[t]
            error += terms.weights[t] * abs(terms.slopes[t]) * shift_errors[t]
            slope = terms.precisions[t] * abs(terms.slopes[t])
            g_error[terms.arms[t]] += mu[x] * slope * shift_errors[t]
        for k in range(problem.active_counts[x]):
            row, multiplier = problem.active_rows[x, k], problem.multipliers[x, k]
            add_row(rows, row, multiplier, residual)
            add_absolute_row(rows, row, multiplier, magnitudes)
            slack = problem.slacks[row]
            violation = abs(multiply_row(rows, row, shift) - slack)
            violation += 2 * EPSILON * (abs(slack) + multiply_absolute_row(rows, row, shift))
            if row < problem.range_count:
                violation += 2 * RANGE_MARGIN * slack
            error += multiplier * violation
        for j in range(len(shift)):
            residual[j] = abs(residual[j]) + SLOPE_ERROR * magnitudes[j]
        D_error[x] = error


class PolyhedralSolverAdapter(SolverAdapter):
    """The solver hooks of a `PolyhedralGame`."""

    game: PolyhedralGame
    has_hessian_jumps = True

    def evaluate_bounded(self, p: Array, mu: Array) -> BoundedScores:
        """Return D and g. D less its error is at most D at an allocation within rounding of p."""
        D, g, _ = self.evaluate_scores(p, mu)
        lower, violations, g_error = self._bound_solutions(D, mu)
        summation_error = EPSILON * math.sqrt(np.count_nonzero(mu))
        g_error += (DIVERGENCE_ERROR + summation_error) * g + 2 * (mu @ violations)
        for fraction in UNIFORM_FRACTIONS:
            if lower.min() >= (1 - max(MAX_DUAL_LOSS, fraction)) * D.min():
                break
            mixed_D = self.evaluate_scores(p + fraction / len(p), mu)[0]
            lower = np.maximum(lower, self._bound_solutions(mixed_D, mu)[0] / (1 + fraction))
        return BoundedScores(D, g, D - lower, g_error)

    def _bound_solutions(self, D: Array, mu: Array) -> tuple[Array, Array, Array]:
        """Return lower bounds on the latest `D`, and the errors from `_measure_optimality`."""
        layout, inner = self.game.layout, cast(PolyhedralState, self.oracle.state).inner
        residuals, g_error = np.empty(inner.shifts.shape), np.zeros(self.game.n_arms)
        curvatures, inverse_radii = np.empty((2, len(D), len(layout.term_arms)))
        violations = np.empty(len(D))
        _measure_optimality(inner, mu, residuals, curvatures, inverse_radii, violations, g_error)
        added_weight = 0.0
        if layout.family == POISSON and (is_linear := layout.centres == 0).any():
            # More weight on a linear term makes the Lagrangian nondecreasing in its mean.
            added_weight = (residuals.max(axis=0) / layout.precisions) @ is_linear
            violations += (residuals * inner.shifts) @ is_linear
            residuals[:, is_linear] = 0.0
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            if layout.features is None:
                losses = self._bound_separable_losses(D, residuals, curvatures, inverse_radii)
            else:
                losses = self._bound_feature_losses(residuals, curvatures)
        error = DIVERGENCE_ERROR + EPSILON * math.sqrt(self.game.n_arms) + added_weight
        return np.fmax((1 - error) * D - violations - losses, 0.0), violations, g_error

    def _bound_separable_losses(
        self, D: Array, residuals: Array, curvatures: Array, inverse_radii: Array
    ) -> Array:
        """Bound how far each Lagrangian can fall below its value at z, one variable at a time."""
        layout, inner = self.game.layout, cast(PolyhedralState, self.oracle.state).inner
        steps = residuals / curvatures
        if layout.family != GAUSSIAN:
            is_local = steps * inverse_radii <= MAX_CURVATURE_CHANGE
            # No term of the minimiser exceeds D, and a Poisson term is at least z/2 − centre.
            divergences = D[:, None] / inner.terms.weights
            if layout.family == BERNOULLI:
                radii = 1.0
            elif layout.family == EXPONENTIAL:
                radii = 4 * layout.centres * (1 + divergences)
            elif layout.family == EXPONENTIAL_MEAN:  # The bound is in the rates, and only local.
                radii = np.inf
            else:
                radii = 4 * (layout.centres + divergences)
            steps = np.where(is_local, steps, radii)
        return np.einsum("xj,xj->x", residuals, steps)

    def _bound_feature_losses(self, residuals: Array, curvatures: Array) -> Array:
        """Bound the same fall, by writing the gradient as a weighted combination of the arms."""
        layout, inner = self.game.layout, cast(PolyhedralState, self.oracle.state).inner
        arms, scales = slice(self.game.n_arms), inner.subspace.feature_scales
        roots = np.sqrt(inner.terms.weights[arms])
        weighted = inner.subspace.features[:, arms] * roots / scales[:, None]
        left, spectrum, right = np.linalg.svd(weighted, full_matrices=False)
        if (spectrum := spectrum[: layout.rank])[-1] < RANK_TOLERANCE * spectrum[0]:
            return np.full(len(residuals), np.inf)
        inverse = left[:, : layout.rank] / spectrum @ right[: layout.rank] * roots
        slopes = residuals / scales @ np.abs(inverse)
        steps = slopes / curvatures[:, arms]
        if layout.family == LOGISTIC:
            steps[steps > MAX_CURVATURE_CHANGE] = np.inf
        return np.einsum("xt,xt->x", slopes, steps)

    def get_input_error(self) -> float:
        """Return the error from rounding the centres and precisions, and a logistic's logits."""
        layout = self.game.layout
        if layout.family != LOGISTIC:
            return 4 * EPSILON
        return EPSILON * (4 - math.log(min(layout.centres.min(), layout.complements.min())))

    def estimate_rounding_error(self) -> tuple[float, float]:
        """Return the error for well-conditioned inner problems, without an evaluation."""
        return 8 * EPSILON, 0.0

    def get_initial_working_set(self) -> tuple[Array | None, Array | None]:
        """Start a large linear or logistic game from arms that span the features."""
        game, features = self.game, self.game.layout.features
        if features is None:
            is_large = game.n_scenarios > 5 * SMALL_GAME_SIZE + 2 * game.n_arms
            return None, np.empty(0, dtype=np.int64) if is_large else None
        from dynamics.models.linear.span import select_spanning_arms

        max_size = SMALL_GAME_SIZE // 2 + len(features)
        is_reducible = game.n_arms > max_size and game.layout.rank == len(features)
        return (
            select_spanning_arms(features) if is_reducible else None,
            np.empty(0, dtype=np.int64) if game.n_scenarios > max_size else None,
        )

    def get_batch_size(self) -> int:
        """Return twice the number of variables."""
        return 2 * len(self.game.layout.truth)

    def restrict_game(self, arms: Array, scenarios: Array) -> Game:
        """Return the game on the given indices. Its exact records are still the full game's."""
        layout = self.game.layout.restrict_indices(arms, scenarios)
        return replace(self.game, n_arms=len(arms), n_scenarios=len(scenarios), layout=layout)

    def has_valid_hessian(self) -> bool:
        """Return False, since the Hessian jumps where the active rows change."""
        return False

    def get_span_dimension(self) -> int | None:
        """Return the numerical rank of the arms, if they have features."""
        return None if self.game.layout.features is None else self.game.layout.rank

    def list_caveats(self) -> list[str]:
        """Report that the arms were treated as rank deficient, if they were."""
        layout = self.game.layout
        if layout.rank == len(layout.truth):
            return []
        return [
            f"The arms span {layout.rank} of {len(layout.truth)} dimensions, if a "
            f"relative {RANK_TOLERANCE:g} is rounding; the bounds are for that span."
        ]
