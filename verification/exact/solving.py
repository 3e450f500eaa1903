"""The exact solution of a system of equations, near an approximate solution."""

from collections.abc import Sequence
from functools import cached_property

import sympy

from dynamics.formulas.balls import BallEvaluator
from verification.exact.elimination import UNVERIFIED, certify_chain, triangulate_system
from verification.exact.polynomials import (
    Polynomial,
    PolynomialRing,
    compute_norm,
    get_degree,
    get_variables,
    list_coefficients,
    list_irreducible_factors,
)
from verification.exact.primitives import NoClosedFormError, SignCondition
from verification.exact.roots import build_algebraic_number, find_radical_root
from verification.exact.simplification import simplify_expression
from verification.exact.transcendental import convert_to_algebraic


class ExactSolution:
    """A solution of `equations`. Construction proves that `balls` contain it.

    `requested` lists the expressions whose closed forms will be needed, and `parameters` holds the
    values of the symbolic parameters.
    """

    def __init__(
        self,
        equations: Sequence[sympy.Expr],
        unknowns: Sequence[sympy.Symbol],
        approximation: BallEvaluator,
        parameters: BallEvaluator,
        requested: Sequence[sympy.Expr],
    ) -> None:
        rewritten = convert_to_algebraic(equations, set(unknowns), approximation)
        self._result, self._parameters, self._rewritten = sympy.Dummy(), parameters, rewritten
        self.ring = ring = PolynomialRing([self._result, *unknowns, *rewritten, *requested])
        polynomials = [*map(ring.compute_numerator, rewritten), *ring.definitions.values()]
        solved_for = {*map(ring.generators.index, unknowns), *ring.definitions}
        self.chain = triangulate_system(ring, polynomials, solved_for, approximation)
        self.balls = certify_chain(ring, self.chain, approximation, parameters)
        self._roots = [ring.generators[k] for k in ring.definitions]
        is_defined = all(self.balls[e].is_finite() for e in (*equations, *rewritten, *requested))
        if not (is_defined and all(self.balls[root] > 0 for root in self._roots)):
            raise NoClosedFormError(UNVERIFIED)

    def compute_closed_form(self, expression: sympy.Expr) -> sympy.Expr:
        """Return the exact value of `expression`, checked against its ball."""
        relation = self._find_relation(expression)
        if relation is not None:
            form = simplify_expression(
                build_algebraic_number(list_irreducible_factors(relation), self.balls[expression])
            )
        else:
            form = self.substitute_solution(expression)
        value = BallEvaluator(self._parameters)[form]  # Not finite if an unknown is left in it.
        if not (value.is_finite() and value.overlaps(self.balls[expression])):
            raise NoClosedFormError(UNVERIFIED)
        return form

    def substitute_solution(self, expression: sympy.Expr) -> sympy.Expr:
        """Return `expression` with the closed forms of the unknowns substituted."""
        return simplify_expression(expression.xreplace(self.forms))

    def list_branch_conditions(self) -> list[SignCondition]:
        """Return the conditions lost in elimination: roots are positive, and logarithms real."""
        logarithms = sympy.Tuple(*self._rewritten).atoms(sympy.log)
        real = [
            SignCondition(self.substitute_solution(log.args[0]), ">")
            for log in sympy.ordered(logarithms)
        ]
        return [*(SignCondition(self.forms[root], ">=") for root in self._roots), *real]

    def _find_relation(self, expression: sympy.Expr) -> Polynomial | None:
        """Return a polynomial with rational coefficients that has `expression` as a root."""
        if expression.free_symbols & self._parameters.keys() or self._is_explicit:
            return None
        numerator, denominator = self.ring.convert_expression(expression)
        relation = compute_norm(
            self.ring.get_variable(self._result) * denominator - numerator, self.chain
        )
        return relation if get_variables(relation) == {0} else None

    @cached_property
    def _is_explicit(self) -> bool:
        """Whether the solution is rational in higher roots of numbers, which is a shorter form."""
        degrees = [(self.ring.generators[k], get_degree(link, k)) for k, link in self.chain]
        roots = [(generator, n) for generator, n in degrees if n > 1]
        return all(root.is_number for root, _ in roots) and any(n > 2 for _, n in roots)

    @cached_property
    def forms(self) -> dict[sympy.Expr, sympy.Expr]:
        """The closed form of each variable of the chain, by back substitution."""
        forms: dict[sympy.Expr, sympy.Expr] = {}
        for k, link in reversed(self.chain):
            ball = self.balls[self.ring.generators[k]]
            if get_variables(link) == {k}:
                root = build_algebraic_number(list_irreducible_factors(link), ball)
            else:
                terms = [self.ring.build_expression(c, forms) for c in list_coefficients(link, k)]
                root = find_radical_root(terms, ball, self.balls)
            if root is None:
                raise NoClosedFormError(
                    f"it needs a root of a polynomial of degree {len(terms) - 1} "
                    "whose coefficients are not rational numbers"
                )
            forms[self.ring.generators[k]] = simplify_expression(root)
        return forms
