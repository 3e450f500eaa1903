"""`solve` against closed forms, published values and its own certificate in many digits."""

import json
import math
import tracemalloc
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

from dynamics import ProblemError, bandit, linear_bandit, load, matrix_game, solve
from tests.dynamics.equilibrium.sweep import measure_max_width
from tests.dynamics.games import textbook
from tests.dynamics.games.random_games import GAME_GENERATORS, draw_game

VALUES = Path(__file__).parents[2] / "reference" / "values"
EXPECTED = json.loads((VALUES / "expected.json").read_text())


def assert_brackets(solution, value):
    assert solution.lower <= value <= solution.upper
    assert solution.upper - solution.lower <= 1e-12 * abs(value)


def has_full_rank(game):
    """The textbook formula needs an invertible M."""
    return not hasattr(game, "basis") or game.basis.shape[0] == game.basis.shape[1]


@pytest.mark.parametrize("name", EXPECTED)
def test_reference_values(name):
    solution = solve(load(VALUES / f"{name}.toml"))
    assert solution.T_star == pytest.approx(EXPECTED[name]["T_star"], rel=1e-7)
    assert solution.p == pytest.approx(EXPECTED[name]["p"], abs=6e-5)


@pytest.mark.parametrize("scale", [1, 2.0**-27, 2.0**27])
def test_the_three_arm_example(scale):
    solution = solve(linear_bandit([[1, 0], [0, 1], [-2, 0]], [scale, 0]))
    assert_brackets(solution, 2 / 9 * scale**2)
    assert solution.p == pytest.approx([0, 2 / 3, 1 / 3], rel=1e-13, abs=0)
    assert solution.mu.tolist() == [1, 0]
    assert solution.unsampled.tolist() == [0]
    assert not solution.information_balance
    assert not solution.conditional
    assert "Unsampled: arm 1. Information balance fails." in solution.summary()


@pytest.mark.parametrize("count", [2, 3, 100_000])
def test_equal_gaps(count):
    solution, root = solve(bandit(np.eye(1, count)[0])), math.sqrt(count - 1)
    assert_brackets(solution, 0.5 / (1 + root) ** 2)
    assert solution.p[0] == pytest.approx(1 / (1 + root), rel=1e-13)
    assert solution.information_balance
    assert solution.unsampled.size == 0


@pytest.mark.parametrize(("k", "other_count"), [(2, 3), (5, 60), (40, 7), (3, 2000)])
def test_top_k_with_every_pair_tied(k, other_count):
    solution = solve(bandit([1] * k + [0] * other_count, task="top-k", k=k))
    assert_brackets(solution, 0.5 / (math.sqrt(k) + math.sqrt(other_count)) ** 2)
    assert np.ptp(solution.mu) <= 1e-6 * solution.mu.max()


def test_the_epsilon_best_of_equal_arms():
    solution = solve(bandit(np.zeros(101), task="epsilon-best-arm", epsilon=0.5))
    assert_brackets(solution, 0.5**2 / 2 / (1 + 10) ** 2)


def test_thresholds_have_a_closed_form():
    solution = solve(bandit([2, 0, 0.5], task="threshold", threshold=1, variances=[1, 3, 2]))
    assert_brackets(solution, 1 / (2 + 6 + 16))
    assert solution.p == pytest.approx(np.array([2, 6, 16]) / 24)


def test_two_pareto_arms_have_a_closed_form():
    assert_brackets(solve(bandit([[3, 0], [0, 1]], task="pareto", variances=[1, 4])), 1 / 32)


def test_a_tiny_weight_is_not_unsampled():
    for k in (1, 2):
        solution = solve(bandit([2, 1, 1 - 1e-7, 0.5, 0][2 - k :], task="top-k", k=k))
        assert solution.converged
        assert solution.p.min() < 1e-12
        assert solution.unsampled.size == 0


