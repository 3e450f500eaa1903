"""Infer the signs that an expression can take inside the simplex, wherever it is defined."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, reduce
from operator import mul

import sympy
from flint import fmpq, fmpq_mpoly

from dynamics.errors import ProblemError
from dynamics.formulas.balls import enclose_constant
from dynamics.formulas.call_limit import CallLimitExceeded, limit_calls
from dynamics.formulas.functions import (
    ANY,
    FUNCTIONS,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    SMOOTH_FUNCTIONS,
    ZERO,
    Signs,
    SmoothFunction,
)
from dynamics.formulas.operations import build_power
from dynamics.formulas.proofs.fractions import (
    MAX_TERMS,
    MAX_WORK,
    DifferentialField,
    WorkLimitError,
)
from dynamics.formulas.rational_functions import RationalFunction, is_root

_RULES: dict[type, Callable[[int, int], int]] = {sympy.Mul: mul, sympy.Min: min, sympy.Max: max}
_MAX_POLYA_ROUNDS = 100
_WORK_PER_TERM = 10
_MAX_COMPARED_BRANCHES = 8
_MAX_FACTOR_CALLS = 400_000


def combine_signs(operation: Callable[[int, int], int], parts: Iterable[Signs]) -> Signs:
    """Return every result of reducing one sign from each of `parts` with `operation`."""
    return reduce(
        lambda left, right: frozenset(operation(a, b) for a in left for b in right), parts
    )


def _add_signs(parts: Iterable[Signs]) -> Signs:
    terms = list(parts)
    if all(term <= NONNEGATIVE for term in terms):
        return combine_signs(max, terms)
    return combine_signs(min, terms) if all(term <= NONPOSITIVE for term in terms) else ANY


def _infer_term_signs(
    powers: Sequence[int], coefficient: fmpq, variables: dict[int, Signs]
) -> Signs:
    factors = [_raise_signs(signs, powers[k]) for k, signs in variables.items() if powers[k]]
    return combine_signs(mul, [POSITIVE if coefficient > 0 else NEGATIVE, *factors])


def _raise_signs(signs: Signs, exponent: int) -> Signs:
    return signs if exponent % 2 else frozenset(map(abs, signs))


def _takes_both_signs(polynomial: fmpq_mpoly) -> bool:
    """Test a few positive points, to skip the search for a certificate that cannot exist."""
    n = polynomial.context().nvars()
    points = ([fmpq(8) ** (pow(k + 2, trial, 11) % 3) for k in range(n)] for trial in range(8))
    return len({polynomial(*point) > 0 for point in points}) > 1


def is_affine(expression: sympy.Expr) -> bool:
    """Return whether `expression` is, as written, an affine function of its symbols."""
    if expression.is_Add:
        return all(map(is_affine, expression.args))
    if expression.is_Mul:
        varying = [factor for factor in expression.args if not factor.is_number]
        return len(varying) <= 1 and all(map(is_affine, varying))
    return bool(expression.is_Symbol or expression.is_number)


class SignProver:
    """Sign inference on the open simplex on which the positive `symbols` sum to 1.

    `infer_signs(expression)` returns a superset of the signs that the expression takes.
    `prune_branches(expression)` removes the branches that are never taken. Both are memoised.
    """

    def __init__(self, symbols: Sequence[sympy.Symbol]) -> None:
        self.symbols = symbols
        self.fields: list[DifferentialField] = []
        self.infer_signs = cache(self._infer_uncached)
        self.prune_branches = cache(self._prune_uncached)

    def create_field(self) -> DifferentialField:
        """Create a `DifferentialField`. One limit applies to the total work of all of them."""
        if sum(field.work for field in self.fields) > 2 * MAX_WORK:
            raise WorkLimitError
        self.fields.append(
            DifferentialField(self.symbols, lambda part: self.infer_signs(part) == POSITIVE)
        )
        return self.fields[-1]

    def _infer_uncached(self, expression: sympy.Expr) -> Signs:
        if expression.is_number:
            value = enclose_constant(expression)
            possible = {1: not value <= 0, 0: value.contains(0), -1: not value >= 0}
            return frozenset(sign for sign in possible if possible[sign])
        if expression.is_Symbol:
            return POSITIVE
        if (function := SMOOTH_FUNCTIONS.get(expression.func)) and function.build_same_sign:
            return self.infer_signs(function.build_same_sign(expression.args[0]))
        if expression.is_Add:
            return self._infer_sum_signs(expression)
        parts = [self.infer_signs(part) for part in expression.args]
        if expression.is_Pow and expression.exp.is_Integer:
            return _raise_signs(parts[0], expression.exp.p)
        if expression.is_Pow or expression.func is sympy.Abs:  # Roots of negatives are undefined.
            return frozenset(map(abs, parts[0]))
        return combine_signs(_RULES[expression.func], parts) if expression.func in _RULES else ANY

    def _infer_sum_signs(self, total: sympy.Expr) -> Signs:
        signs = _add_signs(map(self.infer_signs, total.args))
        if len(signs) > 1 and is_affine(total) and len(self.symbols) ** 2 < MAX_TERMS:
            vertices = ({s: sympy.Integer(s == t) for s in self.symbols} for t in self.symbols)
            return _add_signs(self.infer_signs(total.xreplace(vertex)) for vertex in vertices)
        if len(signs) > 1:
            with suppress(ProblemError):
                signs &= self._infer_shifted_signs(total)
        if len(signs) > 1:
            with suppress(WorkLimitError):
                field = self.create_field()
                signs &= self.infer_ratio_signs(field, field.convert_expression(total))
        return signs

    def _infer_shifted_signs(self, total: sympy.Expr) -> Signs:
        """Return the signs of c·(f(u) − threshold), by inverting a monotone f."""
        constant, rest = total.as_independent(*self.symbols, as_Add=True)
        factor, function = rest.as_independent(*self.symbols, as_Add=False)
        threshold, signs = -constant / factor, ANY
        is_positive = self.infer_signs(threshold) == POSITIVE
        is_power = function.is_Pow and function.exp.is_number
        if function.func in SMOOTH_FUNCTIONS:
            signs = self._compare_function(
                SMOOTH_FUNCTIONS[function.func], function.args[0], threshold
            )
        elif is_power and is_positive and self.infer_signs(function.base) == POSITIVE:
            excess = function.base - build_power(threshold, 1 / function.exp)
            signs = combine_signs(mul, [self.infer_signs(excess), self.infer_signs(function.exp)])
        return combine_signs(mul, [self.infer_signs(factor), signs])

    def _compare_function(self, f: SmoothFunction, u: sympy.Expr, value: sympy.Expr) -> Signs:
        """Return the signs of f(u) − value, for a constant `value`."""
        is_in_image = True
        for end, side in zip(f.image, (1, -1)):
            if abs(end) != sympy.oo:
                signs = self.infer_signs(side * (value - end))
                if signs <= NONPOSITIVE:
                    return frozenset({side})
                is_in_image &= signs == POSITIVE
        if is_in_image and f.monotonicity and f.build_inverse:
            return self.infer_signs(f.monotonicity * (u - f.build_inverse(value)))
        return ANY

    def infer_ratio_signs(self, field: DifferentialField, ratio: RationalFunction) -> Signs:
        """Return the possible signs of a rational function, from those of its factors."""
        if ratio.numerator.is_zero():
            return ZERO
        parts = []
        for polynomial in ratio:
            if len(signs := self._infer_by_coefficients(field, polynomial)) == 1:
                parts.append(signs)
                continue
            constant, factors = polynomial.factor()
            parts.append(POSITIVE if constant > 0 else NEGATIVE)
            for factor, count in factors:
                signs = self._infer_by_polya(field, factor, _MAX_POLYA_ROUNDS if count % 2 else 0)
                parts.append(_raise_signs(signs, count))
        return combine_signs(mul, parts)

    def _infer_by_polya(
        self, field: DifferentialField, polynomial: fmpq_mpoly, rounds: int
    ) -> Signs:
        """Multiply by Σp, which is 1, until the coefficients have one sign (Pólya's theorem)."""
        if len(signs := self._infer_by_coefficients(field, polynomial)) == 1:
            return signs
        n = field.weight_count
        total, degrees = sum(field.context.gens()[:n]), defaultdict[int, dict](dict)
        for powers, coefficient in polynomial.terms():
            degrees[sum(powers[:n])][powers] = coefficient
        homogeneous = field.context.constant(0)
        for degree in range(min(degrees), max(degrees) + 1):
            homogeneous = field.multiply_polynomials(homogeneous, total) + field.context.from_dict(
                degrees[degree]
            )
        if _takes_both_signs(homogeneous):
            return signs
        for _ in range(rounds + 1):
            if (certified := self._infer_by_coefficients(field, homogeneous)) != ANY:
                return signs & certified
            if len(homogeneous) > MAX_TERMS:
                break
            homogeneous = field.multiply_polynomials(homogeneous, total)
        return signs

    def _infer_by_coefficients(self, field: DifferentialField, polynomial: fmpq_mpoly) -> Signs:
        used = [k for k, degree in enumerate(polynomial.degrees()) if degree > 0]
        variables = {k: self.infer_signs(field.variables[k]) for k in used}
        unproved = {k: signs for k, signs in variables.items() if signs != POSITIVE}
        field.charge_work(_WORK_PER_TERM * len(polynomial) * (1 + 10 * len(unproved)))
        if unproved:
            terms = {_infer_term_signs(powers, c, unproved) for powers, c in polynomial.terms()}
            return _add_signs({ZERO} | terms)
        return _add_signs({ZERO} | {POSITIVE if c > 0 else NEGATIVE for c in polynomial.coeffs()})

    def _prune_uncached(self, expression: sympy.Expr) -> sympy.Expr:
        """Remove the branches of abs, min and max that are never taken.

        The square root of an expanded square becomes an abs.
        """
        if expression.is_number or expression.is_Symbol:
            return expression
        parts = [self.prune_branches(part) for part in expression.args]
        if is_root(expression) and (square := self._factor_square(parts[0])) is not None:
            return self.prune_branches(build_power(square, expression.exp))
        if expression.func is sympy.Abs:
            signs = self.infer_signs(parts[0])
            if signs <= NONNEGATIVE or signs <= NONPOSITIVE:
                return parts[0] if signs <= NONNEGATIVE else -parts[0]
        elif expression.func in (sympy.Min, sympy.Max):
            dominated_signs = NONNEGATIVE if expression.func is sympy.Min else NONPOSITIVE
            for k in reversed(range(len(parts) if len(parts) <= _MAX_COMPARED_BRANCHES else 0)):
                if any(
                    self.infer_signs(parts[k] - other) <= dominated_signs
                    for other in parts[:k] + parts[k + 1 :]
                ):
                    del parts[k]
        elif parts == list(expression.args):
            return expression
        elif expression.is_Pow:
            return build_power(*parts)
        else:
            return FUNCTIONS.get(expression.func.__name__, expression.func)(*parts)
        return expression.func(*parts, evaluate=False)

    def _factor_square(self, total: sympy.Expr) -> sympy.Expr | None:
        """Factor a sum that may vanish, if one of its factors is the square of a sum."""
        if not total.is_Add or self.infer_signs(total) == POSITIVE:
            return None
        with suppress(CallLimitExceeded), limit_calls(_MAX_FACTOR_CALLS):
            factored = sympy.factor(total)
            if any(base.is_Add and n == 2 for base, n in factored.as_powers_dict().items()):
                return factored
        return None
