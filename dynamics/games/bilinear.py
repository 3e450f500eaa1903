"""The bilinear game F = pᵀ·payoff·μ, shared by the matrix model and the solver's cutting planes."""

from dataclasses import dataclass

from dynamics._jit import Struct, compiled
from dynamics._linalg.vectors import axpy, dot, fill_vector
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.games.game import Game, Justifications
from dynamics.games.oracle import Operations


class BilinearState(Struct):
    """The payoff matrix, of shape (n_arms, n_scenarios)."""

    payoff: Matrix


@compiled
def _compute_jvp(state: BilinearState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    fill_vector(dD, 0.0)
    for i in range(len(dp)):
        axpy(dD, dp[i], state.payoff[i])
        dg[i] = dot(state.payoff[i], dmu)


@compiled
def _evaluate_scores(state: BilinearState, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    _compute_jvp(state, p, mu, D, g)  # Linear scores equal their derivative along (p, μ).
    return 2 * EPSILON


@compiled
def _compute_derivative_blocks(
    state: BilinearState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    for a in range(len(arms)):
        fill_vector(H[a, : len(arms)], 0.0)
        for s in range(len(scenarios)):
            J[s, a] = state.payoff[arms[a], scenarios[s]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BilinearGame(Game):
    """A game whose `payoff` has a row for each arm and a column for each scenario."""

    operations = Operations(_evaluate_scores, _compute_jvp, _compute_derivative_blocks)
    justifications = Justifications(
        concavity="Each D is linear in p.",
        smoothness="Each D is linear in p.",
        homogeneity="Each D is linear in p, with no constant term.",
    )

    payoff: Array

    def create_state(self) -> BilinearState:
        """Return the state that the compiled operations read."""
        return BilinearState(payoff=self.payoff)
