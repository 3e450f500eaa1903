"""Triangular form for polynomial equations, on the branch through an approximate solution.

This is Wu's method of characteristic sets, except that wherever a polynomial factors, only the
factor that vanishes at the approximate solution is followed. That choice is a guess, and the
proof does not use it: `certify_chain` shows that the result has a zero that solves the equations.
"""

from collections.abc import Sequence

from flint import arb, arb_poly, ctx

from dynamics.formulas.balls import BallEvaluator, may_vanish
from verification.exact.polynomials import (
    Polynomial,
    PolynomialRing,
    compute_pseudo_remainder,
    get_degree,
    get_leading_coefficient,
    get_variables,
    list_coefficients,
    reduce_by_last_link,
)
from verification.exact.primitives import NoClosedFormError
from verification.exact.transcendental import TRANSCENDENTAL

Chain = list[tuple[int, Polynomial]]
"""Each variable with its polynomial, in which only the later variables of the chain also occur."""

UNVERIFIED = "the solution of the conditions could not be verified exactly"


def triangulate_system(
    ring: PolynomialRing,
    equations: Sequence[Polynomial],
    unknowns: set[int],
    approximation: BallEvaluator,
) -> Chain:
    """Return a chain that reduces every equation to 0, so that its zeros solve them all."""
    chain: Chain = []
    residuals = list(equations)
    for _ in range(4):
        chain = _eliminate_variables(
            ring, [*residuals, *(link for _, link in chain)], unknowns, approximation
        )
        residuals = [
            residual for equation in equations if (residual := _reduce_by_chain(equation, chain))
        ]
        if not residuals:
            return chain
    raise NoClosedFormError(UNVERIFIED)


def certify_chain(
    ring: PolynomialRing, chain: Chain, approximation: BallEvaluator, parameters: BallEvaluator
) -> BallEvaluator:
    """Return balls that contain a zero of `chain` at which no leading coefficient vanishes."""
    values = dict(parameters)
    for k, link in reversed(chain):
        balls, generator = BallEvaluator(values), ring.generators[k]
        terms = [ring.evaluate_ball(term, balls) for term in list_coefficients(link, k)]
        if not all(term.is_finite() for term in terms):
            raise NoClosedFormError(TRANSCENDENTAL)
        values[generator] = _enclose_root(arb_poly(terms), approximation[generator])
        if not (abs(terms[-1]) > 0 and values[generator].overlaps(approximation[generator])):
            raise NoClosedFormError(UNVERIFIED)
    return BallEvaluator(values)


def _enclose_root(polynomial: arb_poly, x: arb) -> arb:
    slope = polynomial.derivative()
    for _ in range(4):
        x = (x.mid() - polynomial(x.mid()) / slope(x.mid())).mid()
    radius = (4 * abs(polynomial(x) / slope(x)) + abs(x) / 2 ** (ctx.prec - 64)).upper()
    if not polynomial(x - radius) * polynomial(x + radius) < 0:
        raise NoClosedFormError(UNVERIFIED)
    return x + arb(0, radius)


def _reduce_by_chain(polynomial: Polynomial, chain: Chain) -> Polynomial:
    for k, link in chain:
        polynomial = compute_pseudo_remainder(reduce_by_last_link(polynomial, chain), link, k)
    return polynomial


def _eliminate_variables(
    ring: PolynomialRing,
    equations: list[Polynomial],
    unknowns: set[int],
    approximation: BallEvaluator,
) -> Chain:
    pending = [
        _find_vanishing_factor(ring, equation, approximation) for equation in equations if equation
    ]
    chain: Chain = []
    while pending:
        k = _select_variable(ring, pending, unknowns)
        while True:
            pending.sort(key=lambda f: (get_degree(f, k) == 0, get_degree(f, k), len(f)))
            pivot, *others = pending
            if not get_degree(pivot, k):
                break
            lead = get_leading_coefficient(pivot, k)
            if may_vanish(ring.evaluate_ball(lead, approximation)):
                new_polynomials = [lead, pivot - lead * ring.context.gen(k) ** get_degree(pivot, k)]
                pending = others
            elif others and get_degree(others[0], k):
                new_polynomials = [
                    compute_pseudo_remainder(f, pivot, k) for f in others if get_degree(f, k)
                ]
                pending = [pivot, *(f for f in others if not get_degree(f, k))]
            else:
                chain.append((k, pivot))
                pending = others
                break
            pending += [
                _find_vanishing_factor(ring, f, approximation) for f in new_polynomials if f
            ]
    return chain


def _select_variable(ring: PolynomialRing, pending: list[Polynomial], unknowns: set[int]) -> int:
    """Return a variable of low degree. A function's argument must be solved before its value."""
    present = set().union(*map(get_variables, pending))
    functions = [ring.generators[k] for k in present - unknowns]

    def estimate_cost(k: int) -> tuple[int, ...]:
        involved = sorted((get_degree(f, k), len(f)) for f in pending if get_degree(f, k))
        (lowest, terms), others = involved[0], involved[1:]
        growth = sum(size * terms**n for n, size in others)
        return any(f.has(ring.generators[k]) for f in functions), lowest, growth, k

    if not present & unknowns:
        raise NoClosedFormError(UNVERIFIED)
    return min(present & unknowns, key=estimate_cost)


def _find_vanishing_factor(
    ring: PolynomialRing, polynomial: Polynomial, approximation: BallEvaluator
) -> Polynomial:
    for factor in sorted((factor for factor, _ in polynomial.factor()[1]), key=len):
        if may_vanish(ring.evaluate_ball(factor, approximation)):
            return factor
    raise NoClosedFormError(UNVERIFIED)
