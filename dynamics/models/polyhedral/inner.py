"""The inner problem: minimise Σ pᵢ·KLᵢ(z)/costᵢ over the polyhedron of one scenario.

Newton's method solves a sequence of quadratic programs, each by a dual active-set method that
starts from the scenario's previous active set. It needs no feasible start. The unknown is the
shift z − centre, which keeps its relative accuracy when the gaps are small.

Compiled code calls `set_centre` if the centre has changed, `set_weights`, and `solve_scenario`.

References
----------
D. Goldfarb and A. Idnani, "A numerically stable dual method for solving strictly convex quadratic
programs", Mathematical Programming 27, 1983.
"""

import math

from dynamics._jit import Struct, kernel
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector, vector_max, vector_max_abs
from dynamics.arrays import EPSILON, IndexTable, Indices, Matrix, Vector
from dynamics.models.polyhedral.elimination import (
    CANCELLATION_TOLERANCE,
    SparseRows,
    add_absolute_row,
    add_row,
    append_row,
    multiply_absolute_row,
    multiply_row,
    solve_lower_transposed,
    truncate_elimination,
)
from dynamics.models.polyhedral.subspace import (
    Subspace,
    factor_subspace,
    map_to_terms,
    minimize_model,
)
from dynamics.models.polyhedral.terms import (
    BERNOULLI,
    EXPONENTIAL_MEAN,
    GAUSSIAN,
    LOGISTIC,
    Terms,
    compute_divergence,
    differentiate_terms,
    limit_step_length,
)

# Relative to the largest weight. It selects the minimiser for arms of weight 0.
MIN_WEIGHT = 2.0**-130
# The range rows keep this fraction of the centre's distance from the end of the family's range.
RANGE_MARGIN = 64 * EPSILON
# Relative to the magnitude of their terms: a violation, and a multiplier, that count as 0.
FEASIBILITY_TOLERANCE, MULTIPLIER_TOLERANCE = 4 * EPSILON, 16 * EPSILON
# Rounding can make degenerate rows cycle. The tolerance then grows, at most to this value.
MAX_FEASIBILITY_TOLERANCE = 1e-10
MAX_NEWTON_STEPS = 1000
# Newton's method converges quadratically once no curvature changes by more than this fraction.
QUADRATIC_REGION = 1e-6
# Where this changes a curvature, the convergence is only linear.
MIN_CURVATURE_RATIO = 0.05
NO_ROW = -1


class InnerProblem(Struct):
    """The rows of all scenarios, each scenario's latest solution, and scratch arrays.

    The first `range_count` rows bound the means to the family's range. They and the others below
    `shared_count` belong to every scenario, and scenario x also has those in `row_ranges[x]`.
    """

    terms: Terms
    subspace: Subspace
    rows: SparseRows
    range_count: int
    shared_count: int
    row_ranges: IndexTable
    bounds: Vector
    centre: Vector
    slacks: Vector
    """`bounds` − `rows`·`centre`, which bounds the rows of a shift."""
    shifts: Matrix
    """Each scenario's minimiser minus `centre`."""
    active_rows: IndexTable
    active_counts: Indices
    multipliers: Matrix
    """The multiplier of each of `active_rows`."""
    gradients: Matrix
    """Each arm's divergence per unit of cost at each scenario's minimiser, which is ∂D/∂p."""
    shift: Vector
    target: Vector
    right_side: Vector
    row_marks: Indices
    """A row whose mark equals `mark` is implied by the active rows."""
    mark: int = 0


@kernel
def set_weights(problem: InnerProblem, p: Vector) -> None:
    """Set the arms' weights, which are nonnegative and need not sum to 1."""
    terms, max_weight = problem.terms, vector_max(p)
    min_weight = MIN_WEIGHT * max_weight if max_weight > 0 else 1.0
    for t in range(len(terms.weights)):
        terms.weights[t] = max(p[terms.arms[t]], min_weight) * terms.precisions[t]
        if terms.precisions[t] == 0:  # The term only selects θ where the arms do not span.
            terms.weights[t] = MIN_WEIGHT * min_weight


