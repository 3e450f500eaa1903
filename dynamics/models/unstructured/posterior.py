"""Independent conjugate posteriors for the arms of an unstructured bandit.

Everything is exact for Gaussian rewards. For other families, a scenario's probability is the
saddlepoint approximation Φ(−r*), and the gap of a reversed pair is sampled from a Gaussian tail.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import Array, Vector
from dynamics.errors import ProblemError
from dynamics.games.families import GAUSSIAN, Family
from dynamics.games.game import Game
from dynamics.learning.answers import AnswerState
from dynamics.learning.model import BanditModel, BoundKernel, ScenarioOracle
from dynamics.learning.posteriors.state import THRESHOLD_PRECISION, PosteriorState
from dynamics.learning.stopping import StoppingThreshold, create_peeling_threshold
from dynamics.models.unstructured.game import UnstructuredGame
from dynamics.models.unstructured.pairs import compute_pair_divergences
from dynamics.rng import RngState, sample_normal


class IndependentPosterior(Struct):
    """The fields of a `Family`, and each value's posterior centre and weight."""

    is_gaussian: bool
    output_count: int
    divergence: Callable[[float, float, float, float], float]
    compute_variance: Callable[[float], float]
    sample_posterior: Callable[[RngState, float, float], float]
    prior_count: float
    prior_sum: float
    min_mean: float
    max_mean: float
    centres: Vector
    weights: Vector
    deviations: Vector
    """1/√weights."""


@kernel
def compute_weighted_divergences(
    state: IndependentPosterior, mean: float, other: float, weight: float, other_weight: float
) -> tuple[float, float]:
    """Return the KL divergence from each of two means to their weighted mean."""
    scale = 1 / (weight + other_weight)
    return compute_pair_divergences(state, mean, other, weight * scale, other_weight * scale)


@kernel
def _pool_posteriors(state: IndependentPosterior, i: int, j: int) -> tuple[float, float]:
    """Return the centre and weight of the posterior, given that values i and j are equal."""
    weights, centres = state.weights, state.centres
    weight = weights[i] + weights[j]
    return weights[i] / weight * centres[i] + weights[j] / weight * centres[j], weight


@kernel
def _compute_saddlepoint_z(
    state: IndependentPosterior, i: int, j: int, root: float, gaussian_z: float
) -> float:
    """Return Barndorff-Nielsen's r*, given the signed root r and the unit-variance z-score."""
    if abs(root) < 1e-4:
        return root
    ratio = state.compute_variance(_pool_posteriors(state, i, j)[0])
    ratio /= state.compute_variance(state.centres[i])
    ratio /= state.compute_variance(state.centres[j])
    return root + math.log(gaussian_z * math.sqrt(ratio) / root) / root


@compiled
def _update_posterior(
    posterior: PosteriorState, state: IndependentPosterior, arm: int, reward: float
) -> None:
    count = posterior.counts[arm]
    pulls = count + state.prior_count
    for i in range(arm * state.output_count, (arm + 1) * state.output_count):
        posterior.estimate[i] = posterior.sums[i] / count
        state.centres[i] = (posterior.sums[i] + state.prior_sum) / pulls
        state.weights[i] = pulls * posterior.precisions[i]
        state.deviations[i] = 1 / math.sqrt(state.weights[i])
    if posterior.threshold.volume_factor > 0 and count > 1:
        posterior.log_volume += state.output_count * math.log(count / (count - 1))


@compiled
def _sample_values(
    posterior: PosteriorState, state: IndependentPosterior, rng: RngState, out: Vector
) -> None:
    for i in range(len(posterior.sums)):
        if state.is_gaussian:
            out[i] = state.centres[i] + state.deviations[i] * sample_normal(rng)
        else:
            out[i] = state.sample_posterior(rng, state.centres[i], state.weights[i])