@pytest.mark.parametrize("tolerance", [1e-12, 1e-2])
def test_information_balance_holds_for_best_arm_however_small_a_weight_is(tolerance):
    rng = np.random.default_rng(0)
    for _ in range(50):
        means, variances = (
            np.r_[0, -(10 ** rng.uniform(-5, 1, 5))],
            10 ** rng.uniform(-4, 4, 6),
        )
        solution = solve(linear_bandit(np.eye(6), means, variances=variances), tolerance=tolerance)
        assert solution.information_balance
        assert solution.unsampled.size == 0


def test_the_bound_on_samples():
    solution = solve(bandit([1, 0]))
    assert solution.samples(0.1) == pytest.approx(8 * 0.8 * math.log(9))
    assert solution.samples(0.7) == 0
    with pytest.raises(ProblemError, match="delta"):
        solution.samples(0)


def test_a_singular_optimum_gives_an_interior_point_that_certifies_it():
    game = linear_bandit([[1, 0], [0, 1], [0.9, 0.5]], [1, 0.3], targets=[[1, 0], [0, 0]])
    solution = solve(game)
    assert_brackets(solution, 0.5)
    assert solution.p.min() > 0
    assert solution.unsampled.tolist() == [1, 2]
    lower, upper = textbook.compute_bounds(game, solution.p, solution.mu)
    assert upper - lower <= 1e-12 * lower


@pytest.mark.parametrize("extra_count", [0, 300])
def test_duplicate_and_mirrored_arms_get_equal_weights(extra_count):
    others = np.random.default_rng(0).uniform(-0.3, 0.3, (extra_count, 2))
    arms = np.r_[[[0, 1], [-2, 0], [0, 1], [2, 0], [0, -1]], others]
    solution = solve(linear_bandit(arms, [1, 0], targets=[[1, 0], [0, 1]]))
    assert_brackets(solution, 2 / 9)
    assert solution.p[:5] == pytest.approx([2 / 9, 1 / 6, 2 / 9, 1 / 6, 2 / 9], abs=1e-8)


def test_a_value_of_zero_is_bracketed_on_the_payoffs_scale():
    solution = solve(matrix_game(1e6 * np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0], [0, -1, 1]])))
    assert solution.lower <= 0 <= solution.upper <= solution.lower + 1e-6
    assert solution.p == pytest.approx([1 / 6, 1 / 3, 1 / 3, 1 / 6], abs=1e-8)
    assert solution.T_star == math.inf
    assert solve(matrix_game(np.zeros((2, 3)))).converged


@pytest.mark.parametrize("sizes", [[1e8, 1, 1e-8], [1e200, 3e200], [1e-200, 3e-200]])
def test_badly_scaled_payoffs(sizes):
    assert_brackets(solve(matrix_game(np.diag(sizes))), 1 / sum(1 / size for size in sizes))


@pytest.mark.parametrize("shape", [(30, 30), (400, 6), (6, 400)])
def test_matrix_games_against_linear_programming(shape):
    payoff = np.random.default_rng(1).uniform(1, 2, shape)
    program = linprog(np.ones(shape[0]), A_ub=-payoff.T, b_ub=-np.ones(shape[1]))
    assert solve(matrix_game(payoff)).value == pytest.approx(1 / program.fun, rel=1e-9)


@pytest.mark.parametrize("kind", GAME_GENERATORS)
@pytest.mark.parametrize(("max_arms", "count"), [(12, 200), (120, 20)])
def test_every_random_game_is_solved(kind, max_arms, count):
    assert measure_max_width(kind, count, max_arms) <= 1e-12


@pytest.mark.parametrize("kind", GAME_GENERATORS)
def test_the_bracket_allows_for_its_own_rounding(kind):
    for seed in range(80):
        game = draw_game(kind, seed)
        if not has_full_rank(game):
            continue
        solution = solve(game)
        lower, upper = textbook.compute_bounds(game, solution.p, solution.mu)
        assert solution.lower <= lower <= solution.upper, seed
        # Near a singular M the gradient is too sensitive to be recomputed; the bound is not.
        if not hasattr(game, "basis") or solution.p[solution.p > 0].min() > 1e-6:
            assert upper <= solution.upper + 1e-12 * solution.scale, seed


