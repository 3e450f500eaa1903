"""The equilibrium of a sparse matrix game, by the simplex method of HiGHS.

HiGHS works to about 1e-7. Its solution is corrected by solving the same program for the magnified
residuals, from the same basis, which also repairs a wrong support (A. Gleixner, D. Steffy and
K. Wolter, "Iterative refinement for linear programming", INFORMS J. Comput. 28, 2016).
"""

import math
from threading import Thread
from typing import NamedTuple

import highspy
import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.models.matrix.sparse import PaddedRows, SparsePayoff
from dynamics.progress import SLICE_SECONDS, show_progress

# The factor by which each correction magnifies the residuals. Powers of two do not round.
MAGNIFICATIONS = (2.0**20, 2.0**30, 2.0**40)
# A weight that a correction reduces by this factor was only rounding error.
CANCELLATION_RATIO = 1e-6
# If no row or column is smaller than this fraction of the largest, scaling only adds iterations.
MIN_UNSCALED_RATIO = 1e-2
# Iterations for each arm and scenario: a typical count, and the limit for one correction.
TYPICAL_ITERATIONS, MAX_CORRECTION_ITERATIONS = 1.5, 1
# A callback in each iteration would slow a short run, so it is subscribed after this delay.
POLLING_DELAY_SECONDS = 0.5


class _Program(NamedTuple):
    """Minimise cost·x subject to x ≥ lower and row_lower ≤ Ex ≤ row_upper, with E as triplets."""

    cost: Array
    lower: Array
    row_lower: Array
    row_upper: Array
    rows: Array
    columns: Array
    values: Array


def find_sparse_equilibrium(payoff: SparsePayoff, tolerance: float) -> tuple[Array, Array] | None:
    """Return (p, μ) with a relative V within `tolerance` or rounding error, or None on failure."""
    n, m = len(payoff.rows.values), len(payoff.columns.values)
    program = _build_program(payoff.columns, n)
    highs = _load_program(program)
    magnitudes = np.concatenate([np.abs(side.values).max(axis=1) for side in payoff])
    if magnitudes[magnitudes > 0].min() > MIN_UNSCALED_RATIO * magnitudes.max():
        highs.setOptionValue("simplex_scale_strategy", 0)
    x, y = np.zeros(len(program.cost)), np.zeros(len(program.row_lower))
    for magnification in (1.0, *MAGNIFICATIONS):
        if magnification > 1:
            _load_residuals(highs, program, x, y, magnification)
            highs.setOptionValue("simplex_iteration_limit", MAX_CORRECTION_ITERATIONS * (n + m))
        if not _run_simplex(highs, TYPICAL_ITERATIONS * (n + m)):
            return None
        solution = highs.getSolution()
        x = _add_correction(x, np.array(solution.col_value) / magnification, n)
        y = _add_correction(y, np.array(solution.row_dual) / magnification, m)
        p, mu = _share_weights(payoff.rows, x[:n], m), _share_weights(payoff.columns, y[:m], n)
        if _is_equilibrium(payoff, p, mu, tolerance):
            return p, mu
    return None


def _build_program(columns: PaddedRows, n: int) -> _Program:
    """Return a program whose first n variables are a multiple of p, and first m duals one of μ."""
    m, is_entry = len(columns.values), columns.values != 0
    rows, indices, values = (
        is_entry.nonzero()[0],
        columns.indices[is_entry],
        columns.values[is_entry],
    )
    values = np.ldexp(values, -math.frexp(np.abs(values).max())[1])
    if values.min() > 0 and is_entry[:, 0].all():
        # F* is positive, so x = p/F* minimises Σx subject to D(x) ≥ 1, with no dense row or column.
        return _Program(
            np.ones(n), np.zeros(n), np.ones(m), np.full(m, np.inf), rows, indices, values
        )
    # The last variable is the value. Both players' weights average 1, to suit absolute tolerances.
    return _Program(
        cost=np.r_[np.zeros(n), -m],
        lower=np.r_[np.zeros(n), -np.inf],
        row_lower=np.r_[np.zeros(m), n],
        row_upper=np.r_[np.full(m, np.inf), n],
        rows=np.r_[rows, np.arange(m), np.full(n, m)],
        columns=np.r_[indices, np.full(m, n), np.arange(n)],
        values=np.r_[values, -np.ones(m), np.ones(n)],
    )


