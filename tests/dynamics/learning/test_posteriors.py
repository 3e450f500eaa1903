"""Posteriors and conditioned draws, against least squares, plain rejection and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

from dynamics import bandit, learn, linear_bandit, load
from dynamics.learning.answers import update_answer
from dynamics.learning.posteriors.conditioning import sample_alternative
from tests.dynamics.learning.simulations import (
    create_family_posterior,
    fit_least_squares,
    get_features,
    run_simulation,
)

FAN = [[1, 0, 0], [0.6, 0.5, 0], [0.6, 0.4, 0.2], [0.5, 0.4, -0.3], [0, 0, 1]]
VARIANCES = [1, 2, 0.5, 1, 3]
GAUSSIAN_GAMES = {
    "linear": lambda: linear_bandit(FAN, [1, 0, 0], variances=VARIANCES),
    "linear top-2": lambda: linear_bandit(FAN, [1, 1.4, 0], task="top-k", k=2),
    "linear threshold": lambda: linear_bandit(FAN, [0.8, 0, 0], task="threshold", threshold=0.25),
    "best arm": lambda: bandit([0.7, 0, 0, 0.1, 0], variances=VARIANCES),
    "top-2": lambda: bandit([0.8, 0.8, 0, 0.1, 0], task="top-k", k=2, variances=VARIANCES),
    "threshold": lambda: bandit([0.5, 0.4, -0.4, -0.5], task="threshold", threshold=0),
}


def sample_alternatives(posterior_state, count):
    update_answer(posterior_state.leader, posterior_state.estimate)
    samples = [
        (sample_alternative(posterior_state), *posterior_state.alternative) for _ in range(count)
    ]
    return np.array(samples)[:, 0].astype(int), np.array(samples)[:, 1:]


def find_containing_scenarios(posterior_state, means):
    """Return, for each row of `means`, which of the leader's scenarios contain it."""
    values = np.column_stack([means, np.full(len(means), posterior_state.estimate[-1])])
    return values[:, posterior_state.leader.low] > values[:, posterior_state.leader.high]


def compute_scenario_error(scenarios, is_contained):
    """Return the total variation from a uniform choice among the scenarios of plain draws."""
    expected = (is_contained / is_contained.sum(axis=1, keepdims=True)).mean(axis=0)
    return (
        np.abs(np.bincount(scenarios, minlength=len(expected)) / len(scenarios) - expected).sum()
        / 2
    )


@pytest.mark.parametrize("rounds", [10, 150])
@pytest.mark.parametrize("name", GAUSSIAN_GAMES)
def test_the_conditioned_draw_matches_plain_rejection(name, rounds):
    game = GAUSSIAN_GAMES[name]()
    posterior_state = run_simulation(game, rounds).posterior
    scenarios, actual = sample_alternatives(posterior_state, 10_000)
    thetas = np.random.default_rng(0).multivariate_normal(
        *fit_least_squares(game, posterior_state), 400_000
    )
    means = thetas @ get_features(game).T
    is_contained = find_containing_scenarios(posterior_state, means)
    is_in_alt = is_contained.any(axis=1)
    assert is_in_alt.sum() > 2000
    assert find_containing_scenarios(posterior_state, actual[:, :-1])[
        np.arange(len(actual)), scenarios
    ].all()
    assert compute_scenario_error(scenarios, is_contained[is_in_alt]) < 0.025
    for direction in np.random.default_rng(1).normal(size=(3, game.n_arms)):
        assert (
            stats.ks_2samp(actual[:, :-1] @ direction, means[is_in_alt][:20_000] @ direction).pvalue
            > 1e-4
        )


def test_far_in_the_tail_scenarios_are_drawn_by_their_exact_probabilities():
    posterior_state = run_simulation(
        bandit([1, 0, 0, 0], task="threshold", threshold=0.5), 4
    ).posterior
    z = np.array([200, 200.004, 200.01, 201])
    posterior_state.estimate[:4] = posterior_state.model_state.centres[:4] = 0.5 + z
    scenarios, _ = sample_alternatives(posterior_state, 10_000)
    exact = special.softmax(special.log_ndtr(-z))
    assert np.bincount(scenarios, minlength=4) / 10_000 == pytest.approx(exact, abs=0.02)


def test_a_conditioned_draw_uses_no_more_random_numbers_as_the_rounds_grow():
    draw_counts = []
    for rounds in (100, 200_000):
        posterior_state = run_simulation(load("three-arm"), rounds).posterior
        before = posterior_state.rng.counter
        _, samples = sample_alternatives(posterior_state, 2000)
        assert (samples[:, 0] < samples[:, 1:3].max(axis=1)).all()
        draw_counts.append((posterior_state.rng.counter - before) / 2000)
    assert posterior_state.z.min() > 200
    assert draw_counts[1] <= draw_counts[0] < 10


