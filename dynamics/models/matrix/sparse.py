"""The non-zero entries of a sparse payoff, and the test of whether they are few enough to use."""

from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array

# A smaller game is solved as fast by the dense method.
MIN_SIDE = 64
MAX_DENSITY = 0.2
# The simplex method's factors stay sparse if rows are this short, or if their entries are adjacent.
MAX_SCATTERED_ROW_LENGTH = 30
SEGMENT_LENGTH = 16


class PaddedRows(NamedTuple):
    """The non-zero entries of each row and their column indices, padded with zeros."""

    values: Array
    indices: Array

    def compute_terms(self, weights: Array) -> Array:
        """Return the terms whose row sums are the product of the matrix and `weights`."""
        return self.values * weights[self.indices]


class SparsePayoff(NamedTuple):
    """A payoff matrix by rows, which are the arms, and by columns, which are the scenarios."""

    rows: PaddedRows
    columns: PaddedRows


def compress_payoff(payoff: Array) -> SparsePayoff | None:
    """Return the non-zero entries of `payoff`, or None if the dense method is the faster one."""
    n, m = payoff.shape
    if min(n, m) < MIN_SIDE:
        return None
    is_nonzero = payoff != 0
    if not 0 < np.count_nonzero(is_nonzero) <= MAX_DENSITY * payoff.size:
        return None
    flat_indices = np.flatnonzero(is_nonzero)
    segment_count = np.count_nonzero(np.diff(flat_indices // SEGMENT_LENGTH))
    is_scattered = segment_count * SEGMENT_LENGTH > 1.5 * MAX_DENSITY * payoff.size
    if is_scattered and len(flat_indices) > MAX_SCATTERED_ROW_LENGTH * max(n, m):
        return None
    values, (rows, columns) = payoff.take(flat_indices), np.divmod(flat_indices, m)
    order = columns.argsort(kind="stable")
    return SparsePayoff(
        _pad_rows(n, rows, columns, values),
        _pad_rows(m, columns[order], rows[order], values[order]),
    )


def _pad_rows(row_count: int, sorted_rows: Array, columns: Array, values: Array) -> PaddedRows:
    lengths = np.bincount(sorted_rows, minlength=row_count)
    slots = np.arange(len(values)) - (lengths.cumsum() - lengths)[sorted_rows]
    shape = row_count, lengths.max()
    padded = PaddedRows(np.zeros(shape), np.zeros(shape, dtype=np.int64))
    padded.values[sorted_rows, slots], padded.indices[sorted_rows, slots] = values, columns
    return padded
