"""The optional operations of the sampling rules for independent arms. See `BanditModel`."""

import math
from typing import cast

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import Vector
from dynamics.learning.model import ScenarioOracle
from dynamics.learning.posteriors.state import (
    MIN_DESIGN_WEIGHT,
    PosteriorState,
    find_closest_scenario,
    set_leader_from_estimate,
)
from dynamics.models.unstructured.game import MIN_WEIGHT
from dynamics.models.unstructured.posterior import (
    IndependentPosterior,
    compute_weighted_divergences,
)

ALLOCATION_TOLERANCE = 1e-5
MAX_NEWTON_STEPS = 200


@kernel
def _compute_design_variance(posterior: PosteriorState, weights: Vector, i: int) -> float:
    is_arm = i < len(weights)
    return 1 / (max(weights[i], MIN_DESIGN_WEIGHT) * posterior.precisions[i]) if is_arm else 0.0


@compiled
def compute_best_response(
    posterior: PosteriorState, unused: Struct, weights: Vector, shifts: Vector, variances: Vector
) -> None:
    """Set `shifts` and `variances` (n_arms,) for the design `weights`. Overwrite `z`."""
    high, low = posterior.leader.high, posterior.leader.low
    gap_variances = posterior.proposal_weights
    for x in range(len(high)):
        posterior.z[x] = 0.0
        gap_variances[x] = _compute_design_variance(posterior, weights, high[x])
        gap_variances[x] += _compute_design_variance(posterior, weights, low[x])
    x, step = find_closest_scenario(posterior, gap_variances)
    for i in range(len(weights)):
        is_shifted = i == high[x] or i == low[x]
        shifts[i] = step * _compute_design_variance(posterior, weights, i) if is_shifted else 0.0
        variances[i] = 1 / posterior.information[i]


@kernel
def _compute_variance_reduction(posterior: PosteriorState, i: int) -> float:
    is_arm = i < len(posterior.counts)
    return 1 / (posterior.information[i] * (posterior.counts[i] + 1)) if is_arm else 0.0


@compiled
def select_arm(posterior: PosteriorState, unused: Struct, x: int) -> float:
    """Return the arm of scenario x whose variance falls most with another pull."""
    high, low = posterior.leader.high[x], posterior.leader.low[x]
    reduction = _compute_variance_reduction(posterior, high)
    return high if reduction >= _compute_variance_reduction(posterior, low) else low


class BestArmIterate(Struct):
    """The solver's iterate, which is also its starting point in the next round."""

    state: IndependentPosterior
    ratios: Vector
    """Each arm's information divided by that of the best arm."""


@kernel
def _take_newton_step(
    posterior: PosteriorState, iterate: BestArmIterate, best: int, second: int
) -> float:
    """Step towards equal Dₓ and Σₓ (∂Dₓ/∂p_best)/(∂Dₓ/∂pₓ) = 1; return the relative step size."""
    means, ratios, precisions = posterior.estimate, iterate.ratios, posterior.precisions
    state = iterate.state
    kl_best, kl = compute_weighted_divergences(
        state, means[best], means[second], 1.0, ratios[second]
    )
    target, balance, step_size = kl_best + ratios[second] * kl, 0.0, 0.0
    for i in range(len(ratios)):
        if i != best:
            kl_best, kl = compute_weighted_divergences(state, means[best], means[i], 1.0, ratios[i])
            factor = max((target - kl_best) / (kl * ratios[i]), 0.25)
            balance += precisions[best] * kl_best / (precisions[i] * kl) * factor
            step_size = max(step_size, abs(factor - 1))
            ratios[i] *= factor
    # The sum is approximately quadratic in the ratios, and exactly so for Gaussian rewards.
    factor = min(max(1 / math.sqrt(balance), 0.25), 4.0)
    for i in range(len(ratios)):
        ratios[i] *= factor
    ratios[best] = 1.0
    return max(step_size, abs(factor - 1))


@compiled
def solve_best_arm_allocation(
    posterior: PosteriorState, iterate: BestArmIterate, weights: Vector
) -> float:
    """Set `weights` (n_arms,) ∝ p*, or uniform over tied best arms, and return their sum."""
    set_leader_from_estimate(posterior)
    means, order = posterior.estimate, posterior.leader.order
    best, second = order[0], order[1]
    for index in range(2, len(order)):
        if means[order[index]] > means[second]:
            second = order[index]
    is_tied = means[second] == means[best]
    for _ in range(0 if is_tied else MAX_NEWTON_STEPS):
        if _take_newton_step(posterior, iterate, best, second) < ALLOCATION_TOLERANCE:
            break
    total = 0.0
    for i in range(len(order)):
        optimal_weight = iterate.ratios[i] / posterior.precisions[i]
        weights[i] = (means[i] == means[best]) if is_tied else optimal_weight
        total += weights[i]
    return total


@compiled
def solve_threshold_allocation(
    posterior: PosteriorState, state: IndependentPosterior, weights: Vector
) -> float:
    """Set `weights` (n_arms,) to 1/KL(estimate, threshold), and return their sum."""
    threshold, total = posterior.estimate[len(weights)], 0.0
    for i in range(len(weights)):
        divergence = state.divergence(posterior.estimate[i], threshold, 0.0, 1.0)
        weights[i] = 1 / max(posterior.precisions[i] * divergence, 1e-300)
        total += weights[i]
    return total


class WeightedArms(Struct):
    """The weight of each value, times its precision."""

    state: IndependentPosterior
    weights: Vector


@compiled
def _load_estimate(posterior: PosteriorState, arms: WeightedArms, weights: Vector) -> float:
    set_leader_from_estimate(posterior)
    for i in range(len(weights)):
        arms.weights[i] = max(weights[i], MIN_WEIGHT) * posterior.precisions[i]
    return len(posterior.leader.high)


@compiled
def _project_onto_scenario(
    posterior: PosteriorState, arms: WeightedArms, x: int, divergences: Vector
) -> float:
    i, j, means, weights = (
        posterior.leader.high[x],
        posterior.leader.low[x],
        posterior.estimate,
        arms.weights,
    )
    high, low = compute_weighted_divergences(arms.state, means[i], means[j], weights[i], weights[j])
    fill_vector(divergences, 0.0)
    if i < len(divergences):
        divergences[i] = high * posterior.precisions[i]
    if j < len(divergences):
        divergences[j] = low * posterior.precisions[j]
    return weights[i] * high + weights[j] * low


def create_scenario_oracle(posterior: PosteriorState) -> ScenarioOracle:
    """Return the oracle of the leader's comparisons."""
    state = cast(IndependentPosterior, posterior.model_state)
    arms = WeightedArms(state=state, weights=posterior.information.copy())
    return ScenarioOracle(state=arms, load_estimate=_load_estimate, project=_project_onto_scenario)
