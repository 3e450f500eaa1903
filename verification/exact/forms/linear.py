"""Exact forms of a linear bandit: D = Δ²/(2 yᵀM⁻¹y), where M = Σ pᵢaᵢaᵢᵀ/σᵢ².

Arm i has features aᵢ and variance σᵢ². A scenario is a half-space with normal y and margin Δ.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import sympy
from flint import arb, arb_mat, fmpq
from sympy.polys.matrices import DomainMatrix

from dynamics.errors import ProblemError
from dynamics.formulas.balls import BallEvaluator, enclose_constant
from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.models.linear.game import LinearGame
from verification.exact.enclosure import compute_dot
from verification.exact.faces import Face, FaceScores, compute_limits
from verification.exact.forms._contract import ComparisonForms, ExactModel
from verification.exact.primitives import SignCondition, Symbols
from verification.exact.simplex import has_nonzero_direction, to_rational_rows

# The enclosure needs no formulas here, so the limits are above the default.
MAX_ENCLOSURE_PAIRS, MAX_ENCLOSURE_FEATURES = 50_000, 10_000


@dataclass(eq=False)
class HalfSpaceModel(ExactModel):
    """The scenarios as half-spaces. `arms` and `normals` are rows of independent features."""

    p: Symbols
    arms: sympy.Matrix
    variances: Sequence[sympy.Expr]
    normals: sympy.Matrix
    margins: Sequence[sympy.Expr]
    assumptions: list[SignCondition]

    @cached_property
    def D(self) -> list[sympy.Expr]:
        """The formula of each scenario, which is expensive and so built on first use."""
        return self._compute_scores(self.p, ())[0]

    def compute_face_scores(self, face: Face, point: BallEvaluator) -> FaceScores:
        """Return the scores from the face's own weights, without the general formulas."""
        weights = face.get_interior_weights(self.p)
        if self.arms[list(face.arms), :].rank() == self.arms.cols:
            weights = [x if i in face.arms else sympy.S.Zero for i, x in enumerate(self.p)]
        return compute_limits(*self._compute_scores(weights, face.scenarios), [])

    def enclose_scores(self, p: list[fmpq], mu: list[fmpq]) -> tuple[list[arb], list[arb]]:
        """Return Dₓ = Δₓ/(2 yₓ·zₓ) and g, from ∂Dₓ/∂pᵢ = 2Dₓ²(aᵢ·zₓ)²/σᵢ² and zₓ = M⁻¹yₓ/Δₓ."""
        arms, normals = self._scaled_balls
        weighted = arb_mat([[weight * entry for entry in arm] for weight, arm in zip(p, arms)])
        z = (arb_mat(arms).transpose() * weighted).solve(arb_mat(normals).transpose())
        D = [1 / (2 * compute_dot(y, column)) for y, column in zip(normals, z.transpose().tolist())]
        weights = [2 * weight * value * value for weight, value in zip(mu, D)]
        products = (arb_mat(arms) * z).tolist()
        return D, [compute_dot(weights, [u * u for u in row]) for row in products]

    def has_equivalent_allocation(self, support: Sequence[int]) -> bool:
        """Return whether another allocation has the same matrix M, and so the same D."""
        indices = range(self.arms.rows)
        equalities = [[1] * len(indices)]
        for j, k in combinations_with_replacement(range(self.arms.cols), 2):
            entries = [self.arms[i, j] * self.arms[i, k] / self.variances[i] for i in indices]
            # It suffices that the rational coefficient of each irrational or symbolic term cancels.
            terms = [sympy.expand(entry).as_coefficients_dict() for entry in entries]
            for term in set().union(*terms):
                equalities.append([coefficients.get(term, 0) for coefficients in terms])
        inequalities = [[int(i == k) for k in indices] for i in indices if i not in support]
        return has_nonzero_direction(to_rational_rows(sympy.Matrix(equalities)), inequalities)

    @cached_property
    def _scaled_balls(self) -> tuple[list[list[arb]], list[list[arb]]]:
        """The rows aᵢ/σᵢ and yₓ/Δₓ."""
        arms = _divide_rows(
            self.arms, [enclose_constant(variance).sqrt() for variance in self.variances]
        )
        return arms, _divide_rows(
            self.normals, [enclose_constant(margin) for margin in self.margins]
        )

    def _compute_scores(
        self, weights: Sequence[sympy.Expr], scenarios: Iterable[int]
    ) -> tuple[list[sympy.Expr], list[list[sympy.Expr]]]:
        """Return every D, and the gradients of `scenarios`, by fraction-free algebra.

        `weights` must make M invertible. Zeros among them make the algebra much cheaper.
        """
        precisions = sympy.diag(*(w / variance for w, variance in zip(weights, self.variances)))
        parts = (precisions, self.arms, self.normals)
        masks = {atom: sympy.Dummy() for part in parts for atom in _find_irrational_atoms(part)}
        unmasked = {mask: atom for atom, mask in masks.items()}
        W, A, Y = DomainMatrix.unify(*(DomainMatrix.from_Matrix(t.xreplace(masks)) for t in parts))
        adjugate, determinant = (A.transpose() * W * A).to_dense().adj_det()
        directions = adjugate.to_sparse() * Y.transpose()
        determinant = W.domain.to_sympy(determinant).xreplace(unmasked)
        norms = [
            (Y[x, :] * directions[:, x]).to_Matrix()[0].xreplace(unmasked)
            for x in range(len(self.margins))
        ]
        D = [sympy.factor(m**2 * determinant / (2 * norm)) for m, norm in zip(self.margins, norms)]
        J = []
        for x in scenarios:
            products = (A * directions[:, x]).to_Matrix().xreplace(unmasked)
            shifts = [sympy.factor(self.margins[x] * product / norms[x]) for product in products]
            J.append([shift**2 / (2 * variance) for shift, variance in zip(shifts, self.variances)])
        return D, J


