"""The state at any time inside a mode, computed to rounding error without an ODE solver.

After a time h, with u = 1 − e⁻ʰ, the state is (1 − u)z + δ. The inactive entries of δ are 0.
Newton's method finds the active entries, which sum to u on each side and keep their scores tied.
On a side of speed s < 1, `scale_step` replaces u with 1 − e⁻ˢʰ.
"""

import math

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import Flags, Vector
from dynamics.flow import constants as const
from dynamics.flow.point import (
    FlowPoint,
    get_relative_gap,
    get_side,
    get_speed,
    scale_step,
    set_rates,
    set_scores,
)
from dynamics.flow.ties import (
    TiedSystem,
    create_tied_system,
    factor_active_system,
    gather_ties,
    is_singular,
    linearize_game,
    set_drift,
    solve_active_system,
)
from dynamics.games.oracle import Oracle


class ActiveSetState(Struct):
    """The active set and its Newton solver. Each vector has one entry per arm and scenario."""

    oracle: Oracle
    ties: TiedSystem
    is_active: Flags
    offset: Vector
    """The relative gap of each active index at the start of the mode.

    It is preserved because closing it could make the path jump in a nearly singular mode.
    """
    delta: Vector
    scratch: Vector
    correction: Vector
    residual_tolerance: float = 0.0
    """A residual that is accepted, whatever the rounding error, once Newton's method stagnates."""


def create_active_set(oracle: Oracle, norm_weight: Vector, is_sparse: bool) -> ActiveSetState:
    """Allocate an empty active set for a game with `len(norm_weight)` arms and scenarios."""
    offset, delta, scratch, correction = np.zeros((4, len(norm_weight)))
    return ActiveSetState(
        oracle=oracle,
        ties=create_tied_system(norm_weight, is_sparse),
        is_active=np.zeros(len(norm_weight), np.bool_),
        offset=offset,
        delta=delta,
        scratch=scratch,
        correction=correction,
    )


@kernel
def set_offsets(active_set: ActiveSetState, point: FlowPoint) -> None:
    """Set `active_set.offset` to the gaps at `point` that exceed rounding error."""
    for j in range(len(active_set.is_active)):
        gap = get_relative_gap(point, j) if active_set.is_active[j] else 0.0
        active_set.offset[j] = gap if gap > const.MIN_OFFSET_FACTOR * point.rounding_error else 0.0


@kernel
def _find_references(active_set: ActiveSetState) -> tuple[int, int]:
    """Return the active arm and scenario of largest column scale, to compare scores with."""
    ties, scale, arm, scenario = active_set.ties, active_set.ties.column_scale, -1, -1
    for a in ties.order[: ties.n_active]:
        if a < ties.n_arms and (arm < 0 or scale[a] > scale[arm]):
            arm = a
        elif a >= ties.n_arms and (scenario < 0 or scale[a] > scale[scenario]):
            scenario = a
    return ties.index[arm], ties.index[scenario]


@kernel
def update_factorization(active_set: ActiveSetState, point: FlowPoint) -> None:
    """Linearise and factor the active system at `point`, which must be the last evaluated."""
    gather_ties(active_set.ties, active_set.is_active, point.n_arms)
    linearize_game(active_set.ties, active_set.oracle, point)
    factor_active_system(active_set.ties, 0.0)


@kernel
def _set_residual(active_set: ActiveSetState, point: FlowPoint) -> float:
    """Store the active scores' residuals in `ties.drift`, and return their maximum magnitude."""
    ties, references, max_residual = active_set.ties, _find_references(active_set), 0.0
    for k in range(ties.n_active):
        a = ties.order[k]
        j = ties.index[a]
        side = get_side(point, j)
        reference = references[side]
        excess = (point.score[j] - point.score[reference]) / point.scale[side]
        excess += active_set.offset[j] - active_set.offset[reference]
        ties.drift[a] = excess * ties.row_scale[a]
        max_residual = max(max_residual, math.inf if math.isnan(excess) else abs(excess))
    return max_residual


