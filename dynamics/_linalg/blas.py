"""Level-3 BLAS and LAPACK on C-contiguous matrices, for sizes at which compiled loops are slow.

The routines receive transposes, so a lower triangle here is an upper triangle to them. They
call only SciPy's BLAS: NumPy has a second one, and their thread pools would compete for the cores.
Long operations are split into calls, between which Ctrl-C and the progress display work.
The arguments of one function have one type, float64 or float32.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs, lapack

from dynamics._jit import compiled
from dynamics._linalg.dense import cholesky_factor
from dynamics.arrays import EPSILON, Array, Matrix
from dynamics.progress import refresh_progress

# The number of multiply-adds in one call, which takes about a tenth of a second.
MAX_CALL_OPERATIONS = 2 * 10**9
QR_BLOCK_SIZE = 32
MIN_DIAGONAL = 1e-300


def generate_slices(count: int, operations_per_index: int) -> Iterator[slice]:
    """Yield slices that cover `count` indices, each within `MAX_CALL_OPERATIONS`."""
    step = max(1, MAX_CALL_OPERATIONS // max(1, operations_per_index))
    for start in range(0, count, step):
        refresh_progress()
        yield slice(start, min(start + step, count))


def multiply_transposed(left: Array, right: Array, out: Array) -> None:
    """Set `out` (m, n) to leftᵀ·right, for `left` (d, m) and `right` (d, n)."""
    for rows in generate_slices(len(out), right.size):
        get_blas_funcs("gemm", [out])(
            1.0, right.T, left[:, rows].T, trans_b=True, c=out[rows].T, overwrite_c=True
        )


def add_row_gram(lower: Array, rows: Array) -> None:
    """Add rowsᵀ·rows to the lower triangle of `lower`."""
    for batch in generate_slices(len(rows), lower.size // 2):
        get_blas_funcs("syrk", [lower])(1.0, rows[batch].T, beta=1.0, c=lower.T, overwrite_c=True)


def compute_column_gram(columns: Array) -> Array:
    """Return the lower triangle of columns·columnsᵀ, with zeros above the diagonal."""
    lower = np.zeros((len(columns), len(columns)), columns.dtype)
    for batch in generate_slices(columns.shape[1], lower.size // 2):
        get_blas_funcs("syrk", [lower])(
            1.0, columns[:, batch].T, beta=1.0, c=lower.T, trans=True, overwrite_c=True
        )
    return lower


def solve_triangular(lower: Array, columns: Array) -> None:
    """Overwrite `columns` with lower⁻¹·columns."""
    _apply_triangular("trsm", lower, columns)


def compute_quadratic_forms(lower: Array, columns: Array) -> Array:
    """Return cᵀ·form·c for each column c, given the `lower` triangle of the symmetric form."""
    half, products = lower.copy(), columns.copy()
    np.fill_diagonal(half, lower.diagonal() / 2)
    _apply_triangular("trmm", half, products)
    return 2 * np.einsum("ki,ki->i", columns, products)


def multiply_by_root(form: Array, columns: Array) -> Array:
    """Return R·columns, where RᵀR is the semidefinite `form` up to rounding errors."""
    shifted, products = form.copy(), columns.copy()
    shifted[np.diag_indices_from(form)] += len(form) * EPSILON * form.diagonal() + MIN_DIAGONAL
    _apply_triangular("trmm", factor_semidefinite(shifted)[0], products, is_transposed=True)
    return products


def _apply_triangular(
    routine_name: str, lower: Array, columns: Array, is_transposed: bool = False
) -> None:
    routine = get_blas_funcs(routine_name, [lower])
    for batch in generate_slices(columns.shape[1], lower.size // 2):
        block = np.ascontiguousarray(columns[:, batch])
        routine(1.0, lower.T, block.T, side=True, trans_a=is_transposed, overwrite_b=True)
        if not np.may_share_memory(block, columns):
            columns[:, batch] = block


def factor_cholesky(lower: Array) -> float:
    """Overwrite `lower` with its Cholesky factor, and return the largest diagonal-to-pivot ratio.

    The ratio is infinite, and `lower` is invalid, if a pivot cancels to its rounding error.
    """
    diagonal = lower.diagonal().copy()
    if not _factor_recursively(lower):
        return np.inf
    pivot_ratio = float((diagonal / lower.diagonal() ** 2).max())
    return pivot_ratio if 16 * np.finfo(lower.dtype).eps * pivot_ratio < 1 else np.inf


def _factor_recursively(lower: Array) -> bool:
    """Factor `lower` in place, by halves if it is large, and return whether it is definite."""
    if len(lower) ** 3 <= 6 * MAX_CALL_OPERATIONS:
        return not get_lapack_funcs("potrf", [lower])(lower.T, clean=False, overwrite_a=True)[1]
    half = len(lower) // 2
    head, coupling = lower[:half, :half].copy(), lower[half:, :half].T.copy()
    if not _factor_recursively(head):
        return False
    solve_triangular(head, coupling)
    tail = -np.tril(lower[half:, half:])
    add_row_gram(tail, coupling)
    is_definite = _factor_recursively(np.negative(tail, out=tail))
    lower[:half, :half], lower[half:, :half], lower[half:, half:] = head, coupling.T, tail
    return is_definite


def factor_semidefinite(matrix: Array) -> tuple[Array, float]:
    """Return the factor and the pivot ratio that `cholesky_factor` gives for `matrix`."""
    lower = matrix.copy()
    if (pivot_ratio := factor_cholesky(lower)) == np.inf:
        lower[:] = matrix
        pivot_ratio = _factor_with_pivot_floor(lower)
    return lower, pivot_ratio


@compiled
def _factor_with_pivot_floor(matrix: Matrix) -> float:
    return cholesky_factor(matrix)


def update_cholesky(lower: Array, rows: Array) -> None:
    """Update the Cholesky factor `lower` by rowsᵀ·rows, with Householder reflections."""
    block_size = min(QR_BLOCK_SIZE, len(lower))
    for batch in generate_slices(len(rows), lower.size):
        lapack.dtpqrt(0, block_size, lower.T, rows[batch], overwrite_a=True)
