"""A badly scaled matrix game, with each player's scores measured from its best payoffs.

A constant in a column does not change the order of g, nor one in a row that of D. Without those
constants, each score is a sum of terms of one sign, whose rounding error is relative.
"""

from dataclasses import dataclass

import numpy as np

from dynamics._jit import Struct, compiled
from dynamics._linalg.vectors import axpy, dot, fill_vector
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.games.bilinear import BilinearGame
from dynamics.games.game import Game
from dynamics.games.oracle import Operations


class RegretState(Struct):
    """The arrays of `RegretGame`."""

    payoff: Matrix
    arm_payoff: Matrix
    scenario_payoff: Matrix


@compiled
def _compute_jvp(state: RegretState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    fill_vector(dD, 0.0)
    for i in range(len(dp)):
        axpy(dD, dp[i], state.scenario_payoff[i])
        dg[i] = dot(state.arm_payoff[i], dmu)


@compiled
def _evaluate_scores(state: RegretState, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    _compute_jvp(state, p, mu, D, g)
    return 2 * EPSILON


@compiled
def _compute_derivative_blocks(
    state: RegretState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Fill H with 0, and J with the payoffs minus one of them, which shifts all rates equally."""
    for a in range(len(arms)):
        fill_vector(H[a, : len(arms)], 0.0)
        for s in range(len(scenarios)):
            J[s, a] = state.payoff[arms[a], scenarios[s]] - state.payoff[arms[0], scenarios[0]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegretGame(Game):
    """Scores that differ from those of the matrix `payoff` by a term common to each side."""

    operations = Operations(_evaluate_scores, _compute_jvp, _compute_derivative_blocks)
    justifications = BilinearGame.justifications

    payoff: Array
    arm_payoff: Array
    """The payoffs minus the maximum of their column."""
    scenario_payoff: Array
    """The payoffs minus the minimum of their row."""

    def create_state(self) -> RegretState:
        """Return the state that the compiled operations read."""
        return RegretState(
            payoff=self.payoff, arm_payoff=self.arm_payoff, scenario_payoff=self.scenario_payoff
        )


def create_regret_game(payoff: Array, residuals: Array, min_regret: float) -> RegretGame:
    """Return the game of `payoff` + `residuals`, whose least positive regret is `min_regret`."""
    arm_payoff = payoff - payoff.max(axis=0) + residuals
    scenario_payoff = payoff - payoff.min(axis=1, keepdims=True) + residuals
    return RegretGame(
        n_arms=payoff.shape[0],
        n_scenarios=payoff.shape[1],
        cancellation_scale=min_regret,
        payoff=payoff,
        arm_payoff=np.ascontiguousarray(arm_payoff - arm_payoff.max(axis=0)),
        scenario_payoff=np.ascontiguousarray(
            scenario_payoff - scenario_payoff.min(axis=1, keepdims=True)
        ),
    )
