"""Baseline methods for the game's value F*, each with exact derivatives."""

import numpy as np
from scipy import sparse
from scipy.optimize import brentq, linprog, minimize
from scipy.special import rel_entr

from dynamics.arrays import Array
from dynamics.games.bilinear import BilinearGame
from dynamics.games.game import Game
from dynamics.games.oracle import compute_derivative_blocks_once, evaluate_scores_once
from dynamics.models.linear.game import LinearGame


def solve_conic(game: LinearGame) -> float:
    """Return F* by cvxpy with Clarabel, with one Schur complement that bounds M⁻¹."""
    import cvxpy as cp

    arms, normals, d = game.unit_arms, game.unit_normals, len(game.unit_arms)
    size = np.linalg.norm(normals, axis=0).max()

    def flatten_outer_products(columns: Array) -> Array:
        return np.einsum("ji,ki->jki", columns, columns).reshape(d * d, -1)

    p, max_variance = cp.Variable(game.n_arms, nonneg=True), cp.Variable()
    inverse = cp.Variable((d, d), symmetric=True)
    M = cp.reshape(flatten_outer_products(arms) @ p, (d, d), order="C")
    constraints = [
        cp.sum(p) == 1,
        cp.bmat([[M, np.eye(d)], [np.eye(d), inverse]]) >> 0,
        flatten_outer_products(normals / size).T @ cp.vec(inverse, order="C") <= max_variance,
    ]
    return (
        0.5 / size**2 / cp.Problem(cp.Minimize(max_variance), constraints).solve(solver="CLARABEL")
    )


def solve_highs(game: BilinearGame) -> float:
    """Return the value of a matrix game by HiGHS, from a linear program in sparse storage."""
    n, m = game.payoff.shape
    return -linprog(
        np.r_[np.zeros(n), -1],
        A_ub=sparse.hstack([sparse.csr_array(-game.payoff.T), np.ones((m, 1))]),
        b_ub=np.zeros(m),
        A_eq=[np.r_[np.ones(n), 0]],
        b_eq=[1],
        bounds=[(0, None)] * n + [(None, None)],
    ).fun


def solve_nested_roots(means: Array) -> float:
    """Return F* for Bernoulli arms by the method of Garivier and Kaufmann (2016).

    Brent's method finds the common value of D. For each value, a warm-started Newton iteration
    finds the ratio of every arm's weight to that of the best arm.
    """
    best, others = means.max(), np.delete(means, means.argmax())
    ratios = np.zeros(len(others))

    def compute_kl(a: Array | float, b: Array) -> Array:
        return rel_entr(a, b) + rel_entr(1 - a, 1 - b)

    def compute_imbalance(common_cost: float) -> float:
        nonlocal ratios
        for _ in range(100):
            pooled = (best + ratios * others) / (1 + ratios)
            best_kl, other_kl = compute_kl(best, pooled), compute_kl(others, pooled)
            step = (common_cost - best_kl - ratios * other_kl) / other_kl
            ratios = np.maximum(ratios + step, 0)
            if (np.abs(step) <= 1e-7 * ratios).all():
                break
        pooled = (best + ratios * others) / (1 + ratios)
        return np.log((compute_kl(best, pooled) / compute_kl(others, pooled)).sum())

    max_cost = compute_kl(best, others).min()
    common_cost = brentq(compute_imbalance, 0.01 * max_cost, 0.9 * max_cost, xtol=1e-12 * max_cost)
    return common_cost / (1 + ratios.sum())


def solve_slsqp(game: Game) -> float:
    """Return F* by SLSQP, minimising Σw subject to D(w) ≥ 1 in the variables log w."""
    oracle, arms, scenarios = (
        game.create_oracle(),
        np.arange(game.n_arms),
        np.arange(game.n_scenarios),
    )
    mu, D, g = np.zeros(len(scenarios)), np.empty(len(scenarios)), np.empty(len(arms))
    H, J = np.empty((len(arms), len(arms))), np.empty((len(scenarios), len(arms)))
    scale = game.D(np.full(len(arms), 1 / len(arms))).min()

    def compute_slack(logs: Array) -> Array:
        evaluate_scores_once(oracle, np.exp(logs), mu, D, g)
        return np.log(D / scale)

    def compute_slack_jacobian(logs: Array) -> Array:
        compute_slack(logs)
        compute_derivative_blocks_once(oracle, arms, scenarios, H, J)
        return J * np.exp(logs) / D[:, None]

    def compute_log_total(logs: Array) -> tuple[float, Array]:
        weights = np.exp(logs)
        return np.log(weights.sum()), weights / weights.sum()

    result = minimize(
        compute_log_total,
        np.full(len(arms), -np.log(len(arms))),
        jac=True,
        constraints={"type": "ineq", "fun": compute_slack, "jac": compute_slack_jacobian},
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    return game.D(compute_log_total(result.x)[1]).min()
