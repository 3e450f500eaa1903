"""The Newton system when each scenario involves a few border arms and at most one other arm.

The matrix is then an arrowhead: the block of the other arms is diagonal, and only the border's
Schur complement is factored. H and J are read from one Jacobian-vector product for each border
arm, and one for all the other arms together.
"""

from typing import NamedTuple

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.dense import cholesky_factor, cholesky_solve, compute_weighted_gram
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector
from dynamics.arrays import Array, IndexTable, Indices, Matrix, Vector
from dynamics.equilibrium.interior.newton import NewtonSystem, create_newton_system
from dynamics.games.oracle import Oracle, compute_jvp


class ArrowheadPattern(NamedTuple):
    """The indices of the border arms, and the arms on which each scenario depends."""

    border_arms: Array
    scenario_arms: Array
    """One row for each scenario, padded with −1."""


class ArrowheadStorage(Struct):
    """The non-zero derivatives, the factorisation and scratch vectors."""

    border_arms: Indices
    border_index: Indices
    """Each arm's index in `border_arms`, or −1."""
    scenario_arms: IndexTable
    J: Matrix
    """The Jacobian, in the layout of `scenario_arms`."""
    H_rows: Matrix
    """The border's rows of H, of shape (border_size, n_arms)."""
    H_diagonal: Vector
    rows: Matrix
    """The border's rows of d − H + Jᵀd⁻¹J."""
    inverse: Vector
    """The reciprocal of that matrix's diagonal, and 0 at the border."""
    lower: Matrix
    border_solution: Vector
    probe: Vector
    zero_dmu: Vector
    dD: Vector


@kernel
def _read_derivatives(sparse: ArrowheadStorage, oracle: Oracle) -> None:
    for row in range(-1, len(sparse.border_arms)):
        for i in range(len(sparse.border_index)):
            sparse.probe[i] = sparse.border_index[i] == row
        dg = sparse.H_diagonal if row < 0 else sparse.H_rows[row]
        compute_jvp(oracle, sparse.probe, sparse.zero_dmu, sparse.dD, dg)
        for x in range(len(sparse.J)):
            for slot, arm in enumerate(sparse.scenario_arms[x]):
                if arm >= 0 and sparse.border_index[arm] == row:
                    sparse.J[x, slot] = sparse.dD[x]


@kernel
def _assemble_matrix(sparse: ArrowheadStorage, diagonal: Vector) -> None:
    n, rows, inverse = len(sparse.border_index), sparse.rows, sparse.inverse
    for i in range(n):
        inverse[i] = diagonal[i] - sparse.H_diagonal[i]
    for row, arm in enumerate(sparse.border_arms):
        fill_vector(rows[row], 0.0)
        axpy(rows[row], -1.0, sparse.H_rows[row])
        rows[row, arm] += diagonal[arm]
    for x in range(len(sparse.J)):
        for slot, arm in enumerate(sparse.scenario_arms[x]):
            weighted = sparse.J[x, slot] / diagonal[n + x]
            if arm >= 0 and sparse.border_index[arm] >= 0:
                _add_row(sparse, x, weighted, rows[sparse.border_index[arm]])
            elif arm >= 0:
                inverse[arm] += weighted * sparse.J[x, slot]
    for i in range(n):
        inverse[i] = 1 / inverse[i] if sparse.border_index[i] < 0 else 0.0


@kernel
def _add_row(sparse: ArrowheadStorage, x: int, factor: float, out: Vector) -> None:
    for slot in range(sparse.J.shape[1]):
        out[sparse.scenario_arms[x, slot]] += factor * sparse.J[x, slot]  # Padding adds zero.


@kernel
def _multiply_row(sparse: ArrowheadStorage, x: int, vector: Vector) -> float:
    result = 0.0
    for slot in range(sparse.J.shape[1]):
        result += sparse.J[x, slot] * vector[sparse.scenario_arms[x, slot]]
    return result


@compiled
def _factor_kkt(sparse: ArrowheadStorage, oracle: Oracle, point: Vector, diagonal: Vector) -> float:
    _read_derivatives(sparse, oracle)
    _assemble_matrix(sparse, diagonal)
    compute_weighted_gram(sparse.rows, sparse.inverse, sparse.probe, sparse.lower)
    for row in range(len(sparse.border_arms)):
        for column, arm in enumerate(sparse.border_arms):
            sparse.lower[row, column] = sparse.rows[row, arm] - sparse.lower[row, column]
    cholesky_factor(sparse.lower)
    return 0.0  # A bandit's J is not negative, so nothing cancels in p·g.


@compiled
def _solve_kkt(sparse: ArrowheadStorage, diagonal: Vector, vector: Vector, out: Vector) -> None:
    n = len(sparse.border_index)
    dp = out[:n]
    copy_vector(dp, vector)
    for x in range(len(sparse.J)):
        _add_row(sparse, x, vector[n + x] / diagonal[n + x], dp)
    for i in range(n):
        sparse.probe[i] = sparse.inverse[i] * dp[i]
    for row, arm in enumerate(sparse.border_arms):
        sparse.border_solution[row] = dp[arm] - dot(sparse.probe, sparse.rows[row])
    cholesky_solve(sparse.lower, sparse.border_solution)
    for row in range(len(sparse.border_arms)):
        axpy(dp, -sparse.border_solution[row], sparse.rows[row])
    for i in range(n):
        row = sparse.border_index[i]
        dp[i] = sparse.inverse[i] * dp[i] if row < 0 else sparse.border_solution[row]
    for x in range(len(sparse.J)):
        out[n + x] = (vector[n + x] - _multiply_row(sparse, x, dp)) / diagonal[n + x]


@compiled
def _multiply_kkt(sparse: ArrowheadStorage, diagonal: Vector, vector: Vector, out: Vector) -> None:
    n = len(sparse.border_index)
    dp, dg = vector[:n], out[:n]
    for i in range(n):
        dg[i] = (diagonal[i] - sparse.H_diagonal[i]) * dp[i]
    for row, arm in enumerate(sparse.border_arms):
        axpy(dg, -dp[arm], sparse.H_rows[row])
    for row, arm in enumerate(sparse.border_arms):
        dg[arm] = diagonal[arm] * dp[arm] - dot(dp, sparse.H_rows[row])
    for x in range(len(sparse.J)):
        out[n + x] = diagonal[n + x] * vector[n + x] + _multiply_row(sparse, x, dp)
        _add_row(sparse, x, -vector[n + x], dg)


def create_arrowhead_system(block_offsets: list[int], pattern: ArrowheadPattern) -> NewtonSystem:
    """Allocate a system with the given sparsity pattern."""
    n, m = block_offsets[1], block_offsets[-1] - block_offsets[1]
    border_size = len(pattern.border_arms)
    border_index = np.full(n, -1)
    border_index[pattern.border_arms] = np.arange(border_size)
    storage = ArrowheadStorage(
        border_arms=pattern.border_arms,
        border_index=border_index,
        scenario_arms=pattern.scenario_arms,
        J=np.zeros((m, pattern.scenario_arms.shape[1])),
        H_rows=np.empty((border_size, n)),
        H_diagonal=np.empty(n),
        rows=np.empty((border_size, n)),
        inverse=np.empty(n),
        lower=np.empty((border_size, border_size)),
        border_solution=np.empty(border_size),
        probe=np.empty(n),
        zero_dmu=np.zeros(len(pattern.scenario_arms)),
        dD=np.empty(len(pattern.scenario_arms)),
    )
    return create_newton_system(storage, block_offsets, _factor_kkt, _solve_kkt, _multiply_kkt)
