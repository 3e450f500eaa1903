"""Expressions as quotients of polynomials, with a generator for each root and other function."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TypeAlias

import sympy
from flint import arb, fmpq_mpoly, fmpq_mpoly_ctx, fmpz_poly

from dynamics.formulas.balls import BallEvaluator, enclose_power
from dynamics.formulas.rational_functions import RationalFunction, RationalFunctionField, is_root

Polynomial: TypeAlias = fmpq_mpoly


class PolynomialRing(RationalFunctionField):
    """Polynomials in which variable k represents `generators[k]`.

    Roots come with the polynomials that define them. Other functions are left as independent
    variables: an identity in these holds for any values.
    """

    def __init__(self, expressions: Iterable[sympy.Expr]) -> None:
        self.generators: list[sympy.Expr] = []
        for expression in expressions:
            self._collect_generators(expression)
        super().__init__(fmpq_mpoly_ctx.get(("x", max(len(self.generators), 1)), "lex"))
        self.definitions = {
            k: self._build_definition(generator)
            for k, generator in enumerate(self.generators)
            if is_root(generator) or isinstance(generator, sympy.CRootOf)
        }

    def compute_numerator(self, expression: sympy.Expr) -> Polynomial:
        """Return the numerator of `expression` as a polynomial."""
        return self.convert_expression(expression).numerator

    def get_variable(self, generator: sympy.Expr) -> Polynomial:
        """Return the variable that represents `generator`."""
        return self.context.gen(self.generators.index(generator))

    def build_expression(
        self, polynomial: Polynomial, forms: Mapping[sympy.Expr, sympy.Expr]
    ) -> sympy.Expr:
        """Convert to sympy, substituting `forms` first so that √p² is not rewritten as p."""
        bases = [generator.xreplace(forms) for generator in self.generators]
        return sympy.Add(
            *(
                sympy.Rational(int(coefficient.p), int(coefficient.q))
                * sympy.Mul(*(base ** int(n) for base, n in zip(bases, exponents) if n))
                for exponents, coefficient in polynomial.terms()
            )
        )

    def evaluate_ball(self, polynomial: Polynomial, balls: BallEvaluator) -> arb:
        """Return the value of `polynomial` at `balls`."""
        compute_power = cache(lambda k, n: enclose_power(balls[self.generators[k]], int(n)))
        total = arb(0)
        for exponents, coefficient in polynomial.terms():
            term = arb(coefficient)
            for k, n in enumerate(exponents):
                if n:
                    term *= compute_power(k, n)
            total += term
        return total

    def _collect_generators(self, expression: sympy.Expr) -> None:
        is_arithmetic = expression.is_Add or expression.is_Mul or expression.is_Rational
        if is_arithmetic or (expression.is_Pow and expression.exp.is_Rational):
            for part in expression.args:
                self._collect_generators(part)
            if not is_root(expression):
                return
            expression = _get_principal_root(expression)
        if expression not in self.generators:
            self.generators.append(expression)

    def convert_part(self, part: sympy.Expr) -> RationalFunction:
        """Return a generator, or a power of a root, as a quotient."""
        if is_root(part):
            return self.raise_to_power(
                self.from_polynomial(self.get_variable(_get_principal_root(part))), part.exp.p
            )
        return self.from_polynomial(self.get_variable(part))

    def _build_definition(self, root: sympy.Expr) -> Polynomial:
        x = self.get_variable(root)
        if isinstance(root, sympy.CRootOf):
            return sum(int(coefficient) * x**n for (n,), coefficient in root.poly.terms())
        numerator, denominator = self.convert_expression(root.base)
        return x**root.exp.q * denominator - numerator


def _get_principal_root(root: sympy.Expr) -> sympy.Expr:
    return sympy.Pow(root.base, sympy.Rational(1, root.exp.q), evaluate=False)


def get_degree(polynomial: Polynomial, k: int) -> int:
    """Return the degree in variable `k`."""
    return int(polynomial.degrees()[k])


def get_variables(polynomial: Polynomial) -> set[int]:
    """Return the indices of the variables that occur."""
    return {k for k, n in enumerate(polynomial.degrees()) if n > 0}


def get_leading_coefficient(polynomial: Polynomial, k: int) -> Polynomial:
    """Return the coefficient of the highest power of variable `k`."""
    return polynomial // polynomial.context().gen(k) ** get_degree(polynomial, k)


def list_coefficients(polynomial: Polynomial, k: int) -> list[Polynomial]:
    """Return the coefficients of the powers of variable `k`, in increasing degree."""
    result = []
    while not polynomial.is_zero():
        polynomial, constant_term = divmod(polynomial, polynomial.context().gen(k))
        result.append(constant_term)
    return result


def compute_pseudo_remainder(polynomial: Polynomial, divisor: Polynomial, k: int) -> Polynomial:
    """Return the pseudo-remainder of `polynomial` by `divisor`, in variable `k`."""
    x, lead = polynomial.context().gen(k), get_leading_coefficient(divisor, k)
    while (excess := get_degree(polynomial, k) - get_degree(divisor, k)) >= 0:
        coefficient = get_leading_coefficient(polynomial, k)
        common = coefficient.gcd(lead)
        polynomial = lead / common * polynomial - coefficient / common * x**excess * divisor
    return polynomial


def compute_norm(polynomial: Polynomial, chain: Sequence[tuple[int, Polynomial]]) -> Polynomial:
    """Eliminate the chain's variables by resultants. The result vanishes at all common zeros."""
    for k, link in chain:
        if get_degree(polynomial, k) > 0:
            polynomial = reduce_by_last_link(polynomial, chain).resultant(link, k)
    return polynomial


def reduce_by_last_link(
    polynomial: Polynomial, chain: Sequence[tuple[int, Polynomial]]
) -> Polynomial:
    """Reduce `polynomial` by the last link of `chain`, which limits the growth of degrees."""
    k, link = chain[-1]
    return compute_pseudo_remainder(polynomial, link, k) if get_degree(link, k) > 1 else polynomial


def list_irreducible_factors(polynomial: Polynomial) -> list[fmpz_poly]:
    """Return the irreducible factors of a univariate polynomial."""
    result = []
    for factor, _ in polynomial.factor()[1]:
        by_degree = {int(sum(exponents)): c.p for exponents, c in factor.terms()}
        result.append(fmpz_poly([by_degree.get(n, 0) for n in range(max(by_degree) + 1)]))
    return result
