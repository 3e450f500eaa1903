"""Represent formulas as exact rational functions of the weights and their irrational parts.

Each root, logarithm or other irrational part is a further variable with a known derivative.
Relations among these variables are ignored, which can lose a proof but never make a false one.
"""

import math
from collections.abc import Callable, Sequence

import sympy
from flint import fmpq_mpoly, fmpq_mpoly_ctx

from dynamics.formulas.rational_functions import RationalFunction, RationalFunctionField, is_root

# flint's calls cannot be interrupted, so their inputs are limited instead.
MAX_VARIABLES = 40
MAX_TERMS = 3000
MAX_DEGREE = 60
MAX_WORK = 10_000_000


class WorkLimitError(ArithmeticError):
    """An exact computation would exceed a limit on its size or its work."""


class DifferentialField(RationalFunctionField):
    """Rational functions that can be differentiated, with limits on size and work."""

    def __init__(
        self, symbols: Sequence[sympy.Symbol], is_positive: Callable[[sympy.Expr], bool]
    ) -> None:
        if len(symbols) > MAX_VARIABLES:
            raise WorkLimitError
        self.weight_count, self.variables = len(symbols), list(symbols)
        super().__init__(fmpq_mpoly_ctx.get(("x", MAX_VARIABLES), "degrevlex"))
        self.derivative_cache: dict[tuple[int, int], RationalFunction] = {}
        self.is_positive, self.work = is_positive, 0

    def charge_work(self, work: int) -> None:
        """Add `work` to the total, and raise `WorkLimitError` above `MAX_WORK`."""
        self.work += work
        if self.work > MAX_WORK:
            raise WorkLimitError

    def multiply_polynomials(self, a: fmpq_mpoly, b: fmpq_mpoly) -> fmpq_mpoly:
        """Return the product of two polynomials, and charge its work."""
        self.charge_work(len(a) * len(b) + 200)
        return super().multiply_polynomials(a, b)

    def reduce_fraction(self, numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> RationalFunction:
        """Return the quotient in lowest terms, or raise `WorkLimitError` if it is too large."""
        if denominator.is_zero() or max(len(numerator), len(denominator)) > 10 * MAX_TERMS:
            raise WorkLimitError
        ratio = super().reduce_fraction(numerator, denominator)
        if any(len(part) > MAX_TERMS or part.total_degree() > MAX_DEGREE for part in ratio):
            raise WorkLimitError
        return ratio

    def convert_part(self, part: sympy.Expr) -> RationalFunction:
        """Convert a symbol, a root or a function call, adding a variable for it if necessary."""
        if is_root(part) and (count := math.floor(part.exp)):
            root = self.convert_expression(part.base ** (part.exp - count))
            return self.multiply(
                self.raise_to_power(self.convert_expression(part.base), count), root
            )
        # exp(u) − 1 as the variable keeps the fact that exp(u) > 1, as a logistic curve needs.
        if part.func is sympy.exp and self.is_positive(part.exp):
            return self.add(self._register_variable(part - 1), self.from_polynomial(1))
        if part.func is sympy.exp and self.is_positive(-part.exp):
            return self.raise_to_power(self.convert_expression(1 / part), -1)
        return self._register_variable(part)

    def _register_variable(self, part: sympy.Expr) -> RationalFunction:
        if part not in self.variables:
            self.variables.append(part)
        if len(self.variables) > MAX_VARIABLES:
            raise WorkLimitError
        return self.from_polynomial(self.context.gen(self.variables.index(part)))

    def differentiate_ratio(self, ratio: RationalFunction, weight: int) -> RationalFunction:
        """Return the derivative of `ratio` with respect to the variable of index `weight`."""
        numerator, denominator = (self._differentiate_polynomial(part, weight) for part in ratio)
        difference = self.add(numerator, self.multiply(ratio, denominator), -1)
        return self.divide(difference, self.from_polynomial(ratio.denominator))

    def _differentiate_polynomial(self, polynomial: fmpq_mpoly, weight: int) -> RationalFunction:
        total = self.from_polynomial(polynomial.derivative(weight))
        for index, degree in enumerate(polynomial.degrees()):
            if index >= self.weight_count and degree > 0:
                if (index, weight) not in self.derivative_cache:
                    self.derivative_cache[index, weight] = self._differentiate_part(
                        self.variables[index], weight
                    )
                outer = self.from_polynomial(polynomial.derivative(index))
                total = self.add(total, self.multiply(outer, self.derivative_cache[index, weight]))
        return total

    def _differentiate_part(self, part: sympy.Expr, weight: int) -> RationalFunction:
        """Apply the chain rule to an irrational part."""
        if not part.has(self.variables[weight]):
            return self.from_polynomial(0)
        part = part.as_coeff_Add()[1]
        if part.is_Pow:
            outer, inner = part, part.exp * sympy.log(part.base, evaluate=False)
        else:
            outer, inner = part.fdiff(), part.args[0]
        return self.multiply(
            self.convert_expression(outer),
            self.differentiate_ratio(self.convert_expression(inner), weight),
        )
