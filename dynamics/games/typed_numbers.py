"""Numbers as the user typed them, before conversion to float64.

A quoted expression stands for its exact value, and a float for its shortest decimal. The residual
of a number is its value as typed minus the float64 that stores it. Residuals matter where two
numbers nearly cancel, as in 1000000.1 − 1000000.
"""

import math
from collections.abc import Mapping
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Rational
from typing import Any

import numpy as np

from dynamics._linalg.compensated import two_product
from dynamics.arrays import Array

MAX_EXACT_INTEGER = 2**53
# A decimal whose last digit is worth fewer ulps than this uses the full precision of float64.
FULL_PRECISION_ULPS = 4
# A difference needs residuals if its terms exceed it by more than this factor.
MAX_CANCELLATION = 64
# Below this count, the overhead of array operations exceeds the cost of Decimal.
MIN_VECTORISED_COUNT = 48

_CONTEXT = Context(prec=60)
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])


class ParsedFloat(float):
    """The value of a quoted number. `source` is its numeral, or its sympy expression."""

    source: Any

    @classmethod
    def from_source(cls, source: Any) -> "ParsedFloat":
        """Create the float nearest to `source`, a numeral or a sympy number."""
        value = cls(source)
        value.source = source
        return value


def read_cells(table: Any, values: Array) -> Array:
    """Return the entries of `table` as objects, or its float64 `values` if these are lossless."""
    if isinstance(table, np.ndarray) and table.dtype.kind == "f":
        return values
    cells = np.array(table, dtype=object).reshape(values.shape)
    has_large_entries = np.abs(values).max() >= MAX_EXACT_INTEGER
    return values if {*map(type, cells.flat)} <= {int, float} and not has_large_entries else cells


def export_cells(cells: Array) -> Array | list[Any]:
    """Convert the result of `read_cells` to a problem key's value, keeping rationals exact."""
    if cells.dtype != object:
        return cells
    return list(np.frompyfunc(_export_cell, 1, 1)(cells).tolist())


def export_typed(table: Any, values: Array) -> Array | list[Any]:
    """Return a problem key's value for `table`, whose float64 conversion is `values`."""
    return export_cells(read_cells(table, values))


def _export_cell(cell: Any) -> int | float | str:
    if isinstance(cell, Integral):
        return int(cell)
    return str(cell) if isinstance(cell, (Rational, Decimal, str)) else float(cell)


def read_cell_rational(cell: Any) -> Fraction | None:
    """Return the exact value of `cell`, or None if it is irrational or a full-precision float."""
    source = cell.source if isinstance(cell, ParsedFloat) else cell
    if isinstance(source, Rational):
        return Fraction(int(source.numerator), int(source.denominator))
    value = float(cell)
    if isinstance(source, (str, Decimal)) and value != 0:
        decimal = Decimal(source)
        # A float printed with many digits, as by numpy.savetxt, is still that float.
        if decimal != Decimal(f"{value:.{len(decimal.as_tuple().digits) - 1}e}"):
            return Fraction(decimal)
    return _read_float(value)


@lru_cache(maxsize=4096)
def _read_float(value: float) -> Fraction | None:
    if value.is_integer() and abs(value) < MAX_EXACT_INTEGER:
        return Fraction(value)
    decimal = Decimal(repr(value)).normalize()
    last_digit = 10.0 ** int(decimal.as_tuple().exponent)
    return Fraction(decimal) if last_digit >= FULL_PRECISION_ULPS * math.ulp(value) else None


def read_residuals(
    problem: Mapping[str, Any], key: str, values: Array, selected: Array | None = None
) -> Array:
    """Return the residuals of `values`, which were read from problem[key]; 0 outside `selected`."""
    values = np.asarray(values, dtype=float)
    flat, residuals = values.ravel(), np.zeros(values.size)
    indices = np.arange(values.size) if selected is None else np.flatnonzero(selected)
    residuals[indices] = compute_decimal_residuals(flat[indices])
    typed = problem.get(key, values)
    if getattr(typed, "dtype", None) != np.float64 and not isinstance(typed, float):
        cells, read_cell = np.array(typed, dtype=object).ravel(), _CellReader(problem)
        for index in indices:
            if not isinstance(cells[index], float):
                residuals[index] = read_cell(cells[index])[0] - Fraction(flat[index])
    return residuals.reshape(values.shape)


def read_rationals(problem: Mapping[str, Any], key: str) -> Array | None:
    """Return problem[key] as an object array of Fractions, or None if an entry is irrational."""
    cells, read_cell = np.array(problem[key], dtype=object), _CellReader(problem)
    values, is_exact = zip(*map(read_cell, cells.ravel()))
    return np.array(values, dtype=object).reshape(cells.shape) if all(is_exact) else None


def compute_decimal_residuals(values: Array) -> Array:
    """Return the shortest decimal of each float in a vector, minus that float."""
    residuals = np.full(len(values), np.nan)
    if len(values) >= MIN_VECTORISED_COUNT:
        # In this range each power of ten is exact. The rounding interval of 2ⁿ is asymmetric.
        magnitudes = np.abs(values)
        pending = np.flatnonzero(
            (magnitudes > 1e-5) & (magnitudes < 1e14) & (np.frexp(magnitudes)[0] != 0.5)
        )
        exponents = np.searchsorted(_POWERS_OF_TEN / 1e5, magnitudes, side="right") - 6
        for digit_count in (15, 16, 17):
            scale = _POWERS_OF_TEN[digit_count - 1 - exponents[pending]]
            high, low = two_product(values[pending], scale)
            rounding = np.rint(high) - high
            distance = (rounding - np.rint(rounding - low)) - low
            round_trips = values[pending] + distance / scale == values[pending]
            accepted = round_trips & (np.abs(distance) < 0.4999)
            residuals[pending[accepted]] = (distance / scale)[accepted]
            pending = pending[~round_trips]
        residuals[values == 0] = 0.0
    remaining = np.isnan(residuals)
    residuals[remaining] = [
        _CONTEXT.subtract(Decimal(repr(value)), Decimal(value))
        for value in values[remaining].tolist()
    ]
    return residuals


class _CellReader:
    """A function that returns a cell's value, and whether it is exact or rounded to 50 digits."""

    def __init__(self, problem: Mapping[str, Any]) -> None:
        from dynamics.problems.parameters import Parameters

        self.parameters = Parameters(problem.get("parameters", {}))

    def __call__(self, cell: Any) -> tuple[Fraction, bool]:
        from dynamics.problems.parameters import NUMERAL

        if isinstance(cell, Rational):
            return Fraction(int(cell.numerator), int(cell.denominator)), True
        if not isinstance(cell, str):
            return Fraction(repr(float(cell))), True
        if NUMERAL.fullmatch(cell):  # An exponent such as e-999999999 must not be expanded.
            return Fraction(Decimal(cell.strip()) if float(cell) else 0), True
        from dynamics.formulas.parser import parse_expression

        value = parse_expression(cell, self.parameters.exact)
        return Fraction(str(value if value.is_Rational else value.evalf(50))), value.is_Rational
