"""A primal-dual interior method that drives V to zero.

Each player's multiplier stays above its scores, so the gap point·slack always bounds V. A step
follows a parabola that allows for the curvature of both the central path and the scores.
"""

import math

from dynamics._jit import compiled, kernel
from dynamics._linalg.vectors import copy_vector, dot, vector_max
from dynamics.arrays import Vector
from dynamics.equilibrium.interior.newton import (
    count_players,
    factor_system,
    find_direction,
    get_block_slice,
)
from dynamics.equilibrium.interior.polish import polish_solution
from dynamics.equilibrium.interior.state import (
    InteriorPointState,
    evaluate_point,
    get_stopping_tolerance,
    is_solved,
    set_scale,
    update_best_point,
)

MAX_STEPS = 300
# The polish is tried at this relative gap, and again each time the gap falls by this factor.
FIRST_POLISH_GAP, POLISH_GAP_REDUCTION = 1e-5, 30
# A large game has many nearly tied indices, so its support becomes clear later.
FIRST_EXPENSIVE_POLISH_GAP = 3e-8
# The method stops when the gap is this many rounding errors.
MIN_GAP_FACTOR = 16
# No product of a weight and its slack may fall below this fraction of their mean.
MIN_CENTRALITY = 0.01
MIN_STEP_LENGTH = 1e-4
# The line search tries 1, then the first length, then increases 1 − length by the growth factor.
FIRST_BACKTRACK, BACKTRACK_GROWTH, MIN_BACKTRACK_FACTOR = 0.98, 2.5, 0.7
# The centring parameter: its start, its limit near the tolerance, and its least values after a
# full step and after a damped one.
INITIAL_CENTRING, MAX_CENTRING, MIN_CENTRING, MIN_DAMPED_CENTRING = 0.2, 0.5, 1e-3, 0.05


@compiled
def take_steps(state: InteriorPointState, max_steps: int) -> bool:
    """Advance `state` by at most `max_steps` steps, and return whether more are needed."""
    if state.step_count == 0:
        _initialize_state(state)
    for _ in range(max_steps):
        if is_solved(state) or state.step_count >= MAX_STEPS or state.oracle.failed:
            return False
        state.step_count += 1
        has_moved = _take_step(state)
        gap = dot(state.slack, state.point) / state.scale
        is_finished = (
            not has_moved or is_solved(state) or gap < MIN_GAP_FACTOR * state.rounding_error
        )
        if gap < state.polish_threshold or (is_finished and state.tolerance < FIRST_POLISH_GAP):
            state.polish_threshold = gap / POLISH_GAP_REDUCTION
            polish_solution(state)
        if is_finished:
            return False
    return True


@kernel
def _initialize_state(state: InteriorPointState) -> None:
    system, scores = state.system, state.scores
    V = evaluate_point(state, state.point, scores)
    state.best_V, state.centring = V, INITIAL_CENTRING
    state.polish_threshold = FIRST_EXPENSIVE_POLISH_GAP if system.is_expensive else FIRST_POLISH_GAP
    copy_vector(state.best_point, state.point)
    set_scale(state, state.point, scores, 0.0)
    for player in range(count_players(system)):
        max_score = vector_max(scores[get_block_slice(system, player)])
        for i in range(system.block_offsets[player], system.block_offsets[player + 1]):
            state.slack[i] = max_score - scores[i] + V


@kernel
def _take_step(state: InteriorPointState) -> bool:
    """Search along the parabola for a smaller gap, and return whether one was found."""
    point, slack = state.point, state.slack
    gap = dot(slack, point)
    _compute_velocity(state, gap)
    _compute_curvature(state)
    length, minimum = 1.0, min(MIN_CENTRALITY, _compute_centrality(point, slack) / 2)
    while length > MIN_STEP_LENGTH and not state.oracle.failed:
        if _set_trial_point(state, length) >= minimum:
            V = evaluate_point(state, state.trial, state.trial_scores)
            _fit_multipliers(state)
            update_best_point(state, state.trial, V)
            predicted_decrease = length * (1 - state.centring)
            if dot(state.trial_slack, state.trial) < (1 - predicted_decrease / 3) * gap:
                _accept_step(state, length, gap)
                return True
        length = max(
            length * MIN_BACKTRACK_FACTOR, min(FIRST_BACKTRACK, 1 - BACKTRACK_GROWTH * (1 - length))
        )
    return False


