"""Each rule against its known limit, and against a plain NumPy version on the same rewards."""

import numpy as np
import pytest
from scipy import special

from dynamics import bandit, learn, linear_bandit, load, solve
from dynamics.learning import LEARNERS
from tests.dynamics.learning.simulations import fit_least_squares, run_simulation

ARMS = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.7, 0.6, 0.1], [-1, 0.4, 0.8]]
TASKS = [{}, {"task": "top-k", "k": 2}, {"task": "threshold", "threshold": 0.5}]
MODELS = {
    "linear": lambda task: linear_bandit(ARMS, [1, 0.1, -0.3], variances=[1, 2, 1, 0.5, 3], **task),
    "gaussian": lambda task: bandit([1.4, 0.9, 0, -0.3], variances=[1, 2, 0.5, 3], **task),
    "bernoulli": lambda task: bandit([0.9, 0.65, 0.3, 0.2], "bernoulli", **task),
    "poisson": lambda task: bandit([2, 1, 0.2, 0.1], "poisson", **task),
    "exponential": lambda task: bandit([2, 0.9, 0.3, 0.2], "exponential", **task),
}
OPTIMAL = ("fwsp", "peps", "track-and-stop", "lingame", "oracle")


def is_defined(rule, game):
    is_gaussian = game.problem["model"] in ("linear", "gaussian")
    has_task = not rule.tasks or game.problem["task"] in rule.tasks
    return has_task and (is_gaussian or not rule.requires_gaussian)


@pytest.mark.parametrize("task", TASKS, ids=["best-arm", "top-k", "threshold"])
@pytest.mark.parametrize("model", MODELS)
def test_every_defined_pairing_learns_and_the_optimal_ones_are_efficient(model, task):
    game = MODELS[model](task)
    for name, rule in LEARNERS.items():
        if not is_defined(rule, game):
            continue
        study = learn(game, name, 30_000 if name in OPTIMAL else 3000, 2, workers=1)
        assert np.array_equal(study.counts.sum(axis=2), [study.t] * 2)
        assert np.isfinite(study.log_posterior_errors).all()
        assert study.efficiencies.max() <= 1 + 1e-9
        assert name == "thompson" or study.error_rate == 0, name
        assert name not in OPTIMAL or study.efficiency > 0.85, name


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        *((name, [0, 2 / 3, 1 / 3]) for name in (*OPTIMAL, "lingape")),
        ("thompson", [1, 0, 0]),
        ("top-two", [0.5, 0.5, 0]),
        ("uniform", [1 / 3] * 3),
    ],
)
def test_limits_on_the_three_arm_example(name, limit):
    assert learn(load("three-arm"), name, 50_000, 2).allocation == pytest.approx(limit, abs=0.015)


def test_top_two_gives_the_leader_the_fraction_beta_and_balances_the_rest():
    study = learn(bandit([1, 0, 0]), "top-two", 50_000, 4, options={"beta": 0.2})
    assert study.allocation == pytest.approx([0.2, 0.4, 0.4], abs=0.03)


@pytest.mark.parametrize("task", [{}, {"task": "threshold", "threshold": -0.5}])
def test_lingape_gathers_the_evidence_that_the_stopping_rule_asks_for(task):
    game = bandit([1, 0.5, 0.4, 0], **task)
    lingape, oracle = (learn(game, name, 20_000, 16, delta=0.05) for name in ("lingape", "oracle"))
    assert lingape.mean_stopping_time < 1.3 * oracle.mean_stopping_time
    narrow = learn(game, "lingape", 20_000, 16, delta=0.05, options={"risk": 0.01})
    assert narrow.mean_stopping_time > 2 * oracle.mean_stopping_time


def test_targets_are_learnt_through_the_arms():
    # Only the difference (0, 1) matters, so only the second arm is worth pulling.
    game = linear_bandit([[1, 0], [0, 1]], [1, 1], targets=[[1, 1], [1, 0]])
    for name in (*OPTIMAL, "lingape"):
        assert learn(game, name, 20_000, 2).allocation[1] > 0.98, name


def test_the_average_of_lambda_is_reported_and_the_pulls_follow_it():
    study = learn(bandit([1] + [0] * 4), "peps", 400_000, 4)
    assert study.design == pytest.approx([1 / 3] + [1 / 6] * 4, abs=0.02)
    assert 0 < np.abs(study.design - study.allocation).max() < 0.005


