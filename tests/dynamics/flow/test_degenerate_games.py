"""Degenerate games, starts near the boundary, extreme scales and unusual sample times."""

import numpy as np
import pytest

from dynamics import BudgetError, bandit, formula_game, integrate, linear_bandit, load, matrix_game
from tests.dynamics.flow.sweep import validate_random_path
from tests.dynamics.flow.validator import find_violations
from tests.dynamics.models.polyhedral.random_polyhedra import generate_game

RANDOM = np.random.default_rng(7)
SPHERE = RANDOM.normal(size=(40, 4))
SPHERE /= np.linalg.norm(SPHERE, axis=1, keepdims=True)
INTEGERS = np.array(
    [[2, 1, 0], [1, 1, 1], [0, 1, -1], [1, 0, 0], [-1, 2, 1], [0, 0, 2], [1, -1, 0]]
)
NOISE = RANDOM.normal(size=INTEGERS.shape)
ROCK_PAPER_SCISSORS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
DUPLICATED = linear_bandit([[1, 0], [0, 1], [0, 1], [0.9, 0.3]], [1, 0])

GAMES = {
    "equal gaps": bandit([1, 0, 0, 0, 0]),
    "top 2, tied inside": bandit([4, 4, 2, 1, 0], task="top-k", k=2),
    "duplicate arms": DUPLICATED,
    "mirrored arms": linear_bandit([[1, 0], [0, 1], [0, -1], [-1, 0]], [1, 0]),
    "collinear arms": linear_bandit([[1, 1], [2, 2], [3, 3], [1, 0]], [1, 0.5]),
    "a zero arm": linear_bandit([[0, 0], [1, 0], [0, 1]], [-1, -2]),
    "unit norm": linear_bandit(SPHERE, [1, 0.3, -0.2, 0.5]),
    **{
        f"integers with noise {noise}": linear_bandit(INTEGERS + noise * NOISE, [2, 1, 0])
        for noise in (0, 1e-15, 1e-12, 1e-9, 1e-6)
    },
    "repeated rows": matrix_game([[1, 0, 2], [1, 0, 2], [0, 2, 1], [0, 2, 1]]),
    "a zero block": matrix_game([[0, -1, 0], [1, 0, 0], [0, 0, 0]]),
    "a guard that starts at its threshold": matrix_game(
        [[1, 0, -1, 1], [0, 0, 1, 0], [0, 1, 0, 0]]
    ),
    "all zero": matrix_game(np.zeros((3, 2))),
    "a fast neutral cycle": matrix_game(ROCK_PAPER_SCISSORS + 1e-6 * NOISE[:3]),
    "a subspace": linear_bandit([[1, 0, 1], [0, 1, 1], [1, 1, 2], [2, -1, 1]], [1, 0.2, 0]),
    "one dimension": linear_bandit([[1], [2], [-3]], [1]),
    "two arms": bandit([1, 0], variances=[1, 4]),
    "one scenario": matrix_game([[1], [3], [2]]),
    "one arm": matrix_game([[1, 3, 2]]),
    "a singular optimum": linear_bandit(
        [[1, 0], [0, 1], [0.9, 0.5]], [1, 0], targets=[[1, 0], [0, 0]]
    ),
    "spread variances": bandit([1, 0.7, 0.5, 0.2, 0], variances=[1e-4, 1e4, 1, 1e-2, 1e2]),
    "spread linear variances": linear_bandit(INTEGERS, [2, 1, 0], variances=np.logspace(-4, 4, 7)),
    "a tiny gap": bandit([1, 0.9999, 0.5, 0]),
}


def is_bilinear(game):
    return np.abs(game.hessian(*game.start())).max() < 1e-12


@pytest.mark.parametrize("name", GAMES)
def test_a_degenerate_game(name):
    assert find_violations(integrate(GAMES[name], until=8)) == []


@pytest.mark.parametrize("name", [name for name, game in GAMES.items() if not is_bilinear(game)])
def test_a_bandit_converges_by_time_200(name):
    game = GAMES[name]
    path = integrate(game, at=[200])
    # path.V is extrapolated at late times, so V is recomputed from the state. By concavity,
    # V bounds F* - min D from above.
    p, mu = path.p[0], path.mu[0]
    D, gradient = game.D(p), game.gradient(p, mu)
    V = gradient.max() - p @ gradient + mu @ D - D.min()
    assert abs(V) <= 1e-7 * D.min()


@pytest.mark.parametrize(
    "index", [*range(150), 1016, 1017, 1030, 1921, 2355, 3655, 6292, 8005, 9852]
)
def test_a_random_game(index):
    assert validate_random_path(index)[1] == []


def test_a_hundred_arms_arrive():
    path = integrate(bandit(np.linspace(1, 0.2, 100)), at=[20], tolerance=1e-6)
    p = path.p[0]
    assert path.arrival_time < 20
    assert p[0] ** 2 == pytest.approx((p[1:] ** 2).sum(), rel=1e-9)
    assert np.ptp(path.game.D(p)) < 1e-9 * path.game.D(p).min()