@compiled
def _compute_z_scores(
    posterior: PosteriorState,
    state: IndependentPosterior,
    answer: AnswerState,
    use_likelihood: bool,
) -> None:
    means = posterior.estimate if use_likelihood else state.centres
    weights = posterior.information if use_likelihood else state.weights
    z, gap_std, deviations = posterior.z, posterior.gap_std, state.deviations
    for x in range(len(z)):
        i, j = answer.high[x], answer.low[x]
        z[x] = means[i] - means[j]
        gap_std[x] = deviations[i] * deviations[i] + deviations[j] * deviations[j]
    for x in range(len(z)):  # This loop is separate from the indexed reads so that it vectorises.
        gap_std[x] = math.sqrt(gap_std[x])
        z[x] /= gap_std[x]
    for x in range(0 if state.is_gaussian else len(z)):
        i, j = answer.high[x], answer.low[x]
        high_divergence, low_divergence = compute_weighted_divergences(
            state, means[i], means[j], weights[i], weights[j]
        )
        root = math.copysign(
            math.sqrt(2 * (weights[i] * high_divergence + weights[j] * low_divergence)), z[x]
        )
        z[x] = root if use_likelihood else _compute_saddlepoint_z(state, i, j, root, z[x])


@kernel
def _shift_mean(mean: float, distance: float, bound: float) -> float:
    """Shift `mean` towards `bound` by `distance`, damped so that it never reaches `bound`."""
    return mean + math.copysign(distance / (1 + distance / abs(bound - mean)), bound - mean)


@compiled
def _sample_truncated(
    posterior: PosteriorState,
    state: IndependentPosterior,
    answer: AnswerState,
    rng: RngState,
    x: int,
    excess: float,
) -> None:
    i, j, alternative = answer.high[x], answer.low[x], posterior.alternative
    posterior.sample_values(posterior, state, rng, alternative)
    mean, weight = _pool_posteriors(state, i, j)
    common_mean = state.sample_posterior(rng, mean, weight)
    gap = excess * posterior.gap_std[x] * math.sqrt(state.compute_variance(common_mean))
    alternative[i] = _shift_mean(common_mean, gap * (state.weights[j] / weight), state.min_mean)
    alternative[j] = _shift_mean(common_mean, gap * (state.weights[i] / weight), state.max_mean)
    alternative[len(alternative) - 1] = posterior.estimate[len(alternative) - 1]


@compiled
def _compute_gradient(
    posterior: PosteriorState, state: IndependentPosterior, mu: Vector, g: Vector
) -> None:
    means, weights = posterior.sample, posterior.information
    fill_vector(g, 0.0)
    for x in range(len(mu)):
        if mu[x] > 0:
            i, j = posterior.leader.high[x], posterior.leader.low[x]
            high_divergence, low_divergence = compute_weighted_divergences(
                state, means[i], means[j], weights[i], weights[j]
            )
            if i < len(g):
                g[i] += mu[x] * high_divergence * posterior.precisions[i]
            if j < len(g):
                g[j] += mu[x] * low_divergence * posterior.precisions[j]


@compiled
def compute_independent_slopes(
    posterior: PosteriorState,
    state: IndependentPosterior,
    values: Vector,
    slopes: Vector,
    scales: Vector,
) -> None:
    """Implement `PosteriorState.compute_slopes`."""
    for i in range(len(posterior.sums)):
        variance = state.compute_variance(values[i])
        slopes[i] = posterior.information[i] * (values[i] - state.centres[i]) / variance
        scales[i] = math.sqrt(variance / state.compute_variance(state.centres[i]))


