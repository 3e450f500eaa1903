"""Prove that the kinks of several abs, min and max cancel, as they do in a Huber loss."""

from contextlib import suppress
from itertools import product

import sympy

from dynamics.formulas.call_limit import CallLimitExceeded, limit_calls
from dynamics.formulas.proofs.signs import is_affine

_MAX_GUARDS = 6
_MAX_CALLS = 1_000_000


def prove_kinks_cancel(D: sympy.Expr) -> bool:
    """Return whether a D that is C¹ except at its switches is proved C¹ across them too.

    Each switch must choose between two branches by the sign of an affine guard. The pieces on both
    sides of that hyperplane agree on it, so only their slopes across it can differ.
    """
    # For each guard, the branch of each switch where the guard is negative and where positive.
    groups: dict[sympy.Expr, tuple[dict, dict]] = {}
    for switch in D.atoms(sympy.Abs, sympy.Min, sympy.Max):
        if switch.is_number:
            continue
        branches = switch.args if switch.args[1:] else (switch.args[0], -switch.args[0])
        guard = branches[0] - branches[1]
        if len(branches) > 2 or guard.is_number or not is_affine(guard):
            return False
        slope = guard.diff(_get_pivot(guard))
        if not (slope.is_positive or slope.is_negative):
            return False
        if (switch.func is sympy.Min) != slope.is_positive:
            branches = branches[::-1]
        for side, branch in zip(groups.setdefault((guard / slope).expand(), ({}, {})), branches):
            side[switch] = branch
    if len(groups) <= _MAX_GUARDS:
        with suppress(CallLimitExceeded), limit_calls(_MAX_CALLS):
            return all(_is_slope_continuous(D, guard, groups) for guard in groups)
    return False


def _get_pivot(guard: sympy.Expr) -> sympy.Symbol:
    return min(guard.free_symbols, key=str)


def _is_slope_continuous(
    D: sympy.Expr, guard: sympy.Expr, groups: dict[sympy.Expr, tuple[dict, dict]]
) -> bool:
    pivot = _get_pivot(guard)
    for choices in product(*(sides for other, sides in groups.items() if other != guard)):
        others = {switch: branch for side in choices for switch, branch in side.items()}
        below, above = (D.xreplace(others | side) for side in groups[guard])
        # A branch may hold further switches, which one substitution does not replace.
        if any(piece.has(sympy.Abs, sympy.Min, sympy.Max) for piece in (below, above)):
            return False
        if (above - below).diff(pivot).xreplace({pivot: pivot - guard}).expand() != 0:
            return False
    return True
