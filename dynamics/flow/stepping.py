"""One step along a mode, which ends at the first event.

The guard of an active index is its weight, and that of an inactive index is its gap. An event
occurs when a guard reaches its threshold. The size of a step of duration h is σ = eʰ − 1, in which
the guards of a bilinear game, multiplied by 1 + σ, are exactly linear.
"""

import math
from enum import IntEnum

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics.arrays import Vector
from dynamics.flow import constants as const
from dynamics.flow.active_set import ActiveSetState, solve_sliding_step, update_factorization
from dynamics.flow.cubic import find_first_crossing
from dynamics.flow.point import FlowPoint, get_side, get_speed, scale_step, set_scores
from dynamics.flow.ties import estimate_weight_error, is_singular, remove_null_component


class StepOutcome(IntEnum):
    """The result of `take_step`, which determines the driver's next operation."""

    ACCEPTED = 0
    """The trial point is valid and the mode continues: take another step."""
    EVENT = 1
    """The trial point is valid and a guard is at its threshold: select a new mode."""
    FAILED = 2
    """No valid trial point was found: take an implicit step from the current point."""


class StepController(Struct):
    """The state of step-size control. Each vector has one entry per arm and scenario."""

    active_set: ActiveSetState
    threshold: Vector
    """The value of each guard at its event: relative for a gap, absolute for a weight."""
    margin: Vector
    """The minimum value of each guard that rounding error cannot explain."""
    slope: Vector
    curvature: Vector
    """An active weight is modelled as w + slope·σ + curvature·σ²."""
    max_step: float
    max_growth: float
    """The maximum relative growth of eᵗ·pᵢ in a step, within which the scores are nearly cubic."""
    overshoot: float
    """The margins past zero at which events occur: 0, except in the perturbed run."""
    u: float = 0.0
    """The size of the last step, as 1 − e⁻ʰ."""
    step_limit: float = 0.0
    fitted_step: float = 0.0
    """The σ of the step to which the weight model was fitted."""
    undershoot_count: int = 0
    """The number of consecutive steps that were shortened to a predicted event."""


def create_step_controller(
    active_set: ActiveSetState, analytic: bool, min_speed: float, overshoot: float
) -> StepController:
    """Allocate a controller, with shorter steps for unequal speeds or if not `analytic`."""
    max_step, max_growth = const.ANALYTIC_STEP_LIMITS if analytic else const.NONSMOOTH_STEP_LIMITS
    if min_speed < 1:
        max_step = min(max_step, const.MAX_UNEQUAL_SPEED_STEP)
    threshold, margin, slope, curvature = np.zeros((4, len(active_set.is_active)))
    return StepController(
        active_set=active_set,
        threshold=threshold,
        margin=margin,
        slope=slope,
        curvature=curvature,
        max_step=max_step,
        max_growth=max_growth,
        overshoot=overshoot,
    )


@kernel
def _get_guard(active_set: ActiveSetState, point: FlowPoint, j: int) -> float:
    return point.w[j] if active_set.is_active[j] else point.gap[j] / point.scale[get_side(point, j)]


@kernel
def _is_tangent(controller: StepController, point: FlowPoint, j: int) -> bool:
    """Return whether gap `j` may be tangent to zero, so that only a clear crossing is an event."""
    is_flat = abs(point.slope[j]) < const.TANGENT_SLOPE * point.scale[get_side(point, j)]
    return is_flat and controller.threshold[j] == 0 and not controller.active_set.is_active[j]


@kernel
def set_guard_thresholds(controller: StepController, current: FlowPoint, is_new_mode: bool) -> None:
    """Set `controller.margin` and `controller.threshold` at `current`.

    A threshold is zero once its guard has exceeded the margin, and negative until then.
    """
    active_set, ties = controller.active_set, controller.active_set.ties
    margin, threshold = controller.margin, controller.threshold
    for j in range(len(margin)):
        margin[j] = const.GAP_MARGIN_FACTOR * current.rounding_error
    for a in range(ties.size):
        if ties.is_active[a]:
            margin[ties.index[a]] = estimate_weight_error(ties, current) * ties.column_scale[a]
    for j in range(len(margin)):
        value = _get_guard(active_set, current, j)
        if is_new_mode:
            controller.slope[j] = controller.curvature[j] = 0.0
            min_slope = const.TANGENT_SLOPE * current.scale[get_side(current, j)]
            is_rising = not active_set.is_active[j] and current.slope[j] > min_slope
            threshold[j] = min(0.0, value) - margin[j] * (
                const.REDUCED_MARGIN if is_rising else 1.0
            )
        overshoot = controller.overshoot * margin[j]
        if value > margin[j]:
            threshold[j] = -overshoot
        elif value <= threshold[j] or _is_tangent(controller, current, j):
            threshold[j] = min(0.0, value) - const.REDUCED_MARGIN * margin[j]
        elif threshold[j] < -overshoot - const.FULL_MARGIN_CUTOFF * margin[j]:
            threshold[j] = min(threshold[j], -margin[j])
    if is_new_mode:
        controller.step_limit = controller.max_step
        controller.fitted_step, controller.undershoot_count = 0.0, 0


