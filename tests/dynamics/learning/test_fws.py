"""Frank–Wolfe-based Sampling, against plain NumPy and its known limit."""

import math

import numpy as np
import pytest
from scipy import optimize

from dynamics import bandit, learn, linear_bandit, load
from dynamics.learning.rules.matrix_game import create_tableau, solve_matrix_game


def solve_with_scipy(payoffs):
    m, n = payoffs.shape
    result = optimize.linprog(
        np.r_[np.zeros(n), -1],
        A_ub=np.c_[-payoffs, np.ones(m)],
        b_ub=np.zeros(m),
        A_eq=[np.r_[np.ones(n), 0]],
        b_eq=[1],
        bounds=[(0, None)] * n + [(None, None)],
    )
    return result.x[:n]


@pytest.mark.parametrize("seed", range(30))
def test_the_simplex_method_attains_the_value_of_a_matrix_game(seed):
    rng = np.random.default_rng(seed)
    payoffs = rng.normal(size=rng.integers(2, 9, 2)).round(seed % 3)
    mixture = np.empty(payoffs.shape[1])
    assert solve_matrix_game(payoffs, create_tableau(9, len(mixture)), mixture)
    assert mixture.min() >= 0 and mixture.sum() == pytest.approx(1)
    assert (payoffs @ mixture).min() == pytest.approx(
        (payoffs @ solve_with_scipy(payoffs)).min(), abs=1e-9
    )


def select_fws_arm(view):
    K, t, means = view.n_arms, view.t, view.means
    arms = np.eye(K) if view.arms is None else view.arms
    x, z = view.memory.get("x", np.full(K, 1 / K)), np.full(K, 1 / K)
    if math.isqrt(t // K) ** 2 != t // K:
        best = means.argmax()
        normals, gaps = (np.delete(table[best] - table, best, axis=0) for table in (arms, means))
        directions = np.linalg.solve(arms.T * (x / view.variances) @ arms, normals.T).T
        variances = (directions * normals).sum(axis=1)
        D = gaps**2 / (2 * variances)
        gradients = (directions @ arms.T * (gaps / variances)[:, None]) ** 2 / (2 * view.variances)
        active = gradients[D.min() + t**-0.9 / K > D]
        z = solve_with_scipy(active - (active @ x)[:, None])
    view.memory["x"] = x = (t * x + z) / (t + 1)
    return np.argmax(x / view.counts)


@pytest.mark.parametrize("arms", [None, [[1, 0], [0.1, 1], [0.9, 0.43], [-0.3, 0.2]]])
def test_the_compiled_rule_pulls_what_plain_numpy_pulls(arms):
    variances = [1, np.e, 0.57, np.pi]
    game = (
        linear_bandit(arms, [1, 0], variances=variances)
        if arms
        else bandit([1, 0.5, 0.4, 0], variances=variances)
    )
    actual, expected = (learn(game, rule, 200, 1) for rule in ("fws", select_fws_arm))
    assert np.array_equal(actual.counts, expected.counts)


def test_the_allocation_approaches_that_of_garivier_and_kaufmann():
    study = learn(load("garivier-kaufmann-1"), "fws", 200_000, 2, at=200_000, workers=1)
    assert study.allocation == pytest.approx([0.417, 0.390, 0.136, 0.057], abs=0.03)
