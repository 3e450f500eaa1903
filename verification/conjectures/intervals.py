"""Evaluate a conjecture at many points at once, in floating-point interval arithmetic."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import sympy

from dynamics.arrays import EPSILON, Array
from dynamics.formulas.functions import POSITIVE, SMOOTH_FUNCTIONS, Signs
from verification.conjectures.language import Conjecture, Sign, parse_conjecture

# A slack whose sign is unknown counts as 0 if its error is below this fraction of its terms.
MAX_RELATIVE_ERROR = 1e-3


class Interval(NamedTuple):
    """Bounds on a quantity at each point. NaN stands for an unknown bound."""

    lower: Array
    upper: Array
    size: Array
    """The magnitude of its terms, to which a slack is relative."""

    @classmethod
    def from_error(cls, value: Array, error: Array | float) -> "Interval":
        """Create the interval `value` ± `error`."""
        return cls(value - error, value + error, np.abs(value))

    @property
    def midpoint(self) -> Array:
        """The centre, or the lower bound where there is no upper bound."""
        return np.where(self.upper == np.inf, self.lower, (self.lower + self.upper) / 2)


class IntervalEvaluation(NamedTuple):
    """The outcome of a conjecture at each point, for the inequality that is tightest there."""

    slack: Interval
    inequality: Array
    """The index of that inequality."""
    is_violated: Array
    """Whether it fails by more than the numerical error."""
    is_satisfied: Array
    """Whether every inequality holds, or is non-strict and an equality to a small error."""
    is_undefined: Array
    """Whether an argument is certainly outside its function's domain."""

    @property
    def margin(self) -> Array:
        """The largest possible slack, as a fraction of the terms; infinite where it is unknown."""
        with np.errstate(all="ignore"):
            margin = self.slack.upper / np.maximum(self.slack.size, np.finfo(float).tiny)
        return np.where(np.isnan(margin) | self.is_undefined, np.inf, margin)


class IntervalEvaluator(dict[sympy.Expr, Interval]):
    """A memoised map from an expression to its bounds, given those of its symbols."""

    is_undefined = np.array(False)

    def __missing__(self, expression: sympy.Expr) -> Interval:
        with np.errstate(all="ignore"):
            lower, upper, size = self._enclose_expression(expression)
            lower = lower * (1 - 4 * EPSILON * np.sign(lower))
            upper = upper * (1 + 4 * EPSILON * np.sign(upper))
        self[expression] = interval = Interval(lower, upper, size)
        return interval

    def require_signs(self, argument: Interval, signs: Signs) -> None:
        """Mark as undefined the points at which `argument` certainly has none of `signs`."""
        lower, upper, _ = argument
        excluded = {-1: lower >= 0, 0: (lower > 0) | (upper < 0), 1: upper <= 0}
        is_outside = reduce(np.logical_and, (excluded[sign] for sign in signs))
        self.is_undefined = self.is_undefined | is_outside

    def _enclose_expression(self, expression: sympy.Expr) -> tuple[Array, ...]:
        if expression.is_Atom:
            value = np.array(float(expression))
            return value, value, np.abs(value)
        arguments = [self[argument] for argument in expression.args]
        lowers, uppers, sizes = zip(*arguments)
        if expression.is_Add:
            rounding = EPSILON * sum(np.minimum(abs(a.lower), abs(a.upper)) for a in arguments)
            return (
                reduce(np.add, lowers) - rounding,
                reduce(np.add, uppers) + rounding,
                reduce(np.add, sizes),
            )
        if expression.is_Mul:
            return reduce(_multiply_intervals, arguments)
        if expression.is_Pow:
            return self._enclose_power(arguments[0], arguments[1], expression.exp)
        if isinstance(expression, (sympy.Min, sympy.Max)):
            select = np.minimum if isinstance(expression, sympy.Min) else np.maximum
            lower, upper = reduce(select, lowers), reduce(select, uppers)
            return lower, upper, np.abs(lower)
        lower, upper, size = arguments[0]
        if isinstance(expression, sympy.Abs):
            return *_enclose_magnitude(arguments[0]), size
        if expression.func == Sign:
            return np.where(lower > 0, 1.0, -1.0), np.where(upper < 0, -1.0, 1.0), np.array(1.0)
        if SMOOTH_FUNCTIONS[expression.func].domain == POSITIVE:
            self.require_signs(arguments[0], POSITIVE)
            lower = np.maximum(lower, 0)
        function = _get_ufunc(expression.func.__name__)
        ends = function(lower), function(upper)
        # Overflow and underflow must not turn a bound into a certain infinity or zero.
        least = np.minimum(np.minimum(*ends), np.finfo(float).max)
        return least, np.nextafter(np.maximum(*ends), np.inf), np.abs(least)

    def _enclose_power(self, base: Interval, power: Interval, exponent: sympy.Expr) -> Interval:
        lower, upper, _ = base
        if exponent.is_negative:
            self.require_signs(base, frozenset({-1, 1}))
        if exponent.is_Integer:
            if exponent % 2 == 0:
                lower, upper = _enclose_magnitude(base)
            ends = [bound ** float(exponent) for bound in (lower, upper)]
            if exponent < 0:  # A pole inside the interval leaves the result unknown.
                ends[0] = np.where((lower < 0) & (upper >= 0), np.nan, ends[0])
        else:
            self.require_signs(base, frozenset({0, 1}))
            ends = [b**e for b in (np.maximum(lower, 0), upper) for e in power[:2]]
        least = np.minimum(reduce(np.minimum, ends), np.finfo(float).max)
        return Interval(least, np.nextafter(reduce(np.maximum, ends), np.inf), np.abs(least))


