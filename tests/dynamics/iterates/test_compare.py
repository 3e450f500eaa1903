"""The distance from the iterates to the flow, and their residual, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dynamics import (
    ProblemError,
    bandit,
    compare,
    formula_game,
    integrate,
    iterate,
    linear_bandit,
    load,
    matrix_game,
)
from dynamics.iterates import residual

THREE_ARM = load("three-arm")


def test_the_distance_is_that_of_euler_steps_on_a_straight_path():
    """Arm 2 is always best, so p₁ is n₀/2n in the iterates and e⁻ᵗ/2 in the flow."""
    game = matrix_game([[0], [1]])
    run = iterate(game, 100, n0=5)
    n, t = np.arange(5, 106), np.r_[0, np.cumsum(1 / np.arange(6, 106))]
    expected = np.abs(5 / n - np.exp(-t)) / 2
    assert_allclose(compare(run, integrate(game, 9)).distance, expected, atol=1e-14)
    assert_allclose(compare(run, integrate(game, 1)).distance, expected[t <= 1], atol=1e-14)

    is_selected = (t >= 1) & (t <= 2)
    restarted = np.abs(5 / n - 5 / n[is_selected][0] * np.exp(t[is_selected][0] - t)) / 2
    assert_allclose(compare(run, window=(1, 2)).distance, restarted[is_selected], atol=1e-14)


@pytest.mark.parametrize("rule", ["simultaneous", "alternating"])
def test_distance_and_residual_shrink_like_one_over_n0(rule):
    runs = [iterate(THREE_ARM, 20 * n0, n0, rule) for n0 in (100, 10_000)]
    for measure in (lambda run: compare(run).distance.max(), lambda run: residual(run).mean()):
        assert 50 < measure(runs[0]) / measure(runs[1]) < 200


def test_duplicate_arms_separate_the_states_but_not_the_scores_or_the_residual():
    run = iterate(linear_bandit([[1, 0], [0, 1], [0, 1]], [1, 0]), 10**6, 10**5)
    comparison = compare(run)
    assert comparison.distance.max() > 0.1
    assert comparison.score_distance.max() < 1e-4
    assert residual(run).max() < 1e-4


def test_the_residual_stays_large_on_a_kink():
    run = iterate(formula_game(["min(p1, p2)"], 2), 10**5, 10**5)
    assert residual(run).mean() > 0.01


def test_bad_input_is_rejected():
    run = iterate(THREE_ARM, 100)
    for arguments, message in [
        ({"window": (2, 1)}, "a start and an end"),
        ({"window": (50, 60)}, "no checkpoint"),
        ({"path": run}, "and then a path"),
        ({"path": integrate(bandit([1, 0]), 1)}, "the path is of"),
    ]:
        with pytest.raises(ProblemError, match=message):
            compare(run, **arguments)