@pytest.mark.parametrize("model", ["gaussian", "bernoulli", "poisson", "exponential"])
@pytest.mark.parametrize("rounds", [200, 5000])
@pytest.mark.parametrize("task", TASKS[::2], ids=["best-arm", "threshold"])
def test_track_and_stop_tracks_the_estimates_optimum(model, rounds, task):
    game = MODELS[model](task)
    simulation = run_simulation(game, rounds, "track-and-stop")
    means = simulation.posterior.estimate[:-1].copy()
    simulation.run_until(rounds + 1)
    target = simulation.policy.state
    best = solve(bandit(means, model, variances=game.problem.get("variances"), **task))
    assert target.weights / target.total == pytest.approx(best.p, abs=2e-5)


def test_track_and_stop_forces_pulls_only_on_arms_that_span():
    # Forced pulls of all 50 arms would take over a third of the rounds.
    short = np.random.default_rng(0).uniform(-0.1, 0.1, (48, 2))
    study = learn(linear_bandit([[1, 0], [0, 1], *short], [1, 0.5]), "track-and-stop", 10_000, 1)
    assert study.efficiency > 0.98


@pytest.mark.parametrize("task", TASKS, ids=["best-arm", "top-k", "threshold"])
@pytest.mark.parametrize("model", MODELS)
def test_algorithm_1_follows_the_gradient_of_the_sampled_game(model, task):
    game = MODELS[model](task)
    simulation = run_simulation(game, 40, "fwsp")
    posterior_state, skeptic = simulation.posterior, simulation.policy.state
    counts = posterior_state.counts.copy()
    simulation.run_until(41)
    means = posterior_state.sample[:-1]
    if model == "linear":
        theta = np.linalg.lstsq(game.arms, means)[0]
        sampled = linear_bandit(game.arms, theta, variances=game.variances, **task)
    else:
        sampled = bandit(means, model, variances=game.problem.get("variances"), **task)
    plays = skeptic.play_counts
    first, second = sampled.comparisons.first, sampled.comparisons.second
    below = means[first] < sampled.comparisons.threshold if "threshold" in task else False
    g = sampled.gradient(counts, np.where(below, plays[second, first], plays[first, second]))
    assert skeptic.g / skeptic.g.max() == pytest.approx(g / g.max(), abs=1e-9)
    assert simulation.state.arm == g.argmax()


def compute_geometry(view):
    arms = np.eye(view.n_arms) if view.arms is None else view.arms
    best = view.means.argmax()
    others = np.delete(np.arange(view.n_arms), best)
    scaled = arms / np.sqrt(view.variances)[:, None]
    return scaled, best, arms[best] - arms[others], view.means[best] - view.means[others]


def compute_quadratic_forms(vectors, matrix):
    return np.sum(vectors * np.linalg.solve(matrix, vectors.T).T, axis=1)


def select_lingape_arm(view):
    arms, _, normals, gaps = compute_geometry(view)
    information = arms.T * view.counts @ arms
    width = np.sqrt(
        2 * np.log((np.log(view.t) + 1) / 0.01) * compute_quadratic_forms(normals, information)
    )
    y = normals[[np.argmin(gaps - width)]]
    return np.argmin([compute_quadratic_forms(y, information + np.outer(arm, arm)) for arm in arms])


def select_lingame_arm(view):
    arms, best, normals, gaps = compute_geometry(view)
    K = view.n_arms
    scores, mixability_gap = view.memory.get(best, (np.zeros(K), 0.0))
    rate = np.log(K) / max(mixability_gap, 1e-12)
    weights = special.softmax(rate * scores)
    design = arms.T * np.maximum(weights, 1e-9) @ arms
    x = np.argmin(gaps**2 / compute_quadratic_forms(normals, design))
    shifts = (
        arms
        @ np.linalg.solve(design, normals[x])
        * gaps[x]
        / compute_quadratic_forms(normals, design)[x]
    )
    bonus = np.sqrt(2 * np.log(view.t) * compute_quadratic_forms(arms, arms.T * view.counts @ arms))
    gains = (np.abs(shifts) + bonus) ** 2 / 2
    mixability_gap += special.logsumexp(rate * gains, b=weights) / rate - weights @ gains
    view.memory[best] = scores + gains, mixability_gap
    view.memory["sum"] = view.memory.get("sum", 1.0) + weights
    return np.argmin(view.counts - view.memory["sum"])


