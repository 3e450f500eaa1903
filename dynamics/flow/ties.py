"""The game linearised on the tied indices, and the square system of their active subset.

With weights w = column_scale·x, the scaled rate of change of the score of tie a is
drift[a] + jacobian[a]·x. On each side, the active ties have equal rates, and weights that sum to
the entry of `totals`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dynamics._jit import AnyStruct, Struct, kernel
from dynamics._linalg.factorization import (
    SAFE_PIVOT,
    Factorization,
    create_factorization,
    lq_factor,
    lu_factor,
    solve_factored,
)
from dynamics._linalg.vectors import count_nonzero, dot, fill_vector, vector_max_abs, vector_min
from dynamics.arrays import Flags, Indices, Matrix, Vector
from dynamics.flow import constants as const
from dynamics.flow.point import FlowPoint, get_side, get_speed, set_rates
from dynamics.games.oracle import Oracle, compute_derivative_blocks


class SparseOperations(Struct):
    """The state and functions of `sparse_ties`, or null pointers."""

    state: Struct
    scale_jacobian: Callable[[AnyStruct, AnyStruct, Vector], None]
    multiply_jacobian: Callable[[AnyStruct, Vector, Vector], None]
    factor_system: Callable[[AnyStruct, AnyStruct, float], bool]
    solve_system: Callable[[AnyStruct, Vector], None]


class TiedSystem(Struct):
    """The linearisation. Its arrays are indexed by tie, and the first `size` entries are valid."""

    index: Indices
    """The index in z of each tie: the tied arms, then the tied scenarios."""
    side_index: Indices
    """The index of each tie within its side."""
    jacobian: Matrix
    drift: Vector
    column_scale: Vector
    row_scale: Vector
    is_active: Flags
    x: Vector
    slack: Vector
    """The rate at which each tie's score falls below those of the active ties."""
    is_dense: Flags
    order: Indices
    """The tie of each unknown. The last two unknowns are the sides' multipliers."""
    max_column_scale: Vector
    max_row_scale: Vector
    totals: Vector
    """The sum of the weights of each side, shape (2,)."""
    values: Vector
    """The right-hand side, and then the solution, of the last solve."""
    factor: Factorization
    norm_weight: Vector
    """The weight of each index of z in the norm that chooses among selections."""
    product: Vector
    """The result of `multiply_jacobian`."""
    sparse: SparseOperations
    is_sparse: bool = False
    """Whether `sparse` holds the Jacobian, in place of `jacobian`."""
    has_sparse_factors: bool = False
    max_curvature: float = 0.0
    """The maximum magnitude in the scaled H, if `is_sparse`."""
    size: int = 0
    n_arms: int = 0
    n_active: int = 0
    overflowed: bool = False


def create_tied_system(norm_weight: Vector, is_sparse: bool) -> TiedSystem:
    """Allocate a system for a game with `len(norm_weight)` arms and scenarios."""
    capacity = min(len(norm_weight), const.MAX_TIES)
    index, side_index, order = np.empty((3, capacity), np.int64)
    drift, column_scale, row_scale, x, slack, values, product = np.zeros((7, capacity + 2))
    is_active, is_dense = np.empty((2, capacity), np.bool_)
    factor = create_factorization(capacity + 2)
    if is_sparse:
        from dynamics.flow.sparse_ties import create_sparse_operations

        sparse = create_sparse_operations(capacity)
    else:
        pointers: dict[str, Any] = dict.fromkeys(SparseOperations.__annotations__)
        pointers["state"] = factor
        sparse = SparseOperations(**pointers)
    return TiedSystem(
        product=product,
        sparse=sparse,
        index=index,
        side_index=side_index,
        jacobian=np.empty((capacity, capacity)),
        drift=drift,
        column_scale=column_scale,
        row_scale=row_scale,
        is_active=is_active,
        x=x,
        slack=slack,
        is_dense=is_dense,
        order=order,
        max_column_scale=np.ones(2),
        max_row_scale=np.ones(2),
        totals=np.ones(2),
        values=values,
        factor=factor,
        norm_weight=norm_weight,
    )


@kernel
def gather_ties(ties: TiedSystem, is_candidate: Flags, n_arms: int) -> None:
    """Set the ties to the indices marked in `is_candidate`, all active, or set `overflowed`."""
    size = arm_count = 0
    for j in range(len(is_candidate)):
        if is_candidate[j]:
            if size == len(ties.index):
                ties.overflowed = True
                break
            ties.index[size], ties.is_active[size] = j, True
            ties.side_index[size] = j if j < n_arms else j - n_arms
            size, arm_count = size + 1, arm_count + (j < n_arms)
    ties.size, ties.n_arms = size, arm_count


