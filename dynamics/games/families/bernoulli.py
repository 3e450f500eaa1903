"""Bernoulli rewards, with a uniform prior and a Beta posterior.

The divergence is the Poisson divergence of the successes plus that of the failures.
"""

from dynamics._jit import compiled
from dynamics.arrays import EPSILON
from dynamics.games.families.family import Family
from dynamics.games.families.poisson import POISSON, compute_count_divergence
from dynamics.rng import RngState, sample_gamma


@compiled
def _compute_divergence(mean: float, other: float, weight: float, other_weight: float) -> float:
    shift = other_weight * (other - mean)
    successes = compute_count_divergence(mean, shift, weight * mean + other_weight * other)
    failures = compute_count_divergence(
        1 - mean, -shift, weight * (1 - mean) + other_weight * (1 - other)
    )
    return successes + failures


@compiled
def _compute_variance(mean: float) -> float:
    return mean * max(1 - mean, EPSILON / 2)  # A mixture can round to 1.


@compiled
def _sample_posterior(rng: RngState, centre: float, weight: float) -> float:
    successes = sample_gamma(rng, centre * weight)
    return successes / (successes + sample_gamma(rng, (1 - centre) * weight))


BERNOULLI = Family(
    name="bernoulli",
    divergence=_compute_divergence,
    variance=_compute_variance,
    build_divergence_expression=lambda mean, other, log: (
        POISSON.build_divergence_expression(mean, other, log)
        + POISSON.build_divergence_expression(1 - mean, 1 - other, log)
    ),
    is_valid_mean=lambda means: (means >= 0) & (means <= 1),
    range_description="between 0 and 1",
    sample_posterior=_sample_posterior,
    sample_rewards=lambda rng, means, variances, shape: rng.random(shape) < means,
    prior_count=2.0,
    prior_sum=1.0,
    is_discrete=True,
    mean_bounds=(0.0, 1.0),
)
