"""A linear model neither loses nor gains a dimension of the numbers as typed."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from dynamics import ProblemError, half_space_game, linear_bandit, load, solve
from dynamics.problems import build
from dynamics.problems.building import rebuild_game
from dynamics.storage import load_result, save

CALENDAR_YEARS = Path(__file__).parents[3] / "reference" / "faults" / "calendar-years.toml"
YEARS = np.arange(2000.0, 2021)


def build_threshold_game(arms, **keys):
    """With an intercept, every margin is 1, and T* = 2·rank by the Kiefer–Wolfowitz theorem."""
    problem = {"model": "linear", "task": "threshold", "threshold": 0, "arms": arms}
    return build(problem | {"theta": np.eye(len(arms[0]))[0]} | keys)


def test_calendar_years_are_rejected_until_centred():
    with pytest.raises(ProblemError, match="Centre and scale the features"):
        load(CALENDAR_YEARS)
    centred = np.vander((YEARS - 2010) / 10, 6, increasing=True)
    assert solve(build_threshold_game(centred)).T_star == pytest.approx(12, rel=1e-10)


@pytest.mark.parametrize("offset", [0, 2000, 2000.0, 2000.1, 1e6, 1.7e9, 17 * 10**11])
@pytest.mark.parametrize("column_count", [2, 3, 4, 5, 6, 8])
def test_polynomial_features_give_the_correct_value_or_an_error(offset, column_count):
    arms = [[(offset + step) ** power for power in range(column_count)] for step in range(21)]
    try:
        game = build_threshold_game(arms)
    except ProblemError as error:
        assert offset > 0
        assert "Centre" in str(error)
    else:
        assert solve(game).T_star == pytest.approx(2 * column_count, rel=1e-3)


@pytest.mark.parametrize(
    "arms",
    [
        [[1, 1], [1, 1.00000000000001]],
        [[1, 1], [1, 1.000000000000001]],
        [[1, 1], [1, "1.00000000000000000001"]],
        [[1, 1], [1, "1 + 1/10^30"]],
        [[1, 10**17], [1, 10**17 + 1]],
        [[1, 1], [1e-15, -1e-15]],
        [[1, 1, 1 / 3], [1, 1.00000000000001, 1 / 3], [1, 1, 1 / 7]],
    ],
)
def test_an_unresolved_dimension_is_rejected(arms):
    with pytest.raises(ProblemError, match="nearly dependent"):
        build_threshold_game(arms)


DEPENDENT_FEATURES = {
    "decimals": ([[1, 0.1, 0.9], [1, 0.3, 0.7], [1, 0.6, 0.4]], 2),
    "fractions": ([[1, "1/3", "2/3"], [1, "1/9", "8/9"], [1, 0, 1]], 2),
    "irrationals": ([[1, 1, "sqrt(2)"], [1, 2, "sqrt(8)"], [1, 3, "3*sqrt(2)"]], 2),
    "indicators": (np.c_[np.ones(6), np.tile(np.eye(3), (2, 1))], 3),
    "years": (np.c_[np.vander(YEARS, 3, increasing=True), YEARS - 2010], 3),
    "computed": (np.c_[YEARS**0, np.sin(YEARS) ** 2, np.cos(YEARS) ** 2], 2),
    "printed": ([[f"{x:.18e}" for x in (1, y / 7, 1 - y / 7)] for y in range(5)], 2),
}


@pytest.mark.parametrize("name", DEPENDENT_FEATURES)
def test_dependent_features_are_solved_on_their_span(name):
    arms, rank = DEPENDENT_FEATURES[name]
    assert solve(build_threshold_game(arms)).T_star == pytest.approx(2 * rank, rel=1e-9)


@pytest.mark.parametrize(
    "entry", [0.30000000000001, 0.300000000000001, Fraction(3 * 10**30 + 1, 10**31)]
)
def test_a_vector_nearly_in_the_span_is_rejected(entry):
    arms, vectors = [[1, 3], [2, 6]], [[1, 3], [0.1, entry], [0.2, 0.6]]
    with pytest.raises(ProblemError, match="target 2: it is outside the span"):
        linear_bandit(arms, [1, 0], targets=vectors)
    with pytest.raises(ProblemError, match="scenario 2: it is outside the span"):
        half_space_game(vectors, [0, 0, 0], arms=arms, theta=[1, 0])


def test_exact_entries_are_kept_in_the_problem():
    arms = [[1, Fraction(1, 9)], [9, 1], [9 * (10**17 + 1), 10**17 + 1]]
    game = build(linear_bandit(arms, [1, 0], targets=arms[:2]).problem)
    assert game.problem["arms"] == [[1, "1/9"], *arms[1:]]
    assert game.basis.shape == (2, 1)


def test_a_result_saved_on_a_reduced_span_still_opens(tmp_path):
    problem = build_threshold_game([[1, 0], [1, 1]]).problem
    solution = solve(rebuild_game({**problem, "arms": [[1, 1], [1, 1.00000000000001]]}, None))
    assert load_result(save(solution, tmp_path / "result.fwsp")).game.basis.shape == (2, 1)


def test_float32_rounding_does_not_add_a_dimension():
    arms = DEPENDENT_FEATURES["computed"][0].astype(np.float32)
    with pytest.raises(ProblemError, match="precision of float32"):
        build_threshold_game(arms)
    assert solve(build_threshold_game(arms[:, :2])).T_star == pytest.approx(4, rel=1e-9)


def test_ill_conditioned_decimals_give_the_value_of_the_centred_features():
    def solve_extrapolation(offset):
        rows = [[(offset + step) ** power for power in range(5)] for step in [*range(21), 23]]
        return solve(half_space_game(rows[-1:], [0], arms=rows[:-1], theta=np.eye(5)[0])).T_star

    expected = solve_extrapolation(-10)
    assert solve_extrapolation(Fraction("2000.1")) == pytest.approx(expected, rel=1e-11)
