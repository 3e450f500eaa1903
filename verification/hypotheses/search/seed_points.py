"""Derive search points from a formula's structure, which random sampling would miss.

A narrow peak, a steep step, a kink or a pole lies where the argument of some function is near
zero or stationary. Newton's iterates approach such a point through every length scale.
"""

from collections.abc import Callable, Sequence

import numpy as np
import sympy

from dynamics.arrays import EPSILON, Array
from verification.hypotheses.search.evaluator import ExpressionEvaluator
from verification.hypotheses.search.points import (
    normalize_points,
    perturb_points,
    sample_boundary_points,
    sample_central_points,
)

_START_COUNT = 12
_MAX_ITERATIONS = 64
_STATIONARY_START_COUNT = 4
_MAX_ARMS_FOR_HESSIAN = 30
_MAX_GUARDS = 40
_MAX_RELATIVE_DECREASE = 0.9


def find_seed_points(
    expression: sympy.Expr, symbols: Sequence[sympy.Symbol], rng: np.random.Generator
) -> Array:
    """Return points near the zeros and stationary points of the arguments in `expression`."""
    guards = list(dict.fromkeys(_list_guards(expression)))
    chosen = rng.permutation(len(guards))[:_MAX_GUARDS]
    iterates = [
        collect_newton_iterates(ExpressionEvaluator(guards[k], symbols), rng) for k in chosen
    ]
    points = np.concatenate([sample_central_points(rng, 1, len(symbols)), *iterates])
    return np.concatenate([points, perturb_points(rng, points, decades=14)])


def _list_guards(expression: sympy.Expr) -> list[sympy.Expr]:
    guards = []
    for part in sympy.preorder_traversal(expression):
        if part.func in (sympy.Min, sympy.Max):
            guards += [a - b for a, b in zip(part.args, part.args[1:] + part.args[:1])]
        elif not (part.is_Add or part.is_Mul):
            guards += part.args
    return [guard for guard in guards if not (guard.is_number or guard.is_Symbol)]


def collect_newton_iterates(guard: ExpressionEvaluator, rng: np.random.Generator) -> Array:
    """Return Newton's iterates towards the zeros and the stationary points of `guard`."""
    starts = [
        sample_central_points(rng, _START_COUNT, guard.n_arms),
        sample_boundary_points(rng, _START_COUNT, guard.n_arms, 12),
    ]
    visited = _iterate_newton(guard, np.concatenate(starts), _compute_root_step)
    if guard.n_arms > _MAX_ARMS_FOR_HESSIAN:
        return np.concatenate(visited)
    # Root iterates oscillate near an ill-conditioned minimum, so they are good starts for it.
    nearby = visited[min(len(visited) - 1, _MAX_ITERATIONS // 4)][:_STATIONARY_START_COUNT]
    *descent, stationary_points = _iterate_newton(
        guard,
        np.concatenate([starts[0][:_STATIONARY_START_COUNT], nearby]),
        _compute_stationary_step,
    )
    return np.concatenate(
        [*visited, *descent, np.repeat(stationary_points, _MAX_ITERATIONS // 4, axis=0)]
    )


def _iterate_newton(
    guard: ExpressionEvaluator,
    p: Array,
    compute_step: Callable[[ExpressionEvaluator, Array], Array],
) -> list[Array]:
    """Return the iterates. Steps are relative to each weight, and damped to stay interior."""
    visited = [p]
    for _ in range(_MAX_ITERATIONS):
        displacement = np.nan_to_num(compute_step(guard, p), posinf=0, neginf=0)
        if np.abs(displacement).max() < 2 * EPSILON:
            break
        displacement /= np.maximum(
            1, np.maximum(-displacement / _MAX_RELATIVE_DECREASE, displacement / 1e3).max(axis=1)
        )[:, None]
        visited.append(p := normalize_points(p * (1 + displacement)))
    return visited


def _compute_root_step(guard: ExpressionEvaluator, p: Array) -> Array:
    batch = guard(p)
    slopes = batch.gradients - (p * batch.gradients).sum(axis=1, keepdims=True)
    return -batch.values[:, None] * slopes / (p * slopes**2).sum(axis=1, keepdims=True)


def _compute_stationary_step(guard: ExpressionEvaluator, p: Array) -> Array:
    batch = guard(p, hessians=True)
    # Column i moves weight to arm i from all arms, in proportion to their weights.
    basis = (np.eye(guard.n_arms) - p[:, :, None]) * np.sqrt(p)[:, None, :]
    form = np.nan_to_num(basis.mT @ batch.hessians @ basis, posinf=0, neginf=0)
    inverse = np.linalg.pinv(form, 1e-14, hermitian=True)
    return -(basis @ inverse @ basis.mT @ batch.gradients[:, :, None])[:, :, 0] / p
