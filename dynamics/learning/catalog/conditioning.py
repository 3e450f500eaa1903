"""Sampling from the posterior conditioned on a union of convex scenarios.

A scenario lies in the half-space that supports it at its closest point to the posterior's centre.
A proposal selects such a half-space in proportion to its probability and samples within it. It is
accepted if it lies in the scenario, with probability 1/(number of scenarios that contain it). For a
Gaussian posterior an accepted sample is exact. At a corner of a scenario, few proposals are
accepted, so after `MAX_PROPOSALS` the result is the closest point of a selected scenario.
"""

import math

from dynamics._jit import compiled, kernel
from dynamics._linalg.vectors import copy_vector, vector_min
from dynamics.learning.catalog.state import (
    Catalog,
    ScenarioSet,
    get_current_set,
    project_onto_structure,
)
from dynamics.learning.posteriors.conditioning import (
    MAX_TRUNCATED_PROBABILITY,
    PROPOSALS_PER_ESTIMATE,
    compute_log_tail,
)
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.rng import (
    RngState,
    exp_negative,
    propose_normal_tail,
    sample_categorical,
    sample_uniform,
)

MAX_PROPOSALS = 32
# A scenario whose z² exceeds the least by this much is projected only at intervals of rounds.
NEGLIGIBLE_SQUARE, REFRESH_INTERVAL = 40.0, 32
# The z-score of a scenario whose projection failed.
MAX_Z = 1e150