@kernel
def compute_row_scale(ties: TiedSystem, a: int, max_entry: float, scale: Vector) -> float:
    """Set `row_scale[a]` for a row of magnitude `max_entry`, and return the row's whole factor."""
    # A single scenario has no tie to preserve, so its rate must not affect the scaling.
    factor = 1 / scale[0] if a < ties.n_arms else -1 / scale[1] * (ties.size > ties.n_arms + 1)
    excess = abs(factor) * max_entry / const.MAX_JACOBIAN_ENTRY
    ties.row_scale[a] = ties.norm_weight[ties.index[a]] / math.sqrt(max(1.0, excess))
    return factor * ties.row_scale[a]


@kernel
def linearize_game(ties: TiedSystem, oracle: Oracle, point: FlowPoint) -> None:
    """Set the Jacobian and its scaling at `point`, which must be the one last evaluated."""
    S, n, arm_count, column_scale = ties.jacobian, ties.size, ties.n_arms, ties.column_scale
    compute_derivative_blocks(
        oracle, ties.side_index[:arm_count], ties.side_index[arm_count:n], S, S[arm_count:]
    )
    ties.is_sparse = bool(ties.sparse.scale_jacobian) and n > const.MAX_SMALL_SYSTEM
    if ties.is_sparse:
        ties.sparse.scale_jacobian(ties.sparse.state, ties, point.scale)
        return
    for s in range(arm_count, n):
        for a in range(arm_count):
            S[a, s] = S[s, a]
        fill_vector(S[s, arm_count:n], 0.0)
    fill_vector(column_scale[:n], const.MAX_JACOBIAN_ENTRY)
    for a in range(n):
        factor = compute_row_scale(ties, a, vector_max_abs(S[a, :n]), point.scale)
        for b in range(n):
            S[a, b] *= factor
            column_scale[b] = max(column_scale[b], abs(S[a, b]))
    for a in range(n):
        norm_weight = ties.norm_weight[ties.index[a]]
        column_scale[a] = const.MAX_JACOBIAN_ENTRY / column_scale[a] * norm_weight
    for a in range(n):
        for b in range(n):
            S[a, b] *= column_scale[b]
        is_dense = count_nonzero(S[a, :n]) > const.DENSE_ROW_FRACTION * n
        ties.is_dense[a] = is_dense and n > const.MAX_SMALL_SYSTEM


@kernel
def set_drift(ties: TiedSystem, oracle: Oracle, point: FlowPoint, scratch: Vector) -> None:
    """Set `ties.drift` to the ties' rates where w = 0, and `ties.totals` to the speeds.

    Homogeneous scores then decay at the other side's speed, so they need no derivative. Overwrites
    `scratch` and `point.slope`.
    """
    ties.totals[0], ties.totals[1] = point.speeds[0], point.speeds[1]
    if not oracle.homogeneous:
        for j in range(len(scratch)):
            scratch[j] = get_speed(point, j) * point.z[j]
        set_rates(oracle, scratch, point.slope)
    for a in range(ties.size):
        j = ties.index[a]
        side = get_side(point, j)
        rate = -point.gap[j] * point.speeds[1 - side] if oracle.homogeneous else point.slope[j]
        ties.drift[a] = -rate * ties.row_scale[a] / point.scale[side]


@kernel
def _order_unknowns(ties: TiedSystem) -> None:
    """Order dense ties last, which keeps the factors of an unstructured bandit sparse."""
    is_dense, count = ties.factor.is_dense, 0
    fill_vector(ties.max_column_scale, 0.0)
    fill_vector(ties.max_row_scale, 0.0)
    for dense_pass in range(2):
        for a in range(ties.size):
            if ties.is_active[a] and ties.is_dense[a] == dense_pass:
                side = int(a >= ties.n_arms)
                ties.max_column_scale[side] = max(ties.max_column_scale[side], ties.column_scale[a])
                ties.max_row_scale[side] = max(ties.max_row_scale[side], ties.row_scale[a])
                ties.order[count], is_dense[count] = a, dense_pass == 1
                count += 1
    is_dense[count] = is_dense[count + 1] = True
    ties.n_active, ties.factor.size = count, count + 2


