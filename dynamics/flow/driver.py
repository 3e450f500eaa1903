"""The event loop: select a mode, step along it until an event, and select again.

While the status is `RUNNING`, two flags determine the next operation. With `switching` clear, the
loop steps along the mode. An event sets `switching`, and the loop then stops at an equilibrium,
steps over a Zeno point or selects a mode, which clears it. A failed step or selection also sets
`stalled`, which an implicit step clears.
"""

import math

from dynamics._jit import compiled, kernel
from dynamics._linalg.vectors import vector_max
from dynamics.flow import constants as const
from dynamics.flow.active_set import set_offsets, set_velocity, set_weights, update_factorization
from dynamics.flow.breakpoints import BreakpointKind, has_capacity
from dynamics.flow.point import get_relative_gap, get_side, get_speed, is_tied, set_scores
from dynamics.flow.selection import select_active_set
from dynamics.flow.state import (
    IntegratorState,
    IntegratorStatus,
    accept_step,
    get_recent_duration,
    record_mode,
    was_active,
)
from dynamics.flow.stepping import StepOutcome, set_guard_thresholds, take_step
from dynamics.flow.ties import (
    estimate_weight_error,
    gather_ties,
    is_damped,
    is_singular,
    linearize_game,
    set_drift,
)
from dynamics.flow.zeno import step_over_zeno_point, step_past_stall


@kernel
def _is_equilibrium(state: IntegratorState) -> bool:
    for j in range(len(state.current.z)):
        if state.current.z[j] > 0 and not is_tied(state.current, j):
            return False
    return True


@kernel
def _is_asymptotic(state: IntegratorState) -> bool:
    """Return whether the rest of the path is an exponential decay, to within rounding error."""
    current, inactive_mass, speed = state.current, 0.0, 0.0
    tie_tolerance = const.TIE_TOLERANCE_FACTOR * current.rounding_error
    min_speed = min(current.speeds[0], current.speeds[1])
    for j in range(len(current.z)):
        if not state.active_set.is_active[j]:
            inactive_mass += current.z[j]
            limit_gap = (current.gap[j] + current.slope[j] / min_speed) / current.scale[
                get_side(current, j)
            ]
            tolerance = tie_tolerance * max(1.0, get_relative_gap(current, j))
            if limit_gap < -tolerance and inactive_mass > const.NEGLIGIBLE_MASS:
                return False
        speed = max(speed, abs(current.w[j] / get_speed(current, j) - current.z[j]))
    # If only the inactive mass keeps the system regular, rounding error would soon dominate it.
    min_pivot = state.active_set.ties.factor.min_pivot
    influence = inactive_mass * max(inactive_mass, min_pivot)
    if not influence <= const.ASYMPTOTIC_FACTOR * current.rounding_error:
        return False
    max_speed = const.REGULAR_SPEED if min_pivot > const.REGULAR_PIVOT else const.SINGULAR_SPEED
    is_slow = speed <= estimate_weight_error(state.active_set.ties, current) * max_speed
    return is_slow or (inactive_mass <= const.NEGLIGIBLE_MASS and current.t > const.ASYMPTOTIC_TIME)


@kernel
def _enter_mode(state: IntegratorState) -> bool:
    """Select a mode at the current point, and return whether that succeeded.

    The initial guess is that all tied indices are active, except those whose weight reached zero.
    """
    active_set, ties, current = state.active_set, state.active_set.ties, state.current
    for j in range(len(current.z)):
        factor = const.ACTIVE_TIE_FACTOR if was_active(state.history, j, 1) else 1
        tolerance = factor * const.TIE_TOLERANCE_FACTOR * current.rounding_error
        state.is_candidate[j] = get_relative_gap(current, j) <= tolerance
    gather_ties(ties, state.is_candidate, current.n_arms)
    if ties.overflowed:
        return False
    linearize_game(ties, active_set.oracle, current)
    state.damped = is_damped(ties)
    set_drift(ties, active_set.oracle, current, active_set.scratch)
    for first, last in ((0, ties.n_arms), (ties.n_arms, ties.size)):
        remaining_count = 0
        for a in range(first, last):
            remaining_count += not state.is_leaving[ties.index[a]]
        for a in range(first, last):
            ties.is_active[a] = remaining_count == 0 or not state.is_leaving[ties.index[a]]
    if not select_active_set(ties, state.homotopy, current):
        return False
    active_set.is_active[:] = False
    for a in range(ties.size):
        active_set.is_active[ties.index[a]] = ties.is_active[a]
    if is_singular(ties):  # Inactive ties must not affect the scaling of the least-norm solution.
        set_weights(active_set, current)
    set_offsets(active_set, current)
    set_velocity(active_set, current)
    scale = current.scale[0] + current.scale[1]
    state.entry_V = dissipation = 0.0
    for j in range(len(current.z)):
        weight = get_speed(current, j) * current.z[j] / scale
        state.entry_V += weight * current.gap[j]
        dissipation -= weight * current.slope[j]
    state.dissipation = max(dissipation, state.dissipation * const.DISSIPATION_DECAY)
    set_guard_thresholds(state.controller, current, True)
    record_mode(state.history, current.t, active_set.is_active)
    state.switching, state.is_new_mode = False, True
    state.window_start, state.window_steps, state.stall_progress = current.t, 0, 0.0
    return True


