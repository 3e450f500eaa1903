"""A formula's domain is that of its text, and no unexplained singular set gives `holds`."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import flint
import numpy as np
import pytest

from dynamics import ProblemError, formula_game, load
from dynamics.formulas.precision import use_precision
from verification.hypotheses import audit

FAULTS = Path(__file__).parents[2] / "reference" / "faults"


def get_verdicts(formula, n_arms=3, seed=0):
    checks = audit(formula_game([formula], n_arms), seed=seed, budget=0.1).checks
    return [check.verdict for check in checks]


@pytest.mark.parametrize("seed", range(8))
def test_the_apex_of_the_l4_cone_is_found(seed):
    smoothness = audit(load(FAULTS / "l4-cone.toml"), seed=seed, budget=0.1).checks[1]
    assert smoothness.verdict == "refuted"
    assert smoothness.witness["p"] == pytest.approx([0.1, 0.7, 0.2], abs=1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "-((p1 - 0.1)^8 + (p2 - 0.7)^8)^(1/8)",
        "-((p1 - 1/pi)^4 + (p2 - 1/pi^2)^4)^(1/4)",
        "-((p1 - 0.123)^40 + (p2 - 0.456)^6)^(1/40)",
        "min(p1, 0.3)^2 - 0.6000001*min(p1, 0.3)",
        "min(p1, p2) - abs(p1 - p2)/2",
        "max(p1, p2) + abs(p2 - p1)/2",
        "abs(p1 - 0.3)*abs(p2 - 0.3)",
    ],
)
def test_a_singular_formula_never_passes(formula):
    assert get_verdicts(formula)[1] in ("refuted", "inconclusive")


def test_kinks_that_cancel_are_proved_smooth():
    assert get_verdicts("max(p1, p2) - abs(2*p2 - 2*p1)/4")[1] == "proved"


@pytest.mark.parametrize(
    ("formula", "undefined_point"),
    [
        ("exp(log(p1 - p2))", [0.25, 0.5, 0.25]),
        ("sqrt(p1 - p2)^2", [0.25, 0.5, 0.25]),
        ("((p1 - p2)^(1/3))^3", [0.25, 0.5, 0.25]),
        ("p1 + 0*log(p2 - 0.2)", [0.5, 0.125, 0.375]),
        ("p1 + sqrt(p3 - 0.2) - sqrt(p3 - 0.2)", [0.5, 0.375, 0.125]),
        ("p1 + log(p3 - 0.2)^0", [0.5, 0.375, 0.125]),
        ("p1*(p1 - p2)/(p1 - p2)", [0.25, 0.25, 0.5]),
        ("1/(1/(p1 - p2))", [0.25, 0.25, 0.5]),
        ("p1 + 0/((p1 - 0.25)^2 + (p2 - 0.5)^2)", [0.25, 0.5, 0.25]),
        ("p1 + 0/(p1^2 - 1/pi)*log(p2 - 0.2)", [0.5, 0.125, 0.375]),
    ],
)
def test_the_domain_is_that_of_the_typed_formula(formula, undefined_point):
    game = formula_game([formula], 3)
    assert np.isfinite(game.D([0.45, 0.3, 0.25])).all()
    with pytest.raises(ProblemError, match="not finite"):
        game.D(undefined_point)
    concavity, smoothness = audit(game, budget=0.1).checks
    assert (concavity.verdict, smoothness.verdict) == ("inconclusive", "refuted")
    assert "undefined" in smoothness.detail


def test_a_divisor_with_an_irrational_zero_is_refuted():
    smoothness = audit(formula_game(["p1 + 0/(p1^2 - 0.5)"], 2), budget=0.1).checks[1]
    assert smoothness.witness["p"][0] == pytest.approx(0.5**0.5)


def test_the_undefined_reference_problem_is_refuted():
    witness = audit(load(FAULTS / "undefined-as-typed.toml")).checks[1].witness
    assert witness["p"][0] < witness["p"][1]


@pytest.mark.parametrize("formula", ["exp(log(p1))", "p1*(1 - p2)/(1 - p2)", "1 - sqrt(1 - p1)^2"])
def test_a_condition_that_holds_on_the_simplex_changes_nothing(formula):
    assert get_verdicts(formula) == ["proved", "proved"]
    values = [formula_game([formula], 3).D(vertex)[0] for vertex in np.eye(3)]
    assert values == pytest.approx([1, 0, 0], abs=1e-14)


def test_threads_give_the_verdicts_of_one_thread():
    formulas = ["sqrt(p1) + 1e-40*p2^2", "p1 + p2", "-sqrt((p1 - 0.1)^2 + (p2 - 0.7)^2)"] * 3
    expected = [["refuted", "proved"], ["proved", "proved"], ["proved", "refuted"]] * 3
    interval, precision = sys.getswitchinterval(), flint.ctx.prec
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(get_verdicts, formulas)) == expected
    finally:
        sys.setswitchinterval(interval)
    assert flint.ctx.prec == precision


def test_each_thread_keeps_its_precision():
    def collect_precisions(bits):
        with use_precision(bits):
            return {flint.ctx.prec for _ in range(300_000)}

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(collect_precisions, [100, 200])) == [{100}, {200}]
