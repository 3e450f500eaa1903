"""Tests of concavity and a local search, for games that are not concave by construction."""

from typing import Literal

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import SolverAdapter, create_solver_adapter
from dynamics.equilibrium.cutting_planes import solve_planes
from dynamics.games.game import Game

SAMPLE_COUNT = 48
RESTART_COUNT = 4
# Limits on the change in each weight, since an unlimited step can leave a narrow maximum.
TRUST_RADII = (1e-2, 3e-3, 1e-3)
# D must exceed a tangent plane by this fraction of its terms, beyond their rounding error.
VIOLATION_TOLERANCE = 1e-8
# The fraction by which sample points are moved off the boundary.
SAMPLE_INSET = 1e-4
# The least weight at which the local search evaluates D, and its stopping rules.
MIN_SEARCH_WEIGHT = 1e-15
SLSQP_OPTIONS = {"ftol": 1e-15, "maxiter": 100}
MIN_DIVISOR = 1e-300
MAX_CHORD_COUNT = 12
# The scan's points, the limit on points × arms × scenarios, and how many of the best it keeps.
SCAN_COUNT, MAX_SCAN_ENTRIES, BEST_COUNT = 8192, 500_000, 4


def sample_simplex(n_arms: int) -> Array:
    """Return fixed points of the simplex: central, near its faces, and near some vertices."""
    rng = np.random.default_rng(0)
    powers = np.resize([0.3, 1, 2, 4], SAMPLE_COUNT)[:, None]
    vertices = np.eye(min(n_arms, SAMPLE_COUNT), n_arms)
    points = np.vstack([rng.exponential(size=(SAMPLE_COUNT, n_arms)) ** powers, vertices])
    points += SAMPLE_INSET * points.mean(axis=1, keepdims=True)
    return points / points.sum(axis=1, keepdims=True)


def find_skeptic_strategy(game: Game, p: Array) -> Array:
    """Return the μ with the least V at p, by solving the game of D's tangent planes."""
    J = create_solver_adapter(game).compute_jacobian(p)
    return solve_planes(J + (game.D(p) - J @ p)[:, None])[1]


def scan_simplex(adapter: SolverAdapter) -> Array:
    """Return the points of highest min D in a dense sample, if the model is cheap to scan."""
    game = adapter.game
    count = min(SCAN_COUNT, MAX_SCAN_ENTRIES // (game.n_arms * game.n_scenarios))
    if not (count and adapter.is_cheap_to_scan):
        return np.empty((0, game.n_arms))
    points = np.random.default_rng(1).dirichlet(np.ones(game.n_arms), count)
    values = game.measure(points, np.ones((count, game.n_scenarios))).min_D
    return points[values.argsort()[-BEST_COUNT:]]


def find_nonconcavity(adapter: SolverAdapter, points: Array) -> Literal["chord", "tangent"] | None:
    """Return the kind of evidence against the upper bound at `points`, beyond the error of D.

    "chord": values of D lie below a chord, which refutes concavity. "tangent": D rises above a
    tangent plane from an exact or supplied gradient, but no such chord was found.
    """
    game = adapter.game
    mu = np.full(game.n_scenarios, 1 / game.n_scenarios)
    scores = [adapter.evaluate_bounded(p, mu) for p in points]
    D = np.array([score.D for score in scores])
    error = np.array([score.D_error for score in scores])
    value_error = adapter.value_error * np.abs(D).max(axis=0)
    violations = []
    for k, p in enumerate(points):
        J, offsets = adapter.compute_jacobian(p), points - p
        terms = np.abs(D) + np.abs(D[k]) + np.abs(offsets) @ np.abs(J.T)
        error_bound = VIOLATION_TOLERANCE * terms + 4 * (
            error + error[k] + game.n_scenarios * scores[k].g_error.max()
        )
        excess = (D - D[k] - offsets @ J.T - error_bound - value_error) / np.maximum(
            terms, MIN_DIVISOR
        )
        if excess.max() > 0:
            violations.append((excess.max(), k, excess.max(axis=1).argmax()))
    for _, k, other in sorted(violations, reverse=True)[:MAX_CHORD_COUNT]:
        if _is_below_chord(adapter, points[k], points[other], value_error):
            return "chord"
    return "tangent" if violations and adapter.has_exact_gradient() else None


def _is_below_chord(adapter: SolverAdapter, start: Array, end: Array, value_error: Array) -> bool:
    """Return whether some D lies below its chord from `start` to `end` by more than its error."""
    mu = np.full(len(value_error), 1 / len(value_error))
    fractions = np.r_[0, 1, np.arange(1, 8) / 8, 2.0 ** -np.arange(4, 20, 2)][:, None]
    scores = [adapter.evaluate_bounded(p, mu) for p in start + fractions * (end - start)]
    D = np.array([score.D for score in scores])
    error = np.array([score.D_error for score in scores])
    error = 4 * error + VIOLATION_TOLERANCE * np.abs(D) + value_error
    lower = D - error
    return bool((D + error < (1 - fractions) * lower[0] + fractions * lower[1]).any())


def maximize_locally(game: Game, starts: Array, points: Array) -> Array:
    """Return the best allocation that a local search finds from `starts` and the best `points`."""

    def compute_value(p: Array) -> float:
        return float(game.D(p).min())

    starts = np.vstack([starts, sorted(points, key=compute_value)[-RESTART_COUNT:]])
    best = max([*starts, *(_run_slsqp(game, start) for start in starts)], key=compute_value)
    for radius in TRUST_RADII:
        best = max(best, _run_slsqp(game, best, radius), key=compute_value)
    return best


def _run_slsqp(game: Game, start: Array, radius: float = 1.0) -> Array:
    """Maximise min D, changing no weight of `start` by more than `radius`."""
    from scipy.optimize import minimize

    adapter = create_solver_adapter(game)
    scale, last_axis = game.cancellation_scale or 1.0, np.eye(1, game.n_arms + 1, game.n_arms)[0]

    def extract_allocation(z: Array) -> Array:
        p = np.maximum(z[:-1], MIN_SEARCH_WEIGHT)
        return p / p.sum()

    epigraph_constraint = {
        "type": "ineq",
        "fun": lambda z: game.D(extract_allocation(z)) / scale - z[-1],
        "jac": lambda z: np.c_[
            adapter.compute_jacobian(extract_allocation(z)) / scale, -np.ones(game.n_scenarios)
        ],
    }
    result = minimize(
        lambda z: -z[-1],
        np.append(start, game.D(start).min() / scale),
        jac=lambda z: -last_axis,
        bounds=[*np.clip(start[:, None] + [-radius, radius], 0, 1), (None, None)],
        constraints=[
            epigraph_constraint,
            {"type": "eq", "fun": lambda z: z[:-1].sum() - 1, "jac": lambda z: 1 - last_axis},
        ],
        method="SLSQP",
        options=SLSQP_OPTIONS,
    )
    return extract_allocation(result.x) if np.isfinite(result.x).all() else start
