"""What the builders accept, record and reject."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from dynamics import ProblemError, bandit, half_space_game, linear_bandit, matrix_game, solve
from dynamics.problems import build

SQUARE = [[1, 0], [0, 1]]
GAMES = {
    "targets": lambda: linear_bandit(
        SQUARE, [1, 2], targets=[[1, 1], [2, 0]], target_labels=["x", "y"], labels=["a", "b"]
    ),
    "pareto": lambda: bandit([[1, 0], [0, 1], [-1, -1]], task="pareto", variances=[1, 2]),
    "plain half-spaces": lambda: half_space_game(
        [[1, -1]], [0], means=[2, 1], scenario_labels=["s"]
    ),
    "linear half-spaces": lambda: half_space_game([[1, -1]], [0], arms=SQUARE, theta=[2, 1]),
    "epsilon": lambda: bandit([1, 1, 0], task="epsilon-best-arm", epsilon=0.5, p0=[0.5, 0.3, 0.2]),
    "control": lambda: bandit([0.2, 0.5, 0.7], "bernoulli", task="beat-control", control=2),
}
LABELS = {
    "targets": ["y beats x"],
    "pareto": [
        "arm 2 dominates arm 1",
        "arm 1 dominates arm 2",
        "arm 3 beats arm 1, arm 2 in objective 1",
        "arm 3 beats arm 2 in objective 1 and arm 1 in objective 2",
        "arm 3 beats arm 1, arm 2 in objective 2",
    ],
    "plain half-spaces": ["s"],
    "linear half-spaces": ["scenario 1"],
    "epsilon": ["arm 2 beats arm 1 by 0.5", "arm 3 beats arm 1 by 0.5"],
    "control": ["arm 1 beats arm 2", "arm 2 beats arm 3"],
}


@pytest.mark.parametrize("name", GAMES)
def test_a_game_is_labelled_and_survives_its_problem_and_pickling(name):
    game = GAMES[name]()
    for copy in (game, build(game.problem), pickle.loads(pickle.dumps(game))):
        assert copy.scenario_labels == LABELS[name]
        assert copy.D(copy.p0) == pytest.approx(game.D(game.p0), rel=1e-15)


def test_data_frames_give_numbers_and_labels():
    table = pd.DataFrame([[1, 0.5], [0, 2], [-1, -1]], index=["low", "mid", "high"])
    p = [0.2, 0.3, 0.5]
    for build_game in (
        matrix_game,
        lambda rows: linear_bandit(rows, pd.Series([1, 0])),
        lambda rows: bandit(rows, task="pareto"),
    ):
        assert build_game(table).arm_labels == ["low", "mid", "high"]
        assert build_game(table.reset_index()).arm_labels == ["low", "mid", "high"]
        assert build_game(table.assign(note=["x", "y", "z"])).arm_labels == ["x", "y", "z"]
        reread = table.set_axis(range(3)).reset_index(names="Unnamed: 0")
        assert build_game(reread).D(p).tolist() == build_game(table).D(p).tolist()
        assert (
            build_game(table).D(p).tolist() == build_game(table.to_numpy().tolist()).D(p).tolist()
        )
    assert bandit(table[0]).scenario_labels == ["mid beats low", "high beats low"]
    assert bandit(pd.DataFrame({"dose": ["5 mg", "9 mg"], "m": [1, 0]})).labels == ("5 mg", "9 mg")
    assert bandit(pd.Series([2, 1])).arm_labels == ["arm 1", "arm 2"]


def test_a_game_does_not_share_its_input():
    means = np.array([1.0, 0.0])
    game = bandit(means)
    means[0] = 5
    assert game.D([0.5, 0.5]) == pytest.approx([1 / 8])


def test_a_zero_arm_cannot_cross_the_threshold():
    game = linear_bandit([[1, 0], [0, 0], [0, 1]], [2, -1], task="threshold", threshold=1)
    assert game.scenario_labels == ["arm 1 is below the threshold", "arm 3 is above the threshold"]
    assert game.D([0.25, 0.5, 0.25]) == pytest.approx([1 / 8, 1 / 2])


def test_one_objective_is_the_best_arm():
    means, p = np.array([0.3, 1.0, 0.5]), [0.2, 0.3, 0.5]
    assert bandit(means[:, None], task="pareto").D(p) == pytest.approx(bandit(means).D(p))


def test_a_tie_off_the_front_leaves_the_answer_defined():
    assert bandit([[1, 1], [0, 0], [0, 0], [0, -1]], task="pareto").front.tolist() == [0]


def test_one_variance_may_be_any_scalar():
    for variance in (4, np.float32(4), np.array(4.0), [4]):
        assert bandit([1, 0], variances=variance).D([0.5, 0.5]) == pytest.approx([1 / 32])


def test_large_integers_and_fractions_are_kept_exact():
    game = matrix_game([[10**20 + 2, 10**20], [10**20, 10**20 + 1]])
    assert solve(game).p == pytest.approx([1 / 3, 2 / 3])
    means = [10**9 + Fraction(1, 3), 10**9]
    for game in (bandit(means), linear_bandit(SQUARE, means)):
        assert solve(game).T_star == pytest.approx(72, rel=1e-12)


def create_collinear_front(count):
    return np.c_[np.arange(count), -np.arange(count)]


INVALID_CALLS = {
    "arm 1 and arm 3 are tied for the best": lambda: bandit([1, 0, 1]),
    "tied for place 2": lambda: bandit([2, 1, 1], task="top-k", k=2),
    "arm 1 and arm 2 are tied": lambda: linear_bandit([[0.1, 0.2], [0.3, 0]], [1, 1]),
    "arm 2 is on the threshold": lambda: bandit([1, 0.5], task="threshold", threshold=0.5),
    "arm 2 is 1.5.*between 0 and 1": lambda: bandit([0.5, 1.5], "bernoulli"),
    "arm 1 is 0.*positive": lambda: bandit([0, 1], "exponential"),
    "cross the threshold 1": lambda: bandit([0.5], "bernoulli", task="threshold", threshold=1),
    "takes no variances": lambda: bandit([1, 2], "poisson", variances=2),
    "variance of arm 2": lambda: bandit([1, 2], variances=[1, 0]),
    "nan at entry 2": lambda: bandit([1, np.nan]),
    "ragged: row 2": lambda: linear_bandit([[1, 0], [1]], [1, 0]),
    "2 columns, but theta has 3": lambda: linear_bandit(SQUARE, [1, 0, 0]),
    "target 2: it is outside the span": lambda: linear_bandit(
        [[1, 0], [2, 0]], [1, 0], targets=SQUARE
    ),
    "same for every theta": lambda: linear_bandit(
        SQUARE, [1, 0], targets=[[0, 0]], task="threshold", threshold=1
    ),
    "1 labels for 2 targets": lambda: linear_bandit(
        SQUARE, [1, 0], targets=SQUARE, target_labels=["x"]
    ),
    "but no targets": lambda: linear_bandit(SQUARE, [1, 0], target_labels=["x", "y"]),
    "1 labels for 3 arms": lambda: bandit([1, 2, 2], labels=["x"]),
    "list of names": lambda: bandit([1, 2], labels="xy"),
    "did you mean 'top-k'": lambda: bandit([1, 2], task="topk"),
    "needs the key 'k'": lambda: bandit([1, 2], task="top-k"),
    "'pareto' does not take the key 'k'": lambda: bandit(SQUARE, task="pareto", k=1),
    "needs the model 'gaussian', not 'poisson'": lambda: bandit(SQUARE, "poisson", task="pareto"),
    "needs the model 'gaussian', not 'linear'": lambda: linear_bandit(
        SQUARE, [1, 0], task="pareto"
    ),
    "only one arm": lambda: bandit([[1, 2]], task="pareto"),
    "there are 2 objectives": lambda: bandit(SQUARE, task="pareto", variances=[1, 2, 3]),
    "arm 2 is at least as good as arm 1": lambda: bandit([[1, 0], [1, 1]], task="pareto"),
    "as good as arm 3": lambda: bandit([[1, 0], [0, 1], [1, 0]], task="pareto"),
    "has 999,000 scenarios": lambda: bandit(create_collinear_front(1000), task="pareto"),
    "has 77,558,970 scenarios": lambda: bandit(np.r_[np.eye(15), -np.ones((1, 15))], task="pareto"),
    "over 3,998,000 scenarios": lambda: bandit(create_collinear_front(2001), task="pareto"),
    "epsilon must be positive": lambda: bandit([1, 0], task="epsilon-best-arm", epsilon=0),
    "arm 2 is 1 below the highest": lambda: bandit(
        [1, 0], task="epsilon-best-arm", epsilon=0.5, answer=2
    ),
    "answer = 2 cannot be certified": lambda: bandit(
        [0.3, 0.2], task="epsilon-best-arm", epsilon=0.1, answer=2
    ),
    "answer must be at most 2": lambda: bandit(
        [1, 0], task="epsilon-best-arm", epsilon=2, answer=3
    ),
    "'best-arm' does not take the key 'answer'": lambda: bandit([1, 0], answer=1),
    "'top-k' does not take the key 'answer'": lambda: linear_bandit(
        SQUARE, [1, 0], task="top-k", k=1, answer=1
    ),
    "control must be at least 1": lambda: bandit([1, 0], task="beat-control", control=0),
    "arm 3 is tied with the control": lambda: bandit([1, 0, 1], task="beat-control", control=1),
    "either means, or both": lambda: half_space_game(SQUARE, [0, 0], arms=SQUARE),
    "offsets has 1 entries": lambda: half_space_game(SQUARE, [0], means=[1, 1]),
    "2 columns, but means has 3": lambda: half_space_game(SQUARE, [0, 0], means=[1, 1, 1]),
    "truth lies in the half-space of scenario 2": lambda: half_space_game(
        SQUARE, [0, 1], means=[1, 1]
    ),
    "normal of scenario 1 is zero": lambda: half_space_game([[0, 0]], [-1], means=[1, 1]),
    "scenario 2: it is outside": lambda: half_space_game(
        SQUARE, [0, 0], arms=[[1, 0]], theta=[1, 1]
    ),
    "'arm 2 beats arm 1' is 7.07e-201": lambda: bandit([1e-200, 0]),
    "'arm 2 beats arm 1' is 5e\\+99": lambda: linear_bandit(SQUARE, [1e100, 0]),
    "'objective 2' is 1e\\+100": lambda: bandit(SQUARE, task="pareto", variances=[1, 1e-200]),
    "scenario must be at most 0": lambda: bandit([1, 0]).alternative([0.5, 0.5], 1),
    "no alternatives": lambda: matrix_game(SQUARE).alternative([0.5, 0.5], 0),
    "theta and arms have the same names in different orders": lambda: linear_bandit(
        pd.DataFrame({"x": [1, 0], "y": [0, 2]}), pd.Series({"y": 1, "x": 0})
    ),
    "variances and means have the same names": lambda: bandit(
        pd.Series([1, 0]), variances=pd.Series([4, 2]).sort_values()
    ),
    "payoff has '1,5' in row 1": lambda: matrix_game(pd.DataFrame([["1,5", 2], ["0,5", 3]])),
    "measure target 2": lambda: linear_bandit([[1, 0]], [1, 0], targets=[[1, 0], [2, 1e-10]]),
    "limited to 1,000 arms": lambda: half_space_game(np.ones((1, 1001)), [0], means=np.ones(1001)),
}


@pytest.mark.parametrize("cause", INVALID_CALLS)
def test_an_error_names_its_cause(cause):
    with pytest.raises(ProblemError, match=cause):
        INVALID_CALLS[cause]()
