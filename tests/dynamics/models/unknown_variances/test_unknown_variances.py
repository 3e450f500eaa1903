"""Unknown variances, against a direct minimisation over the common mean."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import fwsp
from verification.exact.forms import create_exact_forms
from verification.hypotheses import audit


def build_game(means, **keys):
    return fwsp.bandit(means, known_variances=False, **keys)


def minimize_pair_cost(weights, gap, variances):
    def compute_cost(t):
        moves = np.array([gap - t, t])
        return np.log1p(moves.T**2 / variances) @ weights / 2

    grid = gap / (1 + np.exp(-np.linspace(-30, 30, 6001)))
    best = np.clip(compute_cost(grid).argmin(), 1, len(grid) - 2)
    bounds, options = grid[[best - 1, best + 1]], {"xatol": 1e-15}
    return minimize_scalar(compute_cost, bounds=bounds, method="bounded", options=options).fun


def draw_game(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(3, 9)
    tasks = [{}, {"task": "top-k", "k": 2}, {"task": "beat-control", "control": 2}]
    tasks += [{"task": "threshold", "threshold": 0.1}, {"task": "epsilon-best-arm", "epsilon": 0.7}]
    means, costs = rng.normal(size=count) * 10 ** rng.uniform(-1, 1.5), rng.uniform(0.5, 2, count)
    variances = 10 ** rng.uniform(-2, 1, count)
    return build_game(means, variances=variances, costs=costs, **tasks[seed % 5]), rng


def test_D_is_the_global_minimum():
    rng = np.random.default_rng(0)
    for _ in range(300):
        variances, p = 10 ** rng.uniform(-4, 1, 2), rng.dirichlet([1, 1])
        game = build_game([1, 0], variances=variances, costs=[1, 3])
        expected = minimize_pair_cost(p / [1, 3], 1, variances)
        assert game.D(p)[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_derivatives_match_differences_and_the_bracket_meets_the_enclosure(seed):
    game, rng = draw_game(seed)
    p, mu = rng.dirichlet(np.full(game.n_arms, 5)), rng.dirichlet(np.ones(game.n_scenarios))
    steps = 1e-6 * np.eye(game.n_arms)
    J = np.array([game.D(p + step) - game.D(p - step) for step in steps]).T / 2e-6
    H = np.array([game.gradient(p + h, mu) - game.gradient(p - h, mu) for h in steps]) / 2e-6
    assert game.jacobian(p) == pytest.approx(J, rel=1e-6, abs=1e-8)
    assert game.hessian(p, mu) == pytest.approx(H, rel=1e-5, abs=1e-7)
    solution = fwsp.solve(game)
    lower, upper = create_exact_forms(game).enclose_value(solution.p, solution.mu)
    assert solution.converged
    assert max(lower, solution.lower) <= min(upper, solution.upper)
    assert upper - lower < 1e-10 * lower


def test_the_reference_value():
    solution = fwsp.solve(fwsp.load("unknown-variances"))
    assert solution.T_star == pytest.approx(25.69711, rel=1e-6)
    assert solution.p == pytest.approx([0.5111, 0.273, 0.2158], abs=1e-4)


def test_a_large_gap_gives_a_kink_at_the_symmetric_optimum():
    """With equal variances, the two minima tie at p = 1/2, where t(1 − t) = σ²/gap²."""
    game = build_game([10, 0])
    solution, smoothness = fwsp.solve(game), audit(game).checks[1]
    assert solution.converged
    assert solution.value == pytest.approx(np.log(100) / 4, rel=1e-12)
    assert smoothness.verdict == "refuted"
    assert smoothness.witness["p"] == pytest.approx([0.5, 0.5])
    assert "two local minima" in smoothness.detail


@pytest.mark.parametrize(("gap", "verdict"), [(1, "proved"), (2, "proved"), (2.01, "refuted")])
def test_the_kink_appears_once_the_gap_exceeds_two_deviations(gap, verdict):
    assert audit(build_game([gap, 0])).checks[1].verdict == verdict


def test_every_algorithm_takes_the_game(tmp_path):
    game = fwsp.load("unknown-variances")
    optimum = pytest.approx([0.5111, 0.273, 0.2158], abs=2e-3)
    assert fwsp.integrate(game, at=[12]).p[-1] == optimum
    assert fwsp.iterate(game, 50_000).p[-1] == optimum
    assert fwsp.load_result(fwsp.save(fwsp.solve(game), tmp_path / "s.fwsp")).p == optimum
    moves = game.alternative([0.5, 0.3, 0.2], 0) - game.means
    cost = [0.5, 0.3, 0.2] @ np.log1p(moves**2 / game.variances) / 2
    assert cost == pytest.approx(minimize_pair_cost([0.5, 0.3], 0.5, [1, 0.3]), rel=1e-9)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"model": "poisson"}, "needs the model 'gaussian'"),
        ({"task": "pareto"}, "needs one of the tasks"),
        ({"structure": ["m1 < 5"]}, "known_variances = false does not take the key 'structure'"),
        ({"known_variances": "no"}, "true or false"),
    ],
)
def test_an_unsupported_problem_is_refused(keys, cause):
    with pytest.raises(fwsp.ProblemError, match=cause):
        fwsp.build({"model": "gaussian", "means": [2, 1], "known_variances": False, **keys})


def test_known_variances_true_is_the_default():
    game = fwsp.build({"model": "gaussian", "means": [2, 0], "Known Variances": True})
    assert game.D([0.5, 0.5]) == pytest.approx([0.5])
