"""Error-free transformations, and a matrix product that stays accurate when terms cancel."""

import numpy as np

from dynamics.arrays import Array
from dynamics.progress import refresh_progress

_SPLITTER = 2.0**27 + 1
# From this many multiply-adds, three matrix products are faster than one compensated product.
MIN_SPLIT_OPERATIONS = 100_000


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the rounded sum a + b and its exact rounding error (Knuth's TwoSum)."""
    total = a + b
    b_rounded = total - a
    return total, (a - (total - b_rounded)) + (b - b_rounded)


def compensated_matmul(left: Array, right: Array, max_cancellation: float = 6.0) -> Array:
    """Return `left @ right`, with each row accurate to a few roundings of its norm.

    Rows whose terms cancel by less than the factor `max_cancellation` use the ordinary product.
    """
    product = left @ right
    limits = max_cancellation * abs(product).sum(axis=1)
    rows = np.flatnonzero(abs(left) @ abs(right).sum(axis=1) > limits)
    if max_cancellation and rows.size * right.size > MIN_SPLIT_OPERATIONS:
        product[rows], rounded_magnitudes = _multiply_split(left[rows], right)
        rows = rows[rounded_magnitudes > limits[rows]]
    if rows.size:
        total, error = np.zeros((2, len(rows), right.shape[1]))
        for column, row in zip(left[rows].T, right):
            refresh_progress()
            term, product_error = two_product(column[:, None], row)
            total, sum_error = two_sum(total, term)
            error += product_error + sum_error
        product[rows] = total + error
    return product


def _multiply_split(left: Array, right: Array) -> tuple[Array, Array]:
    """Return left @ right, and for each row the total magnitude of the terms that were rounded.

    The leading parts have so few bits that their product is exact (K. Ozaki, T. Ogita, S. Oishi
    and S. Rump, Numerical Algorithms 59, 2012).
    """
    bit_count = (53 - len(right).bit_length()) // 2

    def round_to_leading_bits(matrix: Array, axis: int) -> Array:
        shifts = bit_count - np.frexp(abs(matrix).max(axis=axis, keepdims=True))[1]
        return np.ldexp(np.rint(np.ldexp(matrix, shifts)), -shifts)

    left_high, right_high = round_to_leading_bits(left, 1), round_to_leading_bits(right, 0)
    left_low, right_low = left - left_high, right - right_high
    magnitudes = abs(left_high) @ abs(right_low).sum(axis=1)
    magnitudes += abs(left_low) @ abs(right).sum(axis=1)
    return left_high @ right_high + (left_high @ right_low + left_low @ right), magnitudes


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the rounded product a·b and its exact rounding error (Dekker's TwoProduct)."""
    (a_high, a_low), (b_high, b_low), product = _split_significand(a), _split_significand(b), a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _split_significand(x: Array) -> tuple[Array, Array]:
    high = _SPLITTER * x - (_SPLITTER * x - x)
    return high, x - high
