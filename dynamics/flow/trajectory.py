"""One solution of inclusion (5): running the event loop, and sampling the stored result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.flow import constants as const
from dynamics.flow.breakpoints import BreakpointKind, TrajectoryChunk, flush_buffer
from dynamics.flow.driver import advance_integrator
from dynamics.flow.lyapunov import compute_lyapunov_parts
from dynamics.flow.replay import SampleBuffer, replay_chunk
from dynamics.flow.state import (
    IntegratorSettings,
    IntegratorState,
    IntegratorStatus,
    IntegratorWorkspace,
    compute_zeno_schedule,
    create_integrator,
    create_workspace,
)
from dynamics.games.game import Game
from dynamics.progress import run_in_slices, show_progress
from dynamics.saved_format import register_saved_type


@register_saved_type("tail", "t z w V arrived V_mu")
class AsymptoticSegment(NamedTuple):
    """The path after the last breakpoint: from time t, z decays to w at each side's speed."""

    t: float
    z: Array
    w: Array
    V: float
    """V at time t, or 0 if the path has arrived. Later values are extrapolated from it."""
    arrived: bool
    V_mu: float = 0.0
    """The part of V that decays at the speed of μ. The rest decays at the speed of p."""

    def extrapolate_lyapunov(self, t: Array, speeds: tuple[float, float]) -> Array:
        """Return the two parts of V at the n times `t`, shape (n, 2)."""
        return np.exp(np.outer(self.t - t, speeds)) * [self.V - self.V_mu, self.V_mu]


class SampledStates(NamedTuple):
    """The state z, the selection w and dV/dt, with one row per time."""

    z: Array
    w: Array
    dVdt: Array


@register_saved_type(
    "trajectory",
    "game settings until unique times kinds switch_times",
    tail="asymptote",
    legs="chunks",
    obstacle="termination_reason",
)
@dataclass(repr=False, eq=False)
class Trajectory:
    """The breakpoints of a solution on [0, until], from which any state can be recomputed."""

    game: Game
    settings: IntegratorSettings
    chunks: list[TrajectoryChunk]
    asymptote: AsymptoticSegment | None
    until: float
    unique: bool
    termination_reason: str | None
    """The reason why the run ended before the requested time, or None."""

    @cached_property
    def times(self) -> Array:
        """Time 0, followed by the time of each breakpoint."""
        return np.concatenate([[0.0], *(chunk.time for chunk in self.chunks)])

    @cached_property
    def kinds(self) -> Array:
        """The `BreakpointKind` code of each breakpoint."""
        return np.concatenate([np.empty(0, np.int64), *(chunk.kind for chunk in self.chunks)])

    @cached_property
    def switch_times(self) -> Array:
        """The times at which the mode changes."""
        starts = self.times[1:-1][self.kinds[1:] != BreakpointKind.SAME_MODE]
        arrives = self.asymptote is not None and self.asymptote.arrived and self.chunks
        return np.append(starts, self.times[-1]) if arrives else starts

    @property
    def error_floor(self) -> float:
        """The error that a comparison with a second run may not detect."""
        return const.ERROR_FLOOR

    def iterate_active_sets(self) -> Iterator[Array]:
        """Yield the active indices of the step to each breakpoint."""
        for chunk in self.chunks:
            yield from np.split(chunk.active_indices, chunk.offsets[1:-1])

    def concatenate_active_sets(self) -> tuple[Array, Array]:
        """Return the active indices of all steps, and the offset of each step among them."""
        counts = np.concatenate([[0], *(np.diff(chunk.offsets) for chunk in self.chunks)])
        return np.concatenate([chunk.active_indices for chunk in self.chunks]), counts.cumsum()

    def integrate_again(self, z: Array, until: float, settings: IntegratorSettings) -> "Trajectory":
        """Return the trajectory of the same game and method, for other arguments."""
        return integrate_trajectory(self.game, z, until, settings)

    def is_resolved(self, t: Array) -> Array:
        """Return whether each time in `t` is outside every implicit step."""
        implicit = np.concatenate([[False], self.kinds >= BreakpointKind.ZENO_STEP, [False]])
        return ~implicit[np.searchsorted(self.times, t, side="right")]

    def compute_states(
        self, t: Array, workspace: IntegratorWorkspace | None = None
    ) -> SampledStates:
        """Return the states at the times `t`, which may be in any order."""
        if not (t[1:] > t[:-1]).all():
            distinct, rows = np.unique(t, return_inverse=True)
            return SampledStates(
                *(array[rows] for array in self.compute_states(distinct, workspace))
            )
        size = self.game.n_arms + self.game.n_scenarios
        out = SampledStates(np.empty((len(t), size)), np.empty((len(t), size)), np.empty(len(t)))
        split_row = len(t) if self.asymptote is None else int(t.searchsorted(self.asymptote.t))
        if self.asymptote is not None:
            out.w[split_row:] = self.asymptote.w
            speeds, sizes = self.settings.speeds, [self.game.n_arms, self.game.n_scenarios]
            decay = np.exp(np.outer(self.asymptote.t - t[split_row:], speeds)).repeat(sizes, axis=1)
            out.z[split_row:] = self.asymptote.w + decay * (self.asymptote.z - self.asymptote.w)
            out.dVdt[split_row:] = (
                -self.asymptote.extrapolate_lyapunov(t[split_row:], speeds) @ speeds
            )
        if split_row:
            self._replay_chunks(
                t[:split_row], out, workspace or create_workspace(self.game, self.settings)
            )
        return out

    def _replay_chunks(self, t: Array, out: SampledStates, workspace: IntegratorWorkspace) -> None:
        active_set, current, trial = workspace
        bounds = [*t.searchsorted([chunk.t for chunk in self.chunks]).tolist(), len(t)]
        with show_progress("Sampling the path", len(t)) as report:
            for chunk, first, last in zip(self.chunks, bounds, bounds[1:]):
                for row in range(first, last, const.ROWS_PER_CALL):
                    rows = slice(row, min(row + const.ROWS_PER_CALL, last))
                    samples = SampleBuffer(
                        t=t[rows],
                        z=out.z[rows],
                        w=out.w[rows],
                        dVdt=out.dVdt[rows],
                        time_scale=self.settings.time_scale,
                    )
                    current.t, current.z[:] = chunk.t, chunk.z
                    replay_chunk(active_set, chunk.to_buffer(), current, trial, samples)
                    self.game.raise_if_failed(active_set.oracle)
                    report(rows.stop)


