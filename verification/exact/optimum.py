"""The equilibrium of a small game, solved exactly from its optimality conditions.

If every D is concave, (p, μ) is an equilibrium exactly when the arms that p uses have the largest
gradient and the scenarios that μ uses have the least D. On the right face the ties among these are
equations, and the rest are inequalities to be checked.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import sympy
from flint import arb

from dynamics.arrays import Array
from dynamics.formulas.balls import BallEvaluator, may_vanish
from verification.exact.faces import Face, FaceScores, generate_likely_faces
from verification.exact.forms import ExactModel
from verification.exact.primitives import (
    NoClosedFormError,
    SignCondition,
    Symbols,
    find_nearby_fraction,
    generate_domain_conditions,
)
from verification.exact.refinement import find_free_unknown, refine_solution
from verification.exact.regions import reduce_conditions
from verification.exact.solving import ExactSolution

# Weights this close are first tried as equal, which keeps a symmetric answer symmetric and short.
EQUAL_WEIGHT_TOLERANCE = 1e-7
# How far a free weight may be moved to make it a simple fraction, the largest first.
ROUNDING_TOLERANCES = (0.2, 1e-3, 1e-8)
# Relative changes of the free weights with which a second optimum is sought, and on what support.
SHIFTS, MAX_SUPPORT_TO_SHIFT = (1e-3, -1e-3), 10


class OptimumSearch(NamedTuple):
    """A model, its numerical equilibrium, and the parameter values at which that was found."""

    model: ExactModel
    mu: Symbols
    homogeneous: bool
    p_approximate: Array
    mu_approximate: Array
    parameters: BallEvaluator

    @property
    def approximate_point(self) -> BallEvaluator:
        """The numerical equilibrium and the parameters, as an interior point."""
        values = zip((*self.model.p, *self.mu), (*self.p_approximate, *self.mu_approximate))
        return BallEvaluator(
            {**self.parameters, **{x: arb(max(value, 1e-30)) for x, value in values}}
        )


class OptimalitySystem(NamedTuple):
    """The conditions on a face, in unknowns that are proportional to the weights."""

    p: list[sympy.Expr]
    mu: list[sympy.Expr]
    D: list[sympy.Expr]
    g: list[sympy.Expr]
    value: sympy.Expr
    equations: list[sympy.Expr]
    signs: list[SignCondition]


class Optimum(NamedTuple):
    """A verified solution of the optimality conditions on a face."""

    face: Face
    system: OptimalitySystem
    solution: ExactSolution

    def compute_closed_forms(self, expressions: Sequence[sympy.Expr]) -> list[sympy.Expr]:
        """Return the exact value of each expression at the solution."""
        compute = cache(self.solution.compute_closed_form)
        return [compute(expression) for expression in expressions]

    def compute_conditions(self, answers: Sequence[sympy.Expr]) -> list[sympy.Basic]:
        """Return the conditions on the symbolic parameters under which `answers` are valid."""
        system, solution = self.system, self.solution
        signs = [*system.signs, *generate_domain_conditions([*system.D, *system.g])]
        open_signs = [sign for sign in signs if not may_vanish(solution.balls[sign.expression])]
        solved = [
            SignCondition(solution.substitute_solution(s.expression), s.relation)
            for s in open_signs
        ]
        domain = generate_domain_conditions([*answers, *solution.forms.values()])
        return reduce_conditions([*solved, *solution.list_branch_conditions(), *domain])


def find_exact_optimum(search: OptimumSearch) -> Optimum:
    """Try each likely face until the conditions on one are solved and verified."""
    failures = []
    for face in generate_likely_faces(search.p_approximate, search.mu_approximate):
        try:
            scores = search.model.compute_face_scores(face, search.approximate_point)
        except NoClosedFormError as failure:
            failures.append(failure)
            continue
        for equality_tolerance, rounding in product(
            (EQUAL_WEIGHT_TOLERANCE, 0.0), ROUNDING_TOLERANCES
        ):
            try:
                system, approximation, unknowns = _locate_solution(
                    search, face, scores, equality_tolerance, rounding
                )
            except NoClosedFormError as failure:
                failures.append(failure)
            else:
                return Optimum(
                    face, system, _solve_system(system, unknowns, approximation, search.parameters)
                )
    raise failures[0]


def has_second_optimum(search: OptimumSearch, optimum: Optimum) -> bool:
    """Return True if another optimal allocation is proved to exist, and False if none is found."""
    face, first = optimum.face, [optimum.solution.balls[weight] for weight in optimum.system.p]
    if search.model.has_equivalent_allocation([i for i, weight in enumerate(first) if weight > 0]):
        return True
    if len(face.arms) > MAX_SUPPORT_TO_SHIFT or search.parameters:
        return False
    for shift in SHIFTS:
        with suppress(NoClosedFormError):
            scores = search.model.compute_face_scores(face, search.approximate_point)
            system, approximation, unknowns = _locate_solution(
                search, face, scores, 0.0, abs(shift) / 10, shift
            )
            balls = _solve_system(system, unknowns, approximation, search.parameters).balls
            if not all(x.overlaps(balls[weight]) for x, weight in zip(first, system.p)):
                return True
    return False


def _locate_solution(
    search: OptimumSearch,
    face: Face,
    scores: FaceScores,
    equality_tolerance: float,
    rounding: float,
    shift: float = 0.0,
) -> tuple[OptimalitySystem, BallEvaluator, list[sympy.Symbol]]:
    """Return a system, its isolated approximate solution and its unknowns, if it is feasible."""
    estimate = search.approximate_point
    arms, scenarios = [search.model.p[i] for i in face.arms], [search.mu[x] for x in face.scenarios]
    p_names, p_start = _assign_unknowns(
        arms, estimate, equality_tolerance, is_scaled=search.homogeneous
    )
    mu_names, mu_start = _assign_unknowns(scenarios, estimate, equality_tolerance, is_scaled=True)
    names, point = p_names | mu_names, p_start | mu_start
    while True:
        system = _build_system(search, face, scores, names)
        approximation = refine_solution(system.equations, point, search.parameters)
        point = {x: approximation[x].mid() for x in point}
        if (free := find_free_unknown(system.equations, point, search.parameters)) is None:
            break
        fraction = find_nearby_fraction(point[free] * (1 + shift), rounding * point.pop(free))
        names = {x: name.xreplace({free: fraction}) for x, name in names.items()}
    if shift and len(point) == len(p_start | mu_start):
        raise NoClosedFormError("the optimality conditions leave no weight free")
    for sign in system.signs:
        value = approximation[sign.expression]
        if not (sign.is_certain(value) or (sign.relation == ">=" and may_vanish(value))):
            raise NoClosedFormError(
                "no face near the numerical optimum passes the test of optimality"
            )
    return system, approximation, list(point)


def _assign_unknowns(
    weights: Sequence[sympy.Symbol],
    point: BallEvaluator,
    equality_tolerance: float,
    is_scaled: bool,
) -> tuple[dict[sympy.Symbol, sympy.Expr], dict[sympy.Expr, arb]]:
    """Return the expression for each weight, and initial values. Scaling sets the largest to 1."""
    ranked = sorted(weights, key=lambda x: -point[x])
    unit = point[ranked[0]] if is_scaled else arb(1)
    names = {ranked[0]: sympy.S.One if is_scaled else ranked[0]}
    for previous, x in pairwise(ranked):
        names[x] = (
            names[previous] if point[previous] - point[x] < equality_tolerance * point[x] else x
        )
    return names, {x: (point[x] / unit).mid() for x in weights if names[x] == x}


def _build_system(
    search: OptimumSearch, face: Face, scores: FaceScores, names: dict[sympy.Symbol, sympy.Expr]
) -> OptimalitySystem:
    p, mu = ([names.get(x, sympy.S.Zero) for x in side] for side in (search.model.p, search.mu))
    D = [score.xreplace(names) for score in scores.D]
    g = [slope.xreplace(names) for slope in compute_face_gradient(face, scores, search.mu)]
    min_score = min((D[x] for x in face.scenarios), key=sympy.count_ops)
    max_slope = min((g[i] for i in face.arms), key=sympy.count_ops)
    equalities = [D[x] - min_score for x in face.scenarios] + [max_slope - g[i] for i in face.arms]
    slacks = [score - min_score for x, score in enumerate(D) if x not in face.scenarios]
    slacks += [max_slope - slope for i, slope in enumerate(g) if i not in face.arms]
    signs = [SignCondition(slack, ">=") for slack in (*slacks, *names.values())]
    signs += [SignCondition(s.expression.xreplace(names), s.relation) for s in scores.assumptions]
    total = sum(p) if search.homogeneous else 1
    return OptimalitySystem(
        p=[weight / total for weight in p],
        mu=[weight / sum(mu) for weight in mu],
        D=[score / total for score in D],
        g=[slope / sum(mu) for slope in g],
        value=min_score / total,
        equations=list(dict.fromkeys([*equalities, sum(p) - total])),
        signs=signs + search.model.assumptions,
    )


def compute_face_gradient(face: Face, scores: FaceScores, mu: Symbols) -> list[sympy.Expr]:
    """Return ∇ₚF on `face`, in terms of the symbols `mu`."""
    weights = [mu[x] for x in face.scenarios]
    return [sum(w * slope for w, slope in zip(weights, column)) for column in zip(*scores.J)]


def _solve_system(
    system: OptimalitySystem,
    unknowns: list[sympy.Symbol],
    approximation: BallEvaluator,
    parameters: BallEvaluator,
) -> ExactSolution:
    """Solve `system`. An inequality that appears tight is added, and proved, as an equation."""
    tight = [sign.expression for sign in system.signs if may_vanish(approximation[sign.expression])]
    requested = [*system.p, *system.mu, *system.D, *system.g]
    solution = ExactSolution(
        [*system.equations, *tight], unknowns, approximation, parameters, requested
    )
    for sign in system.signs:
        if sign.expression not in tight and not sign.is_certain(solution.balls[sign.expression]):
            raise NoClosedFormError(
                "an inequality of the optimality conditions could not be proved"
            )
    return solution