@kernel
def _propose_step(controller: StepController, current: FlowPoint) -> float:
    """Return the σ to try: at most the step to the first event under linear extrapolation."""
    active_set, sigma, event_step = controller.active_set, controller.step_limit, math.inf
    for j in range(len(current.z)):
        distance = _get_guard(active_set, current, j) - controller.threshold[j]
        if active_set.is_active[j]:
            rate = controller.slope[j]
            if j < current.n_arms and current.w[j] * sigma > controller.max_growth * current.z[j]:
                sigma = controller.max_growth * current.z[j] / current.w[j]
        else:
            scale = current.scale[get_side(current, j)]
            rate = (current.gap[j] + current.slope[j]) / scale - controller.threshold[j]
        if distance > 0 and distance < -rate * event_step:
            event_step = distance / -rate
    controller.undershoot_count = controller.undershoot_count + 1 if event_step < sigma else 0
    # Repeated undershoots mean that the prediction is wrong, so steps grow until they pass it.
    if controller.undershoot_count > const.MAX_UNDERSHOOTS:
        event_step = max(event_step, const.UNDERSHOOT_GROWTH * controller.u)
    return min(sigma, event_step)


@kernel
def _predict_increment(
    controller: StepController, current: FlowPoint, sigma: float, u: float
) -> None:
    """Set δ from the weight model, normalised on each side so that mass is conserved."""
    active_set, delta = controller.active_set, controller.active_set.delta
    divisor = const.PREDICTOR_MASS_DIVISOR * sigma + const.MIN_DENOMINATOR
    horizon = min(sigma, const.MAX_EXTRAPOLATION * controller.fitted_step)
    for first, last in ((0, current.n_arms), (current.n_arms, len(delta))):
        total = 0.0
        for j in range(first, last):
            mean_slope = controller.slope[j] / 2 + horizon * controller.curvature[j] / 3
            mean = current.w[j] + horizon * mean_slope
            delta[j] = max(mean, -current.z[j] / divisor) if active_set.is_active[j] else 0.0
            total += delta[j]
        factor = scale_step(current, first, u) / total
        for j in range(first, last):
            delta[j] *= factor


@kernel
def _fit_weights(
    controller: StepController, current: FlowPoint, trial: FlowPoint, sigma: float
) -> float:
    """Fit each weight's model to its end values and mean. Return the maximum nonlinearity."""
    active_set, ties, max_nonlinearity = controller.active_set, controller.active_set.ties, 0.0
    if sigma <= controller.fitted_step * const.MIN_FIT_RATIO or sigma == 0:
        # On so short a step, only a change well above rounding error determines the slope.
        for j in ties.index[: ties.size]:
            if abs(trial.w[j] - current.w[j]) > controller.margin[j] / const.SLOPE_MARGIN_DIVISOR:
                controller.slope[j] = (trial.w[j] - current.w[j]) / sigma
        return max_nonlinearity
    nonlinearities = active_set.correction
    for first, last in ((0, ties.n_arms), (ties.n_arms, ties.size)):
        # δ/duration is the mean of w under the density (1 + σ)ˢ⁻¹, whose centroid is 1/2 − skew.
        speed = get_speed(current, ties.index[first])
        duration = scale_step(current, ties.index[first], controller.u) / speed
        skew = (1 - speed) * sigma / (12 + 6 * sigma)
        for a in range(first, last):
            j = ties.index[a]
            linear_mean = (current.w[j] + trial.w[j]) / 2 - skew * (trial.w[j] - current.w[j])
            nonlinearities[a] = (active_set.delta[j] / duration - linear_mean) / ties.column_scale[
                a
            ]
    # δ's null component comes from the predictor. Its rounding would separate duplicate arms.
    if is_singular(ties):
        remove_null_component(ties, nonlinearities)
    weight_error = const.WEIGHT_ERROR_FACTOR * trial.rounding_error / ties.factor.min_pivot
    for a in range(ties.size):
        j, nonlinearity = ties.index[a], nonlinearities[a] * ties.column_scale[a]
        if abs(nonlinearity) * sigma < weight_error * ties.column_scale[a]:
            nonlinearity = 0.0
        controller.slope[j] = (trial.w[j] - current.w[j] + 6 * nonlinearity) / sigma
        controller.curvature[j] = -6 * nonlinearity / sigma / sigma
        mass = max(trial.z[j], const.MASS_FLOOR * sigma)
        max_nonlinearity = max(max_nonlinearity, abs(nonlinearity) * sigma / mass)
    controller.fitted_step = sigma
    return max_nonlinearity


