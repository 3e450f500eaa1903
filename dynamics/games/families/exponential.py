"""Exponential rewards, parametrised by their mean.

The prior is flat in the rate, so the posterior of the mean is inverse-Gamma.
"""

from dynamics._jit import compiled
from dynamics.games.families.family import Family, compute_log_excess
from dynamics.rng import RngState, sample_gamma


@compiled
def _compute_divergence(mean: float, other: float, weight: float, other_weight: float) -> float:
    mixture = weight * mean + other_weight * other
    return compute_log_excess(other_weight * (mean - other) / mixture, mean / mixture)


@compiled
def _compute_variance(mean: float) -> float:
    return mean * mean


@compiled
def _sample_posterior(rng: RngState, centre: float, weight: float) -> float:
    return centre * weight / sample_gamma(rng, weight + 1)


EXPONENTIAL = Family(
    name="exponential",
    divergence=_compute_divergence,
    variance=_compute_variance,
    build_divergence_expression=lambda mean, other, log: mean / other - 1 - log(mean / other),
    is_valid_mean=lambda means: means > 0,
    range_description="positive",
    sample_posterior=_sample_posterior,
    sample_rewards=lambda rng, means, variances, shape: rng.exponential(means, shape),
)