@pytest.mark.parametrize(("kind", "seed"), [("linear", 458), ("linear", 520), ("half-spaces", 75)])
def test_the_lower_bound_allows_for_an_ill_conditioned_design(kind, seed):
    game = draw_game(kind, seed)
    solution = solve(game)
    assert (
        solution.lower
        <= textbook.compute_bounds(game, solution.p, solution.mu)[0]
        <= solution.upper
    )


def test_the_bracket_holds_where_many_equal_terms_all_round_the_same_way():
    rng = np.random.default_rng(0)
    for _ in range(150):
        n, constant = int(rng.integers(100, 500)), rng.uniform(0.1, 3)
        assert_brackets(solve(matrix_game(np.full((n, 2), constant))), constant)
        payoff = constant + np.eye(n) / 1000
        value = (Fraction(constant) * (n - 1) + Fraction(payoff[0, 0])) / n
        assert_brackets(solve(matrix_game(payoff)), value)


def test_a_numerical_rank_deficiency_is_reported():
    solution = solve(linear_bandit([[1, 1 / 3], [3, 1], [-6, -2]], [1, 0]))
    assert "The arms span 1 of 2 dimensions" in solution.summary()
    assert "span" not in solve(linear_bandit([[1, 0, 0], [0, 1, 0]], [1, 0, 0])).summary()


def test_a_value_far_below_the_payoffs_keeps_a_relative_bracket():
    payoff = np.random.default_rng(0).integers(-9, 10, (30, 30))
    game = matrix_game(payoff - payoff.T + 2.0**-7)
    assert_brackets(solve(game), 2.0**-7)


def test_a_value_lost_in_rounding_is_printed_with_only_significant_digits():
    solution = solve(matrix_game(np.array([[0, -1, 2], [1, 0, -4], [-2, 4, 0]]) + 2.0**-30))
    assert solution.converged
    printed = Decimal(solution.summary().split("F* = ")[1].split(",")[0])
    assert abs(float(printed) - 2.0**-30) <= 10.0 ** printed.as_tuple().exponent <= 1e-13


@pytest.mark.parametrize("seed", [1488, 3260, 39864])
def test_a_value_that_is_only_noise_is_bracketed_on_the_payoffs_scale(seed):
    solution = solve(draw_game("matrix", seed))
    assert solution.converged
    assert solution.scale == solution.game.cancellation_scale


def test_heavy_tailed_arms_in_twenty_dimensions_take_little_memory():
    rng = np.random.default_rng(0)
    arms = rng.standard_cauchy((100_000, 20))
    tracemalloc.start()
    solution = solve(linear_bandit(arms, rng.normal(size=20)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.converged
    assert peak < 25 * arms.nbytes


def test_a_hundred_thousand_linear_arms():
    """Unit arms give M trace 1, under which the best M is diagonal."""
    angles = np.linspace(0, np.pi, 100_000, endpoint=False)
    arms = np.c_[np.cos(angles), np.sin(angles)]
    game = linear_bandit(arms, [1, 2], targets=np.eye(2), task="threshold", threshold=0)
    solution = solve(game)
    assert solution.converged
    assert solution.value == pytest.approx(0.5 / (1 + 1 / 4), rel=1e-12)


def test_a_looser_tolerance_is_met_and_an_impossible_one_is_reported():
    game = draw_game("linear", 3, 60)
    assert solve(game, tolerance=1e-3).width <= 1e-3
    solution = solve(game, tolerance=1e-16)
    assert not solution.converged
    assert "above the tolerance" in solution.summary()
    with pytest.raises(ProblemError, match="tolerance"):
        solve(game, tolerance=0)
    with pytest.raises(ProblemError, match="start p"):
        solve(game, p0=[1])
