"""Prove concavity from the exact Hessian, by the signs of the pivots of its LDLᵀ factorisation.

The pivots are rational functions that vanish at most on a set with empty interior. Outside that
set the Hessian is semidefinite, and so by continuity it is semidefinite everywhere.
"""

from contextlib import suppress

import sympy

from dynamics.formulas.functions import NONPOSITIVE, ZERO
from dynamics.formulas.proofs.fractions import DifferentialField, WorkLimitError
from dynamics.formulas.proofs.signs import SignProver
from dynamics.formulas.proofs.singularities import find_singularities
from dynamics.formulas.rational_functions import RationalFunction

LowerTriangle = list[list[RationalFunction]]


def has_concave_hessian(expression: sympy.Expr, prover: SignProver) -> bool:
    """Return whether the Hessian is proved negative semidefinite along the simplex."""
    if find_singularities(expression, prover, order=2):
        return False
    weights = [k for k, symbol in enumerate(prover.symbols) if expression.has(symbol)]
    with suppress(WorkLimitError):
        field = prover.create_field()
        gradient = [
            field.differentiate_ratio(field.convert_expression(expression), i) for i in weights
        ]
        H = [
            [field.differentiate_ratio(gradient[a], j) for j in weights[: a + 1]]
            for a in range(len(weights))
        ]
        with suppress(WorkLimitError):
            if _is_negative_semidefinite(H, field, prover):
                return True
        if len(weights) == len(prover.symbols):
            return _is_negative_semidefinite(_restrict_to_simplex(H, field), field, prover)
    return False


def _restrict_to_simplex(H: LowerTriangle, field: DifferentialField) -> LowerTriangle:
    """Return the lower triangle of H in the directions that move weight from the last arm."""
    *rows, last = H
    shifted = [field.add(entry, last[-1], -1) for entry in last]
    return [
        [field.add(field.add(entry, last[a], -1), shifted[b], -1) for b, entry in enumerate(row)]
        for a, row in enumerate(rows)
    ]


def _is_negative_semidefinite(
    H: LowerTriangle, field: DifferentialField, prover: SignProver
) -> bool:
    while H:
        *H, (*column, pivot) = H
        if pivot.numerator.is_zero():
            if not all(entry.numerator.is_zero() for entry in column):
                return False
            continue
        signs = prover.infer_ratio_signs(field, pivot)
        if signs == ZERO or not signs <= NONPOSITIVE:
            return False
        multipliers = [field.divide(entry, pivot) for entry in column]
        H = [
            [
                field.add(entry, field.multiply(multipliers[a], column[b]), -1)
                for b, entry in enumerate(row)
            ]
            for a, row in enumerate(H)
        ]
    return True
