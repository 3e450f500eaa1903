"""The settings and mutable state of one run of the integrator."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics.arrays import Array, Flags, Indices, Vector
from dynamics.flow import constants as const
from dynamics.flow.active_set import ActiveSetState, create_active_set
from dynamics.flow.breakpoints import (
    BreakpointBuffer,
    BreakpointKind,
    add_breakpoint,
    create_buffer,
)
from dynamics.flow.pivoting import Homotopy, create_homotopy
from dynamics.flow.point import FlowPoint, copy_point, create_point
from dynamics.flow.stepping import StepController, create_step_controller
from dynamics.games.game import Game
from dynamics.saved_format import register_saved_type


class IntegratorStatus(IntEnum):
    """The status of a run. It changes from `RUNNING` to one of the others, which end the run."""

    RUNNING = 0
    """Steps continue. A run that reaches the memory limit is stopped with this status."""
    FINISHED = 1
    """A step reached `until`."""
    ARRIVED = 2
    """The path reached an equilibrium in finite time, and is constant afterwards."""
    ASYMPTOTIC = 3
    """The rest of the path is an exponential decay, to within rounding error."""
    OUT_OF_BUDGET = 4
    """The number of switches or steps reached the limit set by `budget`."""
    FAILED = 5
    """A stall persisted at the maximum step size, or too many indices were tied."""


@register_saved_type(
    "flow-settings",
    "tolerance budget seed speeds temperature long_step_intervals",
    shadow="perturbed",
)
class IntegratorSettings(NamedTuple):
    """The arguments of `integrate` that determine a trajectory."""

    tolerance: float
    budget: int
    seed: int | None = None
    perturbed: bool = False
    """Whether to delay events and lengthen Zeno steps, in order to measure their effect."""
    speeds: tuple[float, float] = (1.0, 1.0)
    temperature: float = 0.0
    long_step_intervals: tuple[tuple[float, float], ...] = ()
    """The disjoint intervals of time, in order, in which Zeno steps may be long."""

    @property
    def time_scale(self) -> float:
        """The integrator's units of time per unit of the path's time."""
        return max(self.speeds)


class ModeHistory(Struct):
    """The start times and active indices of the recent modes."""

    times: Vector
    """A ring buffer of start times, indexed by mode number."""
    last_active_mode: Indices
    count: int = 0


class IntegratorState(Struct):
    """All the state that persists between calls of the compiled event loop."""

    active_set: ActiveSetState
    controller: StepController
    homotopy: Homotopy
    history: ModeHistory
    buffer: BreakpointBuffer
    current: FlowPoint
    trial: FlowPoint
    is_candidate: Flags
    """The indices among which the last mode or implicit step was selected."""
    is_leaving: Flags
    """The active indices whose weights reached zero at the last event."""
    until: float
    budget: int
    zeno_step_size: float
    """If two modes together last less than this, an implicit step of this length follows."""
    max_zeno_step_size: float
    zeno_step_growth: float
    status: int = IntegratorStatus.RUNNING
    switching: bool = True
    stalled: bool = False
    is_new_mode: bool = True
    """Whether the current mode has had no step yet."""
    unique: bool = True
    step_count: int = 0
    chunk_work: float = 0.0
    """The modelled operation count since the buffer was last flushed."""
    damped: bool = False
    """Whether H was non-zero on the last ties. Where H = 0, switches do not accumulate."""
    entry_V: float = 0.0
    """a·V_p + b·V_μ at the start of the last mode, relative to the scale of the scores."""
    dissipation: float = 0.0
    """A decaying maximum of the relative −ṗᵀHṗ, the only term that takes V to 0 in finite time."""
    window_start: float = 0.0
    window_steps: int = 0
    """The number of steps since the time `window_start`, for stall detection."""
    stall_progress: float = 0.0
    """The time that a stalled mode covered in its last window."""
    stall_step_size: float = 0.0
    last_implicit_time: float = -math.inf
    """The time at which the last implicit step ended."""


class IntegratorWorkspace(NamedTuple):
    """Work arrays that integration and sampling can use in turn."""

    active_set: ActiveSetState
    current: FlowPoint
    trial: FlowPoint


def is_large_and_sparse(game: Game) -> bool:
    """Return whether `game` has many indices, and few arms that affect its first scenario."""
    K, X = game.n_arms, game.n_scenarios
    if K + X < const.MIN_LARGE_GAME_SIZE:
        return False
    first_row = game.derivative(*game.start(), np.zeros(K), np.eye(1, X)[0])[1]
    return bool(np.count_nonzero(first_row) <= const.DENSE_ROW_FRACTION * K)


def create_workspace(game: Game, settings: IntegratorSettings) -> IntegratorWorkspace:
    """Allocate a workspace. `settings.seed` randomises the norm that chooses among selections."""
    K, size, seed = game.n_arms, game.n_arms + game.n_scenarios, settings.seed
    speeds = np.array(settings.speeds) / settings.time_scale
    norm_weight = (
        np.ones(size) if seed is None else np.random.default_rng(seed).uniform(0.2, 1, size)
    )
    oracle = game.remove_score_offsets().create_oracle()
    return IntegratorWorkspace(
        create_active_set(oracle, norm_weight, is_large_and_sparse(game)),
        create_point(K, size, speeds),
        create_point(K, size, speeds),
    )


def compute_zeno_schedule(
    settings: IntegratorSettings, is_long: bool
) -> tuple[float, float, float]:
    """Return the initial Zeno step, the maximum one, and the factor of growth per step."""
    factor = const.PERTURBED_ZENO_FACTOR if settings.perturbed else 1.0
    initial, root = settings.tolerance * const.ZENO_STEP_FACTOR, math.sqrt(settings.tolerance)
    maximum = max(initial, const.MAX_ZENO_STEP_FACTOR * root)
    if is_long:
        maximum = max(maximum, min(const.LONG_ZENO_STEP_FACTOR * root, const.MAX_LONG_ZENO_STEP))
    growth = const.LONG_ZENO_STEP_GROWTH if is_long else const.ZENO_STEP_GROWTH
    return factor * initial, factor * maximum, growth


def create_integrator(
    game: Game, z: Array, until: float, settings: IntegratorSettings, workspace: IntegratorWorkspace
) -> IntegratorState:
    """Return the state of a run from `z` at time 0 to `until`."""
    active_set, current, trial = workspace
    current.t, current.z[:] = 0.0, z
    is_candidate, is_leaving = np.zeros((2, len(z)), np.bool_)
    overshoot = const.PERTURBED_OVERSHOOT if settings.perturbed else 0.0
    zeno_step_size, max_zeno_step_size, growth = compute_zeno_schedule(settings, is_long=False)
    return IntegratorState(
        active_set=active_set,
        controller=create_step_controller(
            active_set, game.analytic, min(settings.speeds) / settings.time_scale, overshoot
        ),
        homotopy=create_homotopy(len(active_set.ties.index)),
        history=ModeHistory(
            times=np.empty(const.HISTORY_LENGTH),
            last_active_mode=np.full(len(z), -const.HISTORY_LENGTH),
        ),
        buffer=create_buffer(len(z)),
        current=current,
        trial=trial,
        is_candidate=is_candidate,
        is_leaving=is_leaving,
        until=until * settings.time_scale,
        budget=settings.budget,
        zeno_step_growth=growth,
        zeno_step_size=zeno_step_size,
        max_zeno_step_size=max_zeno_step_size,
    )


@kernel
def accept_step(state: IntegratorState, kind: BreakpointKind, u: float) -> None:
    """Store `state.trial` as a breakpoint, and make it the current point."""
    add_breakpoint(state.buffer, kind, u, state.trial, state.active_set.is_active)
    copy_point(state.current, state.trial)
    if state.current.t >= state.until:
        state.status = IntegratorStatus.FINISHED


@kernel
def record_mode(history: ModeHistory, start: float, is_active: Flags) -> None:
    """Append to `history` a mode that begins at time `start`."""
    history.times[history.count % const.HISTORY_LENGTH] = start
    history.count += 1
    for j in range(len(is_active)):
        if is_active[j]:
            history.last_active_mode[j] = history.count


@kernel
def get_recent_duration(history: ModeHistory, mode_count: int, now: float) -> float:
    """Return the duration of the last `mode_count` modes, or infinity if there were fewer."""
    if mode_count > history.count:
        return math.inf
    return now - history.times[(history.count - mode_count) % const.HISTORY_LENGTH]


@kernel
def was_active(history: ModeHistory, j: int, mode_count: int) -> bool:
    """Return whether index `j` was active in one of the last `mode_count` modes."""
    return history.last_active_mode[j] > history.count - mode_count
