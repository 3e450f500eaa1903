"""The types, the working precision and the error that all of the exact algebra shares."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import sympy
from flint import arb

from dynamics.arrays import Array
from dynamics.formulas.balls import enclose_constant
from dynamics.formulas.precision import use_precision

Symbols = tuple[sympy.Symbol, ...]
Strategies = tuple[Array, Array]

# Elimination produces polynomials whose terms cancel to hundreds of digits.
PRECISION_BITS = 3000


class NoClosedFormError(Exception):
    """An exact answer was not found, or not verified. The message completes "because ..."."""


class SignCondition(NamedTuple):
    """The statement `expression relation 0`."""

    expression: sympy.Expr
    relation: Literal[">", ">=", "!="]

    def is_certain(self, value: arb) -> bool:
        """Return whether the relation holds for every number in the ball `value`."""
        return bool(value > 0 or (self.relation == "!=" and value < 0))


def generate_domain_conditions(expressions: Iterable[sympy.Expr]) -> Iterator[SignCondition]:
    """Yield the conditions under which `expressions` are real and finite."""
    for part in sympy.ordered(sympy.Tuple(*expressions).atoms(sympy.Pow, sympy.log)):
        if isinstance(part, sympy.log):
            yield SignCondition(part.args[0], ">")
        elif not part.exp.is_Integer:
            yield SignCondition(part.base, ">=" if part.exp.is_positive else ">")
        elif part.exp < 0:
            yield SignCondition(part.base, "!=")


@use_precision(PRECISION_BITS)
def find_nearby_fraction(value: arb | float, tolerance: arb | float) -> sympy.Rational:
    """Return the first continued-fraction convergent within `tolerance` of `value`."""
    mantissa, exponent = arb(value).mid().man_exp()
    exact = int(mantissa) * sympy.Integer(2) ** int(exponent)
    terms = sympy.continued_fraction_iterator(exact)
    convergents = sympy.continued_fraction_convergents(terms)
    return next((c for c in convergents if abs(enclose_constant(c - exact)) < tolerance), exact)
