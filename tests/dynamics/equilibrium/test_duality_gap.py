"""The best response to μ, and the gap that it gives."""

import math

import numpy as np
import pytest

from dynamics import ProblemError, bandit, formula_game, linear_bandit, matrix_game, solve
from dynamics.equilibrium import best_response, duality_gap
from tests.dynamics.games.random_games import GAME_GENERATORS, draw_game


def test_the_best_response_to_one_scenario_ignores_the_others():
    game, p = bandit([1, 0, 0.5]), [0.2, 0.3, 0.5]
    assert best_response(game, [1, 0]) == pytest.approx([0.5, 0.5, 0], abs=1e-12)
    for bound in duality_gap(game, [p, p, p], [[1, 0], [1, 0], [0, 1]]):
        assert bound == pytest.approx(np.array([1 / 8, 1 / 8, 1 / 32]) - 1 / 56, rel=1e-11)


def test_the_gap_is_less_than_v_where_f_is_curved():
    game, p = formula_game(["sqrt(p1) + sqrt(p2)"], 2), [0.36, 0.64]
    for bound in duality_gap(game, [p], [[1]]):
        assert bound == pytest.approx([math.sqrt(2) - 1.4], rel=1e-11)
    assert game.V(p, [1]) == pytest.approx(1 / 1.2 - 0.7)


def test_a_matrix_games_gap_is_its_v():
    rng = np.random.default_rng(0)
    payoff = rng.normal(size=(200, 5))
    p, mu = rng.dirichlet(np.ones(200), 20), rng.dirichlet(np.ones(5), 20)
    expected = (mu @ payoff.T).max(axis=1) - (p @ payoff).min(axis=1)
    for bound in duality_gap(matrix_game(payoff), p, mu):
        assert bound == pytest.approx(expected, rel=1e-11)


def test_a_best_response_may_be_singular():
    game = linear_bandit([[1, 0], [0, 1], [-2, 0]], [1, 0])
    lower, upper = duality_gap(game, [[0, 2 / 3, 1 / 3]], [[0, 1]])
    assert (lower[0], upper[0]) == pytest.approx((2 - 2 / 9, 2 - 2 / 9), rel=1e-11)


@pytest.mark.parametrize("kind", GAME_GENERATORS)
def test_the_gap_vanishes_towards_the_equilibrium(kind):
    decay = np.array([[1], [0.5], [0.49], [1e-3], [1e-9]])
    for seed in range(40):
        game = draw_game(kind, seed, 12 if seed % 4 else 90)
        solution = solve(game)
        p = decay / game.n_arms + (1 - decay) * solution.p
        mu = decay / game.n_scenarios + (1 - decay) * solution.mu
        (lower, upper), measures = duality_gap(game, p, mu), game.measure(p, mu)
        slack = 2e-12 * (np.abs(measures.min_D) + lower + game.cancellation_scale)
        assert (upper - lower <= slack).all(), seed
        assert (lower <= measures.V + measures.noise + slack).all(), seed
        assert (upper >= solution.lower - measures.min_D - slack).all(), seed


def test_a_bad_mu_is_rejected():
    with pytest.raises(ProblemError, match="mu has 1 entries"):
        best_response(bandit([1, 0, 0]), [1])