@kernel
def _assemble_system(ties: TiedSystem, ridge: float) -> None:
    matrix, order, n = ties.factor.matrix, ties.order, ties.n_active
    for k in range(n):
        a = order[k]
        side = int(a >= ties.n_arms)
        for m in range(n):
            matrix[k, m] = ties.jacobian[a, order[m]]
        matrix[k, k] -= ridge
        matrix[k, n + side] = -ties.row_scale[a] / ties.max_row_scale[side]
        matrix[n + side, k] = ties.column_scale[a] / ties.max_column_scale[side]
        matrix[k, n + 1 - side] = matrix[n + 1 - side, k] = 0.0
    matrix[n, n] = matrix[n, n + 1] = matrix[n + 1, n] = matrix[n + 1, n + 1] = 0.0


@kernel
def factor_active_system(ties: TiedSystem, ridge: float) -> None:
    """Factor the active ties' system, with `ridge` subtracted from its diagonal."""
    _order_unknowns(ties)
    sparse = ties.sparse
    ties.has_sparse_factors = ties.is_sparse and sparse.factor_system(sparse.state, ties, ridge)
    if ties.has_sparse_factors:
        return
    _assemble_system(ties, ridge)
    if not lu_factor(ties.factor, SAFE_PIVOT if ridge == 0 else 0.0):
        _assemble_system(ties, ridge)
        lq_factor(ties.factor, 2)


@kernel
def is_damped(ties: TiedSystem) -> bool:
    """Return whether the Hessian H is non-zero on the tied arms."""
    if ties.is_sparse:
        return ties.max_curvature > const.MIN_CURVATURE
    for a in range(ties.n_arms):
        if vector_max_abs(ties.jacobian[a, : ties.n_arms]) > const.MIN_CURVATURE:
            return True
    return False


@kernel
def is_singular(ties: TiedSystem) -> bool:
    """Return whether the system last factored is rank deficient."""
    return ties.factor.rank < ties.factor.size


@kernel
def solve_active_system(ties: TiedSystem, drift: Vector, total: float, x: Vector) -> None:
    """Set `x` so that it cancels `drift` on the active ties, with sums `total`·`ties.totals`."""
    values, n = ties.values, ties.n_active
    for k in range(n):
        values[k] = -drift[ties.order[k]]
    values[n] = total * ties.totals[0] / ties.max_column_scale[0]
    values[n + 1] = total * ties.totals[1] / ties.max_column_scale[1]
    if ties.has_sparse_factors:
        ties.sparse.solve_system(ties.sparse.state, values)
    else:
        solve_factored(ties.factor, values)
    for a in range(ties.size):
        x[a] = 0.0
    for k in range(n):
        x[ties.order[k]] = values[k]


@kernel
def multiply_jacobian(ties: TiedSystem, x: Vector, skips_active: bool) -> None:
    """Set `ties.product` to jacobian·x. With `skips_active`, active entries are undefined."""
    if ties.is_sparse:
        ties.sparse.multiply_jacobian(ties.sparse.state, x, ties.product[: ties.size])
        return
    for a in range(ties.size):
        if not (skips_active and ties.is_active[a]):
            ties.product[a] = dot(x[: ties.size], ties.jacobian[a])


@kernel
def remove_null_component(ties: TiedSystem, x: Vector) -> None:
    """Remove from the weight change `x` its null-space component. Overwrites `ties.drift`."""
    multiply_jacobian(ties, x, False)
    for a in range(ties.size):
        ties.drift[a] = -ties.product[a]
    solve_active_system(ties, ties.drift, 0.0, x)


@kernel
def compute_slack(ties: TiedSystem, a: int, drift: Vector) -> float:
    """Return the slack of tie `a`, for the `drift` and `ties.product` of the last solve."""
    side = int(a >= ties.n_arms)
    multiplier = ties.values[ties.n_active + side] * ties.row_scale[a] / ties.max_row_scale[side]
    return multiplier - drift[a] - ties.product[a]


@kernel
def estimate_weight_error(ties: TiedSystem, point: FlowPoint) -> float:
    """Return the rounding error of `ties.x`, below which an entry's sign is undetermined."""
    error = point.rounding_error / ties.factor.min_pivot / vector_min(ties.max_column_scale)
    error = max(const.MIN_WEIGHT_ERROR, const.WEIGHT_ERROR_FACTOR * error)
    return min(error, const.MAX_WEIGHT_ERROR)
