"""Roots of polynomials as readable expressions."""

from collections.abc import Iterable, Sequence

import sympy
from flint import arb, fmpz_poly

from dynamics.formulas.balls import BallEvaluator, find_real_roots
from verification.exact.primitives import NoClosedFormError

X = sympy.Symbol("x")
# sympy factors the integers in a polynomial while it looks for radicals.
MAX_BITS_FOR_RADICALS = 48
# Python refuses to print an integer of over 4,300 digits.
MAX_BITS = 12_000


def build_algebraic_number(polynomials: Iterable[fmpz_poly], ball: arb) -> sympy.Expr:
    """Return the only root of `polynomials` in `ball`, in radicals if that form is short."""
    matches = [
        (polynomial, index)
        for polynomial in polynomials
        for index, root in enumerate(find_real_roots(polynomial))
        if root.overlaps(ball)
    ]
    if len(matches) != 1:
        raise NoClosedFormError("two roots are too close to tell apart")
    polynomial, index = matches[0]
    if polynomial.height_bits() > MAX_BITS:
        raise NoClosedFormError("the exact answer has numbers of thousands of digits")
    terms = [sympy.Integer(int(coefficient)) for coefficient in polynomial.coeffs()]
    if len(terms) <= 3 or polynomial.height_bits() <= MAX_BITS_FOR_RADICALS:
        by_radicals = find_radical_root(terms, ball, BallEvaluator())
        if by_radicals is not None:
            return by_radicals
    return sympy.CRootOf(sympy.Poly(terms[::-1], X), index)


def find_radical_root(
    terms: Sequence[sympy.Expr], ball: arb, balls: BallEvaluator
) -> sympy.Expr | None:
    """Return the root of Σ terms[n]·xⁿ in `ball`, if square roots or a pure power give it."""
    if len(terms) == 2:
        return -terms[0] / terms[1]
    if len(terms) == 3:
        c, b, a = terms
        root = _extract_square_root(b**2 - 4 * a * c)
        candidates = [(-b + root) / (2 * a), (-b - root) / (2 * a)]
    else:
        polynomial = sympy.Poly(terms[::-1], sympy.Dummy())
        candidates = sympy.roots(polynomial, cubics=False, quartics=_is_constructible(polynomial))
    matches = [c for c in candidates if balls[c].is_finite() and balls[c].overlaps(ball)]
    return matches[0] if len(matches) == 1 else None


def _extract_square_root(square: sympy.Expr) -> sympy.Expr:
    """Return one of the two square roots, with square factors extracted."""
    outside, inside = sympy.S.One, sympy.S.One
    for factor in sympy.Mul.make_args(sympy.factor(square)):
        base, exponent = factor.as_base_exp()
        half = exponent // 2 if exponent.is_Integer else 0
        outside, inside = outside * base**half, inside * base ** (exponent - 2 * half)
    return outside * sympy.sqrt(inside)


def _is_constructible(polynomial: sympy.Poly) -> bool:
    """Return whether it is a rational quartic whose resolvent cubic has a rational root."""
    if polynomial.degree() != 4 or not polynomial.domain.is_ZZ:
        return False
    _, b, c, d, e = polynomial.monic().all_coeffs()
    resolvent = sympy.Poly([1, -c, b * d - 4 * e, 4 * c * e - b**2 * e - d**2], X)
    return not resolvent.is_irreducible
