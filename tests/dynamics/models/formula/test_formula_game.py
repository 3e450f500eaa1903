import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy

from dynamics import ProblemError, bandit, formula_game, integrate, load, solve
from dynamics.games.oracle import evaluate_scores_once
from dynamics.problems import build

EVERY_OPERATION = [
    "p1*p2/(p1 + 4*p3) - sqrt(p1 + p2) + p3^2",
    "log(1 + p1*p2) + log(p3)*erf(p1 - p2) + p1^p2 + 2^p3 - p2^-1.5",
    "3 - 3*exp(-p1/p3) + exp(p2)*abs(p1 - p3)^3",
    "min(p1^2, p2*p3) + max(p1*p3, p2^3, 0.01)",
    "7",
]
POISSON = "3*p1*log(3*(p1 + p2)/(3*p1 + 2.99*p2)) + 2.99*p2*log(2.99*(p1 + p2)/(3*p1 + 2.99*p2))"


def differentiate_precisely(game, x, p, orders=(0, 0, 0)):
    """A derivative by mpmath's differences, which share nothing with the tape."""
    D = sympy.lambdify(game.symbols, game.expressions[x], "mpmath")
    with mpmath.workdps(250):
        return float(mpmath.diff(D, [mpmath.mpf(weight) for weight in p], orders))


@pytest.mark.parametrize("seed", range(3))
def test_derivatives_match_high_precision_differences(seed):
    game, rng = formula_game(EVERY_OPERATION, 3), np.random.default_rng(seed)
    p, mu, unit = rng.dirichlet([3] * 3), rng.dirichlet([1] * 5), np.eye(3, dtype=int)
    J = np.array([[differentiate_precisely(game, x, p, e) for e in unit] for x in range(5)])
    H = sum(
        mu[x] * np.array([[differentiate_precisely(game, x, p, a + b) for a in unit] for b in unit])
        for x in range(5)
    )
    dp, dmu = rng.normal(size=3), rng.normal(size=5)
    close = {"rel": 1e-12, "abs": 1e-13}
    assert game.D(p) == pytest.approx(
        [differentiate_precisely(game, x, p) for x in range(5)], **close
    )
    assert game.gradient(p, mu) == pytest.approx(mu @ J, **close)
    assert game.jacobian(p) == pytest.approx(J, **close)
    assert game.hessian(p, mu) == pytest.approx(H, **close)
    dD, dg = game.derivative(p, mu, dp, dmu)
    assert (dD, dg) == (pytest.approx(J @ dp, **close), pytest.approx(H @ dp + dmu @ J, **close))


@pytest.mark.parametrize(
    "formula",
    [POISSON, "1/(1/p1 + 1/p2 + 1/p3)", "1e6 + p1 - 1e6*(p1 + p2 + p3)", *EVERY_OPERATION],
)
def test_the_stated_noise_bounds_the_true_error(formula):
    game, rng = formula_game([formula], 3), np.random.default_rng(0)
    for depth in (0, 0, 3, 8, 30, 80):
        p = rng.permutation([1, rng.random(), rng.random() * 10.0**-depth])
        p, D, g = p / p.sum(), np.empty(1), np.empty(3)
        noise = evaluate_scores_once(game.create_oracle(), p, np.ones(1), D, g)
        exact = np.array([differentiate_precisely(game, 0, p, e) for e in np.eye(3, dtype=int)])
        assert abs(D[0] - differentiate_precisely(game, 0, p)) <= noise * (
            abs(D[0]) + game.cancellation_scale
        )
        assert (
            abs(g - exact) <= noise * (np.maximum(abs(g), abs(g.max())) + game.cancellation_scale)
        ).all()


def test_a_formula_without_cancellation_reports_a_small_rounding_error():
    game = formula_game(["1e-30/(1/p1 + 1/p2)", "1e30*p3"], 3)
    scores = np.empty(2), np.empty(3)
    assert (
        evaluate_scores_once(game.create_oracle(), np.full(3, 1 / 3), np.full(2, 0.5), *scores)
        < 4e-15
    )
    assert game.cancellation_scale == pytest.approx(1e-30 / 6, rel=0.1, abs=0)