@kernel
def set_centre(problem: InnerProblem, centre: Vector) -> None:
    """Measure divergences from `centre`, a z in the family's range that may violate any row."""
    terms = problem.terms
    for x in range(len(problem.shifts)):
        shift = problem.shifts[x]
        for j in range(len(centre)):
            z = problem.centre[j] + shift[j]
            is_interior = z > RANGE_MARGIN * centre[j] and (
                terms.family != BERNOULLI or 1 - z > RANGE_MARGIN * (1 - centre[j])
            )
            is_kept = shift[j] != 0 and (is_interior or terms.family == LOGISTIC)
            shift[j] = z - centre[j] if is_kept else 0.0
    copy_vector(problem.centre, centre)
    for row in range(len(problem.bounds)):
        slack = problem.bounds[row] - multiply_row(problem.rows, row, centre)
        problem.slacks[row] = slack * (1 - RANGE_MARGIN) if row < problem.range_count else slack
    copy_vector(problem.shift, centre)
    map_to_terms(problem.subspace, problem.shift, terms.shifts)
    for t in range(len(terms.shifts)):
        value = terms.shifts[t]
        if terms.family == LOGISTIC:
            terms.centres[t] = 1 / (1 + math.exp(-value))
            terms.complements[t] = 1 / (1 + math.exp(value))
        else:
            terms.centres[t], terms.complements[t] = value, 1 - value


@kernel
def solve_scenario(problem: InnerProblem, x: int, p: Vector) -> float:
    """Return D(p, x) for the p of `set_weights`, or NaN on failure, and store the solution."""
    terms, subspace, shift = problem.terms, problem.subspace, problem.shift
    gradient, is_warm = problem.gradients[x], problem.active_counts[x] > 0
    copy_vector(shift, problem.shifts[x])
    if terms.family == GAUSSIAN:
        fill_vector(shift, 0.0)
    while not _run_newton(problem, x):
        fill_vector(shift, 0.0)
        problem.active_counts[x] = 0
        if not is_warm:
            return math.nan
        is_warm = False
    for j in range(len(shift)):
        if not subspace.is_coupled[j]:
            shift[j] = 0.0
    copy_vector(problem.shifts[x], shift)
    map_to_terms(subspace, shift, terms.shifts)
    fill_vector(gradient, 0.0)
    for t in range(len(terms.shifts)):
        if terms.shifts[t] != 0:
            gradient[terms.arms[t]] += terms.precisions[t] * compute_divergence(terms, t)
    return dot(gradient, p)


@kernel
def load_scenario(problem: InnerProblem, x: int, min_curvature_ratio: float) -> None:
    """Call `differentiate_terms` at the stored minimiser of scenario `x`."""
    copy_vector(problem.shift, problem.shifts[x])
    map_to_terms(problem.subspace, problem.shift, problem.terms.shifts)
    differentiate_terms(problem.terms, min_curvature_ratio)


@kernel
def factor_active_rows(problem: InnerProblem, x: int, start: int) -> None:
    """Factor the model on the active rows, of which the first `start` are already eliminated."""
    subspace, active_rows = problem.subspace, problem.active_rows[x]
    elimination = subspace.elimination
    truncate_elimination(elimination, start)
    for k in range(start, problem.active_counts[x]):
        active_rows[elimination.rank] = active_rows[k]
        problem.multipliers[x, elimination.rank] = problem.multipliers[x, k]
        append_row(elimination, problem.rows, active_rows[k], subspace.pivot_curvatures)
    problem.active_counts[x] = elimination.rank
    factor_subspace(subspace)


