"""`start_experiment`: agreement with `learn`, late rewards, invalid input and resuming."""

import copy
import math

import numpy as np
import pytest

import fwsp
from dynamics.learning.replication import ExperimentConfig, Simulation
from dynamics.learning.rules import LEARNERS

ARMS = [[1, 0], [0, 1], [0.6, 0.7]]
PROBLEMS = {
    "gaussian": {"model": "gaussian", "means": [0, 1, 0.3], "variances": [1, 2, 0.5]},
    "top-k": {"model": "bernoulli", "means": [0.2, 0.8, 0.1, 0.9], "task": "top-k", "k": 2},
    "threshold": {"model": "poisson", "means": [1, 5], "task": "threshold", "threshold": "6/2"},
    "control": {"model": "exponential", "means": [1, 3, 9], "task": "beat-control", "control": 2},
    "linear": {"model": "linear", "arms": ARMS, "theta": [-1, 2]},
    "targets": {"model": "linear", "arms": ARMS, "theta": [1, 2], "targets": [[1, 1], [2, 0]]},
    "half-spaces": {
        "model": "gaussian",
        "means": [3, 5],
        "task": "half-spaces",
        "normals": [[1, 0], [-1, 1]],
        "offsets": [2, 1],
    },
    "epsilon": {"model": "gaussian", "means": [0, 1, 1], "task": "epsilon-best-arm", "epsilon": 1},
    "pareto": {"model": "gaussian", "means": [[0, 2], [2, 0], [-1, -1]], "task": "pareto"},
    "answers": {"model": "gaussian", "means": [2, 3], "answers": ["m1 > 4", "1 < m1 < m2"]},
    "structure": {"model": "gaussian", "means": [0, 1, 2], "structure": ["m1 + 0.5 <= m2"]},
    "costs": {"model": "gaussian", "means": [0, 1, 2], "costs": [1, "2^2", 2]},
    "logistic": {"model": "logistic", "arms": ARMS, "theta": [-2, 2]},
    "variances": {"model": "gaussian", "means": [0, 2], "known_variances": False},
}
LIVE_RULES = [name for name in LEARNERS if name != "oracle"]
SETTINGS = {"delta": 0.05, "seed": 3, "rounds": 2000}


def start_without_truth(problem, **settings):
    keys = {key: value for key, value in problem.items() if key not in ("means", "theta")}
    sizes = dict(zip(("n_arms", "n_outputs"), np.shape(problem.get("means"))))
    return fwsp.start_experiment(**keys, **sizes, **settings)


def iterate_simulation(game, algorithm):
    """Yield the arm and the reward of each round of the first replication."""
    options = LEARNERS[algorithm].options if isinstance(algorithm, str) else {}
    model, checkpoints = game.create_bandit_model(), np.array([SETTINGS["rounds"]])
    config = ExperimentConfig(
        model, algorithm, options, None, checkpoints, SETTINGS["seed"], SETTINGS["delta"], "proved"
    )
    simulation = Simulation(config, 0)
    for t in range(1, SETTINGS["rounds"] + 1):
        rewards = simulation.state.rewards.reshape(game.n_arms, -1, model.output_count).copy()
        simulation.run_until(t)
        if simulation.posterior.t < t:
            return
        arm = simulation.state.arm
        yield arm, rewards[arm, (int(simulation.posterior.counts[arm]) - 1) % rewards.shape[1]]


def assert_same_run(problem, algorithm):
    game = fwsp.build(problem)
    experiment = start_without_truth(problem, algorithm=algorithm, **SETTINGS)
    for arm, reward in iterate_simulation(game, algorithm):
        assert not experiment.stopped
        assert experiment.select_arm() == arm
        experiment.record_reward(arm, reward)
        if experiment.t % 7 == 0:  # Reading the evidence must not alter the run.
            assert experiment.stopped or experiment.evidence <= experiment.threshold
    study = fwsp.learn(game, algorithm, replications=1, workers=1, **SETTINGS)
    assert experiment.counts.tolist() == study.counts[0, -1].tolist()
    assert experiment.stopped == study.stopped[0]
    return experiment


def get_status(experiment):
    return repr(experiment.as_dict())


def run_batches(experiment, rng, batch_count, means=(0.0, 0.3, 0.1)):
    selections = []
    for _ in range(batch_count):
        arms = [experiment.select_arm() for _ in range(5)]
        experiment.record_rewards(arms[:0:-1], rng.normal(np.take(means, arms[:0:-1])))
        selections += arms
    return selections


