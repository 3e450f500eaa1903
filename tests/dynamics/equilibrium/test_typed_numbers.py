"""The bracket holds the value of the problem as typed, and a payoff offset changes no strategy."""

from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest

from dynamics import bandit, integrate, iterate, load, matrix_game, solve
from dynamics.games.typed_numbers import compute_decimal_residuals
from dynamics.problems import build

FAULTS = Path(__file__).parents[2] / "reference" / "faults"


def assert_brackets(game, expected):
    solution = solve(game)
    assert Fraction(solution.lower) <= expected <= Fraction(solution.upper)
    assert solution.converged


def test_decimal_input():
    assert_brackets(load(FAULTS / "decimal-input.toml"), Fraction(1, 800))


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        ({"means": ["10^6 + 1/3", "10^6"]}, "1/72"),
        ({"means": ["c + 0.1", "c"], "parameters": {"c": "10^6*sqrt(2)"}}, "1/800"),
        ({"means": [1000000.3], "task": "threshold", "threshold": 1000000.2}, "1/200"),
        ({"means": [1e6], "task": "threshold", "threshold": "10^6 - 1/3"}, "1/18"),
        ({"means": [1000000.1, 1e6], "task": "epsilon-best-arm", "epsilon": 0.05}, "9/3200"),
        (
            {
                "means": [1000000.1, 1e6],
                "task": "half-spaces",
                "normals": [[1, 0]],
                "offsets": [999999.9],
            },
            "1/50",
        ),
        ({"means": [[1000000.1, 5], [1e6, 0]], "task": "pareto"}, "1/800"),
        ({"model": "linear", "arms": [[1, 0], [0, 1]], "theta": [1000000.1, 1e6]}, "1/800"),
        ({"model": "linear", "arms": [[1, 0], [0, 1]], "theta": ["10^6 + 1/3", 1e6]}, "1/72"),
        (
            {"model": "linear", "arms": [[1, 1000000.1], [1, 1000000.3]], "theta": [0, 1]},
            "1/200",
        ),
        ({"model": "matrix", "payoff": [[1000000.1, -1e6], [-1e6, 1000000.1]]}, "1/20"),
        ({"model": "matrix", "payoff": [[0.3, -0.1], [-0.9, 0.3]]}, "0"),
    ],
)
def test_closed_forms(problem, expected):
    assert_brackets(build({"model": "gaussian"} | problem), Fraction(expected))


@pytest.mark.parametrize(
    ("model", "mean", "threshold"),
    [
        ("bernoulli", "0.3000001", "0.3"),
        ("bernoulli", "0.9999999", "0.9999997"),
        ("bernoulli", "0.4", "0.9999999"),
        ("bernoulli", "0.9999999", "0.4"),
        ("poisson", "1000000.1", "1000000.2"),
        ("exponential", "7.0000001", "7"),
    ],
)
def test_one_arm_against_a_threshold_has_its_divergence(model, mean, threshold):
    with mpmath.workdps(60):
        a, b = mpmath.mpf(mean), mpmath.mpf(threshold)
        expected = {
            "bernoulli": a * mpmath.log(a / b) + (1 - a) * mpmath.log(abs((1 - a) / (1 - b))),
            "poisson": b - a + a * mpmath.log(a / b),
            "exponential": a / b - 1 - mpmath.log(a / b),
        }[model]
        game = bandit([float(mean)], model, task="threshold", threshold=float(threshold))
        assert_brackets(game, Fraction(str(expected)))


@pytest.mark.parametrize("seed", range(5))
def test_shifting_gaussian_means_changes_no_value(seed):
    tenths = np.random.default_rng(seed).choice(40, 6, replace=False)
    unshifted, shifted = (
        solve(bandit((tenths + shift) / 10, task="top-k", k=2)) for shift in (0, 10**9)
    )
    assert shifted.converged
    assert max(unshifted.lower, shifted.lower) <= min(unshifted.upper, shifted.upper)


def test_decimal_residuals_match_exact_arithmetic():
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-8, 18, 3000)
    values = np.r_[values, values.round(3), 10.0 ** np.arange(-8, 18), 2.0 ** np.arange(-50, 60)]
    expected = [float(Fraction(repr(value)) - Fraction(value)) for value in values.tolist()]
    assert (abs(compute_decimal_residuals(values) - expected) <= 1e-30 * abs(values)).all()


def test_shifted_matrix():
    game = load(FAULTS / "shifted-matrix.toml")
    assert_brackets(game, 10**13 + Fraction(2, 3))
    assert solve(game).p == pytest.approx([1 / 3, 2 / 3], abs=1e-12)


@pytest.mark.parametrize(
    ("seed", "shift"), [(0, 10**4), (1, -(10**9)), (2, 10**14), (3, -(10**14))]
)
def test_a_payoff_offset_changes_no_strategy(seed, shift):
    tenths = np.random.default_rng(seed).choice(99, (4, 3), replace=False)
    unshifted, shifted = matrix_game(tenths / 10), matrix_game((tenths + shift) / 10)
    for algorithm in (
        solve,
        lambda game: iterate(game, 2000),
        lambda game: integrate(game, at=[1, 3]),
    ):
        expected, actual = algorithm(unshifted), algorithm(shifted)
        assert actual.p == pytest.approx(expected.p, abs=1e-8)
        assert actual.mu == pytest.approx(expected.mu, abs=1e-8)
    assert pytest.approx(expected.V, abs=1e-8) == actual.V


def test_fractions_count_as_typed_in_a_pareto_game():
    means = [[10**6 + Fraction(1, 3), 5], [10**6, 0]]
    assert_brackets(bandit(means, task="pareto"), Fraction(1, 72))
