"""When to replace individual switches by an implicit step: at Zeno points and stalls.

If every index that is active during an interval is tied at its end, those ties determine the state
there, whatever the order of the switches. A step over a Zeno point that is followed by sliding
therefore leaves no error. The error of any other implicit step can equal its length.
"""

import math

from dynamics._jit import kernel
from dynamics.flow import constants as const
from dynamics.flow.breakpoints import BreakpointKind
from dynamics.flow.implicit import take_explicit_step, take_implicit_step
from dynamics.flow.point import set_scores
from dynamics.flow.state import (
    IntegratorState,
    IntegratorStatus,
    accept_step,
    get_recent_duration,
    record_mode,
    was_active,
)


@kernel
def _set_trial_time(state: IntegratorState, length: float) -> float:
    """Set `trial.t` a time h = `length` ahead, at most to `until`, and return 1 − e⁻ʰ."""
    state.trial.t = min(state.current.t + length, state.until)
    return -math.expm1(-min(length, state.until - state.current.t))


@kernel
def _try_step(state: IntegratorState, length: float, min_length: float) -> float:
    """Set `trial` by an implicit step, shortened until it converges. Return its u, or 0."""
    for j in range(len(state.is_candidate)):
        state.is_candidate[j] = was_active(state.history, j, const.RECENT_MODE_COUNT)
    while length >= min_length:
        u = _set_trial_time(state, length)
        if take_implicit_step(
            state.active_set, state.homotopy, state.is_candidate, state.current, u, state.trial
        ):
            return u
        length *= const.IMPLICIT_STEP_REDUCTION
    return 0.0


@kernel
def _accept_implicit_step(state: IntegratorState, kind: BreakpointKind, u: float) -> None:
    record_mode(state.history, state.current.t, state.active_set.is_active)
    accept_step(state, kind, u)
    state.last_implicit_time, state.is_new_mode = state.current.t, True
    state.is_leaving[:] = False


@kernel
def step_past_stall(state: IntegratorState) -> None:
    """Advance `state` where no mode can be continued, by a step that doubles if that recurs."""
    window = const.STALL_RECURRENCE_FACTOR * max(state.stall_step_size, state.stall_progress)
    recurs = state.current.t - state.last_implicit_time <= window
    length = max(const.MIN_STALL_STEP, 2 * state.stall_step_size * recurs, state.stall_progress)
    state.stall_step_size = length
    if length > const.MAX_STALL_STEP:
        state.status = IntegratorStatus.FAILED
        return
    u = _try_step(state, length, length * const.EXPLICIT_FALLBACK_RATIO)
    if u == 0:
        u = _set_trial_time(state, length)
        take_explicit_step(state.active_set, state.current, u, state.trial)
    _accept_implicit_step(state, BreakpointKind.FORCED_STEP, u)


@kernel
def _measure_cycle_spacing(state: IntegratorState) -> float:
    """Return the time between switches of a cycle that would exceed the budget, or else 0."""
    now = state.current.t
    spacing = get_recent_duration(state.history, const.HISTORY_LENGTH, now) / const.HISTORY_LENGTH
    rate = (state.current.speeds[0] + state.current.speeds[1]) / 2
    switch_count = math.expm1(min(rate * (state.until - now), const.MAX_EXPONENT)) / rate / spacing
    is_fast = spacing * math.exp(min(rate * now, const.MAX_EXPONENT)) < const.MIN_CYCLE_SPACING
    factor = const.DAMPED_CYCLE_FACTOR if state.damped else 1
    is_persistent = now - state.last_implicit_time > spacing * const.HISTORY_LENGTH * factor
    return spacing if is_fast and is_persistent and switch_count > state.budget else 0.0


@kernel
def step_over_zeno_point(state: IntegratorState) -> bool:
    """Advance `state` by an implicit step if switches are too dense. Return whether it did."""
    length = state.zeno_step_size
    kind = BreakpointKind.ZENO_STEP if state.damped else BreakpointKind.FORCED_STEP
    if get_recent_duration(state.history, 2, state.current.t) <= length:
        state.zeno_step_size = min(length * state.zeno_step_growth, state.max_zeno_step_size)
    else:
        length = const.CYCLE_STEP_FACTOR * _measure_cycle_spacing(state)
        kind = BreakpointKind.FORCED_STEP
    if length == 0:
        return False
    u = _try_step(state, length, const.MIN_IMPLICIT_STEP)
    if u > 0:
        _accept_implicit_step(state, kind, u)
    else:
        set_scores(state.active_set.oracle, state.current)
    return u > 0
