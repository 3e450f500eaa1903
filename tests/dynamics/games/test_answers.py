"""Among several correct answers, the game certifies the one with the least T*."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from dynamics import bandit, linear_bandit, load, solve
from dynamics.games.answers import describe_answer, export_answer, pin_answer
from dynamics.problems import build
from dynamics.storage import load_result, save

REFERENCE = Path(__file__).parents[2] / "reference"
TASK = "epsilon-best-arm"


def compute_characteristic_time(means, variances, epsilon, index):
    """min Σσ²/v over the estimates' variances v, subject to v[index] + v[j] ≤ margin[j]²/2."""
    limits = np.delete(means[index] - means + epsilon, index) ** 2 / 2
    others = np.delete(variances, index)
    return minimize_scalar(
        lambda v: variances[index] / v + (others / (limits - v)).sum(),
        bounds=(0, limits.min()),
        options={"xatol": 1e-14},
    ).fun


@pytest.mark.parametrize("variances", list(permutations([2, 1.99, 0.01])))
def test_row_order_does_not_change_the_value(variances):
    game = bandit([0.5] * 3, task=TASK, epsilon=0.1, variances=variances)
    assert game.answer.number == variances.index(0.01) + 1
    assert solve(game).T_star == pytest.approx(200 * (0.1 + 3.99**0.5) ** 2, rel=1e-12)


def test_linear_answer_need_not_have_the_highest_mean():
    problem = load(REFERENCE / "faults" / "epsilon-linear.toml").problem
    for order in permutations(range(3)):
        game = build({**problem, "arms": problem["arms"][list(order)]})
        assert order[game.answer.number - 1] == 1
        assert solve(game).T_star <= 55.41


@pytest.mark.parametrize("seed", range(15))
def test_independent_arms_match_a_scalar_minimisation(seed):
    random = np.random.default_rng(seed)
    means, variances = random.integers(0, 6, 8) / 50, 10 ** random.uniform(-2, 1, 8)
    epsilon = random.choice([0.05, 0.3, 3])
    correct = np.flatnonzero(means > means.max() - epsilon)
    expected = min(compute_characteristic_time(means, variances, epsilon, i) for i in correct)
    keys = {"task": TASK, "epsilon": epsilon, "variances": variances}
    for game in (bandit(means, **keys), linear_bandit(np.eye(8), means, **keys)):
        assert solve(game).T_star == pytest.approx(expected, rel=1e-8)
        assert game.answer.correct_count == len(correct)


@pytest.mark.parametrize("seed", range(12))
def test_pruning_matches_solving_every_answer(seed):
    random = np.random.default_rng(seed)
    arms, theta = random.normal(size=(12, 3)), random.normal(size=3) * random.choice([0, 0.1, 0.5])
    targets = random.integers(-1, 2, (10, 3)) if seed % 2 else None
    keys = {"task": TASK, "epsilon": 1, "targets": targets, "variances": random.uniform(0.1, 2, 12)}
    means = (arms if targets is None else targets) @ theta
    expected = min(
        solve(linear_bandit(arms, theta, answer=index + 1, **keys)).T_star
        for index in np.flatnonzero(means > means.max() - 1)
    )
    assert solve(linear_bandit(arms, theta, **keys)).T_star == pytest.approx(expected, rel=1e-9)


def test_new_parameters_choose_again_unless_the_answer_is_pinned():
    problem = {"model": "gaussian", "task": TASK, "epsilon": 0.1, "means": [0, 0, 0]}
    game = build(problem | {"variances": [1, "v", 2], "parameters": {"v": 0.5}})
    assert game.answer.number == 2
    assert build(game.problem, {"v": 3}).answer.number == 1
    assert build(pin_answer(game), {"v": 3}).answer.number == 2


@pytest.mark.parametrize("answer", [None, 2])
def test_saved_result_keeps_its_answer(answer, tmp_path):
    keys = {"task": TASK, "epsilon": 0.1, "variances": [2, 1.99, 0.01], "labels": ["a", "b", "c"]}
    game = bandit([0.5] * 3, answer=answer, **keys)
    loaded = load_result(save(solve(game), tmp_path / "result.fwsp")).game
    label = "b" if answer else "c"
    assert export_answer(loaded) == {
        "answer": answer or 3,
        "answer_label": label,
        "correct_answer_count": 3,
        "answer_pinned": answer is not None,
    }
    assert loaded.problem.get("answer") == answer
    assert loaded.scenario_labels == game.scenario_labels
    assert describe_answer(loaded)[0].startswith(f"Answer certified: {label} ")


def test_released_result_keeps_the_highest_mean():
    game = load_result(REFERENCE / "saved-v1" / "integrate-epsilon.fwsp").game
    assert game.answer.number == 1
    assert solve(build(game.problem)).T_star == pytest.approx(165.3, abs=0.05)
