"""Exponential weights wᵢ ∝ exp(η·Sᵢ), where Sᵢ is the cumulative gain of arm i.

AdaHedge sets η = log(K)/Δ, where Δ is the cumulative mixability gap.

Reference: de Rooij, van Erven, Grünwald and Koolen (2014), "Follow the Leader If You Can, Hedge
If You Must".
"""

import math

from dynamics._jit import kernel, simd_kernel
from dynamics._linalg.vectors import axpy, dot, vector_max
from dynamics.arrays import Vector
from dynamics.rng import exp_negative

# AdaHedge's initial rate is infinite. A tiny initial gap has that effect without a special case.
INITIAL_MIXABILITY_GAP = 1e-300


@simd_kernel
def compute_softmax(scores: Vector, rate: float, weights: Vector) -> float:
    """Set `weights` ∝ exp(`rate`·`scores`), for `scores` ≤ 0, and return the normaliser."""
    total = 0.0
    for i in range(len(scores)):
        weights[i] = exp_negative(-rate * scores[i])
        total += weights[i]
    scale = 1 / total
    for i in range(len(scores)):
        weights[i] *= scale
    return total


@kernel
def add_gains(scores: Vector, gains: Vector) -> float:
    """Add `gains` to `scores`, then subtract and return the maximum score."""
    axpy(scores, 1.0, gains)
    max_score = vector_max(scores)
    for i in range(len(scores)):
        scores[i] -= max_score
    return max_score


@kernel
def update_ada_hedge(
    scores: Vector, weights: Vector, gains: Vector, mixability_gap: float
) -> float:
    """Update `scores` and `weights` with one round's `gains`, and return the new Δ."""
    log_arm_count = math.log(max(len(scores), 2))
    expected_gain, max_weight = dot(weights, gains), vector_max(weights)
    mix_gain = add_gains(scores, gains)
    mix_gain += (
        math.log(max_weight * compute_softmax(scores, log_arm_count / mixability_gap, weights))
        * mixability_gap
        / log_arm_count
    )
    mixability_gap += max(mix_gain - expected_gain, 0.0)
    compute_softmax(scores, log_arm_count / mixability_gap, weights)
    return mixability_gap
