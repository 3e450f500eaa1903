"""The stages of a derivation. Each yields fields of the result as soon as it has verified them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any

import numpy as np
import sympy

from dynamics import solve
from dynamics.errors import ProblemError
from dynamics.formulas.balls import BallEvaluator, enclose_constant
from dynamics.formulas.precision import use_precision
from dynamics.problems import build
from verification.exact.derivation import Dominance
from verification.exact.faces import Face, generate_likely_faces
from verification.exact.forms import ExactForms, create_exact_forms
from verification.exact.optimum import (
    OptimumSearch,
    compute_face_gradient,
    find_exact_optimum,
    has_second_optimum,
)
from verification.exact.path import derive_path
from verification.exact.primitives import PRECISION_BITS, NoClosedFormError, Strategies
from verification.exact.regions import are_conditions_satisfied
from verification.exact.simplification import simplify_under_conditions
from verification.hypotheses import audit

# Formulas and scores are derived only up to this number of arms and of scenarios.
MAX_READABLE_SIZE = 5
MAX_PATH_ARMS = 3
# A parameter's given value may be a special case, such as a tie, so the search runs near it.
# Each relative offset is tried in turn, until the regime found contains the given value.
PARAMETER_OFFSETS = (1e-4, -1e-4, 1e-8, -1e-8, 1e-12, -1e-12, 0.0)

NOT_CONCAVE = "D is not concave, so the optimality conditions prove nothing"
KINK_ADVICE = "; D has a kink, so if it is a minimum, list its branches as separate scenarios"

Update = dict[str, Any]


def generate_updates(
    problem: Mapping[str, Any], symbolic: list[str], strategies: Strategies
) -> Iterator[Update]:
    """Yield fields of a `Derivation`, the most important first, since a timeout may interrupt.

    `strategies` is a numerical equilibrium. The caller sets the precision to `PRECISION_BITS`.
    """
    forms = create_exact_forms(build(problem), symbolic)
    sizes = forms.game.n_arms, forms.game.n_scenarios
    try:
        if direct := forms.solve_directly(*strategies):
            update = {"reason": "", "equations": build_equations(forms, *direct[1:])}
            if sum(sizes) > 2 * MAX_READABLE_SIZE:
                update |= {"D_at_optimum": [], "gradient_at_optimum": []}
            yield direct.fields | update
        else:
            yield from _derive_equilibrium(forms, strategies)
    except NoClosedFormError as failure:
        yield {"reason": str(failure)}
    if max(sizes) <= MAX_READABLE_SIZE:
        yield from _derive_formulas(forms)


def stream_updates(*request: Any) -> Iterator[Update]:
    """Run `generate_updates` in a child process, where no thread waits for the precision lock."""
    with use_precision(PRECISION_BITS):
        yield from generate_updates(*request)


def build_equations(
    forms: ExactForms, face: Face, D: Sequence[sympy.Expr], g: Sequence[sympy.Expr]
) -> list[sympy.Basic]:
    """Return the optimality conditions on `face`, for the scores `D` and the gradient `g`."""
    sides = [
        (sympy.Add(*(forms.p[i] for i in face.arms)), 1),
        (sympy.Add(*(forms.mu[x] for x in face.scenarios)), 1),
    ]
    sides += [(D[x], forms.problem.create_unknown("F")) for x in face.scenarios]
    sides += [(g[i], forms.problem.create_unknown("g")) for i in face.arms]
    return [sympy.Eq(left, right, evaluate=False) for left, right in sides]


def _derive_equilibrium(forms: ExactForms, strategies: Strategies) -> Iterator[Update]:
    """Derive the first regime that contains the given values of the symbolic parameters."""
    failures: list[NoClosedFormError] = []
    verdicts: dict[str, str] = {}
    for search in _generate_searches(forms, strategies):
        if not verdicts:
            with suppress(NoClosedFormError):
                face = next(generate_likely_faces(search.p_approximate, search.mu_approximate))
                yield {"equations": _expand_equations(forms, search, face)}
            verdicts = {check.name: check.verdict for check in audit(forms.game).checks}
        if verdicts["concavity"] == "refuted":
            raise NoClosedFormError(NOT_CONCAVE)
        try:
            yield from _derive_regime(forms, search, verdicts)
            return
        except NoClosedFormError as failure:
            failures.append(failure)
    raise failures[0]


def _derive_regime(
    forms: ExactForms, search: OptimumSearch, verdicts: Mapping[str, str]
) -> Iterator[Update]:
    try:
        optimum = find_exact_optimum(search)
    except NoClosedFormError as failure:
        has_kink = verdicts["smoothness"] == "refuted"
        raise NoClosedFormError(f"{failure}{KINK_ADVICE * has_kink}") from None
    system, given, n_arms = optimum.system, forms.problem.given_values, forms.game.n_arms
    answers = optimum.compute_closed_forms([system.value, *system.p, *system.mu])
    conditions = optimum.compute_conditions(answers) if given else []
    if not are_conditions_satisfied(conditions, given):
        raise NoClosedFormError("no formula was found that holds at the parameters' given values")
    is_concave = forms.game.concave or (verdicts["concavity"] == "proved" and not given)
    yield _split_answers(answers, n_arms) | {
        "reason": "",
        "conditions": conditions,
        "conditional": not is_concave,
        "equations": _expand_equations(forms, search, optimum.face),
    }
    simplified = [simplify_under_conditions(x, conditions, search.parameters) for x in answers]
    if simplified != answers:
        conditions = optimum.compute_conditions([*answers, *simplified]) if given else []
        if are_conditions_satisfied(conditions, given):
            yield _split_answers(simplified, n_arms) | {"conditions": conditions}
    if has_second_optimum(search, optimum):
        yield {"unique": False}
    if len(answers) <= 1 + 2 * MAX_READABLE_SIZE and not sympy.Tuple(*answers).has(sympy.CRootOf):
        with suppress(NoClosedFormError):
            yield {
                "D_at_optimum": optimum.compute_closed_forms(system.D),
                "gradient_at_optimum": optimum.compute_closed_forms(system.g),
            }


def _generate_searches(forms: ExactForms, strategies: Strategies) -> Iterator[OptimumSearch]:
    """Yield searches at points that approach the parameters' given values, then at those values."""
    given = forms.problem.given_values
    factors = np.random.default_rng(0).uniform(0.5, 1, len(given))
    for offset in PARAMETER_OFFSETS if given else (0.0,):
        game, values = forms.game, given
        try:
            if offset:
                values = {
                    x: sympy.Rational(str(float(value + offset * factor * (abs(value) or 1))))
                    for (x, value), factor in zip(given.items(), factors)
                }
                game = build(game.problem, {x.name: value for x, value in values.items()})
            model = create_exact_forms(game, [x.name for x in values]).build_model()
        except ProblemError:
            if offset:
                continue
            raise
        estimate = forms.estimate_strategies(values)
        if offset and not estimate:
            solution = solve(game)
            estimate = solution.p, solution.mu
        balls = BallEvaluator({symbol: enclose_constant(value) for symbol, value in values.items()})
        p, mu = estimate or strategies
        yield OptimumSearch(model, forms.mu, forms.game.homogeneous, p, mu, balls)