@pytest.mark.parametrize("algorithm", LIVE_RULES)
def test_every_rule_selects_the_arms_of_the_simulation(algorithm):
    problem = {"model": "gaussian", "means": [0, 1, 0.3]}
    assert assert_same_run(problem, algorithm).answer == [1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[(name, [[1]]) for name in ("gaussian", "threshold", "linear", "logistic", "variances")],
        *[(name, [[2]]) for name in ("control", "structure", "costs")],
        *[(name, [[0, 1]]) for name in ("half-spaces", "pareto")],
        ("top-k", [[1, 3]]),
        ("targets", [[0]]),
        ("answers", [[1]]),
        ("epsilon", [[1], [2]]),
    ],
)
def test_every_problem_stops_as_the_simulation_does_and_resumes(name, expected, tmp_path):
    experiment = assert_same_run(PROBLEMS[name], "fwsp")
    assert experiment.stopped and experiment.answer in expected
    assert experiment.evidence > experiment.threshold
    loaded = fwsp.load_result(fwsp.save(experiment, tmp_path / "trial.fwsp"))
    assert get_status(loaded) == get_status(experiment)
    assert not {"means", "theta"} & loaded.problem.keys()


def stop_at_ten(view):
    return view.stop([2]) if view.t == 10 else int(view.sample().argmax())


def test_a_plugin_stops_and_recommends_by_itself(tmp_path):
    experiment = assert_same_run(PROBLEMS["gaussian"], stop_at_ten)
    assert (experiment.stopping_round, experiment.answer) == (10, [2])
    loaded = fwsp.load_result(fwsp.save(experiment, tmp_path / "trial.fwsp"))
    with pytest.raises(fwsp.ProblemError, match="attach_plugins"):
        loaded.select_arm()
    with pytest.raises(fwsp.ProblemError, match="is stop_at_ten, not len"):
        loaded.attach_plugins(len)
    loaded.attach_plugins(stop_at_ten)
    assert get_status(loaded) == get_status(experiment)


def test_an_error_in_a_plugin_changes_nothing():
    experiment = fwsp.start_experiment(n_arms=2, algorithm=lambda view: int(view.means[0]))
    experiment.record_rewards([0, 1], [1.0, 0.0])
    experiment.select_arm()
    before = get_status(experiment)
    with pytest.raises(fwsp.ProblemError, match="The rule returned"):
        experiment.record_reward(0, 50.0)
    assert get_status(experiment) == before


def test_the_evidence_of_unordered_linear_data_is_the_least_squares_ratio():
    rng, features = np.random.default_rng(0), np.array(ARMS)
    arms = np.array([2] * 9 + [0] * 5 + [1] * 4)
    rewards = rng.normal(features[arms] @ [-1, 1])
    experiment = fwsp.start_experiment("linear", arms=ARMS, delta=0.1)
    experiment.record_rewards(arms[:14], rewards[:14])
    assert (experiment.answer, experiment.evidence, experiment.means) == (None, 0, None)
    experiment.record_rewards(arms[14:], rewards[14:])
    theta = np.linalg.lstsq(features[arms], rewards)[0]
    covariance = np.linalg.inv(features[arms].T @ features[arms])
    normals = features[1] - features[[0, 2]]
    expected = min((normal @ theta) ** 2 / (2 * normal @ covariance @ normal) for normal in normals)
    assert experiment.means == pytest.approx(features @ theta)
    assert (experiment.answer, experiment.evidence) == ([1], pytest.approx(expected))


def test_no_answer_is_reported_without_support():
    tied = fwsp.start_experiment("bernoulli", n_arms=2, delta=0.1)
    tied.record_rewards([0, 1] * 50, [1] * 100)
    unlisted = fwsp.start_experiment(n_arms=2, answers=["m1 > 4", "m2 > 4"], delta=0.1)
    unlisted.record_rewards([0, 1] * 50, [0] * 100)
    constant = fwsp.start_experiment(n_arms=2, known_variances=False, delta=0.1)
    constant.record_rewards([0, 1] * 4, [3, 4] * 4)
    for experiment in (tied, unlisted, constant):
        assert (experiment.stopped, experiment.answer, experiment.evidence) == (False, None, 0)
        assert "No answer" in experiment.summary()


def test_a_batch_is_tested_only_at_its_end():
    experiment = fwsp.start_experiment("bernoulli", n_arms=2, delta=0.1)
    experiment.record_rewards([0, 1] * 200, [1, 0] * 100 + [0, 1] * 99 + [1, 1])
    assert not experiment.stopped


def test_late_rewards_keep_a_stop_unless_they_contradict_its_answer():
    experiment = fwsp.start_experiment(n_arms=2, delta=0.1)
    experiment.record_rewards([0, 1], [20, 0])
    with pytest.raises(fwsp.ProblemError, match="has stopped"):
        experiment.select_arm()
    experiment.record_reward(0, -18)
    assert (experiment.stopping_round, experiment.answer) == (2, [0])
    assert experiment.evidence == pytest.approx(1 / 3)
    experiment.record_reward(1, 3)
    assert (experiment.stopped, experiment.answer) == (False, [1])


