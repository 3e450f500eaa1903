"""Each D is the least information over its alternatives, and J and H are its derivatives."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr

from dynamics import bandit, half_space_game, linear_bandit, matrix_game
from dynamics.games.families import FAMILIES
from dynamics.games.oracle import compute_derivative_blocks_once, evaluate_scores_once
from tests.dynamics.games import textbook

MEANS = np.array([0.62, 0.8, 0.15, 0.41])
VARIANCES = np.array([1, 0.3, 4, 2])
ARMS = np.array([[1, 0, 0.2], [0.1, 1, 0], [-0.7, 0.3, 1], [0.5, 0.5, -1]])
THETA = np.array([0.9, 0.5, 0.3])
TARGETS = np.array([[1, 1, 0], [0, 2, -1], [0.3, 0, 0.3], [1, 0, 2], [-1, 0, 0]])
NORMALS, OFFSETS = np.array([[1, -1, 0], [0.5, 1, 2]]), np.array([0.1, -0.3])
FRONT = np.array([[1.0, 0.1, 0.5], [0.5, 0.8, 0.6], [0.3, 0.4, 1.2], [0.2, 0.0, 0.1]])
P = np.array([0.1, 0.4, 0.3, 0.2])
TASKS = {
    "best-arm": {},
    "top-k": {"k": 2},
    "threshold": {"threshold": 0.5},
    "beat-control": {"control": 1},
    "epsilon-best-arm": {"epsilon": 0.1},
}
KL = {
    "gaussian": lambda a, b: (a - b) ** 2 / (2 * VARIANCES),
    "bernoulli": lambda a, b: rel_entr(a, b) + rel_entr(1 - a, 1 - b),
    "poisson": lambda a, b: rel_entr(a, b) + b - a,
    "exponential": lambda a, b: a / b - 1 - np.log(a / b),
}
MODELS = (*KL, "linear", "targets")
CASES = [
    (model, task)
    for model, task in product(MODELS, TASKS)
    if task != "epsilon-best-arm" or model in ("gaussian", "linear", "targets")
]


def build_game(model, task):
    keys = {"task": task, **TASKS[task]}
    if model in KL:
        return bandit(MEANS, model, variances=VARIANCES if model == "gaussian" else None, **keys)
    targets = TARGETS if model == "targets" else None
    return linear_bandit(ARMS, THETA, targets=targets, variances=VARIANCES, **keys)


def list_alternatives(task, vectors, truth):
    """Each scenario as (normal, offset) with normal·ϑ ≤ offset, in the documented order."""
    means = vectors @ truth
    if task == "threshold":
        return [(side * row, side * 0.5) for row, side in zip(vectors, np.sign(means - 0.5))]
    if task == "beat-control":
        return [(np.sign(means[0] - m) * (vectors[0] - v), 0) for v, m in zip(vectors, means)][1:]
    inside = means >= np.sort(means)[-TASKS[task].get("k", 1)]
    offset = -TASKS[task].get("epsilon", 0)
    return [(a - b, offset) for a in vectors[inside] for b in vectors[~inside]]


def minimize_cost(cost, truth, normals, offsets, bounds=None):
    constraint = {"type": "ineq", "fun": lambda x: offsets - normals @ x, "jac": lambda x: -normals}
    settings = {"method": "SLSQP", "options": {"ftol": 1e-14, "maxiter": 500}}
    return minimize(cost, truth, jac="3-point", constraints=constraint, bounds=bounds, **settings)


def compute_linear_cost(theta):
    return P @ ((ARMS @ (theta - THETA)) ** 2 / (2 * VARIANCES))


def assert_matches(game, scenarios, cost, truth, bounds=None):
    assert game.n_scenarios == len(scenarios)
    for x, (normal, offset) in enumerate(scenarios):
        result = minimize_cost(cost, truth, normal[None], offset, bounds)
        assert game.D(P)[x] == pytest.approx(result.fun, rel=1e-8)
        assert game.alternative(P, x) == pytest.approx(result.x, abs=1e-5)


@pytest.mark.parametrize(("model", "task"), CASES)
def test_d_is_the_least_information_over_the_alternatives(model, task):
    game = build_game(model, task)
    if model in KL:
        bounds = None if model == "gaussian" else [(1e-3, 1 - 1e-3)] * 4
        scenarios = list_alternatives(task, np.eye(4), MEANS)
        assert_matches(game, scenarios, lambda x: P @ KL[model](MEANS, x), MEANS, bounds)
    else:
        scenarios = list_alternatives(task, TARGETS if model == "targets" else ARMS, THETA)
        assert_matches(game, scenarios, compute_linear_cost, THETA)


def test_half_spaces_are_taken_as_written():
    game = half_space_game(NORMALS, OFFSETS, arms=ARMS, theta=THETA, variances=VARIANCES)
    assert_matches(game, list(zip(NORMALS, OFFSETS)), compute_linear_cost, THETA)
    normals = np.c_[NORMALS, [2, -1]]
    game = half_space_game(normals, OFFSETS, means=MEANS, variances=VARIANCES)
    assert_matches(game, list(zip(normals, OFFSETS)), lambda x: P @ KL["gaussian"](MEANS, x), MEANS)


def minimize_pareto_cost(means, variances, p, perturbed_arm, constraints):
    """Minimise the cost for `perturbed_arm` to exceed each (arm, objective)."""
    normals = np.zeros((len(constraints), *means.shape))
    for row, (arm, objective) in zip(normals, constraints):
        row[arm, objective], row[perturbed_arm, objective] = 1, -1

    def cost(x):
        return p @ ((x.reshape(means.shape) - means) ** 2 / (2 * variances)).sum(axis=1)

    return minimize_cost(cost, means.ravel(), normals.reshape(len(constraints), -1), 0)


def test_pareto_d_is_the_least_information_over_the_alternatives():
    game = bandit(FRONT, task="pareto", variances=VARIANCES[:3])
    assert game.n_scenarios == 3 * 2 + 10
    for x in range(game.n_scenarios):
        constraints = list(zip(*game.constraints.get_set(game.constraint_set_indices[x])))
        result = minimize_pareto_cost(FRONT, VARIANCES[:3], P, game.perturbed_arms[x], constraints)
        assert game.D(P)[x] == pytest.approx(result.fun, rel=1e-8)
        assert game.alternative(P, x).ravel() == pytest.approx(result.x, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_additions_include_the_minimum_cost_assignment(seed):
    random = np.random.default_rng(seed)
    variances, p = random.uniform(0.2, 5, 3), random.dirichlet(np.ones(4))
    front = 3 * np.eye(3) + random.random((3, 3)) if seed else 1 + np.eye(3)  # With ties.
    means = np.vstack([front, -random.random(3)])
    assignments = product(range(3), repeat=3)
    expected = min(
        minimize_pareto_cost(means, variances, p, 3, list(enumerate(assignment))).fun
        for assignment in assignments
    )
    game = bandit(means, task="pareto", variances=variances)
    assert game.D(p)[6:].min() == pytest.approx(expected, rel=1e-8)


OTHER_GAMES = {
    "pareto": lambda: bandit(FRONT, task="pareto", variances=VARIANCES[:3]),
    "matrix": lambda: matrix_game(ARMS),
}


@pytest.mark.parametrize("case", [*CASES, *OTHER_GAMES], ids=str)
def test_derivatives_match_differences(case):
    game = OTHER_GAMES[case]() if case in OTHER_GAMES else build_game(*case)
    random = np.random.default_rng(0)
    mu, dmu = random.dirichlet(np.ones(game.n_scenarios)), random.normal(size=game.n_scenarios)
    steps, dp = 1e-6 * np.eye(4), random.normal(size=4)
    J = np.array([game.D(P + h) - game.D(P - h) for h in steps]).T / 2e-6
    H = np.array([game.gradient(P + h, mu) - game.gradient(P - h, mu) for h in steps]) / 2e-6
    tolerances = {"rel": 1e-6, "abs": 1e-8}
    assert game.jacobian(P) == pytest.approx(J, **tolerances)
    assert game.hessian(P, mu) == pytest.approx(H, **tolerances)
    assert game.gradient(P, mu) == pytest.approx(mu @ J, **tolerances)
    dD, dg = game.derivative(P, mu, dp, dmu)
    assert dD == pytest.approx(J @ dp, **tolerances)
    assert dg == pytest.approx(H @ dp + dmu @ J, **tolerances)

    oracle, arms, scenarios, corners = game.create_oracle(), [3, 1], [2, 0], np.zeros((2, 3, 3))
    evaluate_scores_once(oracle, P, mu, dD, dg)
    compute_derivative_blocks_once(oracle, np.array(arms), np.array(scenarios), *corners)
    assert corners[0, :2, :2] == pytest.approx(H[np.ix_(arms, arms)], **tolerances)
    assert corners[1, :2, :2] == pytest.approx(J[np.ix_(scenarios, arms)], **tolerances)


@pytest.mark.parametrize("model", FAMILIES)
@pytest.mark.parametrize("weight", [0.5, 0.3, 1e-9, 1 - 1e-9])
def test_kl_keeps_its_relative_accuracy(model, weight):
    pairs = [(0.5, 0.5 + 1e-12), (0.3, 0.3001), (0.9, 0.1), (1e-12, 0.5), (1 - 1e-12, 1 - 3e-12)]
    if model != "exponential":
        pairs += [(1.0, 0.0), (0.0, 1e-9), (1.0, 1 - 1e-9), (5e-324, 0.5)]
    p = np.array([weight, 1 - weight])
    for means in pairs:
        game = bandit(means, model)
        expected = textbook.compute_jacobian(game, textbook.convert_to_mpf(p)).astype(float)
        assert game.jacobian(p) == pytest.approx(expected, rel=4e-15, abs=0)


@pytest.mark.parametrize("perturbation", [1e-3, 1e-7, 1e-11])
def test_a_tiny_gap_or_angle_keeps_its_relative_accuracy(perturbation):
    arms = np.array([[0.3, 0.7], [0.3 + perturbation, 0.7], [-0.6, -1.4 + perturbation]])
    game, p = linear_bandit(arms, [0.9, 0.1]), np.array([0.2, 0.5, 0.3])
    expected = (textbook.compute_jacobian(game, textbook.convert_to_mpf(p)) @ p).astype(float)
    assert game.D(p) == pytest.approx(expected, rel=2e-14, abs=0)
