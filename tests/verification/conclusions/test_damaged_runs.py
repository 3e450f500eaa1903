"""`game-value` and `tracking` refute a step that is not one of (4), and never a slow run."""

from dataclasses import replace

import numpy as np
import pytest

from dynamics import bandit, integrate, iterate, linear_bandit, load
from verification import check
from verification.conclusions import context

THREE_ARM = load("three-arm")
CHECK_NAMES = ("game-value", "tracking")


def get_verdicts(game, run):
    report = check(game, run=run, budget=0.05)
    return [report[name].verdict for name in CHECK_NAMES], report


@pytest.fixture(scope="module")
def run():
    return iterate(THREE_ARM, 10**5)


@pytest.mark.parametrize(
    "settings", [{}, {"rule": "alternating"}, {"seed": 1, "n0": 1}, {"n0": 100, "checkpoints": 2}]
)
def test_a_true_run_holds(settings):
    result, report = get_verdicts(THREE_ARM, iterate(THREE_ARM, 10**5, **settings))
    assert result == ["holds", "holds"]
    assert "100,000 of the run's steps were taken again" in report["game-value"].detail


@pytest.mark.parametrize(
    ("pulls", "cause"),
    [
        ([0, 1, -1], "not a best response"),
        ([0, 0.5, -0.5], "not whole numbers"),
        ([-1, 1, 0], "fall"),
        ([0, 1, 0], "off the simplex"),
    ],
)
def test_one_misplaced_pull_in_a_hundred_thousand_is_refuted(run, pulls, cause):
    p = run.p.copy()
    p[-1] += np.array(pulls) / run.n[-1]
    result, report = get_verdicts(THREE_ARM, replace(run, p=p))
    assert result == ["refuted", "refuted"]
    for name in CHECK_NAMES:
        assert cause in report[name].detail
        assert report[name].witness["n"] == run.n[-1]


@pytest.mark.parametrize("column", ["V", "gap"])
def test_a_column_inconsistent_with_the_iterates_is_refuted(column):
    run = iterate(THREE_ARM, 10**5, checkpoints=5)
    values = getattr(run, column)
    assert get_verdicts(THREE_ARM, run)[0][0] == "holds"
    values[-1] = 0
    result, report = get_verdicts(THREE_ARM, run)
    assert result[0] == "refuted"
    assert f"reports {column} = 0," in report["game-value"].detail


def test_the_run_of_another_game_or_rule_is_refuted():
    other = iterate(linear_bandit([[1, 0], [0, 1], [-2.01, 0]], [1, 0]), 10**5)
    assert get_verdicts(THREE_ARM, other)[0] == ["refuted", "refuted"]
    game = bandit([1, 0.8, 0.5])
    disguised = replace(iterate(game, 10**4, rule="vanilla"), rule="simultaneous")
    assert get_verdicts(game, disguised)[0] == ["refuted", "refuted"]


def test_ties_broken_another_way_are_not_refuted():
    game = linear_bandit([[1, 0], [0, 1], [0, 1]], [1, 0])
    result, report = get_verdicts(game, replace(iterate(game, 10**4, seed=0), seed=None))
    assert result == ["inconclusive", "inconclusive"]
    assert "after a tie" in report["tracking"].detail


def test_a_stalled_vanilla_run_refutes_nothing():
    game = bandit([1] + [0] * 9)
    result, report = get_verdicts(game, iterate(game, 10**5, rule="vanilla"))
    assert result == ["inconclusive", "inconclusive"]
    assert "says nothing of the vanilla rule" in report["game-value"].detail


def test_a_payoff_that_equals_the_value_by_accident_does_not_hold():
    game = load("rock-paper-scissors")
    still = iterate(game, 0, p0=[0.6, 0.3, 0.1], mu0=[0.6, 0.3, 0.1])
    assert abs(still.F[-1]) < 1e-16
    assert get_verdicts(game, still)[1]["game-value"].verdict == "inconclusive"


def test_an_unconverged_limit_is_inconclusive():
    report = check(bandit([1, 0.9999, 0.5, 0]), budget=0.1)
    assert report["game-value"].verdict == report.verdict == "inconclusive"
    assert "larger budget" in report["game-value"].detail
    assert report["game-value"].witness is None


def test_a_run_that_the_check_prolongs_is_one_run(monkeypatch):
    monkeypatch.setattr("verification.conclusions.game_value.INITIAL_STEPS", 100)
    game = bandit([1, 0.9, 0.5, 0])
    run = check(game, budget=0.05)["game-value"].evidence["run"]
    whole = iterate(game, run.n[-1] - run.n0)
    assert run.n[-1] > 1000
    assert run.compute_counts()[-1] == pytest.approx(whole.compute_counts()[-1], abs=1e-6)


def test_the_fitted_rate_is_that_of_the_closed_form():
    """Arm 1 is never pulled and scenario 2 never chosen, so their weights, and V, go like 1/n."""
    detail = check(THREE_ARM, budget=0.05)["game-value"].detail
    assert float(detail.split("like n^")[1].split()[0]) == pytest.approx(-1, abs=0.1)


def test_tracking_does_not_hold_against_a_perturbed_flow(monkeypatch):
    wrong = linear_bandit([[1, 0], [0, 1], [-2.01, 0]], [1, 0])
    monkeypatch.setattr(context, "integrate", lambda game, *a, **k: integrate(wrong, *a, **k))
    assert check(THREE_ARM, budget=0.05)["tracking"].verdict == "inconclusive"


def test_iterates_that_follow_another_solution_are_judged_by_their_residual():
    report = check(bandit([1, 0, 0, 0]), budget=0.1)
    tracking = report["tracking"]
    assert tracking.verdict == "holds"
    assert any("many solutions" in note for note in report.notes)
    assert (
        np.polyfit(*np.log([tracking.evidence["n0"], tracking.evidence["distance"]]), 1)[0] < -0.4
    )
