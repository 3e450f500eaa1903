"""Helpers that run part of a replication and compute its posterior independently."""

import numpy as np

from dynamics.learning.replication import ExperimentConfig, Simulation
from dynamics.learning.rules import LEARNERS


def run_simulation(game, rounds, algorithm="uniform", seed=0):
    options = {} if callable(algorithm) else LEARNERS[algorithm].options
    config = ExperimentConfig(
        game.create_bandit_model(),
        algorithm,
        options,
        None,
        np.array([10**9]),
        seed,
        None,
        "proved",
    )
    simulation = Simulation(config, 0)
    simulation.run_until(rounds)
    return simulation


def get_features(game):
    return getattr(game, "arms", np.eye(game.n_arms))


def fit_least_squares(game, posterior_state):
    """Return the mean and covariance of θ under a flat prior."""
    arms = get_features(game)
    covariance = np.linalg.pinv(arms.T * (posterior_state.counts / game.variances) @ arms)
    return covariance @ arms.T @ (posterior_state.sums / game.variances), covariance


def create_family_posterior(family, counts, sums):
    """Return the means' posterior, as a frozen scipy distribution."""
    from scipy import stats

    return {
        "bernoulli": lambda: stats.beta(sums + 1, counts - sums + 1),
        "poisson": lambda: stats.gamma(sums + 1, scale=1 / counts),
        "exponential": lambda: stats.invgamma(counts + 1, scale=sums),
    }[family]()
