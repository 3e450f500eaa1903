"""An estimate of the distance between a computed path and an exact solution."""

from collections.abc import Iterator

import numpy as np

from dynamics.arrays import Array
from dynamics.flow import constants as const
from dynamics.flow.breakpoints import BreakpointKind
from dynamics.flow.lyapunov import compute_scores
from dynamics.flow.state import compute_zeno_schedule
from dynamics.flow.trajectory import Trajectory


def estimate_error(trajectory: Trajectory, start: Array, t: Array, z: Array) -> Array:
    """Return an empirical bound on the error in any coordinate of p or μ at each time in `t`.

    `z` holds the states at those times. A second run from `start`, perturbed at each switch,
    measures the growth of small errors.
    """
    budget = (
        const.PERTURBED_BUDGET_FACTOR * trajectory.settings.budget + const.PERTURBED_EXTRA_BUDGET
    )
    settings = trajectory.settings._replace(perturbed=True, budget=budget)
    perturbed = trajectory.integrate_again(start, float(t.max()), settings)
    error, reached = np.full(len(t), np.inf), t <= perturbed.until
    probes = np.linspace(0, perturbed.until, const.PROBE_COUNT)
    times = np.concatenate([t[reached], probes])
    states = np.vstack([z[reached], trajectory.compute_states(probes).z])
    distance = np.abs(perturbed.compute_states(times).z - states).max(axis=1)
    distance = _propagate_divergence(times * min(settings.speeds), distance)[: -const.PROBE_COUNT]
    masked_error = _bound_masked_error(trajectory, times, states)[: -const.PROBE_COUNT]
    error[reached] = const.ERROR_SAFETY_FACTOR * distance + trajectory.error_floor + masked_error
    if trajectory.asymptote is not None and not trajectory.asymptote.arrived:
        error += (t > trajectory.asymptote.t) * np.abs(
            trajectory.asymptote.z - trajectory.asymptote.w
        ).max()
    return error + _bound_implicit_error(trajectory, t)


def _propagate_divergence(times: Array, distance: Array) -> Array:
    """Return each distance, raised to that of any earlier divergence decayed by e⁻ᵗ."""
    order = np.argsort(times)
    logs = np.log(np.maximum(distance, const.DIVERGENCE_THRESHOLD)) + times
    logs = np.where(distance > const.DIVERGENCE_THRESHOLD, logs, -np.inf)
    logs[order] = np.maximum.accumulate(logs[order])
    return np.maximum(distance, np.exp(logs - times))


def _bound_implicit_error(trajectory: Trajectory, t: Array) -> Array:
    """Return a multiple of the longest implicit step whose error persists at each time."""
    lengths = np.diff(trajectory.times) * trajectory.settings.time_scale
    segment = np.maximum(np.searchsorted(trajectory.times, t) - 1, 0)
    forced = np.maximum.accumulate(
        np.append(lengths * (trajectory.kinds == BreakpointKind.FORCED_STEP), 0.0)
    )
    bounds = bound_zeno_errors(trajectory)[segment]
    if trajectory.settings.long_step_intervals and trajectory.unique and bounds.any():
        bounds = np.minimum(bounds, _bound_long_step_errors(trajectory, lengths, segment))
    return const.ERROR_SAFETY_FACTOR * (t > 0) * np.maximum(forced[segment], bounds)


def _bound_long_step_errors(trajectory: Trajectory, lengths: Array, steps: Array) -> Array:
    """Return, at each of `steps`, the longest Zeno step just before an index was last active."""
    zeno_lengths = lengths * (trajectory.kinds == BreakpointKind.ZENO_STEP)
    bursts = np.split(zeno_lengths, np.flatnonzero(find_settled_steps(trajectory)))
    recent = np.concatenate([np.maximum.accumulate(burst) for burst in bursts])
    distinct, rows = np.unique(steps.clip(max=len(lengths) - 1), return_inverse=True)
    bounds = [recent[last].max() for last in iterate_last_active_steps(trajectory, distinct)]
    return np.maximum(bounds, compute_zeno_schedule(trajectory.settings, is_long=False)[1])[rows]


