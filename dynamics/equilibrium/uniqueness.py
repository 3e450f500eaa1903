"""Whether the optimal allocation p* of a concave game is unique.

If p and p + d are both optimal, F(·, μ) is constant between them. So d moves only arms with the
largest g, Hd = 0, and J d = 0 for each scenario that μ plays. True needs these conditions to
exclude every d by a wide numerical margin. False needs a second optimum in exact arithmetic.
"""

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import create_solver_adapter
from dynamics.games.game import Game
from dynamics.games.oracle import evaluate_scores_once

# Relative to the scores: differences that are certainly zero, and those that may be ties.
ZERO_TOLERANCE, TIE_TOLERANCE = 1e-10, 1e-6
# A smaller weight or singular value is not relied on to be positive.
MIN_POSITIVE = 1e-5
MAX_TIED_COUNT = 2000
MAX_DENSE_NULLITY = 50
# The largest ratio of two coefficients in a combination that counts as positive.
MAX_COEFFICIENT = 1e3


def decide_uniqueness(game: Game, p: Array, mu: Array) -> bool | None:
    """Return whether p* is unique, or None if the equilibrium (p, μ) does not establish it."""
    adapter = create_solver_adapter(game)
    if adapter.is_always_unique or game.n_arms == 1:
        return True
    centred = game.remove_offset()[0]
    centred_adapter = create_solver_adapter(centred)
    oracle, D, g = centred_adapter.oracle, np.empty(len(mu)), np.empty(len(p))
    evaluate_scores_once(oracle, p, mu, D, g)
    scale = max(abs(D.min()), centred.cancellation_scale)
    max_V = adapter.max_equilibrium_V * scale
    if oracle.failed or (g.max() - p @ g) + (mu @ D - D.min()) > max_V:
        return None
    arms = np.flatnonzero((g >= g.max() - TIE_TOLERANCE * scale) | (p > TIE_TOLERANCE))
    scenarios = np.flatnonzero(D - D.min() <= ZERO_TOLERANCE * scale)
    if max(len(arms), len(scenarios)) <= MAX_TIED_COUNT:
        H, J = np.empty((len(arms), len(arms))), np.empty((len(scenarios), len(arms)))
        centred_adapter.compute_derivative_blocks(arms, scenarios, H, J)
        H = H[H.any(axis=1) & adapter.has_valid_hessian()]
        is_played = mu[scenarios] > MIN_POSITIVE
        if _excludes_directions(H / scale, J / scale, p[arms], is_played):
            return True
    return adapter.prove_uniqueness(p, mu, arms, D - D.min() <= TIE_TOLERANCE * scale)


def _excludes_directions(H: Array, J: Array, p: Array, is_played: Array) -> bool:
    """Return whether the derivatives on the tied indices allow no direction d ≠ 0 from p."""
    if not (np.isfinite(H).all() and np.isfinite(J).all()):
        return False
    unit_rows = np.flatnonzero(p < ZERO_TOLERANCE)[:, None] == np.arange(len(p))

    def stack_conditions(J: Array) -> tuple[Array, Array]:
        return np.vstack([np.ones(len(p)), H, J[is_played]]), np.vstack([J[~is_played], unit_rows])

    equality_count = 1 + len(H) + is_played.sum()
    if 1 + len(H) + len(J) + len(unit_rows) < len(p):
        return False
    if len(p) - equality_count > MAX_DENSE_NULLITY and _has_interior_ray(*stack_conditions(J)):
        return False
    return _is_trivial_cone(*stack_conditions(J - (J @ p)[:, None]))


def _has_interior_ray(equalities: Array, inequalities: Array) -> bool:
    """Return whether some d has equalities·d = 0 and 0 ≠ inequalities·d ≥ 0.

    This keeps the sparsity that a null space would lose, but has no margin, so it only rejects.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp

    rows = np.vstack([equalities, inequalities, inequalities.sum(axis=0)])
    lower, upper = np.zeros((2, len(rows)))
    upper[len(equalities) :], lower[-1] = np.inf, 1.0
    constraints = LinearConstraint(rows, lower, upper)
    return bool(milp(np.zeros(rows.shape[1]), bounds=Bounds(), constraints=constraints).success)


def _is_trivial_cone(equalities: Array, inequalities: Array) -> bool:
    """Return whether only d = 0 has equalities·d = 0 and inequalities·d ≥ 0."""
    null_space = _compute_null_space(_scale_rows(equalities))
    if not null_space.size:
        return True
    rows = _scale_rows(inequalities) @ null_space
    if not len(rows) or _compute_null_space(rows).size:
        return False
    from scipy.optimize import linprog

    # By Stiemke's lemma, the cone is trivial if a positive combination of the rows is zero.
    zeros = np.zeros(rows.shape[1])
    return bool(
        linprog(np.ones(len(rows)), A_eq=rows.T, b_eq=zeros, bounds=(1, MAX_COEFFICIENT)).success
    )


def _scale_rows(rows: Array) -> Array:
    """Scale large rows down. Scaling small rows up would turn rounding error into rank."""
    return rows / np.abs(rows).max(axis=1, keepdims=True, initial=1.0)


def _has_full_column_rank(rows: Array) -> bool:
    """Return True only if every singular value exceeds `MIN_POSITIVE`, without computing them."""
    gram = rows.T @ rows
    # The second term covers the rounding errors of the product and of the factorisation.
    shift = MIN_POSITIVE**2 + 2 * sum(rows.shape) ** 0.5 * EPSILON * gram.trace()
    gram[np.diag_indices_from(gram)] -= shift
    try:
        np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return False
    return True


def _compute_null_space(rows: Array) -> Array:
    if len(rows) >= rows.shape[1] and _has_full_column_rank(rows):
        return np.empty((rows.shape[1], 0))
    _, singular_values, directions = np.linalg.svd(np.linalg.qr(rows, mode="r"))
    return directions[np.count_nonzero(singular_values > MIN_POSITIVE) :].T
