"""Matrix games, threshold games, and uniqueness of the optimum."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy
from scipy.optimize import linprog

from dynamics import bandit, formula_game, linear_bandit, load, matrix_game
from dynamics.problems import build
from dynamics.storage import load_result, save
from verification import derive

FAULTS = Path(__file__).parents[2] / "reference" / "faults"


def assert_equilibrium(payoff, exact):
    table = sympy.Matrix([[sympy.Rational(str(x)) for x in row] for row in payoff])
    assert sum(exact.p) == sum(exact.mu) == 1 and min(*exact.p, *exact.mu) >= 0
    assert min(sympy.Matrix([exact.p]) * table) == exact.value
    assert max(table * sympy.Matrix(exact.mu)) == exact.value


@pytest.mark.parametrize("name", ["overlap-game", "shifted-matrix"])
def test_ill_conditioned_matrix_games(name):
    game = load(FAULTS / f"{name}.toml")
    assert_equilibrium(game.problem["payoff"], derive(game, time_limit=None))


@pytest.mark.parametrize("seed", range(30))
def test_degenerate_matrix_games_and_their_uniqueness(seed):
    rng = np.random.default_rng(seed)
    payoff = rng.integers(-1, 2, (rng.integers(2, 8), 6))
    exact = derive(matrix_game(payoff), time_limit=None)
    assert_equilibrium(payoff, exact)
    bounds, ones = np.full(6, -float(exact.value)), np.ones((1, len(payoff)))
    direction = rng.normal(size=len(payoff))
    width = -sum(linprog(sign * direction, -payoff.T, bounds, ones, [1]).fun for sign in (1, -1))
    assert exact.unique == (width < 1e-7)


def test_a_badly_scaled_matrix_game():
    rng = np.random.default_rng(0)
    payoff = rng.normal(size=(12, 15)) * 10.0 ** rng.integers(-20, 20, (12, 15))
    assert_equilibrium(payoff, derive(matrix_game(payoff), time_limit=None))


def test_a_matrix_game_with_an_irrational_entry():
    game = build({"model": "matrix", "payoff": [["sqrt(2)", 0], [0, 1]]})
    assert derive(game, time_limit=None).value == 2 - sympy.sqrt(2)


@pytest.mark.parametrize(("arm_count", "decimals"), [(100, 3), (100, 17), (1000, 17)])
def test_large_gaussian_threshold_games(arm_count, decimals, tmp_path):
    means = np.random.default_rng(0).uniform(0.1, 2, arm_count).round(decimals)
    exact = derive(bandit(means, task="threshold", threshold=0), time_limit=None)
    assert exact.value == 1 / sum(2 / Fraction(str(mean)) ** 2 for mean in means)
    first = exact.p[0].subs("F", exact.value)
    assert first * sympy.Rational(str(means[0])) ** 2 / 2 == exact.value
    assert exact.unique and "An exact equilibrium" in exact.summary() and exact.latex()
    save(exact, tmp_path / "exact.fwsp")
    assert load_result(tmp_path / "exact.fwsp").value == exact.value


def test_a_large_bernoulli_threshold_game():
    means = np.linspace(0.005, 0.995, 100).round(3)
    exact = derive(bandit(means, "bernoulli", task="threshold", threshold=0.5), time_limit=None)
    divergences = means * np.log(2 * means) + (1 - means) * np.log(2 - 2 * means)
    assert float(exact.value) == pytest.approx(1 / np.sum(1 / divergences), rel=1e-10)


@pytest.mark.parametrize(
    "create_game",
    [
        lambda: load(FAULTS / "mirrored-arms.toml"),
        lambda: linear_bandit([[1, 0], [0, 1], [-2, 0], [0, 1]], [1, 0]),
        lambda: formula_game(["sqrt(p1 + p2) + sqrt(p3)"], 3),
    ],
)
def test_a_second_optimum_is_reported(create_game):
    exact = derive(create_game(), time_limit=None)
    assert exact.as_dict()["unique"] is False and "not unique" in exact.summary()


@pytest.mark.parametrize("create_game", [lambda: load("three-arm"), lambda: bandit([1, 0, 0])])
def test_nothing_is_claimed_about_uniqueness_without_a_proof(create_game):
    exact = derive(create_game(), time_limit=None)
    assert exact.unique is None and "unique" not in exact.summary()