@kernel
def _locate_event(
    controller: StepController,
    current: FlowPoint,
    trial: FlowPoint,
    sigma: float,
    event_tolerance: float,
) -> tuple[float, bool]:
    """Return the step's fraction before the first event, and whether `trial` is at an event."""
    active_set, fraction, has_event = controller.active_set, 1.0, False
    for j in range(len(current.z)):
        threshold, tolerance = controller.threshold[j], event_tolerance * controller.margin[j]
        if active_set.is_active[j]:
            y0, y1 = current.w[j] - threshold, trial.w[j] - threshold
            quadratic_term = controller.curvature[j] * sigma * sigma
            s0, s1 = y1 - y0 - quadratic_term, y1 - y0 + quadratic_term
        else:
            side = get_side(current, j)
            start_threshold = threshold * current.scale[side]
            end_threshold = threshold * trial.scale[side]
            y0, y1 = current.gap[j] - start_threshold, (1 + sigma) * (trial.gap[j] - end_threshold)
            s0 = sigma * (current.gap[j] + current.slope[j] - start_threshold)
            s1 = sigma * (trial.gap[j] + trial.slope[j] - end_threshold)
            tolerance *= (1 + sigma) * trial.scale[side]
        fraction = min(fraction, find_first_crossing(y0, s0, y1, s1, tolerance))
        has_event |= y1 <= tolerance and s1 <= 0 and not _is_tangent(controller, trial, j)
    return fraction, has_event


@kernel
def _is_monotone(controller: StepController, trial: FlowPoint) -> bool:
    """Return whether eᵗ·z is non-decreasing, which rounding can violate near a singularity."""
    active_set, tolerance = controller.active_set, const.TIE_TOLERANCE_FACTOR * trial.rounding_error
    for j in active_set.ties.index[: active_set.ties.size]:
        max_decrease = const.MONOTONICITY_MARGINS * controller.margin[j] * controller.u + tolerance
        if active_set.delta[j] < -max_decrease:
            return False
    return True


@kernel
def _has_moved(current: FlowPoint, trial: FlowPoint) -> bool:
    for j in range(len(current.z)):
        if abs(trial.z[j] - current.z[j]) > 0:
            return True
    return False


@kernel
def _shift_weight_model(controller: StepController, sigma: float) -> None:
    ties, slope, curvature = controller.active_set.ties, controller.slope, controller.curvature
    for j in ties.index[: ties.size]:
        slope[j] = (slope[j] + 2 * curvature[j] * sigma) * (1 + sigma)
        curvature[j] *= (1 + sigma) * (1 + sigma)


@kernel
def take_step(
    controller: StepController, current: FlowPoint, trial: FlowPoint, until: float
) -> StepOutcome:
    """Set `trial` to the next point of the mode, no later than `until`, and return the outcome."""
    active_set, event_tolerance = controller.active_set, const.EVENT_TOLERANCE
    remaining = math.expm1(min(until - current.t, const.MAX_STEP_DURATION))
    sigma = min(_propose_step(controller, current), remaining)
    if controller.undershoot_count >= const.MAX_STEP_ATTEMPTS:
        return StepOutcome.FAILED
    for attempt in range(const.MAX_STEP_ATTEMPTS):
        controller.u = sigma / (1 + sigma)
        _predict_increment(controller, current, sigma, controller.u)
        converged = solve_sliding_step(active_set, current, controller.u, trial)
        if active_set.oracle.failed:
            break
        nonlinearity = _fit_weights(controller, current, trial, sigma) if converged else math.inf
        fraction, has_event = const.STEP_REDUCTION, False
        if nonlinearity < const.MAX_NONLINEARITY:
            fraction, has_event = _locate_event(controller, current, trial, sigma, event_tolerance)
            if fraction == 1 and not _is_monotone(controller, trial):
                break
        else:
            controller.step_limit, controller.fitted_step = sigma * fraction, 0.0
            set_scores(active_set.oracle, trial if converged else current)
            update_factorization(active_set, trial if converged else current)
        if fraction == 1:
            trial.t = until if sigma == remaining else min(current.t + math.log1p(sigma), until)
            _shift_weight_model(controller, sigma)
            if nonlinearity < const.LOW_NONLINEARITY:
                step_limit = max(controller.step_limit, const.STEP_GROWTH * sigma)
                controller.step_limit = min(controller.max_step, step_limit)
            if has_event:
                return StepOutcome.EVENT
            has_advanced = sigma == remaining or _has_moved(current, trial)
            return StepOutcome.ACCEPTED if has_advanced else StepOutcome.FAILED
        # Beyond a jump of H, a weight is barely negative and each fraction is nearly 1.
        is_slow = attempt > const.LAST_STRICT_ATTEMPT
        sigma *= min(fraction, const.STEP_REDUCTION) if is_slow else fraction
        if attempt > const.LAST_STRICT_ATTEMPT and nonlinearity < const.MAX_NONLINEARITY:
            # The guard's rounding error exceeds the game's estimate.
            event_tolerance = min(2 * event_tolerance, const.MAX_EVENT_TOLERANCE)
    return StepOutcome.FAILED