@kernel
def _stop_at_equilibrium(state: IntegratorState) -> None:
    active_set, current = state.active_set, state.current
    # A cycle whose V only decays as e⁻ᵗ never arrives, even once V is below rounding error.
    decayed_V = state.entry_V * math.exp(-get_recent_duration(state.history, 1, current.t))
    is_abrupt = not state.is_new_mode and decayed_V > const.ARRIVAL_FACTOR * current.rounding_error
    is_dissipative = state.dissipation > max(state.entry_V, const.MIN_DISSIPATION)
    arrived = is_abrupt or is_dissipative or state.history.count == 0
    state.status = IntegratorStatus.ARRIVED if arrived else IntegratorStatus.ASYMPTOTIC
    for j in range(len(current.z)):
        current.w[j] = get_speed(current, j) * current.z[j]
    if len(current.z) <= const.MAX_TIES:
        for j in range(len(current.z)):
            active_set.is_active[j] = current.z[j] > 0
        update_factorization(active_set, current)
        state.unique &= not is_singular(active_set.ties)


@kernel
def _switch_mode(state: IntegratorState) -> None:
    set_scores(state.active_set.oracle, state.current)
    if state.active_set.oracle.failed:
        return
    if _is_equilibrium(state):
        _stop_at_equilibrium(state)
    elif state.stalled:
        step_past_stall(state)
        state.stalled = False
    elif state.is_new_mode or not step_over_zeno_point(state):
        state.stalled = not _enter_mode(state)
    if state.active_set.ties.overflowed:
        state.status = IntegratorStatus.FAILED


@kernel
def _update_uniqueness(state: IntegratorState) -> None:
    """Clear `state.unique` if the mode is singular, or a tied index had zero weight throughout."""
    current, trial = state.current, state.trial
    if state.controller.u > const.MIN_UNIQUENESS_STEP and current.t < const.MAX_UNIQUENESS_TIME:
        state.unique &= not is_singular(state.active_set.ties)
        for j in range(len(current.z)):
            if state.active_set.is_active[j]:
                max_weight = max(current.w[j], trial.w[j])
                state.unique &= max_weight > const.DEGENERATE_WEIGHT * current.z[j]
            elif state.is_candidate[j] and is_tied(current, j) and is_tied(trial, j):
                scale = current.scale[get_side(current, j)]
                state.unique &= abs(current.slope[j]) > const.DEGENERATE_SLOPE * scale


@kernel
def _detect_stall(state: IntegratorState) -> bool:
    state.window_steps += 1
    if state.window_steps < const.STALL_WINDOW_STEPS:
        return False
    now = state.current.t
    progress, state.window_start, state.window_steps = now - state.window_start, now, 0
    mode_duration = get_recent_duration(state.history, 1, now)
    is_stalled = progress <= min(const.MIN_WINDOW_TIME, mode_duration * const.MIN_WINDOW_FRACTION)
    state.stall_progress = progress * is_stalled
    return is_stalled


@kernel
def _continue_mode(state: IntegratorState) -> None:
    controller, current = state.controller, state.current
    outcome = take_step(controller, current, state.trial, state.until)
    if outcome == StepOutcome.FAILED:
        state.switching = state.stalled = True
        return
    _update_uniqueness(state)
    kind = BreakpointKind.NEW_MODE if state.is_new_mode else BreakpointKind.SAME_MODE
    accept_step(state, kind, controller.u)
    state.is_new_mode = False
    # Scores that were tied within rounding error may separate once that error has decreased.
    max_offset = const.MAX_OFFSET_FACTOR * current.rounding_error
    if outcome == StepOutcome.EVENT or vector_max(state.active_set.offset) > max_offset:
        state.switching = True
        for j in range(len(current.z)):
            is_zero = current.w[j] <= controller.margin[j] / const.ZERO_WEIGHT_DIVISOR
            state.is_leaving[j] = state.active_set.is_active[j] and is_zero
    elif state.status == IntegratorStatus.RUNNING and _is_asymptotic(state):
        state.status = IntegratorStatus.ASYMPTOTIC
    elif _detect_stall(state):
        state.switching = state.stalled = True
    else:
        set_guard_thresholds(controller, current, False)


@compiled
def advance_integrator(state: IntegratorState, max_work: float) -> bool:
    """Advance `state` by about `max_work` operations, and return whether a chunk is complete.

    A chunk ends with the run, at a full buffer or at a fixed work total, whatever `max_work` is.
    """
    size, work_limit = len(state.current.z), state.chunk_work + max_work
    max_steps = const.STEPS_PER_SWITCH * state.budget + const.BASE_STEP_LIMIT
    while state.chunk_work < work_limit:
        if state.switching:
            _switch_mode(state)
        else:
            _continue_mode(state)
        if state.active_set.oracle.failed:
            return True
        state.step_count += 1
        pair_work = const.WORK_PER_TIE_PAIR * min(size, const.MAX_WORK_RANK)
        if state.active_set.ties.has_sparse_factors:
            pair_work = const.WORK_PER_TIE_PAIR
        state.chunk_work += const.WORK_PER_INDEX * size + state.active_set.ties.size**2 * pair_work
        is_exhausted = state.history.count >= state.budget and state.switching
        is_exhausted |= state.step_count >= max_steps
        if state.status == IntegratorStatus.RUNNING and is_exhausted:
            state.status = IntegratorStatus.OUT_OF_BUDGET
        is_full = state.chunk_work >= const.WORK_PER_CHUNK or not has_capacity(state.buffer, size)
        if is_full or state.status != IntegratorStatus.RUNNING:
            return True
    return False
