"""The limit of a path: arrival in finite time, an infinite cycle, or one of several optima."""

import math

import pytest

from dynamics import formula_game, integrate, linear_bandit


@pytest.mark.parametrize(
    "formula, maximizer, tolerance",
    [("p1*p2", 0.5, 1e-12), ("-(p1 - 0.3)^2", 0.3, 1e-12), ("-(p1 - 0.3)^4", 0.3, 1e-3)],
)
def test_arrival_at_a_maximum(formula, maximizer, tolerance):
    """Arm 2 is active until p₁ = 0.6·e⁻ᵗ reaches the maximiser."""
    path = integrate(formula_game([formula], 2), p0=[0.6, 0.4])
    assert path.arrival_time == pytest.approx(math.log(0.6 / maximizer), abs=tolerance)


def test_arrival_at_a_zeno_point_with_no_diagonal_in_H():
    path = integrate(formula_game(["p1*p2", "2*p1*p3"], 3), at=[2])
    assert path.arrival_time < 2 and path.p[0] == pytest.approx([1 / 2, 1 / 3, 1 / 6], abs=1e-12)
    assert path.error[0] < 1e-10


@pytest.mark.parametrize("tolerance", [1e-2, 1e-3])
def test_a_cycle_along_which_D_is_linear_never_arrives(tolerance):
    """With p₂ = p₃ the game is bilinear, so V = V(0)·e⁻ᵗ although H is not 0."""
    game = formula_game(["p1", "p2*p3/(p2 + p3)"], 3)
    path = integrate(game, at=[14], tolerance=tolerance)
    assert path.arrival_time is None
    assert path.p[0] == pytest.approx([0.2, 0.4, 0.4], abs=path.error[0])


@pytest.mark.parametrize(
    "arms, theta",
    [
        ([[-1, 2, 2], [-1, 2, -1], [0, 1, 0], [0, 1, 2]], [0, 1, 2]),
        ([[0, 0, 2], [-1, 2, -1], [-1, -1, 2], [0, 2, 0]], [1, 0, 3]),
    ],
)
def test_a_path_converges_to_one_of_several_optima(arms, theta):
    """Only decaying scenarios distinguish these optima, and p converges at their rate."""
    path = integrate(linear_bandit(arms, theta), at=[16, 25, 30, 200])
    for p in path.p[1:]:
        assert p == pytest.approx(path.p[0], abs=1e-5)
    assert path.error.max() < 1e-4
