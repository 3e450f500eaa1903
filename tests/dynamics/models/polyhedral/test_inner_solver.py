import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, rel_entr

import fwsp
from dynamics.equilibrium.interior.barrier import follow_central_path
from dynamics.models.polyhedral.game import PolyhedralGame
from dynamics.models.polyhedral.inner import set_centre, set_weights, solve_scenario
from tests.dynamics.models.polyhedral.random_polyhedra import (
    KINDS,
    create_game,
    create_row,
    generate_game,
)
from tests.dynamics.models.polyhedral.sweep import CASES, find_failures

REFERENCE_DIRECTORY = Path(__file__).parents[3] / "reference" / "alternatives"
EXPECTED = json.loads((REFERENCE_DIRECTORY / "expected.json").read_text())


def draw_allocation(game, seed):
    return np.random.default_rng(seed).dirichlet(np.full(game.n_arms, 3.0))


def compute_objective(z, rewards, p):
    truth, means = rewards.truth.astype(float), z
    if rewards.arms is not None:
        link = expit if rewards.family == "bernoulli" else np.asarray
        truth, means = (link(rewards.arms.astype(float) @ theta) for theta in (truth, z))
    divergences = {
        "gaussian": lambda: (means - truth) ** 2 / 2,
        "bernoulli": lambda: rel_entr(truth, means) + rel_entr(1 - truth, 1 - means),
        "poisson": lambda: rel_entr(truth, means) + means - truth,
        "exponential": lambda: means / truth - 1 - np.log(means / truth),
    }[rewards.family]()
    return ((p / rewards.costs)[:, None] / rewards.variances).astype(float).ravel() @ divergences


def get_dense_rows(game, scenario):
    rows = [*game.polyhedra.shared_rows, *game.polyhedra.scenario_rows[scenario]]
    A = [[dict(row.terms).get(j, 0) for j in range(len(game.rewards.truth))] for row in rows]
    return np.array(A, dtype=float), np.array([row.bound for row in rows], dtype=float)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "unknown-variances"])
def test_reference_values(name):
    solution = fwsp.solve(fwsp.load(REFERENCE_DIRECTORY / f"{name}.toml"))
    assert solution.T_star == pytest.approx(EXPECTED[name]["T_star"], rel=1e-6)
    if name != "lipschitz-5":  # Its first two arms move together, so p* is not unique.
        assert solution.p == pytest.approx(EXPECTED[name]["p"], abs=3e-4)
    assert 0 <= solution.width <= 1e-12


@pytest.mark.parametrize(("kind", "has_edge_means"), CASES)
def test_minimiser_is_feasible_and_slsqp_cannot_improve_it(kind, has_edge_means):
    for seed in range(5):
        game = generate_game(kind, seed, has_edge_means)
        p, truth = draw_allocation(game, seed), game.layout.truth
        is_free = kind in ("gaussian", "vector", "linear", "logistic")
        limits = (None, None) if is_free else (1e-12, 1 - 1e-12 if kind == "bernoulli" else None)
        for x, (value, solution) in enumerate(zip(game.D(p), game.solve_inner_problems(p))):
            z, (A, b) = truth + solution.shift, get_dense_rows(game, x)
            assert (A @ z - b).max() < 1e-13
            assert A[solution.rows] @ z == pytest.approx(b[solution.rows], abs=1e-13)
            assert value == pytest.approx(compute_objective(z, game.rewards, p), rel=1e-10)
            result = minimize(
                compute_objective,
                (z + truth) / 2,
                (game.rewards, p),
                bounds=[limits] * len(z),
                constraints={"type": "ineq", "fun": lambda z, A=A, b=b: b + 1e-10 - A @ z},
                tol=1e-13,
            )
            assert value == pytest.approx(result.fun, rel=1e-5)


def assert_derivatives_match_differences(game, seed):
    rng, p, step = np.random.default_rng(seed), draw_allocation(game, seed), 1e-6
    mu, dmu = rng.random((2, game.n_scenarios))
    J, H, steps = game.jacobian(p), game.hessian(p, mu), step * np.eye(game.n_arms)
    expected_J = np.transpose([game.D(p + h) - game.D(p - h) for h in steps]) / (2 * step)
    expected_H = np.array([game.gradient(p + h, mu) - game.gradient(p - h, mu) for h in steps])
    np.testing.assert_allclose(J, expected_J, atol=1e-7 * J.max())
    np.testing.assert_allclose(H, expected_H / (2 * step), atol=1e-6 * J.max())
    dp = rng.normal(size=game.n_arms)
    dD, dg = game.derivative(p, mu, dp, dmu)
    np.testing.assert_allclose(np.r_[dD, dg], np.r_[J @ dp, H @ dp + dmu @ J], atol=1e-11)


@pytest.mark.parametrize(("kind", "has_edge_means"), CASES)
def test_derivatives_match_differences(kind, has_edge_means):
    for seed in range(8):
        assert_derivatives_match_differences(generate_game(kind, seed, has_edge_means), seed)


