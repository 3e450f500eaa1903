from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import fwsp
from verification.conjectures.confirmation import confirm_violation
from verification.conjectures.intervals import IntervalEvaluator
from verification.conjectures.language import parse_conjecture
from verification.conjectures.quantities import FlowVariant, GameFlow, PointQuantities

FAST, LOGIT = {"speeds": (1, 3)}, {"temperature": 0.05}
TRUE_CONJECTURES = [
    ("d(V) <= -V", "gaussian", {}),
    ("d(V) <= -V", "linear", {}),
    ("-V <= d(V) <= -V", "matrix", {}),
    ("V <= initial(V)*exp(-t)", "bernoulli", {}),
    ("d(log(V)) <= -1", "gaussian", {}),
    ("0 <= gap <= V", "linear", {}),
    ("gap <= initial(V)*exp(-t)", "gaussian", {}),
    ("min_D <= F_star <= min_D + gap", "gaussian", {}),
    ("p1 >= initial(p1)*exp(-t)", "linear", {}),
    ("abs(d(mu1)) <= 3*max(mu1, 1 - mu1)", "gaussian", FAST),
    ("d(V_p + 3*V_mu) <= -V_p - 9*V_mu", "gaussian", FAST),
    ("d(V) <= -V", "gaussian", LOGIT),
]
FALSE_CONJECTURES = [
    *(
        (text, model, {})
        for text in ("d(gap) <= 0", "gap <= initial(gap)*exp(-t)", "d(min_D) >= 0")
        for model in ("gaussian", "linear")
    ),
    ("(t - 40)*V <= 0", "linear", {}),
    ("d(V) <= -2*V", "gaussian", {}),
    ("d(V) <= -1.001*V", "matrix", {}),
    ("d(V) <= 0", "gaussian", FAST),
    ("d(V_mu) <= 0", "bernoulli", {}),
    ("F <= F_star", "gaussian", {}),
    ("d(F) >= 0", "gaussian", LOGIT),
    ("V < V", "gaussian", {}),
]


@cache
def get_games(model):
    return fwsp.generate_games(model, (4, 5), count=6, seed=3)


def check_quickly(text, games, budget=0.03, **settings):
    return fwsp.check_conjecture(text, games, budget=budget, workers=1, **settings)


@pytest.mark.parametrize(("text", "model", "settings"), TRUE_CONJECTURES)
def test_a_true_conjecture_holds(text, model, settings):
    result = check_quickly(text, get_games(model), 0.02, **settings)
    assert (result.verdict, result.witness) == ("holds", None), result.detail
    assert result.margin >= 0 and result.where["problem"]["model"] == model
    assert result.evidence["search"]["games"] == 6 <= result.evidence["search"]["paths"]


@pytest.mark.parametrize(("text", "model", "settings"), FALSE_CONJECTURES)
def test_a_false_conjecture_is_refuted_with_few_arms(text, model, settings):
    result = check_quickly(text, get_games(model), 0.1, **settings)
    assert result.verdict == "refuted", result.detail
    assert fwsp.build(result.witness["problem"]).n_arms == len(result.witness["p"]) <= 3
    # Off the ties of a Gaussian game, dV/dt ≤ −3V, so this one fails only in a sliding mode.
    if text != "d(V) <= -2*V":
        assert (result.witness["time"] == 0) == parse_conjecture(text).is_autonomous


def test_the_gap_rises_from_a_round_witness_that_balls_confirm():
    witness = check_quickly("d(gap) <= 0", get_games("gaussian"), 0.1).witness
    game = fwsp.build(witness["problem"])
    gap = fwsp.integrate(game, at=[0, 1e-4], p0=witness["p"], mu0=witness["mu"]).gap
    assert gap[1] > gap[0] and witness["confirmed"]
    numbers = np.concatenate([witness["problem"]["means"], witness["p"], witness["mu"]])
    np.testing.assert_array_equal(numbers, numbers.round(2))


def test_a_violation_in_a_sliding_mode_keeps_the_given_game():
    game = fwsp.bandit([1, 0.8, 0.5])
    witness = check_quickly("d(V) <= -2*V", game, 0.1).witness
    path = fwsp.integrate(game, at=[witness["time"]], p0=witness["p"], mu0=witness["mu"])
    assert witness["problem"]["means"] == [1, 0.8, 0.5] and path.dVdt[0] > -2 * path.V[0]


@pytest.mark.parametrize(
    ("text", "is_violated"),
    [("gap <= 0.001316", True), ("gap <= 0.0013162", False), ("d(V) <= -V", False)],
)
def test_ball_arithmetic_decides_the_tabulated_point(text, is_violated):
    flow = GameFlow(fwsp.bandit([1, 0, 0]), FlowVariant())
    p = [Fraction(n, 100) for n in ((40, 31, 29) if "d(" in text else (40, 30, 30))]
    mu = [Fraction(3, 5), Fraction(2, 5)]
    assert confirm_violation(parse_conjecture(text), flow, p, mu) is is_violated


