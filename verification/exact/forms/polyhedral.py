"""Exact forms of a polyhedral game whose inner problems are quadratic programs.

Let M = Σ pᵢaᵢaᵢᵀ/(σᵢ²costᵢ), and let the rows A z ≤ b be active, with violations r = A·truth − b.
The multipliers are λ = (A M⁻¹Aᵀ)⁻¹r, the closest instance is truth − M⁻¹Aᵀλ, and D = λ·r/2. That
value bounds D below if λ ≥ 0, and equals D if the instance also satisfies the other rows.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sympy
from flint import arb, fmpq
from sympy.polys.matrices import DomainMatrix
from sympy.polys.matrices.exceptions import DMNonInvertibleMatrixError

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.formulas.balls import BallEvaluator
from dynamics.models.polyhedral.game import PolyhedralGame
from dynamics.models.polyhedral.records import Row
from verification.certificates.certifying import compute_certified_bracket
from verification.exact.faces import EPSILON, Face, FaceScores, compute_limits
from verification.exact.forms._contract import ExactForms, ExactModel
from verification.exact.primitives import NoClosedFormError, SignCondition, Symbols

# Arms outside the face get this weight when the active rows are found numerically.
INACTIVE_WEIGHT = 1e-9
# Limits on arms times scenarios, for a certificate and for exact scores at one point.
MAX_CERTIFIED_PAIRS, MAX_SCORED_PAIRS = 5_000, 400


class QuadraticProgramModel(ExactModel):
    """Each D is piecewise rational, so only the piece at a given allocation is formed."""

    def __init__(self, p: Symbols, game: PolyhedralGame) -> None:
        super().__init__(p, [])
        rewards, self.game = game.rewards, game
        self.truth = sympy.Matrix(rewards.truth)
        is_linear = rewards.arms is not None
        self.features = sympy.Matrix(rewards.arms) if is_linear else sympy.eye(len(self.truth))
        self.precisions = sympy.Matrix(1 / (rewards.variances * rewards.costs[:, None]))
        self._jacobians: dict[tuple[fmpq, ...], list[list[fmpq]]] = {}

    @cached_property
    def D(self) -> list[sympy.Expr]:
        """The formulas if every scenario is one half-space, and otherwise none."""
        polyhedra = self.game.polyhedra
        if polyhedra.shared_rows or max(map(len, polyhedra.scenario_rows)) > 1:
            return []
        return [self._solve_active_rows(self.p, rows)[0] for rows in polyhedra.scenario_rows]

    def compute_face_scores(self, face: Face, point: BallEvaluator) -> FaceScores:
        """Return the scores for the rows that are active at `point`, and when they remain so."""
        weights, polyhedra = face.get_interior_weights(self.p), self.game.polyhedra
        p = [float(point[w] if w in self.p else w.subs(EPSILON, INACTIVE_WEIGHT)) for w in weights]
        D, J, slacks = [], {}, []
        for x, solution in enumerate(self.game.solve_inner_problems(np.array(p))):
            rows = [*polyhedra.shared_rows, *polyhedra.scenario_rows[x]]
            value, multipliers, shift = self._solve_active_rows(
                weights, [rows[k] for k in solution.rows]
            )
            D.append(value)
            slacks += multipliers
            if x in face.scenarios:
                A, b = self._convert_rows(rows)
                slacks += (b - A * (self.truth + shift)).applyfunc(sympy.factor)
                J[x] = self._compute_divergences(shift)
        signs = [
            SignCondition(slack, ">=")
            for slack in dict.fromkeys(slacks)
            if not slack.is_nonnegative
        ]
        scores = compute_limits(D, [J[x] for x in face.scenarios], signs)
        return scores._replace(
            assumptions=[s for s in scores.assumptions if not s.expression.is_nonnegative]
        )

    def enclose_scores(self, p: list[fmpq], mu: list[fmpq]) -> tuple[list[arb], list[arb]]:
        """Return D(p) and ∇ₚF(p, μ), from closest instances that are verified exactly."""
        try:
            if self.D:
                return super().enclose_scores(p, mu)
            if (key := tuple(p)) not in self._jacobians:
                self._jacobians[key] = self._compute_exact_jacobian(p)
        except NoClosedFormError as error:
            raise ProblemError(f"There are no exact scores, because {error}.") from None
        J = self._jacobians[key]
        D = [sum((w * entry for w, entry in zip(p, row)), arb(0)) for row in J]
        return D, [sum((w * entry for w, entry in zip(mu, column)), arb(0)) for column in zip(*J)]

    def _compute_exact_jacobian(self, p: list[fmpq]) -> list[list[fmpq]]:
        if self.game.n_arms * self.game.n_scenarios > MAX_SCORED_PAIRS:
            raise ProblemError("The game is too large to solve its inner problems exactly.")
        weights, polyhedra = [sympy.Rational(int(w.p), int(w.q)) for w in p], self.game.polyhedra
        J = []
        for x, solution in enumerate(self.game.solve_inner_problems(np.array(weights, float))):
            rows = [*polyhedra.shared_rows, *polyhedra.scenario_rows[x]]
            active_rows = [rows[k] for k in solution.rows]
            _, multipliers, shift = self._solve_active_rows(weights, active_rows)
            A, b = self._convert_rows(rows)
            if min([*multipliers, *(b - A * (self.truth + shift))]) < 0:
                raise ProblemError("Floating point does not determine the active inequalities.")
            J.append([fmpq(entry.p, entry.q) for entry in self._compute_divergences(shift)])
        return J

    def _compute_divergences(self, shift: sympy.Matrix) -> list[sympy.Expr]:
        """Return each arm's KL per cost, from the truth to the truth plus `shift`."""
        moves = (self.features * shift).reshape(*self.precisions.shape).applyfunc(sympy.factor)
        return [
            moves[i, :].applyfunc(lambda move: move**2 / 2).dot(self.precisions[i, :])
            for i in range(len(self.p))
        ]

    def _convert_rows(self, rows: Sequence[Row]) -> tuple[sympy.Matrix, sympy.Matrix]:
        entries = {(k, j): value for k, row in enumerate(rows) for j, value in row.terms}
        A = sympy.Matrix(sympy.SparseMatrix(len(rows), len(self.truth), entries))
        return A, sympy.Matrix([row.bound for row in rows])

    def _solve_active_rows(
        self, weights: Sequence[sympy.Expr], rows: Sequence[Row]
    ) -> tuple[sympy.Expr, list[sympy.Expr], sympy.Matrix]:
        """Return D, the multipliers, and the closest instance minus the truth."""
        A, b = self._convert_rows(rows)
        violations = A * self.truth - b
        diagonal = sympy.diag(*(sympy.diag(*weights) * self.precisions))
        parts = (self.features.T * diagonal * self.features, A.T, violations)
        M, normals, r = (
            m.to_field().to_dense()
            for m in DomainMatrix.unify(*map(DomainMatrix.from_Matrix, parts))
        )
        try:
            directions = M.lu_solve(normals)
            multipliers = (normals.transpose() * directions).lu_solve(r)
        except (DMNonInvertibleMatrixError, ZeroDivisionError):
            raise NoClosedFormError("the features do not determine the closest instance") from None
        value = sympy.factor((r.transpose() * multipliers).to_Matrix()[0] / 2)
        return (
            value,
            [*map(sympy.factor, multipliers.to_Matrix())],
            -(directions * multipliers).to_Matrix(),
        )