def test_the_linear_posterior_does_not_drift():
    rng = np.random.default_rng(2)
    arms = rng.normal(size=(8, 3)) @ rng.normal(size=(3, 4)) * [1e-3, 1, 1, 1e3]
    game = linear_bandit(arms, [1e3, 1, 1, 1e-3], variances=np.geomspace(0.01, 100, 8))
    posterior_state = run_simulation(game, 500_000, "fwsp").posterior
    span = np.linalg.svd(arms / np.abs(arms).max(axis=0))[0][:, :3]
    covariance = (
        span @ np.linalg.inv(span.T * (posterior_state.counts / game.variances) @ span) @ span.T
    )
    whitened = posterior_state.model_state.whitened[:, :8]
    assert np.allclose(whitened.T @ whitened, covariance, rtol=0, atol=1e-9 * covariance.max())
    assert np.allclose(
        posterior_state.estimate[:8],
        covariance @ (posterior_state.sums / game.variances),
        atol=1e-8,
    )


@pytest.mark.parametrize("rounds", [20, 2000, 4000, 200_000])
def test_the_posterior_error_of_one_scenario_is_a_normal_tail(rounds):
    game = bandit([1, 0])
    posterior_state = run_simulation(game, rounds).posterior
    z = -np.diff(posterior_state.sums / posterior_state.counts)[0] / np.sqrt(4 / rounds)
    study = learn(game, "uniform", rounds, 1)
    assert study.log_posterior_error == pytest.approx(special.log_ndtr(-z), rel=1e-12)


def test_the_posterior_error_is_calibrated_where_scenarios_overlap():
    game, actual, reference = GAUSSIAN_GAMES["linear"](), [], []
    for seed in range(40):
        posterior = fit_least_squares(game, run_simulation(game, 150, seed=seed).posterior)
        thetas = np.random.default_rng(seed).multivariate_normal(*posterior, 20_000)
        reference.append(np.mean((thetas @ game.arms.T).argmax(axis=1) != 0))
        actual.append(np.exp(learn(game, "uniform", 150, 1, seed).log_posterior_error))
    assert np.sum(actual) == pytest.approx(np.sum(reference), rel=0.04)


FAMILY_MEANS = {
    "bernoulli": [0.5, 0.3, 0.2, 0.25],
    "poisson": [1.5, 0.9, 0.7, 0.8],
    "exponential": [2, 1.2, 1, 1.1],
}


@pytest.mark.parametrize(("rounds", "error"), [(12, 0.09), (60, 0.04), (200, 0.04)])
@pytest.mark.parametrize("family", FAMILY_MEANS)
def test_other_families_draw_nearly_as_plain_rejection_does(family, rounds, error):
    posterior_state = run_simulation(bandit(FAMILY_MEANS[family], family), rounds, seed=2).posterior
    scenarios, actual = sample_alternatives(posterior_state, 20_000)
    posterior = create_family_posterior(family, posterior_state.counts, posterior_state.sums)
    means = posterior.rvs((500_000, 4), random_state=np.random.default_rng(0))
    is_contained = find_containing_scenarios(posterior_state, means)
    is_in_alt = is_contained.any(axis=1)
    assert compute_scenario_error(scenarios, is_contained[is_in_alt]) < 0.015
    assert stats.ks_2samp(actual[:, :-1], means[is_in_alt], method="asymp").statistic.max() < error


@pytest.mark.parametrize("task", [{}, {"task": "threshold", "threshold": 0.9}])
@pytest.mark.parametrize("family", FAMILY_MEANS)
def test_alternatives_of_other_families_are_instances_of_their_scenario(family, task):
    game = bandit([1, 1e-3], family, **task)
    posterior_state = run_simulation(game, 8).posterior
    scenarios, samples = sample_alternatives(posterior_state, 3000)
    assert game.family.is_valid_mean(samples[:, :-1]).all()
    assert find_containing_scenarios(posterior_state, samples[:, :-1])[
        np.arange(len(samples)), scenarios
    ].all()


@pytest.mark.parametrize(("rounds", "error"), [(20, 0.05), (400, 0.005), (4000, 0.005)])
@pytest.mark.parametrize("family", FAMILY_MEANS)
def test_saddlepoint_probabilities_match_quadrature(family, rounds, error):
    game = bandit(FAMILY_MEANS[family][::2], family)
    posterior_state = run_simulation(game, rounds).posterior
    first, second = (
        create_family_posterior(family, *arm)
        for arm in zip(posterior_state.counts, posterior_state.sums)
    )
    grid, step = np.linspace(0, 1 if family == "bernoulli" else 12, 20_001, retstep=True)
    exact = special.logsumexp(first.logcdf(grid[1:]) + second.logpdf(grid[1:])) + np.log(step)
    assert learn(game, "uniform", rounds, 1).log_posterior_error == pytest.approx(exact, abs=error)
