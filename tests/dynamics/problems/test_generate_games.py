import numpy as np
import pytest

from dynamics import ProblemError, build, generate_games


@pytest.mark.parametrize(
    "model", ["gaussian", "bernoulli", "poisson", "exponential", "linear", "matrix"]
)
def test_games_cover_the_arm_range_and_rebuild(model):
    games = generate_games(model, n_arms=(3, 5), count=30, seed=1)
    assert len(games) == 30 and {game.n_arms for game in games} == {3, 4, 5}
    game = games[0]
    np.testing.assert_array_equal(build(game.problem).D(game.p0), game.D(game.p0))


def test_games_depend_on_the_seed_and_not_on_the_count():
    def list_means(count, seed):
        return [list(game.problem["means"]) for game in generate_games(count=count, seed=seed)]

    assert list_means(5, 3) == list_means(9, 3)[:5] != list_means(5, 4)


def test_task_keys_and_dimension_reach_the_builder():
    assert {game.n_scenarios for game in generate_games("poisson", 5, 4, task="top-k", k=2)} == {6}
    for model, task, key in [("linear", None, "arms"), ("gaussian", "pareto", "means")]:
        (game,) = generate_games(model, 6, 1, task=task, dimension=4)
        assert np.shape(game.problem[key]) == (6, 4)
    (game,) = generate_games("matrix", 3, 1, dimension=7)
    assert (game.n_arms, game.n_scenarios) == (3, 7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "gausian"}, "did you mean"),
        ({"n_arms": (5, 3)}, "least value first"),
        ({"n_arms": 1}, "at least 2"),
        ({"count": 0}, "count"),
        ({"dimension": 2}, "pareto"),
        ({"task": "top-k"}, "needs the key 'k'"),
        ({"means": [1, 0]}, "drawn at random"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(ProblemError, match=message):
        generate_games(**arguments)
