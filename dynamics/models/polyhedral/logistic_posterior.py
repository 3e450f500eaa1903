"""Laplace's approximation to the posterior of a logistic bandit. The values are the logits and θ.

The prior adds the same fraction of a success and of a failure to every arm. `estimate` maximises
the likelihood with a far smaller fraction, which keeps it finite when the rewards are separable.
"""

import math
from typing import Any

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.dense import cholesky_factor, cholesky_solve, compute_weighted_gram
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector
from dynamics.arrays import Array, Matrix, Vector
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.stopping import StoppingThreshold
from dynamics.models.linear.posterior import add_row_combination
from dynamics.models.polyhedral.layout import MAX_LOGIT
from dynamics.rng import RngState, sample_normal

# The successes that `estimate` adds to the arms in total, and as many failures.
ESTIMATE_PSEUDO_COUNT = 1e-3
MAX_NEWTON_STEPS = 200
# Newton's method ends after a step that moves no logit further than this.
ESTIMATE_TOLERANCE, CENTRE_TOLERANCE = 1e-6, 1e-2


class LogisticPosterior(Struct):
    """The features of the values in a basis of the arms' span, and scratch arrays."""

    features: Matrix
    factor: Matrix
    """The Cholesky factor of the Hessian at `centre`."""
    step: Vector
    residuals: Vector
    curvatures: Vector
    value_step: Vector
    prediction_loss: float = 0.0
    """Minus the log probability of each reward under the `centre` that preceded it, summed."""


@kernel
def _compute_softplus(logit: float) -> float:
    return max(logit, 0.0) + math.log1p(math.exp(-abs(logit)))


@kernel
def _fit_values(
    posterior: PosteriorState,
    state: LogisticPosterior,
    values: Vector,
    pseudo_count: float,
    tolerance: float,
) -> bool:
    """Move `values` to the maximum of the likelihood. Return whether Newton's method converged."""
    for _ in range(MAX_NEWTON_STEPS):
        for i in range(len(state.residuals)):
            odds = math.exp(-abs(values[i]))
            rare, count = odds / (1 + odds), posterior.counts[i] + 2 * pseudo_count
            if values[i] > 0:
                state.residuals[i] = count * rare - (
                    posterior.counts[i] - posterior.sums[i] + pseudo_count
                )
            else:
                state.residuals[i] = posterior.sums[i] + pseudo_count - count * rare
            state.curvatures[i] = count * max(rare * (1 - rare), 1e-100)
        compute_weighted_gram(state.features, state.curvatures, state.value_step, state.factor)
        cholesky_factor(state.factor)
        for k in range(len(state.step)):
            state.step[k] = dot(state.residuals, state.features[k])
        cholesky_solve(state.factor, state.step)
        fill_vector(state.value_step, 0.0)
        add_row_combination(state.value_step, state.step, state.features)
        length = 1e-300
        for i in range(len(state.residuals)):
            length = max(length, abs(state.value_step[i]))
        # The loss is generalised self-concordant, so this damped step always decreases it.
        axpy(values, math.log1p(length) / length, state.value_step)
        if length < tolerance:
            return True
    return False


@compiled
def _update_posterior(
    posterior: PosteriorState, state: LogisticPosterior, arm: int, reward: float
) -> None:
    """Refit, and set `log_volume` to the regret of the predictions against the estimate."""
    n_arms, estimate = len(posterior.counts), posterior.estimate
    logit = posterior.centre[arm]
    state.prediction_loss += _compute_softplus(-logit if reward > 0 else logit)
    if posterior.t < n_arms:
        return
    if posterior.t == n_arms:
        _fit_values(posterior, state, estimate, 0.5, CENTRE_TOLERANCE)
    is_converged = _fit_values(
        posterior, state, estimate, ESTIMATE_PSEUDO_COUNT / n_arms, ESTIMATE_TOLERANCE
    )
    posterior.log_volume = state.prediction_loss if is_converged else math.inf
    for i in range(n_arms if posterior.threshold.volume_factor > 0 else 0):
        loss = (
            posterior.counts[i] * _compute_softplus(estimate[i]) - posterior.sums[i] * estimate[i]
        )
        posterior.log_volume -= loss
    _fit_values(posterior, state, posterior.centre, len(state.step) / n_arms, CENTRE_TOLERANCE)


@compiled
def _sample_values(
    posterior: PosteriorState, state: LogisticPosterior, rng: RngState, out: Vector
) -> None:
    noise, factor = state.step, state.factor
    for k in range(len(noise)):
        noise[k] = sample_normal(rng)
    for k in range(len(noise) - 1, -1, -1):
        noise[k] /= factor[k, k]
        axpy(noise[:k], -noise[k], factor[k])
    copy_vector(out, posterior.centre)
    add_row_combination(out, noise, state.features)


@compiled
def _compute_slopes(
    posterior: PosteriorState,
    state: LogisticPosterior,
    values: Vector,
    slopes: Vector,
    scales: Vector,
) -> None:
    for i in range(len(posterior.counts)):
        difference = 1 / (1 + math.exp(-values[i])) - 1 / (1 + math.exp(-posterior.centre[i]))
        slopes[i] = posterior.counts[i] * difference


def create_logistic_fields(features: Array, arm_count: int) -> dict[str, Any]:
    """Return the fields of a `PosteriorState`. `features` is (rank, value_count)."""
    rank, value_count = features.shape
    state = LogisticPosterior(
        features=features,
        factor=np.empty((rank, rank)),
        step=np.empty(rank),
        residuals=np.empty(arm_count),
        curvatures=np.empty(arm_count),
        value_step=np.empty(value_count),
    )
    return {
        "model_state": state,
        "centre": np.zeros(value_count),
        "update": _update_posterior,
        "sample_values": _sample_values,
        "compute_slopes": _compute_slopes,
    }


def create_logistic_threshold(delta: float) -> StoppingThreshold:
    """Return log(1/δ), plus the regret, plus the most that the pseudo-counts can add to the GLR."""
    prior_loss = ESTIMATE_PSEUDO_COUNT * (MAX_LOGIT + 2)
    return StoppingThreshold(base=prior_loss - math.log(delta), volume_factor=1.0)
