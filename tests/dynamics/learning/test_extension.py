"""A task and a reward family that are added as documented reach `solve` and `learn`."""

import numpy as np
import pytest
from scipy import stats

from dynamics import ProblemError, bandit, iterate, learn, linear_bandit, solve
from dynamics._jit import compiled
from dynamics.games.families import FAMILIES, Family
from dynamics.games.families.family import compute_log_excess
from dynamics.games.tasks import TASKS, ComparisonSet, Task
from dynamics.learning import LEARNERS
from dynamics.learning.stopping import MAX_ROUNDS, create_threshold
from dynamics.rng import RngState, sample_gamma


@compiled
def compute_divergence(mean: float, other: float, weight: float, other_weight: float) -> float:
    mixture = weight * mean + other_weight * other
    return 2 * compute_log_excess(other_weight * (mean - other) / mixture, mean / mixture)


@compiled
def compute_variance(mean: float) -> float:
    return mean * mean / 2


@compiled
def sample_posterior(rng: RngState, centre: float, weight: float) -> float:
    return 2 * centre * weight / sample_gamma(rng, 2 * weight + 1)


ERLANG = Family(
    name="erlang",
    divergence=compute_divergence,
    variance=compute_variance,
    build_divergence_expression=lambda mean, other, log: 2 * (mean / other - 1 - log(mean / other)),
    is_valid_mean=lambda means: means > 0,
    range_description="positive",
    sample_rewards=lambda rng, means, variances, shape: rng.gamma(2, means / 2, shape),
    sample_posterior=sample_posterior,
)


def build_ranking_comparisons(items):
    order = np.argsort(-items.means, kind="stable")
    return ComparisonSet(items=items, answer=order, first=order[:-1], second=order[1:])


@pytest.fixture(autouse=True)
def _register_extensions(monkeypatch):
    monkeypatch.setitem(FAMILIES, "erlang", ERLANG)
    monkeypatch.setitem(TASKS, "ranking", Task(build_ranking_comparisons))


def test_an_added_family_reaches_solve_and_learn():
    means = np.array([2, 0.5])
    game = bandit(means, "erlang", task="threshold", threshold=1)
    times = 1 / (2 * (means - 1 - np.log(means)))
    assert solve(game).value == pytest.approx(1 / times.sum())
    for name in ("fwsp", "track-and-stop"):
        study = learn(game, name, 20_000, 2, workers=1)
        assert study.allocation == pytest.approx(times / times.sum(), abs=0.02)
        assert study.exponent == pytest.approx(1 / times.sum(), rel=0.1)


@pytest.mark.parametrize("is_linear", [False, True])
def test_an_added_task_reaches_solve_and_every_learner(is_linear):
    means = [0, 2, 1]
    game = (
        linear_bandit(np.eye(3), means, task="ranking")
        if is_linear
        else bandit(means, task="ranking")
    )
    expected = np.array([1, 1, 2**0.5]) / (2 + 2**0.5)
    assert solve(game).p == pytest.approx(expected, abs=1e-6)
    assert learn(game, "fwsp", 30_000, 2).allocation == pytest.approx(expected, abs=0.03)
    for name in [name for name, rule in LEARNERS.items() if not rule.tasks]:
        study = learn(game, name, 5000, 2, delta=0.01, workers=1)
        assert study.never_stopped == study.wrong_stops == 0, name


def test_the_error_rate_of_an_added_task_is_the_probability_of_another_ranking():
    study = learn(bandit([2, 1, 0], task="ranking"), "uniform", 3, 1000, workers=1)
    expected = 1 - stats.multivariate_normal(cov=[[2, -1], [-1, 2]]).cdf([1, 1])
    _, low, high = study.final("error_rate", 0.999)
    assert low < expected < high


def test_tied_estimates_have_an_answer_and_the_error_rate_holds():
    game = bandit([0.5, 0.501, 0.499], "bernoulli", task="beat-control", control=1)
    study = learn(game, "fwsp", 100, 20, delta=0.1, at=100, workers=1)
    assert study.wrong_stops == 0 and study.error_rate > 0.4


@pytest.mark.parametrize("arm_count", [2, 5, 300])
def test_the_threshold_of_a_general_task_meets_the_bound_of_its_proof(arm_count):
    model = bandit(np.arange(arm_count), task="ranking").create_bandit_model()
    ratios = 1 + 0.5 ** np.arange(1, 12)
    block_counts = 2 * np.ceil(np.log(MAX_ROUNDS) / np.log(ratios))
    c = create_threshold(model, 0.01, "proved").base / ratios - arm_count * np.log(block_counts)
    assert 0.005 < stats.gamma.sf(c, arm_count).min() <= 0.01 * (1 + 1e-9)


def test_a_task_whose_scenario_count_varies_is_refused(monkeypatch):
    def build_varying_comparisons(items):
        order = np.argsort(-items.means)
        first, second = ([0, 1], [1, 2]) if order[0] == 0 else ([0, 1, 0], [1, 2, 2])
        return ComparisonSet(items=items, answer=order, first=order[first], second=order[second])

    monkeypatch.setitem(TASKS, "varying", Task(build_varying_comparisons))
    with pytest.raises(ProblemError, match="same number of scenarios"):
        learn(bandit([0.02, 0.01, 0], task="varying"), "fwsp", 100, 4, workers=1)


def test_a_task_that_leaves_an_arm_out_gives_it_no_weight(monkeypatch):
    def build_pair_comparison(items):
        order = np.argsort(-items.means[:2])
        return ComparisonSet(items=items, answer=order[:1], first=order[:1], second=order[1:])

    monkeypatch.setitem(TASKS, "first-pair", Task(build_pair_comparison))
    game = bandit([1, 0, 5], task="first-pair")
    assert solve(game).p == pytest.approx([0.5, 0.5, 0], abs=1e-6)
    assert learn(game, "fwsp", 5000, 1).allocation == pytest.approx([0.5, 0.5, 0], abs=0.01)
    assert iterate(game, 5000).p[-1] == pytest.approx([0.5, 0.5, 0], abs=0.01)