class LinearForms(ComparisonForms):
    """Each comparison is a half-space of parameters θ."""

    game: LinearGame

    def build_model(self) -> HalfSpaceModel:
        """Return the half-spaces, assuming that θ stays on its side of each."""
        problem, keys, comparisons = self.problem, self.game.problem, self.game.comparisons
        arms = problem.read_matrix("arms") if "arms" in keys else sympy.eye(len(self.p))
        theta = sympy.Matrix(problem.read_vector("theta" if "arms" in keys else "means"))
        items = next((problem.read_matrix(k) for k in ("targets", "normals") if k in keys), arms)
        pairs = zip(comparisons.first, comparisons.second)
        normals = sympy.Matrix(
            [items[i, :] - int(j != THRESHOLD_INDEX) * items[j, :] for i, j in pairs]
        )
        offsets = problem.read_vector(
            "offsets" if "offsets" in keys else "threshold", normals.rows, 0
        )
        epsilon = problem.read_vector("epsilon", default=0)[0]
        margins = [gap - offset + epsilon for gap, offset in zip(normals * theta, offsets)]
        variances = problem.read_vector("variances", len(self.p), 1)
        columns = _select_independent_columns(arms.col_join(normals), self.game.basis.shape[1])
        features = arms[:, columns]
        assumptions = [SignCondition(problem.get_sign(margin) * margin, ">") for margin in margins]
        assumptions += [SignCondition(variance, ">") for variance in variances]
        if epsilon != 0:  # The certified answer must beat every rival once epsilon is added.
            assumptions.append(SignCondition(epsilon, ">="))
        if arms.free_symbols:  # The arms must still span the features.
            gram_determinant = (features.T * features).det(method="berkowitz").expand()
            assumptions.append(SignCondition(gram_determinant, "!="))
        return HalfSpaceModel(
            self.p, features, variances, normals[:, columns], margins, assumptions
        )

    def is_enclosure_affordable(self) -> bool:
        """Return whether the matrices of balls are small enough."""
        game = self.game
        feature_count = (game.n_arms + game.n_scenarios) * len(game.basis)
        pair_count = game.n_arms * game.n_scenarios
        return pair_count <= MAX_ENCLOSURE_PAIRS and feature_count <= MAX_ENCLOSURE_FEATURES


def _select_independent_columns(vectors: sympy.Matrix, numerical_rank: int) -> list[int]:
    if all(entry.is_Rational for entry in vectors.values()):
        columns = list(DomainMatrix.from_Matrix(vectors).rref()[1])
    else:
        columns = list(vectors.rref(iszerofunc=lambda entry: sympy.cancel(entry) == 0)[1])
    if len(columns) != numerical_rank and not vectors.free_symbols:
        raise ProblemError(
            "The features are dependent only up to rounding, so in exact arithmetic they "
            'make another game: write them exactly, as in "1/3".'
        )
    return columns


def _find_irrational_atoms(matrix: sympy.Matrix) -> set[sympy.Expr]:
    """Return the subexpressions that sympy's polynomial rings cannot represent."""
    roots = {power for power in matrix.atoms(sympy.Pow) if not power.exp.is_Integer}
    return roots | matrix.atoms(sympy.Function, sympy.NumberSymbol)


def _divide_rows(matrix: sympy.Matrix, divisors: list[arb]) -> list[list[arb]]:
    return [
        [enclose_constant(x) / divisor for x in row]
        for row, divisor in zip(matrix.tolist(), divisors)
    ]


FORMS = LinearForms
