"""The baselines against plain NumPy versions on the same rewards, and against their limits."""

import itertools

import numpy as np
import pytest
from scipy import optimize, special

from dynamics import ProblemError, bandit, learn, linear_bandit, load, solve
from dynamics.learning.rules.pair_design import PairDesigner
from tests.dynamics.learning.simulations import run_simulation

GAUSSIAN = bandit([0.4, 1, 0.7, 0, -0.5], variances=[1, np.e, 0.57, np.pi, 0.8])
EXPONENTIAL = bandit([1, 3, 1.8, 0.4], "exponential")
SETTINGS = {"replications": 3, "workers": 1}


def compute_divergence(game, mean, other):
    if game is EXPONENTIAL:
        return mean / other - 1 - np.log(mean / other)
    return (mean - other) ** 2 / (2 * game.variances)


def assert_same_runs(actual, expected):
    for quantity in ("counts", "stopped", "wrong"):
        assert np.array_equal(getattr(actual, quantity), getattr(expected, quantity)), quantity


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (GAUSSIAN, {}),
        (GAUSSIAN, {"beta": "ids", "slack": 0.1}),
        (EXPONENTIAL, {"beta": "ids", "penalty": 1}),
    ],
)
def test_eb_tc_equals_numpy(game, options):
    def select_arm(view):
        i, counts = view.means.argmax(), view.counts
        leader_mean, weights = view.means[i] + options.get("slack", 0), counts / game.variances
        pooled = (weights[i] * leader_mean + weights * view.means) / (weights[i] + weights)
        leader_terms = compute_divergence(game, leader_mean, pooled) * weights[i] * game.variances
        costs = leader_terms + counts * compute_divergence(game, view.means, pooled)
        costs[i] = np.inf
        j = np.argmin(costs + options.get("penalty", 0) * np.log(counts))
        betas, pulls = view.memory.setdefault((i, j), ([], []))
        betas.append(leader_terms[j] / costs[j] if options else 0.5)
        pulls.append(j if pulls.count(j) <= (1 - np.mean(betas)) * len(betas) + 1e-9 else i)
        return pulls[-1]

    actual = learn(game, "eb-tc", 300, options=options, **SETTINGS)
    assert_same_runs(actual, learn(game, select_arm, 300, **SETTINGS))


@pytest.mark.parametrize(
    "game", [bandit([0, 4, 2, 1], variances=[1, 2, 0.3, 0.7], task="top-k", k=2), EXPONENTIAL]
)
def test_lucb_equals_numpy(game):
    k = game.problem.get("k", 1)

    def select_arm(view):
        if view.memory:
            return view.memory.pop("arm")
        radii = np.log(5 * view.n_arms * view.t**4 / 0.4) / view.counts
        if game is EXPONENTIAL:
            lower, upper = (
                -view.means / special.lambertw(-np.exp(-1 - radii), branch).real
                for branch in (-1, 0)
            )
        else:
            lower, upper = view.means + np.outer([-1, 1], np.sqrt(2 * game.variances * radii))
        top, rest = np.split(np.argsort(-view.means), [k])
        if lower[top].min() > upper[rest].max():
            return view.stop(top)
        view.memory["arm"] = rest[upper[rest].argmax()]
        return top[lower[top].argmin()]

    actual = learn(game, "lucb", 5000, delta=0.1, at=[30, 100], **SETTINGS)
    assert actual.stopped.all()
    assert_same_runs(
        actual, learn(game, select_arm, 5000, stopping="rule", at=[30, 100], **SETTINGS)
    )


def pull_batch(view, quotas):
    """Yield each arm `quotas` times, and return the sums of those rewards."""
    start_sums = view.means * view.counts
    yield from np.repeat(np.arange(view.n_arms), quotas)
    return view.means * view.counts - start_sums


def create_plugin(generate_arms):
    def select_arm(view):
        return next(view.memory.setdefault("arms", generate_arms(view)))

    return select_arm


