"""`Solution.unique`, against closed forms and linear programming."""

from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

from dynamics import bandit, formula_game, function_game, linear_bandit, load, matrix_game, solve

FAULTS = Path(__file__).parents[2] / "reference" / "faults"


def test_mirrored_arms():
    solution = solve(load(FAULTS / "mirrored-arms.toml"))
    assert solution.unique is False
    assert solution.as_dict()["unique"] is False
    assert "not unique" in solution.summary()


@pytest.mark.parametrize("name", ["three-arm", "soare", "garivier-kaufmann-1"])
def test_ordinary_games_are_unique(name):
    solution = solve(load(name))
    assert solution.unique is True
    assert "not unique" not in solution.summary()


def test_a_pareto_game_is_unique():
    assert solve(bandit([[1, 0], [0, 1.5], [-1, -0.3]], task="pareto")).unique is True


def test_a_nearly_mirrored_arm_is_not_reported_as_a_second_optimum():
    assert solve(linear_bandit([[1, 0], [0, 1], [-1 - 1e-14, 0]], [1, 0])).unique is not False


def test_two_orthonormal_bases_give_the_same_design():
    arms = [[1, 0], [0, 1], [0.6, 0.8], [-0.8, 0.6]]
    targets = [[1, 0], [0, 1]]
    game = linear_bandit(arms, [1, 1], task="threshold", threshold=0, targets=targets)
    assert solve(game).unique is False


def test_a_function_is_undecided():
    assert solve(function_game(lambda p: [p[0] * p[1]], 2)).unique is None


@pytest.mark.parametrize("seed", range(5))
def test_random_linear_games_are_unique_until_a_sampled_arm_is_duplicated(seed):
    rng = np.random.default_rng(seed)
    arms, theta = rng.normal(size=(12, 3)), rng.normal(size=3)
    solution = solve(linear_bandit(arms, theta))
    assert solution.unique is True
    duplicated = np.vstack([arms, -arms[solution.p.argmax()]])
    assert solve(linear_bandit(duplicated, theta, targets=arms)).unique is False


@pytest.mark.parametrize("seed", range(40))
def test_integer_matrices_agree_with_linear_programming(seed):
    payoff = np.random.default_rng(seed).integers(0, 3, (4, 3))
    solution = solve(matrix_game(payoff))
    optimal_set = {"A_ub": -payoff.T, "b_ub": [-solution.lower] * 3, "A_eq": [[1] * 4], "b_eq": [1]}
    ranges = [-linprog(-c, **optimal_set).fun - linprog(c, **optimal_set).fun for c in np.eye(4)]
    assert solution.unique is bool(max(ranges) < 1e-6)


@pytest.mark.parametrize(("height", "expected"), [(1, False), (0.9, True)])
def test_two_diagonal_arms_can_replace_the_arm_between_them(height, expected):
    arms = [[1, 0], [0, 1], [height, 1], [height, -1]]
    assert solve(linear_bandit(arms, [1, 0], targets=[[1, 0], [0, 0]])).unique is expected


@pytest.mark.parametrize(
    ("payoff", "expected"),
    [([[2, 0, 0], [0, 1, 0], [-1e9, 5, 0]], False), ([[2, 0], [0, 1], [-1e9, 0]], True)],
)
def test_a_huge_penalty_does_not_prevent_a_decision(payoff, expected):
    assert solve(matrix_game(payoff)).unique is expected


@pytest.mark.parametrize(
    ("scenarios", "expected"),
    [
        (["sqrt(p1 + p2)", "p3"], False),
        (["p1", "p2", "p3", "1/4"], False),
        (["p1*p2/(p1 + p2)", "p1*p3/(p1 + p3)"], True),
    ],
)
def test_formulas(scenarios, expected):
    assert solve(formula_game(scenarios, 3)).unique is expected


def test_a_plateau_is_never_called_unique():
    assert solve(formula_game(["min(p1, 1/3)"], 2)).unique is not True
