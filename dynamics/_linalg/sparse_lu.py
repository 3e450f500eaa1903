"""LU factorisation in time proportional to the non-zeros, for columns ordered to limit fill-in."""

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics._linalg.factorization import SPARSE_PIVOT_RATIO
from dynamics.arrays import Indices, Matrix, Vector

# Replaces an entry that cancels exactly, since 0 marks an entry that is in no list.
CANCELLED_ENTRY = 1e-200


class SparseFactorization(Struct):
    """A `size` × `size` matrix, which `factor_sparse` consumes, and its packed factors."""

    matrix: Matrix
    """The entries that are not yet eliminated. All others are 0."""
    row_lists: Indices
    """The columns of the non-zeros of row r start at index r·len(matrix)."""
    column_lists: Indices
    row_counts: Indices
    column_counts: Indices
    pivot_rows: Indices
    inverse_pivots: Vector
    offsets: Indices
    """Row k of U starts at offsets[2k] of `index` and `value`, and column k of L at the next."""
    index: Indices
    value: Vector
    scratch: Vector
    size: int = 0
    min_pivot: float = 1.0


def create_sparse_factorization(capacity: int) -> SparseFactorization:
    """Allocate a factorisation for systems of up to `capacity` equations."""
    row_lists, column_lists, index = np.empty((3, capacity * capacity), np.int64)
    row_counts, column_counts, pivot_rows = np.zeros((3, capacity), np.int64)
    return SparseFactorization(
        matrix=np.zeros((capacity, capacity)),
        row_lists=row_lists,
        column_lists=column_lists,
        row_counts=row_counts,
        column_counts=column_counts,
        pivot_rows=pivot_rows,
        inverse_pivots=np.empty(capacity),
        offsets=np.zeros(2 * capacity + 1, np.int64),
        index=index,
        value=np.empty(capacity * capacity),
        scratch=np.empty(capacity),
    )


@kernel
def reset_sparse(factor: SparseFactorization, size: int) -> None:
    """Start a zero matrix of order `size`."""
    factor.size = size
    for k in range(size):
        factor.row_counts[k] = factor.column_counts[k] = 0


@kernel
def add_entry(factor: SparseFactorization, row: int, column: int, value: float) -> None:
    """Add `value` to an entry of the matrix."""
    previous, stride = factor.matrix[row, column], len(factor.matrix)
    if previous == 0:
        factor.row_lists[row * stride + factor.row_counts[row]] = column
        factor.column_lists[column * stride + factor.column_counts[column]] = row
        factor.row_counts[row] += 1
        factor.column_counts[column] += 1
    total = previous + value
    factor.matrix[row, column] = total if total != 0 else CANCELLED_ENTRY


@kernel
def _find_pivot_row(factor: SparseFactorization, rows: Indices, k: int) -> int:
    """Return the shortest of the `rows` with a large entry in column `k`, or −1."""
    max_entry, best = 0.0, -1
    for row in rows:
        max_entry = max(max_entry, abs(factor.matrix[row, k]))
    for row in rows:
        is_large = abs(factor.matrix[row, k]) > SPARSE_PIVOT_RATIO * max_entry
        if is_large and (best < 0 or factor.row_counts[row] < factor.row_counts[best]):
            best = row  # type: ignore[assignment]
    return best


@kernel
def factor_sparse(factor: SparseFactorization, pivot_tolerance: float) -> bool:
    """Factor the matrix, and return False if a pivot is at most `pivot_tolerance`."""
    matrix, n, stride, end = factor.matrix, factor.size, len(factor.matrix), 0
    factor.min_pivot = 1.0
    for k in range(n):
        rows = factor.column_lists[k * stride : k * stride + factor.column_counts[k]]
        pivot_row = _find_pivot_row(factor, rows, k)
        if pivot_row < 0 or not abs(matrix[pivot_row, k]) > pivot_tolerance:
            matrix[:n, :n] = 0.0
            return False
        factor.min_pivot = min(factor.min_pivot, abs(matrix[pivot_row, k]))
        inverse, matrix[pivot_row, k], first = 1 / matrix[pivot_row, k], 0.0, end
        factor.pivot_rows[k], factor.inverse_pivots[k] = pivot_row, inverse
        for entry in range(factor.row_counts[pivot_row]):
            column = factor.row_lists[pivot_row * stride + entry]
            if column > k:
                factor.index[end], factor.value[end] = column, matrix[pivot_row, column]
                matrix[pivot_row, column], end = 0.0, end + 1
        factor.offsets[2 * k + 1] = last = end
        for row in rows:
            if matrix[row, k] != 0:
                multiplier, matrix[row, k] = matrix[row, k] * inverse, 0.0
                factor.index[end], factor.value[end], end = row, multiplier, end + 1
                for entry in range(first, last):
                    add_entry(factor, row, factor.index[entry], -multiplier * factor.value[entry])
        factor.offsets[2 * k + 2] = end
    return True


@kernel
def solve_sparse(factor: SparseFactorization, values: Vector) -> None:
    """Overwrite the right-hand side `values[:factor.size]` with the solution."""
    offsets, y = factor.offsets, factor.scratch
    for k in range(factor.size):
        y[k] = pivot_value = values[factor.pivot_rows[k]]
        for entry in range(offsets[2 * k + 1], offsets[2 * k + 2]):
            values[factor.index[entry]] -= factor.value[entry] * pivot_value
    for k in range(factor.size - 1, -1, -1):
        total = y[k]
        for entry in range(offsets[2 * k], offsets[2 * k + 1]):
            total -= factor.value[entry] * values[factor.index[entry]]
        values[k] = total * factor.inverse_pivots[k]