def find_settled_steps(trajectory: Trajectory) -> Array:
    """Return whether each step is long enough to outlast the cycles that a long Zeno step hides."""
    max_long_step = compute_zeno_schedule(trajectory.settings, is_long=True)[1]
    lengths = np.diff(trajectory.times) * trajectory.settings.time_scale
    return lengths > const.SETTLED_MODE_STEPS * max_long_step


def iterate_last_active_steps(trajectory: Trajectory, steps: Array) -> Iterator[Array]:
    """Yield, for each of the increasing `steps`, the last step so far of each index ever active."""
    indices, offsets = trajectory.concatenate_active_sets()
    last_steps, first = np.full(indices.max() + 1, -1), 0
    for end in steps + 1:
        entry_steps = np.repeat(np.arange(first, end), np.diff(offsets[first : end + 1]))
        np.maximum.at(last_steps, indices[offsets[first] : offsets[end]], entry_steps)
        first = end
        yield last_steps[last_steps >= 0]


def bound_zeno_errors(trajectory: Trajectory) -> Array:
    """Return the longest Zeno step whose error persists, at each breakpoint and after the last.

    The error vanishes once all the indices active since that step slide in one long mode.
    """
    lengths = np.diff(trajectory.times) * trajectory.settings.time_scale
    zeno_lengths = lengths * (trajectory.kinds == BreakpointKind.ZENO_STEP)
    bounds, end = np.zeros(len(lengths) + 1), 0
    zeno_steps = np.flatnonzero(zeno_lengths)
    if not zeno_steps.size:
        return bounds
    indices, offsets = trajectory.concatenate_active_sets()
    while end <= zeno_steps[-1]:
        first, end = zeno_steps[zeno_steps.searchsorted(end)], len(bounds)
        longest = np.maximum.accumulate(np.append(zeno_lengths[first:], 0.0))
        is_long = lengths[first:] > const.ZENO_DURATION_FACTOR * longest[:-1]
        is_involved = np.zeros(trajectory.game.n_arms + trajectory.game.n_scenarios, bool)
        entry = offsets[max(first - 1, 0)]
        for k in first + np.flatnonzero(is_long & trajectory.unique):
            is_involved[indices[entry : offsets[k + 1]]], entry = True, offsets[k + 1]
            if np.count_nonzero(is_involved) == entry - offsets[k]:
                end = k
                break
        bounds[first:end] = longest[: end - first]
    if trajectory.asymptote is not None and trajectory.asymptote.arrived and trajectory.unique:
        bounds[-1] = 0.0
    return bounds


def _bound_masked_error(trajectory: Trajectory, t: Array, z: Array) -> Array:
    """Return the error from scores that are tied only because large terms mask their difference.

    `z` holds the states at the times `t`. The bound is the largest tie tolerance so far at which
    two scores were tied, relative to the least difference of payoffs.
    """
    game = trajectory.game.remove_score_offsets()
    ratios, scores = np.zeros(len(t)), np.empty(z.shape[1])
    if game is trajectory.game.remove_offset()[0]:
        return ratios
    oracle, order = game.create_oracle(), np.argsort(t)
    for row, point in enumerate(z):
        rounding_error = compute_scores(game, oracle, point, scores)
        for side in map(np.sort, np.split(scores, [game.n_arms])):
            tolerance = const.TIE_TOLERANCE_FACTOR * rounding_error * abs(side[-1])
            if len(side) > 1 and side[-1] - side[-2] <= tolerance:
                ratios[row] = max(ratios[row], tolerance / game.cancellation_scale)
    ratios[order] = np.maximum.accumulate(ratios[order])
    return np.minimum(const.ERROR_SAFETY_FACTOR * ratios, 1.0) * (t > 0)
