"""The error of the conditioned draw where the posterior or the set of scenarios is approximated."""

import numpy as np
import pytest
from scipy import special, stats

from dynamics import bandit, linear_bandit
from dynamics.learning.answers import update_answer
from dynamics.learning.posteriors.conditioning import sample_alternative
from tests.dynamics.learning.simulations import run_simulation

PLAIN_SAMPLE_COUNT = 200_000


def sample_logistic_posterior(game, posterior, rng):
    """Return logits from the exact posterior, discretised on a grid of θ."""
    axis = np.linspace(-5, 5, 1001)
    logits = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2) @ FEATURES.T
    pseudo_count = 2 / game.n_arms
    log_density = logits @ (posterior.sums + pseudo_count)
    log_density -= np.logaddexp(0, logits) @ (posterior.counts + 2 * pseudo_count)
    return rng.choice(logits, PLAIN_SAMPLE_COUNT, p=special.softmax(log_density))


def sample_student_posterior(game, posterior, rng):
    means, variances = posterior.estimate.reshape(2, -1)
    degrees = posterior.counts - 1
    noise = rng.standard_t(degrees, (PLAIN_SAMPLE_COUNT, game.n_arms))
    return means + noise * np.sqrt(variances / degrees)


def sample_gaussian_posterior(game, posterior, rng):
    shape = PLAIN_SAMPLE_COUNT, game.n_arms
    return rng.normal(posterior.sums / posterior.counts, posterior.counts**-0.5, shape)


FEATURES = np.array([[1, 0], [0, 1], [0.3, 0.3]])
CASES = {
    "logistic": (
        lambda: linear_bandit(FEATURES, [0.6, -0.3], model="logistic"),
        sample_logistic_posterior,
        1,
        75,
    ),
    "unknown variances": (
        lambda: bandit([1, 0.2, 0], variances=[1, 0.5, 2], known_variances=False),
        sample_student_posterior,
        1,
        120,
    ),
    "large top-k": (
        lambda: bandit(np.repeat([1.0, 0.0], 26), task="top-k", k=26),
        sample_gaussian_posterior,
        26,
        52 * 72,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_approximate_draw_is_close_to_plain_rejection(name):
    build_game, sample_posterior, k, rounds = CASES[name]
    game = build_game()
    posterior = run_simulation(game, rounds).posterior
    samples = np.empty((4000, game.n_arms))
    for row in samples:
        update_answer(posterior.leader, posterior.estimate)
        sample_alternative(posterior)
        row[:] = posterior.alternative[: game.n_arms]
    plain = sample_posterior(game, posterior, np.random.default_rng(0))
    order = np.argsort(-posterior.estimate[: game.n_arms])
    is_alternative = plain[:, order[:k]].min(axis=1) < plain[:, order[k:]].max(axis=1)
    distance = stats.ks_2samp(samples, plain[is_alternative], method="asymp").statistic.max()
    unconditioned = stats.ks_2samp(plain[:4000], plain[is_alternative], method="asymp").statistic
    assert is_alternative.sum() > 1000
    assert distance < 0.05 < unconditioned.max()