@kernel
def _compute_velocity(state: InteriorPointState, gap: float) -> None:
    """Set the Newton direction towards the central path, keeping slacks above rounding error."""
    point, slack, diagonal = state.point, state.slack, state.system.diagonal
    for i in range(len(slack)):
        diagonal[i] = slack[i] / point[i]
    set_scale(state, point, state.scores, factor_system(state.system, state.oracle, point))
    # A gap far below the tolerance would only bring M closer to singular.
    state.centring = max(state.centring, min(MAX_CENTRING, get_stopping_tolerance(state) / 3 / gap))
    product, min_slack = state.centring * gap / len(slack), 2 * state.rounding_error * state.scale
    for i in range(len(slack)):
        state.target[i] = product / point[i] + min_slack - slack[i]
    find_direction(state.system, point, state.target, state.velocity)
    for i in range(len(slack)):
        state.slack_velocity[i] = state.target[i] - diagonal[i] * state.velocity[i]


@kernel
def _compute_curvature(state: InteriorPointState) -> None:
    """Set the parabola's second term, from the scores at a probe along Newton's direction."""
    system, point, velocity = state.system, state.point, state.velocity
    divisor = 1.0
    for i in range(len(velocity)):
        divisor = max(divisor, -2 * velocity[i] / point[i])
    for i in range(len(velocity)):
        state.trial[i] = point[i] + velocity[i] / divisor
    if math.isfinite(dot(velocity, velocity)):
        evaluate_point(state, state.trial, state.trial_scores)
    for player in range(count_players(system)):
        block = get_block_slice(system, player)
        residual = state.target[block]
        for j, i in enumerate(range(block.start, block.stop)):
            change = state.trial_scores[i] - state.scores[i]
            residual[j] = (change * divisor + state.slack_velocity[i]) * divisor
        common = dot(residual, point[block])
        for j, i in enumerate(range(block.start, block.stop)):
            state.slack_curvature[i] = -velocity[i] * state.slack_velocity[i] / point[i]
            residual[j] += state.slack_curvature[i] - common
    find_direction(system, point, state.target, state.curvature)
    for i in range(len(velocity)):
        state.slack_curvature[i] -= system.diagonal[i] * state.curvature[i]


@kernel
def _set_trial_point(state: InteriorPointState, length: float) -> float:
    """Set the trial point and its predicted slack, and return their centrality."""
    for i in range(len(state.slack)):
        state.trial[i] = state.point[i] + length * (state.velocity[i] + length * state.curvature[i])
        rate = state.slack_velocity[i] + length * state.slack_curvature[i]
        state.trial_slack[i] = state.slack[i] + length * rate
        if not (state.trial[i] > 0 and state.trial_slack[i] > 0):
            return -1.0
    return _compute_centrality(state.trial, state.trial_slack)


@kernel
def _compute_centrality(point: Vector, slack: Vector) -> float:
    minimum = math.inf
    for i in range(len(slack)):
        minimum = min(minimum, point[i] * slack[i])
    return minimum * len(slack) / dot(slack, point)


@kernel
def _fit_multipliers(state: InteriorPointState) -> None:
    """Replace each predicted slack by the true one, which is at least half of the prediction."""
    system, scores, slack = state.system, state.trial_scores, state.trial_slack
    for player in range(count_players(system)):
        max_score = vector_max(scores[get_block_slice(system, player)])
        fitted, required = 0.0, 0.0
        for i in range(system.block_offsets[player], system.block_offsets[player + 1]):
            fitted += state.trial[i] * (scores[i] - max_score + slack[i])
            required = max(required, scores[i] - max_score + slack[i] / 2)
        for i in range(system.block_offsets[player], system.block_offsets[player + 1]):
            slack[i] = max_score - scores[i] + max(fitted, required)


@kernel
def _accept_step(state: InteriorPointState, length: float, gap: float) -> None:
    point, slack = state.point, state.slack
    # An index belongs to the support if its slack shrinks much faster than its weight.
    margin = math.sqrt(gap / dot(state.trial_slack, state.trial))
    for i in range(len(slack)):
        state.support[i] = state.trial[i] / point[i] > margin * state.trial_slack[i] / slack[i]
    copy_vector(point, state.trial)
    copy_vector(slack, state.trial_slack)
    copy_vector(state.scores, state.trial_scores)
    state.centring = (
        max(state.centring / 4, MIN_CENTRING)
        if length == 1
        else max(MIN_DAMPED_CENTRING, (1 - length) / 2)
    )
