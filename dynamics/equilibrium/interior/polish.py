"""Newton's method on a guessed support, which finishes the interior method with exact zeros.

It keeps the interior method's damping. A direction in which the optimum is not unique is then
not followed, so that symmetric arms keep equal weights.
"""

import math

from dynamics._jit import compiled, kernel
from dynamics._linalg.vectors import copy_vector, dot, vector_sum
from dynamics.equilibrium.interior.newton import (
    count_players,
    factor_system,
    find_direction,
    get_block_slice,
)
from dynamics.equilibrium.interior.state import (
    InteriorPointState,
    evaluate_point,
    get_stopping_tolerance,
    is_solved,
    set_scale,
    update_best_point,
)

MAX_STEPS = 10
# A diagonal entry this many times the scale keeps a weight fixed.
FIXED_INDEX_PENALTY = 1e60
# Below this relative regret, a step may reuse the factorisation of the one before.
MAX_CHORD_REGRET = 1e-6


@compiled
def polish_once(state: InteriorPointState) -> bool:
    """Call `polish_solution` from Python."""
    return polish_solution(state)


@kernel
def polish_solution(state: InteriorPointState) -> bool:
    """Store the polished point as the best if it meets the tolerance, and return whether it did."""
    if state.oracle.failed:
        return False
    _shrink_inactive_weights(state)
    last_regret, has_solution, has_same_support = math.inf, False, False
    for step in range(MAX_STEPS):
        if not _is_near_simplex(state):
            break
        regret = evaluate_point(state, state.trial, state.trial_scores)
        if count_players(state.system) == 1:  # μ may have changed since the scale was set.
            set_scale(state, state.trial, state.trial_scores, 0.0)
        if regret <= get_stopping_tolerance(state) and (regret < last_regret or not has_solution):
            state.best_V, has_solution = math.inf, True
            update_best_point(state, state.trial, regret)
        has_converged = step > 0 and regret < state.rounding_error * state.scale / 4
        if has_converged or math.isnan(regret) or (step > 1 and regret > last_regret / 4):
            break
        last_regret = regret
        is_near = state.system.is_expensive and regret < MAX_CHORD_REGRET * state.scale
        has_same_support = _take_newton_step(state, is_near and has_same_support)
    # A trial point may lie outside the game's domain, which is not an error in the game.
    state.oracle.failed = False
    evaluate_point(state, state.point, state.scores)
    return is_solved(state)


@kernel
def _shrink_inactive_weights(state: InteriorPointState) -> None:
    """Set `state.trial`, keeping the unused arms' ratios, on which g depends if M is singular."""
    shrink = min(1.0, state.inactive_budget * state.scale / dot(state.slack, state.point))
    copy_vector(state.trial, state.point)
    for i in range(len(state.slack)):
        if not state.support[i]:
            state.trial[i] *= shrink if i < state.oracle.n_arms else 0.0


@kernel
def _is_near_simplex(state: InteriorPointState) -> bool:
    for player in range(count_players(state.system)):
        if not 0.5 < vector_sum(state.trial[get_block_slice(state.system, player)]) < 2:
            return False
    return True


@kernel
def _take_newton_step(state: InteriorPointState, is_factored: bool) -> bool:
    """Move `state.trial`, and return whether the support is unchanged."""
    system, trial, scores = state.system, state.trial, state.trial_scores
    for player in range(count_players(system)):
        multiplier = dot(
            trial[get_block_slice(system, player)], scores[get_block_slice(system, player)]
        )
        for i in range(system.block_offsets[player], system.block_offsets[player + 1]):
            is_active = state.support[i]
            state.target[i] = scores[i] - multiplier if is_active else 0.0
            system.diagonal[i] = (
                state.slack[i] if is_active else FIXED_INDEX_PENALTY * state.scale
            ) / state.point[i]
    if not is_factored:
        factor_system(system, state.oracle, trial)
    find_direction(system, trial, state.target, state.velocity)
    has_same_support = True
    for i in range(len(state.slack)):
        if state.support[i]:
            trial[i] += state.velocity[i]
            if trial[i] <= 0:
                trial[i] = (
                    state.inactive_budget * state.point[i] if i < state.oracle.n_arms else 0.0
                )
                state.support[i] = has_same_support = False
    return has_same_support
