"""Sample points of the simplex at every distance from its faces."""

import numpy as np

from dynamics.arrays import Array


def normalize_points(points: Array) -> Array:
    """Scale each row of `points` to sum to 1."""
    return points / points.sum(axis=-1, keepdims=True)


def sample_central_points(rng: np.random.Generator, count: int, n_arms: int) -> Array:
    """Return `count` points from the Dirichlet distribution with parameter 2."""
    return normalize_points(rng.gamma(2.0, size=(count, n_arms)))


def sample_boundary_points(
    rng: np.random.Generator, count: int, n_arms: int, decades: float
) -> Array:
    """Return `count` points with some weights as small as 10^−decades, jointly or separately."""
    depth = decades * rng.random((count, 1)) ** 3
    exponents = np.where(rng.random((count, 1)) < 0.5, 1.0, rng.random((count, n_arms)))
    is_small = rng.random((count, n_arms)) < rng.random((count, 1))
    return normalize_points(
        rng.uniform(0.01, 1, (count, n_arms)) * 10 ** (-depth * exponents * is_small)
    )


def perturb_points(rng: np.random.Generator, points: Array, decades: float) -> Array:
    """Perturb each point by a relative amount between 1 and 10^−decades."""
    scales = 10 ** (-decades * rng.random((len(points), 1)))
    return normalize_points(points * np.exp(scales * rng.standard_normal(points.shape)))


def compute_max_step(p: Array, direction: Array) -> Array:
    """Return the largest step for which p ± step·direction stays in the simplex."""
    with np.errstate(divide="ignore", over="ignore"):
        return (p / np.abs(direction)).min(axis=-1)
