import numpy as np
import pytest
import sympy

from dynamics import load, solve
from dynamics.games.answers import pin_answer
from dynamics.problems import build
from verification import derive

c = sympy.Symbol("c")


def test_a_long_third_arm():
    exact = derive(load("three-arm-c"), symbolic=["c"], time_limit=None)
    assert exact.value == c**2 / (2 * (c + 1) ** 2)
    assert exact.p == [0, c / (c + 1), 1 / (c + 1)]
    assert exact.conditions == [c >= 1]


def test_a_short_third_arm():
    exact = derive(load("three-arm-c", {"c": 0.5}), symbolic="c", time_limit=None)
    assert exact.value == sympy.Rational(1, 8)
    assert set(exact.conditions) == {c > -1, c <= 1}


@pytest.mark.parametrize("special", [0, 1])
def test_a_special_value_still_gives_a_general_answer(special):
    exact = derive(load("three-arm-c", {"c": special}), symbolic=["c"], time_limit=None)
    region = sympy.And(*exact.conditions).as_set()
    assert special in region and region.measure >= 2


@pytest.mark.parametrize("name", ["F", "g", "mu2", "p1"])
def test_a_parameter_is_distinguished_from_an_unknown_of_the_same_name(name):
    game = build({"model": "gaussian", "means": [name, 0], "parameters": {name: 1}})
    exact = derive(game, symbolic=[name], time_limit=None)
    assert exact.value == sympy.Symbol(name) ** 2 / 8
    printed = sorted(map(str, sympy.Tuple(*exact.equations).free_symbols))
    assert printed == sorted(["F", "g", "mu2", "p1", "p2", f"{name}'"])


PROBLEMS = [
    ({"model": "gaussian", "means": ["a", "b"], "variances": ["v", 2]}, {"a": 1, "b": 0, "v": 1}),
    ({"model": "gaussian", "means": [1, 0, 0], "variances": ["v", 1, 1]}, {"v": 3}),
    ({"model": "linear", "arms": [[1, 0], [0, 1], ["c", 0.5]], "theta": [1, 0]}, {"c": 0.8}),
    ({"model": "linear", "arms": [[1, 0], [0, "b"], ["-c", 0]], "theta": [1, 0]}, {"b": 1, "c": 2}),
    (
        {"model": "linear", "arms": [[1, 0], [0, 1], ["c", "sqrt(1-c^2)"]], "theta": [1, 0]},
        {"c": 0.9},
    ),
    ({"model": "matrix", "payoff": [["a", 0], [-1, "b"], [0, 0]]}, {"a": 1, "b": 2}),
    (
        {"model": "bernoulli", "means": ["m", 0.2], "task": "threshold", "threshold": 0.5},
        {"m": 0.7},
    ),
    ({"model": "exponential", "means": ["m", 1]}, {"m": 2}),
    (
        {"model": "gaussian", "means": [1, "m"], "task": "epsilon-best-arm", "epsilon": 0.5},
        {"m": 0},
    ),
    ({"model": "formula", "n_arms": 2, "scenarios": ["sqrt(p1) + w*sqrt(p2)"]}, {"w": 2}),
    ({"model": "formula", "n_arms": 2, "scenarios": ["p1^a*p2^(1 - a)"]}, {"a": 0.3}),
]


@pytest.mark.parametrize(("problem", "given"), PROBLEMS)
def test_the_answer_is_right_wherever_its_conditions_hold(problem, given):
    if "epsilon" in problem:  # The formula is for the answer certified at the given values.
        problem = pin_answer(build({**problem, "parameters": given}))
    problem = problem | {"parameters": given}
    exact = derive(build(problem), symbolic=given, time_limit=None)
    assert exact.conditional == (problem["model"] == "formula")
    draws = np.random.default_rng(0).uniform(-3, 3, (60, len(given))).round(3).tolist()
    points = [given, *(dict(zip(given, draw)) for draw in draws)]
    valid = [point for point in points if all(c.subs(point) for c in exact.conditions)]
    assert valid[0] is given and len(valid) > 3
    for point in valid[:12]:
        game, p = build(problem, point), [float(weight.subs(point)) for weight in exact.p]
        value = pytest.approx(solve(game).value, rel=1e-9, abs=1e-12)
        assert float(exact.value.subs(point)) == value and game.D(p).min() == value


def test_an_answer_is_simplified_under_its_conditions():
    problem = {"model": "gaussian", "means": [1, 0], "variances": ["c", 1], "parameters": {"c": 2}}
    exact = derive(build(problem), symbolic=["c"], time_limit=None)
    assert (exact.value, exact.conditions) == (1 / (2 * (sympy.sqrt(c) + 1) ** 2), [c > 0])


def test_a_quartic_in_the_parameter_is_reported():
    game = build({"model": "gaussian", "means": [1, 0, "-c"], "parameters": {"c": 1}})
    exact = derive(game, symbolic=["c"], time_limit=None)
    assert not exact.closed_form and "degree 4" in exact.reason
    assert any(equation.has(c) for equation in exact.equations)


@pytest.mark.parametrize("leader", ["1000.05", "1000.000001", "999.95"])
def test_the_regime_contains_the_given_value(leader):
    game = build({"model": "gaussian", "means": [leader, "c"], "parameters": {"c": 1000}})
    exact = derive(game, symbolic=["c"], time_limit=None)
    boundary = sympy.Rational(leader)
    assert exact.conditions == [c < boundary if boundary > 1000 else c > boundary]
    assert sympy.expand(exact.value - (c - boundary) ** 2 / 8) == 0


def test_an_epsilon_best_regime_is_for_the_certified_answer():
    problem = {"model": "gaussian", "means": [1, "c"], "task": "epsilon-best-arm", "epsilon": 0.5}
    game = build({**problem, "answer": 2, "parameters": {"c": 0.75}})
    exact = derive(game, symbolic=["c"], time_limit=None)
    assert sympy.expand(exact.value - (c - sympy.S.Half) ** 2 / 8) == 0
    assert "certifying answer 2" in exact.summary() and exact.as_dict()["answer"] == 2
