"""Sparse Gaussian elimination of the active rows, A = L U, one row at a time.

Each pivot is the variable that is cheapest to move. The remaining variables then give a basis of
the null space in which the reduced Hessian is well conditioned, however unequal the weights are.
"""

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics.arrays import Indices, Vector

# A sum this far below the magnitude of its terms is taken to be exactly zero.
CANCELLATION_TOLERANCE = 1e-13
NO_PIVOT = -1


class SparseRows(Struct):
    """A sparse matrix. Row k has the entries from offsets[k] up to offsets[k + 1]."""

    offsets: Indices
    columns: Indices
    values: Vector


class Elimination(Struct):
    """The factors of `rank` independent rows, without their diagonals."""

    lower: SparseRows
    upper: SparseRows
    pivot_variables: Indices
    pivot_values: Vector
    pivot_rows: Indices
    """For each variable, the row of U of which it is the pivot, or `NO_PIVOT`."""
    pattern: Indices
    """The variables of the row that is being reduced."""
    entries: Vector
    magnitudes: Vector
    """The sum of the absolute terms of each of `entries`. It is 0 outside `pattern`."""
    rank: int = 0


def create_elimination(variable_count: int) -> Elimination:
    """Allocate the factors of up to `variable_count` rows."""
    capacity = variable_count * (variable_count + 1) // 2
    lower, upper = (
        SparseRows(
            offsets=np.zeros(variable_count + 2, dtype=np.int64),
            columns=np.empty(capacity, dtype=np.int64),
            values=np.empty(capacity),
        )
        for _ in range(2)
    )
    return Elimination(
        lower=lower,
        upper=upper,
        pivot_variables=np.empty(variable_count, dtype=np.int64),
        pivot_values=np.empty(variable_count),
        pivot_rows=np.full(variable_count, NO_PIVOT),
        pattern=np.empty(variable_count, dtype=np.int64),
        entries=np.zeros(variable_count),
        magnitudes=np.zeros(variable_count),
    )


@kernel
def multiply_row(rows: SparseRows, row: int, vector: Vector) -> float:
    """Return the inner product of a row with `vector`."""
    total = 0.0
    for k in range(rows.offsets[row], rows.offsets[row + 1]):
        total += rows.values[k] * vector[rows.columns[k]]
    return total


@kernel
def multiply_absolute_row(rows: SparseRows, row: int, vector: Vector) -> float:
    """Return the sum of the absolute terms of `multiply_row`."""
    total = 0.0
    for k in range(rows.offsets[row], rows.offsets[row + 1]):
        total += abs(rows.values[k] * vector[rows.columns[k]])
    return total


@kernel
def add_row(rows: SparseRows, row: int, factor: float, vector: Vector) -> None:
    """Add `factor` times a row to `vector`."""
    for k in range(rows.offsets[row], rows.offsets[row + 1]):
        vector[rows.columns[k]] += factor * rows.values[k]


@kernel
def add_absolute_row(rows: SparseRows, row: int, factor: float, vector: Vector) -> None:
    """Add the absolute values of `factor` times a row to `vector`."""
    for k in range(rows.offsets[row], rows.offsets[row + 1]):
        vector[rows.columns[k]] += abs(factor * rows.values[k])


@kernel
def truncate_elimination(elimination: Elimination, rank: int) -> None:
    """Keep only the first `rank` rows."""
    for k in range(rank, elimination.rank):
        elimination.pivot_rows[elimination.pivot_variables[k]] = NO_PIVOT
    elimination.rank = rank


@kernel
def append_row(elimination: Elimination, rows: SparseRows, row: int, curvatures: Vector) -> bool:
    """Append a row of `rows`, unless it depends on the others, and return whether it was appended.

    The pivot maximises coefficient²/curvature. A dependent row leaves its coefficients on the rows
    of U in row `rank` of L.
    """
    size = _reduce_row(elimination, _scatter_row(elimination, rows, row, 1.0, 0))
    upper, rank, entries = elimination.upper, elimination.rank, elimination.entries
    pivot, best_score = NO_PIVOT, -1.0
    for k in range(size):
        j = elimination.pattern[k]
        score = entries[j] * entries[j] / abs(curvatures[j])
        if abs(entries[j]) <= CANCELLATION_TOLERANCE * elimination.magnitudes[j]:
            entries[j] = 0.0
        elif score > best_score:
            pivot, best_score = j, score
    end = upper.offsets[rank]
    for k in range(size):
        j = elimination.pattern[k]
        if j == pivot:
            elimination.pivot_variables[rank], elimination.pivot_values[rank] = j, entries[j]
            elimination.pivot_rows[j], elimination.rank = rank, rank + 1
        elif entries[j] != 0:
            upper.columns[end], upper.values[end] = j, entries[j]
            end += 1
        entries[j] = elimination.magnitudes[j] = 0.0
    upper.offsets[rank + 1] = end
    return pivot != NO_PIVOT


@kernel
def _scatter_row(
    elimination: Elimination, rows: SparseRows, row: int, factor: float, size: int
) -> int:
    """Add `factor` times a row to the row being reduced, and return the new size of its pattern."""
    for k in range(rows.offsets[row], rows.offsets[row + 1]):
        j, term = rows.columns[k], factor * rows.values[k]
        if elimination.magnitudes[j] == 0 and term != 0:
            elimination.pattern[size] = j
            size += 1
        elimination.entries[j] += term
        elimination.magnitudes[j] += abs(term)
    return size


@kernel
def _reduce_row(elimination: Elimination, size: int) -> int:
    """Eliminate the pivots from the row being reduced, and return the new size of its pattern."""
    lower, pattern, rank = elimination.lower, elimination.pattern, elimination.rank
    end = lower.offsets[rank]
    while True:
        first_row, position = rank, 0
        for k in range(size):
            if NO_PIVOT < elimination.pivot_rows[pattern[k]] < first_row:
                first_row, position = elimination.pivot_rows[pattern[k]], k
        if first_row == rank:
            lower.offsets[rank + 1] = end
            return size
        j, size = pattern[position], size - 1
        pattern[position] = pattern[size]
        if abs(elimination.entries[j]) > CANCELLATION_TOLERANCE * elimination.magnitudes[j]:
            factor = elimination.entries[j] / elimination.pivot_values[first_row]
            lower.columns[end], lower.values[end] = first_row, factor
            end += 1
            size = _scatter_row(elimination, elimination.upper, first_row, -factor, size)
        elimination.entries[j] = elimination.magnitudes[j] = 0.0


@kernel
def solve_pivots(elimination: Elimination, right_side: Vector, vector: Vector) -> None:
    """Set the pivot variables of `vector` so that U·`vector` = `right_side`."""
    for k in range(elimination.rank - 1, -1, -1):
        remainder = right_side[k] - multiply_row(elimination.upper, k, vector)
        vector[elimination.pivot_variables[k]] = remainder / elimination.pivot_values[k]


@kernel
def solve_lower_transposed(elimination: Elimination, vector: Vector, magnitudes: Vector) -> None:
    """Overwrite `vector` with L⁻ᵀ·`vector`, and update the `magnitudes` of its terms."""
    for k in range(elimination.rank - 1, 0, -1):
        add_row(elimination.lower, k, -vector[k], vector)
        add_absolute_row(elimination.lower, k, magnitudes[k], magnitudes)
