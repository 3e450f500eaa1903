"""The equilibrium of independent arms when one arm, the leader, is compared with each other arm.

Every scenario binds, and its D depends on the ratio of the challenger's weight to the leader's.
Each D is fitted by the Gaussian form 1/(α + β/ratio), whose optimum is one scalar root. A few
passes of fitting and solving reach rounding error.
"""

import math

from dynamics._jit import compiled, kernel, simd_kernel
from dynamics._linalg.vectors import vector_max, vector_min, vector_sum
from dynamics.arrays import EPSILON, Indices, Matrix, Vector
from dynamics.games.oracle import Oracle, evaluate_scores
from dynamics.models.unstructured.game import UnstructuredState, get_correction

MAX_PASSES = 60
MAX_NEWTON_STEPS = 100
SUM_BLOCK_SIZE = 512


@compiled
def solve_best_arm(
    oracle: Oracle,
    state: UnstructuredState,
    side: int,
    tolerance: float,
    scratch: Matrix,
    p: Vector,
    mu: Vector,
    D: Vector,
    g: Vector,
) -> bool:
    """Fill p, μ, D and g, and return whether the relative V is within `tolerance`.

    The leader is the first arm of each comparison if `side` is 0, and otherwise the second. `p` and
    `g` have shape (n_arms,), `mu` and `D` (n_arms − 1,), and `scratch` (4, n_arms − 1).
    """
    leader, challengers = (state.second[0], state.first) if side else (state.first[0], state.second)
    alpha, beta, ratios, terms = scratch[0], scratch[1], scratch[2], scratch[3]
    _fit_to_gaps(state, leader, challengers, alpha, beta)
    for _ in range(MAX_PASSES):
        _set_optimal_ratios(alpha, beta, terms, ratios)
        leader_weight = p[leader] = 1 / (1 + _sum_in_blocks(ratios))
        for x in range(len(D)):
            p[challengers[x]] = leader_weight * ratios[x]
        evaluate_scores(oracle, p, ratios, D, g)  # D and the slopes do not depend on μ.
        for x in range(len(D)):
            leader_slope, challenger_slope = state.slopes[x, side], state.slopes[x, 1 - side]
            mu[x], inverse = 1 / challenger_slope, 1 / D[x]
            terms[x], weight = leader_slope * mu[x], D[0] * inverse * inverse
            alpha[x] = weight * leader_slope
            beta[x] = weight * challenger_slope * ratios[x] * ratios[x]
        gradient_ratio = _sum_in_blocks(terms)
        error = abs(gradient_ratio - 1)
        if error <= tolerance and vector_max(D) / vector_min(D) - 1 <= tolerance - error:
            multiplier = 1 / _sum_in_blocks(mu)
            g[leader] = multiplier * gradient_ratio
            for x in range(len(D)):
                mu[x], g[challengers[x]] = multiplier * mu[x], multiplier
            return True
    return False


@kernel
def _fit_to_gaps(
    state: UnstructuredState, leader: int, challengers: Indices, alpha: Vector, beta: Vector
) -> None:
    """Fill `alpha` and `beta` with the initial fit, which is exact for Gaussian arms."""
    for x in range(len(challengers)):
        weight = 1 / (
            get_correction(state, x) * (state.means[challengers[x]] - state.means[leader]) ** 2
        )
        alpha[x] = weight / state.precisions[leader]
        beta[x] = weight / state.precisions[challengers[x]]


@kernel
def _set_optimal_ratios(alpha: Vector, beta: Vector, scratch: Vector, ratios: Vector) -> None:
    """Fill `ratios` with β/(λ − α), where Σ αβ/(λ − α)² = 1. This overwrites `alpha`."""
    max_alpha, distances, products, shift = vector_max(alpha), alpha, scratch, 0.0
    for x in range(len(ratios)):
        products[x], distances[x] = alpha[x] * beta[x], max_alpha - alpha[x]
        if products[x] > (distances[x] + shift) ** 2:
            shift = math.sqrt(products[x]) - distances[x]
    for _ in range(MAX_NEWTON_STEPS):  # Newton's method from below, on λ − max α.
        slope = _set_terms(products, distances, shift, ratios)
        total = _sum_in_blocks(ratios)
        step = total * (math.sqrt(total) - 1) / slope
        shift += step
        if not step > math.sqrt(EPSILON) * shift:
            break
    for x in range(len(ratios)):
        ratios[x] = beta[x] / (distances[x] + shift)


@simd_kernel
def _set_terms(products: Vector, distances: Vector, shift: float, terms: Vector) -> float:
    """Fill `terms` with αβ/(λ − α)², and return −1/2 times the derivative of their sum in λ."""
    slope = 0.0
    for x in range(len(terms)):
        inverse = 1 / (distances[x] + shift)
        terms[x] = products[x] * inverse * inverse
        slope += terms[x] * inverse
    return slope


@kernel
def _sum_in_blocks(terms: Vector) -> float:
    """Return the sum, taken in blocks because the rounding errors of equal terms accumulate."""
    result = 0.0
    for start in range(0, len(terms), SUM_BLOCK_SIZE):
        result += vector_sum(terms[start : start + SUM_BLOCK_SIZE])
    return result
