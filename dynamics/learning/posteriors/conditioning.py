"""Sampling from the posterior conditioned on Alt (line 3 of Algorithm 1), and the mass of Alt.

Alt, the set of instances with another answer, is a union of scenarios. A proposal selects a
scenario in proportion to its probability and samples within it. Accepting it with probability
1/(number of scenarios that contain the sample) corrects for their overlap. The expected number of
proposals is at most three times the number of scenarios, however unlikely Alt is.
"""

import math

from dynamics._jit import compiled, kernel, simd_kernel
from dynamics._linalg.vectors import copy_vector, vector_min
from dynamics.learning.answers import AnswerState
from dynamics.learning.posteriors.state import PosteriorState, compute_z_scores
from dynamics.rng import (
    RngState,
    compute_tail_scale,
    exp_negative,
    propose_normal_tail,
    sample_categorical,
    sample_uniform,
)

# If the scenarios' probabilities sum to more than this, unconditioned proposals are more efficient.
MAX_TRUNCATED_PROBABILITY = 0.5
# Above this z, Φ(−z) is near underflow and seven terms of its series are exact to rounding.
MIN_ASYMPTOTIC_Z = 30.0
PROPOSALS_PER_ESTIMATE = 64
SQRT_TWO_PI = math.sqrt(2 * math.pi)


@simd_kernel
def _compute_proposal_weights(posterior: PosteriorState, answer: AnswerState) -> float:
    """Set `proposal_weights` to the mass of each exponential envelope, and return their sum.

    A scenario selected by these weights and accepted by `propose_normal_tail` has a probability
    proportional to Φ(−z). The result is 0 if Alt is likely enough for plain rejection sampling.
    """
    compute_z_scores(posterior, answer, False)
    min_z, total = vector_min(posterior.z), 0.0
    if min_z < 0:
        return 0.0
    for x in range(len(posterior.z)):
        z, scale = posterior.z[x], compute_tail_scale(posterior.z[x])
        posterior.proposal_weights[x] = scale * exp_negative(
            ((z - min_z) * (z + min_z) - scale * scale) / 2
        )
        total += posterior.proposal_weights[x]
    is_likely = (
        min_z < 8 and total * math.exp(-min_z * min_z / 2) > MAX_TRUNCATED_PROBABILITY * SQRT_TWO_PI
    )
    return 0.0 if is_likely else total


@kernel
def _count_containing_scenarios(
    posterior: PosteriorState, answer: AnswerState, rng: RngState, known_scenario: int
) -> tuple[int, int]:
    """Return the number of scenarios that contain `alternative`, and one of them.

    That one is `known_scenario`, or a uniform choice if `known_scenario` is −1.
    """
    alternative, count, scenario = posterior.alternative, int(known_scenario >= 0), known_scenario
    for x in range(len(posterior.z)):
        if (
            alternative[answer.low[x]] > alternative[answer.high[x]]
            and x != known_scenario
            and posterior.z[x] < math.inf
        ):
            count += 1
            if known_scenario < 0 and sample_uniform(rng) * count < 1:
                scenario = x
    return count, scenario


@kernel
def _propose_alternative(
    posterior: PosteriorState, answer: AnswerState, rng: RngState, total: float
) -> tuple[float, int]:
    """Sample `alternative`, and return its acceptance probability and its scenario."""
    if total == 0:
        posterior.sample_values(posterior, posterior.model_state, rng, posterior.alternative)
        count, x = _count_containing_scenarios(posterior, answer, rng, -1)
        return min(count, 1.0), x
    excess = -1.0
    while excess < 0:  # The acceptance rate is at least 3/4.
        x = sample_categorical(rng, posterior.proposal_weights, total)
        excess = propose_normal_tail(rng, posterior.z[x])
    posterior.sample_truncated(posterior, posterior.model_state, answer, rng, x, excess)
    return 1 / _count_containing_scenarios(posterior, answer, rng, x)[0], x


@compiled
def sample_alternative(posterior: PosteriorState) -> float:
    """Sample `alternative` given that `leader` is wrong, and return a scenario containing it."""
    delegate = posterior.leader.delegate
    if delegate.sample_alternative:
        return delegate.sample_alternative(posterior, delegate.state)
    return sample_from_comparisons(posterior)


@kernel
def sample_from_comparisons(posterior: PosteriorState) -> int:
    """Sample `alternative` given that it reverses a comparison of `leader`, and return that one."""
    answer, rng = posterior.leader, posterior.rng
    total = _compute_proposal_weights(posterior, answer)
    while posterior.user_sample_count > 0:
        posterior.user_sample_count -= 1
        copy_vector(posterior.alternative, posterior.user_samples[posterior.user_sample_count])
        count, x = _count_containing_scenarios(posterior, answer, rng, -1)
        if count > 0:
            return x
    posterior.fallback_count += len(posterior.user_samples) > 0
    # All these proposals are rejected with probability below e⁻⁵⁰. The limit prevents a hang.
    for _attempt in range(150 * len(posterior.z)):
        acceptance, x = _propose_alternative(posterior, answer, rng, total)
        if acceptance == 1 or sample_uniform(rng) < acceptance:
            return x
    return 0


@kernel
def compute_log_tail(z: float) -> float:
    """Return log Φ(−z)."""
    if z < MIN_ASYMPTOTIC_Z:
        return math.log(math.erfc(z / math.sqrt(2)) / 2)
    s = 1 / (z * z)
    series = 1 - s * (1 - 3 * s * (1 - 5 * s * (1 - 7 * s * (1 - 9 * s * (1 - 11 * s)))))
    return math.log(series / (z * SQRT_TWO_PI)) - z * z / 2


@kernel
def estimate_log_error(posterior: PosteriorState, answer: AnswerState, rng: RngState) -> float:
    """Estimate log P(Alt) from the acceptance rate, clipped to the exact union bounds."""
    if answer.delegate.estimate_log_error:
        return answer.delegate.estimate_log_error(posterior, answer.delegate.state, rng)
    total = _compute_proposal_weights(posterior, answer)
    max_log_probability, relative_sum, rate = compute_log_tail(vector_min(posterior.z)), 0.0, 0.0
    for x in range(len(posterior.z)):
        relative_sum += exp_negative(max_log_probability - compute_log_tail(posterior.z[x]))
    if relative_sum < 1 + 1e-6:
        return max_log_probability
    for _ in range(PROPOSALS_PER_ESTIMATE):
        rate += _propose_alternative(posterior, answer, rng, total)[0] / PROPOSALS_PER_ESTIMATE
    union_bound = max_log_probability + math.log(relative_sum)
    estimate = math.log(rate) + (union_bound if total > 0 else 0.0)
    return min(max(estimate, max_log_probability), union_bound)
