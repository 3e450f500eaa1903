"""Sparse factors and long Zeno steps, and matrices whose large payoffs mask the small ones."""

import numpy as np
import pytest

import fwsp
from dynamics._linalg import sparse_lu
from dynamics.flow import constants
from tests.dynamics.flow.validator import find_violations

MEANS = np.random.default_rng(3).normal(size=26)


@pytest.mark.parametrize("seed", range(4))
def test_sparse_lu_solves_random_systems(seed):
    rng, factor = np.random.default_rng(seed), sparse_lu.create_sparse_factorization(20)
    matrix = rng.normal(size=(15, 15)) * (rng.random((15, 15)) < 0.2) + np.eye(15)[::-1]
    for candidate, is_regular in ((matrix[[0, *range(14)]], False), (matrix, True)):
        sparse_lu.reset_sparse(factor, 15)
        for row, column in np.argwhere(candidate):
            sparse_lu.add_entry(factor, row, column, candidate[row, column])
        assert sparse_lu.factor_sparse(factor, 1e-9) == is_regular
    values = matrix @ np.arange(15.0)
    sparse_lu.solve_sparse(factor, values)
    assert values == pytest.approx(np.arange(15), abs=1e-9)


@pytest.mark.parametrize(
    ("game", "speeds"),
    [
        (fwsp.bandit(MEANS), (1, 1)),
        (fwsp.bandit(MEANS), (2, 1.5)),
        (fwsp.bandit(MEANS[:16], task="top-k", k=4), (1, 1)),
    ],
)
def test_long_steps_match_short_steps_and_dense_factors(game, speeds, monkeypatch, tmp_path):
    path = fwsp.integrate(game, at=[2, 3, 4, 5], speeds=speeds)
    assert find_violations(path) == []
    loaded = fwsp.load_result(fwsp.save(path, tmp_path / "path.fwsp"))
    assert np.array_equal(loaded(3.5)[0], path(3.5)[0])
    monkeypatch.setattr(constants, "MIN_LARGE_GAME_SIZE", 10**6)
    expected = fwsp.integrate(game, at=path.t, speeds=speeds)
    distance = np.abs(np.hstack([path.p - expected.p, path.mu - expected.mu])).max(axis=1)
    assert (distance <= path.error).all()
    assert distance.max() < 1e-7
    assert len(path.switch_times) < len(expected.switch_times) / 2


def test_a_bilinear_game_takes_no_long_steps():
    path = fwsp.integrate(fwsp.bandit(MEANS, task="threshold", threshold=0.1), at=[4])
    assert path.trajectory.settings.long_step_intervals == ()
    assert find_violations(path) == []


def test_equal_means_are_treated_equally():
    path = fwsp.integrate(fwsp.bandit([1] + [0.5] * 36), at=[12])
    assert path.p[0] == pytest.approx([1 / 7] + [1 / 42] * 36, abs=1e-5)


@pytest.mark.parametrize("large", [1e6, 1e10, 1e15])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_dominated_strategy_does_not_depend_on_its_size(large, is_transposed):
    def integrate_with(entry):
        payoff = np.array([[2, 0, entry], [0, 1, entry]])
        return fwsp.integrate(fwsp.matrix_game(-payoff.T if is_transposed else payoff), at=[2, 8])

    path, expected = integrate_with(large), integrate_with(10)
    assert path.p == pytest.approx(expected.p, abs=1e-9)
    assert path.mu == pytest.approx(expected.mu, abs=1e-9)
    assert path.error.max() < 2 * expected.error.max()


def test_a_zero_row_does_not_mask_an_offset_block():
    path = fwsp.integrate(fwsp.matrix_game([[1e13 + 2, 1e13], [1e13, 1e13 + 1], [0, 0]]), at=[6])
    expected = fwsp.integrate(fwsp.matrix_game([[12, 10], [10, 11], [0, 0]]), at=[6])
    assert path.p == pytest.approx(expected.p, abs=1e-9)


def test_error_covers_differences_that_rounding_masks():
    def integrate_with(entry):
        payoff = [[2, 0, 3 * entry], [0, 1, 3 * entry], [-9 * entry, -9 * entry, 4 * entry]]
        return fwsp.integrate(fwsp.matrix_game(payoff), at=[1, 3])

    path, expected = integrate_with(1e15), integrate_with(1e3)
    assert (np.abs(path.p - expected.p).max(axis=1) <= path.error + 1e-3).all()
