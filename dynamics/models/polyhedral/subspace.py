"""Newton's quadratic model of the inner objective, on the subspace of the active rows."""

from dynamics._jit import Struct, kernel, simd_kernel
from dynamics._linalg.dense import cholesky_factor, cholesky_solve
from dynamics._linalg.vectors import axpy, dot, fill_vector
from dynamics.arrays import EPSILON, Flags, Indices, Matrix, Vector
from dynamics.models.polyhedral.elimination import (
    CANCELLATION_TOLERANCE,
    NO_PIVOT,
    Elimination,
    add_absolute_row,
    add_row,
    solve_lower_transposed,
    solve_pivots,
)
from dynamics.models.polyhedral.terms import Terms


class Subspace(Struct):
    """A basis of the active rows' null space, the reduced Hessian, and the model's minimiser.

    There are n variables and T terms. Without features the terms are the variables, and each array
    over terms is the same object as its counterpart over variables.
    """

    terms: Terms
    elimination: Elimination
    has_features: bool
    features: Matrix
    """Of shape (n, T): the derivative of each term's shift in each variable."""
    feature_scales: Vector
    """The largest absolute feature of each variable."""
    feature_norms: Vector
    """The 1-norm of each term's features, after division by `feature_scales`."""
    pivot_curvatures: Vector
    is_coupled: Flags
    """Whether a variable shares an active row or a term with another. The basis omits the rest."""
    basis: Matrix
    term_basis: Matrix
    pivot_terms: Indices
    """With features, the heaviest term that each direction moves. No later direction moves it."""
    hessian: Matrix
    """The Cholesky factor of the reduced Hessian, in the top left corner."""
    coordinates: Vector
    step: Vector
    term_step: Vector
    gradient: Vector
    term_gradient: Vector
    gradient_magnitudes: Vector
    term_magnitudes: Vector
    """The sum of the absolute terms of each entry of `term_gradient`."""
    multipliers: Vector
    multiplier_magnitudes: Vector
    dimension: int = 0


@kernel
def map_to_terms(subspace: Subspace, vector: Vector, out: Vector) -> None:
    """Fill `out` with the terms' shifts for `vector`. Without features, it must be `vector`."""
    if subspace.has_features:
        fill_vector(out, 0.0)
        for j in range(len(vector)):
            if vector[j] != 0:
                axpy(out, vector[j], subspace.features[j])


@kernel
def factor_subspace(subspace: Subspace) -> None:
    """Compute the basis from the elimination, and factor the reduced Hessian."""
    elimination, is_coupled, size = subspace.elimination, subspace.is_coupled, 0
    for j in range(len(is_coupled)):
        is_coupled[j] = subspace.has_features or elimination.pivot_rows[j] != NO_PIVOT
    for k in range(elimination.upper.offsets[elimination.rank]):
        is_coupled[elimination.upper.columns[k]] = True
    fill_vector(subspace.coordinates[: elimination.rank], 0.0)
    for j in range(len(is_coupled)):
        if is_coupled[j] and elimination.pivot_rows[j] == NO_PIVOT:
            direction = subspace.basis[size]
            fill_vector(direction, 0.0)
            direction[j] = 1.0
            solve_pivots(elimination, subspace.coordinates, direction)
            map_to_terms(subspace, direction, subspace.term_basis[size])
            size += 1
    subspace.dimension = size
    if subspace.has_features:
        _triangularize_basis(subspace)
    hessian, weighted = subspace.hessian[:size], subspace.term_gradient
    for c in range(size):
        for t in range(len(weighted)):
            weighted[t] = subspace.terms.curvatures[t] * subspace.term_basis[c, t]
        for other in range(c + 1):
            hessian[c, other] = dot(weighted, subspace.term_basis[other])
    cholesky_factor(hessian)


@kernel
def _triangularize_basis(subspace: Subspace) -> None:
    """Change the basis by complete pivoting, so that later directions fix the heavier terms.

    Otherwise the rounding error of heavy terms would hide the directions that only light ones see.
    """
    basis, term_basis, curvatures = subspace.basis, subspace.term_basis, subspace.terms.curvatures
    for first in range(subspace.dimension):
        best_score, pivot, pivot_term = -1.0, first, 0
        for c in range(first, subspace.dimension):
            noise = 0.0
            for j in range(basis.shape[1]):
                noise = max(noise, abs(basis[c, j]) * subspace.feature_scales[j])
            for t in range(len(curvatures)):
                entry = term_basis[c, t]
                if abs(entry) <= CANCELLATION_TOLERANCE * noise * subspace.feature_norms[t]:
                    term_basis[c, t] = 0.0
                elif curvatures[t] * entry * entry > best_score:
                    best_score, pivot, pivot_term = curvatures[t] * entry * entry, c, t
        subspace.pivot_terms[first] = pivot_term
        _swap_rows(basis, first, pivot)
        _swap_rows(term_basis, first, pivot)
        for c in range(first + 1, subspace.dimension):
            factor = -term_basis[c, pivot_term] / term_basis[first, pivot_term]
            axpy(basis[c], factor, basis[first])
            axpy(term_basis[c], factor, term_basis[first])
            term_basis[c, pivot_term] = 0.0


