"""Evaluate sympy expressions and their gradients in ball arithmetic.

A ball is a midpoint and a radius that enclose an exact value. The caller sets the precision.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

import sympy
from flint import arb, fmpq, fmpz_poly

from dynamics.formulas.functions import SMOOTH_FUNCTIONS

BallPoint = Mapping[sympy.Expr, arb]
Branches = Mapping[sympy.Expr, int]
"""The argument that a min or max takes; for abs, 0 is the argument and 1 is its negative."""

_REDUCTIONS = {
    sympy.Add: arb.__add__,
    sympy.Mul: arb.__mul__,
    sympy.Min: arb.min,
    sympy.Max: arb.max,
}


class AmbiguousBranchError(ArithmeticError):
    """The balls do not determine which of `branches` the abs, min or max `switch` takes."""

    def __init__(self, switch: sympy.Expr, branches: list[int]) -> None:
        self.switch, self.branches = switch, branches


class BallEvaluator(dict[sympy.Expr, arb]):
    """A memoised map from an expression to a ball that encloses it, given balls for its symbols.

    The ball is NaN where the expression is undefined, or has a symbol without a value.
    """

    @classmethod
    def from_point(
        cls, symbols: Iterable[sympy.Symbol], values: Iterable[arb | fmpq | float]
    ) -> "BallEvaluator":
        """Create an evaluator in which each of `symbols` has its entry of `values`."""
        return cls(zip(symbols, map(arb, values)))

    def __missing__(self, expression: sympy.Expr) -> arb:
        self[expression] = value = self._enclose_expression(expression)
        return value

    def _enclose_expression(self, expression: sympy.Expr) -> arb:
        if expression.is_Rational:
            return arb(fmpq(expression.p, expression.q))
        if expression.func in _REDUCTIONS:
            return reduce(
                _REDUCTIONS[expression.func], (self[argument] for argument in expression.args)
            )
        if expression.is_Pow:
            return enclose_power(self[expression.base], self[expression.exp])
        if isinstance(expression, sympy.CRootOf):
            coefficients = [int(c) for c in reversed(expression.poly.all_coeffs())]
            return find_real_roots(fmpz_poly(coefficients))[expression.index]
        if function := SMOOTH_FUNCTIONS.get(expression.func):
            return function.enclose_value(self[expression.args[0]])
        if expression.func is sympy.Abs:
            return abs(self[expression.args[0]])
        return {sympy.E: arb.const_e, sympy.pi: arb.pi}.get(expression, arb.nan)()

    def enclose_scores(
        self,
        D: Sequence[sympy.Expr],
        mu: Iterable[arb | fmpq | float],
        symbols: Iterable[sympy.Symbol],
        branches: Branches | None = None,
    ) -> tuple[list[arb], list[arb]]:
        """Return balls for each D and for the gradient of μ·D with respect to `symbols`.

        Raise `AmbiguousBranchError` at a tie of abs, min or max that `branches` does not resolve.
        """
        values, adjoints = [self[score] for score in D], dict[sympy.Expr, arb]()
        for score, weight in zip(D, mu):
            if weight != 0:
                adjoints[score] = adjoints.get(score, 0) + arb(weight)
        for expression in reversed(list(self)):  # Arguments were inserted first.
            if expression.args and expression in adjoints:
                for argument, slope in self._enclose_partials(expression, branches or {}):
                    adjoints[argument] = adjoints.get(argument, 0) + adjoints[expression] * slope
        return values, [adjoints.get(symbol, arb(0)) for symbol in symbols]

    def _enclose_partials(
        self, expression: sympy.Expr, branches: Branches
    ) -> Iterator[tuple[sympy.Expr, arb]]:
        arguments = expression.args
        values = [self[argument] for argument in arguments]
        if expression.is_Add:
            yield from ((argument, 1) for argument in arguments)
        elif expression.is_Mul:
            yield from (
                (x, math.prod(values[:k] + values[k + 1 :])) for k, x in enumerate(arguments)
            )
        elif expression.is_Pow:
            base, exponent = values
            yield expression.base, exponent * enclose_power(base, exponent - 1)
            if not expression.exp.is_number:
                yield expression.exp, self[expression] * base.log()
        elif function := SMOOTH_FUNCTIONS.get(expression.func):
            yield arguments[0], function.enclose_slope(values[0], self[expression])
        elif expression.func is sympy.Abs:
            yield (
                arguments[0],
                (-1) ** _select_branch(expression, [values[0], -values[0]], branches),
            )
        else:
            candidates = values if expression.func is sympy.Max else [-value for value in values]
            yield arguments[_select_branch(expression, candidates, branches)], 1


def _select_branch(switch: sympy.Expr, candidates: list[arb], branches: Branches) -> int:
    possible = [
        k for k, value in enumerate(candidates) if not any(value < other for other in candidates)
    ]
    if len(possible) > 1 and switch not in branches:
        raise AmbiguousBranchError(switch, possible)
    return branches.get(switch, possible[0])


def may_vanish(value: arb) -> bool:
    """Return whether the ball `value` is finite and contains 0."""
    return bool(value.is_finite() and value.contains(0))


def enclose_constant(constant: sympy.Expr) -> arb:
    """Return a ball that encloses `constant`, an expression without symbols."""
    return BallEvaluator()[constant]


def enclose_power(base: arb, exponent: arb | int) -> arb:
    """Return a ball for `base ** exponent`, also where `base` contains 0 and Arb gives NaN."""
    if exponent > 0 and base.is_finite() and base.contains(0):
        return arb(0, (base.abs_upper() ** exponent).upper())
    return base**exponent


def find_real_roots(polynomial: fmpz_poly) -> list[arb]:
    """Return disjoint balls around the real roots of `polynomial`, in increasing order."""
    roots = [root.real for root, _ in polynomial.complex_roots() if root.imag.is_zero()]
    return sorted(roots, key=arb.mid)
