import json
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy

from dynamics import ProblemError, formula_game, load, solve
from tests.verification.hypotheses.objectives import SOUND, UNSOUND
from tests.verification.hypotheses.random_formulas import sample_formula
from verification.hypotheses import audit
from verification.report import enclose_value

REFERENCE = Path(__file__).parents[2] / "reference" / "objectives"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
CASES = SOUND | UNSOUND


def evaluate_on_witness(game, witness):
    """D at a multiple of the witness's step, by mpmath from the witness's exact numbers."""
    exact = witness["exact"]
    p, direction = (
        [*map(Fraction, exact.get(key, "0" * game.n_arms))] for key in ("p", "direction")
    )
    step = Fraction(exact.get("step", 0))
    assert sum(p) == 1 and sum(direction) == 0
    assert all(weight > step * abs(rate) for weight, rate in zip(p, direction))
    D = sympy.lambdify(game.symbols, game.expressions[witness["scenario"]], "mpmath")
    return lambda t: D(*(mpmath.mpmathify(a + t * step * b) for a, b in zip(p, direction)))


def assert_witness_is_valid(game, check):
    D, tiny = evaluate_on_witness(game, check.witness), Fraction(1, 10**30)
    with mpmath.workdps(400):
        if check.name == "concavity":
            assert D(-1) + D(1) > 2 * D(0)
        elif "reaches zero" in check.detail:
            with pytest.raises(ZeroDivisionError):
                D(0)
        elif "undefined" in check.detail:
            assert mpmath.im(D(0)) != 0
        elif "kink" in check.detail:
            change = (D(1 + tiny) - D(1) - D(-1 + tiny) + D(-1)) * 10**30 / check.witness["step"]
            assert float(abs(change)) == pytest.approx(-check.margin, rel=1e-6, abs=0)


@pytest.mark.parametrize("name", CASES)
def test_verdicts_on_hard_objectives(name):
    case = CASES[name]
    game = formula_game([case.formula], case.n_arms)
    concavity, smoothness = checks = audit(game).checks
    assert (concavity.verdict, smoothness.verdict) == (case.concavity, case.smoothness)
    for check in checks:
        if check.verdict == "refuted":
            assert_witness_is_valid(game, check)


@pytest.mark.parametrize("scale", ["1e-150*({})", "1e150*({})", "1e30 + {}"])
@pytest.mark.parametrize("name", ["pair", "huber", "faint", "narrow-bump", "convex-kink", "cone"])
def test_verdicts_do_not_depend_on_the_scale(name, scale):
    case = CASES[name]
    checks = audit(formula_game([scale.format(case.formula)], case.n_arms), seed=1).checks
    assert [check.verdict for check in checks] == [case.concavity, case.smoothness]


@pytest.mark.parametrize("name", EXPECTED)
def test_reference_objectives(name):
    game, expected = load(REFERENCE / f"{name}.toml"), EXPECTED[name]
    verdicts = {check.name: check.verdict for check in audit(game).checks}
    if "value" in expected:
        assert set(verdicts.values()) == {"proved"}
        bounds = enclose_value(game, solve(game)).where
        assert [bounds["lower"], bounds["upper"]] == pytest.approx(
            [expected["value"]] * 2, rel=1e-9
        )
    else:
        failed = "smoothness" if expected["refuted"] == "smoothness" else "concavity"
        assert [name for name in verdicts if verdicts[name] != "proved"] == [failed]
        assert verdicts[failed] == "refuted"


def test_the_witness_names_its_scenario_and_lies_on_the_kink():
    smoothness = audit(formula_game(["p1", "min(p2, 2*p5)"], 5)).checks[1]
    p = smoothness.witness["p"]
    assert smoothness.witness["scenario"] == smoothness.evidence["scenario"] == 1
    assert p[1] == pytest.approx(2 * p[4], rel=1e-5)
    points = p + smoothness.evidence["offsets"][:, None] * smoothness.witness["direction"]
    assert smoothness.evidence["values"] == pytest.approx(
        np.minimum(points[:, 1], 2 * points[:, 4])
    )


def test_a_note_suggests_splitting_a_minimum():
    assert "separate scenarios" in audit(formula_game(["min(p1, p2)"], 2)).notes[0]


def test_a_passing_random_formula_satisfies_the_chord_inequality():
    rng, passed = np.random.default_rng(0), 0
    a, b = rng.dirichlet([0.7] * 3, (2, 2000)).transpose(0, 2, 1)
    for _ in range(50):
        try:
            game = formula_game([sample_formula(rng, 3)], 3)
        except ProblemError:
            continue
        concavity = audit(game, budget=0.02).checks[0]
        if concavity.verdict == "refuted":
            assert_witness_is_valid(game, concavity)
        elif concavity.verdict != "inconclusive":
            D = sympy.lambdify(game.symbols, game.expressions[0], ["scipy", "numpy"])
            chord, middle = (D(*a) + D(*b)) / 2, D(*(a + b) / 2)
            assert np.all(chord <= middle + 1e-9 * (1 + np.abs(middle))), game.expressions
            passed += 1
    assert passed > 12