@pytest.mark.parametrize("algorithm", ["fwsp", "track-and-stop", "fws", "uniform", "eb-tc", "rage"])
def test_pending_selections_spread_a_batch_but_are_not_evidence(algorithm):
    experiment = fwsp.start_experiment(n_arms=2, algorithm=algorithm, delta=0.1)
    experiment.record_rewards([0, 1] * 4, [1, 0] * 4)
    arms = [experiment.select_arm() for _ in range(200)]
    assert 90 <= sum(arms) <= 110
    assert experiment.evidence == pytest.approx(1)
    experiment.cancel_selection(0)
    assert experiment.pending.tolist() == [199 - sum(arms), sum(arms)]


@pytest.mark.parametrize("algorithm", ["fwsp", "peps", "track-and-stop", "lingame"])
def test_a_resumed_or_copied_experiment_continues_identically(algorithm, tmp_path):
    experiment = fwsp.start_experiment(n_arms=3, algorithm=algorithm, delta=1e-9, seed=5)
    run_batches(experiment, np.random.default_rng(0), 10)
    experiment.cancel_selection(int(experiment.pending.argmax()))
    loaded = fwsp.load_result(fwsp.save(experiment, tmp_path / "trial.fwsp"))
    experiments = (experiment, loaded, copy.copy(experiment))
    runs = [(run_batches(e, np.random.default_rng(1), 20), get_status(e)) for e in experiments]
    assert runs[0] == runs[1] == runs[2]


@pytest.mark.parametrize(
    ("model", "arm", "reward"),
    [
        *[("bernoulli", 0, reward) for reward in (2, -1, 0.5)],
        *[("poisson", 0, reward) for reward in (-1, 1.5)],
        *[("exponential", 0, reward) for reward in (-1, 0, 1e-200)],
        *[("gaussian", 0, reward) for reward in (math.nan, math.inf, 1e200, None, "a", [1, 2])],
        *[("gaussian", arm, 1) for arm in (-1, 2, 0.5, True, None, "0", math.nan)],
    ],
)
def test_an_invalid_reward_or_arm_changes_nothing(model, arm, reward):
    experiment, control = (fwsp.start_experiment(model, n_arms=2) for _ in range(2))
    for each in (experiment, control):
        each.record_rewards([0, 1], [1, 1])
    with pytest.raises(fwsp.ProblemError, match=r"arm|reward"):
        experiment.record_reward(arm, reward)
    with pytest.raises(fwsp.ProblemError, match=r"arms|rewards"):
        experiment.record_rewards([1, arm, 0], [1, reward, 1])
    assert get_status(experiment) == get_status(control)
    assert all(experiment.select_arm() == control.select_arm() for _ in range(10))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"n_arms": 2, "algorithm": "Oracle"}, "true means"),
        ({"means": [1, 0]}, "remove that key"),
        ({}, "needs n_arms"),
        ({"model": "linear", "n_arms": 2}, "needs arms"),
        ({"model": "linear", "arms": ARMS, "n_arms": 2}, "3 rows"),
        ({"model": "matrix", "n_arms": 2}, "model"),
        ({"n_arms": 3, "task": "pareto"}, "n_outputs"),
        ({"n_arms": 3, "task": "top-k", "k": 3, "structure": ["m1 < 1"]}, "k must"),
        ({"n_arms": 2, "structure": ["m1 < 0", "m1 > 1"]}, "No instance"),
        ({"n_arms": 2, "known_variances": False, "variances": [1, 2]}, "no variances"),
        ({"n_arms": 2, "delta": 1}, "delta"),
    ],
)
def test_invalid_settings_are_refused(keys, message):
    with pytest.raises(fwsp.ProblemError, match=message):
        fwsp.start_experiment(**keys)


def test_rounds_limits_the_selections():
    experiment = fwsp.start_experiment(n_arms=2, rounds=2)
    experiment.record_reward(experiment.select_arm(), 0.0)
    experiment.select_arm()
    with pytest.raises(fwsp.ProblemError, match="rounds = 2"):
        experiment.select_arm()


# Thompson sampling pulls the other arms only O(log t) times, so it does not stop within `rounds`.
@pytest.mark.parametrize("algorithm", [name for name in LIVE_RULES if name != "thompson"])
def test_every_rule_stops_on_batches_after_earlier_data(algorithm):
    rng, means = np.random.default_rng(0), np.array([5.0, 4.0, 6.5])
    experiment = fwsp.start_experiment(n_arms=3, algorithm=algorithm, delta=0.01, rounds=20_000)
    experiment.record_rewards([2, 2, 1, 0], [4.0, 4.0, 5.0, 6.0])
    batch_size = 1
    while not experiment.stopped:
        arms = [experiment.select_arm() for _ in range(batch_size)]
        experiment.record_rewards(arms, rng.normal(means[arms]))
        batch_size = 8
    frame = experiment.to_frame()
    assert experiment.answer == [2]
    assert experiment.means == pytest.approx(frame.groupby("arm_index").reward.mean().to_numpy())
