"""Rational arithmetic with which a model proves or refutes the uniqueness of an optimum."""

from collections import Counter
from collections.abc import Hashable, Sequence
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat

from dynamics.arrays import Array

# An arm with more weight than this is sampled by an exact optimum.
MIN_WEIGHT = 1e-6
# A smaller weight is rounded to zero before the exact test.
SUPPORT_TOLERANCE = 1e-9
MAX_RATIONAL_COUNT = 40_000


def prove_matrix_uniqueness(
    payoff: Array | None, p: Array, mu: Array, arms: Array, binding: Array
) -> bool | None:
    """Implement `SolverAdapter.prove_uniqueness` for a `payoff` of Fractions, if there is one."""
    if payoff is None:
        return None
    # Beside one huge payoff all other scores look tied, so the supports are tried too.
    for rows, columns in (
        (np.isin(np.arange(len(p)), arms), binding),
        (p > SUPPORT_TOLERANCE, mu > SUPPORT_TOLERANCE),
    ):
        optimum = project_strategy(payoff, p, columns)
        skeptic = project_strategy(-payoff.T, mu, rows)
        if optimum is None or skeptic is None:
            continue
        D, g = optimum @ payoff, payoff @ skeptic
        if D.min() != g.max():
            continue
        tied = np.r_[np.flatnonzero(optimum > 0), np.flatnonzero((optimum == 0) & (g == g.max()))]
        if has_feasible_null_vector(payoff[tied][:, D.min() == D], np.count_nonzero(optimum)):
            return False
        if not has_feasible_null_vector(payoff[tied][:, skeptic > 0], len(tied)):
            return True
    return None


def has_sampled_duplicate(keys: Sequence[Hashable], weights: Array) -> bool:
    """Return whether an arm with positive weight has the same key as another arm."""
    counts = Counter(keys)
    return any(counts[key] > 1 and weight > MIN_WEIGHT for key, weight in zip(keys, weights))


def has_feasible_null_vector(matrix: Array, support_size: int | np.integer) -> bool:
    """Return whether a d ≠ 0 was found with Σd = 0, d·matrix = 0 and d[support_size:] ≥ 0."""
    reduced, pivots = _reduce_rows(np.vstack([np.ones(len(matrix), dtype=object), matrix.T]))
    outside = reduced[pivots >= support_size]
    free = np.setdiff1d(np.arange(len(matrix)), pivots)
    return any((outside[:, index] <= 0).all() for index in free)


def project_strategy(payoff: Array, weights: Array, binding: Array) -> Array | None:
    """Return a rational strategy near `weights` that equalises the `binding` columns, or None."""
    support = np.flatnonzero(weights > SUPPORT_TOLERANCE)
    support = support[np.argsort(-weights[support])]
    columns = payoff[support][:, binding].T
    system = np.vstack([np.ones(len(support), dtype=object), columns - columns[0]])
    reduced, pivots = _reduce_rows(np.c_[system, np.eye(len(system), 1, dtype=int)])
    if pivots[-1] == len(support):
        return None
    values = np.array([Fraction(weight) for weight in weights[support]], dtype=object)
    values[pivots] = 0
    values[pivots] = reduced[:, -1] - reduced[:, :-1] @ values
    strategy = np.zeros(len(weights), dtype=object)
    strategy[support] = values
    return strategy if values.min() >= 0 else None


def _reduce_rows(matrix: Array) -> tuple[Array, Array]:
    """Return the non-zero rows of the reduced row echelon form, and their pivot columns."""
    entries = [fmpq(int(cell.numerator), int(cell.denominator)) for cell in matrix.ravel()]
    reduced, rank = fmpq_mat(*matrix.shape, entries).rref()
    rows = [[Fraction(int(cell.p), int(cell.q)) for cell in row] for row in reduced.table()[:rank]]
    result = np.array(rows, dtype=object)
    return result, (result != 0).argmax(axis=1)
