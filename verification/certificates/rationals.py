"""Convert floating-point hints to the exact numbers of a certificate."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import ArrayLike
from scipy.linalg import qr

from dynamics.arrays import Array

MAX_SIMPLE_DENOMINATOR = 10_000
BOUND_DIGITS = 15
MIN_WEIGHT = 1e-13
# The weight that moves an allocation from the boundary into the simplex.
INTERIOR_WEIGHT = Fraction(1, 10**12)

SparseVector = Mapping[int, Fraction]


def round_to_fraction(value: float, tolerance: float) -> Fraction:
    """Return a simple fraction within `tolerance` of `value`, or else its shortest decimal."""
    simple = Fraction(value).limit_denominator(MAX_SIMPLE_DENOMINATOR)
    return simple if abs(simple - value) <= tolerance else Fraction(repr(float(value)))


def round_weights(values: ArrayLike, interior: bool = False) -> list[Fraction]:
    """Return an exact probability vector near `values`, with no zero if `interior`."""
    floats = np.where(np.asarray(values) < MIN_WEIGHT, 0.0, values)
    floats /= floats.sum()
    weights = [round_to_fraction(value, 1e-13 * value) for value in floats]
    if sum(weights) != 1:
        weights = [round_to_fraction(value, 0) for value in floats]
    if interior:
        weights = [weight or INTERIOR_WEIGHT / 10 ** len(str(len(weights))) for weight in weights]
    weights[int(floats.argmax())] += 1 - sum(weights)
    return weights


def format_number(value: Fraction) -> str:
    """Return `value` exactly, as a decimal or a fraction, whichever is shorter."""
    decimal = str(Context(prec=400).divide(value.numerator, value.denominator)).lower()
    return min((text for text in (decimal, str(value)) if Fraction(text) == value), key=len)


def format_numbers(values: Sequence[Fraction]) -> list[str]:
    """Return each of `values` exactly."""
    return [format_number(value) for value in values]


def format_sparse(vector: SparseVector) -> dict[str, str]:
    """Return the JSON form of a sparse vector, whose indices start at 1."""
    return {str(index + 1): format_number(value) for index, value in sorted(vector.items())}


def format_bound(value: Fraction, is_upper: bool) -> str:
    """Return `value` if it is a short fraction, and otherwise a decimal rounded outward."""
    context = Context(BOUND_DIGITS, ROUND_CEILING if is_upper else ROUND_FLOOR)
    if max(abs(value.numerator), value.denominator) < 10**9:
        return str(value)
    return str(context.divide(value.numerator, value.denominator)).lower()


def convert_to_dense(vectors: Sequence[SparseVector], indices: Sequence[int]) -> Array:
    """Return the entries `indices` of each of `vectors`, as the rows of a float matrix."""
    columns, matrix = (
        {index: k for k, index in enumerate(indices)},
        np.zeros((len(vectors), len(indices))),
    )
    for row, vector in zip(matrix, vectors):
        row[[columns[index] for index in vector]] = [*map(float, vector.values())]
    return matrix


def solve_exactly(
    columns: Sequence[SparseVector], target: SparseVector, preferences: ArrayLike = 1.0
) -> dict[int, Fraction]:
    """Return x with Σ x[k]·columns[k] = `target`, on well-conditioned and preferred columns.

    Raise ValueError if there is none.
    """
    if not target:
        return {}
    indices = sorted({*target}.union(*columns))
    order = qr(convert_to_dense(columns, indices).T * preferences, pivoting=True, mode="r")[1]
    for selected in (order[: len(indices)].tolist(), order.tolist()):
        vectors = [*(columns[k] for k in selected), target]
        entries = [
            fmpq(*v.get(i, Fraction(0)).as_integer_ratio()) for i in indices for v in vectors
        ]
        reduced, rank = fmpq_mat(len(indices), len(vectors), entries).rref()
        rows = reduced.tolist()[:rank]
        pivots = [next(k for k, entry in enumerate(row) if entry) for row in rows]
        if len(selected) not in pivots:
            return {selected[k]: Fraction(int(r[-1].p), int(r[-1].q)) for k, r in zip(pivots, rows)}
    raise ValueError("a linear system of the proof has no exact solution")