@kernel
def _swap_rows(matrix: Matrix, first: int, second: int) -> None:
    for j in range(matrix.shape[1]):
        matrix[first, j], matrix[second, j] = matrix[second, j], matrix[first, j]


@kernel
def minimize_model(subspace: Subspace, right_side: Vector) -> None:
    """Fill `step` and `multipliers` with the model's minimiser subject to U·step = `right_side`."""
    terms, step, elimination = subspace.terms, subspace.step, subspace.elimination
    for j in range(len(step)):
        is_coupled = subspace.is_coupled[j]
        step[j] = 0.0 if is_coupled else -terms.weights[j] * terms.slopes[j] / terms.curvatures[j]
    solve_pivots(elimination, right_side, step)
    map_to_terms(subspace, step, subspace.term_step)
    _compute_term_gradient(subspace)
    coordinates = subspace.coordinates[: subspace.dimension]
    for c in range(len(coordinates)):
        slope, magnitude = _project_gradient(subspace, subspace.term_basis[c])
        coordinates[c] = -slope if abs(slope) > EPSILON * magnitude else 0.0
    cholesky_solve(subspace.hessian[: subspace.dimension], coordinates)
    for c in range(len(coordinates)):
        axpy(step, coordinates[c], subspace.basis[c])
        if subspace.has_features:
            axpy(subspace.term_step, coordinates[c], subspace.term_basis[c])
    _compute_term_gradient(subspace)
    gradient, magnitudes = subspace.gradient, subspace.gradient_magnitudes
    if subspace.has_features:
        _balance_pivot_terms(subspace)
        for j in range(len(step)):
            gradient[j], magnitudes[j] = _project_gradient(subspace, subspace.features[j])
    for k in range(elimination.rank):
        j, pivot = elimination.pivot_variables[k], elimination.pivot_values[k]
        subspace.multipliers[k] = -gradient[j] / pivot
        subspace.multiplier_magnitudes[k] = magnitudes[j] / abs(pivot)
        add_row(elimination.upper, k, subspace.multipliers[k], gradient)
        add_absolute_row(elimination.upper, k, subspace.multiplier_magnitudes[k], magnitudes)
    solve_lower_transposed(elimination, subspace.multipliers, subspace.multiplier_magnitudes)


@kernel
def _balance_pivot_terms(subspace: Subspace) -> None:
    """Recompute the pivot terms' gradient from stationarity, in which light terms are not lost."""
    gradient, magnitudes, step_size = subspace.term_gradient, subspace.term_magnitudes, 0.0
    for j in range(len(subspace.step)):
        step_size = max(step_size, abs(subspace.step[j]) * subspace.feature_scales[j])
    for t in range(len(magnitudes)):
        magnitudes[t] += subspace.terms.curvatures[t] * subspace.feature_norms[t] * step_size
    for c in range(subspace.dimension - 1, -1, -1):
        t = subspace.pivot_terms[c]
        gradient[t] = magnitudes[t] = 0.0
        slope, magnitude = _project_gradient(subspace, subspace.term_basis[c])
        gradient[t] = -slope / subspace.term_basis[c, t]
        magnitudes[t] = magnitude / abs(subspace.term_basis[c, t])


@kernel
def _compute_term_gradient(subspace: Subspace) -> None:
    terms = subspace.terms
    for t in range(len(terms.slopes)):
        initial = terms.weights[t] * terms.slopes[t]
        change = terms.curvatures[t] * subspace.term_step[t]
        subspace.term_gradient[t] = initial + change
        subspace.term_magnitudes[t] = abs(initial) + abs(change)


@simd_kernel
def _project_gradient(subspace: Subspace, direction: Vector) -> tuple[float, float]:
    """Return the model's slope along `direction`, over terms, and the magnitude of its terms."""
    slope, magnitude = 0.0, 0.0
    for t in range(len(direction)):
        slope += direction[t] * subspace.term_gradient[t]
        magnitude += abs(direction[t]) * subspace.term_magnitudes[t]
    return slope, magnitude
