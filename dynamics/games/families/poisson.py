"""Poisson rewards, with a flat prior and a Gamma posterior."""

from dynamics._jit import compiled, kernel
from dynamics.games.families.family import Family, compute_log_excess
from dynamics.rng import RngState, sample_gamma


@kernel
def compute_count_divergence(mean: float, shift: float, shifted: float) -> float:
    """Return the Poisson divergence KL(`mean`, `shifted`), where `shifted` = `mean` + `shift`."""
    if mean <= 1e-30 * shifted:  # Its terms are below rounding, and dividing by it may overflow.
        return shifted
    return mean * compute_log_excess(shift / mean, shifted / mean)


@compiled
def _compute_divergence(mean: float, other: float, weight: float, other_weight: float) -> float:
    return compute_count_divergence(
        mean, other_weight * (other - mean), weight * mean + other_weight * other
    )


@compiled
def _compute_variance(mean: float) -> float:
    return mean


@compiled
def _sample_posterior(rng: RngState, centre: float, weight: float) -> float:
    return sample_gamma(rng, centre * weight) / weight


POISSON = Family(
    name="poisson",
    divergence=_compute_divergence,
    variance=_compute_variance,
    build_divergence_expression=lambda mean, other, log: (
        other - mean + (mean * log(mean / other) if mean != 0 else 0)
    ),
    is_valid_mean=lambda means: means >= 0,
    range_description="at least 0",
    sample_posterior=_sample_posterior,
    sample_rewards=lambda rng, means, variances, shape: rng.poisson(means, shape),
    prior_sum=1.0,
    is_discrete=True,
    max_simulated_mean=1e18,
)
