"""Safe screening: the arms of a linear bandit that can be best in the next steps.

At a full evaluation M = I, with arms bᵢ. While the pulls' |bᵢ|²/n sum to at most η, and the chosen
scenarios' Dₓ/n to at most Δ, the triangle inequality bounds every score:

    √gᵢ ≤ (1 + η)·√(gᵢ + |bᵢ|²Δ) + η·√(|bᵢ|²(F + Δ)),

with the right side taken at the evaluation. Excluding arms whose bound is low changes no step.
"""

import math

from dynamics._jit import Struct, kernel, simd_kernel
from dynamics._linalg.vectors import dot, fill_vector, vector_max, vector_min
from dynamics.arrays import Matrix, Vector
from dynamics.iterates.scores import MAX_UPDATE_COUNT, Scores

# A larger η would cost digits when a rank-one term is subtracted.
MAX_GROWTH = 0.5
# The measured cost of a full evaluation, in units of one step's work on one candidate arm.
EVALUATION_OVERHEAD = 200
EVALUATION_PER_COLUMN = 6


class ScreeningState(Struct):
    """The arms b, of shape (d, n_arms), and the budgets within which the screening is valid."""

    scores: Scores
    b: Matrix
    leverage: Vector
    """|bᵢ|² for each arm."""
    excess: Vector
    """How far each arm's bound on √g is above the cutoff."""
    growth_budget: float = 0.0
    evidence_budget: float = 0.0
    """The remaining parts of η and of Δ."""
    min_best_score: float = 0.0
    """Every excluded arm scores less than this."""


@simd_kernel
def _set_leverage(screening: ScreeningState) -> None:
    b = screening.b
    fill_vector(screening.leverage, 0.0)
    for k in range(len(b)):
        for i in range(b.shape[1]):
            screening.leverage[i] += b[k, i] * b[k, i]


@simd_kernel
def _set_budgets(
    screening: ScreeningState, horizon: int, max_g: float, min_D: float, F: float
) -> int:
    """Set η and Δ for about `horizon` steps, and count the arms whose bound reaches the cutoff."""
    scores = screening.scores
    # The leverage of a pulled arm is d on average.
    eta = screening.growth_budget = min(horizon * scores.step_size * len(screening.b), MAX_GROWTH)
    delta = screening.evidence_budget = horizon * scores.step_size * min_D
    screening.min_best_score = max_g * (1 - eta)
    cutoff, count = math.sqrt(screening.min_best_score) * (1 - 2 * scores.tie_tolerance), 0
    for i in range(len(scores.g)):
        direct = (1 + eta) * math.sqrt(abs(scores.g[i]) + screening.leverage[i] * delta)
        excess = direct + eta * math.sqrt(screening.leverage[i] * (F + delta)) - cutoff
        screening.excess[i] = excess
        count += excess >= 0
    return count


@kernel
def screen_arms(screening: ScreeningState) -> bool:
    """Compact `scores` to the candidate arms, and return whether η is likely to last one pull.

    A longer horizon saves evaluations but admits more arms, so the one of least cost is selected.
    """
    scores = screening.scores
    d, K, X = len(screening.b), len(scores.g), len(scores.D)
    max_g, min_D, F = vector_max(scores.g), vector_min(scores.D), dot(scores.mu, scores.D)
    _set_leverage(screening)
    evaluation_cost = EVALUATION_OVERHEAD + EVALUATION_PER_COLUMN * (K + X)
    min_cost, best_horizon, horizon = evaluation_cost / MAX_UPDATE_COUNT + K, 0, MAX_UPDATE_COUNT
    while not scores.is_vanilla and evaluation_cost < (min_cost - 1) * horizon:
        cost = evaluation_cost / horizon + _set_budgets(screening, horizon, max_g, min_D, F)
        if cost < min_cost:
            min_cost, best_horizon = cost, horizon
        horizon //= 2
    if best_horizon:
        _set_budgets(screening, best_horizon, max_g, min_D, F)
    else:
        screening.growth_budget, screening.evidence_budget = MAX_GROWTH, math.inf
    scores.candidate_count = 0
    for i in range(K):
        if best_horizon == 0 or screening.excess[i] >= 0:
            scores.candidate_arms[scores.candidate_count] = i
            scores.g[scores.candidate_count] = scores.g[i]
            scores.candidate_count += 1
    return d * scores.step_size <= MAX_GROWTH