def test_a_start_at_the_equilibrium_stays_there():
    path = integrate(load("three-arm"), until=5, p0=[1e-300, 2 / 3, 1 / 3], mu0=[1, 0])
    assert path.p == pytest.approx(np.tile([0, 2 / 3, 1 / 3], (len(path.t), 1)), abs=1e-13)
    assert integrate(matrix_game(ROCK_PAPER_SCISSORS)).arrival_time == 0


@pytest.mark.parametrize("name", ["three-arm", "gaussian-3", "soare"])
@pytest.mark.parametrize("distance", [1e-9, 1e-14, 1e-40])
def test_a_start_near_a_face_with_mu_at_a_vertex(name, distance):
    game = load(name)
    for arm in range(game.n_arms):
        for p0 in (np.eye(game.n_arms)[arm] + distance, 1 - np.eye(game.n_arms)[arm] + distance):
            mu0 = np.eye(game.n_scenarios)[arm % game.n_scenarios]
            assert find_violations(integrate(game, until=6, p0=p0 / p0.sum(), mu0=mu0)) == []


def test_read_only_arrays_are_accepted():
    p0, at = np.array([0.2, 0.3, 0.5]), np.array([2.0, 1.0])
    p0.flags.writeable = at.flags.writeable = False
    assert integrate(load("three-arm"), at=at, p0=p0).p[:, 0] == pytest.approx(0.2 * np.exp(-at))


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_scale_of_theta_changes_nothing(scale):
    arms, theta = INTEGERS + NOISE, np.array([2, 1, 0.3])
    unscaled, scaled = (integrate(linear_bandit(arms, c * theta), at=[1, 3, 9]) for c in (1, scale))
    assert scaled.p == pytest.approx(unscaled.p, abs=1e-11)
    assert pytest.approx(unscaled.V * scale**2, rel=1e-6, abs=1e-13 * scale**2) == scaled.V


def test_unsorted_repeated_and_boundary_times():
    game = load("gaussian-3")
    full_path = integrate(game, until=10)
    for at in ([3, 1, 3, 0, 1], full_path.switch_times[:5], [5, 200]):
        assert integrate(game, at=at).p == pytest.approx(
            full_path(np.minimum(at, 10))[0], abs=1e-12
        )
    empty_path = integrate(game, until=0)
    assert empty_path.t.tolist() == [0] and empty_path.p == pytest.approx(np.full((1, 3), 1 / 3))


@pytest.mark.parametrize("depth", [1e-3, 1e-6, 1e-9, 0, -1e-9])
def test_a_nearly_tangent_guard(depth):
    """While p₁ rises to 1, the second scenario is the lower only where |p₁ − 0.8| < √depth."""
    game = formula_game(["9*p1", "9*p1 + (p1 - 0.8)^2 - depth"], 2, {"depth": depth})
    path = integrate(game, at=[3], mu0=[1, 0])
    width = np.sqrt(max(depth, 0))
    entry_time, exit_time = np.log(0.5 / (0.2 + width)), np.log(0.5 / (0.2 - width))
    assert path.mu[0, 1] == pytest.approx(np.exp(exit_time - 3) - np.exp(entry_time - 3), abs=1e-9)


def test_symmetric_arms_are_treated_alike_unless_there_is_a_seed():
    path = integrate(DUPLICATED, until=5)
    assert path.unique is False and path.p[:, 1] == pytest.approx(path.p[:, 2], abs=1e-12)
    seeded = integrate(DUPLICATED, at=path.t, seed=1)
    assert find_violations(seeded) == [] and abs(seeded.p[-1, 1] - seeded.p[-1, 2]) > 1e-3
    assert seeded.p[:, 1:3].sum(axis=1) == pytest.approx(2 * path.p[:, 1], abs=1e-10)


def test_a_singular_equilibrium_is_not_unique():
    assert integrate(bandit([[0, 1], [1, 0]], task="pareto")).unique is False
    assert integrate(matrix_game(ROCK_PAPER_SCISSORS)).unique is True


def test_an_arm_that_only_tends_to_a_tie_leaves_no_choice():
    assert integrate(load("formula-concave"), until=20).unique is None


def test_unbounded_work_stops_with_the_path_so_far():
    with pytest.raises(BudgetError, match="smaller `until`") as caught:
        integrate(load("rock-paper-scissors"), until=30, budget=20_000)
    assert 5 < caught.value.path.until < 30 and find_violations(caught.value.path) == []


def test_a_bilinear_game_never_arrives():
    path = integrate(load("rock-paper-scissors"), at=[30], tolerance=1e-3)
    assert path.arrival_time is None and path.p[0] == pytest.approx(np.full(3, 1 / 3), abs=1e-3)


@pytest.mark.parametrize(("model", "seed"), [("gaussian", 21), ("poisson", 33)])
def test_a_weight_that_turns_negative_at_a_jump_of_the_hessian(model, seed):
    assert find_violations(integrate(generate_game(model, seed), until=4)) == []
