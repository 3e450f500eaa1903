"""Represent expressions as rational functions: quotients of polynomials in lowest terms."""

from abc import ABC, abstractmethod
from functools import cache, reduce
from typing import NamedTuple

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx


class RationalFunction(NamedTuple):
    """A quotient of two polynomials with rational coefficients."""

    numerator: fmpq_mpoly
    denominator: fmpq_mpoly


class RationalFunctionField(ABC):
    """Arithmetic on rational functions. A subclass assigns variables to irrational parts."""

    def __init__(self, context: fmpq_mpoly_ctx) -> None:
        self.context = context
        self.convert_expression = cache(self._convert_uncached)

    @abstractmethod
    def convert_part(self, part: sympy.Expr) -> RationalFunction:
        """Convert `part`, which is a symbol, a root or a function call, to a rational function."""

    def _convert_uncached(self, expression: sympy.Expr) -> RationalFunction:
        if expression.is_Rational:
            return self.from_polynomial(fmpq(expression.p, expression.q))
        if expression.is_Add or expression.is_Mul:
            operation = self.add if expression.is_Add else self.multiply
            return reduce(operation, map(self.convert_expression, expression.args))
        if expression.is_Pow and expression.exp.is_Integer:
            return self.raise_to_power(self.convert_expression(expression.base), expression.exp.p)
        return self.convert_part(expression)

    def from_polynomial(self, polynomial: fmpq_mpoly | fmpq | int) -> RationalFunction:
        """Return `polynomial` as a rational function with denominator 1."""
        one = self.context.constant(1)
        return RationalFunction(one * polynomial, one)

    def multiply_polynomials(self, a: fmpq_mpoly, b: fmpq_mpoly) -> fmpq_mpoly:
        """Return the product of two polynomials. A subclass may limit the work."""
        return a * b

    def reduce_fraction(self, numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> RationalFunction:
        """Return `numerator / denominator` in lowest terms."""
        divisor = numerator.gcd(denominator)
        return RationalFunction(numerator / divisor, denominator / divisor)

    def add(self, a: RationalFunction, b: RationalFunction, sign: int = 1) -> RationalFunction:
        """Return `a + sign * b`."""
        divisor = a.denominator.gcd(b.denominator)
        factor_a, factor_b = b.denominator / divisor, a.denominator / divisor
        numerator = self.multiply_polynomials(
            a.numerator, factor_a
        ) + sign * self.multiply_polynomials(b.numerator, factor_b)
        return self.reduce_fraction(numerator, self.multiply_polynomials(a.denominator, factor_a))

    def multiply(self, a: RationalFunction, b: RationalFunction) -> RationalFunction:
        """Return `a * b`."""
        left, right = (
            self.reduce_fraction(a.numerator, b.denominator),
            self.reduce_fraction(b.numerator, a.denominator),
        )
        return self.reduce_fraction(
            self.multiply_polynomials(left.numerator, right.numerator),
            self.multiply_polynomials(left.denominator, right.denominator),
        )

    def divide(self, a: RationalFunction, b: RationalFunction) -> RationalFunction:
        """Return `a / b`."""
        return self.multiply(a, RationalFunction(b.denominator, b.numerator))

    def raise_to_power(self, base: RationalFunction, exponent: int) -> RationalFunction:
        """Return `base ** exponent`, by repeated squaring."""
        if exponent < 0:
            return self.divide(self.from_polynomial(1), self.raise_to_power(base, -exponent))
        if exponent < 2:
            return base if exponent else self.from_polynomial(1)
        half = self.raise_to_power(base, exponent // 2)
        return self.multiply(self.multiply(half, half), self.raise_to_power(base, exponent % 2))


def is_root(expression: sympy.Expr) -> bool:
    """Return whether `expression` is a power whose exponent is rational but not an integer."""
    return bool(expression.is_Pow and expression.exp.is_Rational and not expression.exp.is_Integer)
