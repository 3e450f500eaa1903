"""The simplex method for a small matrix game, which a sampling rule solves in every round.

With the payoffs A mapped to [1, 2], it maximises Σy subject to Aᵀy ≤ 1 and y ≥ 0. The multipliers
are proportional to the optimal mixture of the columns.
"""

import math

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics._linalg.vectors import argmax, axpy, fill_vector, vector_max, vector_min
from dynamics.arrays import Indices, Matrix, Vector

PIVOT_TOLERANCE = 1e-11
MAX_PIVOTS_PER_VARIABLE = 8


class Tableau(Struct):
    """A condensed tableau: a row for each nonbasic variable, then the right-hand side."""

    entries: Matrix
    """Each row ends with its reduced cost."""
    basic: Indices
    nonbasic: Indices
    """The column of A whose slack each variable is, or −1 for an entry of y."""


def create_tableau(row_count: int, column_count: int) -> Tableau:
    """Allocate a tableau for games with up to `row_count` rows."""
    return Tableau(
        entries=np.empty((row_count + 1, column_count + 1)),
        basic=np.empty(column_count, np.int64),
        nonbasic=np.empty(row_count, np.int64),
    )


@kernel
def solve_matrix_game(payoffs: Matrix, tableau: Tableau, mixture: Vector) -> bool:
    """Set `mixture` to maximise min(`payoffs` @ `mixture`). Return False on failure."""
    m, n, entries = len(payoffs), len(mixture), tableau.entries
    fill_vector(mixture, 0.0)
    if m == 1:
        mixture[argmax(payoffs[0])] = 1.0
        return True
    low, high = math.inf, -math.inf
    for row in range(m):
        low, high = min(low, vector_min(payoffs[row])), max(high, vector_max(payoffs[row]))
    if not 0 < high - low < math.inf:
        return False
    for row in range(m):
        for column in range(n):
            entries[row, column] = 1 + (payoffs[row, column] - low) / (high - low)
        entries[row, n], tableau.nonbasic[row] = -1.0, -1
    for column in range(n):
        entries[m, column], tableau.basic[column] = 1.0, column
    entries[m, n] = 0.0
    for _ in range(MAX_PIVOTS_PER_VARIABLE * (m + n)):
        entering = 0
        for row in range(m):
            if entries[row, n] < entries[entering, n]:
                entering = row
        if entries[entering, n] > -PIVOT_TOLERANCE:
            for row in range(m):
                if tableau.nonbasic[row] >= 0:
                    mixture[tableau.nonbasic[row]] = max(entries[row, n], 0.0) / entries[m, n]
            return True
        if not _pivot_tableau(tableau, m, entering):
            break
    return False


@kernel
def _pivot_tableau(tableau: Tableau, m: int, entering: int) -> bool:
    """Exchange the variable `entering` with the first basic one to reach 0, if there is one."""
    entries, pivot_row, leaving, min_ratio = (
        tableau.entries,
        tableau.entries[entering],
        -1,
        math.inf,
    )
    for column in range(len(tableau.basic)):
        if (
            pivot_row[column] > PIVOT_TOLERANCE
            and entries[m, column] < min_ratio * pivot_row[column]
        ):
            leaving, min_ratio = column, entries[m, column] / pivot_row[column]
    if leaving < 0:
        return False
    inverse = 1 / pivot_row[leaving]
    for row in range(m + 1):
        if row != entering:
            factor = entries[row, leaving] * inverse
            axpy(entries[row], -factor, pivot_row)
            entries[row, leaving] = factor
    for column in range(len(pivot_row)):
        pivot_row[column] *= -inverse
    pivot_row[leaving] = inverse
    tableau.basic[leaving], tableau.nonbasic[entering] = (
        tableau.nonbasic[entering],
        tableau.basic[leaving],
    )
    return True