@pytest.mark.parametrize("variant", [FlowVariant((2.0, 0.5)), FlowVariant((1.0, 3.0), 0.1)])
@pytest.mark.parametrize("model", ["bernoulli", "linear"])
def test_rates_in_floats_and_in_balls_match_differences_along_the_path(model, variant):
    flow = GameFlow(fwsp.generate_games(model, 3, 1, seed=5, task="best-arm")[0], variant)
    p, mu = ([Fraction(n, 10) for n in side] for side in ((2, 5, 3), (7, 3)))
    start = {"p0": np.array(p, float), "mu0": np.array(mu, float)}
    path = fwsp.integrate(flow.game, at=[0, 1e-6], tolerance=1e-13, **start, **variant._asdict())
    F = flow.game.measure(path.p, path.mu).F
    g1 = np.array([flow.game.gradient(*row)[0] for row in zip(path.p, path.mu)])
    curves = {"V_p": path.V_p, "V_mu": path.V_mu, "gap": path.gap, "max(F, -1)*g1": F * g1}
    points = PointQuantities(flow, path.p[:1], path.mu[:1])
    for name, curve in curves.items():
        expected = float(np.diff(curve)[0] / 1e-6)
        conjecture = parse_conjecture(f"abs(d({name}) - {expected}) > {1e-3 * abs(expected)}")
        evaluator = IntervalEvaluator(points.compute_variables(conjecture))
        assert evaluator[conjecture.slacks[0]].upper < 0
        assert confirm_violation(conjecture, flow, p, mu)


def test_local_optimisation_finds_a_region_that_sampling_misses():
    text = "abs(p1 - 0.31) + abs(p2 - 0.17) + abs(p3 - 0.41) + abs(mu1 - 0.77) >= 0.003"
    assert check_quickly(text, fwsp.bandit([1, 0.5, 0.2, 0]), 0.5).witness["confirmed"]


@pytest.mark.parametrize(
    ("text", "game", "reason"),
    [
        ("sqrt(p1 - 0.5) >= 0", fwsp.bandit([1, 0, 0]), "undefined"),
        ("exp(log(-1 - V)) <= 0", fwsp.bandit([1, 0, 0]), "undefined"),
        ("V/(F - F_star - F + F_star + p1 + p2 - 1) <= 0", fwsp.bandit([1, 0]), "numerical error"),
    ],
)
def test_a_conjecture_that_cannot_be_evaluated_is_inconclusive(text, game, reason):
    result = check_quickly(text, game)
    assert result.verdict == "inconclusive" and reason in result.detail


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("V", "<="),
        ("V == 0", "<="),
        ("d(d(V)) <= 0", "second derivative"),
        ("W <= 0", "Unknown name"),
        ("p9 <= 1", "p9"),
        ("__import__('os') <= 0", "Unknown function"),
    ],
)
def test_invalid_text_is_rejected(text, message):
    with pytest.raises(fwsp.ProblemError, match=message):
        fwsp.check_conjecture(text, fwsp.bandit([1, 0]))


def create_max_min_game():
    # With arm 4 inactive, D1 = p1·p3/(200·(p1 + p3)) and D2 = 9·p2·p3/(800·(p2 + p3)).
    return fwsp.bandit([0.45, 0.5, 0.35, 0.6], answers=["min(m1, m2) > min(m3, m4)"])


@pytest.mark.parametrize(
    "text", ["min_D <= 0.001", "V <= 0.001", "g1 <= 0.001", "gap <= 0.001", "d(F) <= 0"]
)
def test_a_violation_on_polyhedra_of_several_rows_is_confirmed(text):
    result = fwsp.check_conjecture(text, create_max_min_game(), budget=0.1, workers=1)
    assert result.verdict == "refuted" and result.witness["confirmed"]


def test_the_scores_of_polyhedra_are_exact():
    flow = GameFlow(create_max_min_game(), FlowVariant((1, 1), 0.0))
    p, mu = [Fraction(k, 10) for k in (3, 1, 4, 2)], [Fraction(4, 5), Fraction(1, 5)]
    for name, value in {"D1": "3/3500", "D2": "9/10000", "g2": "9/6250", "g4": "0"}.items():
        assert confirm_violation(parse_conjecture(f"{name} <= {value} - 1e-20"), flow, p, mu)
        assert not confirm_violation(parse_conjecture(f"{name} <= {value} + 1e-20"), flow, p, mu)
    with pytest.raises(fwsp.ProblemError, match="second derivatives"):
        confirm_violation(parse_conjecture("d(V) <= 0"), flow, p, mu)
