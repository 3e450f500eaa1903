"""The Newton system of the optimality conditions, whatever the storage of H and J.

A vector holds the arms' entries and then the scenarios', so that both players are treated alike:
the point is (p, μ) and the scores are (g, −D). For a positive diagonal d, a direction v solves

    d·v − (derivative of the scores along v) + (one multiplier for each player) = target,

and sums to zero for each player. With μ held fixed, the scenarios' part is left out.
"""

from collections.abc import Callable

import numpy as np

from dynamics._jit import AnyStruct, Struct, kernel, simd_kernel
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector, vector_sum
from dynamics.arrays import Indices, Matrix, Vector
from dynamics.games.oracle import Oracle

REFINEMENT_TOLERANCE = 1e-7
MAX_REFINEMENT_PASSES = 8


class NewtonSystem(Struct):
    """The KKT matrix [[d − H, −Jᵀ], [J, d]], with its operations and scratch vectors."""

    storage: Struct
    factor_kkt: Callable[[AnyStruct, Oracle, Vector, Vector], float]
    """(storage, oracle, point, d): factor at the point last evaluated, and return Σ μₓpᵢ|Jₓᵢ|."""
    solve_kkt: Callable[[AnyStruct, Vector, Vector, Vector], None]
    """(storage, d, vector, out): solve, accurately enough for iterative refinement."""
    multiply_kkt: Callable[[AnyStruct, Vector, Vector, Vector], None]
    """(storage, d, vector, out): multiply by the matrix."""
    block_offsets: Indices
    """Player k has the entries from block_offsets[k] up to block_offsets[k + 1]."""
    diagonal: Vector
    unit_solutions: Matrix
    """The solution for a unit multiplier of each player, of shape (2, size)."""
    coupling: Matrix
    """Each unit solution summed over each player's entries, of shape (2, 2)."""
    residual: Vector
    correction: Vector
    product: Vector
    is_expensive: bool = False
    """Whether a factorisation costs so much that the polish should avoid it."""


def create_newton_system(
    storage: Struct,
    block_offsets: list[int],
    factor_kkt: Callable[..., float],
    solve_kkt: Callable[..., None],
    multiply_kkt: Callable[..., None],
) -> NewtonSystem:
    """Allocate a system whose three `@compiled` operations act on `storage`."""
    size = block_offsets[-1]
    return NewtonSystem(
        storage=storage,
        factor_kkt=factor_kkt,
        solve_kkt=solve_kkt,
        multiply_kkt=multiply_kkt,
        block_offsets=np.array(block_offsets, dtype=np.int64),
        diagonal=np.empty(size),
        unit_solutions=np.zeros((2, size)),
        coupling=np.eye(2),
        residual=np.empty(size),
        correction=np.empty(size),
        product=np.empty(size),
    )


@kernel
def count_players(system: NewtonSystem) -> int:
    """Return 1 if μ is fixed, and otherwise 2."""
    return len(system.block_offsets) - 1


@kernel
def get_block_slice(system: NewtonSystem, player: int) -> slice:
    """Return the slice of a vector that belongs to `player`: 0 for p, 1 for μ."""
    return slice(system.block_offsets[player], system.block_offsets[player + 1])


@kernel
def factor_system(system: NewtonSystem, oracle: Oracle, point: Vector) -> float:
    """Factor `system` for `find_direction`, and return the magnitude of the terms of p·g."""
    size = system.factor_kkt(system.storage, oracle, point, system.diagonal)
    arms, scenarios = get_block_slice(system, 0), slice(system.block_offsets[1], len(point))
    residual = system.residual
    fill_vector(residual, 0.0)
    fill_vector(residual[arms], 1.0)
    _solve_kkt(system, residual, system.unit_solutions[0])
    if count_players(system) == 2:
        # The skeptic's multiplier moves p nearly along itself. Only the remainder is solved for,
        # since the elimination would lose it in rounding error.
        ray, unit_solution = system.correction, system.unit_solutions[1]
        fill_vector(ray, 0.0)
        copy_vector(ray[arms], point)
        _multiply_kkt(system, ray, residual)
        value = dot(residual[scenarios], point[scenarios])
        for i in range(len(residual)):
            residual[i] = (value * (i >= system.block_offsets[1]) - residual[i]) / value
        _solve_kkt(system, residual, unit_solution)
        axpy(unit_solution, 1 / value, ray)
    for player in range(count_players(system)):
        system.coupling[0, player] = vector_sum(system.unit_solutions[player][arms])
        system.coupling[1, player] = vector_sum(system.unit_solutions[player][scenarios])
    return size


@kernel
def find_direction(system: NewtonSystem, point: Vector, target: Vector, direction: Vector) -> None:
    """Fill `direction` with the solution for `target`, by iterative refinement.

    Eliminating the scenarios loses most digits of μ's step, and the refinement restores them.
    The residual is updated, never recomputed, or its rounding error would undo each pass.
    """
    residual = system.residual
    copy_vector(residual, target)
    fill_vector(direction, 0.0)
    tolerance = REFINEMENT_TOLERANCE * _compute_weighted_norm(target, point)
    for _ in range(MAX_REFINEMENT_PASSES):
        _refine_direction(system, direction)
        if _compute_weighted_norm(residual, point) <= tolerance:
            return


@simd_kernel
def _compute_weighted_norm(vector: Vector, point: Vector) -> float:
    size = 0.0
    for i in range(len(vector)):
        size += point[i] * abs(vector[i])
    return size


@kernel
def _solve_kkt(system: NewtonSystem, vector: Vector, out: Vector) -> None:
    system.solve_kkt(system.storage, system.diagonal, vector, out)


@kernel
def _multiply_kkt(system: NewtonSystem, vector: Vector, out: Vector) -> None:
    system.multiply_kkt(system.storage, system.diagonal, vector, out)


@kernel
def _solve_2x2(matrix: Matrix, first: float, second: float) -> tuple[float, float]:
    """Apply Cramer's rule, to entries scaled so that their products cannot overflow."""
    size = abs(matrix[0, 0]) + abs(matrix[0, 1])
    a, b, c, d = matrix[0, 0] / size, matrix[0, 1] / size, matrix[1, 0] / size, matrix[1, 1] / size
    determinant = (a * d - b * c) * size
    return (d * first - b * second) / determinant, (a * second - c * first) / determinant


@kernel
def _refine_direction(system: NewtonSystem, direction: Vector) -> None:
    n, residual, correction = system.block_offsets[1], system.residual, system.correction
    _solve_kkt(system, residual, correction)
    arms = vector_sum(direction[:n]) + vector_sum(correction[:n])
    scenarios = vector_sum(direction[n:]) + vector_sum(correction[n:])
    arm_multiplier, scenario_multiplier = _solve_2x2(system.coupling, arms, scenarios)
    axpy(correction, -arm_multiplier, system.unit_solutions[0])
    axpy(correction, -scenario_multiplier, system.unit_solutions[1])
    axpy(direction, 1.0, correction)
    _multiply_kkt(system, correction, system.product)
    for i in range(len(residual)):
        residual[i] -= system.product[i] + (arm_multiplier if i < n else scenario_multiplier)
