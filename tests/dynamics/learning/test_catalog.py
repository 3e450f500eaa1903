"""Learning on games whose scenarios are not comparisons of two means."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

from dynamics import ProblemError, bandit, half_space_game, learn, linear_bandit, load
from dynamics.learning import assembly
from dynamics.learning.answers import update_answer
from dynamics.learning.posteriors.conditioning import sample_alternative
from dynamics.learning.stopping import StoppingThreshold
from tests.dynamics.learning.simulations import run_simulation

REFERENCES = Path(__file__).parents[2] / "reference" / "alternatives"
FEATURES = [[1, 0], [0, 1], [0.6, 0.6]]
EASY_GAMES = {
    "pareto": lambda: bandit(
        [[3, 0, 1], [0, 3, 2], [2, 2, 0], [-1, 1, 0]], task="pareto", variances=[1, 2, 0.5]
    ),
    "epsilon": lambda: bandit([0.8, 0.7, 0.2], "bernoulli", task="epsilon-best-arm", epsilon=0.3),
    "linear epsilon": lambda: linear_bandit(FEATURES, [2, 0], task="epsilon-best-arm", epsilon=0.5),
    "exponential epsilon": lambda: bandit(
        [3, 1], "exponential", task="epsilon-best-arm", epsilon=1
    ),
    "half-spaces": lambda: half_space_game([[1, -1], [0, 1]], [0.5, -1], means=[2, 0]),
    "boundary": lambda: bandit([0, 1, 2], structure=["abs(m1 - m2) <= 1", "abs(m2 - m3) <= 1"]),
    "monotone": lambda: bandit(
        [1, 2, 6], "poisson", task="threshold", threshold=4, structure=["m1 <= m2 <= m3"]
    ),
    "rates": lambda: bandit([4, 1, 0.5], "exponential", structure=["m2 >= m3"]),
    "certain": lambda: bandit([1, 0, 0], "bernoulli", structure=["m2 >= m3"]),
    "outputs": lambda: bandit(
        [[1, 0], [0, 2]], answers=["m1_1 + m1_2 > m2_2", "m1_1 + m1_2 < m2_2"]
    ),
    "logistic": lambda: linear_bandit(FEATURES, [2, -1], model="logistic"),
    "separable": lambda: linear_bandit(FEATURES[:2], [30, -30], model="logistic"),
    "saturated": lambda: linear_bandit([[1], [3], [4]], [3], model="logistic"),
    "costs": lambda: bandit([2, 1, 0], costs=[1, 4, 0.25]),
    "variances": lambda: bandit([2, 1, 0], variances=[1, 0.3, 2], known_variances=False),
    "variances epsilon": lambda: bandit(
        [2, 1.8, 0], known_variances=False, task="epsilon-best-arm", epsilon=1
    ),
    "variances threshold": lambda: bandit(
        [2, 0], known_variances=False, task="threshold", threshold=1
    ),
}


def follow_gradient(view):
    return view.counts.argmin() if view.counts.min() ** 2 < view.t else view.gradient().argmax()


@pytest.mark.parametrize("name", EASY_GAMES)
def test_every_general_rule_stops_with_a_correct_answer(name):
    game = EASY_GAMES[name]()
    for rule in ("fwsp", "fws", "track-and-stop", "oracle", "uniform", follow_gradient):
        study = learn(game, rule, 20_000, 1, delta=0.01, at=100, workers=1)
        assert study.never_stopped == study.wrong_stops == 0, rule
        assert np.isfinite(study.efficiencies).all() and study.efficiencies.max() < 1 + 1e-6, rule
        assert not np.isnan(study.log_posterior_errors).any(), rule


@pytest.mark.parametrize("name", ["lipschitz-5", "logistic-3", "costs-3", "unknown-variances"])
def test_algorithm_1_approaches_the_reference_allocation(name):
    expected = json.loads((REFERENCES / "expected.json").read_text())[name]
    study = learn(load(REFERENCES / f"{name}.toml"), "fwsp", 30_000, 1, at=30_000)
    assert study.allocation == pytest.approx(expected["p"], abs=0.08)
    assert study.exponent == pytest.approx(1 / expected["T_star"], rel=0.5)


@pytest.mark.parametrize("name", ["pareto", "half-spaces", "costs", "rates", "outputs"])
def test_a_view_gives_the_scores_of_the_estimated_game(name):
    game, records = EASY_GAMES[name](), []
    p = np.random.default_rng(0).dirichlet(np.ones(game.n_arms))

    def record_scores(view):
        if view.t % 25 == 0:
            records.append(
                (view.means, view.counts, view.D(p), view.gradient(p), view.likelihood_ratio)
            )
        return view.t % view.n_arms

    learn(game, record_scores, 400, 1, at=400)
    builder, checked_count = half_space_game if name == "half-spaces" else bandit, 0
    keys = {
        k: v for k, v in game.problem.items() if builder is bandit or k in ("normals", "offsets")
    }
    for means, counts, D, gradient, ratio in records:
        try:
            estimated = builder(**{**keys, "means": means})
        except ProblemError:  # The estimate is outside the structure.
            continue
        expected, spent = (
            estimated.D(p),
            counts * game.problem.get("costs", 1) if name == "costs" else counts,
        )
        assert np.sort(D) == pytest.approx(np.sort(expected), rel=1e-8)
        assert gradient == pytest.approx(
            estimated.gradient(p, np.eye(len(expected))[expected.argmin()]), abs=1e-9
        )
        assert ratio == pytest.approx(
            spent.sum() * estimated.D(spent / spent.sum()).min(), rel=1e-8
        )
        checked_count += 1
    assert checked_count > 0


def test_the_likelihood_ratio_of_an_estimate_outside_the_structure():
    records = []

    def record_ratio(view):
        records.append((view.means, view.counts, view.likelihood_ratio))
        return view.t % 2

    learn(bandit([1, 0], structure=["abs(m1 - m2) <= 1"]), record_ratio, 60, 4, at=60)
    gaps = np.array([abs(means[0] - means[1]) for means, _, _ in records])
    weights = np.array([counts.prod() / counts.sum() for _, counts, _ in records])
    assert (gaps > 1).any()
    expected = weights * (gaps**2 - np.maximum(gaps - 1, 0) ** 2) / 2
    assert [ratio for _, _, ratio in records] == pytest.approx(expected)


def test_the_logistic_estimate_maximises_the_likelihood():
    posterior = run_simulation(EASY_GAMES["logistic"](), 600).posterior
    expected = optimize.root(
        lambda theta: (
            (posterior.sums - posterior.counts * special.expit(FEATURES @ theta)) @ FEATURES
        ),
        [0, 0],
    ).x
    assert posterior.estimate[3:] == pytest.approx(expected, abs=1e-3)


def test_the_divergence_of_unknown_variances_is_the_global_minimum():
    game = bandit([10, 0], variances=[1, 0.3], known_variances=False)
    rewards, results = [[], []], []

    class Recorder:
        def update(self, arm, reward):
            rewards[arm].append(reward)

        def sample(self, rng, size):
            return np.ones((size, 4))

    def record_scores(view):
        grid = np.linspace(*view.means, 200_001)
        losses = np.array([np.log1p((grid - np.mean(r)) ** 2 / np.var(r)) / 2 for r in rewards])
        for share in (0.1, 0.5, 0.55, 0.6, 0.9):
            p = np.array([share, 1 - share])
            results.append((view.D(p)[0], (p @ losses).min()))
        return view.t % 2

    learn(game, record_scores, 10, 1, posterior=Recorder)
    assert np.array(results)[:, 0] == pytest.approx(np.array(results)[:, 1], rel=1e-6)


@pytest.mark.parametrize("rule", ["fwsp", "fws", "track-and-stop"])
def test_the_allocation_settles_on_one_of_two_equal_answers(rule):
    game = bandit([-1, -1, 1], answers=["m1 < 0", "m2 < 0", "m3 < 0", "min(m1, m2, m3) > 0"])
    study = learn(game, rule, 20_000, 4, at=20_000, workers=1)
    assert study.error_rate == 0 and study.efficiency > 0.8


def test_algorithm_1_finds_the_easiest_answer_which_is_not_the_best_arm():
    game = bandit([1, 0.9, -3], variances=[9, 0.01, 1], answers=["m1 > 0", "m2 > 0", "m3 > 0"])
    assert learn(game, "fwsp", 5000, 4, workers=1).allocation[1] > 0.9


@pytest.mark.parametrize(("answer", "is_wrong"), [([0], False), ([1], False), ([2], True)])
def test_a_recommendation_is_wrong_only_if_it_is_not_correct(answer, is_wrong):
    study = learn(EASY_GAMES["epsilon"](), lambda view: view.stop(answer), 10, 1)
    assert study.stopped.all() and study.error_rate == is_wrong


def test_an_impossible_recommendation_is_refused():
    with pytest.raises(ProblemError, match="from 0 to 2"):
        learn(EASY_GAMES["epsilon"](), lambda view: view.stop([3]), 10, 1)


def test_a_model_reaches_a_worker_and_a_study_resumes(tmp_path):
    game = EASY_GAMES["boundary"]()
    first, second = (learn(game, "fwsp", 200, 2, out=tmp_path, workers=1) for _ in range(2))
    assert np.array_equal(first.counts, second.counts)
    model = pickle.loads(pickle.dumps(game.create_bandit_model()))
    assert model.find_true_answers() == [(2,)]


NEAR_TIES = {
    "structure": lambda: bandit([1e-3, 0, 0], structure=["abs(m1 - m2) <= 0.1"]),
    "bernoulli": lambda: bandit([0.501, 0.5], "bernoulli", answers=["m1 > m2", "m1 < m2"]),
    "poisson": lambda: bandit([1.001, 1], "poisson", answers=["m1 > m2", "m1 < m2"]),
    "epsilon": lambda: bandit([0.011, 0], task="epsilon-best-arm", epsilon=0.01),
    "pareto": lambda: bandit([[1e-3, 1e-3], [0, 0]], task="pareto"),
    "logistic": lambda: linear_bandit(FEATURES[:2], [1e-3, 0], model="logistic"),
    "variances": lambda: bandit([1e-3, 0], known_variances=False),
}


@pytest.mark.parametrize("name", NEAR_TIES)
def test_the_default_threshold_keeps_its_error_rate(name, monkeypatch):
    def count_wrong_stops():
        return learn(
            NEAR_TIES[name](), "uniform", 400, 60, delta=0.1, at=400, workers=1
        ).wrong_stops

    assert count_wrong_stops() <= 6
    monkeypatch.setattr(assembly, "create_threshold", lambda *_: StoppingThreshold(base=0.5))
    assert count_wrong_stops() > 6


def is_dominated(means, arm):
    return (means > means[:, [arm]]).all(axis=2).any(axis=1)


def sample_both_ways(game, rounds, size=4000):
    """Return conditioned samples, the posterior's state, and unconditioned samples from NumPy."""
    posterior, rng = run_simulation(game, rounds).posterior, np.random.default_rng(0)
    update_answer(posterior.leader, posterior.estimate)
    samples = np.empty((size, len(posterior.sums)))
    for row in samples:
        sample_alternative(posterior)
        row[:] = posterior.alternative
    counts = np.repeat(posterior.counts, len(posterior.sums) // game.n_arms)
    shape = 400_000, len(counts)
    if game.problem["model"] == "bernoulli":
        return samples, posterior, rng.beta(posterior.sums + 1, counts - posterior.sums + 1, shape)
    return samples, posterior, rng.normal(posterior.estimate, counts**-0.5, shape)


TREE = ["min(m1, m2) > min(m3, m4)", "min(m1, m2) < min(m3, m4)"]
CONDITIONED_CASES = {
    "gaussian tree": (lambda: bandit([1, 1.2, 0, 0.4], answers=TREE), 60, 0.05),
    "bernoulli tree": (
        lambda: bandit([0.6, 0.7, 0.35, 0.45], "bernoulli", answers=TREE),
        200,
        0.05,
    ),
    "lipschitz": (lambda: bandit([1, 0.5, 0], structure=["lipschitz(m, 0.5)"]), 90, 0.05),
    "pareto": (lambda: bandit([[2, 0], [0, 2], [-1, 1]], task="pareto"), 12, 0.05),
}


@pytest.mark.parametrize("name", CONDITIONED_CASES)
def test_the_conditioned_sample_is_close_to_plain_rejection(name):

    build_game, rounds, bound = CONDITIONED_CASES[name]
    samples, posterior, plain = sample_both_ways(build_game(), rounds)
    answer = posterior.leader.order[: posterior.leader.size]
    if name == "pareto":
        tables = plain.reshape(-1, 3, 2)
        is_alternative = np.any(
            [is_dominated(tables, arm) == (arm in answer) for arm in range(3)], axis=0
        )
    elif name == "lipschitz":
        is_alternative = (plain.argmax(axis=1) != answer[0]) & (abs(np.diff(plain)) <= 0.5).all(
            axis=1
        )
    else:
        is_alternative = (plain[:, :2].min(axis=1) < plain[:, 2:].min(axis=1)) != answer[0]
    distance = stats.ks_2samp(samples, plain[is_alternative], method="asymp").statistic.max()
    assert is_alternative.sum() > 1000 and distance < bound


def test_one_statement_is_not_enough_to_learn():
    with pytest.raises(ProblemError, match="every possible answer"):
        learn(bandit([1, 0], answers=["m1 > m2"]))
