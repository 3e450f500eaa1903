import numpy as np
import pytest
import sympy
from sympy import E, Rational, log, sqrt

from dynamics import ProblemError, bandit, formula_game, linear_bandit, load, matrix_game, solve
from dynamics.storage import load_result, save
from verification import derive

HALF, THIRD = Rational(1, 2), Rational(1, 3)
p1, p2, p3 = sympy.symbols("p1:4", positive=True)


def derive_in_process(game):
    return derive(game, time_limit=None)


def is_same_expression(first, second):
    return abs(sympy.N(first - second, 60, maxn=200)) < 1e-50


def test_three_arms_in_another_process(tmp_path):
    result = derive(load("three-arm"), time_limit=300)
    save(result, tmp_path / "exact.fwsp")
    for exact in (result, load_result(tmp_path / "exact.fwsp")):
        assert (exact.value, exact.p, exact.mu) == (Rational(2, 9), [0, 2 * THIRD, THIRD], [1, 0])
        assert exact.D_at_optimum == [Rational(2, 9), 2 * THIRD]
        assert exact.gradient_at_optimum == [Rational(1, 18), Rational(2, 9), Rational(2, 9)]
        assert exact.lyapunov_identity and not exact.conditional
        assert r"F^* = \frac{2}{9}" in exact.latex()
        assert "p* = (0, 2/3, 1/3)" in exact.summary()
    (order,) = result.order
    assert (order.harder, order.easier) == (0, 1)
    assert sympy.cancel(order.excess - (p1 + 4 * p3) ** 2 / (2 * (p1 + p2 + 4 * p3))) == 0


def test_one_leader_and_two_equal_rivals():
    exact = derive_in_process(bandit([1, 0, 0]))
    assert exact.value == Rational(3, 2) - sqrt(2)
    assert exact.p == [sqrt(2) - 1, 1 - sqrt(2) / 2, 1 - sqrt(2) / 2]
    assert exact.mu == [HALF, HALF]


THREE_ARMS = [[1, 0], [0, 1], [-2, 0]]
KNOWN_VALUES = {
    "nine rivals": (lambda: bandit([1] + [0] * 9), Rational(1, 32)),
    "unequal variances": (lambda: bandit([1, 0], variances=[1, 4]), Rational(1, 18)),
    "tied pairs": (lambda: bandit([1, 1, 0, 0], task="top-k", k=2), Rational(1, 16)),
    "threshold": (lambda: bandit([2, -1], task="threshold", threshold=0), Rational(2, 5)),
    "certain coins": (lambda: bandit([1, 0], "bernoulli"), log(2)),
    "mirrored coins": (
        lambda: bandit([0.6, 0.4], "bernoulli"),
        log(Rational(6**3 * 4**2, 5**5)) / 5,
    ),
    "silent poisson": (lambda: bandit([2, 0], "poisson"), 2 / E),
    "two exponentials": (lambda: bandit([2, 1], "exponential"), log(2) - 1 - log(log(2))),
    "duplicate arms": (
        lambda: linear_bandit([*THREE_ARMS, [0, 1], [-2, 0]], [1, 0]),
        Rational(2, 9),
    ),
    "mirrored arms": (lambda: linear_bandit([[1, 0], [0, 1], [-1, 0]], [1, 0]), Rational(1, 8)),
    "tiny theta": (lambda: linear_bandit(THREE_ARMS, [1e-8, 0]), Rational(2, 9 * 10**16)),
    "one dimension": (lambda: linear_bandit([[1], [2], [-3]], [1]), Rational(9, 2)),
    "singular design": (
        lambda: linear_bandit([[1, 0], [0, 1], [0.9, 0.5]], [1, 0], targets=[[1, 0], [0, 0]]),
        HALF,
    ),
    "pareto": (lambda: bandit([[1, 0], [0, 2]], task="pareto"), Rational(1, 8)),
    "cycle": (lambda: load("rock-paper-scissors"), 0),
    "many optima": (lambda: matrix_game([[0, -1, 0], [1, 0, 0], [0, 0, 0]]), 0),
    "all zero": (lambda: matrix_game([[0, 0], [0, 0]]), 0),
    "one entry": (lambda: matrix_game([[3]]), 3),
    "roots": (lambda: formula_game(["sqrt(p1) + 2*sqrt(p2)"], 2), sqrt(5)),
    "logarithms": (lambda: formula_game(["log(1 + p1)", "log(1 + 3*p2)"], 2), log(Rational(7, 4))),
    "entropy": (lambda: formula_game(["p1 - p1*log(p1) - p2*log(p2)"], 2), log(1 + E)),
    "exponentials": (lambda: formula_game(["-exp(-p1) - 2*exp(-p2)"], 2), -2 * sqrt(2 / E)),
    "idle kink": (lambda: formula_game(["min(p1, 5*p2)", "2*p2"], 2), 2 * THIRD),
}


