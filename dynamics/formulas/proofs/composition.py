"""Prove concavity by composition rules, with the exact Hessian for parts that no rule covers.

The parameter `curvature` is the property to prove: `CONCAVE` (1) or `CONVEX` (−1). In the
docstrings, partᵉ is `part ** exponent`. A result of False means only that no proof was found.
"""

from functools import cache
from itertools import permutations

import sympy

from dynamics.formulas.functions import (
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    SMOOTH_FUNCTIONS,
)
from dynamics.formulas.proofs.hessian import has_concave_hessian
from dynamics.formulas.proofs.signs import SignProver, is_affine
from dynamics.formulas.proofs.singularities import find_singularities

CONCAVE, CONVEX = 1, -1


def prove_concave(expression: sympy.Expr, prover: SignProver) -> str | None:
    """Return the name of the method that proves `expression` concave, or None."""
    if find_singularities(expression, prover, order=0):
        return None
    if _CurvatureProver(prover, use_hessian=False).has_curvature(expression, CONCAVE):
        return "composition rules"
    if _CurvatureProver(prover, use_hessian=True).has_curvature(expression, CONCAVE):
        return "the exact Hessian"
    return None


def _split_power(part: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Return the base and the exponent, also of |u|³, which sympy writes as u²·|u|."""
    if part.is_Mul and len(part.args) == 2:
        for power, magnitude in permutations(part.args):
            if power.is_Pow and power.exp.is_even and magnitude == abs(power.base):
                return magnitude, power.exp + 1
    return part.args if part.is_Pow else (part, sympy.S.One)


class _CurvatureProver:
    def __init__(self, prover: SignProver, use_hessian: bool) -> None:
        self.prover, self.infer_signs, self.use_hessian = prover, prover.infer_signs, use_hessian
        self.has_curvature = cache(self._prove_curvature)

    def _prove_curvature(self, part: sympy.Expr, curvature: int) -> bool:
        if is_affine(part):
            return True
        factor, rest = part.as_independent(*self.prover.symbols, as_Add=False)
        if factor != 1:
            return self._prove_scaled(rest, factor, curvature)
        return self._prove_by_rule(part, curvature) or self._prove_by_hessian(part, curvature)

    def _prove_scaled(self, part: sympy.Expr, factor: sympy.Expr, curvature: int) -> bool:
        return all(
            self.has_curvature(part, curvature * sign) for sign in self.infer_signs(factor) if sign
        )

    def _prove_by_hessian(self, part: sympy.Expr, curvature: int) -> bool:
        return self.use_hessian and has_concave_hessian(curvature * part, self.prover)

    def _prove_by_rule(self, part: sympy.Expr, curvature: int) -> bool:
        inner = part.args[0]
        if part.is_Add:
            unproved = [term for term in part.args if not self.has_curvature(term, curvature)]
            is_partial_sum = 1 < len(unproved) < len(part.args)
            return not unproved or (
                is_partial_sum and self._prove_by_hessian(sympy.Add(*unproved), curvature)
            )
        if part.func is (sympy.Min if curvature == CONCAVE else sympy.Max):
            return all(self.has_curvature(branch, curvature) for branch in part.args)
        if part.func is sympy.log:
            return self._prove_log_curvature(inner, curvature)
        if function := SMOOTH_FUNCTIONS.get(part.func):
            region = function.concave_on if curvature == CONCAVE else function.convex_on
            if not (region and self.infer_signs(inner) <= region):
                return False
            slope = function.monotonicity
            return self.has_curvature(inner, slope * curvature) if slope else is_affine(inner)
        if curvature == CONCAVE:
            return self._is_power_mean(part, sympy.S.One)
        if part.func is sympy.Abs:
            return is_affine(inner)
        return self._is_convex_power(part, sympy.S.One) or self._prove_log_curvature(part, CONVEX)

    def _exceeds_bound(self, value: sympy.Expr, bound: int) -> bool:
        return bool(value.is_number) and self.infer_signs(value - bound) == POSITIVE

    def _is_convex_power(self, part: sympy.Expr, exponent: sympy.Expr) -> bool:
        """Return whether `part` ≥ 0 and partᵉ is a power or a norm of convex functions."""
        constant, rest = part.as_independent(*self.prover.symbols, as_Add=False)
        if self.infer_signs(constant) != POSITIVE or not self._exceeds_bound(exponent, 0):
            return False
        if rest.is_Add and self.infer_signs(exponent - 1) == NEGATIVE:
            return all(self._is_convex_power(term, exponent) for term in rest.args)
        base, order = _split_power(rest)
        if order == 1 or not order.is_number:
            return rest == 1
        if self.infer_signs(order * exponent - 1) <= NONNEGATIVE:
            return self._has_convex_magnitude(base, is_even=bool(order.is_even))
        return self._is_convex_power(base, order * exponent)

    def _has_convex_magnitude(self, base: sympy.Expr, is_even: bool) -> bool:
        """Return whether |base| is convex, and may stand for the base under a power."""
        if self.infer_signs(base) <= NONNEGATIVE:
            return self.has_curvature(base, CONVEX)
        is_negated_convex = self.infer_signs(base) <= NONPOSITIVE and self.has_curvature(
            base, CONCAVE
        )
        return is_even and (is_negated_convex or is_affine(base))

    def _prove_log_curvature(self, part: sympy.Expr, curvature: int) -> bool:
        """Return whether `part` is positive and its logarithm has `curvature`."""
        if self.infer_signs(part) != POSITIVE:
            return False
        if part.is_number:
            return True
        base, exponent = part.as_base_exp()
        if base.is_number:
            return self.infer_signs(base) == POSITIVE and self._prove_scaled(
                exponent, sympy.log(base), curvature
            )
        if part.is_Pow and exponent.is_number:
            subgoals = [(base, curvature * sign) for sign in self.infer_signs(exponent) if sign]
        else:
            is_separable = part.is_Mul or (part.is_Add and curvature == CONVEX)
            subgoals = [(inner, curvature) for inner in part.args if is_separable]
        if subgoals and all(self._prove_log_curvature(*subgoal) for subgoal in subgoals):
            return True
        return curvature == CONCAVE and (
            self._is_log_concave_tail(part) or self.has_curvature(part, CONCAVE)
        )

    def _is_log_concave_tail(self, part: sympy.Expr) -> bool:
        """Return whether `part` is c + k·f(u), a log-concave tail of f less a constant ≥ 0."""
        constant, rest = part.as_independent(*self.prover.symbols, as_Add=True)
        factor, call = rest.as_independent(*self.prover.symbols, as_Add=False)
        function = SMOOTH_FUNCTIONS.get(call.func)
        if not (function and function.has_log_concave_tails):
            return False
        infima = (self.infer_signs(constant + factor * end) for end in function.image)
        return any(signs <= NONPOSITIVE for signs in infima) and self._prove_scaled(
            call.args[0], function.monotonicity * factor, CONCAVE
        )

    def _is_concave_power(self, part: sympy.Expr, exponent: sympy.Expr) -> bool:
        """Return whether `part` is nonnegative and partᵉ is concave."""
        if not self.infer_signs(part) <= (
            NONNEGATIVE if self._exceeds_bound(exponent, 0) else POSITIVE
        ):
            return False
        if part.is_number or self._is_power_mean(part, exponent):
            return True
        root = self._exceeds_bound(exponent, 0) and self.infer_signs(exponent - 1) <= NONPOSITIVE
        return root and self.has_curvature(part, CONCAVE)

    def _is_power_mean(self, part: sympy.Expr, exponent: sympy.Expr) -> bool:
        """Return whether partᵉ is a concave power mean of concave functions."""
        if part.is_Pow and part.exp.is_number:
            return self._is_concave_power(part.base, part.exp * exponent)
        if part.is_Mul:
            return self._is_geometric_mean(part, exponent)
        if part.is_Add and (
            self.infer_signs(exponent) == NEGATIVE or self._exceeds_bound(exponent, 1)
        ):
            return all(self._is_concave_power(term, exponent) for term in part.args)
        return False

    def _is_geometric_mean(self, product: sympy.Expr, exponent: sympy.Expr) -> bool:
        constant, rest = product.as_independent(*self.prover.symbols, as_Add=False)
        if self.infer_signs(constant) != POSITIVE:
            return False
        if not rest.is_Mul:
            return self._is_concave_power(rest, exponent)
        powers = [(base, order * exponent) for base, order in rest.as_powers_dict().items()]
        if not all(order.is_Rational for _, order in powers):
            return False
        if sum(abs(order) for _, order in powers) <= 1:
            return all(self._is_concave_power(base, sympy.sign(order)) for base, order in powers)
        # sympy spreads √(ab/c) over its factors, so regroup those of equal exponent.
        groups = sympy.sift(powers, lambda power: abs(power[1]))
        bases = [sympy.Mul(*(b ** sympy.sign(n) for b, n in group)) for group in groups.values()]
        return (
            sum(groups) <= 1
            and bases != [rest]
            and all(self.infer_signs(base) == POSITIVE for base, _ in powers)
            and all(self.has_curvature(base, CONCAVE) for base in bases)
        )
