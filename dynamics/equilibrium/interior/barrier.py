"""A primal barrier method, for when a jump in the Hessian stalls the primal-dual steps.

For a concave, homogeneous and positive D, it minimises Σw subject to D(w) ≥ 1. Its line search
compares values of a convex function, so it needs no continuous Hessian.
"""

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import SolverAdapter
from dynamics.games.oracle import compute_derivative_blocks_once

FINAL_GAP, BARRIER_REDUCTION = 1e-8, 5.0
MAX_NEWTON_STEPS, MIN_STEP_LENGTH = 300, 1e-9
# The barrier is reduced when the squared Newton decrement is below this fraction of it.
MAX_DECREMENT = 0.01


def follow_central_path(adapter: SolverAdapter, p: Array) -> Array:
    """Return a positive point near the equilibrium, (p, μ) in one vector, starting from `p` > 0."""
    arms, scenarios = np.arange(len(p)), np.arange(adapter.game.n_scenarios)
    H, J = np.empty((len(p), len(p))), np.empty((len(scenarios), len(p)))
    mu, size = np.ones(len(scenarios)), len(arms) + len(scenarios)
    D = adapter.evaluate_scores(p, mu)[0]
    level, barrier = D.min() / 2, 1 / size
    weights, slack = p, D / level - 1
    for _ in range(MAX_NEWTON_STEPS):
        mu = barrier / slack
        g = adapter.evaluate_scores(weights, mu / level)[1]
        compute_derivative_blocks_once(adapter.oracle, arms, scenarios, H, J)
        # The step is relative to each weight.
        gradient, rows = weights * (1 - g) - barrier, J * weights / (level * slack[:, None])
        hessian = barrier * (rows.T @ rows + np.eye(len(p))) - H * np.outer(weights, weights)
        step = np.linalg.lstsq(hessian, -gradient, rcond=0.0)[0]
        decrement, length = -gradient @ step, 1 / max(1.0, -2 * step.min())
        while length > MIN_STEP_LENGTH:
            trial = weights * (1 + length * step)
            trial_slack = adapter.evaluate_scores(trial, mu)[0] / level - 1
            if trial_slack.min() > 0:
                logs = np.log(trial_slack / slack).sum() + np.log1p(length * step).sum()
                if length * (weights @ step + decrement / 10) <= barrier * logs:
                    weights, slack = trial, trial_slack
                    break
            length /= 2
        if decrement < MAX_DECREMENT * barrier or length <= MIN_STEP_LENGTH:
            if size * barrier < FINAL_GAP * weights.sum():
                break
            barrier /= BARRIER_REDUCTION
    mu = barrier / slack
    return np.concatenate([weights / weights.sum(), mu / mu.sum()])
