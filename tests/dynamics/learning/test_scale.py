"""Large sets of items, the threshold of a linear design, and common random numbers."""

import numpy as np
import pytest

from dynamics import bandit, learn, linear_bandit
from dynamics.learning import model
from dynamics.learning.rules import fwsp
from dynamics.learning.stopping import create_peeling_threshold, create_threshold
from tests.dynamics.learning.simulations import run_simulation

RNG = np.random.default_rng(0)
TOP_K_GAMES = {
    "gaussian": lambda: bandit(np.arange(60) / 2, task="top-k", k=25),
    "tied": lambda: bandit(np.repeat([0.8, 0.2], 30), "bernoulli", task="top-k", k=30),
    "linear": lambda: linear_bandit(
        np.vander(np.linspace(-3, 3, 60), 3), [0, 9, 0], task="top-k", k=30
    ),
}


@pytest.mark.parametrize("name", TOP_K_GAMES)
def test_a_working_set_stops_in_the_same_round_as_all_pairs(name, monkeypatch):
    game = TOP_K_GAMES[name]()
    assert run_simulation(game, 60).learner.model.is_screened
    screened = learn(game, "uniform", 10**5, 1, delta=0.1, at=10**5)
    monkeypatch.setattr(model, "MIN_SCREENED_RATIO", np.inf)
    expected = learn(game, "uniform", 10**5, 1, delta=0.1, at=10**5)
    assert screened.never_stopped == 0 and np.array_equal(screened.counts, expected.counts)
    assert screened.log_posterior_error == pytest.approx(expected.log_posterior_error, abs=0.5)


@pytest.mark.parametrize("name", TOP_K_GAMES)
def test_algorithm_1_is_as_efficient_on_a_working_set(name, monkeypatch):
    screened = learn(TOP_K_GAMES[name](), "fwsp", 10_000, 1, at=10_000)
    monkeypatch.setattr(model, "MIN_SCREENED_RATIO", np.inf)
    expected = learn(TOP_K_GAMES[name](), "fwsp", 10_000, 1, at=10_000)
    assert screened.error_rate == 0 and screened.efficiency > 0.8 * expected.efficiency


def test_the_hash_table_of_plays_reaches_the_optimal_allocation(monkeypatch):
    monkeypatch.setattr(fwsp, "MAX_DENSE_ITEMS", 0)
    expected = np.array([2**0.5, 1, 1]) / (2 + 2**0.5)
    assert learn(bandit([1, 0, 0]), "fwsp", 20_000, 1).allocation == pytest.approx(
        expected, abs=0.03
    )


def test_algorithm_1_takes_more_than_ten_thousand_targets():
    game = linear_bandit(
        np.eye(3), [500, 100, 0], targets=np.r_[[[2, 0, 0]], RNG.random((12_000, 3))]
    )
    assert learn(game, "fwsp", 50, 1, at=50).error_rate == 0


@pytest.mark.parametrize(
    "task", [{}, {"task": "top-k", "k": 3}, {"task": "threshold", "threshold": 2.5}]
)
def test_independent_features_have_the_threshold_of_independent_arms(task):
    arms, means = RNG.normal(size=(10, 10)), np.arange(10.0)
    games = bandit(means, **task), linear_bandit(arms, np.linalg.solve(arms, means), **task)
    expected, actual = (learn(game, "uniform", 10**4, 4, delta=0.01, workers=1) for game in games)
    assert np.array_equal(actual.stopping_times, expected.stopping_times)


def test_a_comparison_counts_every_arm_of_its_blocks():
    arms = np.r_[np.eye(20), [np.eye(20)[0] + np.eye(20)[1]]]
    game = linear_bandit(arms, np.arange(20.0))
    threshold = create_threshold(game.create_bandit_model(), 0.01, "proved")
    assert threshold.base == create_peeling_threshold(0.01, 20, 6, side_count=2).base


def test_each_arm_gives_the_same_rewards_under_every_rule():
    def pull_in_blocks(view):
        return int(view.counts[1] < 3000)

    game = bandit([1, 0])
    sums = [run_simulation(game, 6000, rule).posterior.sums for rule in ("uniform", pull_in_blocks)]
    assert np.array_equal(*sums)


def test_a_rule_knows_delta_and_the_budget_and_stops_by_itself():
    def stop_at_half(view):
        return view.stop([1]) if view.t == view.rounds * view.delta else 0

    study = learn(bandit([100, 0]), stop_at_half, 40, 1, delta=0.5, stopping="rule")
    assert study.stopping_times.tolist() == [20] and study.wrong_stops == 1
