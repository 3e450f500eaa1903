"""`solve`: find an approximate equilibrium, then compute bounds on the value from it."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dynamics._jit import schedule_compilation
from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import SolverAdapter, create_solver_adapter
from dynamics.equilibrium.bracket import certify_point, compute_lower_bound
from dynamics.equilibrium.cutting_planes import refine_bounds
from dynamics.equilibrium.interior.steps import take_steps
from dynamics.equilibrium.nonconcave import (
    BEST_COUNT,
    find_nonconcavity,
    find_skeptic_strategy,
    maximize_locally,
    sample_simplex,
    scan_simplex,
)
from dynamics.equilibrium.solution import Solution
from dynamics.equilibrium.working_set import find_candidate
from dynamics.games.game import Game, validate_game
from dynamics.inputs import validate_float
from dynamics.progress import ProgressGroup

# The search reaches this relative V whatever the user's tolerance, since only an accurate point
# shows which arms are unsampled and which scenarios bind.
MAX_SEARCH_TOLERANCE = 1e-13
# With a finite-difference gradient, only a kink leaves a bracket this wide.
KINK_WIDTH = 1e-6
# With an exact gradient, rounding error explains a narrower bracket.
MIN_KINK_WIDTH = 1e-11
MIN_TOLERANCE = 1e-16


def solve(
    game: Game,
    *,
    tolerance: float = 1e-12,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> Solution:
    """Compute the equilibrium (p*, μ*) of a game, and bounds on its value F* = max min D.

    Parameters
    ----------
    game : Game
        The game to solve.
    tolerance : float, default 1e-12
        The relative width of the bounds at which the solution counts as converged, from 1e-16 to 1.
        A larger value does not make the search less accurate.
    p0 : array_like, shape (n_arms,), optional
        An interior allocation. It is used only as a start of the local search that follows
        evidence against concavity.
    mu0 : array_like, shape (n_scenarios,), optional
        A strategy of the skeptic. It is validated, and does not affect the result.

    Returns
    -------
    Solution
        The equilibrium, the bounds, and the characteristic time T* = 1/F*.

    Raises
    ------
    ProblemError
        If an argument is invalid, D is not finite at a point that the search visits, or the game
        needs more than 50 million derivatives at once.

    References
    ----------
    A. Garivier and E. Kaufmann, "Optimal best arm identification with fixed confidence", COLT 2016.

    S. J. Wright, "Primal-Dual Interior-Point Methods", SIAM, 1997.

    Examples
    --------
    >>> import fwsp
    >>> solution = fwsp.solve(fwsp.bandit([1, 0]))
    >>> solution.p.round(6).tolist(), round(solution.T_star, 6)
    ([0.5, 0.5], 8.0)
    """
    validate_game(game)
    schedule_compilation(take_steps)
    tolerance = validate_float("tolerance", tolerance, MIN_TOLERANCE, 1.0)
    if not game.concave or p0 is not None or mu0 is not None:
        start, _ = game.start(p0, mu0)
    centred, offset = game.remove_offset()
    if centred is not game:
        return _add_offset(solve(centred, tolerance=tolerance, p0=p0, mu0=mu0), game, offset)
    with ProgressGroup("Solving"):
        adapter = create_solver_adapter(game)
        solution = _solve_and_certify(adapter, tolerance)
        if solution.width > tolerance and (rotated := adapter.rotate_basis(solution.p)):
            rotated_solution = replace(_solve_and_certify(rotated, tolerance), game=game)
            solution = rotated_solution if rotated_solution.width < solution.width else solution
        may_have_kinks = game.concave and not game.justifications.smoothness
        if may_have_kinks and solution.width > max(tolerance, MIN_KINK_WIDTH):
            solution = refine_bounds(adapter, solution)
        return solution if game.concave else _refine_unproved_solution(adapter, solution, start)


def _add_offset(centred: Solution, game: Game, offset: float) -> Solution:
    """Return the solution of `game`, whose payoffs are those of `centred.game` plus `offset`."""
    error = 2 * EPSILON * abs(offset)
    lower, upper = centred.lower + offset - error, centred.upper + offset + error
    scale = max(min(abs(lower), abs(upper)), centred.scale)
    return replace(centred, game=game, D=centred.D + offset, lower=lower, upper=upper, scale=scale)


def _solve_and_certify(adapter: SolverAdapter, tolerance: float) -> Solution:
    point = find_candidate(adapter, min(MAX_SEARCH_TOLERANCE, tolerance / 10))
    return certify_point(adapter, tolerance, *point)


def _refine_unproved_solution(adapter: SolverAdapter, solution: Solution, start: Array) -> Solution:
    """Tighten the bounds if D has a kink, and remove the upper bound if D is not concave."""
    game = adapter.game
    points = np.vstack([solution.p, sample_simplex(game.n_arms), scan_simplex(adapter)])
    evidence = find_nonconcavity(adapter, points)
    if evidence is None:
        has_stalled = game.V(solution.p, solution.mu) > (solution.upper - solution.lower) / 2
        if solution.width > solution.tolerance and (has_stalled or solution.width > KINK_WIDTH):
            initial, solution = solution, refine_bounds(adapter, solution)
            points = np.vstack([solution.p, points])
            if solution.lower > solution.upper:  # Noise in a tangent plane can cause this.
                evidence = find_nonconcavity(adapter, points)
                solution = replace(solution, upper=initial.upper)
        best_sampled = max(
            compute_lower_bound(adapter.evaluate_bounded(p, solution.mu))
            for p in points[-BEST_COUNT:]
        )
        if evidence is None and max(solution.lower, best_sampled) <= solution.upper:
            return solution
    p = maximize_locally(game, np.array([solution.p, start]), points)
    result = certify_point(adapter, solution.tolerance, p, find_skeptic_strategy(game, p))
    return replace(result, upper=math.inf, gradient_mismatch=evidence != "chord")