@kernel
def _apply_newton_step(active_set: ActiveSetState, point: FlowPoint) -> None:
    """Add a Newton step to δ, damped so that every arm keeps a positive mass."""
    ties, length = active_set.ties, 1.0
    solve_active_system(ties, ties.drift, 0.0, active_set.correction)
    for a in range(ties.n_arms):
        decrease = -active_set.correction[a] * ties.column_scale[a]
        if length * decrease > const.MAX_MASS_DECREASE * point.z[ties.index[a]]:
            length = const.MAX_MASS_DECREASE * point.z[ties.index[a]] / decrease
    for a in range(ties.size):
        active_set.delta[ties.index[a]] += length * active_set.correction[a] * ties.column_scale[a]


@kernel
def evaluate_trial_point(
    active_set: ActiveSetState, start: FlowPoint, u: float, trial: FlowPoint
) -> None:
    """Set `trial.z` to (1 − u)·start.z + δ, and evaluate the scores there."""
    p_decay, mu_decay = 1 - scale_step(start, 0, u), 1 - scale_step(start, start.n_arms, u)
    for j in range(len(trial.z)):
        decay = p_decay if j < start.n_arms else mu_decay
        trial.z[j] = max(decay * start.z[j] + active_set.delta[j], 0.0)
    set_scores(active_set.oracle, trial)


@kernel
def solve_corrector(
    active_set: ActiveSetState, start: FlowPoint, u: float, trial: FlowPoint
) -> bool:
    """Correct the guess in `active_set.delta` until the active scores at `trial` are tied.

    This chord method reuses factors while convergence is fast. Returns whether it converged.
    """
    previous, is_refactored = math.inf, False
    for _ in range(const.MAX_NEWTON_STEPS):
        evaluate_trial_point(active_set, start, u, trial)
        if active_set.oracle.failed:
            return False
        residual = _set_residual(active_set, trial)
        if residual <= const.NEWTON_TOLERANCE_FACTOR * trial.rounding_error:
            return True
        is_slow = residual > previous / const.MIN_CHORD_REDUCTION
        if is_slow and (is_refactored or residual > previous / const.MIN_NEWTON_REDUCTION):
            tolerance = const.SINGULAR_TOLERANCE if is_singular(active_set.ties) else 0.0
            tolerance = max(const.STAGNATION_TOLERANCE_FACTOR * trial.rounding_error, tolerance)
            if residual <= max(tolerance, active_set.residual_tolerance):
                return True
        if is_refactored and not residual < previous:
            return False
        is_refactored = is_slow or (previous == math.inf and residual > const.MAX_CHORD_RESIDUAL)
        if is_refactored:
            update_factorization(active_set, trial)
            _set_residual(active_set, trial)
        _apply_newton_step(active_set, trial)
        previous = residual
    return False


@kernel
def set_velocity(active_set: ActiveSetState, point: FlowPoint) -> None:
    """Set `point.w` from `ties.x`, and each gap and slope relative to the active scores."""
    ties, velocity = active_set.ties, active_set.scratch
    fill_vector(point.w, 0.0)
    for a in range(ties.size):
        point.w[ties.index[a]] = ties.x[a] * ties.column_scale[a]
    for j in range(len(point.w)):
        velocity[j] = point.w[j] - get_speed(point, j) * point.z[j]
    set_rates(active_set.oracle, velocity, point.slope)
    references = _find_references(active_set)
    for side, (first, last) in enumerate(((0, point.n_arms), (point.n_arms, len(point.w)))):
        reference = references[side]
        max_score = point.score[reference] + active_set.offset[reference] * point.scale[side]
        rate = point.slope[reference]
        for j in range(first, last):
            point.gap[j], point.slope[j] = max_score - point.score[j], rate - point.slope[j]


@kernel
def set_weights(active_set: ActiveSetState, point: FlowPoint) -> None:
    """Set `ties.x` to the weights that keep the active scores tied at `point`."""
    update_factorization(active_set, point)
    set_drift(active_set.ties, active_set.oracle, point, active_set.scratch)
    solve_active_system(active_set.ties, active_set.ties.drift, 1.0, active_set.ties.x)


@kernel
def solve_sliding_step(
    active_set: ActiveSetState, start: FlowPoint, u: float, trial: FlowPoint
) -> bool:
    """Set the state and velocity of `trial` from the guess in `delta`, or return False."""
    if not solve_corrector(active_set, start, u, trial):
        return False
    set_weights(active_set, trial)
    set_velocity(active_set, trial)
    return True
