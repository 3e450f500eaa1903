"""Frank–Wolfe-based Sampling: a Frank–Wolfe step on the nonsmooth min D, followed by tracking.

After t pulls of K arms, the iterate x moves by 1/(t + 1) towards an allocation z. If ⌊t/K⌋ is a
square, or the estimate has no unique answer, z is uniform. Otherwise z maximises the least of
(z − x)·∇D(x, s) over the scenarios s whose D is within t^(−0.9)/K of the minimum, which is a matrix
game. The rule pulls the arm whose share of the cost is least relative to x.

Reference: Wang, Tzeng and Proutiere (2021), "Fast Pure Exploration via Frank-Wolfe".
"""

import math

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import argmax, fill_vector
from dynamics.arrays import Indices, Matrix, Vector
from dynamics.learning.model import BanditModel, ScenarioOracle
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.rules.matrix_game import Tableau, create_tableau, solve_matrix_game
from dynamics.learning.rules.rule import Policy, Rule, require_kernel

RADIUS_EXPONENT = 0.9
# If more scenarios are within the radius, the step uses those with the least D.
MAX_ACTIVE_SCENARIOS = 256


class FwsState(Struct):
    """The iterate x, its target z, and the scenarios near the minimum with their D and payoffs."""

    oracle: ScenarioOracle
    iterate: Vector
    target: Vector
    weights: Vector
    active: Indices
    active_D: Vector
    payoffs: Matrix
    tableau: Tableau


@kernel
def _find_active_scenarios(posterior: PosteriorState, state: FwsState, radius: float) -> int:
    """Fill `active` and `active_D`, and return their length, which is 0 at a tie."""
    oracle, active, active_D = state.oracle, state.active, state.active_D
    count, min_D = 0, math.inf
    for x in range(int(oracle.load_estimate(posterior, oracle.state, state.weights))):
        D = oracle.project(posterior, oracle.state, x, state.target[:0])
        if min_D + radius > D:
            slot = count if count < len(active) else argmax(active_D)
            if slot == count or active_D[slot] > D:
                active[slot], active_D[slot] = x, D
            count, min_D = max(count, slot + 1), min(min_D, D)
    kept = 0
    for slot in range(count if min_D > 0 else 0):
        if active_D[slot] - min_D < radius:
            active[kept], kept = active[slot], kept + 1
    return kept


@compiled
def select_arm(posterior: PosteriorState, state: FwsState) -> float:
    """Take a Frank–Wolfe step, and return the arm that tracks the iterate."""
    K, t, costs, count = len(state.iterate), posterior.t, posterior.costs, 0
    if int(math.sqrt(t // K)) ** 2 != t // K:
        for i in range(K):
            state.weights[i] = state.iterate[i] / costs[i]
        count = _find_active_scenarios(posterior, state, t**-RADIUS_EXPONENT / K)
    for row in range(count):
        payoffs = state.payoffs[row]
        D = state.oracle.project(posterior, state.oracle.state, state.active[row], payoffs)
        for i in range(K):
            payoffs[i] = payoffs[i] / costs[i] - D  # D is homogeneous, so x·∇D = D.
    if count == 0 or not solve_matrix_game(state.payoffs[:count], state.tableau, state.target):
        fill_vector(state.target, 1 / K)
    for i in range(K):
        state.iterate[i] += (state.target[i] - state.iterate[i]) / (t + 1)
        state.weights[i] = state.iterate[i] / (posterior.counts[i] * costs[i])
    return argmax(state.weights)


def create_policy(model: BanditModel, posterior: PosteriorState) -> Policy:
    """Create the policy, whose iterate starts at the uniform allocation."""
    K, capacity = (
        model.n_arms,
        min(model.scenario_count or MAX_ACTIVE_SCENARIOS, MAX_ACTIVE_SCENARIOS),
    )
    state = FwsState(
        oracle=require_kernel("fws", model.create_scenario_oracle(posterior)),
        iterate=np.full(K, 1 / K),
        target=np.empty(K),
        weights=np.empty(K),
        active=np.zeros(capacity, np.int64),
        active_D=np.empty(capacity),
        payoffs=np.empty((capacity, K)),
        tableau=create_tableau(capacity, K),
    )
    return Policy(select_arm, state)


FWS = Rule(create_policy, supports_any_game=True)
