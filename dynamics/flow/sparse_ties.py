"""The tied system of a large game with a sparse Jacobian, such as an unstructured bandit.

`ties` calls these functions through pointers, so other games never compile them.
"""

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.factorization import SAFE_PIVOT
from dynamics._linalg.sparse_lu import (
    SparseFactorization,
    add_entry,
    create_sparse_factorization,
    factor_sparse,
    reset_sparse,
    solve_sparse,
)
from dynamics._linalg.vectors import count_nonzero, fill_vector
from dynamics.arrays import Indices, Vector
from dynamics.flow import constants as const
from dynamics.flow.ties import SparseOperations, TiedSystem, compute_row_scale


class SparseSystem(Struct):
    """The non-zeros of the scaled Jacobian, in coordinate form, and the factors of the system."""

    rows: Indices
    columns: Indices
    values: Vector
    row_factors: Vector
    row_counts: Indices
    unknowns: Indices
    """The unknown of each tie, or −1 if it is inactive."""
    factor: SparseFactorization
    entry_count: int = 0


def create_sparse_operations(capacity: int) -> SparseOperations:
    """Allocate a sparse system for up to `capacity` ties."""
    rows, columns = np.empty((2, capacity * capacity), np.int64)
    system = SparseSystem(
        rows=rows,
        columns=columns,
        values=np.empty(capacity * capacity),
        row_factors=np.empty(capacity),
        row_counts=np.empty(capacity, np.int64),
        unknowns=np.empty(capacity, np.int64),
        factor=create_sparse_factorization(capacity + 2),
    )
    return SparseOperations(
        state=system,
        scale_jacobian=scale_jacobian,
        multiply_jacobian=multiply_jacobian,
        factor_system=factor_system,
        solve_system=solve_system,
    )


@kernel
def _gather_entries(system: SparseSystem, ties: TiedSystem) -> None:
    """List the non-zeros of [[H, Jᵀ], [J, 0]], from the lower triangle of `ties.jacobian`."""
    count = 0
    for a in range(ties.size):
        row = ties.jacobian[a, : min(a + 1, ties.n_arms)]
        # Counting is vectorised, so most blocks of zeros are skipped in a few instructions.
        for first in range(0, len(row), const.SCAN_BLOCK_SIZE):
            block = row[first : first + const.SCAN_BLOCK_SIZE]
            for offset in range(len(block) if count_nonzero(block) else 0):
                if block[offset] != 0:
                    b = first + offset
                    system.rows[count] = system.columns[count + (a != b)] = a
                    system.columns[count] = system.rows[count + (a != b)] = b
                    system.values[count] = system.values[count + (a != b)] = block[offset]
                    count += 1 + (a != b)
    system.entry_count = count


@compiled
def scale_jacobian(system: SparseSystem, ties: TiedSystem, scale: Vector) -> None:
    """Store the Jacobian from the blocks H and J in `ties.jacobian`, and set its scaling."""
    _gather_entries(system, ties)
    n, factors, column_scale = ties.size, system.row_factors, ties.column_scale
    rows, columns, values = system.rows, system.columns, system.values
    for a in range(n):
        factors[a], system.row_counts[a], column_scale[a] = 0.0, 0, const.MAX_JACOBIAN_ENTRY
    for entry in range(system.entry_count):
        factors[rows[entry]] = max(factors[rows[entry]], abs(values[entry]))
        system.row_counts[rows[entry]] += 1
    for a in range(n):
        factors[a] = compute_row_scale(ties, a, factors[a], scale)
        ties.is_dense[a] = system.row_counts[a] > const.DENSE_ROW_FRACTION * n
    for entry in range(system.entry_count):
        values[entry] *= factors[rows[entry]]
        column_scale[columns[entry]] = max(column_scale[columns[entry]], abs(values[entry]))
    for a in range(n):
        column_scale[a] = (
            const.MAX_JACOBIAN_ENTRY / column_scale[a] * ties.norm_weight[ties.index[a]]
        )
    ties.max_curvature = 0.0
    for entry in range(system.entry_count):
        values[entry] *= column_scale[columns[entry]]
        if max(rows[entry], columns[entry]) < ties.n_arms:
            ties.max_curvature = max(ties.max_curvature, abs(values[entry]))


@compiled
def multiply_jacobian(system: SparseSystem, x: Vector, product: Vector) -> None:
    """Set `product` to the scaled Jacobian times `x`."""
    fill_vector(product, 0.0)
    for entry in range(system.entry_count):
        product[system.rows[entry]] += system.values[entry] * x[system.columns[entry]]


@compiled
def factor_system(system: SparseSystem, ties: TiedSystem, ridge: float) -> bool:
    """Factor the active system. If it is singular, fill `ties.jacobian` and return False."""
    factor, n, unknowns = system.factor, ties.n_active, system.unknowns
    reset_sparse(factor, n + 2)
    unknowns[: ties.size] = -1
    for k in range(n):
        a = ties.order[k]
        side, unknowns[a] = int(a >= ties.n_arms), k
        add_entry(factor, k, n + side, -ties.row_scale[a] / ties.max_row_scale[side])
        add_entry(factor, n + side, k, ties.column_scale[a] / ties.max_column_scale[side])
        if ridge:
            add_entry(factor, k, k, -ridge)
    for entry in range(system.entry_count):
        row, column = unknowns[system.rows[entry]], unknowns[system.columns[entry]]
        if min(row, column) >= 0:
            add_entry(factor, row, column, system.values[entry])
    if factor_sparse(factor, SAFE_PIVOT if ridge == 0 else 0.0):
        ties.factor.rank, ties.factor.min_pivot = n + 2, factor.min_pivot
        return True
    ties.jacobian[: ties.size, : ties.size] = 0.0
    for entry in range(system.entry_count):
        ties.jacobian[system.rows[entry], system.columns[entry]] = system.values[entry]
    return False


@compiled
def solve_system(system: SparseSystem, values: Vector) -> None:
    """Overwrite the right-hand side `values` with the solution."""
    solve_sparse(system.factor, values)