def test_exponential_means_beyond_the_convex_range():
    game = fwsp.bandit([1, 0.1, 0.9], "exponential", task="epsilon-best-arm", epsilon=0.5)
    assert_derivatives_match_differences(game, 0)
    assert 0 <= fwsp.solve(game).width <= 1e-12


@pytest.mark.parametrize(
    ("family", "means"),
    [
        ("gaussian", [1, 0.5, 0.4, -2]),
        ("gaussian", [1000000.001, 1000000, 0]),
        ("bernoulli", [0.5, 0.499999, 0.1]),
        ("bernoulli", [1, 0.5, 0]),
        ("poisson", [3, 2, 0]),
        ("exponential", [30, 2, 0.1]),
    ],
)
def test_bracket_agrees_with_the_built_in_best_arm(family, means):
    answer = " and ".join(f"m1 > m{arm}" for arm in range(2, len(means) + 1))
    solution = fwsp.solve(fwsp.bandit(means, family, answers=[answer]))
    expected = fwsp.solve(fwsp.bandit(means, family))
    assert isinstance(solution.game, PolyhedralGame)
    assert max(solution.lower, expected.lower) <= min(solution.upper, expected.upper)
    assert solution.width <= 1e-12


@pytest.mark.parametrize(
    "arms", [[[1, 0], [0, 1], [0.9, 0.4]], [[1, 0, 0], [0, 1, 0]], [[1, 0], [0, 1], [-1, 1]]]
)
def test_bracket_agrees_with_the_built_in_linear_bandit(arms):
    theta = [2, 0, 1][: len(arms[0])]
    solution = fwsp.solve(fwsp.linear_bandit(arms, theta, structure=["theta1 <= 100"]))
    expected = fwsp.solve(fwsp.linear_bandit(arms, theta))
    assert max(solution.lower, expected.lower) <= min(solution.upper, expected.upper)
    assert solution.width <= 1e-10


@pytest.mark.parametrize(("kind", "has_edge_means"), CASES)
def test_sweep_of_random_polyhedra(kind, has_edge_means):
    for seed in range(25):
        game = generate_game(kind, seed, has_edge_means)
        if game.justifications.smoothness:
            assert find_failures(game, is_integrated=seed < 2) == [], seed


def test_barrier_method_approaches_the_equilibrium():
    game = generate_game("linear", 48)
    p, mu = np.split(follow_central_path(game.create_solver_adapter(), np.full(5, 0.2)), [5])
    assert game.V(p, mu) < 1e-3 * game.D(p).min()


def test_dual_bound_exposes_a_wrong_minimiser():
    game = create_game("gaussian", [1, 0], [[create_row([1, -1], 0)]])
    adapter, p, mu = game.create_solver_adapter(), np.full(2, 0.5), np.ones(1)
    adapter.evaluate_scores(p, mu)
    adapter.oracle.state.inner.shifts[0] = -0.4, 0.6
    wrong_D = np.array([(0.4**2 + 0.6**2) / 4])
    assert 0.1 < adapter._bound_solutions(wrong_D, mu)[0][0] <= 1 / 8


def test_smoothness_is_not_declared_where_the_minimiser_jumps():
    rows = [[create_row([-1, -1], -1)]]
    game = create_game("poisson", [0, 0], rows)
    assert not game.justifications.smoothness
    assert game.jacobian([0.4, 0.6]) == pytest.approx(np.array([[1, 0]]))
    assert game.jacobian([0.6, 0.4]) == pytest.approx(np.array([[0, 1]]))
    assert create_game("poisson", [0.1, 0.1], rows).justifications.smoothness


def test_centre_may_violate_the_structure():
    game = create_game("gaussian", [1, 0.5], [[create_row([1, 0], 0)]], [create_row([-1, 1], 0)])
    problem, p = game.layout.create_inner_problem(), np.array([3.0, 1.0])
    set_weights(problem, p)
    for centre, expected in (([-2, 2], 6.0), ([-1, -2], 0.0), ([1, 0.5], 1.625)):
        set_centre(problem, np.array(centre, dtype=float))
        assert solve_scenario(problem, 0, p) == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["simultaneous", "alternating", "vanilla"])
@pytest.mark.parametrize("kind", KINDS)
def test_screening_does_not_change_the_iterates(kind, rule, monkeypatch):
    games = [generate_game(kind, seed) for seed in range(4)]
    screened = [fwsp.iterate(game, 3000, rule=rule) for game in games]
    monkeypatch.setattr(PolyhedralGame, "create_updater", lambda *_: None)
    for game, run in zip(games, screened):
        expected = fwsp.iterate(game, 3000, rule=rule)
        np.testing.assert_array_equal(run.p, expected.p)
        np.testing.assert_array_equal(run.mu, expected.mu)
