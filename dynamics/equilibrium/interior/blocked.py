"""The dense Newton system of a large game, factored by LAPACK through a callback.

Far from the solution, d − H + Jᵀd⁻¹J is formed and factored, which takes a third of the time of
reflections. Once that cancels too many digits, the rows of J are reflected as in `dense`.
"""

import math

import numpy as np

from dynamics._jit import call_python, compiled, simd_kernel
from dynamics._linalg import blas
from dynamics.arrays import Matrix, Vector
from dynamics.equilibrium.adapter import SolverAdapter
from dynamics.equilibrium.interior.dense import (
    DenseStorage,
    allocate_dense_arrays,
    multiply_kkt,
    restrict_to_simplex,
    set_arm_block,
    solve_kkt,
)
from dynamics.equilibrium.interior.newton import NewtonSystem, create_newton_system
from dynamics.games.oracle import Oracle

MAX_GRAM_PIVOT_RATIO = 1e8
# A row of J that changes the matrix by less than this fraction is left to iterative refinement.
MIN_ROW_CONTRIBUTION = 1e-10


class BlockedStorage(DenseStorage):
    """A `DenseStorage` with two callbacks, and the buffers that they read."""

    derivatives_callback: int
    factor_callback: int
    """Returns 0 if `lower` must be reset to d − H for a second call, and otherwise 1."""
    rows: Matrix
    """The rows of J that contribute, each divided by the square root of its entry of d."""
    row_count: Vector
    """The number of those rows, as an array that the callback can hold without a cycle."""


@compiled
def _factor_kkt(dense: BlockedStorage, oracle: Oracle, point: Vector, diagonal: Vector) -> float:
    call_python(dense.derivatives_callback)
    magnitude = restrict_to_simplex(dense.H, dense.J, oracle, point, dense.scratch)
    dense.row_count[0] = _select_rows(dense.J, diagonal, dense.scratch, dense.rows)
    while True:
        set_arm_block(dense.lower, dense.H, diagonal)
        if call_python(dense.factor_callback):
            return magnitude


@simd_kernel
def _select_rows(J: Matrix, diagonal: Vector, inverse: Vector, rows: Matrix) -> int:
    n, row_count = len(inverse), 0
    for i in range(n):
        inverse[i] = 1 / diagonal[i]
    for x in range(len(J)):
        weight, contribution = 1 / math.sqrt(diagonal[n + x]), 0.0
        source, row = J[x], rows[row_count]
        for i in range(n):
            row[i] = weight * source[i]
            contribution += row[i] * row[i] * inverse[i]
        row_count += contribution > MIN_ROW_CONTRIBUTION
    return row_count


def create_blocked_system(block_offsets: list[int], adapter: SolverAdapter) -> NewtonSystem:
    """Allocate a dense system that reads its derivatives from `adapter`."""
    arrays = allocate_dense_arrays(block_offsets)
    lower, rows, row_count = arrays["lower"], np.empty_like(arrays["J"]), np.zeros(1)
    lower.fill(0.0)
    is_gram_accurate = len(rows) > 0

    def write_derivatives() -> float:
        adapter.compute_derivative_blocks(*(arrays[key] for key in ("arms", "scenarios", "H", "J")))
        return 0.0

    def factor_matrix() -> float:
        nonlocal is_gram_accurate
        selected = rows[: int(row_count[0])]
        if is_gram_accurate:
            blas.add_row_gram(lower, selected)
            is_gram_accurate = blas.factor_cholesky(lower) < MAX_GRAM_PIVOT_RATIO
            return float(is_gram_accurate)
        lower[:] = blas.factor_semidefinite(lower)[0]
        blas.update_cholesky(lower, selected)
        return 1.0

    storage = BlockedStorage(
        **arrays,
        derivatives_callback=id(write_derivatives),
        factor_callback=id(factor_matrix),
        rows=rows,
        row_count=row_count,
    )
    vars(storage)["callbacks"] = write_derivatives, factor_matrix  # The fields are only addresses.
    system = create_newton_system(storage, block_offsets, _factor_kkt, solve_kkt, multiply_kkt)
    system.is_expensive = True
    return system
