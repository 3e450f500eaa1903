"""Exact forms of a matrix game. A rational one is solved by the simplex method."""

from collections.abc import Mapping

import numpy as np
import sympy
from flint import fmpq, fmpq_mat

from dynamics.arrays import Array
from verification.exact.faces import Face, generate_likely_faces
from verification.exact.forms._contract import DirectSolution, ExactForms, ExactModel
from verification.exact.primitives import Strategies
from verification.exact.simplex import has_nonzero_direction, solve_matrix_game, to_rational_rows


class MatrixForms(ExactForms):
    """D(p) = pᵀA, for the payoff matrix A."""

    def build_model(self) -> ExactModel:
        """Return the linear formulas."""
        return ExactModel(self.p, list(sympy.Matrix([self.p]) * self.problem.read_matrix("payoff")))

    def get_max_arms(self) -> int:
        """Return a higher limit, since no elimination is needed."""
        return 1000

    def estimate_strategies(self, values: Mapping[sympy.Symbol, sympy.Expr]) -> Strategies:
        """Return the equilibrium of the rounded matrix, which is insensitive to scaling."""
        payoff = self.problem.read_matrix("payoff").xreplace(values)
        _, p, mu = solve_matrix_game(to_rational_rows(payoff))
        return np.array([float(x) for x in p]), np.array([float(x) for x in mu])

    def solve_directly(self, p: Array, mu: Array) -> DirectSolution | None:
        """Return the equilibrium if every payoff is rational."""
        payoff = self.problem.read_matrix("payoff")
        if not all(entry.is_Rational for entry in payoff.values()):
            return None
        fields = _solve_rational_game(payoff, next(generate_likely_faces(p, mu)))
        arms, scenarios = (tuple(k for k, w in enumerate(fields[x]) if w) for x in ("p", "mu"))
        D, g = [sympy.S.Zero] * len(mu), [sympy.S.Zero] * len(p)
        for x in scenarios:
            D[x] = sympy.Add(*(self.p[i] * payoff[i, x] for i in arms))
        for i in arms:
            g[i] = sympy.Add(*(self.mu[x] * payoff[i, x] for x in scenarios))
        return DirectSolution(fields, Face(arms, scenarios, ()), D, g)


def _solve_rational_game(payoff: sympy.Matrix, likely_face: Face) -> dict:
    rows = to_rational_rows(payoff)
    value, p, mu = solve_matrix_game(rows, (likely_face.arms, likely_face.scenarios))
    D = (fmpq_mat([p]) * fmpq_mat(rows)).entries()
    g = (fmpq_mat([mu]) * fmpq_mat(rows).transpose()).entries()
    # Every optimal p is complementary to this μ, so only these constraints can be active.
    arms = [i for i, slope in enumerate(g) if slope == value]
    columns = [[rows[i][x] for i in arms] for x in range(len(mu))]
    equalities = [[1] * len(arms), *(columns[x] for x, weight in enumerate(mu) if weight)]
    inequalities = [columns[x] for x, weight in enumerate(mu) if not weight and D[x] == value]
    inequalities += [[int(i == k) for k in arms] for i in arms if not p[i]]
    vectors = {"p": p, "mu": mu, "D_at_optimum": D, "gradient_at_optimum": g}
    return {name: list(map(_to_sympy, vector)) for name, vector in vectors.items()} | {
        "value": _to_sympy(value),
        "unique": not has_nonzero_direction(equalities, inequalities),
    }


def _to_sympy(number: fmpq) -> sympy.Rational:
    return sympy.Rational(int(number.p), int(number.q))


FORMS = MatrixForms
