"""The Filippov selection: which of the tied indices are active, and with what weights.

It is the saddle point of ½(q−p)ᵀH(q−p) + (ν−μ)ᵀJ(q−p) over the tied faces of the two simplices.
This rule determines whether the path crosses a tie, slides along it in any codimension, or exits.
"""

from dynamics._jit import kernel
from dynamics.flow import constants as const
from dynamics.flow.pivoting import Homotopy, pivot_block, pivot_to_solution
from dynamics.flow.point import FlowPoint
from dynamics.flow.ties import (
    TiedSystem,
    compute_slack,
    estimate_weight_error,
    factor_active_system,
    is_singular,
    multiply_jacobian,
    solve_active_system,
)


@kernel
def _get_tolerances(ties: TiedSystem, point: FlowPoint) -> tuple[float, float]:
    """Return the magnitudes below which a weight and a slack count as zero."""
    error = estimate_weight_error(ties, point)
    return error / const.ZERO_WEIGHT_DIVISOR, const.SLACK_TOLERANCE_FACTOR * error


@kernel
def _solve_and_verify(ties: TiedSystem, point: FlowPoint) -> bool:
    """Solve for the active ties' weights, and return whether they satisfy complementarity."""
    factor_active_system(ties, 0.0)
    solve_active_system(ties, ties.drift, 1.0, ties.x)
    multiply_jacobian(ties, ties.x, not is_singular(ties))
    (weight_tolerance, slack_tolerance), is_valid = _get_tolerances(ties, point), True
    for a in range(ties.size):
        is_exact = ties.is_active[a] and not is_singular(ties)
        ties.slack[a] = 0.0 if is_exact else compute_slack(ties, a, ties.drift)
        is_valid &= ties.x[a] >= -weight_tolerance and ties.slack[a] >= -slack_tolerance
        is_valid &= not ties.is_active[a] or ties.slack[a] <= slack_tolerance
    return is_valid


@kernel
def _has_zero_weight(ties: TiedSystem, weight_tolerance: float) -> bool:
    """Return whether an active tie has zero weight, which can hide other selections."""
    for a in range(ties.size):
        if ties.is_active[a] and ties.x[a] < weight_tolerance:
            return True
    return False


@kernel
def select_active_set(ties: TiedSystem, homotopy: Homotopy, point: FlowPoint) -> bool:
    """Replace the guess in `ties.is_active` with a verified selection, or return False."""
    for attempt in range(1 + len(const.RIDGES)):
        if attempt > 0 and not pivot_to_solution(ties, homotopy, const.RIDGES[attempt - 1]):
            continue
        for repair in range(const.MAX_REPAIRS):
            is_valid = _solve_and_verify(ties, point)
            weight_tolerance, slack_tolerance = _get_tolerances(ties, point)
            # Among many selections, only the ridge finds the one of least norm.
            is_singular_guess = attempt == 0 and is_singular(ties)
            has_zero_weight = attempt == 0 and _has_zero_weight(ties, weight_tolerance)
            is_ambiguous = has_zero_weight or (is_singular_guess and repair > 0)
            if is_valid and not is_ambiguous:
                return True
            if is_singular_guess or not pivot_block(ties, -weight_tolerance, -slack_tolerance):
                break
    return False
