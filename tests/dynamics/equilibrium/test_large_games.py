"""The methods for large games, against closed forms and independent computations."""

import re
import threading
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from dynamics import function_game, linear_bandit, matrix_game, progress, solve
from dynamics._linalg import blas
from dynamics._linalg.compensated import compensated_matmul
from dynamics.equilibrium.adapter import SolverAdapter, create_solver_adapter
from dynamics.models.matrix import simplex
from dynamics.models.matrix.sparse import compress_payoff


def compute_lp_value(payoff):
    n, m = payoff.shape
    constraints = {"A_ub": np.c_[-payoff.T, np.ones(m)], "b_ub": np.zeros(m)}
    constraints |= {"A_eq": [np.r_[np.ones(n), 0]], "b_eq": [1]}
    return -linprog(-np.eye(n + 1)[n], bounds=[(0, None)] * n + [(None, None)], **constraints).fun


def create_sparse_payoff(kind, rng, n=90):
    rows, columns = np.indices((n, n))
    is_scattered = rng.random((n, n)) < 0.08
    return {
        "banded": rng.random((n, n)) * (abs(rows - columns) <= 2),
        "signed-banded": rng.normal(size=(n, n)) * (abs(rows - columns) <= 4),
        "scattered": rng.random((n, n)) * is_scattered,
        "negative": -rng.random((n, n)) * is_scattered,
        "integer": rng.integers(-2, 3, (n, n)) * is_scattered + np.eye(n),
        "rectangular": (rng.random((n, n)) * is_scattered)[:, :70],
    }[kind]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind", ["banded", "signed-banded", "scattered", "negative", "integer", "rectangular"]
)
def test_the_simplex_method_brackets_a_sparse_game(kind, seed):
    payoff = create_sparse_payoff(kind, np.random.default_rng(seed))
    assert simplex.find_sparse_equilibrium(compress_payoff(payoff), 1e-13) is not None
    solution = solve(matrix_game(payoff))
    assert solution.converged
    assert solution.value == pytest.approx(compute_lp_value(payoff), abs=1e-7)


@pytest.mark.parametrize("decade_count", [1, 8, 20])
@pytest.mark.parametrize("unit", [1e-100, -1.0, 1e100])
def test_a_diagonal_game_has_the_harmonic_value(decade_count, unit):
    diagonal = unit * np.logspace(0, decade_count, 70)
    expected = 1 / sum(1 / Fraction(repr(entry)) for entry in diagonal.tolist())
    solution = solve(matrix_game(np.diag(diagonal)))
    assert solution.converged
    assert solution.lower <= expected <= solution.upper


def test_duplicate_rows_of_a_sparse_game_get_equal_weights():
    solution = solve(matrix_game(np.vstack([np.eye(70), np.eye(70)[:5]])))
    assert solution.p == pytest.approx(np.r_[[0.5] * 5, [1] * 65, [0.5] * 5] / 70, rel=1e-12)
    assert solution.unique is False


def test_a_failure_of_the_simplex_method_falls_back_to_the_dense_method(monkeypatch):
    monkeypatch.setattr(simplex, "_run_simplex", lambda highs, typical_count: False)
    solution = solve(matrix_game(np.eye(70)))
    assert solution.converged and solution.lower <= Fraction(1, 70) <= solution.upper


def test_uniqueness_of_large_degenerate_games():
    payoff = np.eye(210)
    assert solve(matrix_game(payoff)).unique is True
    payoff[:, 0] = 0.0  # The value is 0, which every allocation attains.
    assert solve(matrix_game(payoff)).unique is not True
    payoff = -np.diag(np.r_[0.0, np.ones(209)])  # Only the first arm avoids a loss.
    assert solve(matrix_game(payoff)).unique is True


def test_a_dense_skew_symmetric_game_has_the_value_of_its_offset():
    entries = np.random.default_rng(0).integers(-50, 50, (171, 171))
    solution = solve(matrix_game(entries - entries.T + 7))
    assert solution.converged and solution.lower <= 7 <= solution.upper


@pytest.mark.parametrize("min_gap", [0.5, 1e-3])
def test_a_wide_linear_bandit_equals_independent_arms_in_another_basis(min_gap):
    """With equal gaps Δ, K independent arms of unit variance have F* = Δ²/(2(1 + √(K − 1))²)."""
    arms = np.eye(65) + np.eye(65, k=1) * np.random.default_rng(0).integers(-1, 2, 65)
    theta = np.linalg.solve(arms, np.r_[min_gap, np.zeros(64)])
    solution = solve(linear_bandit(arms, theta))
    assert solution.converged
    assert solution.lower <= Fraction(repr(min_gap)) ** 2 / 162 <= solution.upper


