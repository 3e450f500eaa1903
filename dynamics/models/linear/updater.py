"""Rank-one updates for linear bandits.

At a full evaluation M = I, with arms bᵢ and normals zₓ. A pull adds bᵢbᵢᵀ/n to M, and Sherman and
Morrison's formula then gives each Dₓ = 1/(2 zₓᵀM⁻¹zₓ). With wₓ = 2μₓDₓ², an arm's score is
gᵢ = Σ wₓ(bᵢᵀM⁻¹zₓ)². It comes from a `ProductCache` if there are few candidate arms, and otherwise
from a `QuadraticFormCache`.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

from dynamics._jit import Struct, compiled
from dynamics._linalg.vectors import vector_max
from dynamics.games.oracle import Oracle
from dynamics.iterates.scores import NO_INDEX, IncrementalUpdater, Scores
from dynamics.models.linear.game import LinearGame, LinearState
from dynamics.models.linear.product_cache import (
    ProductCache,
    create_product_cache,
    fill_product_cache,
    pull_arm,
    update_gradient,
)
from dynamics.models.linear.quadratic_form_cache import (
    QuadraticFormCache,
    create_form_cache,
    fill_form_cache,
    update_form_cache,
)
from dynamics.models.linear.screening import ScreeningState, screen_arms

MAX_ENTRIES = 4_000_000


class LinearUpdaterState(Struct):
    """The oracle's state at the last full evaluation, the screening and both caches."""

    scores: Scores
    base_state: LinearState
    screening: ScreeningState
    product_cache: ProductCache
    form_cache: QuadraticFormCache
    update_form_cache: Callable[[QuadraticFormCache, int, int], None] | None
    """A pointer, so that it is not compiled for a game whose product cache can hold every arm."""
    uses_products: bool = False


@compiled
def _prepare_updates(state: LinearUpdaterState) -> float:
    if not screen_arms(state.screening):
        return False
    state.uses_products = state.scores.candidate_count <= len(state.product_cache.products)
    if state.uses_products:
        fill_product_cache(state.product_cache, state.base_state)
    else:
        fill_form_cache(state.form_cache)
    return True


@compiled
def _update_scores(state: LinearUpdaterState, candidate: int, scenario: int) -> float:
    scores, screening = state.scores, state.screening
    if scenario != NO_INDEX:
        scores.mu[scenario] += scores.step_size
        screening.evidence_budget -= scores.step_size * state.base_state.D[scenario]
    if candidate != NO_INDEX:
        screening.growth_budget -= (
            scores.step_size * screening.leverage[scores.candidate_arms[candidate]]
        )
    if min(screening.growth_budget, screening.evidence_budget) < 0:
        return False
    if state.uses_products:
        if candidate != NO_INDEX:
            pull_arm(state.product_cache, candidate)
        if scenario != NO_INDEX:
            update_gradient(state.product_cache)
    elif state.update_form_cache:
        state.update_form_cache(state.form_cache, candidate, scenario)
    count = scores.candidate_count
    if scenario == NO_INDEX or count == len(scores.g):
        return True
    return vector_max(scores.g[:count]) >= screening.min_best_score


def create_updater(bandit: LinearGame, oracle: Oracle, scores: Scores) -> IncrementalUpdater:
    """Return the rank-one updater of `scores`."""
    base_state = cast(LinearState, oracle.state)
    K, X, d = bandit.n_arms, bandit.n_scenarios, len(bandit.unit_arms)
    break_even = d * d // 4 + 4 + 256 // X  # Measured: beyond this the quadratic form is faster.
    rows = 0 if scores.is_vanilla else min(K, break_even, MAX_ENTRIES // (X + K))
    state = LinearUpdaterState(
        scores=scores,
        base_state=base_state,
        screening=ScreeningState(
            scores=scores, b=base_state.b, leverage=np.empty(K), excess=np.empty(K)
        ),
        product_cache=create_product_cache(scores, d, rows),
        form_cache=create_form_cache(scores, base_state),
        update_form_cache=update_form_cache if rows < K else None,
    )
    return IncrementalUpdater(state, _update_scores, _prepare_updates)
