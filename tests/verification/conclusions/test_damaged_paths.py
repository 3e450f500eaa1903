"""`lyapunov` and `duality-gap` refute what is no solution of (5), and nothing that is."""

from dataclasses import replace

import numpy as np
import pytest

from dynamics import bandit, formula_game, integrate, linear_bandit, load, matrix_game
from verification import check

THREE_ARM = load("three-arm")
CYCLE = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
CORNER = {"p0": [0.6, 0.3, 0.1], "mu0": [0.2, 0.3, 0.5]}
CHECK_NAMES = ("lyapunov", "duality-gap")


def check_path(game, path):
    return check(game, path=path, budget=0.05)


def compute_three_arm_V(p, mu):
    a, b = p[0] + 4 * p[2], p[1]
    g = mu[0] * np.array([a * a, 4 * b * b]) / (2 * (a + b) ** 2) + mu[1] * np.array([0, 2])
    return g.max() - a * b / (2 * (a + b))


@pytest.fixture(scope="module")
def path():
    return integrate(THREE_ARM, 8)


def test_a_true_path_holds(path):
    report = check_path(THREE_ARM, path)
    assert [report[name].verdict for name in CHECK_NAMES] == ["holds", "holds"]
    assert report["lyapunov"].margin >= 0
    assert "cross 0% of the time" in report["lyapunov"].detail


def test_a_path_that_runs_too_slowly_is_refuted_with_witnesses_that_recompute(path):
    p, mu = path(0.8 * path.t)
    report = check_path(THREE_ARM, replace(path, p=p, mu=mu))
    for name in CHECK_NAMES:
        assert report[name].verdict == "refuted"
        assert report[name].margin < 0
    seen = report["lyapunov"].witness
    allowed = compute_three_arm_V(seen["earlier_p"], seen["earlier_mu"])
    allowed *= np.exp(seen["earlier_time"] - seen["time"])
    assert compute_three_arm_V(seen["p"], seen["mu"]) > 1.1 * allowed
    seen = report["duality-gap"].witness
    allowed = compute_three_arm_V(seen["p0"], seen["mu0"]) * np.exp(-seen["time"])
    assert compute_three_arm_V(seen["p"], seen["mu"]) > allowed


def test_a_path_that_damps_too_much_is_refuted_though_V_falls_fast_enough():
    rows = integrate(THREE_ARM, 8, np.linspace(0, 4, 50))
    p, mu = rows(2 * rows.t)
    assert check_path(THREE_ARM, replace(rows, p=p, mu=mu)).conclusions == "refuted"


def test_the_identity_catches_a_path_that_obeys_the_inequality():
    """The experimenter heads for arm 1 where arm 3 is the best response; V falls all the same."""
    start = {"p0": [0.01, 0.98, 0.01], "mu0": [1, 0]}
    other = integrate(linear_bandit([[1, 0], [0, 1], [-0.5, 0]], [1, 0]), 0.3, **start)
    grown = [compute_three_arm_V(p, mu) * np.exp(t) for t, p, mu in zip(other.t, other.p, other.mu)]
    assert (np.diff(grown[:100]) < 0).all()
    other = integrate(other.game, other.t[99], **start)
    result = check_path(THREE_ARM, other)["lyapunov"]
    assert result.verdict == "refuted"
    assert "ṗᵀHṗ" in result.detail


@pytest.mark.parametrize("damage", [[1e-6, -1e-6, 0], [1e-6, 0, 0], [-2, 2, 0], [np.nan, 0, 0]])
def test_one_damaged_row_is_found(path, damage):
    p = path.p.copy()
    p[50] += damage
    report = check_path(THREE_ARM, replace(path, p=p))
    for name in CHECK_NAMES:
        assert report[name].verdict == "refuted"
        assert report[name].witness["time"] == path.t[50]


@pytest.mark.parametrize(
    ("column", "refuted"), [("V", CHECK_NAMES), ("dVdt", ("lyapunov",)), ("gap", ("duality-gap",))]
)
def test_a_column_inconsistent_with_the_states_is_refuted(column, refuted):
    path = integrate(THREE_ARM, at=[1, 2, 8])
    values = getattr(path, column)
    assert check_path(THREE_ARM, path).verdict == "holds"
    values[1] *= 1.001
    report = check_path(THREE_ARM, path)
    assert tuple(name for name in CHECK_NAMES if report[name].verdict == "refuted") == refuted
    assert report[refuted[0]].witness["time"] == 2


@pytest.mark.parametrize("shift", [-1, 100])
def test_rows_outside_the_span_are_refuted(path, shift):
    assert check_path(THREE_ARM, replace(path, t=path.t + shift))["lyapunov"].verdict == "refuted"


def test_the_witness_of_a_frozen_path_is_two_of_its_own_rows(path):
    p, mu = ([rows[0].tolist()] * len(path.t) for rows in (path.p, path.mu))
    seen = check_path(THREE_ARM, replace(path, p=p, mu=mu))["lyapunov"].witness
    assert seen["p"] == pytest.approx(p[0]) and seen["earlier_p"] == pytest.approx(p[0])
    assert (seen["earlier_time"], seen["time"]) == (0, 8)


def test_the_path_of_a_slightly_different_game_is_refuted():
    other = integrate(matrix_game(CYCLE + np.diag([1e-3, 0, 0])), 3, **CORNER)
    report = check_path(matrix_game(CYCLE), other)
    assert [report[name].verdict for name in CHECK_NAMES] == ["refuted", "refuted"]


def test_the_gap_is_not_V_but_has_its_own_maximisation():
    """At p = (0.9, 0.1), V = 0.14; but the far vertex earns 2 against 0.83, so Gap = 1.17."""
    game = formula_game(["p1^2 + 2*p2^2"], 2)
    result = check_path(game, integrate(game, 0, p0=[0.9, 0.1]))["duality-gap"]
    assert result.verdict == "refuted"
    assert result.witness["q"] == pytest.approx([0, 1], abs=1e-5)
    assert result.margin == pytest.approx(0.14 / 1.17 - 1, abs=1e-5)


@pytest.mark.parametrize("until", [0, 1])
def test_a_short_path_is_inconclusive(until):
    result = check_path(THREE_ARM, integrate(THREE_ARM, until))["duality-gap"]
    assert result.verdict == "inconclusive"
    assert "longer path" in result.detail


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        (THREE_ARM, {"at": [200, 1, 1, 2]}),
        (bandit([1, 0.8, 0.5]), {"until": 6, "tolerance": 1e-3}),
        (bandit([1, 0, 0, 0]), {"until": 10, "seed": 1}),
        (matrix_game(CYCLE + 1e6), {"until": 5, **CORNER}),
        # The design tends to a singular one, where rounding swamps V.
        (
            linear_bandit([[1, 2], [2, -1.3], [0.3, 1]], [1, 0], targets=[[1, 2], [0, 0]]),
            {"until": 80},
        ),
    ],
)
def test_an_unusual_true_path_is_not_refuted(game, settings):
    report = check_path(game, integrate(game, **settings))
    assert "refuted" not in [report[name].verdict for name in CHECK_NAMES]