def evaluate_conjecture(
    conjecture: Conjecture, values: Mapping[sympy.Symbol, Interval], point_count: int
) -> IntervalEvaluation:
    """Evaluate `conjecture` at `point_count` points, given bounds on each of its variables."""
    evaluator, zeros, outcomes = IntervalEvaluator(values), np.zeros(point_count), []
    for expression, signs in conjecture.conditions:
        evaluator.require_signs(evaluator[expression], signs)
    with np.errstate(all="ignore"):
        for inequality, slack in zip(conjecture.inequalities, conjecture.slacks):
            lower, upper = (bound + zeros for bound in evaluator[slack][:2])
            size = evaluator[inequality.smaller].size + evaluator[inequality.larger].size + zeros
            is_violated = upper <= 0 if inequality.is_strict else upper < 0
            is_equality = (lower >= 0) | (upper - lower < MAX_RELATIVE_ERROR * size)
            is_satisfied = lower > 0 if inequality.is_strict else is_equality & ~is_violated
            order = np.where(is_violated, -2, np.nan_to_num(upper / size, nan=np.inf))
            outcomes.append((lower, upper, size, order, is_violated, is_satisfied))
    table = np.array(outcomes).transpose(1, 0, 2)
    tightest, is_undefined = table[3].argmin(axis=0), evaluator.is_undefined | (zeros != 0)
    return IntervalEvaluation(
        Interval(*table[:3, tightest, np.arange(point_count)]),
        tightest,
        table[4].any(axis=0) & ~is_undefined,
        table[5].all(axis=0) & ~is_undefined,
        is_undefined,
    )


def find_violations(text: str, values: Mapping[str, Interval]) -> Array:
    """Return where the conjecture `text` certainly fails, given its variables by name.

    The derivative of V is named "d V", and its initial value "initial V".
    """
    conjecture = parse_conjecture(text)
    bounds = {symbol: values[symbol.name] for symbol in conjecture.variables}
    point_count = max(np.size(interval.lower) for interval in bounds.values())
    return evaluate_conjecture(conjecture, bounds, point_count).is_violated


def _multiply_intervals(first: Interval, second: Interval) -> Interval:
    products = [a * b for a in first[:2] for b in second[:2]]
    lower, upper = reduce(np.minimum, products), reduce(np.maximum, products)
    return Interval(lower, upper, first.size * second.size)


def _enclose_magnitude(value: Interval) -> tuple[Array, Array]:
    lower, upper, _ = value
    return np.maximum(np.maximum(lower, -upper), 0), np.maximum(-lower, upper)


def _get_ufunc(name: str) -> np.ufunc:
    if hasattr(np, name):
        return getattr(np, name)
    from scipy import special

    return getattr(special, name)
