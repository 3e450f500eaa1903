"""Matrix games and polyhedral cones in rational arithmetic. The row player maximises."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy
from flint import fmpq, fmpq_mat, fmpz_mat

Rows = Sequence[Sequence[fmpq]]
Support = tuple[Sequence[int], Sequence[int]]

ROUNDING_DIGITS = 100


class RationalEquilibrium(NamedTuple):
    """The value of a matrix game, and an optimal strategy for each player."""

    value: fmpq
    p: list[fmpq]
    mu: list[fmpq]


def to_rational_rows(matrix: sympy.Matrix) -> Rows:
    """Return the entries as flint's rationals, with irrational ones at `ROUNDING_DIGITS` digits."""
    rows = [
        [x if x.is_Rational else sympy.Rational(x.evalf(ROUNDING_DIGITS)) for x in row]
        for row in matrix.tolist()
    ]
    return [[fmpq(x.p, x.q) for x in row] for row in rows]


def solve_matrix_game(payoff: Rows, support: Support = ((), ())) -> RationalEquilibrium:
    """Return an exact equilibrium. `support` guesses its rows and columns, to save time."""
    matrix = fmpq_mat(payoff)
    low, high = min(matrix.entries()), max(matrix.entries())
    # An increasing affine map changes no strategy, and makes every entry a positive integer.
    shifted = fmpq_mat([[entry - low + (high - low or 1) for entry in row] for row in payoff])
    positive = shifted.numer_denom()[0]
    strategies = _solve_on_support(positive, *support)
    strategies = strategies or _solve_on_support(positive, *_find_optimal_basis(positive))
    assert strategies is not None, "The simplex method ends at an optimal basis."
    p, mu = strategies
    return RationalEquilibrium(min((fmpq_mat([p]) * matrix).entries()), p, mu)


def _solve_on_support(
    payoff: fmpz_mat, rows: Sequence[int], columns: Sequence[int]
) -> tuple[list[fmpq], list[fmpq]] | None:
    """Return the equalising strategies of a square submatrix, if they are optimal in `payoff`."""
    if not rows or len(rows) != len(columns):
        return None
    block = fmpz_mat([[payoff[i, j] for j in columns] for i in rows])
    if block.det() == 0:
        return None
    ones = fmpz_mat([[1]] * len(rows))
    x, y = [fmpq(0)] * payoff.nrows(), [fmpq(0)] * payoff.ncols()
    for weights, indices, system in ((x, rows, block.transpose()), (y, columns, block)):
        for index, weight in zip(indices, system.solve(ones).entries()):
            weights[index] = weight
    lower = min((fmpq_mat([x]) * payoff).entries())
    upper = max((fmpq_mat([y]) * payoff.transpose()).entries())
    if min(*x, *y) < 0 or lower < 1 or upper > 1:
        return None
    total = sum(x)
    return [weight / total for weight in x], [weight / total for weight in y]


def _find_optimal_basis(payoff: fmpz_mat) -> Support:
    """Maximise Σy subject to payoff·y ≤ 1 and y ≥ 0, by fraction-free pivoting.

    Variables 0 … n − 1 are y, and the rest are slacks. Dantzig's rule picks the entering one, and
    the lexicographic ratio test the leaving one, which prevents cycling in a degenerate game.
    """
    m, n = payoff.nrows(), payoff.ncols()
    rows = [[*row, 1, *(int(i == k) for k in range(m))] for i, row in enumerate(payoff.tolist())]
    tableau, divisor = fmpz_mat([*rows, [-1] * n + [0] * (m + 1)]), 1
    width = tableau.ncols()
    basis = list(range(n + 1, width))  # Column n is the right-hand side.
    while True:
        entering = min(range(width), key=lambda j: tableau[m, j])
        if tableau[m, entering] >= 0:
            return [i for i in range(m) if n + 1 + i not in basis], [j for j in basis if j < n]
        column = [tableau[i, entering] for i in range(m + 1)]
        candidates = [i for i in range(m) if column[i] > 0]
        for j in range(n, width):
            ratios = [fmpq(tableau[i, j], column[i]) for i in candidates]
            min_ratio = min(ratios)
            candidates = [i for i, ratio in zip(candidates, ratios) if ratio == min_ratio]
        (leaving,) = candidates
        pivot, pivot_row = column[leaving], fmpz_mat([[tableau[leaving, j] for j in range(width)]])
        column[leaving] -= divisor  # Leaves the pivot row unchanged.
        tableau = (tableau * pivot - fmpz_mat(m + 1, 1, column) * pivot_row) / divisor
        basis[leaving], divisor = entering, pivot


def has_nonzero_direction(equalities: Rows, inequalities: Rows) -> bool:
    """Return whether some d ≠ 0 has equalities·d = 0 and inequalities·d ≥ 0."""
    directions = _compute_nullspace(fmpq_mat(equalities))
    if not directions or not inequalities:
        return bool(directions)
    slacks = fmpq_mat(directions) * fmpq_mat(inequalities).transpose()
    if slacks.rank() < len(directions):
        return True
    # Is a probability vector in the row space of `slacks`, that is, orthogonal to its nullspace?
    normals = _compute_nullspace(slacks)
    payoff = [[*row, *(-entry for entry in row)] for row in zip(*normals)]
    return not normals or bool(solve_matrix_game(payoff).value == 0)


def _compute_nullspace(matrix: fmpq_mat) -> Rows:
    vectors, nullity = matrix.numer_denom()[0].nullspace()
    return fmpq_mat(vectors).transpose().tolist()[:nullity]
