"""The baseline for the flow: a low-temperature softmax for each best response, under LSODA."""

import math
import warnings

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import axpy, fill_vector, vector_max
from dynamics.arrays import Array, Indices, Matrix, Vector
from dynamics.games.game import Game
from dynamics.games.oracle import Oracle, compute_derivative_blocks, evaluate_scores


class SoftmaxField(Struct):
    """The game and the work arrays of the smoothed vector field."""

    oracle: Oracle
    temperature: float
    point: Vector
    weights: Vector
    arms: Indices
    scenarios: Indices
    score_jacobian: Matrix
    mean: Vector


@kernel
def _set_weights(field: SoftmaxField, z: Vector) -> None:
    K, point, w = field.oracle.n_arms, field.point, field.weights
    for j in range(len(z)):
        point[j] = max(z[j], 1e-300)
    evaluate_scores(field.oracle, point[:K], point[K:], w[K:], w[:K])
    for j in range(K, len(z)):
        w[j] = -w[j]
    for side in (w[:K], w[K:]):
        max_score, total = vector_max(side), 0.0
        for j in range(len(side)):
            exponent = (side[j] - max_score) / field.temperature
            side[j] = math.exp(exponent) if exponent > -700 else 0.0
            total += side[j]
        for j in range(len(side)):
            side[j] /= total


@compiled
def _compute_velocity(
    z: Vector, t: float, field: SoftmaxField, out: Vector, jacobian: Matrix
) -> Vector:
    _set_weights(field, z)
    for j in range(len(z)):
        out[j] = field.weights[j] - z[j]
    return out


@compiled
def _compute_jacobian(
    z: Vector, t: float, field: SoftmaxField, out: Vector, jacobian: Matrix
) -> Matrix:
    _set_weights(field, z)
    K, n, w, score_jacobian = field.oracle.n_arms, len(z), field.weights, field.score_jacobian
    compute_derivative_blocks(
        field.oracle, field.arms, field.scenarios, score_jacobian, score_jacobian[K:]
    )
    for x in range(K, n):
        for i in range(K):
            score_jacobian[i, x], score_jacobian[x, i] = score_jacobian[x, i], -score_jacobian[x, i]
    for first, last in ((0, K), (K, n)):
        fill_vector(field.mean, 0.0)
        for j in range(first, last):
            axpy(field.mean, w[j], score_jacobian[j])
        for j in range(first, last):
            for k in range(n):
                jacobian[j, k] = w[j] / field.temperature * (score_jacobian[j, k] - field.mean[k])
            jacobian[j, j] -= 1
    return jacobian


def integrate_softmax(
    game: Game, times: Array, relative_temperature: float = 1e-9, max_steps: int = 2_000_000
) -> Array:
    """Return the rows of (p, μ) at `times`, or NaN if LSODA fails."""
    p, mu = game.start()
    n = len(p) + len(mu)
    field = SoftmaxField(
        oracle=game.create_oracle(),
        temperature=relative_temperature
        * max(np.abs(game.gradient(p, mu)).max(), game.cancellation_scale),
        point=np.empty(n),
        weights=np.empty(n),
        arms=np.arange(len(p)),
        scenarios=np.arange(len(mu)),
        score_jacobian=np.zeros((n, n)),
        mean=np.empty(n),
    )
    with warnings.catch_warnings(action="error", category=ODEintWarning):
        try:
            return odeint(
                _compute_velocity,
                np.concatenate([p, mu]),
                np.concatenate([[0], times]),
                args=(field, np.empty(n), np.empty((n, n))),
                Dfun=_compute_jacobian,
                rtol=relative_temperature / 100,
                atol=relative_temperature / 1000,
                mxstep=max_steps,
            )[1:]
        except ODEintWarning:
            return np.full((len(times), n), np.nan)