@kernel
def _run_newton(problem: InnerProblem, x: int) -> bool:
    """Move `problem.shift` to the minimiser, and return whether the method converged."""
    terms, subspace, last_change = problem.terms, problem.subspace, math.inf
    for _ in range(MAX_NEWTON_STEPS):
        map_to_terms(subspace, problem.shift, terms.shifts)
        differentiate_terms(terms, MIN_CURVATURE_RATIO)
        if not _solve_quadratic_program(problem, x):
            return False
        if terms.family == GAUSSIAN:
            copy_vector(problem.shift, problem.target)
            return True
        _clip_step(problem)
        change, max_step, max_shift = 0.0, 0.0, 0.0
        for t in range(len(terms.shifts)):
            step = abs(subspace.term_step[t]) - 4 * EPSILON * abs(terms.shifts[t])
            change = max(change, step * terms.inverse_radii[t])
            max_step, max_shift = max(max_step, step), max(max_shift, abs(terms.shifts[t]))
        axpy(problem.shift, limit_step_length(terms, subspace.term_step), subspace.step)
        is_accurate = change * max(max_step, change * max_shift) <= EPSILON * max_shift
        if terms.family == EXPONENTIAL_MEAN:
            is_accurate = max_step <= EPSILON * max_shift
        if change < QUADRATIC_REGION and (is_accurate or change >= last_change):
            return True
        last_change = change
    return False


@kernel
def _clip_step(problem: InnerProblem) -> None:
    """Undo a violation of the range rows by rounding error, where a divergence is infinite."""
    shift, step = problem.shift, problem.subspace.step
    for row in range(problem.range_count):
        if row < len(shift):
            step[row] = max(step[row], -problem.slacks[row] - shift[row])
        else:
            j = row - len(shift)
            step[j] = min(step[j], problem.slacks[row] - shift[j])


@kernel
def _solve_quadratic_program(problem: InnerProblem, x: int) -> bool:
    """Set `problem.target` to the model's minimiser on the polyhedron. Return False on failure."""
    subspace, multipliers = problem.subspace, problem.multipliers[x]
    start = 0
    while True:
        # A multiplier of uncertain sign is dropped too: the row returns if it is then violated.
        _solve_active_rows(problem, x, start)
        start = count = problem.active_counts[x]
        for k in range(count - 1, -1, -1):
            multipliers[k] = subspace.multipliers[k]
            if multipliers[k] <= MULTIPLIER_TOLERANCE * subspace.multiplier_magnitudes[k]:
                _remove_active_row(problem, x, k)
                start = k
        if start == count:
            break
    tolerance, noise = FEASIBILITY_TOLERANCE, 0.0
    row_count = problem.shared_count + problem.row_ranges[x, 1] - problem.row_ranges[x, 0]
    problem.mark += 1
    while tolerance < MAX_FEASIBILITY_TOLERANCE:
        for _ in range(2 * (row_count + len(problem.shift))):
            row = _find_violated_row(problem, x, tolerance, noise)
            if row == NO_ROW:
                return True
            if not _activate_row(problem, x, row, tolerance):
                return False
        tolerance *= 8
        noise = tolerance * vector_max_abs(problem.target)
    return False


@kernel
def _solve_active_rows(problem: InnerProblem, x: int, start: int) -> None:
    """Minimise the model with the active rows as equalities."""
    subspace, right_side = problem.subspace, problem.right_side
    factor_active_rows(problem, x, start)
    for k in range(problem.active_counts[x]):
        row = problem.active_rows[x, k]
        residual = problem.slacks[row] - multiply_row(problem.rows, row, problem.shift)
        right_side[k] = residual - multiply_row(subspace.elimination.lower, k, right_side)
    minimize_model(subspace, right_side)
    for j in range(len(problem.shift)):
        problem.target[j] = problem.shift[j] + subspace.step[j]


@kernel
def _remove_active_row(problem: InnerProblem, x: int, position: int) -> None:
    problem.active_counts[x] -= 1
    for k in range(position, problem.active_counts[x]):
        problem.active_rows[x, k] = problem.active_rows[x, k + 1]
        problem.multipliers[x, k] = problem.multipliers[x, k + 1]