def integrate_trajectory(
    game: Game,
    z: Array,
    until: float,
    settings: IntegratorSettings,
    workspace: IntegratorWorkspace | None = None,
) -> Trajectory:
    """Run the integrator from `z` at time 0 until the time `until`, or until it terminates."""
    state = create_integrator(
        game, z, until, settings, workspace or create_workspace(game, settings)
    )
    current, start, entry_count = state.current, (0.0, z.copy()), 0
    chunks: list[TrajectoryChunk] = []
    final_time, stages = state.until, _iterate_stages(state, settings)
    next(stages)

    def advance_slice(step_count: int) -> float | None:
        nonlocal start, entry_count
        is_chunk_complete = advance_integrator(state, step_count * const.WORK_PER_SLICE_STEP)
        game.raise_if_failed(state.active_set.oracle)
        if is_chunk_complete:
            if state.buffer.count:
                chunks.append(flush_buffer(state.buffer, *start, settings.time_scale))
                entry_count += len(chunks[-1].value)
            start, state.chunk_work = (current.t, current.z.copy()), 0.0
        if state.status == IntegratorStatus.FINISHED and next(stages, False):
            state.status = IntegratorStatus.RUNNING
        is_running = state.status == IntegratorStatus.RUNNING
        return current.t if is_running and entry_count < const.MAX_STORED_ENTRIES else None

    run_in_slices("Integrating", final_time, advance_slice)
    reason = _get_termination_reason(state)
    has_converged = state.status in (IntegratorStatus.ARRIVED, IntegratorStatus.ASYMPTOTIC)
    end = until if current.t == final_time else current.t / settings.time_scale
    if chunks:  # Scaling `until` and dividing it again can change its last digit.
        chunks[-1].time[-1] = end
    asymptote = _create_asymptote(game, state, end) if has_converged or not chunks else None
    return Trajectory(
        game, settings, chunks, asymptote, end if reason else until, state.unique, reason
    )


def _iterate_stages(state: IntegratorState, settings: IntegratorSettings) -> Iterator[bool]:
    """Set `state` up for each interval of short or long Zeno steps in turn, and yield True."""
    final_time, step_size = state.until, state.zeno_step_size
    edges = [edge * settings.time_scale for pair in settings.long_step_intervals for edge in pair]
    for index, edge in enumerate([*edges, final_time]):
        if index < len(edges) and edge <= state.current.t:
            continue
        is_long = index % 2 == 1
        _, state.max_zeno_step_size, state.zeno_step_growth = compute_zeno_schedule(
            settings, is_long
        )
        state.until = min(edge, final_time)
        state.zeno_step_size = min(step_size, state.max_zeno_step_size)
        yield True
        if state.until == final_time:
            return
        step_size = max(step_size, state.zeno_step_size)


def _create_asymptote(game: Game, state: IntegratorState, t: float) -> AsymptoticSegment:
    z = state.current.z.copy()
    if state.status == IntegratorStatus.ARRIVED:
        return AsymptoticSegment(t, z, z, 0.0, arrived=True)
    limit = (
        np.maximum(state.current.w, 0) if state.status == IntegratorStatus.ASYMPTOTIC else z.copy()
    )
    for side in np.split(limit, [game.n_arms]):
        side /= side.sum()
    V_p, V_mu = compute_lyapunov_parts(game, z[None])[0].tolist()
    return AsymptoticSegment(t, z, limit, V_p + V_mu, arrived=False, V_mu=V_mu)


def _get_termination_reason(state: IntegratorState) -> str | None:
    advice = "try a smaller `until` or a looser `tolerance`"
    if state.active_set.ties.overflowed:
        return f"more than {const.MAX_TIES:,} arms and scenarios are tied at once; try `iterate`."
    reasons: dict[int, str] = {
        IntegratorStatus.RUNNING: (
            f"its {state.history.count:,} switches fill the memory allowed; {advice}."
        ),
        IntegratorStatus.OUT_OF_BUDGET: (
            f"it used up its budget of {state.budget:,} switches; {advice}, or a larger `budget`."
        ),
        IntegratorStatus.FAILED: (
            "no selection satisfies the inclusion there, as happens where D has a kink; "
            "try `check`, or `iterate`."
        ),
    }
    return reasons.get(state.status)
