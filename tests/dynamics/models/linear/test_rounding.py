"""A game's estimate of its own rounding error, against exact rationals."""

from fractions import Fraction

import numpy as np
import pytest
import sympy

from dynamics import half_space_game


def compute_exact_gradient(arms, normal, margin, p):
    A, y, p = (sympy.Matrix(np.vectorize(Fraction)(x).tolist()) for x in (arms, normal, p))
    solved = (A.T * sympy.diag(*p) * A).LUsolve(y)
    return np.array([float((margin * x / y.dot(solved)) ** 2 / 2) for x in A * solved])


@pytest.mark.parametrize("seed", range(30))
def test_the_estimate_covers_a_nearly_singular_design(seed):
    """The normal is nearly arm 1, so the other gradients depend on M's smallest eigenvalue."""
    rng = np.random.default_rng(seed)
    arms, p = rng.normal(size=(8, 5)), np.array([0.25] * 4 + [1e-11] * 4)
    normal = arms[0] + 1e-11 * arms[7]
    game = half_space_game([normal], [-1.0], arms=arms, theta=np.zeros(5))
    error = np.abs(game.gradient(p, [1]) - compute_exact_gradient(arms, normal, 1, p)).max()
    assert error <= 30 * game.measure([p], [[1]]).noise[0]
