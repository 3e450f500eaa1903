"""Intervals with outward rounding, and derivatives."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from math import prod
from typing import Any

from verification.certificates.checker.inputs import (
    require,
)

ZERO, ONE, HALF = Fraction(0), Fraction(1), Fraction(1, 2)
DOWN, UP = (Context(50, mode, -999, 999) for mode in (ROUND_FLOOR, ROUND_CEILING))
Number = Any  # A Fraction, an Enclosure or a Dual.


class Arithmetic:
    """The operators that follow from addition, multiplication and `compute_reciprocal`."""

    def __radd__(self: Number, other: Number) -> Number:
        return self + other

    def __rmul__(self: Number, other: Number) -> Number:
        return self * other

    def __sub__(self: Number, other: Number) -> Number:
        return self + other * -1

    def __rsub__(self: Number, other: Number) -> Number:
        return self * -1 + other

    def __truediv__(self: Number, other: Number) -> Number:
        return self * (ONE / other)

    def __rtruediv__(self: Number, other: Number) -> Number:
        return self.compute_reciprocal() * other


class Enclosure(Arithmetic):
    """A real number that is known to lie between `low` and `high`."""

    def __init__(self, low: Number, high: Number) -> None:
        self.low = low if isinstance(low, Decimal) else DOWN.divide(*low.as_integer_ratio())
        self.high = high if isinstance(high, Decimal) else UP.divide(*high.as_integer_ratio())

    def __add__(self, other: Number) -> Number:
        if isinstance(other, Dual):
            return other + self
        other = enclose_number(other)
        return Enclosure(DOWN.add(self.low, other.low), UP.add(self.high, other.high))

    def __mul__(self, other: Number) -> Number:
        if isinstance(other, Dual):
            return other * self
        other = enclose_number(other)
        pairs = [(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return Enclosure(min(DOWN.multiply(*x) for x in pairs), max(UP.multiply(*x) for x in pairs))

    def compute_reciprocal(self) -> Enclosure:
        """Return the reciprocal."""
        require(self.low > 0 or self.high < 0, "a divisor may be 0")
        return Enclosure(DOWN.divide(1, self.high), UP.divide(1, self.low))


class Dual(Arithmetic):
    """A value and its derivative. Nesting gives second derivatives."""

    def __init__(self, value: Number, slope: Number) -> None:
        self.value, self.slope = value, slope

    def __add__(self, other: Number) -> Dual:
        return Dual(self.value + get_value(other), self.slope + get_slope(other))

    def __mul__(self, other: Number) -> Dual:
        value = get_value(other)
        return Dual(self.value * value, self.slope * value + self.value * get_slope(other))

    def compute_reciprocal(self) -> Dual:
        """Return the reciprocal."""
        return Dual(ONE / self.value, -ONE * self.slope / (self.value * self.value))


def get_value(x: Number) -> Number:
    """Return `x` without its outermost derivative."""
    return x.value if isinstance(x, Dual) else x


def get_slope(x: Number) -> Number:
    """Return the outermost derivative of `x`."""
    return x.slope if isinstance(x, Dual) else ZERO


def enclose_number(x: Number) -> Enclosure:
    """Return a Fraction or an Enclosure as an Enclosure."""
    return x if isinstance(x, Enclosure) else Enclosure(x, x)


def get_lower(x: Number) -> Fraction:
    """Return a lower bound on the value of `x`."""
    if isinstance(x, Dual):
        return get_lower(x.value)
    return Fraction(x.low if isinstance(x, Enclosure) else x)


def get_upper(x: Number) -> Fraction:
    """Return an upper bound on the value of `x`."""
    return -get_lower(x * -1)


PI_DIGITS = Fraction("3.14159265358979323846264338327950288419716939937510")
PI = Enclosure(PI_DIGITS, PI_DIGITS + Fraction(1, 10**50))
DERIVATIVES = {
    "exp": lambda u: apply_function("exp", u),
    "log": lambda u: ONE / u,
    "erf": lambda u: 2 * apply_function("exp", -1 * u * u) / compute_power(PI, HALF),
}


def apply_function(name: str, u: Number) -> Number:
    """Return exp, log or erf of `u`."""
    if isinstance(u, Dual):
        return Dual(apply_function(name, u.value), DERIVATIVES[name](u.value) * u.slope)
    if name == "erf":  # erf(u) = erf'(u) sum_n u (2u^2)^n/(2n + 1)!!, and 1 - erf(12) < 1e-50.
        if get_lower(u * u) > 144:
            return Enclosure(1 - Fraction(1, 10**50), ONE) * (1 if get_lower(u) > 0 else -1)
        require(get_upper(u * u) < 145, "the argument of erf is too uncertain")
        total = term = enclose_number(u)
        for n in range(1, 500):  # Later ratios are below 1/2, so the tail is below the last term.
            total += (term := term * u * u * Fraction(2, 2 * n + 1))
        return DERIVATIVES["erf"](u) * (total + term * Enclosure(ZERO, ONE))
    require(name == "exp" or get_lower(u) > 0, "the argument of log may not be positive")
    if name == "log" and u == 1:
        return ZERO
    # `decimal` rounds both functions correctly, so the neighbours of its results are bounds.
    function, u = DOWN.exp if name == "exp" else DOWN.ln, enclose_number(u)
    return Enclosure(DOWN.next_minus(function(u.low)), UP.next_plus(function(u.high)))


def compute_power(base: Number, exponent: Number) -> Number:
    """Return `base` to the power `exponent`."""
    if isinstance(exponent, Fraction) and exponent.denominator == 1 and abs(exponent) <= 1000:
        return prod([base if exponent >= 0 else ONE / base] * abs(int(exponent)), start=ONE)
    if base == 0 and get_lower(exponent) > 0:
        return ZERO
    return apply_function("exp", exponent * apply_function("log", base))


def compute_max(values: list[Number]) -> Number:
    """Return the maximum. With derivatives, it must be attained by only one of `values`."""
    best = max(values, key=get_lower)
    rivals = [x for x in values if x is not best and get_upper(x) >= get_lower(best)]
    if not any(isinstance(x, Dual) for x in values) and isinstance(best, Fraction):
        rivals = [x for x in rivals if not isinstance(x, Fraction)]
    if not rivals:
        return best
    require(not any(isinstance(x, Dual) for x in values), "a derivative is needed at a tie")
    return Enclosure(get_lower(best), max(map(get_upper, values)))


def compute_dot(left: Iterable[Number], right: Iterable[Number]) -> Number:
    """Return the inner product."""
    return sum((a * b for a, b in zip(left, right, strict=True) if b is not ZERO), ZERO)
