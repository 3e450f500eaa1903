"""A linear bandit's scores as gᵢ = uᵢᵀWuᵢ, where uᵢ = M⁻¹bᵢ and W = Σ wₓzₓzₓᵀ.

A pull changes every wₓ, so W is summed again, at d²/2 operations for each scenario. Memory loads
dominate, so W is processed in 2 × 2 blocks, and the columns in strips that fit in the L1 cache.
"""

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._jit.simd import (
    SIMD_WIDTH,
    allocate_padded,
    compute_dot_products,
    create_zero_vector,
    load_vector,
    reduce_sum,
    store_vector,
)
from dynamics._linalg.vectors import copy_vector, fill_vector
from dynamics.arrays import Matrix, Vector
from dynamics.iterates.scores import NO_INDEX, Scores
from dynamics.models.linear.game import LinearState

STRIP_WIDTH = 32 * SIMD_WIDTH


class QuadraticFormCache(Struct):
    """The vectors z and u as columns, with a last row of zeros if d is odd, and the matrix W."""

    scores: Scores
    base_state: LinearState
    z: Matrix
    u: Matrix
    """One column for each candidate arm."""
    W: Matrix
    """The lower triangle in blocks. Those below the diagonal are doubled, for their transposes."""
    squared_norms: Vector
    """zₓᵀM⁻¹zₓ for each scenario."""
    weights: Vector


def create_form_cache(scores: Scores, base_state: LinearState) -> QuadraticFormCache:
    """Allocate a cache with capacity for every arm."""
    d = len(base_state.b) + len(base_state.b) % 2
    block = allocate_padded(2 + d, len(scores.D))
    block[0] = 1  # This keeps D finite in the padding, where μ is 0.
    return QuadraticFormCache(
        scores=scores,
        base_state=base_state,
        squared_norms=block[0],
        weights=block[1],
        z=block[2:],
        u=allocate_padded(d, len(scores.g)),
        W=np.empty((d, d)),
    )


@kernel
def fill_form_cache(cache: QuadraticFormCache) -> None:
    """Fill `cache` from the last full evaluation, at which M = I."""
    scores, base_state, count = cache.scores, cache.base_state, cache.scores.candidate_count
    for k in range(len(base_state.b)):
        copy_vector(cache.z[k, : len(scores.D)], base_state.z[k])
        fill_vector(cache.u[k, count : count + SIMD_WIDTH], 0.0)
        for c in range(count):
            cache.u[k, c] = base_state.b[k, scores.candidate_arms[c]]
    for x in range(len(scores.D)):
        cache.squared_norms[x] = 0.5 / scores.D[x]


@kernel
def _pull_arm(cache: QuadraticFormCache, candidate: int) -> None:
    scores, u, arm_products = cache.scores, cache.u, cache.scores.g  # g is reused as scratch.
    for c in range(0, scores.candidate_count, SIMD_WIDTH):
        store_vector(
            arm_products,
            c,
            compute_dot_products(cache.base_state.b, scores.candidate_arms[candidate], u, c),
        )
    rank_one_factor = scores.step_size / (1 + scores.step_size * arm_products[candidate])
    for x in range(0, len(scores.D), SIMD_WIDTH):
        products = compute_dot_products(u, candidate, cache.z, x)
        squared_norms = load_vector(cache.squared_norms, x) - rank_one_factor * products * products
        store_vector(cache.squared_norms, x, squared_norms)
        store_vector(scores.D, x, 0.5 / squared_norms)
    for k in range(len(u)):
        factor = rank_one_factor * u[k, candidate]
        for c in range(0, scores.candidate_count, SIMD_WIDTH):
            store_vector(u[k], c, load_vector(u[k], c) - factor * load_vector(arm_products, c))


@kernel
def _compute_W(cache: QuadraticFormCache) -> None:
    scores, z, W, weights = cache.scores, cache.z, cache.W, cache.weights
    for x in range(0, len(weights), SIMD_WIDTH):
        store_vector(
            weights,
            x,
            2.0 * load_vector(scores.mu, x) * load_vector(scores.D, x) * load_vector(scores.D, x),
        )
    for j in range(len(W)):
        fill_vector(W[j], 0.0)
    for start in range(0, len(weights), STRIP_WIDTH):
        for j in range(0, len(W), 2):
            for k in range(0, j + 1, 2):
                w00 = w01 = w10 = w11 = create_zero_vector()
                for x in range(start, min(start + STRIP_WIDTH, len(weights)), SIMD_WIDTH):
                    weight, left = load_vector(weights, x), load_vector(z[k], x)
                    right = load_vector(z[k + 1], x)
                    upper, lower = weight * load_vector(z[j], x), weight * load_vector(z[j + 1], x)
                    w00, w01 = w00 + upper * left, w01 + upper * right
                    w10, w11 = w10 + lower * left, w11 + lower * right
                multiplicity = 1.0 if j == k else 2.0
                W[j, k] += multiplicity * reduce_sum(w00)
                W[j, k + 1] += multiplicity * reduce_sum(w01)
                W[j + 1, k] += multiplicity * reduce_sum(w10)
                W[j + 1, k + 1] += multiplicity * reduce_sum(w11)


@kernel
def _apply_W(cache: QuadraticFormCache) -> None:
    u, W, g, count = cache.u, cache.W, cache.scores.g, cache.scores.candidate_count
    for c in range(0, count, SIMD_WIDTH):
        store_vector(g, c, create_zero_vector())
    for start in range(0, count, STRIP_WIDTH):
        for j in range(0, len(W), 2):
            for k in range(0, j + 1, 2):
                w00, w01, w10, w11 = W[j, k], W[j, k + 1], W[j + 1, k], W[j + 1, k + 1]
                for c in range(start, min(start + STRIP_WIDTH, count), SIMD_WIDTH):
                    left, right = load_vector(u[k], c), load_vector(u[k + 1], c)
                    upper = (w00 * left + w01 * right) * load_vector(u[j], c)
                    lower = (w10 * left + w11 * right) * load_vector(u[j + 1], c)
                    store_vector(g, c, load_vector(g, c) + upper + lower)


@compiled
def update_form_cache(cache: QuadraticFormCache, candidate: int, scenario: int) -> None:
    """Update `scores.D` and `cache.u` for `candidate`, and `scores.g` for `scenario`."""
    scores = cache.scores
    if candidate != NO_INDEX:
        _pull_arm(cache, candidate)
    if scenario != NO_INDEX and scores.is_vanilla:
        for c in range(0, scores.candidate_count, SIMD_WIDTH):
            root = scores.D[scenario] * compute_dot_products(cache.z, scenario, cache.u, c)
            store_vector(scores.g, c, 2.0 * root * root)
    elif scenario != NO_INDEX:
        _compute_W(cache)
        _apply_W(cache)