@kernel
def _find_violated_row(problem: InnerProblem, x: int, tolerance: float, noise: float) -> int:
    """Return the row that `problem.target` violates most, beyond rounding error, or `NO_ROW`."""
    rows, worst_row, worst_violation = problem.rows, NO_ROW, noise
    first, end = problem.row_ranges[x, 0], problem.row_ranges[x, 1]
    for k in range(problem.shared_count + end - first):
        row = k if k < problem.shared_count else k - problem.shared_count + first
        violation = multiply_row(rows, row, problem.target) - problem.slacks[row]
        if violation > worst_violation and problem.row_marks[row] != problem.mark:
            magnitude = abs(problem.slacks[row]) + multiply_absolute_row(rows, row, problem.target)
            if violation > tolerance * magnitude:
                worst_row, worst_violation = row, violation
    return worst_row


@kernel
def _activate_row(problem: InnerProblem, x: int, row: int, tolerance: float) -> bool:
    """Add a violated row, dropping those whose multipliers reach 0. Return False if infeasible."""
    subspace, multipliers = problem.subspace, problem.multipliers[x]
    start, new_multiplier = problem.active_counts[x], 0.0
    if append_row(subspace.elimination, problem.rows, row, subspace.pivot_curvatures):
        start += 1
    else:
        # The row is a combination of the active rows, so it can only replace one of them.
        slack, magnitude = _express_dependent_row(problem, x, row)
        combination, leaving, new_multiplier = subspace.multipliers, NO_ROW, math.inf
        for k in range(start):
            is_positive = (
                combination[k] > CANCELLATION_TOLERANCE * subspace.multiplier_magnitudes[k]
            )
            if is_positive and multipliers[k] / combination[k] < new_multiplier:
                leaving, new_multiplier = k, multipliers[k] / combination[k]
        if slack >= -tolerance * magnitude or leaving == NO_ROW:
            problem.row_marks[row] = problem.mark
            return slack >= -MAX_FEASIBILITY_TOLERANCE * magnitude
        for k in range(start):
            multipliers[k] = max(multipliers[k] - new_multiplier * combination[k], 0.0)
        _remove_active_row(problem, x, leaving)
        start = leaving
    count = problem.active_counts[x]
    problem.active_rows[x, count], multipliers[count] = row, new_multiplier
    problem.active_counts[x], problem.mark = count + 1, problem.mark + 1
    while True:
        _solve_active_rows(problem, x, start)
        length, leaving = 1.0, NO_ROW
        for k in range(problem.active_counts[x] - 1):
            final = subspace.multipliers[k]
            if final < -MULTIPLIER_TOLERANCE * subspace.multiplier_magnitudes[k]:
                crossing = multipliers[k] / (multipliers[k] - final)
                if crossing <= length:
                    length, leaving = crossing, k
        for k in range(problem.active_counts[x]):
            blend = (1 - length) * multipliers[k] + length * subspace.multipliers[k]
            multipliers[k] = max(blend, 0.0)
        if leaving == NO_ROW:
            return True
        _remove_active_row(problem, x, leaving)
        start = leaving


@kernel
def _express_dependent_row(problem: InnerProblem, x: int, row: int) -> tuple[float, float]:
    """Return the slack of a row that `append_row` rejected, and the magnitude of its terms.

    Its coefficients on the active rows are left in `subspace.multipliers`.
    """
    subspace, count = problem.subspace, problem.active_counts[x]
    combination, magnitudes = subspace.multipliers[:count], subspace.multiplier_magnitudes[:count]
    fill_vector(combination, 0.0)
    fill_vector(magnitudes, 0.0)
    add_row(subspace.elimination.lower, count, 1.0, combination)
    add_absolute_row(subspace.elimination.lower, count, 1.0, magnitudes)
    solve_lower_transposed(subspace.elimination, combination, magnitudes)
    slack, magnitude = problem.slacks[row], abs(problem.slacks[row])
    for k in range(count):
        active_slack = problem.slacks[problem.active_rows[x, k]]
        slack -= combination[k] * active_slack
        magnitude += magnitudes[k] * abs(active_slack)
    return slack, magnitude
