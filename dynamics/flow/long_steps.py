"""Long Zeno steps for large sparse games, and short ones where they affect a requested time.

Nested Zeno points come in bursts. While an index slides, its tie determines its mass, whatever the
earlier steps were. The error of a step persists only in indices that have since become inactive,
and each of those has the error that it had when it was last active. A first run takes long steps
everywhere and finds those times. If there are any, a second run takes short steps before each.
It can reveal further such times, which a third run covers.
"""

import math

import numpy as np

from dynamics.arrays import Array
from dynamics.flow import constants as const
from dynamics.flow.accuracy import bound_zeno_errors, find_settled_steps, iterate_last_active_steps
from dynamics.flow.breakpoints import BreakpointKind
from dynamics.flow.state import (
    IntegratorSettings,
    IntegratorWorkspace,
    compute_zeno_schedule,
    is_large_and_sparse,
)
from dynamics.flow.trajectory import Trajectory, integrate_trajectory
from dynamics.games.game import Game


def allows_long_steps(game: Game) -> bool:
    """Return whether `game` is large and sparse with H ≠ 0. Where H = 0, every error persists."""
    if not is_large_and_sparse(game):
        return False
    direction = np.linspace(0, 1, game.n_arms)
    return bool(game.derivative(*game.start(), direction, np.zeros(game.n_scenarios))[1].any())


def integrate_with_long_steps(
    game: Game,
    z: Array,
    until: float,
    settings: IntegratorSettings,
    workspace: IntegratorWorkspace,
    exact_times: Array,
) -> Trajectory:
    """Return a trajectory from `z` with short steps where they affect `exact_times`."""
    short: list[tuple[float, float]] = []
    for _ in range(const.MAX_LONG_STEP_RUNS):
        settings = settings._replace(long_step_intervals=_compute_complement(short))
        trajectory = integrate_trajectory(game, z, until, settings, workspace)
        if not (inexact := _find_inexact_intervals(trajectory, exact_times)):
            break
        # Without uniqueness the ties do not determine the state, so every error persists.
        short += inexact if trajectory.unique else [(0.0, math.inf)]
    return trajectory


def _compute_complement(intervals: list[tuple[float, float]]) -> tuple[tuple[float, float], ...]:
    """Return, in order, the intervals of positive time that none of `intervals` covers."""
    complement, covered = [], 0.0
    for start, end in [*sorted(intervals), (math.inf, math.inf)]:
        if start > covered:
            complement.append((covered, start))
        covered = max(covered, end)
    return tuple(complement)


def _find_inexact_intervals(trajectory: Trajectory, t: Array) -> list[tuple[float, float]]:
    """Return the intervals whose long steps affect the times `t`."""
    bounds, times = bound_zeno_errors(trajectory), trajectory.times
    max_short_step = compute_zeno_schedule(trajectory.settings, is_long=False)[1]
    max_long_step = compute_zeno_schedule(trajectory.settings, is_long=True)[1]
    steps = np.unique(np.maximum(times.searchsorted(t[t <= trajectory.until]) - 1, 0))
    steps = steps[bounds[steps] > max_short_step].clip(max=len(times) - 2)
    if not steps.size:
        return []
    final_steps = np.unique(np.concatenate(list(iterate_last_active_steps(trajectory, steps))))
    padding = const.PADDING_STEPS * max_long_step / trajectory.settings.time_scale
    is_settled = (bounds[:-1] <= max_short_step) | find_settled_steps(trajectory)
    lengths = np.diff(times) * trajectory.settings.time_scale
    is_long_step = (trajectory.kinds == BreakpointKind.ZENO_STEP) & (lengths > 2 * max_short_step)
    intervals = []
    for step in final_steps[~is_settled[final_steps]]:
        # A short burst is repeated whole, and a long one from its last long mode.
        first = _find_run_start(bounds > 0, step)
        if step - first > const.MAX_REPEATED_BREAKPOINTS:
            first = _find_run_start(~is_settled, step)
        if is_long_step[first : step + 1].any():
            start = times[max(first - 1, 0)]
            intervals.append((float(start), float(times[step + 1] + padding)))
    return intervals


def _find_run_start(flags: Array, index: int) -> int:
    """Return the first index of the run of true `flags` that ends at `index`."""
    return int(np.flatnonzero(~flags[:index]).max(initial=-1)) + 1
