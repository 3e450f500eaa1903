"""List where a formula may be undefined or not smooth. An empty list is a proof."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy

from dynamics.formulas.domain import get_condition
from dynamics.formulas.functions import ANY, NONNEGATIVE, POSITIVE, SMOOTH_FUNCTIONS, Signs
from dynamics.formulas.proofs.signs import SignProver


class SingularityCandidate(NamedTuple):
    """A switch, root, logarithm or divisor that is not proved smooth on the simplex."""

    guard: sympy.Expr
    """The expression whose zeros, or negative values, may be singular."""
    is_switch: bool
    """True for abs, min and max; False for a root, a logarithm or a divisor."""
    defined_signs: Signs = ANY
    """The signs of `guard` at which the formula is defined."""


def find_singularities(
    expression: sympy.Expr, prover: SignProver, order: int
) -> list[SingularityCandidate]:
    """Return the candidates that may prevent `order` (0, 1 or 2) continuous derivatives."""
    return list(dict.fromkeys(_walk_expression(expression, prover, order)))


def _walk_expression(
    expression: sympy.Expr, prover: SignProver, order: int
) -> Iterator[SingularityCandidate]:
    if expression.is_number or expression.is_Symbol:
        return
    parts = expression.args
    if order == 1 and (arguments := _match_smooth_switch(expression)) is not None:
        parts = arguments
    elif expression.func is sympy.Abs and order:
        yield SingularityCandidate(parts[0], True)
    elif expression.func in (sympy.Min, sympy.Max) and order:
        yield from _list_branch_differences(expression.func, parts)
    elif _may_be_singular(expression, prover, order):
        yield SingularityCandidate(parts[0], False, get_condition(expression).signs)
    for part in parts:
        yield from _walk_expression(part, prover, order)


def _list_branch_differences(
    switch: type[sympy.Expr], branches: tuple[sympy.Expr, ...]
) -> Iterator[SingularityCandidate]:
    """Bisect `branches`: wherever the active branch changes, two halves are equal."""
    if len(branches) > 1:
        left, right = branches[: len(branches) // 2], branches[len(branches) // 2 :]
        yield SingularityCandidate(
            switch(*left, evaluate=False) - switch(*right, evaluate=False), True
        )
        yield from _list_branch_differences(switch, left)
        yield from _list_branch_differences(switch, right)


def _may_be_singular(expression: sympy.Expr, prover: SignProver, order: int) -> bool:
    if function := SMOOTH_FUNCTIONS.get(expression.func):
        return function.domain != ANY and prover.infer_signs(expression.args[0]) != function.domain
    if not expression.is_Pow or (expression.exp.is_Integer and expression.exp > 0):
        return False
    signs = prover.infer_signs(expression.base)
    if expression.exp.is_Integer:
        return 0 in signs
    is_smooth_at_zero = (
        expression.exp.is_number and prover.infer_signs(expression.exp - order) == POSITIVE
    )
    return not signs <= (NONNEGATIVE if is_smooth_at_zero else POSITIVE)


def _match_smooth_switch(expression: sympy.Expr) -> tuple[sympy.Expr, ...] | None:
    """Return the arguments of |u|ᵃ or max(u, 0)ᵃ with a > 1, or uⁿ·|u|: each is C¹ if u is."""
    if expression.is_Pow and expression.exp.is_Rational and expression.exp > 1:
        base = expression.base
        is_clipped = len(base.args) == 2 and sympy.S.Zero in base.args
        if base.func is sympy.Abs or (is_clipped and base.func is sympy.Max):
            return base.args
        if is_clipped and base.func is sympy.Min and expression.exp.is_Integer:
            return base.args
    if expression.is_Mul:
        integer_power_bases = {
            f.base if f.is_Pow and f.exp.is_Integer and f.exp > 0 else f for f in expression.args
        }
        for factor in expression.args:
            if factor.func is sympy.Abs and {factor.args[0], -factor.args[0]} & integer_power_bases:
                return tuple(other for other in expression.args if other != factor)
    return None
