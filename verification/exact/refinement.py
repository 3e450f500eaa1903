"""A floating-point solution of some equations, refined to hundreds of digits."""

from collections.abc import Sequence

import numpy as np
import sympy
from flint import arb

from dynamics.arrays import Array
from dynamics.formulas.balls import BallEvaluator, BallPoint, may_vanish
from verification.exact.primitives import NoClosedFormError

DIGITS = 200
RANK_TOLERANCE = 1e-11
NOT_FOUND = "the optimality conditions have no regular solution near the numerical one"


def refine_solution(
    equations: Sequence[sympy.Expr], start: BallPoint, parameters: BallPoint
) -> BallEvaluator:
    """Return narrow balls that probably contain a positive solution near `start`, without proof.

    Steps use a Jacobian in floating point, so each gains about a dozen digits.
    """
    point, step_size, tolerance = dict(start), arb(1), arb(10) ** -DIGITS
    for _ in range(100 if point else 0):
        if step_size > 1e-14:
            jacobian, scales = _compute_scaled_jacobian(equations, point, parameters)
            inverse = np.linalg.pinv(jacobian, RANK_TOLERANCE)
        balls = BallEvaluator({**parameters, **point})
        residuals = [(balls[equation] / scale).mid() for equation, scale in zip(equations, scales)]
        residual_norm = max(map(abs, residuals), default=arb(0))
        if not residual_norm.is_finite() or residual_norm < tolerance**1.2:
            break
        step = inverse @ [float(residual / residual_norm) for residual in residuals]
        step_size = residual_norm * float(np.abs(step).max())
        if not 1e-13 * residual_norm < step_size < 1:
            break
        point = {
            x: (value * (1 - residual_norm * s)).mid() for (x, value), s in zip(point.items(), step)
        }
    balls = BallEvaluator(
        {**parameters, **{x: value * arb(1, tolerance) for x, value in point.items()}}
    )
    if not all(may_vanish(balls[equation]) for equation in equations):
        raise NoClosedFormError(NOT_FOUND)
    return balls


def find_free_unknown(
    equations: Sequence[sympy.Expr], point: BallPoint, parameters: BallPoint
) -> sympy.Expr | None:
    """Return an unknown that can move along a curve of solutions, or None."""
    if not point:
        return None
    _, singular_values, directions = np.linalg.svd(
        _compute_scaled_jacobian(equations, point, parameters)[0]
    )
    free = directions[np.sum(singular_values > RANK_TOLERANCE) :]
    return list(point)[np.linalg.norm(free, axis=0).round(6).argmax()] if len(free) else None


def _compute_scaled_jacobian(
    equations: Sequence[sympy.Expr], point: BallPoint, parameters: BallPoint
) -> tuple[Array, list[arb]]:
    """Return the Jacobian in relative changes, with rows scaled to unit norm, and the scales."""
    midpoint, relative_step = {x: value.mid() for x, value in point.items()}, arb(2) ** -100
    base, columns = BallEvaluator({**parameters, **midpoint}), []
    for x, value in midpoint.items():
        perturbed = BallEvaluator({**parameters, **midpoint, x: value * (1 + relative_step)})
        changes = [perturbed[equation] - base[equation] for equation in equations]
        columns.append([arb(0) if may_vanish(c) else (c / relative_step).mid() for c in changes])
    scales = [max(map(abs, row)) if any(e != 0 for e in row) else arb(1) for row in zip(*columns)]
    jacobian = np.array([[float(e / scale) for e, scale in zip(c, scales)] for c in columns]).T
    if not np.isfinite(jacobian).all():
        raise NoClosedFormError(NOT_FOUND)
    return jacobian, scales
