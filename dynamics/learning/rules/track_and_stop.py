"""Track-and-Stop with D-tracking.

Let Nᵢ count the pulls of arm i. If one of n spanning arms has Nᵢ < √t − n/2, the rule pulls it.
Otherwise it pulls argmaxᵢ t·pᵢ − Nᵢ, where p is the optimal allocation of the estimate. A model
with a compiled solver computes p in every round. For other models, `solve` recomputes p whenever
t has grown by a tenth.

Reference: Garivier and Kaufmann (2016), "Optimal Best Arm Identification with Fixed Confidence".
"""

import math
from collections.abc import Callable

import numpy as np

from dynamics._jit import AnyStruct, Struct, compiled
from dynamics.arrays import Array, Indices, Vector
from dynamics.errors import ProblemError
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.rules.rule import (
    Policy,
    Rule,
    convert_to_pull_shares,
    find_least_pulled_arm,
    select_tracked_arm,
)

SOLVE_INTERVAL_GROWTH = 1.1


class TrackingState(Struct):
    """The tracked allocation `weights`/`total`, and the model's compiled solver, if it has one."""

    weights: Vector
    spanning_arms: Indices
    solve_allocation: Callable[[PosteriorState, AnyStruct, Vector], float]
    solver_state: Struct
    total: float = 1.0
    next_solve_round: int = 0


@compiled
def select_arm(posterior: PosteriorState, state: TrackingState) -> float:
    """Return an arm that needs forced exploration, or else the arm that tracks the allocation."""
    if state.solve_allocation:  # type: ignore[truthy-function]
        state.total = state.solve_allocation(posterior, state.solver_state, state.weights)
    counts, arms = posterior.counts, state.spanning_arms
    least_pulled = find_least_pulled_arm(counts, arms)
    if counts[least_pulled] < math.sqrt(posterior.t) - len(arms) / 2:
        return least_pulled
    return select_tracked_arm(counts, state.weights, posterior.t / state.total)


def _solve_allocation(model: BanditModel, posterior: PosteriorState) -> Array:
    """Return the shares of the pulls in the estimate's p*, or equal shares at a tie."""
    from dynamics.equilibrium import solve

    try:
        game = model.build_estimate_game(posterior)
    except ProblemError:
        game = None
    if game is None:
        return np.full(model.n_arms, 1 / model.n_arms)
    return convert_to_pull_shares(solve(game).p, model.costs)


def create_policy(model: BanditModel, posterior: PosteriorState) -> Policy:
    """Create the policy, with a Python callback if the model has no compiled solver."""
    has_equal_costs = model.costs.min() == model.costs.max()
    solver = model.create_allocation_solver(posterior) if has_equal_costs else None
    state = TrackingState(
        weights=np.empty(model.n_arms),
        spanning_arms=model.select_spanning_arms(),
        solve_allocation=solver and solver.function,  # type: ignore[arg-type]
        solver_state=solver.state if solver else posterior,
        next_solve_round=model.n_arms,
    )

    def update_allocation() -> int:
        if posterior.t >= state.next_solve_round:
            state.weights[:] = _solve_allocation(model, posterior)
            state.next_solve_round = math.ceil(SOLVE_INTERVAL_GROWTH * posterior.t)
        return state.next_solve_round

    return Policy(select_arm, state, None if solver else update_allocation)


TRACK_AND_STOP = Rule(create_policy, supports_any_game=True, supports_screening=True)
