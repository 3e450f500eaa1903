"""Piecewise-linear expressions in numbered variables, and statements that compare them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from dynamics.errors import ProblemError

MAX_PIECES = 20_000

Values: TypeAlias = Sequence[Fraction] | Sequence[float]
"""The value of each variable."""


class Extremum(NamedTuple):
    """`factor` times the maximum or the minimum of `arguments`."""

    factor: Fraction
    is_maximum: bool
    arguments: tuple["PiecewiseLinear", ...]
    piece_count: int

    @property
    def is_convex(self) -> bool:
        """Whether it is the maximum of the scaled arguments, and not their minimum."""
        return self.is_maximum == (self.factor > 0)


class PiecewiseLinear(NamedTuple):
    """Σ coefficient·variable over `terms`, plus `constant`, plus the sum of `extrema`."""

    terms: Mapping[int, Fraction]
    constant: Fraction = Fraction(0)
    extrema: tuple[Extremum, ...] = ()

    @property
    def is_constant(self) -> bool:
        """Whether it contains no variable."""
        return not self.terms and not self.extrema

    @property
    def piece_count(self) -> int:
        """The number of affine pieces."""
        return math.prod(extremum.piece_count for extremum in self.extrema)


class Relation(NamedTuple):
    """The statement `expression` < 0 if `is_strict`, and otherwise `expression` ≤ 0."""

    expression: PiecewiseLinear
    is_strict: bool = False
    label: str = ""


class Junction(NamedTuple):
    """The `and` or the `or` of `parts`. Its `label`, if it has one, stands for theirs."""

    is_conjunction: bool
    parts: Sequence["Statement"]
    label: str = ""


Statement: TypeAlias = Relation | Junction


def create_constant(value: Fraction) -> PiecewiseLinear:
    """Return the expression with the constant `value`."""
    return PiecewiseLinear({}, value)


def create_variable(index: int) -> PiecewiseLinear:
    """Return the expression that is the variable `index`."""
    return PiecewiseLinear({index: Fraction(1)})


def create_extremum(is_maximum: bool, arguments: Sequence[PiecewiseLinear]) -> PiecewiseLinear:
    """Return the maximum or the minimum of `arguments`."""
    if len(arguments) == 1:
        return arguments[0]
    if all(argument.is_constant for argument in arguments):
        return (max if is_maximum else min)(arguments, key=lambda argument: argument.constant)
    piece_count = sum(argument.piece_count for argument in arguments)
    extremum = Extremum(Fraction(1), is_maximum, tuple(arguments), piece_count)
    return _validate_piece_count(PiecewiseLinear({}, Fraction(0), (extremum,)))


def scale_expression(expression: PiecewiseLinear, factor: Fraction | int) -> PiecewiseLinear:
    """Return `factor` times `expression`."""
    if factor == 0:
        return PiecewiseLinear({})
    return PiecewiseLinear(
        {index: coefficient * factor for index, coefficient in expression.terms.items()},
        expression.constant * factor,
        tuple(part._replace(factor=part.factor * factor) for part in expression.extrema),
    )


def add_expressions(first: PiecewiseLinear, *others: PiecewiseLinear) -> PiecewiseLinear:
    """Return the sum of the arguments."""
    terms, constant, extrema = dict(first.terms), first.constant, first.extrema
    for other in others:
        for index, coefficient in other.terms.items():
            terms[index] = terms[index] + coefficient if index in terms else coefficient
        constant = constant + other.constant if other.constant else constant
        extrema += other.extrema
    terms = {index: coefficient for index, coefficient in terms.items() if coefficient}
    return _validate_piece_count(PiecewiseLinear(terms, constant, extrema))


def subtract_expressions(left: PiecewiseLinear, right: PiecewiseLinear) -> PiecewiseLinear:
    """Return `left` − `right`."""
    return add_expressions(left, scale_expression(right, -1))


def require_order(
    lower: PiecewiseLinear, upper: PiecewiseLinear, is_strict: bool = False, label: str = ""
) -> Relation:
    """Return the statement `lower` ≤ `upper`, or `lower` < `upper` if `is_strict`."""
    return Relation(subtract_expressions(lower, upper), is_strict, label)


def require_all(parts: Iterable[Statement], label: str = "") -> Junction:
    """Return the conjunction of `parts`."""
    return Junction(True, tuple(parts), label)


def require_any(parts: Iterable[Statement], label: str = "") -> Junction:
    """Return the disjunction of `parts`."""
    return Junction(False, tuple(parts), label)


def negate_statement(statement: Statement) -> Statement:
    """Return the negation of `statement`, without labels."""
    if isinstance(statement, Relation):
        return Relation(scale_expression(statement.expression, -1), not statement.is_strict)
    return Junction(not statement.is_conjunction, tuple(map(negate_statement, statement.parts)))


def evaluate_expression(expression: PiecewiseLinear, values: Values) -> Fraction | float:
    """Return the value of `expression`, which is exact if `values` are."""
    total: Fraction | float = expression.constant
    for index, coefficient in expression.terms.items():
        total += coefficient * values[index]
    for factor, is_maximum, arguments, _ in expression.extrema:
        select = max if is_maximum else min
        total += factor * select(evaluate_expression(argument, values) for argument in arguments)
    return total


def compute_violation(statement: Statement, values: Values) -> Fraction | float:
    """Return by how much `statement` fails; a negative result means that it holds with a margin."""
    if isinstance(statement, Relation):
        return evaluate_expression(statement.expression, values)
    violations = (compute_violation(part, values) for part in statement.parts)
    if statement.is_conjunction:
        return max(violations, default=-math.inf)
    return min(violations, default=math.inf)


def evaluate_statement(statement: Statement, values: Values) -> bool:
    """Return whether `statement` holds at `values`."""
    if isinstance(statement, Relation):
        value = evaluate_expression(statement.expression, values)
        return value < 0 if statement.is_strict else value <= 0
    combine = all if statement.is_conjunction else any
    return combine(evaluate_statement(part, values) for part in statement.parts)


def _validate_piece_count(expression: PiecewiseLinear) -> PiecewiseLinear:
    if expression.extrema and expression.piece_count > MAX_PIECES:
        raise ProblemError(
            f"min, max and abs expand past the limit of {MAX_PIECES:,} linear pieces"
        )
    return expression
