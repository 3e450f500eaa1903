"""The domain of a formula as it was typed.

sympy reduces exp(log(u)) to u and u/u to 1, which are defined at more points. The parser therefore
records the condition that each logarithm, root and division puts on its argument.
"""

from collections.abc import Iterable
from typing import NamedTuple

import sympy

from dynamics.formulas.functions import ANY, NONNEGATIVE, NONZERO, POSITIVE, SMOOTH_FUNCTIONS, Signs


class Condition(NamedTuple):
    """A formula is defined only where `argument` has one of the `signs`."""

    argument: sympy.Expr
    signs: Signs


def get_base_signs(exponent: sympy.Expr) -> Signs:
    """Return the signs of a base for which its power to `exponent` is a real number."""
    if exponent.is_Integer:
        return NONZERO if exponent < 0 else ANY
    return NONNEGATIVE if exponent.is_number and exponent.is_positive else POSITIVE


def get_condition(operation: sympy.Expr) -> Condition:
    """Return the condition that one power or smooth function puts on its argument."""
    if operation.is_Pow:
        return Condition(operation.base, get_base_signs(operation.exp))
    return Condition(operation.args[0], SMOOTH_FUNCTIONS[operation.func].domain)


def find_lost_conditions(
    typed: Iterable[Condition], expression: sympy.Expr
) -> tuple[Condition, ...]:
    """Return the `typed` conditions that can fail and that `expression` no longer implies."""
    retained = set(map(get_condition, expression.atoms(sympy.Pow, *SMOOTH_FUNCTIONS)))
    return tuple(
        c for c in dict.fromkeys(typed) if c not in retained and not _is_always_satisfied(c)
    )


def _is_always_satisfied(condition: Condition) -> bool:
    argument, signs = condition
    if signs == ANY or argument.is_number or (1 in signs and argument.is_positive):
        return True
    return signs == NONNEGATIVE and bool(argument.is_nonnegative)
