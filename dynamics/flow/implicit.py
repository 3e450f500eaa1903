"""The implicit Euler step z₊ = (1 − u)z + u·w, where w is a best response at z₊.

It does not chatter, but its error can equal its length, which the error estimate includes.
"""

from dynamics._jit import kernel
from dynamics._linalg.vectors import count_nonzero, dot, fill_vector
from dynamics.arrays import Flags
from dynamics.flow import constants as const
from dynamics.flow.active_set import ActiveSetState, evaluate_trial_point
from dynamics.flow.pivoting import Homotopy, pivot_to_solution
from dynamics.flow.point import FlowPoint, get_relative_gap, is_tied, scale_step
from dynamics.flow.ties import gather_ties, linearize_game, multiply_jacobian


@kernel
def _solve_linearized_step(
    active_set: ActiveSetState, homotopy: Homotopy, u: float, trial: FlowPoint, is_first: bool
) -> bool:
    """Replace δ with the solution of the step linearised at `trial`, or return False."""
    ties = active_set.ties
    linearize_game(ties, active_set.oracle, trial)
    ties.totals[0] = scale_step(trial, 0, u) / u
    ties.totals[1] = scale_step(trial, trial.n_arms, u) / u
    for a in range(ties.size):
        ties.x[a] = active_set.delta[ties.index[a]] / u / ties.column_scale[a]
        ties.is_active[a] = ties.x[a] > 0 or (
            is_first and get_relative_gap(trial, ties.index[a]) <= u
        )
    # The ridge is centred on the previous δ, so its bias vanishes as the iteration converges.
    ridge = const.IMPLICIT_RIDGE_FACTOR * trial.rounding_error / u
    ridge = min(const.MAX_IMPLICIT_RIDGE, max(const.MIN_IMPLICIT_RIDGE, ridge))
    multiply_jacobian(ties, ties.x, False)
    for a in range(ties.size):
        scaled_gap = get_relative_gap(trial, ties.index[a]) * ties.row_scale[a] / u
        ties.drift[a] = ridge * ties.x[a] - scaled_gap - ties.product[a]
    if not pivot_to_solution(ties, homotopy, ridge):
        return False
    for first, last in ((0, ties.n_arms), (ties.n_arms, ties.size)):
        total = dot(ties.x[first:last], ties.column_scale[first:last]) / ties.totals[int(first > 0)]
        if not 1 / const.MAX_WEIGHT_SUM_RATIO < total < const.MAX_WEIGHT_SUM_RATIO:
            return False
        for a in range(first, last):
            active_set.delta[ties.index[a]] = u * ties.x[a] * ties.column_scale[a] / total
    return True


@kernel
def take_implicit_step(
    active_set: ActiveSetState,
    homotopy: Homotopy,
    is_candidate: Flags,
    current: FlowPoint,
    u: float,
    trial: FlowPoint,
) -> bool:
    """Set `trial`, δ and the active set by an implicit step, and return whether it converged.

    `is_candidate` marks the indices that may be active. Indices that become tied are added to it.
    """
    fill_vector(active_set.delta, 0.0)
    evaluate_trial_point(active_set, current, 0.0, trial)
    for iteration in range(const.MAX_LINEARIZATIONS):
        solved = iteration > 0
        for j in range(len(current.z)):
            is_candidate[j] |= is_tied(trial, j)
            active_set.is_active[j] = active_set.delta[j] > 0
            if active_set.is_active[j]:
                tolerance = const.IMPLICIT_TOLERANCE_FACTOR * trial.rounding_error
                solved &= get_relative_gap(trial, j) <= tolerance
        if solved:
            return True
        gather_ties(active_set.ties, is_candidate, current.n_arms)
        if active_set.oracle.failed or active_set.ties.overflowed:
            return False
        if not _solve_linearized_step(active_set, homotopy, u, trial, iteration == 0):
            return False
        evaluate_trial_point(active_set, current, u, trial)
    return False


@kernel
def take_explicit_step(
    active_set: ActiveSetState, current: FlowPoint, u: float, trial: FlowPoint
) -> None:
    """Set `trial`, δ and the active set by an explicit step: the fallback for nonsmooth scores."""
    fill_vector(active_set.delta, 0.0)
    evaluate_trial_point(active_set, current, 0.0, trial)
    for first, last in ((0, current.n_arms), (current.n_arms, len(current.z))):
        leader_count = last - first - count_nonzero(trial.gap[first:last])
        increment = scale_step(current, first, u) / leader_count
        for j in range(first, last):
            active_set.is_active[j] = trial.gap[j] == 0
            active_set.delta[j] = increment * active_set.is_active[j]
    evaluate_trial_point(active_set, current, u, trial)
