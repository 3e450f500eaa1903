import numpy as np
import pytest
from scipy import special

from dynamics import bandit, learn, linear_bandit, load
from dynamics.learning import assembly, comparison_table
from dynamics.learning.stopping import MAX_ROUNDS, StoppingThreshold, create_threshold
from tests.dynamics.learning.simulations import fit_least_squares, run_simulation

# With gaps this small, half of any early stops are wrong.
NEAR_TIES = {
    "gaussian": lambda: bandit([1e-3, 0, 0]),
    "linear": lambda: linear_bandit([[1, 0], [0, 1], [0.7, 0.7]], [1e-3, 0]),
    "bernoulli": lambda: bandit([0.501, 0.5], "bernoulli"),
    "poisson": lambda: bandit([1.001, 1.002, 1], "poisson", task="top-k", k=2),
    "exponential": lambda: bandit([1.001], "exponential", task="threshold", threshold=1),
}


@pytest.mark.parametrize("name", NEAR_TIES)
def test_the_default_threshold_keeps_its_error_rate(name):
    study = learn(NEAR_TIES[name](), "fwsp", 1000, 200, delta=0.1, at=1000)
    assert study.wrong_stops <= 0.1 * 200


def test_the_same_count_catches_a_threshold_that_ignores_repeated_testing(monkeypatch):
    monkeypatch.setattr(assembly, "create_threshold", lambda *_: StoppingThreshold(base=np.log(10)))
    study = learn(NEAR_TIES["exponential"](), "fwsp", 1000, 200, delta=0.1, at=1000)
    assert study.wrong_stops > 0.1 * 200


@pytest.mark.parametrize("delta", [0.5, 1e-3, 1e-100])
def test_the_unstructured_threshold_meets_the_bound_of_its_proof(delta):
    threshold = create_threshold(
        bandit([3, 2, 1, 0], task="top-k", k=2).create_bandit_model(), delta, "proved"
    ).base
    ratios = 1 + 0.5 ** np.arange(1, 12)
    c = threshold / ratios - 2 * np.log(np.ceil(np.log(MAX_ROUNDS) / np.log(ratios)))
    assert np.min(4 * special.gammaincc(2, c[c > 0])) == pytest.approx(delta, rel=1e-6)


def compute_linear_statistic(game, rounds):
    posterior_state = run_simulation(game, rounds).posterior
    theta, covariance = fit_least_squares(game, posterior_state)
    best = (game.arms @ theta).argmax()
    normals = np.delete(game.arms[best] - game.arms, best, axis=0)
    ratio = np.min((normals @ theta) ** 2 / np.sum(normals @ covariance * normals, axis=1)) / 2
    ridge, first = 2 / (2 * np.log(100) + 20), game.arms.T @ game.arms
    volume = np.linalg.slogdet((1 + 1 / ridge) * np.linalg.inv(covariance @ first))[1]
    return ratio, (1 + ridge) * (np.log(100) + volume / 2)


def compute_bernoulli_statistic(game, rounds):
    posterior_state = run_simulation(game, rounds).posterior
    means, pooled = (
        posterior_state.sums / posterior_state.counts,
        posterior_state.sums.sum() / rounds,
    )
    ratio = posterior_state.counts @ (
        special.rel_entr(means, pooled) + special.rel_entr(1 - means, 1 - pooled)
    )
    return ratio, np.log((np.log(rounds) + 1) / 0.01)


@pytest.mark.parametrize(
    ("game", "compute_statistic", "stopping"),
    [
        (linear_bandit([[1, 0], [0, 1], [-2, 0]], [1, 0]), compute_linear_statistic, "proved"),
        (bandit([0.3, 0.7], "bernoulli"), compute_bernoulli_statistic, "heuristic"),
    ],
)
def test_a_run_stops_in_the_first_round_that_crosses_the_threshold(
    game, compute_statistic, stopping
):
    stop = int(learn(game, "uniform", 10**4, 1, delta=0.01, stopping=stopping).mean_stopping_time)
    crossed = [np.greater(*compute_statistic(game, t)) for t in range(game.n_arms, stop + 1)]
    assert crossed == [False] * (len(crossed) - 1) + [True]


def test_stopping_times_approach_the_lower_bound_as_delta_vanishes():
    study = learn(load("three-arm"), "fwsp", 10**5, 50, delta=1e-300)
    assert 1 < study.mean_stopping_time / (4.5 * 300 * np.log(10)) < 1.05


def test_runs_that_never_stopped_are_reported_as_such():
    study = learn(load("three-arm"), "oracle", 60, 40, delta=0.01)
    assert 0 < study.never_stopped == np.isinf(study.stopping_times).sum() < 40
    assert study.mean_stopping_time == np.minimum(study.stopping_times, 60).mean()
    assert study.curve("stopped").mean[-1] == pytest.approx(1 - study.never_stopped / 40)
    assert "at least" in study.summary()
    assert f"{study.never_stopped} of 40 runs never stopped" in study.summary()
    assert r"\geq" in comparison_table(study).latex()
    assert learn(load("three-arm"), "oracle", 60, 2).mean_stopping_time is None