class PolyhedralForms(ExactForms):
    """Gaussian and linear rewards make the inner problems quadratic."""

    game: PolyhedralGame

    def build_model(self) -> QuadraticProgramModel:
        """Return the quadratic programs, whose data must be rational numbers."""
        if self.game.rewards.family != "gaussian":
            raise ProblemError(
                f"With {self.game.rewards.family} rewards the inner problem is not quadratic, so "
                "there is no closed form."
            )
        if self.problem.given_values or not (
            self.game.rewards.is_exact and self.game.polyhedra.is_exact
        ):
            raise ProblemError(
                "With answers, structure or costs, derive needs rational numbers and no symbols."
            )
        return QuadraticProgramModel(self.p, self.game)

    def is_enclosure_affordable(self) -> bool:
        """Return whether a certificate takes at most a few seconds."""
        return self.game.n_arms * self.game.n_scenarios <= MAX_CERTIFIED_PAIRS

    def enclose_value(self, p: Array, mu: Array) -> tuple[float, float]:
        """Return the bracket of a certificate, rounded outward."""
        if not self.is_enclosure_affordable():
            raise ProblemError("The game is too large for that; `certify` gives exact bounds.")
        lower, upper = compute_certified_bracket(self.game)
        return math.nextafter(float(lower), -math.inf), math.nextafter(float(upper), math.inf)

    def require_formulas(self) -> None:
        """Raise `ProblemError` unless the inner problems are quadratic."""
        self.build_model()


FORMS = PolyhedralForms
