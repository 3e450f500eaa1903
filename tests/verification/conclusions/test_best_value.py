"""Without a proof of concavity, the best value that `check` finds is only a lower bound on F*."""

from pathlib import Path

import pytest

from dynamics import formula_game, load
from verification import check

FAULTS = Path(__file__).parents[2] / "reference" / "faults"


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_bump_refutes_convergence_to_the_value(seed):
    game = load(FAULTS / "narrow-bump.toml")
    report = check(game, seed=seed, budget=0.1)
    assert report["game-value"].verdict == "refuted"
    # At the bump's centre D is 0.02/0.3 + 0.3.
    assert game.D(report["game-value"].witness["q"])[0] == pytest.approx(11 / 30, abs=1e-3)
    assert "approach" not in report.sentence
    assert "D is not homogeneous" in report.notes[0]


def test_an_unproved_maximum_is_not_called_the_value():
    report = check(formula_game(["(p1*p2/(p1 + p2))^2"], 2), budget=0.1)
    value = report["game-value"]
    assert (report["concavity"].verdict, value.verdict) == ("refuted", "holds")
    assert "approach the best value found" in report.sentence
    assert "the best value found, 0.0625," in value.detail
    assert "F* ≈" not in report.summary()
    assert value.evidence["value"] is None


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("p1*p2/(p1 + p2)", True), ("p1*p2", False), ("exp(log(p1 - p2))", False)],
)
def test_a_formula_game_knows_whether_concavity_is_proved(formula, expected):
    assert formula_game([formula], 3).concavity_proved is expected


def test_a_common_offset_hides_neither_V_nor_uniqueness():
    report = check(load(FAULTS / "shifted-matrix.toml"))
    assert report.conclusions == "holds"
    assert "dV/dt ≤ −V at" in report["lyapunov"].detail
    assert "F* ≈ 1e+13" in report["game-value"].detail
    assert "0 to rounding" not in report.summary()
    assert "not unique" not in report.summary()
