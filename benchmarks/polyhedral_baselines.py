"""Baselines for polyhedral games: one conic program, and a function game with SLSQP inside."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, rel_entr

from dynamics import Game, function_game
from dynamics.arrays import Array
from dynamics.models.polyhedral.game import PolyhedralGame
from dynamics.models.polyhedral.layout import Layout
from dynamics.models.polyhedral.terms import BERNOULLI, GAUSSIAN, LOGISTIC

MEAN_MARGIN = 1e-9


def _list_polyhedra(layout: Layout) -> list[tuple[sparse.csr_array, Array]]:
    """Return each scenario's (A, b) of A·shift ≤ b, without the rows of the family's range."""
    shape = len(layout.slacks), len(layout.truth)
    matrix = sparse.csr_array((layout.row_values, layout.row_columns, layout.row_offsets), shape)
    indices = [np.r_[layout.range_count : layout.shared_count, a:b] for a, b in layout.row_ranges]
    return [(matrix[rows], layout.slacks[rows]) for rows in indices]


def solve_dual_program(game: PolyhedralGame, time_limit: float) -> float:
    """Return F* by cvxpy with Clarabel, or NaN if Clarabel fails or reaches `time_limit` seconds.

    Every inner problem is replaced by its Lagrange dual. The program is vectorised over scenarios,
    and omits the means that no row of a scenario names.
    """
    import cvxpy as cp

    layout, identity = game.layout, sparse.eye_array(game.n_scenarios)
    matrices, slacks = zip(*_list_polyhedra(layout))
    transposed = sparse.block_diag(matrices, format="csc").T
    p, value = cp.Variable(game.n_arms, nonneg=True), cp.Variable()
    multipliers = cp.Variable(transposed.shape[1], nonneg=True)
    constraints, term_count = [cp.sum(p) == 1], len(layout.term_arms)
    if layout.features is None:
        entries = np.flatnonzero(np.diff(transposed.indptr))
        slopes = -transposed[entries] @ multipliers
    else:
        entries = np.arange(game.n_scenarios * term_count)
        slopes = cp.Variable(len(entries))
        features = sparse.kron(identity, layout.features, format="csr")
        constraints.append(features @ slopes + transposed @ multipliers == 0)
    scenarios, terms = np.divmod(entries, term_count)
    weights = cp.multiply(layout.precisions[terms], p[layout.term_arms[terms]])
    means, rests = layout.centres[terms], layout.complements[terms]
    if layout.family == GAUSSIAN:
        conjugates = cp.Variable(len(entries))
        sides = cp.vstack([np.sqrt(2) * slopes, weights - conjugates])
        constraints.append(cp.SOC(weights + conjugates, sides, axis=0))
    elif layout.family == LOGISTIC:
        successes, failures = cp.multiply(means, weights), cp.multiply(rests, weights)
        conjugates = cp.rel_entr(successes + slopes, successes)
        conjugates += cp.rel_entr(failures - slopes, failures)
    else:
        assert layout.family == BERNOULLI
        normalizers = cp.Variable(len(entries))
        conjugates = cp.multiply(means, cp.rel_entr(weights, normalizers - slopes) - slopes)
        conjugates += cp.multiply(rests, cp.rel_entr(weights, normalizers)) + normalizers - weights
    bounds = sparse.block_diag([row[None] for row in slacks], format="csr")
    constraints.append(
        value + bounds @ multipliers + identity.tocsc()[:, scenarios] @ conjugates <= 0
    )
    program = cp.Problem(cp.Maximize(value), constraints)
    try:
        program.solve(solver="CLARABEL", time_limit=time_limit)
    except cp.SolverError:
        return np.nan
    return program.value if program.status.startswith("optimal") else np.nan


def create_slsqp_game(game: PolyhedralGame) -> Game:
    """Return `game` as a function game, with warm-started SLSQP and J by Danskin's theorem."""
    layout = game.layout
    polyhedra = [(matrix.toarray(), slacks) for matrix, slacks in _list_polyhedra(layout)]
    features = np.eye(len(layout.truth)) if layout.features is None else layout.features
    centres, shifts = layout.centres, np.zeros((game.n_scenarios, len(layout.truth)))
    is_bounded = layout.family == BERNOULLI
    bounds = [(MEAN_MARGIN - m, 1 - MEAN_MARGIN - m) for m in centres] if is_bounded else None
    J, last_p = np.empty((game.n_scenarios, game.n_arms)), np.zeros(game.n_arms)

    def compute_divergences(shift: Array) -> tuple[Array, Array]:
        shift = shift @ features
        if layout.family == GAUSSIAN:
            return shift**2 / 2, shift
        means = centres + shift if is_bounded else expit(layout.truth @ features + shift)
        slopes = (means - centres) / (means * (1 - means) if is_bounded else 1)
        return rel_entr(centres, means) + rel_entr(1 - centres, 1 - means), slopes

    def compute_objective(shift: Array, weights: Array) -> tuple[float, Array]:
        divergences, slopes = compute_divergences(shift)
        return weights @ divergences, features @ (weights * slopes)

    def compute_jacobian(p: Array) -> Array:
        for x, (A, b) in enumerate(polyhedra if (p != last_p).any() else []):
            rows = {"type": "ineq", "fun": lambda z, A=A, b=b: b - A @ z, "jac": lambda z, A=A: -A}
            shifts[x] = minimize(
                compute_objective,
                shifts[x],
                (p[layout.term_arms] * layout.precisions,),
                method="SLSQP",
                jac=True,
                bounds=bounds,
                constraints=rows,
                tol=1e-12,
            ).x
            divergences = layout.precisions * compute_divergences(shifts[x])[0]
            J[x] = np.bincount(layout.term_arms, divergences)
        last_p[:] = p
        return J

    return function_game(lambda p: compute_jacobian(p) @ p, game.n_arms, compute_jacobian)