@kernel
def _compute_z_scores(posterior: PosteriorState, catalog: Catalog, scenarios: ScenarioSet) -> None:
    """Set `z` to √(2D) at the posterior's centre. Between refreshes, skip negligible scenarios."""
    scenarios.set_instance(scenarios.state, posterior.centre, posterior.counts)
    max_z = math.sqrt(vector_min(scenarios.z) ** 2 + NEGLIGIBLE_SQUARE)
    if posterior.t >= scenarios.refresh_round:
        interval = min(posterior.t // REFRESH_INTERVAL, REFRESH_INTERVAL)
        max_z, scenarios.refresh_round = math.inf, posterior.t + interval
    for x in range(len(scenarios.z)):
        if scenarios.z[x] > max_z:
            continue
        distance = scenarios.project(scenarios.state, x, catalog.divergences)
        scenarios.z[x] = math.sqrt(2 * distance) if distance >= 0 else MAX_Z


@kernel
def _compute_proposal_weights(scenarios: ScenarioSet) -> tuple[float, float]:
    """Set `proposal_weights` ∝ Φ(−z), and return their sum and the log of Σ Φ(−z)."""
    min_z, total = vector_min(scenarios.z), 0.0
    max_log_tail = compute_log_tail(min_z)
    for x in range(len(scenarios.z)):
        scenarios.proposal_weights[x] = exp_negative(
            max_log_tail - compute_log_tail(scenarios.z[x])
        )
        total += scenarios.proposal_weights[x]
    return total, max_log_tail + math.log(total)


@kernel
def _count_containing_scenarios(
    posterior: PosteriorState, scenarios: ScenarioSet, rng: RngState
) -> tuple[int, int]:
    """Return the number of scenarios that contain `alternative`, and a uniform choice of them."""
    count, scenario = 0, 0
    for x in range(len(scenarios.z)):
        if scenarios.contains(scenarios.state, x, posterior.alternative):
            count += 1
            if sample_uniform(rng) * count < 1:
                scenario = x
    return count, scenario


@kernel
def _sample_half_space(
    posterior: PosteriorState, catalog: Catalog, rng: RngState, z: float
) -> None:
    """Move the posterior sample `alternative` beyond the tangent plane at `catalog.closest`."""
    centre, closest, alternative = posterior.centre, catalog.closest, posterior.alternative
    posterior.compute_slopes(
        posterior, posterior.model_state, closest, catalog.slopes, catalog.scales
    )
    excess = -1.0
    while excess < 0:
        excess = propose_normal_tail(rng, z)
    noise_component, shift_component = 0.0, 0.0
    for i in range(len(centre)):
        alternative[i] = catalog.scales[i] * (alternative[i] - centre[i])
        noise_component += catalog.slopes[i] * alternative[i]
        shift_component += catalog.slopes[i] * (closest[i] - centre[i])
    step = (excess * z - noise_component) / shift_component
    for i in range(len(centre)):
        alternative[i] += closest[i] + step * (closest[i] - centre[i])


@kernel
def _propose_alternative(
    posterior: PosteriorState, catalog: Catalog, rng: RngState, total: float
) -> tuple[float, int]:
    """Sample `alternative`, and return its acceptance probability and its scenario.

    If `total` is 0, the proposal is not conditioned on a half-space.
    """
    scenarios = get_current_set(catalog)
    posterior.sample_values(posterior, posterior.model_state, rng, posterior.alternative)
    if total == 0:
        count, x = _count_containing_scenarios(posterior, scenarios, rng)
        return min(count, 1.0), x
    x = sample_categorical(rng, scenarios.proposal_weights, total)
    scenarios.get_closest(scenarios.state, x, catalog.closest)
    _sample_half_space(posterior, catalog, rng, scenarios.z[x])
    if not scenarios.contains(scenarios.state, x, posterior.alternative):
        return 0.0, x
    return 1 / _count_containing_scenarios(posterior, scenarios, rng)[0], x


@compiled
def sample_alternative(posterior: PosteriorState, catalog: Catalog) -> float:
    """Sample `alternative` given that `leader` is wrong. Return its scenario, or −1 for none."""
    scenarios, rng = get_current_set(catalog), posterior.rng
    if len(scenarios.z) == 0:
        copy_vector(posterior.alternative, posterior.centre)
        return -1
    while posterior.user_sample_count > 0:
        posterior.user_sample_count -= 1
        copy_vector(posterior.alternative, posterior.user_samples[posterior.user_sample_count])
        count, x = _count_containing_scenarios(posterior, scenarios, rng)
        if count > 0:
            return x
    posterior.fallback_count += len(posterior.user_samples) > 0
    _compute_z_scores(posterior, catalog, scenarios)
    total, log_mass = _compute_proposal_weights(scenarios)
    is_likely = log_mass >= math.log(MAX_TRUNCATED_PROBABILITY)
    for _ in range(MAX_PROPOSALS):
        acceptance, x = _propose_alternative(posterior, catalog, rng, 0.0 if is_likely else total)
        if sample_uniform(rng) < acceptance:
            return x
    x = sample_categorical(rng, scenarios.proposal_weights, total)
    scenarios.get_closest(scenarios.state, x, posterior.alternative)
    return x


@compiled
def estimate_log_error(posterior: PosteriorState, catalog: Catalog, rng: RngState) -> float:
    """Estimate the log posterior probability of the scenarios, given the structure."""
    scenarios = get_current_set(catalog)
    if len(scenarios.z) == 0:
        return -math.inf
    offset = project_onto_structure(catalog, posterior.centre, catalog.closest)
    scenarios.refresh_round = 0
    _compute_z_scores(posterior, catalog, scenarios)
    if len(catalog.structure.z) > 0:  # Laplace's approximation; most proposals are impossible.
        for x in range(len(scenarios.z)):
            scenarios.z[x] = math.sqrt(max(scenarios.z[x] ** 2 - 2 * offset, 0.0))
        return min(_compute_proposal_weights(scenarios)[1], 0.0)
    total, log_mass = _compute_proposal_weights(scenarios)
    if log_mass >= math.log(MAX_TRUNCATED_PROBABILITY):
        total, log_mass = 0.0, 0.0
    accepted = 0.0
    for _ in range(PROPOSALS_PER_ESTIMATE):
        accepted += _propose_alternative(posterior, catalog, rng, total)[0]
    return log_mass + math.log(max(accepted, 0.5) / PROPOSALS_PER_ESTIMATE)
