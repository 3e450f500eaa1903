"""The updaters and block bounds of large games, against a full evaluation at every step."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dynamics import ProblemError, bandit, iterate
from dynamics.iterates import RULES
from dynamics.iterates.block_bounds import create_block_bounds, raise_bound, select_from_blocks

RNG = np.random.default_rng(2)
GAMES = {
    "best arm": lambda: bandit(RNG.normal(size=150), variances=RNG.lognormal(0, 2, 150)),
    "equal gaps": lambda: bandit([0] * 70 + [1] + [0] * 70),
    "gaps that cancel": lambda: bandit(1e6 + RNG.permutation(100) / 10),
    "top-k": lambda: bandit(RNG.normal(size=110), task="top-k", k=12),
    "all but one": lambda: bandit(RNG.normal(size=110), task="top-k", k=109),
    "tied top-k": lambda: bandit([1, 0, 0] * 10, task="top-k", k=10),
    "poisson": lambda: bandit(RNG.uniform(1, 9, 100), model="poisson", task="top-k", k=3),
    "threshold": lambda: bandit(RNG.normal(size=130), task="threshold", threshold=0.1),
    "pareto": lambda: bandit(RNG.normal(size=(16, 3)), task="pareto", variances=[1, 4, 0.1]),
    "symmetric pareto": lambda: bandit([[3, 1], [1, 3], [2, 2], *[[1, 1]] * 30], task="pareto"),
    "pareto, all on the front": lambda: bandit([[k, -k * k] for k in range(12)], task="pareto"),
    "pareto, one on the front": lambda: bandit([[2, 2], [0, 1], [1, 0], [0, 0]], task="pareto"),
}
GAMES = {name: create_game() for name, create_game in GAMES.items()}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", GAMES)
def test_the_updater_changes_no_step(name, rule, monkeypatch):
    game = GAMES[name]
    settings = [{"n0": 1}, {"seed": 3}, {"n0": 10**5}]
    runs = [iterate(game, 1500, rule=rule, checkpoints=3, **setting) for setting in settings]
    monkeypatch.setattr(type(game), "create_updater", lambda *arguments: None)
    for run, setting in zip(runs, settings):
        expected = iterate(game, 1500, rule=rule, checkpoints=3, **setting)
        assert_array_equal(run.p, expected.p)
        assert_array_equal(run.mu, expected.mu)


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize("size", [96, 99, 1001])
def test_block_bounds_select_the_first_best_score(size, sign):
    rng, bounds = np.random.default_rng(size), create_block_bounds(size)
    values, bounds.upper[:] = rng.integers(0, size, size).astype(float), np.inf
    for _ in range(100):
        index = select_from_blocks(bounds, values, sign, 1e-13, 0.0)
        assert index == (sign * values).argmax()
        assert bounds.is_tied == (np.count_nonzero(values == values[index]) > 1)
        for changed in (index, rng.integers(size)):
            values[changed] = rng.integers(size)
            raise_bound(bounds, changed, sign * values[changed])


@pytest.mark.parametrize("objective_count", [2, 3, 10])
def test_an_over_limit_pareto_front_is_refused_before_it_is_listed(objective_count):
    means = np.abs(np.random.default_rng(0).normal(size=(100_000, objective_count)))
    with pytest.raises(ProblemError, match=r"over 500,000 scenarios.*at least \d are on"):
        bandit(means / np.linalg.norm(means, axis=1)[:, None], task="pareto")