def _load_program(program: _Program) -> highspy.Highs:
    highs, column_count, row_count = highspy.Highs(), len(program.cost), len(program.row_lower)
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 1)
    highs.setOptionValue("small_matrix_value", 1e-12)
    order = program.rows.argsort(kind="stable")
    starts = np.searchsorted(program.rows[order], np.arange(row_count))
    highs.addVars(column_count, program.lower, np.full(column_count, np.inf))
    highs.changeColsCost(column_count, np.arange(column_count), program.cost)
    entries = len(order), starts, program.columns[order], program.values[order]
    highs.addRows(row_count, program.row_lower, program.row_upper, *entries)
    return highs


def _load_residuals(
    highs: highspy.Highs, program: _Program, x: Array, y: Array, magnification: float
) -> None:
    """Replace the costs and bounds by those of the magnified correction to the solution (x, y)."""
    activities = np.bincount(program.rows, program.values * x[program.columns], len(y))
    prices = np.bincount(program.columns, program.values * y[program.rows], len(x))
    # A row with a positive dual stays active, so that the correction of its dual has either sign.
    row_upper = np.where(y > 0, program.row_lower, program.row_upper)
    row_bounds = (magnification * (bound - activities) for bound in (program.row_lower, row_upper))
    columns, lower = np.arange(len(x)), magnification * (program.lower - x)
    highs.changeColsCost(len(x), columns, magnification * (program.cost - prices))
    highs.changeColsBounds(len(x), columns, lower, np.full(len(x), np.inf))
    # The stubs of highspy omit this method.
    highs.changeRowsBounds(len(y), np.arange(len(y)), *row_bounds)  # type: ignore[attr-defined]


def _run_simplex(highs: highspy.Highs, typical_count: float) -> bool:
    """Run HiGHS in a thread, so that Ctrl-C can cancel it, and return whether it has a solution."""
    iteration_count, is_cancelled = 0, False

    def poll_solver(event: highspy.highs.HighsCallbackEvent) -> None:
        nonlocal iteration_count
        iteration_count = event.data_out.simplex_iteration_count
        if is_cancelled:
            event.interrupt()

    thread = Thread(target=highs.run)
    with show_progress("Solving", 1.0) as report:
        try:
            thread.start()
            try:
                thread.join(POLLING_DELAY_SECONDS)
            finally:
                highs.cbSimplexInterrupt.subscribe(poll_solver)
            while thread.is_alive():
                report(1 - math.exp(-max(iteration_count, 0) / typical_count))
                thread.join(SLICE_SECONDS)
        finally:
            is_cancelled = True
    highs.cbSimplexInterrupt.clear()
    solution = highs.getSolution()
    return bool(solution.value_valid and solution.dual_valid)


def _add_correction(values: Array, correction: Array, weight_count: int) -> Array:
    """Return the sum, with zero for those of the first `weight_count` entries that cancel."""
    total = values + correction
    weights = total[:weight_count]
    weights[weights < CANCELLATION_RATIO * values[:weight_count]] = 0.0
    return total


def _share_weights(matrix: PaddedRows, weights: Array, column_count: int) -> Array:
    """Return `weights` normalised, and shared equally between identical rows of `matrix`."""
    hashes = matrix.compute_terms(np.random.default_rng(0).uniform(1, 2, column_count)).sum(axis=1)
    _, groups, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    shared = (np.bincount(groups, weights) / counts)[groups]
    return shared / (shared.sum() or np.nan)


def _is_equilibrium(payoff: SparsePayoff, p: Array, mu: Array, tolerance: float) -> bool:
    D_terms, g_terms = payoff.columns.compute_terms(p), payoff.rows.compute_terms(mu)
    min_D = (D_terms + 4 * EPSILON * abs(D_terms)).sum(axis=1).min()
    max_g = (g_terms - 4 * EPSILON * abs(g_terms)).sum(axis=1).max()
    min_V = 4 * EPSILON**2 * np.abs(payoff.rows.values).max()
    return bool(max_g - min_D <= max(tolerance * abs(min_D), min_V))
