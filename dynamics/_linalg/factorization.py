"""Solve square systems that may be singular: by LU if that is stable, else for least norm."""

import math

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector
from dynamics.arrays import Flags, Indices, Matrix, Vector

# The thresholds assume a matrix scaled so that its largest entries are between 1 and about 100.
SAFE_PIVOT = 1e-7  # LU with a smaller pivot is unreliable.
RANK_TOLERANCE = 1e-11  # A row with a smaller residual norm is linearly dependent.
SPARSE_PIVOT_RATIO = 0.05  # A sparse row is the pivot if its entry is this fraction of the maximum.


class Factorization(Struct):
    """The leading `size` × `size` block of `matrix`, factored in place by LU or LQ."""

    matrix: Matrix
    lower: Matrix
    rows: Indices
    """The row permutation: the index of the equation in each row of the factors."""
    is_dense: Flags
    """Whether each equation has many non-zeros, and so causes fill-in as an early pivot."""
    scratch: Vector
    size: int = 0
    rank: int = 0
    orthogonal: bool = False
    min_pivot: float = 1.0


def create_factorization(capacity: int) -> Factorization:
    """Allocate a factorisation for systems of up to `capacity` equations."""
    return Factorization(
        matrix=np.empty((capacity, capacity)),
        lower=np.empty((capacity, capacity)),
        rows=np.empty(capacity, np.int64),
        is_dense=np.empty(capacity, np.bool_),
        scratch=np.empty(capacity),
    )


@kernel
def _swap_rows(matrix: Matrix, a: int, b: int, width: int) -> None:
    for column in range(width):
        matrix[a, column], matrix[b, column] = matrix[b, column], matrix[a, column]


@kernel
def _swap_pivot_row(factor: Factorization, k: int, row: int) -> None:
    if row != k:
        _swap_rows(factor.matrix, k, row, factor.size)
        factor.rows[k], factor.rows[row] = factor.rows[row], factor.rows[k]


@kernel
def _find_pivot_row(factor: Factorization, k: int) -> int:
    best, max_entry, sparse_best, max_sparse_entry = k, 0.0, k, 0.0
    for row in range(k, factor.size):
        entry = abs(factor.matrix[row, k])
        if entry > max_entry:
            best, max_entry = row, entry
        if entry > max_sparse_entry and not factor.is_dense[factor.rows[row]]:
            sparse_best, max_sparse_entry = row, entry
    return sparse_best if max_sparse_entry > SPARSE_PIVOT_RATIO * max_entry else best


@kernel
def lu_factor(factor: Factorization, pivot_tolerance: float) -> bool:
    """Overwrite `factor.matrix` with its LU factors, skipping zero entries.

    Returns False, leaving the matrix invalid, if a pivot is at most `pivot_tolerance`.
    """
    matrix, n = factor.matrix, factor.size
    factor.orthogonal, factor.rank, factor.min_pivot = False, n, 1.0
    for k in range(n):
        factor.rows[k] = k
    for k in range(n):
        _swap_pivot_row(factor, k, _find_pivot_row(factor, k))
        if not abs(matrix[k, k]) > pivot_tolerance:
            return False
        factor.min_pivot = min(factor.min_pivot, abs(matrix[k, k]))
        inverse, pivot_row = 1 / matrix[k, k], matrix[k, k + 1 : n]
        for row in range(k + 1, n):
            if matrix[row, k] != 0:
                matrix[row, k] *= inverse
                axpy(matrix[row, k + 1 : n], -matrix[row, k], pivot_row)
    return True


@kernel
def lq_factor(factor: Factorization, priority_count: int) -> None:
    """Factor the independent rows as lower·Q by pivoted Gram–Schmidt, and set `factor.rank`.

    Q overwrites `factor.matrix`. The last `priority_count` rows are the first pivots.
    """
    matrix, lower, n = factor.matrix, factor.lower, factor.size
    factor.orthogonal, factor.rank, factor.min_pivot = True, 0, 1.0
    for k in range(n):
        factor.rows[k] = k
    for k in range(n):
        best, max_length = n - 1 - k, -1.0
        for row in range(k, n if k >= priority_count else k):
            length = dot(matrix[row, :n], matrix[row])
            if length > max_length:
                best, max_length = row, length
        _swap_pivot_row(factor, k, best)
        _swap_rows(lower, k, best, k)
        direction = matrix[k, :n]
        for earlier in range(k):  # Reorthogonalise, to correct for cancellation.
            projection = dot(direction, matrix[earlier])
            lower[k, earlier] += projection
            axpy(direction, -projection, matrix[earlier])
        lower[k, k] = length = math.sqrt(dot(direction, direction))
        if not length > RANK_TOLERANCE:
            return
        factor.rank, factor.min_pivot = k + 1, min(factor.min_pivot, length)
        for column in range(n):
            direction[column] /= length
        for row in range(k + 1, n):
            lower[row, k] = dot(direction, matrix[row])
            axpy(matrix[row, :n], -lower[row, k], direction)


@kernel
def solve_factored(factor: Factorization, values: Vector) -> None:
    """Overwrite the right-hand side `values[:factor.size]` with the least-norm solution."""
    matrix, n, y = factor.matrix, factor.size, factor.scratch
    if factor.orthogonal:
        for k in range(factor.rank):
            y[k] = (values[factor.rows[k]] - dot(y[:k], factor.lower[k])) / factor.lower[k, k]
        fill_vector(values[:n], 0.0)
        for k in range(factor.rank):
            axpy(values[:n], y[k], matrix[k])
        return
    for k in range(n):
        y[k] = values[factor.rows[k]] - dot(y[:k], matrix[k])
    for k in range(n - 1, -1, -1):
        y[k] = (y[k] - dot(y[k + 1 : n], matrix[k, k + 1 : n])) / matrix[k, k]
    copy_vector(values[:n], y)