def create_independent_fields(
    family: Family, centres: Array, output_count: int = 1
) -> dict[str, Any]:
    """Return the conjugate posteriors as fields of a `PosteriorState`, with initial `centres`."""
    state = IndependentPosterior(
        is_gaussian=family is GAUSSIAN,
        output_count=output_count,
        divergence=family.divergence,
        compute_variance=family.variance,
        sample_posterior=family.sample_posterior,
        prior_count=family.prior_count,
        prior_sum=family.prior_sum,
        min_mean=family.mean_bounds[0],
        max_mean=family.mean_bounds[1],
        centres=centres,
        weights=np.full(len(centres), THRESHOLD_PRECISION),
        deviations=np.full(len(centres), THRESHOLD_PRECISION**-0.5),
    )
    return {
        "model_state": state,
        "centre": centres,
        "update": _update_posterior,
        "sample_values": _sample_values,
    }


def validate_sampled_means(family: Family, samples: Array) -> Array:
    """Return the `samples` of a user's posterior, or raise if one is not a mean of `family`."""
    if not family.is_valid_mean(samples).all():
        raise ProblemError(
            f"The posterior's sample has a mean that is not {family.range_description}."
        )
    return samples


class IndependentBanditModel(BanditModel):
    """Arms with unrelated means, whose rewards are of any family."""

    game: UnstructuredGame

    @property
    def family(self) -> Family:
        """The game's reward family."""
        return self.game.family

    def create_posterior_fields(self) -> dict[str, Any]:
        """Return the conjugate posteriors and their operations."""
        return {
            **create_independent_fields(self.family, self.create_initial_values()),
            "compute_z_scores": _compute_z_scores,
            "sample_truncated": _sample_truncated,
            "compute_gradient": _compute_gradient,
        }

    def create_proved_threshold(self, delta: float) -> StoppingThreshold:
        """Bound the one or two arms of each scenario, or all arms if the task is no partition."""
        if self.task.partition is None:
            return create_peeling_threshold(delta, 1, self.n_arms, side_count=2)
        return create_peeling_threshold(delta, self.scenario_count, 2 if self.top_count else 1)

    @property
    def parameter_count(self) -> int:
        """The number of arms."""
        return self.n_arms

    def compute_sample_means(self, samples: Array) -> Array:
        """Return `samples`, after checking that they are valid means."""
        return validate_sampled_means(self.family, samples)

    def build_estimate_game(self, posterior: PosteriorState) -> Game:
        """Build the bandit with the estimated means."""
        from dynamics import bandit

        return bandit(
            self.compute_means(posterior.estimate), self.family.name, **self.builder_keywords
        )

    def create_scenario_oracle(self, posterior: PosteriorState) -> ScenarioOracle:
        """Return the closed forms for a pair of arms."""
        from dynamics.models.unstructured.rule_kernels import create_scenario_oracle

        return create_scenario_oracle(posterior)

    def create_best_response(self, posterior: PosteriorState) -> BoundKernel | None:
        """Return the closed-form best response, for Gaussian rewards."""
        from dynamics.models.unstructured.rule_kernels import compute_best_response

        return BoundKernel(compute_best_response, posterior) if self.family is GAUSSIAN else None

    def create_arm_selector(self, posterior: PosteriorState) -> BoundKernel | None:
        """Return the kernel that compares a scenario's two arms, for Gaussian rewards."""
        from dynamics.models.unstructured.rule_kernels import select_arm

        return BoundKernel(select_arm, posterior) if self.family is GAUSSIAN else None

    def create_allocation_solver(self, posterior: PosteriorState) -> BoundKernel | None:
        """Return a compiled solver for the best arm or a threshold."""
        from dynamics.models.unstructured import rule_kernels

        state = cast(IndependentPosterior, posterior.model_state)
        if self.task.partition == "threshold":
            return BoundKernel(rule_kernels.solve_threshold_allocation, state)
        if self.top_count != 1:
            return None
        iterate = rule_kernels.BestArmIterate(state=state, ratios=np.ones(self.n_arms))
        return BoundKernel(rule_kernels.solve_best_arm_allocation, iterate)


def create_bandit_model(game: UnstructuredGame) -> BanditModel:
    """Return the learners' model of `game`."""
    return IndependentBanditModel(game, game.comparisons, game.means, game.variances)