@pytest.mark.parametrize("has_near_tie", [False, True])
def test_the_bracket_of_a_wide_linear_bandit_holds_in_extended_precision(has_near_tie):
    from flint import arb_mat, ctx

    rng = np.random.default_rng(3)
    arms, theta = rng.integers(-9, 10, (160, 64)), rng.integers(-99, 100, 64)
    best = (arms @ theta).argmax()
    if has_near_tie:  # Then one scenario binds, and M is singular at the optimum.
        theta[0], arms[best - 1] = 1, arms[best] - np.eye(64, dtype=int)[0]
    solution = solve(linear_bandit(arms, theta))
    normals = arms[best] - np.delete(arms, best, axis=0)
    with ctx.workprec(400):
        A, weights = arb_mat(arms.tolist()), arb_mat(np.diag(solution.p).tolist())
        U = (A.transpose() * weights * A).solve(arb_mat(normals.T.tolist()))
        variances = arb_mat(normals.tolist()) * U
        D = [int(gap) ** 2 / (2 * variances[x, x]) for x, gap in enumerate(normals @ theta)]
        assert solution.converged and all(value > solution.lower for value in D)
        assert any(value < solution.upper for value in D)


@pytest.mark.parametrize("max_operations", [blas.MAX_CALL_OPERATIONS, 5000])
def test_blocked_scores_and_derivatives_equal_the_compiled_ones(monkeypatch, max_operations):
    monkeypatch.setattr(blas, "MAX_CALL_OPERATIONS", max_operations)
    rng = np.random.default_rng(1)
    game = linear_bandit(rng.normal(size=(100, 64)), rng.normal(size=64))
    p, mu = rng.dirichlet(np.ones(100)), rng.dirichlet(np.ones(99)) * (rng.random(99) < 0.3)
    results = []
    for adapter in (SolverAdapter(game), create_solver_adapter(game)):
        D, g, _ = adapter.evaluate_scores(p, mu)
        SolverAdapter.evaluate_scores(adapter, p, mu)
        H, J = np.empty((50, 50)), np.empty((33, 50))
        adapter.compute_derivative_blocks(np.arange(0, 100, 2), np.arange(0, 99, 3), H, J)
        results.append((D, g, H, J))
    for expected, actual in zip(*results):
        assert actual == pytest.approx(expected, rel=0, abs=1e-11 * np.abs(expected).max())


def test_a_factor_is_updated_in_slices_and_an_indefinite_matrix_is_detected(monkeypatch):
    monkeypatch.setattr(blas, "MAX_CALL_OPERATIONS", 500)
    first, second = np.random.default_rng(2).normal(size=(2, 60, 37))
    lower = first.T @ first
    assert blas.factor_cholesky(lower) < 100
    blas.update_cholesky(lower, second)
    expected = first.T @ first + second.T @ second
    assert np.tril(lower) @ np.tril(lower).T == pytest.approx(expected, abs=1e-11)
    assert blas.factor_cholesky(np.diag(np.r_[np.ones(36), -1.0])) == np.inf


@pytest.mark.parametrize("decade_count", [3, 12])
def test_a_large_product_is_accurate_when_its_terms_cancel(decade_count):
    rng = np.random.default_rng(4)
    U, V = np.linalg.qr(rng.normal(size=(2, 50, 50)))[0]
    left = U * np.logspace(0, -decade_count, 50) @ V
    right = np.linalg.inv(left)
    to_fractions = np.vectorize(Fraction, otypes=[object])
    expected = (to_fractions(left[:4]) @ to_fractions(right)).astype(float)
    assert compensated_matmul(left, right)[:4] == pytest.approx(expected, rel=0, abs=1e-15)


def test_an_interrupt_cancels_the_simplex_method(monkeypatch):
    def raise_interrupt(group):
        raise KeyboardInterrupt

    rng = np.random.default_rng(0)
    payoff = compress_payoff(rng.random((600, 600)) * (rng.random((600, 600)) < 0.03))
    highs = simplex._load_program(simplex._build_program(payoff.columns, 600))
    monkeypatch.setattr(simplex, "POLLING_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress.ProgressGroup, "refresh_display", raise_interrupt)
    other_threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        simplex._run_simplex(highs, 1000)
    for thread in set(threading.enumerate()) - other_threads:
        thread.join()
    assert highs.getModelStatus().name == "kInterrupt"


def test_an_interrupt_in_a_blas_callback_reaches_the_caller(monkeypatch):
    def raise_interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(blas, "refresh_progress", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        solve(matrix_game(np.random.default_rng(0).random((160, 160))))


def test_a_python_function_reports_progress_between_its_calls(monkeypatch, capsys):
    calls = []
    game = function_game(lambda p: calls.append(p) or [p[0], 3 * p[1]], 2)
    calls.clear()
    monkeypatch.setattr(progress, "LOG_LINE_SECONDS", 0)
    solve(game)
    assert len(re.findall(r"Solving: \d+%", capsys.readouterr().err)) >= len(calls) > 0