def test_tiny_arguments_of_log_and_exp_keep_their_digits():
    game = formula_game(["log(1 + 1e-20*p1)", "1 - exp(-1e-20*p1)"], 2)
    assert game.D([0.5, 0.5]) == pytest.approx([5e-21, 5e-21], rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("formula", "p", "limit"),
    [
        ("p1*p2/(p1 + p2) + p3", [0, 0, 1], 1),
        ("1/(1/p1^2 + 1/p2^2) + 1", [0, 1, 0], 1),
        ("-p1*log(p1) - p2*log(p2) - p3*log(p3)", [0.5, 0.5, 0], math.log(2)),
        ("1 - (1 - p1)*log(1 - p1)", [1, 0, 0], 1),
    ],
)
def test_on_the_boundary_D_is_its_limit(formula, p, limit):
    game = formula_game([formula], 3)
    assert game.D(p) == pytest.approx([limit], abs=1e-12)
    assert np.isfinite(game.gradient(p, [1])).all()


def test_an_undefined_point_is_named():
    with pytest.raises(ProblemError, match=r"not finite at p = \(0.125, 0.875\)"):
        formula_game(["min(p2, log(p1 - 0.25))"], 2).D([0.125, 0.875])


def test_shared_subexpressions_are_computed_once():
    one, two = (formula_game([POISSON, f"log({POISSON})"][:count], 2) for count in (1, 2))
    assert len(two.tape.steps) == len(one.tape.steps) + 1


def test_sympy_expressions_and_exact_parameters_survive_a_rebuild():
    p1, p2, beta, E = sympy.symbols("p1 p2 beta E")
    written = [beta * sympy.tanh(p1) + 0.1 * p2, sympy.Min(p1, sympy.E * E) + sympy.erfc(p2)]
    game = formula_game(written, 2, {beta: Fraction(1, 3), "E": "beta/10"})
    expected = [math.tanh(0.25) / 3 + 0.075, math.e / 30 + math.erfc(0.75)]
    for copy in (game, build(game.problem), pickle.loads(pickle.dumps(game))):
        assert copy.D([0.25, 0.75]) == pytest.approx(expected, rel=1e-14)
    assert game.expressions[0].coeff(game.symbols[1]) == sympy.Rational(1, 10)


def test_sympy_matrices_are_read_as_their_entries():
    p1, p2 = p = sympy.Matrix(sympy.symbols("p1 p2"))
    game = formula_game(sympy.Matrix([p1, sympy.asinh(p2)]), 2)
    assert game.D([0.25, 0.75]) == pytest.approx([0.25, math.log(2)], rel=1e-14)
    assert formula_game([p.T * p], 2).D([0.25, 0.75]) == pytest.approx([0.625], rel=1e-14)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([], 2), "empty"),
        ((["p1", "p3"], 2), "Scenario 2: unknown name 'p3'"),
        ((["p1"], 0), "n_arms"),
        (([None], 2), "formula or a number"),
        (([sympy.pi], 2, {"pi": 3}), "no parameter may be named pi"),
        (([sympy.I], 2, {"I": 3}), "not a real number"),
        ((["p1"], 2, {"p2": 1}), "cannot be a parameter"),
        ((["p1"], 2, {"a b": 1}), "cannot name a parameter"),
        ((["c"], 2, {"c": math.nan}), "finite"),
        (([sympy.sin(sympy.Symbol("p1"))], 2), "unknown function 'sin'"),
        ((["log(p1 - 2)"], 2), "not finite"),
    ],
)
def test_errors_name_the_cause(arguments, cause):
    with pytest.raises(ProblemError, match=cause):
        formula_game(*arguments)


def test_the_three_arm_formulas_follow_the_linear_bandit():
    game = formula_game(["p2*(p1 + 4*p3)/(2*(p1 + p2 + 4*p3))", "(p1 + 4*p3)/2"], 3)
    at = [0.5, 1.2, 3, 10]
    expected = integrate(load("three-arm"), until=10, at=at).p
    assert integrate(game, until=10, at=at).p == pytest.approx(expected, abs=1e-10)
    assert solve(game).value == pytest.approx(2 / 9, rel=1e-12)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_the_path_does_not_depend_on_the_scale(scale):
    game = formula_game(["c*0.02/(1/p1 + 1/p2)", "c*0.125/(1/p1 + 1/p3)"], 3, {"c": scale})
    expected = integrate(bandit([1, 0.8, 0.5]), until=5, at=[1, 3, 5]).p
    assert integrate(game, until=5, at=[1, 3, 5]).p == pytest.approx(expected, abs=1e-9)