def _split_answers(answers: list[sympy.Expr], n_arms: int) -> Update:
    value, *weights = answers
    return {"value": value, "p": weights[:n_arms], "mu": weights[n_arms:]}


def _expand_equations(forms: ExactForms, search: OptimumSearch, face: Face) -> list[sympy.Basic]:
    scores = search.model.compute_face_scores(face, search.approximate_point)
    return build_equations(forms, face, scores.D, compute_face_gradient(face, scores, search.mu))


def _derive_formulas(forms: ExactForms) -> Iterator[Update]:
    """Derive D, then its gradients and order, then the path if one scenario is always hardest."""
    model, problem = forms.build_model(), forms.problem
    p, D = model.p, model.D
    yield {"D": D}
    if not all(score.is_rational_function(*p) for score in D):
        return
    pairs = [Dominance(x, y, sympy.factor(D[y] - D[x])) for x, y in permutations(range(len(D)), 2)]
    order = [pair for pair in pairs if _assume_real(pair.excess).is_nonnegative]
    gradients = [[sympy.factor(score.diff(weight)) for weight in p] for score in D]
    yield {"gradients": gradients, "order": order}
    easier_counts = [sum(pair.harder == x for pair in order) for x in range(len(D))]
    if len(p) <= MAX_PATH_ARMS and not problem.given_values and len(D) - 1 in easier_counts:
        start = problem.read_start("p", len(p)), problem.read_start("mu", len(D))
        with suppress(NoClosedFormError):
            yield {"path": derive_path(p, D, easier_counts.index(len(D) - 1), *start)}


def _assume_real(expression: sympy.Expr) -> sympy.Expr:
    parameters = [x for x in expression.free_symbols if not x.is_real]
    return expression.xreplace({x: sympy.Dummy(real=True) for x in parameters})