def test_successive_halving_equals_numpy():
    def generate_arms(view):
        active, sums = np.arange(5), view.means.copy()
        for phase in range(3):
            quota = 90 // (3 * len(active))
            quotas = np.isin(np.arange(5), active) * (quota - (phase == 0))
            sums = sums * (phase == 0) + (yield from pull_batch(view, quotas))
            active = active[np.argsort(-sums[active])[: (len(active) + 1) // 2]]
        yield view.stop(active)

    actual = learn(GAUSSIAN, "successive-halving", 90, 40, workers=1, at=90)
    expected = learn(GAUSSIAN, create_plugin(generate_arms), 91, 40, stopping="rule", at=91)
    assert np.array_equal(actual.counts, expected.counts)
    assert np.array_equal(actual.wrong, expected.wrong) and 0 < actual.error_rate < 1


def test_rage_equals_numpy():
    arms = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.7, 0.6, 0.1]])
    targets = np.array([[1, 0, 0], [0.8, 0.5, 0], [0, 0, 1], [0.5, 0.5, 0.5], [-1, 0, 0]])
    game = linear_bandit(arms, [2, 0.2, 0.5], targets=targets, variances=[1, 2, 0.5, 3])
    designer = PairDesigner(game.create_bandit_model())

    def generate_arms(view):
        active = np.arange(5)
        for phase in itertools.count(1):
            beta = np.log(25 * phase**2 / 0.1)
            design, rho = designer.solve_design(active)
            quotas = np.ceil(2 * 4**phase * rho * beta * design).astype(int)
            start = arms.T * (view.counts / game.variances) @ view.means
            yield from np.repeat(np.arange(4), quotas)
            covariance = np.linalg.inv(arms.T * (quotas / game.variances) @ arms)
            theta = covariance @ (arms.T * (view.counts / game.variances) @ view.means - start)
            active = np.array(
                [
                    i
                    for i in active
                    if all(
                        y @ theta <= np.sqrt(2 * beta * y @ covariance @ y)
                        for y in targets[active] - targets[i]
                    )
                ]
            )
            if len(active) == 1:
                yield view.stop(active)

    actual = learn(game, "rage", 10**5, 6, delta=0.1, at=10**5, workers=1)
    expected = learn(game, create_plugin(generate_arms), 10**5, 6, stopping="rule", at=10**5)
    assert actual.stopped.all()
    assert_same_runs(actual, expected)


@pytest.mark.parametrize("seed", range(6))
def test_the_design_of_rage_is_within_its_tolerance_of_slsqp(seed):
    rng = np.random.default_rng(seed)
    arms, targets, variances = (
        rng.normal(size=(7, 3)),
        rng.normal(size=(5, 3)),
        rng.uniform(1, 3, 7),
    )
    game = linear_bandit(arms, rng.normal(size=3), targets=targets, variances=variances)
    pairs = np.array([a - b for a, b in itertools.combinations(targets[1:], 2)])

    def compute_variances(design):
        return np.sum(pairs @ np.linalg.inv(arms.T * (design / variances) @ arms) * pairs, axis=1)

    # The least total of pulls that makes each variance at most 1 equals the optimal variance.
    constraint = {"type": "ineq", "fun": lambda pulls: 1 / compute_variances(pulls) - 1}
    optimum = optimize.minimize(
        np.sum, np.full(7, 9.0), bounds=[(1e-6, None)] * 7, constraints=constraint
    )
    design, rho = PairDesigner(game.create_bandit_model()).solve_design(np.arange(1, 5))
    assert rho == pytest.approx(compute_variances(design).max())
    assert 0.999 * optimum.fun < rho < 1.011 * optimum.fun


