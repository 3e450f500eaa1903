"""The scores and derivatives of `game` as matrix products, for a large dimension."""

from typing import Any

import numpy as np

from dynamics._jit import Struct, call_python, compiled
from dynamics._linalg import blas
from dynamics._linalg.dense import estimate_condition
from dynamics._linalg.vectors import copy_vector
from dynamics.arrays import Array, Matrix, Vector
from dynamics.games.oracle import Oracle
from dynamics.models.linear.game import (
    MAX_PIVOT_RATIO,
    MAX_WHITENING_PASSES,
    MIN_WEIGHT,
    LinearGame,
    LinearState,
    estimate_score_error,
)


class BlockedLinearState(LinearState):
    """A `LinearState` whose callback reads `p` and `mu`, and writes b, z, W, D and g."""

    callback: int
    p: Vector
    g: Vector


@compiled
def _evaluate_scores(
    state: BlockedLinearState, p: Vector, mu: Vector, D: Vector, g: Vector
) -> float:
    copy_vector(state.p, p)
    copy_vector(state.mu, mu)
    amplification = call_python(state.callback)
    copy_vector(D, state.D)
    copy_vector(g, state.g)
    return estimate_score_error(amplification, mu, D, g)


@compiled
def _estimate_condition(lower: Matrix, scratch: Vector) -> float:
    return estimate_condition(lower, scratch)


def _whiten_vectors(state: LinearState, p: Array) -> float:
    """Set b and z, and return the factor by which cancellation magnified rounding errors in M."""
    roots, amplification = np.sqrt(np.maximum(p, MIN_WEIGHT)), 1.0
    state.b[:], state.z[:] = state.arms, state.normals
    for _ in range(MAX_WHITENING_PASSES):
        weighted = np.multiply(state.b, roots, out=state.selected_b)
        lower, pivot_ratio = blas.factor_semidefinite(blas.compute_column_gram(weighted))
        blas.solve_triangular(lower, state.b)
        blas.solve_triangular(lower, state.z)
        if pivot_ratio < MAX_PIVOT_RATIO:
            return amplification * pivot_ratio
        amplification *= max(pivot_ratio, _estimate_condition(lower, state.row))
    return amplification


def _get_fields(record: Struct) -> dict[str, Any]:
    return {name: getattr(record, name) for name in type(record).__annotations__}


def create_blocked_oracle(game: LinearGame) -> Oracle:
    """Return an oracle of `game` whose scores are computed by BLAS."""
    state, p, g = game.create_state(), np.empty(game.n_arms), np.empty(game.n_arms)

    @np.errstate(all="ignore")  # As in compiled code, the caller tests for non-finite scores.
    def write_scores() -> float:
        amplification, mu = _whiten_vectors(state, p), state.mu
        state.D[:] = 0.5 / np.einsum("kx,kx->x", state.z, state.z)
        lower = blas.compute_column_gram(state.z * (np.sqrt(2 * mu) * state.D))
        np.add(lower, lower.T, out=state.W)
        np.fill_diagonal(state.W, lower.diagonal())
        g[:] = blas.compute_quadratic_forms(lower, state.b)
        return amplification

    blocked = BlockedLinearState(**_get_fields(state), callback=id(write_scores), p=p, g=g)
    vars(blocked)["write_scores"] = write_scores  # The field is only its address.
    fields: dict[str, Any] = {"state": blocked, "evaluate_scores": _evaluate_scores}
    return Oracle(**_get_fields(game.create_oracle()) | fields)


@compiled
def _combine_hessian(H: Matrix, products: Matrix, weighted: Matrix) -> None:
    """Set H to H − 2·products∘weighted, reading only the lower triangles."""
    for a in range(len(H)):
        for c in range(a + 1):
            H[c, a] = H[a, c] = H[a, c] - 2 * products[a, c] * weighted[a, c]


@np.errstate(all="ignore")
def compute_derivative_blocks(
    state: LinearState, arms: Array, scenarios: Array, H: Array, J: Array
) -> None:
    """Overwrite H and J with H[arms, arms] and J[scenarios, arms], at the point last evaluated."""
    b, played = state.b.take(arms, axis=1), np.flatnonzero(state.mu)

    def write_jacobian(indices: Array, out: Array) -> Array:
        blas.multiply_transposed(
            state.z.take(indices, axis=1) * (2**0.5 * state.D[indices]), b, out
        )
        return np.square(out, out=out)

    write_jacobian(scenarios, J)
    if np.array_equal(scenarios, np.arange(len(state.mu))):
        rows = J[played]
    else:
        rows = write_jacobian(played, np.empty((len(played), len(arms))))
    rows *= np.sqrt(2 * state.mu[played] / state.D[played])[:, None]
    H.fill(0.0)
    blas.add_row_gram(H, rows)
    products, weighted = np.zeros((2, *H.shape))
    blas.add_row_gram(products, b)
    blas.add_row_gram(weighted, blas.multiply_by_root(state.W, b))
    _combine_hessian(H, products, weighted)
