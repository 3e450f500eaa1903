"""A linear bandit's scores from cached products bᵢᵀM⁻¹zₓ, each updated in O(1) per step."""

import numpy as np

from dynamics._jit import Struct, kernel, simd_kernel
from dynamics._jit.simd import SIMD_WIDTH, allocate_padded, compute_dot_products, store_vector
from dynamics._linalg.vectors import copy_vector, fill_vector
from dynamics.arrays import Matrix, Vector
from dynamics.iterates.scores import Scores
from dynamics.models.linear.game import LinearState

PADDING = 2 * SIMD_WIDTH


class ProductCache(Struct):
    """The products of the candidate arms with the normals and with each other."""

    scores: Scores
    columns: Matrix
    """The normals and then the candidate arms, as columns of length d."""
    products: Matrix
    """For each candidate arm, the row bᵢᵀM⁻¹·columns."""
    pulled_row: Vector
    """The last pulled arm's row, before its pull."""
    squared_norms: Vector
    """zₓᵀM⁻¹zₓ for each scenario."""
    weights: Vector
    """wₓ for each scenario, then 0 for each candidate arm."""
    rank_one_factor: float = 0.0
    """The factor of the last pull's rank-one term."""
    width: int = 0
    """The part of a row that is in use, padded with zeros."""


def create_product_cache(scores: Scores, d: int, rows: int) -> ProductCache:
    """Allocate a cache for at most `rows` candidate arms in dimension `d`."""
    width = _pad_length(len(scores.D) + rows)
    block = allocate_padded(2 + d + rows, width)
    return ProductCache(
        scores=scores,
        pulled_row=block[0],
        weights=block[1],
        columns=block[2 : 2 + d],
        products=block[2 + d :],
        squared_norms=np.empty_like(scores.D),
    )


@kernel
def _pad_length(length: int) -> int:
    """Round `length` up so that a vectorised loop has no scalar remainder, unless it is short."""
    return length if length < PADDING // 2 else -(-length // PADDING) * PADDING


@kernel
def fill_product_cache(cache: ProductCache, base_state: LinearState) -> None:
    """Fill `cache` from the last full evaluation, at which M = I."""
    scores, columns = cache.scores, cache.columns
    X, count = len(scores.D), scores.candidate_count
    cache.rank_one_factor, cache.width = 0.0, _pad_length(X + count)
    for k in range(len(columns)):
        fill_vector(columns[k, X : cache.width], 0.0)
        copy_vector(columns[k, :X], base_state.z[k])
        for c in range(count):
            columns[k, X + c] = base_state.b[k, scores.candidate_arms[c]]
    for c in range(count):
        for j in range(0, cache.width, SIMD_WIDTH):
            store_vector(cache.products[c], j, compute_dot_products(columns, X + c, columns, j))
    for x in range(X):
        cache.squared_norms[x] = 0.5 / scores.D[x]


@simd_kernel
def pull_arm(cache: ProductCache, candidate: int) -> None:
    """Update `scores.D` for a pull of `candidate`, leaving the products to `update_gradient`."""
    scores, pulled_row, X = cache.scores, cache.pulled_row, len(cache.squared_norms)
    for j in range(cache.width):
        pulled_row[j] = cache.products[candidate, j]
    rank_one_factor = cache.rank_one_factor = scores.step_size / (
        1 + scores.step_size * pulled_row[X + candidate]
    )
    for x in range(X):
        cache.squared_norms[x] -= rank_one_factor * pulled_row[x] * pulled_row[x]
        scores.D[x] = 0.5 / cache.squared_norms[x]


@simd_kernel
def update_gradient(cache: ProductCache) -> None:
    """Subtract the last pull's rank-one term from the products, and set `scores.g`."""
    scores, products = cache.scores, cache.products
    pulled_row, weights = cache.pulled_row, cache.weights
    X, width, rank_one_factor = len(cache.squared_norms), cache.width, cache.rank_one_factor
    for x in range(X):
        weights[x] = 2 * scores.mu[x] * scores.D[x] * scores.D[x]
    for c in range(scores.candidate_count):
        factor, score = rank_one_factor * pulled_row[X + c], 0.0
        for j in range(width):
            entry = products[c, j] - factor * pulled_row[j]
            products[c, j] = entry
            score += weights[j] * entry * entry
        scores.g[c] = score
