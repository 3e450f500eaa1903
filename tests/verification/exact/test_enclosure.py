from dataclasses import replace

import numpy as np
import pytest
import sympy

from dynamics import bandit, formula_game, function_game, linear_bandit, load, matrix_game, solve
from dynamics.errors import ProblemError
from verification import check
from verification.report import enclose_value

R = sympy.Rational
CLOSED_FORMS = [
    (lambda: load("three-arm"), R(2, 9)),
    (lambda: bandit([1, 0, 0]), R(3, 2) - sympy.sqrt(2)),
    (lambda: bandit([0.3, 0.1]), R(1, 200)),
    (lambda: bandit([1, 0], "bernoulli"), sympy.log(2)),
    (lambda: bandit([[1, 1], [0, 0]], task="pareto"), R(1, 8)),
    (lambda: matrix_game([[0.1, 0], [0, 0.2]]), R(1, 15)),
    (lambda: linear_bandit([[1, 0, 1], [0, 1, 1]], [1, 0, 0]), R(1, 8)),
    (lambda: formula_game(["-p1*log(p1) - p2*log(p2) - p3*log(p3)"], 3), sympy.log(3)),
    (lambda: formula_game(["sqrt(p1) - p3", "2"], 3), 1),
    (lambda: formula_game(["(p1 + p2)/2 + p3 - sqrt((p1 - p2)^2/4 + p3^2)"], 3), R(1, 2)),
]


@pytest.mark.parametrize(("create_game", "value"), CLOSED_FORMS)
def test_the_enclosure_contains_the_closed_form_tightly(create_game, value):
    game = create_game()
    bounds = enclose_value(game, solve(game)).where
    assert R(bounds["lower"]) <= value <= R(bounds["upper"])
    assert bounds["upper"] - bounds["lower"] < 1e-11 * value


@pytest.mark.parametrize(("create_game", "value"), CLOSED_FORMS)
def test_the_enclosure_does_not_trust_the_solver(create_game, value):
    game, rng = create_game(), np.random.default_rng(0)
    p, mu = (rng.dirichlet(np.ones(size)) for size in (game.n_arms, game.n_scenarios))
    bounds = enclose_value(game, replace(solve(game), p=p, mu=mu)).where
    assert bounds["lower"] < value < bounds["upper"]


def test_a_python_function_has_no_enclosure():
    game = function_game(np.sqrt, 2)
    with pytest.raises(ProblemError, match="no exact form"):
        enclose_value(game, solve(game))


def test_a_note_says_why_the_enclosure_is_left_out(monkeypatch):
    monkeypatch.setattr("verification.exact.forms._contract.MAX_ENCLOSURE_PAIRS", 1)
    report = check(bandit([1, 0]), budget=0.05)
    assert "enclosure" not in [result.name for result in report.checks]
    assert "no enclosure in ball arithmetic. The game is too large" in report.notes[-1]