@pytest.mark.parametrize("name", KNOWN_VALUES)
def test_known_values(name):
    create_game, value = KNOWN_VALUES[name]
    exact = derive_in_process(create_game())
    assert is_same_expression(exact.value, value)
    assert is_same_expression(sum(exact.p), 1) and is_same_expression(sum(exact.mu), 1)
    assert exact.summary() and exact.latex()


def test_a_root_of_high_degree_meets_the_equation_of_garivier_and_kaufmann():
    exact = derive_in_process(bandit([4, 3, 2, 0]))
    leader, *rivals = (sympy.N(weight, 40) for weight in exact.p)
    assert exact.value.has(sympy.CRootOf)
    assert abs(leader**2 - sum(weight**2 for weight in rivals)) < 1e-35
    for gap, weight in zip((1, 2, 4), rivals):
        assert abs(gap**2 * leader * weight / (2 * (leader + weight)) - exact.value.n(40)) < 1e-35


@pytest.mark.parametrize("means", [[0.61, 0.3], [0.6, 0.3, 0.3]])
def test_bernoulli_arms_whose_logarithms_cancel_have_algebraic_weights(means):
    game = bandit(means, "bernoulli")
    exact, best = derive_in_process(game), solve(game)
    assert float(exact.value) == pytest.approx(best.value, rel=1e-11)
    assert [float(weight) for weight in exact.p] == pytest.approx(best.p)


def create_small_integer_game(seed):
    rng = np.random.default_rng(seed)
    if seed % 3 == 0:
        return matrix_game(rng.integers(-1, 2, rng.integers(1, 6, 2)))
    if seed % 3 == 1:
        return bandit([4, 3, *rng.integers(0, 3, 2)], task="top-k", k=rng.integers(1, 3))
    return linear_bandit([[3, 1], *rng.integers(-2, 3, (4, 2))], [1, 0])


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_games_get_an_equilibrium(seed):
    game = create_small_integer_game(seed)
    exact = derive_in_process(game)
    p, mu = np.array(exact.p, dtype=float), np.array(exact.mu, dtype=float)
    assert float(exact.value) == pytest.approx(solve(game).value, abs=1e-11)
    assert min(*p, *mu) >= 0 and abs(game.V(p, mu)) < 1e-10


@pytest.mark.parametrize(
    ("name", "reason"), [("poisson-best-arm", "transcendental"), ("formula-convex", "concave")]
)
def test_without_a_closed_form_it_gives_the_reason_and_the_equations(name, reason):
    exact = derive_in_process(load(name))
    assert not exact.closed_form and exact.value is None and reason in exact.reason
    assert exact.equations and "No closed form" in exact.summary()


def test_the_equations_hold_at_the_numerical_optimum():
    game = load("garivier-kaufmann-1")
    best = solve(game)
    names = ["p1", "p2", "p3", "p4", "mu2", "mu3", "mu4", "F", "g"]
    values = dict(zip(names, [*best.p, *best.mu, best.value, best.value]))
    for equation in derive_in_process(game).equations:
        residual = equation.lhs - equation.rhs
        assert abs(residual.subs({x: values[x.name] for x in residual.free_symbols})) < 1e-10


def test_an_optimum_on_a_kink_has_no_closed_form():
    exact = derive_in_process(formula_game(["min(p1*p2/(p1 + p2), p1*p3/(p1 + p3))"], 3))
    assert not exact.closed_form and "kink" in exact.reason


def test_the_time_limit_stops_the_algebra():
    rng = np.random.default_rng(0)
    exact = derive(linear_bandit(rng.normal(size=(20, 6)), rng.normal(size=6)), time_limit=1)
    assert not exact.closed_form and "time limit of 1 s" in exact.reason and exact.equations


def test_invalid_requests_raise_errors():
    with pytest.raises(ProblemError, match="up to 100 arms"):
        derive(bandit(np.arange(101)))
    with pytest.raises(ProblemError, match="time_limit"):
        derive(load("three-arm"), time_limit=-1)
    with pytest.raises(ProblemError, match="parameter"):
        derive(load("three-arm-c"), symbolic=["length"])
    with pytest.raises(ProblemError, match="only up to rounding"):
        derive(linear_bandit([[1, 1 / 3], [3, 1]], [1, 0]), time_limit=300)