@pytest.mark.parametrize("model", ["linear", "gaussian"])
@pytest.mark.parametrize(
    ("name", "reference"), [("lingape", select_lingape_arm), ("lingame", select_lingame_arm)]
)
def test_compiled_rules_pull_what_plain_numpy_pulls(model, name, reference):
    game = MODELS[model]({})
    if model == "gaussian":  # Round variances would make ties, which rounding then decides.
        game = bandit(game.means, variances=[1, np.e, 0.57, np.pi])
    actual, expected = (learn(game, rule, 300, 2) for rule in (name, reference))
    assert np.array_equal(actual.counts, expected.counts)


HARD_GAMES = {
    "duplicates": lambda: linear_bandit([[1, 0], [0.8, 0.3], [0.8, 0.3], [0, 0]], [1, 0]),
    "subspace": lambda: linear_bandit([[1, 1, 0], [2, 2, 0], [-1, -1, 0]], [1, 0, 5]),
    "zero arm": lambda: linear_bandit(
        [[0, 0], [1, 0], [0, 0], [0, 1]], [1, 0], task="threshold", threshold=0.5
    ),
    "one arm": lambda: bandit([1], task="threshold", threshold=0),
    "huge": lambda: linear_bandit([[1, 0], [0, 1], [-2, 0]], [1e8, 0]),
    "tiny": lambda: bandit([1e-8, 0, 0]),
    "variances": lambda: bandit([1, 0.5, 0], variances=[1e-4, 1e4, 1]),
    "certain": lambda: bandit([1, 0, 0], "bernoulli"),
    "certain threshold": lambda: bandit([1, 0], "bernoulli", task="threshold", threshold=0.5),
    "silent": lambda: bandit([0.01, 0, 0], "poisson"),
    "large counts": lambda: bandit([1e12, 1e9, 1], "poisson"),
    "scales": lambda: bandit([1e8, 1, 1e-8], "exponential", task="top-k", k=2),
}


@pytest.mark.parametrize("delta", [None, 0.01])
@pytest.mark.parametrize("name", HARD_GAMES)
def test_hard_games_neither_stall_nor_give_nan(name, delta):
    game = HARD_GAMES[name]()
    for algorithm, rule in LEARNERS.items():
        if is_defined(rule, game):
            study = learn(game, algorithm, 400, 3, delta=delta, workers=1)
            assert (study.log_posterior_errors <= 0).all(), algorithm
            assert np.isfinite([study.exponent, study.efficiency, *study.design]).all(), algorithm
            assert not study.wrong_stops, algorithm


@pytest.mark.parametrize("name", ["fwsp", "peps", "lingame", "lingape", "track-and-stop"])
def test_arms_that_cannot_cross_the_threshold_get_no_pulls(name):
    study = learn(HARD_GAMES["zero arm"](), name, 20_000, 2)
    assert study.allocation[::2].sum() < 0.01
    assert name not in OPTIMAL or study.efficiency > 0.9


@pytest.mark.parametrize("seed", range(20))
def test_on_random_games_the_posterior_error_lies_between_the_bounds_that_d_gives(seed):
    """For Gaussian rewards, scenario x has the probability Φ(−√(2D)) under the estimate's game."""
    rng = np.random.default_rng(seed)
    arms, task = rng.normal(size=(rng.integers(3, 9), rng.integers(1, 4))), TASKS[seed % 3]
    variances, name = 10 ** rng.uniform(-2, 1, len(arms)), rng.choice(OPTIMAL[:4])
    game = linear_bandit(arms, 10 * rng.normal(size=arms.shape[1]), variances=variances, **task)
    posterior_state = run_simulation(game, 3000, name).posterior
    estimated = linear_bandit(
        arms, fit_least_squares(game, posterior_state)[0], variances=variances, **task
    )
    tails = special.log_ndtr(-np.sqrt(2 * estimated.D(posterior_state.counts)))
    study = learn(game, name, 3000, 1)
    assert np.array_equal(study.counts[0, -1], posterior_state.counts) and study.error_rate == 0
    slack = 1e-9 * -tails.max() + 1e-6
    assert tails.max() - slack <= study.log_posterior_error <= special.logsumexp(tails) + slack
