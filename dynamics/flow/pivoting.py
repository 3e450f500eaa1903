"""The complementarity problem on the ties: weights and slacks ≥ 0, and never both positive.

Block pivoting is tried first. If it cycles, a homotopy deforms a problem with a known solution into
the true one, and one tie changes status at each pivot: Lemke's method with a warm start. In a
concave game, a ridge makes the solution unique and selects the one of least norm.
"""

import math

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics.arrays import Vector
from dynamics.flow import constants as const
from dynamics.flow.ties import (
    TiedSystem,
    compute_slack,
    factor_active_system,
    multiply_jacobian,
    solve_active_system,
)


class Homotopy(Struct):
    """The work arrays of Lemke's method, with one entry per tie."""

    residual: Vector
    """The true problem's drift minus that of the starting problem."""
    step: Vector
    rate: Vector
    """The rate of each tie's basic variable: its weight if it is active, else its slack."""


def create_homotopy(capacity: int) -> Homotopy:
    """Allocate the work arrays for up to `capacity` ties."""
    residual, step, rate = np.empty((3, capacity))
    return Homotopy(residual=residual, step=step, rate=rate)


@kernel
def _get_perturbation(a: int) -> float:
    return 1 + (a * const.GOLDEN_RATIO_CONJUGATE) % 1


@kernel
def _initialize_homotopy(
    ties: TiedSystem, homotopy: Homotopy, ridge: float, is_cold_start: bool
) -> None:
    """Set irregular weights and slacks, so that no two ties reach zero simultaneously."""
    n, x, slack_scale = ties.size, ties.x, 1.0
    for first, last in ((0, ties.n_arms), (ties.n_arms, n)):
        total = 0.0
        for a in range(first, last):
            ties.is_active[a] = (
                a == first if is_cold_start else ties.is_active[a] or (total == 0 and a == last - 1)
            )
            x[a] = ties.column_scale[a] * _get_perturbation(a) * ties.is_active[a]
            total += x[a] * ties.column_scale[a]
        for a in range(first, last):
            x[a] /= total / ties.totals[int(first > 0)]
    multiply_jacobian(ties, x, False)
    for a in range(n):
        homotopy.residual[a] = ties.drift[a] + ties.product[a] - ridge * x[a]
        if is_cold_start:  # Large slacks make the vertex the only solution, even without concavity.
            residual = const.COLD_SLACK_FACTOR * abs(homotopy.residual[a]) / ties.row_scale[a]
            slack_scale = max(slack_scale, residual)
    for a in range(n):
        slack = slack_scale * ties.row_scale[a] * _get_perturbation(a)
        ties.slack[a] = 0.0 if ties.is_active[a] else slack
        homotopy.residual[a] += ties.slack[a]


@kernel
def _trace_homotopy(ties: TiedSystem, homotopy: Homotopy, ridge: float) -> bool:
    """Pivot from the starting problem to the true one, and return whether that succeeded."""
    remaining, pivot, rate = 1.0, -1, homotopy.rate
    for _ in range(const.BASE_PIVOT_LIMIT + const.PIVOTS_PER_TIE * ties.size):
        factor_active_system(ties, ridge)
        solve_active_system(ties, homotopy.residual, 0.0, homotopy.step)
        multiply_jacobian(ties, homotopy.step, True)
        for a in range(ties.size):
            if ties.is_active[a]:
                rate[a] = homotopy.step[a]
            else:
                rate[a] = compute_slack(ties, a, homotopy.residual)
        # The entering variable must increase, even if the homotopy parameter then decreases.
        sign = -1.0 if pivot >= 0 and rate[pivot] < 0 else 1.0
        length, pivot = remaining if sign > 0 else math.inf, -1
        for a in range(ties.size):
            value = ties.x[a] + ties.slack[a]
            if sign * rate[a] < 0 and value < -sign * rate[a] * length:
                length, pivot = value / (-sign * rate[a]), a
        if not length < math.inf:
            return False
        remaining -= sign * length
        for a in range(ties.size):
            variables = ties.x if ties.is_active[a] else ties.slack
            variables[a] = 0.0 if a == pivot else max(0.0, variables[a] + sign * length * rate[a])
        if pivot < 0:
            return True
        ties.is_active[pivot] = not ties.is_active[pivot]
    return False


@kernel
def pivot_block(ties: TiedSystem, min_weight: float, min_slack: float) -> bool:
    """Activate all ties below `min_slack`, or else deactivate all below `min_weight`.

    Returns whether any tie changed. Block pivots are fast and preserve symmetry, but may cycle.
    """
    changed = False
    for a in range(ties.size):
        if not ties.is_active[a] and ties.slack[a] < min_slack:
            ties.is_active[a] = changed = True
    if changed:
        return True
    for a in range(ties.size):
        if ties.x[a] < min_weight:
            ties.is_active[a], changed = False, True
    return changed


@kernel
def pivot_to_solution(ties: TiedSystem, homotopy: Homotopy, ridge: float) -> bool:
    """Set `ties.is_active` and `ties.x` to a solution, and return whether one was found."""
    for _ in range(const.MAX_BLOCK_PIVOTS):
        factor_active_system(ties, ridge)
        solve_active_system(ties, ties.drift, 1.0, ties.x)
        multiply_jacobian(ties, ties.x, True)
        for a in range(ties.size):
            ties.slack[a] = 0.0 if ties.is_active[a] else compute_slack(ties, a, ties.drift)
        if not pivot_block(ties, 0.0, 0.0):
            return True
    for is_cold_start in (False, True):
        _initialize_homotopy(ties, homotopy, ridge, is_cold_start)
        if _trace_homotopy(ties, homotopy, ridge):
            return True
    return False
