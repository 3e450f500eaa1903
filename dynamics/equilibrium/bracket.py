"""Bounds on F* from one evaluation: min D(p) ≤ F* ≤ F(p, μ) + max g − p·g, widened for rounding."""

import math

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import BoundedScores, SolverAdapter, bound_summation_error
from dynamics.equilibrium.solution import Solution
from dynamics.errors import ProblemError

# An arm with less weight than this is unsampled, unless a binding scenario depends on it.
MIN_SAMPLED_WEIGHT = 1e-10
# Information balance holds if every D is this close to the least, relative to the value.
BALANCE_TOLERANCE = 1e-7
# An excess weight below this does not affect the bounds.
WEIGHT_RESOLUTION = 1e-12


def compute_lower_bound(scores: BoundedScores) -> float:
    """Return min D(p) less its rounding error. It bounds F* even if D is not concave."""
    return float((scores.D - scores.D_error).min())


def compute_tangent_plane(scores: BoundedScores, p: Array, mu: Array, homogeneous: bool) -> Array:
    """Return the values at the simplex's vertices of the tangent plane of F(·, μ) at p."""
    heights = scores.g + scores.g_error
    if homogeneous:  # Then F = p·g.
        return heights
    return heights + (mu @ (scores.D + scores.D_error) - p @ (scores.g - scores.g_error))


def certify_point(
    adapter: SolverAdapter,
    tolerance: float,
    p: Array,
    mu: Array,
    scores: BoundedScores | None = None,
) -> Solution:
    """Return the solution at (p, μ) with its bounds. `scores` saves an evaluation, if given."""
    game = adapter.game
    # Rounding leaves the point just off the simplex, which scales the bounds.
    p_excess, mu_excess = (
        abs(float(strategy.sum()) - 1)
        + bound_summation_error(len(strategy))
        + adapter.get_input_error()
        for strategy in (p, mu)
    )

    def compute_bounds(scores: BoundedScores) -> tuple[float, float, float]:
        lower = compute_lower_bound(scores)
        upper = float(compute_tangent_plane(scores, p, mu, game.homogeneous).max())
        lower, upper = lower - p_excess * abs(lower), upper + mu_excess * abs(upper)
        scale = min(abs(lower), abs(upper))
        if lower <= 0 <= upper:
            scale = max(scale, game.cancellation_scale)
        return lower, upper, scale

    scores = scores or adapter.evaluate_bounded(p, mu)
    lower, upper, scale = compute_bounds(scores)
    if not (math.isfinite(lower) and math.isfinite(upper) and scale):
        raise ProblemError("The game's payoffs are beyond floating point; rescale the problem.")
    if game.cancellation_scale and upper - lower > tolerance * scale:
        raw_lower, raw_upper, _ = compute_bounds(BoundedScores(scores.D, scores.g, 0 * mu, 0 * p))
        rounding = (upper - raw_upper) + (raw_lower - lower)
        if rounding > tolerance * scale / 2 or scale < tolerance * game.cancellation_scale:
            scores = adapter.evaluate_extended(p, mu, scores)
            lower, upper, scale = compute_bounds(scores)
            if upper - lower > tolerance * scale:
                scale = max(scale, game.cancellation_scale)
    unsampled = _find_unsampled_arms(adapter, p, scores.D, scale)
    is_balanced = _is_balanced(adapter, p, scores.D, scale)
    return Solution(game, p, mu, scores.D, lower, upper, scale, tolerance, unsampled, is_balanced)


def _is_balanced(adapter: SolverAdapter, p: Array, D: Array, scale: float) -> bool:
    """Return whether every D equals the least, ignoring weight that the bounds cannot resolve."""
    threshold = D.min() + BALANCE_TOLERANCE * scale
    if D.max() > threshold and p[p > 0].min() * BALANCE_TOLERANCE < WEIGHT_RESOLUTION:
        trimmed = np.maximum(p - WEIGHT_RESOLUTION, 0.0)
        D = np.minimum(D, adapter.evaluate_scores(trimmed, np.ones(len(D)))[0])
    return bool(D.max() <= threshold)


def _find_unsampled_arms(adapter: SolverAdapter, p: Array, D: Array, scale: float) -> Array:
    """Return the arms of negligible weight on which no binding scenario depends."""
    is_unsampled = p < MIN_SAMPLED_WEIGHT
    if p[is_unsampled].any():
        D_without = adapter.evaluate_bounded(np.where(is_unsampled, 0.0, p), np.ones(len(D))).D
        if (is_reduced := D_without < D.min() - math.sqrt(MIN_SAMPLED_WEIGHT) * scale).any():
            contributions = (
                p * adapter.evaluate_bounded(p, is_reduced / np.maximum(np.abs(D), scale)).g
            )
            is_unsampled &= contributions < math.sqrt(MIN_SAMPLED_WEIGHT) / len(p)
    return np.flatnonzero(is_unsampled)