def test_top_two_ids_has_the_selection_probabilities_of_numpy():
    simulation, rng = run_simulation(GAUSSIAN, 25, "top-two-ids"), np.random.default_rng(0)
    posterior, policy = simulation.posterior, simulation.policy
    variances = GAUSSIAN.variances / posterior.counts
    samples = rng.normal(posterior.sums / posterior.counts, np.sqrt(variances), (200_000, 5))
    expected = np.zeros(5)
    for i, probability in enumerate(np.bincount(samples.argmax(axis=1)) / len(samples)):
        beats = (samples > samples[:, [i]])[samples.argmax(axis=1) != i]
        challengers = probability * np.mean(beats / beats.sum(axis=1, keepdims=True), axis=0)
        expected += challengers * variances / (variances + variances[i])
        expected[i] += challengers @ (variances[i] / (variances + variances[i]))
    arms = [int(policy.select_arm(posterior, policy.state)) for _ in range(40_000)]
    assert np.bincount(arms) / len(arms) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("name", "options", "limit"),
    [
        ("top-two-ids", {}, [1 / 3] + [1 / 6] * 4),
        ("eb-tc", {"beta": "ids", "penalty": 1}, [1 / 3] + [1 / 6] * 4),
        ("eb-tc", {"slack": 0.5}, [1 / 2] + [1 / 8] * 4),
        ("lucb", {}, [1 / 2] + [1 / 8] * 4),
        ("rage", {}, [1 / 5] * 5),
    ],
)
def test_limits_with_equal_gaps(name, options, limit):
    study = learn(bandit([3, 0, 0, 0, 0]), name, 50_000, 8, options=options, workers=1)
    assert study.allocation == pytest.approx(limit, abs=0.015)


@pytest.mark.parametrize(
    "game",
    [
        load("three-arm"),
        bandit([2, 1, 0.1], "poisson", task="top-k", k=2),
        bandit([2, 1, 0], costs=[1, 9, 2]),
    ],
)
def test_top_two_ids_reaches_the_optimum(game):
    study = learn(game, "top-two-ids", 30_000, **SETTINGS)
    assert study.allocation == pytest.approx(solve(game).p, abs=0.02)


def test_eb_tc_takes_its_slack_from_the_game():
    game = bandit([1, 1, 0], task="epsilon-best-arm", epsilon=0.5)
    study = learn(game, "eb-tc", 20_000, delta=0.01, options={"beta": "ids"}, **SETTINGS)
    assert study.never_stopped == study.wrong_stops == 0 and study.efficiency > 0.7


def test_successive_halving_has_the_error_rate_of_a_two_sample_test():
    _, low, high = learn(bandit([0, 0.3]), "successive-halving", 50, 1000, at=50).final(
        "error_rate", 0.999
    )
    assert low < special.ndtr(-0.3 / np.sqrt(2 / 25)) < high


@pytest.mark.parametrize("name", ["top-two-ids", "eb-tc", "lucb", "rage", "successive-halving"])
def test_wrong_stops_are_rarer_than_delta(name):
    study = learn(bandit([0.5, 0.8, 0]), name, 10**6, 60, delta=0.2, at=10**6, workers=1)
    assert study.never_stopped == 0 and study.wrong_stops <= 0.2 * 60


@pytest.mark.parametrize(
    ("name", "game", "message"),
    [
        ("eb-tc", bandit([2, 1, 0], task="top-k", k=2), "only for the task best-arm or epsilon"),
        ("lucb", bandit([2, 0], task="threshold", threshold=1), "best-arm or top-k"),
        ("lucb", linear_bandit(np.eye(2), [1, 0], targets=[[1, 1], [0, 1]]), "targets"),
        ("rage", EXPONENTIAL, "not for exponential rewards"),
        ("rage", bandit([1, 0], costs=[1, 2]), "without costs"),
        ("successive-halving", bandit(np.arange(10)), "rounds of at least 40"),
    ],
)
def test_unsuitable_games_are_refused(name, game, message):
    with pytest.raises(ProblemError, match=message):
        learn(game, name, 30, 1)
