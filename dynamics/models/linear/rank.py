"""The rank of a table as it was typed, with which its numerical rank is compared."""

from fractions import Fraction

import numpy as np

from dynamics.arrays import Array
from dynamics.games.typed_numbers import read_cell_rational

# Floating point does not resolve a singular value below this fraction of the largest.
RANK_TOLERANCE = 1e-13
# Polynomial features have geometrically decaying singular values. After one above this fraction
# of the largest, the next would exceed RANK_TOLERANCE, so one below it is a dependency.
MIN_RESOLVED_RATIO = 1e-6


def compute_column_scales(values: Array) -> Array:
    """Return the magnitude of each column, by which features are made independent of units."""
    scales = np.abs(values).max(axis=0)
    return np.where(scales == 0, 1.0, scales)


def has_rank_at_most(cells: Array, rank: int) -> bool:
    """Return whether the table `cells`, from `read_cells`, has a rank of at most `rank`.

    Typed numbers are decided exactly. Computed floats may also be dependent to within rounding
    error, provided that the remaining dimensions are well conditioned.
    """
    if rank >= min(cells.shape):
        return True
    is_rounded = np.array([_has_rounded_entry(column) for column in cells.T])
    if is_rounded.any():
        singular_values = _compute_singular_values(cells)
        if singular_values[rank] > RANK_TOLERANCE:
            return False
        if singular_values[rank - 1] > MIN_RESOLVED_RATIO:
            typed = cells[:, ~is_rounded]
            return not typed.astype(np.float64).any() or has_rank_at_most(
                typed, int(np.sum(_compute_singular_values(typed) > RANK_TOLERANCE))
            )
    return _compute_exact_rank(cells, is_rounded) <= rank


def _find_distinct_entries(column: Array) -> tuple[Array, Array]:
    """Return entries and indices that rebuild `column`. Equal objects may differ as typed."""
    if column.dtype == object:
        return column, np.arange(len(column))
    return np.unique(column, return_inverse=True)


def _has_rounded_entry(column: Array) -> bool:
    return any(read_cell_rational(cell) is None for cell in _find_distinct_entries(column)[0])


def _compute_singular_values(cells: Array) -> Array:
    """Return the singular values over the largest, after scaling the columns and the rows."""
    values = cells.astype(np.float64)
    values /= compute_column_scales(values)
    values /= compute_column_scales(values.T)[:, None]
    singular_values = np.linalg.svd(values, compute_uv=False)
    return singular_values / singular_values[0]


def _compute_exact_rank(cells: Array, is_rounded: Array) -> int:
    """Return the rank over the rationals. A column that `is_rounded` has its binary values."""
    from flint import fmpq, fmpq_mat

    entries = []
    for column, rounded in zip(cells.T, is_rounded):
        distinct, indices = _find_distinct_entries(column)
        rationals = (
            Fraction(float(x)) if rounded else read_cell_rational(x) or 0 for x in distinct
        )
        converted = [fmpq(x.numerator, x.denominator) for x in rationals]
        entries += [converted[index] for index in indices.tolist()]
    return int(fmpq_mat(cells.shape[1], len(cells), entries).rank())
