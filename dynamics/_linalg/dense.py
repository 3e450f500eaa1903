"""Dense linear algebra on short column vectors, for which BLAS call overhead would dominate."""

import math

from dynamics._jit import kernel, simd_kernel
from dynamics._linalg.vectors import axpy, dot, fill_vector
from dynamics.arrays import EPSILON, Matrix, Vector


@simd_kernel
def compute_weighted_gram(columns: Matrix, weights: Vector, scratch: Vector, out: Matrix) -> None:
    """Set `out` (d, d) to Σᵢ weightsᵢ·cᵢcᵢᵀ, where cᵢ is column i of `columns` (d, n).

    Overwrites the first n entries of `scratch`.
    """
    row = scratch[: len(weights)]
    for j in range(len(out)):
        for i in range(len(row)):
            row[i] = weights[i] * columns[j, i]
        for k in range(j + 1):
            out[j, k] = out[k, j] = dot(row, columns[k])


@simd_kernel
def compute_quadratic_forms(form: Matrix, columns: Matrix, scratch: Vector, out: Vector) -> None:
    """Set entry i of `out` (n,) to cᵢᵀ·form·cᵢ, where cᵢ is column i of `columns` (d, n).

    Reads the lower triangle of `form` (d, d), and overwrites the first n entries of `scratch`.
    """
    row = scratch[: len(out)]
    fill_vector(out, 0.0)
    for j in range(len(form)):
        for i in range(len(row)):
            row[i] = form[j, j] * columns[j, i]
        for k in range(j):
            axpy(row, 2 * form[j, k], columns[k])
        for i in range(len(row)):
            out[i] += row[i] * columns[j, i]


@kernel
def cholesky_factor(matrix: Matrix) -> float:
    """Overwrite the lower triangle of `matrix` (d, d) with its Cholesky factor.

    Returns the maximum ratio of a diagonal entry to its pivot, which measures cancellation. A pivot
    that cancels entirely is replaced by its rounding error, so the factor remains a preconditioner.
    """
    condition = 1.0
    for j in range(len(matrix)):
        for k in range(j):
            matrix[j, k] = (matrix[j, k] - dot(matrix[j, :k], matrix[k])) / matrix[k, k]
        diagonal = matrix[j, j]
        pivot = max(diagonal - dot(matrix[j, :j], matrix[j]), 16 * EPSILON * diagonal)
        condition = max(condition, diagonal / pivot)
        matrix[j, j] = math.sqrt(pivot)
    return condition


@kernel
def cholesky_solve(lower: Matrix, vector: Vector) -> None:
    """Overwrite `vector` (d,) with (lower·lowerᵀ)⁻¹·vector, for a Cholesky factor `lower`."""
    for j in range(len(vector)):
        vector[j] = (vector[j] - dot(vector[:j], lower[j])) / lower[j, j]
    for j in range(len(vector) - 1, -1, -1):
        vector[j] /= lower[j, j]
        axpy(vector[:j], -vector[j], lower[j])


@kernel
def estimate_condition(lower: Matrix, scratch: Vector) -> float:
    """Estimate the condition number of lower·lowerᵀ (d, d) after scaling its diagonal to 1.

    The estimate is the growth of a forward substitution whose right-hand side has the signs that
    maximise it. It can far exceed the cancellation in any one pivot. Overwrites `scratch` (d,).
    """
    condition = 1.0
    for j in range(len(lower)):
        row_norm = math.sqrt(dot(lower[j, : j + 1], lower[j]))
        partial_sum = dot(lower[j, :j], scratch)
        scratch[j] = -(partial_sum + math.copysign(row_norm, partial_sum)) / lower[j, j]
        condition = max(condition, scratch[j] * scratch[j])
    return condition / len(lower) ** 2


@simd_kernel
def forward_substitute(lower: Matrix, columns: Matrix, out: Matrix) -> None:
    """Set `out` (d, n) to lower⁻¹·columns. `out` may be the same array as `columns`."""
    for j in range(len(lower)):
        inverse, row = 1 / lower[j, j], out[j]
        for i in range(len(row)):
            row[i] = inverse * columns[j, i]
        for k in range(j):
            axpy(row, -inverse * lower[j, k], out[k])
