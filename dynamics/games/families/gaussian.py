"""Gaussian rewards, with a flat prior. The game scales each arm by its precision 1/σ²."""

import math

import numpy as np

from dynamics._jit import compiled
from dynamics.games.families.family import Family
from dynamics.rng import RngState, sample_normal


@compiled
def _compute_divergence(mean: float, other: float, weight: float, other_weight: float) -> float:
    shift = other_weight * (other - mean)
    return shift * shift / 2


@compiled
def _compute_variance(mean: float) -> float:
    return 1.0


@compiled
def _sample_posterior(rng: RngState, centre: float, weight: float) -> float:
    return centre + sample_normal(rng) / math.sqrt(weight)


GAUSSIAN = Family(
    name="gaussian",
    divergence=_compute_divergence,
    variance=_compute_variance,
    build_divergence_expression=lambda mean, other, log: (mean - other) ** 2 / 2,
    is_valid_mean=np.isfinite,
    range_description="finite",
    sample_posterior=_sample_posterior,
    sample_rewards=lambda rng, means, variances, shape: (
        means + variances**0.5 * rng.standard_normal(shape)
    ),
    mean_bounds=(-math.inf, math.inf),
)
