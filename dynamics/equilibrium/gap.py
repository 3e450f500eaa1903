"""The experimenter's best response to μ, and the duality gap that it gives."""

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import SolverAdapter, create_solver_adapter
from dynamics.equilibrium.bracket import compute_tangent_plane
from dynamics.equilibrium.working_set import WorkingSetSolver
from dynamics.games.bilinear import BilinearGame
from dynamics.games.game import Game
from dynamics.inputs import validate_array, validate_simplex_point
from dynamics.progress import show_progress

RESPONSE_TOLERANCE = 1e-13


def best_response(game: Game, mu: ArrayLike) -> Array:
    """Compute the allocation q that maximises F(q, μ).

    Parameters
    ----------
    game : Game
        The game. If F is not concave in q, the result is only a candidate.
    mu : array_like, shape (n_scenarios,)
        The skeptic's strategy, a probability vector.

    Returns
    -------
    ndarray, shape (n_arms,)
        The best response q.

    Raises
    ------
    ProblemError
        If `mu` is not a probability vector of the right length.

    Examples
    --------
    >>> import fwsp
    >>> from dynamics.equilibrium import best_response
    >>> best_response(fwsp.bandit([1, 0, 0]), [1, 0]).round(6).tolist()
    [0.5, 0.5, 0.0]
    """
    mu = validate_simplex_point("mu", mu, game.n_scenarios, interior=False)
    adapter = create_solver_adapter(game.remove_offset()[0])
    return WorkingSetSolver(adapter, RESPONSE_TOLERANCE, is_mu_fixed=True).find_best_response(mu)


def duality_gap(game: Game, p: ArrayLike, mu: ArrayLike) -> tuple[Array, Array]:
    """Compute bounds on the duality gap max F(·, μ) − min D(p) at each of several points.

    The maximum is computed independently of the Lyapunov function V, so the two can be compared.
    Both bounds are subject to the rounding error that `Game.measure` reports.

    Parameters
    ----------
    game : Game
        The game. The upper bound holds only if every D is concave.
    p : array_like, shape (point_count, n_arms)
        An allocation in each row.
    mu : array_like, shape (point_count, n_scenarios)
        A strategy of the skeptic in each row.

    Returns
    -------
    lower, upper : ndarray, shape (point_count,)
        The bounds at each point.

    Raises
    ------
    ProblemError
        If `p` or `mu` has the wrong shape or a negative entry.

    Examples
    --------
    >>> import fwsp
    >>> from dynamics.equilibrium import duality_gap
    >>> lower, upper = duality_gap(fwsp.bandit([1, 0, 0]), [[1 / 3] * 3], [[1, 0]])
    >>> upper.round(6).tolist()
    [0.041667]
    """
    game = game.remove_offset()[0]
    measures, mu = game.measure(p, mu), validate_array("mu", mu, 2)
    adapter = create_solver_adapter(game)
    solver = (
        None
        if isinstance(game, BilinearGame)
        else WorkingSetSolver(adapter, RESPONSE_TOLERANCE, is_mu_fixed=True)
    )
    bounds = np.empty((2, len(mu)))
    with show_progress("Duality gap", len(mu)) as report:
        for row in range(len(mu)):
            if row and np.array_equal(mu[row], mu[row - 1]):
                bounds[:, row] = bounds[:, row - 1]
            elif solver is None:
                bounds[:, row] = _bound_bilinear_payoff(adapter, mu[row])
            else:
                bounds[:, row] = _bound_best_payoff(solver, mu[row])
            report(row)
    lower = np.maximum(np.maximum(bounds[0], measures.F) - measures.min_D, 0.0)
    return lower, np.maximum(bounds[1] - measures.min_D, lower)


def _bound_bilinear_payoff(adapter: SolverAdapter, mu: Array) -> tuple[float, float]:
    """Return bounds on max F(·, μ), which in a bilinear game is the largest entry of g."""
    scores = adapter.evaluate_bounded(np.eye(1, adapter.game.n_arms)[0], mu)  # g is constant.
    return float(scores.g.max()), float((scores.g + scores.g_error).max())


def _bound_best_payoff(
    solver: WorkingSetSolver, mu: Array, may_rotate: bool = True
) -> tuple[float, float]:
    """Return lower and upper bounds on max F(·, μ)."""
    adapter, q = solver.adapter, solver.find_best_response(mu)
    scores = adapter.evaluate_bounded(q, mu)
    lower = float(mu @ scores.D)
    upper = float(compute_tangent_plane(scores, q, mu, adapter.game.homogeneous).max())
    is_wide = upper - lower > 10 * RESPONSE_TOLERANCE * abs(lower)
    if may_rotate and is_wide and (rotated := adapter.rotate_basis(q)):
        solver = WorkingSetSolver(rotated, RESPONSE_TOLERANCE, is_mu_fixed=True)
        bounds = _bound_best_payoff(solver, mu, may_rotate=False)
        return max(lower, bounds[0]), min(upper, bounds[1])
    return lower, upper
