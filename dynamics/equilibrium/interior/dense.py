"""The Newton system with H and J stored as dense matrices.

Eliminating the scenarios leaves d − H + Jᵀd⁻¹J. Its last term outgrows the others by 1/gap², so it
is never formed: its rows are reflected into the Cholesky factor of d − H, as in a QR factorisation.
"""

import math

import numpy as np

from dynamics._jit import Struct, compiled, kernel, simd_kernel
from dynamics._linalg.dense import cholesky_factor, cholesky_solve
from dynamics._linalg.vectors import axpy, copy_vector, dot
from dynamics.arrays import Array, Indices, Matrix, Vector
from dynamics.equilibrium.interior.newton import NewtonSystem, create_newton_system
from dynamics.errors import ProblemError
from dynamics.games.oracle import Oracle, compute_derivative_blocks

# As many rows of J as stay in cache while they are reflected.
BATCH_SIZE = 128
MAX_ENTRIES = 50_000_000


class DenseStorage(Struct):
    """H and its Cholesky factor `lower`, of shape (n, n), and J, of shape (m, n)."""

    arms: Indices
    scenarios: Indices
    H: Matrix
    J: Matrix
    lower: Matrix
    batch: Matrix
    scratch: Vector


@compiled
def _factor_kkt(dense: DenseStorage, oracle: Oracle, point: Vector, diagonal: Vector) -> float:
    n, J = len(dense.arms), dense.J
    compute_derivative_blocks(oracle, dense.arms, dense.scenarios, dense.H, J)
    magnitude = restrict_to_simplex(dense.H, J, oracle, point, dense.scratch)
    set_arm_block(dense.lower, dense.H, diagonal)
    cholesky_factor(dense.lower)
    for start in range(0, len(J), BATCH_SIZE):
        count = min(BATCH_SIZE, len(J) - start)
        for row in range(count):
            weight = 1 / math.sqrt(diagonal[n + start + row])
            for i in range(n):
                dense.batch[i, row] = weight * J[start + row, i]
        _update_cholesky(dense.lower, dense.batch, count)
    return magnitude


@kernel
def restrict_to_simplex(
    H: Matrix, J: Matrix, oracle: Oracle, point: Vector, scratch: Vector
) -> float:
    """Normalise H and J along p, and return the magnitude of the terms of p·g."""
    n = len(H)
    if not oracle.homogeneous:
        _project_hessian(H, point[:n], scratch)
    min_magnitude = 0.0 if oracle.homogeneous else oracle.cancellation_scale
    return _shift_rows(J, point[:n], point[n:], min_magnitude)


@kernel
def set_arm_block(lower: Matrix, H: Matrix, diagonal: Vector) -> None:
    """Set the lower triangle of `lower` to d − H."""
    for i in range(len(H)):
        for j in range(i + 1):
            lower[i, j] = -H[i, j]
        lower[i, i] += diagonal[i]


@simd_kernel
def _shift_rows(J: Matrix, p: Vector, mu: Vector, magnitude: float) -> float:
    """Shift each row of J so that the entries of Jp are equal and positive, and return their value.

    That value is `magnitude` plus Σ μₓpᵢ|Jₓᵢ|. The shift changes no direction within the simplex.
    """
    for x in range(len(J)):
        for i in range(len(p)):
            magnitude += mu[x] * p[i] * abs(J[x, i])
    for x in range(len(J)):
        shift = magnitude - dot(p, J[x])
        for i in range(len(p)):
            J[x, i] += shift
    return magnitude


@kernel
def _project_hessian(H: Matrix, p: Vector, Hp: Vector) -> None:
    """Remove from H the curvature along p, which leaves the simplex and may have either sign."""
    for i in range(len(p)):
        Hp[i] = dot(H[i], p)
    curvature = dot(Hp, p)
    for i in range(len(p)):
        for j in range(len(p)):
            H[i, j] += curvature - Hp[i] - Hp[j]


@kernel
def _update_cholesky(lower: Matrix, batch: Matrix, count: int) -> None:
    """Update `lower` by batch·batchᵀ with Householder reflections. This overwrites `batch`."""
    for j in range(len(lower)):
        tail, head = batch[j, :count], lower[j, j]
        length = math.sqrt(head * head + dot(tail, tail))
        lower[j, j] = length
        for k in range(j + 1, len(lower)):
            reflected = (head * lower[k, j] + dot(tail, batch[k])) / length
            axpy(batch[k, :count], -(reflected + lower[k, j]) / (head + length), tail)
            lower[k, j] = reflected


@compiled
def solve_kkt(dense: DenseStorage, diagonal: Vector, vector: Vector, out: Vector) -> None:
    """Implement `NewtonSystem.solve_kkt`."""
    n, J = len(dense.arms), dense.J
    dp = out[:n]
    copy_vector(dp, vector)
    for x in range(len(J)):
        axpy(dp, vector[n + x] / diagonal[n + x], J[x])
    cholesky_solve(dense.lower, dp)
    for x in range(len(J)):
        out[n + x] = (vector[n + x] - dot(dp, J[x])) / diagonal[n + x]


@compiled
def multiply_kkt(dense: DenseStorage, diagonal: Vector, vector: Vector, out: Vector) -> None:
    """Implement `NewtonSystem.multiply_kkt`."""
    n, J = len(dense.arms), dense.J
    for i in range(n):
        out[i] = diagonal[i] * vector[i] - dot(dense.H[i], vector)
    for x in range(len(J)):
        out[n + x] = diagonal[n + x] * vector[n + x] + dot(J[x], vector)
        axpy(out[:n], -vector[n + x], J[x])


def allocate_dense_arrays(block_offsets: list[int]) -> dict[str, Array]:
    """Return the fields of a `DenseStorage`, or raise ProblemError above `MAX_ENTRIES`."""
    n, m = block_offsets[1], block_offsets[-1] - block_offsets[1]
    if n * (n + m) > MAX_ENTRIES:
        raise ProblemError(
            f"Solving this game needs a dense table of {n:,} × {n + m:,} derivatives, "
            f"and the limit is {MAX_ENTRIES:,} entries."
        )
    return {
        "arms": np.arange(n),
        "scenarios": np.arange(m),
        "H": np.empty((n, n)),
        "J": np.empty((m, n)),
        "lower": np.empty((n, n)),
        "batch": np.empty((n, min(m, BATCH_SIZE))),
        "scratch": np.empty(n),
    }


def create_dense_system(block_offsets: list[int]) -> NewtonSystem:
    """Allocate a dense system that is factored by compiled loops."""
    storage = DenseStorage(**allocate_dense_arrays(block_offsets))
    return create_newton_system(storage, block_offsets, _factor_kkt, solve_kkt, multiply_kkt)
