"""Cutting planes, for a concave D with kinks, where no one tangent plane can close the bracket.

Every tangent plane lies above min D. Taken as the columns of a matrix game, some of them bound F*
by that game's value, and its optimum is the point at which to take the next plane.
"""

from dataclasses import replace

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import SolverAdapter
from dynamics.equilibrium.bilinear import BilinearSolverAdapter
from dynamics.equilibrium.bracket import certify_point, compute_lower_bound, compute_tangent_plane
from dynamics.equilibrium.solution import Solution
from dynamics.equilibrium.working_set import WorkingSetSolver
from dynamics.games.bilinear import BilinearGame
from dynamics.inputs import validate_array
from dynamics.progress import show_progress

MAX_ROUNDS = 400
PLANES_PER_ROUND = 5
# A partial step towards the planes' optimum damps oscillation, and avoids the boundary.
STEP_FRACTION = 0.3


def solve_planes(planes: Array) -> tuple[Array, Array, float]:
    """Maximise the minimum of `planes`, of shape (plane_count, n_arms), over the simplex.

    Return the maximiser, the dual weights of the planes, and an upper bound on the maximum.
    """
    payoff = validate_array("The tangent planes", planes.T, 2)
    scale = float(np.abs(payoff).max()) or 1.0
    n, m = payoff.shape
    game = BilinearGame(n_arms=n, n_scenarios=m, cancellation_scale=scale, payoff=payoff)
    adapter = BilinearSolverAdapter(game)
    p, weights = WorkingSetSolver(adapter, tolerance=0.0).find_equilibrium()
    plane = compute_tangent_plane(adapter.evaluate_bounded(p, weights), p, weights, True)
    return p, weights, float(plane.max())


def refine_bounds(adapter: SolverAdapter, solution: Solution) -> Solution:
    """Return `solution` with its bounds tightened by at most `MAX_ROUNDS` rounds of planes."""
    game, tolerance = adapter.game, solution.tolerance
    best_p, mu, lower, upper = solution.p, solution.mu, solution.lower, solution.upper
    p = (1 - STEP_FRACTION) * best_p + STEP_FRACTION / game.n_arms
    planes: list[Array] = []
    plane_scenarios: list[int] = []
    with show_progress("Cutting planes", MAX_ROUNDS) as report:
        for round_index in range(MAX_ROUNDS):
            scores = adapter.evaluate_bounded(p, mu)
            if (value := compute_lower_bound(scores)) > lower:
                best_p, lower = p, value
            if upper - lower <= tolerance * abs(lower):
                break
            for x in scores.D.argsort()[:PLANES_PER_ROUND]:
                vertex = np.eye(1, game.n_scenarios, x)[0]
                vertex_scores = adapter.evaluate_bounded(p, vertex)
                planes.append(compute_tangent_plane(vertex_scores, p, vertex, game.homogeneous))
                plane_scenarios.append(x)
            optimum, weights, bound = solve_planes(np.array(planes))
            if bound < upper:
                upper, mu = bound, np.bincount(plane_scenarios, weights, game.n_scenarios)
            p = best_p + STEP_FRACTION * (optimum - best_p)
            report(round_index)
    result = certify_point(adapter, tolerance, best_p, mu)
    return replace(result, upper=min(upper, result.upper))
