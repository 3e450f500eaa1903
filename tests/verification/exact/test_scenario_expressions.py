import numpy as np
import pytest
import sympy

from dynamics import ProblemError, bandit, function_game, linear_bandit, load
from dynamics.problems import build, examples
from verification.exact import build_scenario_expressions


def assert_matches_compiled(game):
    symbols, formulas = build_scenario_expressions(game)
    for p in np.random.default_rng(0).dirichlet(np.ones(game.n_arms), 4):
        at = {x: sympy.Float(weight, 30) for x, weight in zip(symbols, p)}
        exact = [float(D.xreplace(at)) for D in formulas]
        np.testing.assert_allclose(exact, game.D(p), rtol=1e-11)


def has_formulas(game):
    if game.model_name != "polyhedral":
        return game.model_name != "unknown_variances"
    rows = game.polyhedra
    is_half_space = not rows.shared_rows and max(map(len, rows.scenario_rows)) == 1
    return is_half_space and game.rewards.family == "gaussian"


@pytest.mark.parametrize("name", examples())
def test_the_formulas_are_the_compiled_functions(name):
    if not has_formulas(game := load(name)):
        with pytest.raises(ProblemError, match=r"not quadratic|no single formula|no exact form"):
            build_scenario_expressions(game)
    else:
        assert_matches_compiled(game)


@pytest.mark.parametrize(
    "problem",
    [
        {"model": "linear", "arms": [[1, 0, 1], [0, 1, 1], [-2, 0, -2]], "theta": [1, 0, 0]},
        {"model": "linear", "arms": [[1, 0], [0, 1], ["sqrt(3)/2", "1/2"]], "theta": [1, 0]},
        {"model": "bernoulli", "means": [1, 0.5, 0]},
        {"model": "gaussian", "means": [1, 0.5, 0], "variances": [1, 2, 3], "costs": [4, 1, 9]},
        {"model": "gaussian", "means": [1, 0.5, 0], "answers": ["m1 > m2 > m3/2 + 0.1"]},
        {"model": "gaussian", "means": [1, 1, 0], "task": "epsilon-best-arm", "epsilon": 0.1},
        {"model": "gaussian", "means": [1, 2, 0], "task": "beat-control", "control": 1},
        {"model": "gaussian", "task": "pareto", "means": [[4, 1], [3, 2], [1, 3], [0, 0]]},
    ],
)
def test_unusual_games(problem):
    assert_matches_compiled(build(problem))


def test_a_decimal_is_read_as_an_exact_rational():
    (p1, p2), (D,) = build_scenario_expressions(bandit([0.3, 0.2]))
    assert sympy.cancel(D - p1 * p2 / (200 * (p1 + p2))) == 0


def test_a_parameter_passes_through_those_defined_by_it():
    problem = {"model": "gaussian", "means": ["twice", 0], "parameters": {"a": 1, "twice": "2*a"}}
    (p1, p2), (D,) = build_scenario_expressions(build(problem), ["a"])
    assert sympy.cancel(D - 2 * sympy.Symbol("a") ** 2 * p1 * p2 / (p1 + p2)) == 0


def test_features_that_are_dependent_only_in_floating_point_are_refused():
    game = linear_bandit([[1, 1 / 3], [3, 1], [-6, -2]], [1, 0])
    with pytest.raises(ProblemError, match="only up to rounding"):
        build_scenario_expressions(game)


def test_a_python_function_is_refused():
    with pytest.raises(ProblemError, match="no exact form"):
        build_scenario_expressions(function_game(lambda p: p, 2))
