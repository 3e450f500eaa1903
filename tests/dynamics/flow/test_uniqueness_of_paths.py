"""Where the inclusion has many solutions: the default's symmetry, `unique`, and seeds."""

import numpy as np
import pytest

from dynamics import integrate, linear_bandit, matrix_game
from tests.dynamics.flow.validator import find_violations


@pytest.mark.parametrize("seed", range(20))
def test_duplicate_arms_stay_equal_for_all_time(seed):
    rng = np.random.default_rng(seed)
    arms, theta = rng.normal(size=(4, 2)), rng.normal(size=2)
    duplicate = np.argsort(arms @ theta)[-2]
    path = integrate(linear_bandit([*arms, arms[duplicate]], theta), at=np.arange(4, 40, 4))
    assert path.p[:, duplicate] == pytest.approx(path.p[:, -1], abs=1e-10)


def test_mirrored_arms_stay_equal_with_a_small_error():
    path = integrate(linear_bandit([[1, 0], [0, 2], [-1, 0]], [3, 1]), at=[10, 15, 20])
    assert path.p[:, 0] == pytest.approx(path.p[:, 2], abs=1e-12)
    assert path.error.max() < 1e-10


def test_a_zero_weight_tie_is_reported_as_not_unique():
    """Against column 2, the only best reply to both, rows 1 and 2 may be mixed in any way."""
    game = matrix_game([[1, 0, 0], [0, 0, 1], [-1, 0, 0]])
    path, seeded = (integrate(game, at=[1], seed=seed) for seed in (None, 1))
    assert path.unique is False and path.q[0] == pytest.approx([0.5, 0.5, 0])
    assert find_violations(seeded) == [] and abs(seeded.p[0, 0] - path.p[0, 0]) > 1e-3


@pytest.mark.parametrize("seed", range(100))
def test_a_unique_path_is_the_limit_of_those_from_nearby_starts(seed):
    rng = np.random.default_rng(seed)
    game = matrix_game(rng.integers(-1, 2, (3, 3)))
    path = integrate(game, at=[1])
    starts = 1 / 3 + 1e-9 * (rng.dirichlet(np.ones(3), (6, 2)) - 1 / 3)
    nearby = [integrate(game, at=[1], p0=p0, mu0=mu0) for p0, mu0 in starts]
    distance = max(np.abs([other.p - path.p, other.mu - path.mu]).max() for other in nearby)
    assert distance < 1e-4 or path.unique is False
