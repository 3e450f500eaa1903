"""Dense output: states between breakpoints, recomputed from the stored active sets."""

import math

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, fill_vector, vector_min
from dynamics.arrays import Matrix, Vector
from dynamics.flow import constants as const
from dynamics.flow.active_set import (
    ActiveSetState,
    evaluate_trial_point,
    set_offsets,
    solve_sliding_step,
    update_factorization,
)
from dynamics.flow.breakpoints import BreakpointBuffer, BreakpointKind
from dynamics.flow.point import FlowPoint, get_speed, scale_step, set_scores


class SampleBuffer(Struct):
    """The sorted times `t` (n,), and the outputs `z` and `w` (n, size) and `dVdt` (n,)."""

    t: Vector
    z: Matrix
    w: Matrix
    dVdt: Vector
    time_scale: float


@kernel
def _get_decay(buffer: BreakpointBuffer, k: int, point: FlowPoint, j: int) -> float:
    """Return the factor on coordinate `j`, if it is inactive, in the step to breakpoint `k`."""
    speed = get_speed(point, j)
    return buffer.decay[k] if speed == 1 else 1 - scale_step(point, j, 1 - buffer.decay[k])


@kernel
def _interpolate_increment(
    active_set: ActiveSetState, buffer: BreakpointBuffer, k: int, current: FlowPoint, u: float
) -> None:
    """Set δ by linear interpolation to breakpoint `k`, so that the path is continuous there."""
    fill_vector(active_set.delta, 0.0)
    active_set.is_active[:] = False
    for entry in range(buffer.offsets[k], buffer.offsets[k + 1]):
        j = buffer.index[entry]
        active_set.is_active[j] = True
        active_set.delta[j] = buffer.value[entry] - _get_decay(buffer, k, current, j) * current.z[j]
    # Normalise δ to sum to u, because rounding error dominates a very short step.
    for first, last in ((0, current.n_arms), (current.n_arms, len(current.z))):
        total, side_u = 0.0, scale_step(current, first, u)
        for j in range(first, last):
            active_set.delta[j] = (
                max(active_set.delta[j], const.MIN_INCREMENT) * active_set.is_active[j]
            )
            total += active_set.delta[j]
        for j in range(first, last):
            active_set.scratch[j] = active_set.delta[j] / total
            active_set.delta[j] = side_u * active_set.scratch[j]


@kernel
def _compute_sample(
    active_set: ActiveSetState,
    buffer: BreakpointBuffer,
    k: int,
    current: FlowPoint,
    trial: FlowPoint,
    samples: SampleBuffer,
    row: int,
) -> None:
    t = samples.t[row]
    u = (
        1 - buffer.decay[k]
        if t >= buffer.time[k]
        else -math.expm1(samples.time_scale * (current.t - t))
    )
    samples.dVdt[row] = math.nan
    set_scores(active_set.oracle, current)
    _interpolate_increment(active_set, buffer, k, current, u)
    set_offsets(active_set, current)
    copy_vector(samples.w[row], active_set.scratch)
    evaluate_trial_point(active_set, current, u, trial)
    copy_vector(samples.z[row], trial.z)
    if buffer.kind[k] >= BreakpointKind.ZENO_STEP or active_set.oracle.failed:
        return
    update_factorization(active_set, trial)
    if solve_sliding_step(active_set, current, u, trial):
        rate = 0.0
        for j in range(len(trial.z)):
            speed = get_speed(trial, j)
            rate += (trial.w[j] - speed * trial.z[j]) * trial.gap[j] + trial.z[j] * trial.slope[j]
            samples.w[row, j] = trial.w[j] / speed
        # Near the start of a nearly singular mode, rounding error can make δ negative.
        if vector_min(active_set.delta) >= -const.TIE_TOLERANCE_FACTOR * trial.rounding_error:
            copy_vector(samples.z[row], trial.z)
        samples.dVdt[row] = samples.time_scale * rate


@compiled
def replay_chunk(
    active_set: ActiveSetState,
    buffer: BreakpointBuffer,
    current: FlowPoint,
    trial: FlowPoint,
    samples: SampleBuffer,
) -> None:
    """Fill `samples` from `buffer`. `current` must be the chunk's start, and is overwritten."""
    k, active_set.residual_tolerance = 0, const.REPLAY_TOLERANCE
    for row in range(len(samples.t)):
        while k < buffer.count - 1 and buffer.time[k] <= samples.t[row]:
            K = current.n_arms
            p_decay, mu_decay = _get_decay(buffer, k, current, 0), _get_decay(buffer, k, current, K)
            for j in range(len(current.z)):
                current.z[j] *= p_decay if j < K else mu_decay
            for entry in range(buffer.offsets[k], buffer.offsets[k + 1]):
                current.z[buffer.index[entry]] = buffer.value[entry]
            current.t, k = buffer.time[k], k + 1
        _compute_sample(active_set, buffer, k, current, trial, samples, row)
