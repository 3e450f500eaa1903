"""The scores on a face of the two simplices, and guesses at the face that holds the optimum."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb

from dynamics.arrays import Array
from dynamics.formulas.balls import BallEvaluator
from verification.exact.primitives import (
    NoClosedFormError,
    SignCondition,
    Symbols,
    find_nearby_fraction,
)
from verification.exact.simplification import collect_logs

# Weights below which a numerical solution may mean 0, the likeliest first.
SUPPORT_THRESHOLDS = (1e-9, 1e-5, 1e-13, 1e-2, 0.0)
EPSILON = sympy.Dummy(positive=True)


class Face(NamedTuple):
    """The arms and scenarios that have positive weight."""

    arms: tuple[int, ...]
    scenarios: tuple[int, ...]
    approach: tuple[sympy.Expr, ...]
    """The proportions in which the other arms' weights go to 0."""

    def get_interior_weights(self, p: Symbols) -> list[sympy.Expr]:
        """Return `p` with a multiple of `EPSILON` for each arm that is not on the face."""
        return [x if i in self.arms else EPSILON * self.approach[i] for i, x in enumerate(p)]


class FaceScores(NamedTuple):
    """D and its gradients on a face, which are valid under `assumptions`."""

    D: list[sympy.Expr]
    J: list[list[sympy.Expr]]
    """The gradient of D for each scenario of the face."""
    assumptions: list[SignCondition]


def generate_likely_faces(p: Array, mu: Array) -> Iterator[Face]:
    """Yield the faces that may contain the equilibrium near (p, mu), the most likely first."""
    supports = [
        list(
            dict.fromkeys(
                tuple(np.flatnonzero(w > threshold * w.max()).tolist())
                for threshold in SUPPORT_THRESHOLDS
            )
        )
        for w in (p, mu)
    ]
    for arms, scenarios in product(*supports):
        yield Face(arms, scenarios, (sympy.S.One,) * len(p))
        inactive_weights = np.delete(p, arms)
        if len(inactive_weights) > 1 and inactive_weights.min() > 0:
            approach = (find_nearby_fraction(w, w / 1000) for w in p / inactive_weights.max())
            yield Face(arms, scenarios, tuple(approach))


def compute_formula_limits(
    p: Symbols, formulas: Sequence[sympy.Expr], face: Face, point: BallEvaluator
) -> FaceScores:
    """Return the scores on `face` of the smooth pieces of `formulas` that are active at `point`."""
    assumptions: list[SignCondition] = []
    pieces = [
        _select_smooth_piece(D, point, assumptions, x in face.scenarios)
        for x, D in enumerate(formulas)
    ]
    weights = dict(zip(p, face.get_interior_weights(p)))
    return compute_limits(
        [piece.xreplace(weights) for piece in pieces],
        [
            [_differentiate_divergence(pieces[x], arm).xreplace(weights) for arm in p]
            for x in face.scenarios
        ],
        [SignCondition(sign.expression.xreplace(weights), sign.relation) for sign in assumptions],
    )


def compute_limits(
    D: list[sympy.Expr], J: list[list[sympy.Expr]], assumptions: list[SignCondition]
) -> FaceScores:
    """Return the limits as `EPSILON` tends to 0, since D may be nonsmooth on a face.

    A limit of gradients of a concave function is a supergradient, which proves optimality too.
    """
    return FaceScores(
        [_compute_limit(score) for score in D],
        [[_compute_limit(slope) for slope in row] for row in J],
        [SignCondition(_compute_limit(sign.expression), sign.relation) for sign in assumptions],
    )


def _differentiate_divergence(D: sympy.Expr, arm: sympy.Symbol) -> sympy.Expr:
    slope = D.diff(arm)
    if slope.has(sympy.log):
        return collect_logs(slope)
    return slope if D.is_Add else sympy.factor(slope)


def _compute_limit(expression: sympy.Expr) -> sympy.Expr:
    value = expression.xreplace({EPSILON: sympy.S.Zero})
    if value.has(sympy.nan, sympy.zoo):
        value = sympy.factor(expression).xreplace({EPSILON: sympy.S.Zero})
    if value.has(sympy.nan):
        value = sympy.limit(expression, EPSILON, 0)
    if value.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.Limit):
        raise NoClosedFormError("D or its gradient has no finite limit at the optimum")
    return value


def _select_smooth_piece(
    D: sympy.Expr, point: BallEvaluator, assumptions: list[SignCondition], is_binding: bool
) -> sympy.Expr:
    """Return the piece of `D` active at `point`, and append its conditions to `assumptions`."""

    def select_largest(branches: Sequence[sympy.Expr]) -> sympy.Expr:
        *others, maximum = sorted(branches, key=lambda branch: arb.mid(point[branch]))
        assumptions.extend(
            SignCondition(maximum - other, ">" if is_binding else ">=") for other in others
        )
        return maximum

    def rebuild_expression(part: sympy.Expr) -> sympy.Expr:
        if not part.has(sympy.Min, sympy.Max, sympy.Abs, sympy.Piecewise):
            return part
        if isinstance(part, sympy.Piecewise):
            return _select_case(part, point, assumptions)
        inner = [rebuild_expression(argument) for argument in part.args]
        if isinstance(part, sympy.Min):
            return -select_largest([-branch for branch in inner])
        if isinstance(part, (sympy.Max, sympy.Abs)):
            return select_largest(inner if len(inner) > 1 else [inner[0], -inner[0]])
        return part.func(*inner)

    return rebuild_expression(D)


def _select_case(
    cases: sympy.Piecewise, point: BallEvaluator, assumptions: list[SignCondition]
) -> sympy.Expr:
    """Return the case active at `point`. Adjacent cases must meet with equal gradients."""
    for value, condition in cases.args[:-1]:
        slack = condition.gts - condition.lts
        is_satisfied = not point[slack] < 0
        assumptions.append(SignCondition(slack if is_satisfied else -slack, ">="))
        if is_satisfied:
            return value
    return cases.args[-1].expr
