import math

import numpy as np
import pytest

from dynamics import ProblemError, bandit, function_game, integrate, iterate, load, solve
from dynamics.games.oracle import evaluate_scores_once


def compute_three_arm(p):
    assert p.min() > 0 and abs(p.sum() - 1) < 1e-14
    u = p[0] + 4 * p[2]
    return [p[1] * u / (2 * (p[1] + u)), u / 2]


def compute_three_arm_jacobian(p):
    fraction = p[1] / (p[0] + p[1] + 4 * p[2])
    return [[fraction**2 / 2, (1 - fraction) ** 2 / 2, 2 * fraction**2], [0.5, 0, 2]]


@pytest.mark.parametrize(
    ("jacobian", "accuracy"), [(compute_three_arm_jacobian, 1e-9), (None, 1e-7)]
)
def test_every_algorithm_agrees_with_the_built_in_game(jacobian, accuracy):
    game, built_in, at = (
        function_game(compute_three_arm, 3, jacobian),
        load("three-arm"),
        [1, 2, 10],
    )
    expected = integrate(built_in, until=10, at=at).p
    assert integrate(game, until=10, at=at).p == pytest.approx(expected, abs=accuracy)
    assert iterate(game, 200).p[-1] == pytest.approx(iterate(built_in, 200).p[-1], abs=1e-2)
    best = solve(game)
    assert best.lower <= 2 / 9 <= best.upper <= best.lower + accuracy


@pytest.mark.parametrize("jacobian", [None, lambda p: np.float32(compute_three_arm_jacobian(p))])
def test_single_precision_only_reduces_accuracy(jacobian):
    game = function_game(lambda p: np.float32(compute_three_arm(p)), 3, jacobian)
    expected = integrate(load("three-arm"), at=[1, 3]).p
    assert integrate(game, at=[1, 3]).p == pytest.approx(expected, abs=1e-2)
    best = solve(game)
    assert best.lower <= 2 / 9 <= best.upper <= best.lower + 1e-3


@pytest.mark.parametrize("small_weight", [0.2, 1e-2, 1e-5, 1e-9, 0])
def test_differences_stay_within_the_stated_noise(small_weight):
    p, mu, g = np.array([small_weight, 0.6, 0.4 - small_weight]), np.array([0.7, 0.3]), np.empty(3)
    game = function_game(compute_three_arm, 3)
    noise = evaluate_scores_once(game.create_oracle(), p, mu, np.empty(2), g)
    error = np.abs(g - mu @ compute_three_arm_jacobian(p)).max()
    assert error <= noise * (g.max() + game.cancellation_scale) < 1e-9


def test_the_flow_passes_the_point_where_a_weight_of_a_sliding_mode_reaches_zero():
    game = function_game(lambda p: [1, 2] * p[1:] * p[0] / (p[0] + p[1:]), 3)
    expected = integrate(bandit([0, -(2**0.5), -2]), at=[1]).p
    assert integrate(game, at=[1]).p == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("p", "accuracy"), [([0.2, 0.3, 0.5], 1e-7), ([0.001, 0.499, 0.5], 1e-4)])
def test_the_hessian_matches_the_built_in_game(p, accuracy):
    mu = [0.7, 0.3]
    expected = load("three-arm").hessian(p, mu)
    assert function_game(compute_three_arm, 3).hessian(p, mu) == pytest.approx(
        expected, abs=accuracy
    )


def create_failing_function(failure):
    return lambda p: failure() if p[0] < 0.2 else compute_three_arm(p)


@pytest.mark.parametrize("run", [integrate, solve, lambda game: iterate(game, 1000)])
@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: [math.nan, 1], r"returned \[nan, 1.0\]"),
        (lambda: [1, 2, 3], "in place of 2 finite numbers"),
        (lambda: [1j, 1], "in place of"),
        (lambda: None, "returned None"),
    ],
)
def test_a_failure_ends_the_run_with_the_point_and_the_cause(run, failure, cause):
    with pytest.raises(ProblemError, match=cause + r".* at p = \("):
        run(function_game(create_failing_function(failure), 3))


def test_ctrl_c_passes_through_compiled_code():
    def raise_interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        iterate(function_game(create_failing_function(raise_interrupt), 3), 1000)


def test_a_function_may_change_its_argument_and_reuse_its_result():
    result = np.empty(1)

    def mutate_argument(p):
        p *= 2
        result[0] = p[0]
        return result

    assert function_game(mutate_argument, 2).gradient([0.3, 0.7], [1]) == pytest.approx(
        [2, 0], abs=1e-9
    )


def test_one_number_is_one_scenario():
    assert function_game(lambda p: math.sqrt(p[0]), 2).D([0.25, 0.75]) == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("p1", 3), "must be functions"),
        ((lambda p: [], 3), "in place of"),
        ((lambda p: "1.0", 3), "in place of"),
        ((compute_three_arm, 2), "IndexError"),
        ((compute_three_arm, 3, lambda p: np.transpose(compute_three_arm_jacobian(p))), "2 × 3"),
    ],
)
def test_errors_name_the_cause(arguments, cause):
    with pytest.raises(ProblemError, match=cause):
        function_game(*arguments)
