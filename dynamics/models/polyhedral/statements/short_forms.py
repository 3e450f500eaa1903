"""The functions that a statement may call. To add one, write it here and list it in `FUNCTIONS`."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from dynamics.errors import ProblemError
from dynamics.models.polyhedral.statements.claims import (
    AnswerSet,
    list_answers,
    list_largest,
    list_rankings,
)
from dynamics.models.polyhedral.statements.logic import (
    PiecewiseLinear,
    Statement,
    add_expressions,
    create_extremum,
    negate_statement,
    require_all,
    require_any,
    require_order,
    scale_expression,
    subtract_expressions,
)

MAX_UNIMODAL_LENGTH = 500


class Operand(NamedTuple):
    """An expression, with its name in labels."""

    expression: PiecewiseLinear
    label: str


Operands = Sequence[Operand]


class ShortForm(NamedTuple):
    """A function of statements."""

    build: Callable[..., Any]
    parameters: tuple[str, ...]
    """The kind of each argument: "list", "expression" or "statement". "list?" is optional, and
    "..." joins all arguments into one list."""
    example: str


def _get_expressions(operands: Operands) -> list[PiecewiseLinear]:
    return [operand.expression for operand in operands]


def _get_labels(operands: Operands) -> list[str]:
    return [operand.label for operand in operands]


def _build_extremum(is_maximum: bool, operands: Operands) -> PiecewiseLinear:
    return create_extremum(is_maximum, _get_expressions(operands))


def _build_absolute_value(value: PiecewiseLinear) -> PiecewiseLinear:
    return create_extremum(True, [value, scale_expression(value, -1)])


def _build_sum(operands: Operands) -> PiecewiseLinear:
    return add_expressions(*_get_expressions(operands))


def _build_mean(operands: Operands) -> PiecewiseLinear:
    return scale_expression(_build_sum(operands), Fraction(1, len(operands)))


def _require_bounds(operands: Operands, low: PiecewiseLinear, high: PiecewiseLinear) -> Statement:
    return require_all(
        require_order(*pair)
        for value in _get_expressions(operands)
        for pair in ((low, value), (value, high))
    )


def _list_rises(operands: Operands) -> list[Statement]:
    return [require_order(*pair) for pair in pairwise(_get_expressions(operands))]


def _require_increasing(operands: Operands) -> Statement:
    return require_all(_list_rises(operands), "increasing")


def _require_decreasing(operands: Operands) -> Statement:
    return require_all(_list_rises(operands[::-1]), "decreasing")


def _require_monotone(operands: Operands) -> Statement:
    return require_any([_require_increasing(operands), _require_decreasing(operands)])


def _require_unimodal(operands: Operands) -> Statement:
    if len(operands) > MAX_UNIMODAL_LENGTH:
        raise ProblemError(f"unimodal is limited to {MAX_UNIMODAL_LENGTH} values")
    rises, falls = _list_rises(operands), _list_rises(operands[::-1])[::-1]
    return require_any(
        require_all(rises[:mode] + falls[mode:], f"the mode is {operand.label}")
        for mode, operand in enumerate(operands)
    )


def _list_slopes(operands: Operands, positions: Operands | None) -> list[PiecewiseLinear]:
    """Return the slopes between neighbours, in the order of `positions`; by default 1 apart."""
    points = list(map(Fraction, range(len(operands))))
    if positions is not None:
        points = [point.constant for point in _get_expressions(positions) if point.is_constant]
        if not len(set(points)) == len(positions) == len(operands):
            raise ProblemError(f"The positions must be {len(operands)} distinct numbers")
    graph = sorted(zip(points, _get_expressions(operands)), key=lambda pair: pair[0])
    return [
        scale_expression(subtract_expressions(right, left), 1 / (end - start))
        for (start, left), (end, right) in pairwise(graph)
    ]


def _require_lipschitz(
    operands: Operands, limit: PiecewiseLinear, positions: Operands | None = None
) -> Statement:
    slopes = [Operand(slope, "") for slope in _list_slopes(operands, positions)]
    return _require_bounds(slopes, scale_expression(limit, -1), limit)


def _require_curvature(
    sign: int, operands: Operands, positions: Operands | None = None
) -> Statement:
    slopes = _list_slopes(operands, positions)[::sign]
    return require_all(require_order(*pair) for pair in pairwise(slopes))


def _list_argmax(operands: Operands) -> AnswerSet:
    return list_largest(_get_expressions(operands), _get_labels(operands))


def _list_argmin(operands: Operands) -> AnswerSet:
    negated = [scale_expression(value, -1) for value in _get_expressions(operands)]
    return list_largest(negated, _get_labels(operands))


def _list_rankings(operands: Operands) -> AnswerSet:
    return list_rankings(_get_expressions(operands), _get_labels(operands))


def _list_truth_values(statement: Statement) -> AnswerSet:
    return list_answers([negate_statement(statement), statement], ["yes", "no"])


def _list_best_feasible(
    objectives: Operands, constraints: Operands, limit: PiecewiseLinear
) -> AnswerSet:
    if len(objectives) != len(constraints):
        raise ProblemError("best_feasible needs as many constraints as objectives")
    labels, values = _get_labels(objectives), _get_expressions(objectives)
    feasible = [require_order(value, limit) for value in _get_expressions(constraints)]
    contradictions = [
        require_any(
            negate_statement(feasible[i])._replace(label=f"{labels[i]} is infeasible")
            if i == j
            else require_all(
                [feasible[j], require_order(values[i], values[j], is_strict=True)],
                f"{labels[j]} is feasible and beats {labels[i]}",
            )
            for j in range(len(values))
        )
        for i in range(len(values))
    ]
    return list_answers([*contradictions, require_any(feasible)], [*labels, "none is feasible"])


FUNCTIONS = {
    # Expressions.
    "abs": ShortForm(_build_absolute_value, ("expression",), "abs(m1 - m2)"),
    "min": ShortForm(partial(_build_extremum, False), ("...",), "min(m1, m2)"),
    "max": ShortForm(partial(_build_extremum, True), ("...",), "max(m1, m2)"),
    "sum": ShortForm(_build_sum, ("...",), "sum(m1..m3)"),
    "mean": ShortForm(_build_mean, ("...",), "mean(m1..m3)"),
    # Statements.
    "bounded": ShortForm(_require_bounds, ("list", "expression", "expression"), "bounded(m, 0, 1)"),
    "increasing": ShortForm(_require_increasing, ("...",), "increasing(m)"),
    "decreasing": ShortForm(_require_decreasing, ("...",), "decreasing(m)"),
    "monotone": ShortForm(_require_monotone, ("...",), "monotone(m)"),
    "unimodal": ShortForm(_require_unimodal, ("...",), "unimodal(m)"),
    "lipschitz": ShortForm(_require_lipschitz, ("list", "expression", "list?"), "lipschitz(m, 1)"),
    "convex": ShortForm(partial(_require_curvature, 1), ("list", "list?"), "convex(m)"),
    "concave": ShortForm(partial(_require_curvature, -1), ("list", "list?"), "concave(m)"),
    # Sets of answers.
    "argmax": ShortForm(_list_argmax, ("...",), "argmax(m1 + m2, m3 + m4)"),
    "argmin": ShortForm(_list_argmin, ("...",), "argmin(m)"),
    "ranking": ShortForm(_list_rankings, ("...",), "ranking(m)"),
    "whether": ShortForm(_list_truth_values, ("statement",), "whether(min(m) < 0)"),
    "best_feasible": ShortForm(
        _list_best_feasible, ("list", "list", "expression"), "best_feasible(m_1, m_2, 0.5)"
    ),
}
