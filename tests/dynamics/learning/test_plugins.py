import numpy as np
import pytest

from dynamics import ProblemError, bandit, learn, load

ARMS = np.array([[1.0, 0], [0, 1], [-2, 0]])


class Ridge:
    """The posterior of θ under the prior N(centre, I/strength)."""

    def __init__(self, centre=(0, 0), strength=1.0):
        self.information, self.moment = strength * np.eye(2), strength * np.array(centre, float)

    def update(self, arm, reward):
        self.information += np.outer(ARMS[arm], ARMS[arm])
        self.moment += reward * ARMS[arm]

    def sample(self, rng, size):
        root = np.linalg.cholesky(covariance := np.linalg.inv(self.information))
        return covariance @ self.moment + rng.standard_normal((size, 2)) @ root.T


class RoundRobin:
    pulls = 0

    def __call__(self, view):
        self.pulls += 1
        return (self.pulls - 1) % view.n_arms


@pytest.mark.parametrize("rule", [RoundRobin, RoundRobin(), lambda view: view.counts.argmin()])
def test_a_python_rule_starts_with_new_state_and_matches_the_compiled_rule(rule):
    actual, expected = (learn(load("three-arm"), r, 400, 5, delta=0.1) for r in (rule, "uniform"))
    assert np.array_equal(actual.counts, expected.counts)
    assert np.array_equal(actual.log_posterior_errors, expected.log_posterior_errors)


def test_a_python_rule_can_draw_samples_and_challengers():
    def top_two(view):
        assert view.answer == [view.means.argmax()] != [view.challenger().argmax()]
        return (view.sample() if view.rng.random() < 0.5 else view.challenger()).argmax()

    study = learn(load("three-arm"), top_two, 2000, 2)
    assert study.algorithm == "top_two"
    assert study.allocation == pytest.approx([0.5, 0.5, 0], abs=0.04)


def test_a_python_posterior_drives_the_built_in_rules():
    strong_prior = Ridge(centre=(0, 1), strength=1e6)
    assert learn(load("three-arm"), "thompson", 300, 2, posterior=strong_prior).allocation[1] > 0.99
    assert np.array_equal(strong_prior.moment, [0, 1e6])
    study = learn(load("three-arm"), "fwsp", 1000, 2, posterior=Ridge)
    assert study.allocation == pytest.approx([0, 2 / 3, 1 / 3], abs=0.01)
    assert 1500 < study.borrowed < 2 * 997
    assert "built-in posterior" in study.summary()


def test_a_python_posterior_sees_every_reward():
    class Counting(Ridge):
        def sample(self, rng, size):
            seen.append(self.information[1, 1] - 1)
            return np.tile([0.0, 1.0], (size, 1))

    seen = []
    learn(load("three-arm"), "thompson", 2000, 1, posterior=Counting)
    assert seen == list(range(1, 1998))


@pytest.mark.parametrize("arm", [-1, 3, 1.0, None, True])
def test_a_rule_must_return_an_arm(arm):
    with pytest.raises(ProblemError, match="from 0 to 2"):
        learn(load("three-arm"), lambda view: arm, 10, 1)


def test_faulty_posteriors_are_named():
    with pytest.raises(ProblemError, match=r"shape \(64, 2\), not \(64, 3\)"):
        learn(bandit([1, 0, 0]), "fwsp", 10, 1, posterior=Ridge)
    with pytest.raises(ProblemError, match="between 0 and 1"):
        learn(bandit([1, 0], "bernoulli"), "fwsp", 10, 1, posterior=Ridge)
    with pytest.raises(ProblemError, match="never draws"):
        learn(load("three-arm"), "lingape", 10, 1, posterior=Ridge)
